"""Any server that speaks OpenAI's protocol: vLLM, llama-server, Ollama, hosted services."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import httpx2
import openai

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError, one_line
from coopsim.llm.backend import Reply, Request, Resend
from coopsim.llm.backends import ollama
from coopsim.llm.backends.faults import Fault
from coopsim.llm.backends.http import HttpBackend, Refused, json_schema
from coopsim.llm.backends.keys import OPENAI
from coopsim.llm.backends.openai_reply import read_reply
from coopsim.llm.chat import apply_chat_format, as_dicts

TOP_LOGPROBS = 20  # the most that OpenAI and vLLM give

# Values that switch a sampler off. Left unset, local servers apply their own or the model's.
_SAMPLERS_OFF = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_LOCAL_SAMPLERS_OFF = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0, "repeat_penalty": 1.0}
_NULLABLE = ("temperature", "seed")
_NOT_OPTIONS = (
    *("model", "messages", "prompt", "max_tokens", "max_completion_tokens", "n_predict", "n"),
    *("response_format", "stream", "logprobs", "top_logprobs", *_NULLABLE),
)
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "user-agent"}


class OpenAIBackend(HttpBackend):
    def __init__(self, config: LlmConfig) -> None:
        _check_options(config.options)
        super().__init__(config, OPENAI)
        hosted = self.access.is_provider
        self._samplers = _SAMPLERS_OFF | ({} if hosted else _LOCAL_SAMPLERS_OFF)
        self._limit_name = "max_completion_tokens" if hosted else "max_tokens"
        self._refused_fields: frozenset[str] = frozenset()
        self._ollama_context: int | None = None
        self.http.before_sending = self._restrict_headers
        self.client = openai.OpenAI(
            base_url=self.access.address,
            api_key=self.access.key or "none",  # or the SDK would find one by itself
            max_retries=0,
            timeout=self.http.timeout,
            http_client=self.http,
        )

    def send(self, request: Request) -> Reply:
        body = self.body(request)
        try:
            answer = self._post("/chat/completions" if "messages" in body else "/completions", body)
        except Refused as refused:
            if refused.fault.is_refusal and refused.fault.says(r"content_filter|invalid_prompt"):
                return Reply("", self.config.model, "blocked", 0, 0)
            self._adapt(refused.fault, body)
            raise
        reply = read_reply(answer, request, self.config.model)
        if answer.get("system_fingerprint") == ollama.FINGERPRINT:
            self._ollama_context = self._ollama_context or self._ask_ollama_context()
            ollama.check_ollama_reply(request, reply, self._ollama_context)
        else:
            ollama.check_prompt_was_read(request, reply)
        return reply

    def body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.config.model,
            "temperature": 1.0 if request.exact else request.temperature,
            "seed": request.seed,
            **self._samplers,
        }
        limit = 1 if request.exact else request.max_tokens
        if (schema := json_schema(request)) is not None:
            named = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        if request.chat_format is None:
            body |= {"messages": as_dicts(request.messages), self._limit_name: limit}
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS} if request.exact else {}
        else:
            body |= self._raw_fields(apply_chat_format(request.chat_format, request.messages))
            body |= {"max_tokens": limit} | ({"logprobs": TOP_LOGPROBS} if request.exact else {})
            if schema is not None and self._is_llama_server:
                body["json_schema"] = schema  # it ignores response_format on this route
        body |= dict.fromkeys(self._refused_fields) | self.config.options
        return {name: value for name, value in body.items() if value is not None}

    def _raw_fields(self, prompt: str) -> dict[str, Any]:
        """A chat_format prints its own special tokens, so the server must add none."""
        if not self._is_llama_server:
            return {"prompt": prompt, "add_special_tokens": False}
        # llama-server puts a BOS before any text, but takes token ids as they are.
        question = {"model": self.config.model, "content": prompt, "add_special": False}
        return {"prompt": self._post(f"{self._root}/tokenize", question)["tokens"]}

    def _adapt(self, fault: Fault, body: dict[str, Any]) -> None:
        """Raise `Resend` if a refused field can be changed without changing the experiment."""
        if not fault.is_refusal or fault.refuses_turns or fault.is_too_long:
            return
        ours = body.keys() - self.config.options.keys()
        named = {name for name in ours if fault.says(rf"\b{name}\b")}
        if {"max_tokens", "messages"} <= ours and fault.says("max_completion_tokens"):
            self._limit_name = "max_completion_tokens"
            raise Resend("max_tokens is now max_completion_tokens")
        if needless := named & {*self._samplers, "add_special_tokens"}:
            with self._lock:
                self._refused_fields |= needless
            for name in sorted(needless):
                self.warn_once(f"{self.config.model} refuses {name}; its own default applies")
            raise Resend(f"{', '.join(sorted(needless))} is now left out")
        said = one_line(fault.message)
        if "logprobs" in body and fault.says("logprobs"):
            raise InputError(
                f"exact needs log-probabilities, which {self.config.model} refuses ({said})"
            )
        for name in named.intersection(_NULLABLE):
            raise InputError(
                f"{self.config.model} refuses {name} ({said}); "
                f"to call it without, set options: {{{name}: null}}"
            )

    @property
    def _root(self) -> str:
        return self.access.address.removesuffix("/v1")

    @cached_property
    def _is_llama_server(self) -> bool:
        models = self._get(f"{self.access.address}/models").get("data", [])
        return any(model.get("owned_by") == "llamacpp" for model in models)

    def _ask_ollama_context(self) -> int | None:
        loaded: dict[str, Any] = {}
        with suppress(httpx2.HTTPError, Refused, ValueError):  # not worth losing an answer for
            loaded = self._get(f"{self._root}/api/ps")
        if (context := ollama.context_length(loaded, self.config.model)) is None:
            self.warn_once("Ollama does not tell its context size; a small cut would go unnoticed")
        return context

    def _get(self, url: str) -> dict[str, Any]:
        """A page that the server may well lack."""
        response = self.http.get(url)
        if response.status_code in (404, 405, 501):
            return {}
        return self.read_answer(response.status_code, response.headers, response.text)

    def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        # The SDK's typed methods cost more than the call, and know only OpenAI's own fields.
        try:
            response = self.client.post(path, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            timed_out = isinstance(error, openai.APITimeoutError)
            kind = httpx2.TimeoutException if timed_out else httpx2.TransportError
            raise kind(str(error.__cause__ or error)) from None
        return self.read_answer(response.status_code, response.headers, response.text)

    def _restrict_headers(self, request: httpx2.Request) -> None:
        """The SDK adds an organisation, a project and any other header from the environment."""
        if not self.access.is_provider:
            for name in list(request.headers):
                if name not in _PLAIN_HEADERS and not name.startswith("content-"):
                    del request.headers[name]
        if self.access.key:
            request.headers["authorization"] = f"Bearer {self.access.key}"


def _check_options(options: dict[str, Any]) -> None:
    if "extra_body" in options:
        raise InputError("options are sent as they are: move those in extra_body up a level")
    for name, value in options.items():
        if name in _NOT_OPTIONS and not (name in _NULLABLE and value is None):
            raise InputError(f"options.{name} would override what coopsim sends; remove it")
