"""Google's Gemini API, through the google-genai SDK."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError, import_extra, one_line
from coopsim.llm.backend import Finish, Reply, Request
from coopsim.llm.backends.http import HttpBackend, json_schema, token_count
from coopsim.llm.backends.keys import GEMINI

_FINISHES: dict[str | None, Finish] = {
    None: "stop",
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
}
# Left to itself, the SDK may turn one call into several billed ones.
_ONE_REQUEST = {
    "automatic_function_calling": {"disable": True},
    "automatic_continuation": False,
    "should_return_http_response": True,
}
_NULLABLE = ("temperature", "seed")
_NOT_OPTIONS = (
    *("system_instruction", "max_output_tokens", "candidate_count", "http_options"),
    *("response_mime_type", "response_schema", "response_json_schema", *_ONE_REQUEST, *_NULLABLE),
)


class GeminiBackend(HttpBackend):
    def __init__(self, config: LlmConfig) -> None:
        self._genai = genai = import_extra("google.genai", "gemini")
        options = dict(config.options)
        api_version = str(options.pop("api_version", "v1"))
        known = genai.types.GenerateContentConfig.model_fields
        self._settings = {name: value for name, value in _ONE_REQUEST.items() if name in known}
        self._settings |= {"top_p": 1.0} | _checked_options(genai.types, options)
        super().__init__(config, GEMINI)
        # Each argument shuts out an environment variable that the SDK would read in its place.
        self.client = genai.Client(
            vertexai=False,
            api_key=self.access.key or "none",
            debug_config=genai.client.DebugConfig(client_mode=None),
            http_options=genai.types.HttpOptions(
                base_url=self.access.address,
                api_version=api_version,
                timeout=math.ceil(config.timeout * 1000),
                httpx_client=self.http,
            ),
        )

    def send(self, request: Request) -> Reply:
        if request.exact:
            raise InputError("exact needs log-probabilities, which Gemini does not give")
        contents = [
            {"role": "model" if role == "assistant" else "user", "parts": [{"text": text}]}
            for role, text in request.messages
            if role != "system"
        ]
        try:
            response = self.client.models.generate_content(
                model=self.config.model, contents=contents, config=self._generation(request)
            )
        except self._genai.errors.APIError as error:
            status, headers, body = error.code, error.response.headers, error.response.text
        except UnicodeDecodeError:
            raise  # the server's fault, though a ValueError
        except ValueError as error:  # raised before sending, as for an option of Vertex AI
            raise InputError(f"the call to {self.config.model}: {one_line(error)}") from None
        else:
            status, headers, body = 200, {}, response.sdk_http_response.body
        return _read_reply(self.read_answer(status, headers, body), self.config.model)

    def _generation(self, request: Request) -> Any:
        settings: dict[str, Any] = {
            "temperature": request.temperature,
            "seed": request.seed,
            "max_output_tokens": request.max_tokens,
        }
        if system := [text for role, text in request.messages if role == "system"]:
            settings["system_instruction"] = "\n\n".join(system)
        if (schema := json_schema(request)) is not None:
            # Some models would write the fields in another order, the choice before its reasons.
            order = (
                {"propertyOrdering": list(schema["properties"])} if "properties" in schema else {}
            )
            settings["response_mime_type"] = "application/json"
            settings["response_json_schema"] = schema | order
        return self._genai.types.GenerateContentConfig(**settings | self._settings)


def _checked_options(types: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options under the SDK's own names, however they were spelt."""
    try:
        parsed = types.GenerateContentConfig.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise InputError(f"options.{name} is not valid for Gemini: {first['msg']}") from None
    checked = {name: getattr(parsed, name) for name in sorted(parsed.model_fields_set)}
    for name, value in checked.items():
        if name in _NOT_OPTIONS and not (name in _NULLABLE and value is None):
            raise InputError(f"options.{name} would override what coopsim sends; remove it")
    return checked


def _read_reply(answer: Mapping[str, Any], asked_model: str) -> Reply:
    usage = answer.get("usageMetadata")
    text, finish = "", _FINISHES[None]
    if answer.get("candidates"):
        candidate = answer["candidates"][0]
        finish = _FINISHES.get(candidate.get("finishReason"), "blocked")
        if finish != "blocked":
            parts = (candidate.get("content") or {}).get("parts") or ()
            text = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    elif answer.get("promptFeedback"):
        finish = "blocked"
    elif not usage:
        raise ValueError("it has no candidates")

    input_tokens = token_count(usage, "promptTokenCount")
    output_tokens = token_count(usage, "candidatesTokenCount")
    thinking_tokens = token_count(usage, "thoughtsTokenCount") or 0
    total = token_count(usage, "totalTokenCount")
    if output_tokens is None and input_tokens is not None and total is not None:
        output_tokens = max(total - input_tokens - thinking_tokens, 0)  # a zero is left out
    return Reply(
        text=text,
        model=answer.get("modelVersion") or asked_model,
        finish=finish,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        thinking_tokens=thinking_tokens,
        cached_tokens=token_count(usage, "cachedContentTokenCount") or 0,
    )
