"""Loopback servers that stand in for a language model, and fail on request.

    with OpenAIServer(delay=0.2, faults=random_faults(0.2, seed=1)) as server:
        config = {"model": "swarm", "llm": server.llm(concurrency=32)}
        ...
        server.requests, server.answered, server.peak_concurrency

`reply`, `delay` and `faults` may be replaced while the server runs.
"""

import json
import math
import random
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

FAULTS = (429, 500, "hang", "cut")
USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
_DRIPS = {
    "drip": (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\n\n\r\n"),
    "drip headers": (b"HTTP/1.1 200 OK\r\nX-Wait: ", b"."),
}


@dataclass
class Response:
    """A whole HTTP response. The body is bytes, or else is sent as JSON."""

    status: int
    body: Any
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    method: str
    path: str
    headers: dict  # names in lower case
    body: Any
    arrived: float  # time.monotonic()
    port: int  # the client's: one for each connection
    status: Any = None  # an HTTP status, "hang" or "cut"; None while in flight


def error(status, message, headers=None, **fields):
    """An error in OpenAI's form."""
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def completion(text, *, model="loopback", finish="stop", usage=USAGE, logprobs=None, **fields):
    """An answer that serves both the chat route and the raw one."""
    message = {"role": "assistant", "content": text}
    choice = {"message": message, "text": text, "finish_reason": finish, "logprobs": logprobs}
    return Response(200, {"model": model, "choices": [choice], "usage": usage, **fields})


def said(finish="stop", usage=USAGE, error=None, **message):
    """An answer whose message has just these fields."""
    choice = {"message": message, "finish_reason": finish, "error": error}
    return Response(200, {"choices": [choice], "usage": usage})


def in_turn(*faults):
    """These faults for the first calls (None lets one pass), and no fault after them."""
    remaining = iter(faults)
    return lambda body: next(remaining, None)


def random_faults(share, seed=0, kinds=FAULTS):
    rng = random.Random(seed)
    return lambda body: rng.choice(kinds) if rng.random() < share else None


def instance(schema, rng):
    """A random value that is valid for a JSON schema."""
    if "enum" in schema:
        return rng.choice(schema["enum"])
    low, high = schema.get("minimum", 0), schema.get("maximum", 100)
    match schema["type"]:
        case "object":
            return {key: instance(inner, rng) for key, inner in schema["properties"].items()}
        case "array":
            return [instance(schema["items"], rng) for _ in range(schema.get("minItems", 1))]
        case "integer":
            return rng.randint(math.ceil(low), math.floor(high))
        case "number":
            return min(max(round(rng.uniform(low, high), 1), low), high)
        case "boolean":
            return rng.random() < 0.5
    return f"I have reason {rng.randrange(10**6)}."[: schema.get("maxLength")]


def seeded_text(prompt, seed, schema):
    rng = random.Random(json.dumps([prompt, seed]))
    if schema is not None:
        return json.dumps(instance(schema, rng))
    return f"For reason {rng.randrange(10**6)}, I choose {rng.choice('AB')}"


def default_reply(body):
    """The same valid answer whenever the prompt and the seed are the same."""
    prompt = body.get("messages") or body["prompt"]
    if body.get("logprobs"):
        p = random.Random(json.dumps(prompt)).uniform(0.1, 0.7)
        shares = {"A": p, " B": 0.8 - p, "The": 0.15}
        top = [{"token": token, "logprob": math.log(share)} for token, share in shares.items()]
        return completion("A", finish="length", logprobs={"content": [{"top_logprobs": top}]})
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return seeded_text(prompt, body.get("seed"), schema)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # headers and body leave together

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(length)
        if len(sent) < length:  # the client was killed
            self.close_connection = True
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        body, port = json.loads(sent or "null"), self.client_address[1]
        call = Call(self.command, self.path, headers, body, time.monotonic(), port)
        response = self.server.owner.handle(call)
        if response == "hang":
            self.rfile.peek(1)  # until the client gives up
        if isinstance(response, str) and response in _DRIPS:
            self._drip(*_DRIPS[response])
        if not isinstance(response, Response):
            self.close_connection = True
            return
        data = response.body
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(response.status)
        standard = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (standard | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def _drip(self, start, drop):
        self.connection.sendall(start)
        while True:  # until the client hangs up
            self.connection.sendall(drop)
            time.sleep(0.05)

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.wfile.raw.close()  # what is still buffered has nobody to go to

    def log_message(self, *args):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class OpenAIServer:
    """An OpenAI-compatible server.

    reply:  request body -> the answer's text, or a whole `Response`.
    delay:  seconds before each answer, or request body -> seconds.
    faults: request body -> None, an HTTP status, "hang", "cut", "drip" or a `Response`.
    pages:  path -> JSON or a `Response` for GET requests, or body -> JSON for POSTs to no model.
    """

    backend, root = "openai", "/v1"

    def __init__(self, reply=default_reply, *, delay=0.0, faults=None, pages=None):
        self.reply, self.delay, self.faults, self.pages = reply, delay, faults, pages or {}
        self.calls = []  # every POST to a model, in order of arrival
        self.gets = []
        self.peak_concurrency = self._in_flight = 0
        self._lock = threading.Lock()

    def __enter__(self):
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        self.base_url = f"http://127.0.0.1:{self._listener.server_port}{self.root}"
        return self

    def __exit__(self, *exception):
        self._listener.shutdown()
        self._listener.server_close()

    def llm(self, **keys):
        """An `llm` block that points here."""
        block = {"backend": self.backend, "model": "loopback", "base_url": self.base_url}
        return block | {"retry_wait": 0.01} | keys

    @property
    def requests(self):
        """The body of every POST."""
        return [call.body for call in self.calls]

    @property
    def answered(self):
        """The bodies of the POSTs that got an answer, and so would be paid for."""
        return [call.body for call in self.calls if call.status == 200]

    def handle(self, call):
        if call.method == "GET":
            self.gets.append(call)
            page = self.pages.get(call.path)
            if isinstance(page, Response):
                return page
            return error(404, "Not Found") if page is None else Response(200, page)
        if call.path in self.pages:
            page = self.pages[call.path](call.body)
            return page if isinstance(page, Response) else Response(200, page)
        with self._lock:
            self.calls.append(call)
            self._in_flight += 1
            self.peak_concurrency = max(self.peak_concurrency, self._in_flight)
            fault = self.faults(call.body) if self.faults else None
        try:
            response = self._respond(call.body, fault)
            call.status = response.status if isinstance(response, Response) else response
            return response
        finally:
            with self._lock:
                self._in_flight -= 1

    def _respond(self, body, fault):
        if isinstance(fault, int):
            return self.failure(fault)
        if fault is not None:
            return fault
        time.sleep(self.delay(body) if callable(self.delay) else self.delay)
        reply = self.reply(body)
        return self.success(reply, body) if isinstance(reply, str) else reply

    def success(self, text, body):
        return completion(text, model=body["model"])

    def failure(self, status):
        return error(status, f"injected fault {status}")
