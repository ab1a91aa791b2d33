"""From stretches of a prompt's turns to the tokens that cover them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from coopsim.errors import InputError
from coopsim.llm.backend import Message
from coopsim.llm.chat import prompt_text

# Private-use characters ride through a chat template, however it trims or merges the turns.
_OPEN, _NUMBERED, _CLOSE = "\ue010", "\ue011", "\ue012"
_MARKED = re.compile(f"{_OPEN}([0-9]+){_NUMBERED}(.*?){_CLOSE}", re.DOTALL)


class Span(NamedTuple):
    """`messages[turn].content[start:end]`"""

    turn: int
    start: int
    end: int


class Located(NamedTuple):
    tokens: list[int]
    positions: list[list[int]]  # for each span; empty if the template leaves its turn out
    merged_turns: bool


def _marked(messages: Sequence[Message], spans: Sequence[Span]) -> list[Message]:
    marked = list(messages)
    for number, (turn, start, end) in sorted(enumerate(spans), key=lambda s: s[1], reverse=True):
        role, text = marked[turn]
        inner = f"{_OPEN}{number}{_NUMBERED}{text[start:end]}{_CLOSE}"
        marked[turn] = Message(role, text[:start] + inner + text[end:])
    return marked


def locate(
    tokenizer: Any,
    messages: Sequence[Message],
    chat_format: str | None,
    spans: Sequence[Span],
    *,
    thinking: bool | None = False,
    date: str | None = None,
) -> Located:
    """The prompt exactly as the backend encodes it, and where each span lies in it."""
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(
            f"the tokenizer of {tokenizer.name_or_path} gives no character offsets, so the "
            "payoffs cannot be found among its tokens; choose another model"
        )
    text, merged = prompt_text(tokenizer, messages, chat_format, thinking=thinking, date=date)
    marked, _ = prompt_text(
        tokenizer, _marked(messages, spans), chat_format, thinking=thinking, date=date
    )
    if _MARKED.sub(r"\2", marked) != text:
        raise InputError(
            "the chat template rewrites the turns, so the payoffs cannot be found in the prompt; "
            "lay it out yourself with llm.chat_format"
        )
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    tokens, offsets = encoded["input_ids"], encoded["offset_mapping"]
    positions: list[list[int]] = [[] for _ in spans]
    removed = 0
    for found in _MARKED.finditer(marked):
        start = found.start() - removed
        end = start + len(found[2])
        removed += len(found[0]) - len(found[2])
        covering = [i for i, (first, stop) in enumerate(offsets) if first < end and stop > start]
        if found[2] not in tokenizer.decode([tokens[i] for i in covering]):
            raise InputError(
                f"the tokenizer of {tokenizer.name_or_path} gives offsets that do not lead to "
                f"{found[2]} in the prompt; choose another model"
            )
        positions[int(found[1])] += covering
    return Located(tokens, positions, merged)
