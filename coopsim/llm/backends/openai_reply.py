"""Reading an answer in OpenAI's form, in the dialects that servers speak."""

from collections.abc import Mapping
from typing import Any

from coopsim.errors import InputError
from coopsim.llm.backend import Finish, Reply, Request
from coopsim.llm.backends.http import token_count

_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "blocked",
}


def read_reply(answer: Mapping[str, Any], request: Request, asked_model: str) -> Reply:
    """A malformed answer raises ValueError, LookupError, TypeError or AttributeError."""
    choice = answer["choices"][0]
    reason = choice.get("finish_reason")
    if reason in ("error", "abort"):
        raise ValueError(f"the server broke off with finish_reason {reason}")
    finish = _FINISHES.get(reason, "stop")
    if request.chat_format is not None:
        text = choice["text"]
    elif finish == "blocked" or choice["message"].get("refusal"):
        text, finish = "", "blocked"
    else:
        text = choice["message"].get("content")
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")

    usage = answer.get("usage") or {}
    output_tokens, thinking_tokens = _output_and_thinking(usage)
    cached = token_count(usage.get("prompt_tokens_details"), "cached_tokens")
    return Reply(
        text=text or "",
        model=answer.get("model") or asked_model,
        finish=finish,
        input_tokens=token_count(usage, "prompt_tokens"),
        output_tokens=output_tokens,
        thinking_tokens=thinking_tokens,
        cached_tokens=cached or token_count(usage, "prompt_cache_hit_tokens") or 0,
        logprobs=_logprobs(choice, request, finish, asked_model) if request.exact else None,
    )


def _output_and_thinking(usage: Mapping[str, Any]) -> tuple[int | None, int]:
    """OpenAI counts thinking inside completion_tokens; others beside it, or only in the total."""
    completion = token_count(usage, "completion_tokens")
    thinking = token_count(usage.get("completion_tokens_details"), "reasoning_tokens") or 0
    if completion is None:
        return None, thinking
    billed = completion + thinking if thinking > completion else completion
    prompt, total = token_count(usage, "prompt_tokens"), token_count(usage, "total_tokens")
    if prompt is not None and total is not None:
        billed = max(billed, total - prompt)
    thinking = max(thinking, billed - completion)
    return billed - thinking, thinking


def _logprobs(
    choice: Mapping[str, Any], request: Request, finish: Finish, model: str
) -> tuple[tuple[str, float], ...]:
    given = choice.get("logprobs") or {}
    if given.get("content"):
        first = given["content"][0].get("top_logprobs") or ()
        top = [(entry["token"], entry["logprob"]) for entry in first]
    else:  # the raw route's older form
        top = list((given.get("top_logprobs") or [{}])[0].items())
    if not top and finish != "blocked":
        raise InputError(f"exact needs log-probabilities, and the server gives none for {model}")
    return tuple(
        (token, float(logprob))
        for token, logprob in top
        if token.strip() in (request.choices or ()) and logprob is not None
    )
