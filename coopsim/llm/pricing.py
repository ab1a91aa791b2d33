"""What a call costs, and how many tokens a text may hold."""

import re
from collections.abc import Sequence
from dataclasses import replace

from coopsim.configs.llm import IN_PROCESS_BACKENDS, LlmConfig
from coopsim.llm.backend import Message, Reply, Request

_TOKENS_PER_TURN = 8
# Tokenizers differ most in how they split numbers and runs of punctuation.
_COARSE_PIECES = re.compile(r"[^\W\d]+|\d{1,3}|[^\w\s]+")
_FINE_PIECES = re.compile(r"[A-Za-z]{1,7}|[^\w\s]{1,2}|\n|\S")


def token_range(messages: Sequence[Message]) -> tuple[int, int]:
    """A low and a high estimate of a prompt's tokens, with no tokenizer at hand."""
    text = "\n".join(content for _, content in messages)
    low, high = len(_COARSE_PIECES.findall(text)), len(_FINE_PIECES.findall(text))
    return round(0.85 * low), round(1.1 * high) + _TOKENS_PER_TURN * len(messages)


def cost(
    llm: LlmConfig, input_tokens: int, output_tokens: int, cached_tokens: int = 0, model: str = ""
) -> float | None:
    """Dollars, or None where no price is known. `model` is the one that really answered."""
    cached_tokens = min(cached_tokens, input_tokens)
    if price := llm.price:
        cached_price = price.input if price.cached_input is None else price.cached_input
        fresh = (input_tokens - cached_tokens) * price.input
        return (fresh + cached_tokens * cached_price + output_tokens * price.output) / 1e6
    if llm.backend in IN_PROCESS_BACKENDS:
        return 0.0

    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens
    )
    for name in filter(None, (model, llm.model)):
        try:
            if llm.backend == "openai" and llm.base_url:
                return float(calc_price(usage, name, provider_api_url=llm.base_url).total_price)
            provider = "google" if llm.backend == "gemini" else "openai"
            return float(calc_price(usage, name, provider_id=provider).total_price)
        except (LookupError, ValueError):
            continue
    return None


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def most_tokens(request: Request) -> tuple[int, int]:
    """Input and output at their worst: no tokenizer makes more tokens than there are bytes."""
    size = sum(len(content.encode()) + _TOKENS_PER_TURN for _, content in request.messages)
    return size + len(str(request.schema or "")), request.max_tokens


def with_usage(request: Request, reply: Reply) -> Reply:
    """The reply, with high estimates for the counts that its server left out."""
    if reply.input_tokens is None:
        reply = replace(reply, input_tokens=token_range(request.messages)[1])
    if reply.output_tokens is None:
        used_up = max(0, request.max_tokens - reply.thinking_tokens)
        text = reply.text + ("" if reply.thinking_tokens else reply.thinking or "")
        written = token_range([Message("assistant", text)])[1] if text else 0
        written = min(written, request.max_tokens)
        reply = replace(reply, output_tokens=used_up if reply.finish == "length" else written)
    return reply
