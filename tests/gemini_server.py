"""A loopback server that speaks the Gemini API's wire format to the real SDK."""

from tests.servers import OpenAIServer, Response, seeded_text

USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}


def generated(*parts, finish="STOP", usage=USAGE, model="loopback-001"):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    content = {"role": "model"} | ({"parts": parts} if parts else {})
    candidates = [{"content": content, "finishReason": finish}]
    return Response(200, {"candidates": candidates, "usageMetadata": usage, "modelVersion": model})


def google_error(code, status, message, *details):
    error = {"code": code, "status": status, "message": message}
    return Response(code, {"error": error | ({"details": details} if details else {})})


def detail(kind, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def default_reply(body):
    settings = body["generationConfig"]
    prompt = [body.get("systemInstruction"), body["contents"]]
    return seeded_text(prompt, settings.get("seed"), settings.get("responseJsonSchema"))


class GeminiServer(OpenAIServer):
    backend, root = "gemini", ""

    def __init__(self, reply=default_reply, **settings):
        super().__init__(reply, **settings)

    def success(self, text, body):
        return generated(text)

    def failure(self, status):
        name = "RESOURCE_EXHAUSTED" if status == 429 else "INTERNAL"
        return google_error(status, name, f"injected fault {status}")
