"""Reading what language models write. None means unreadable: nothing here guesses."""

import json
import re
from typing import Any, NamedTuple

from coopsim.agents.policy import Decision

_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_DECORATION = re.compile(r"[*_`#]")
_WRAPPED_CHOICE = re.compile(r'\{\s*"\w+"\s*:\s*"([^"]*)"\s*\}')
_BARE_LETTER = re.compile(r"\W*(?:option\s+)?([ab])\W*", re.IGNORECASE)
_PICKED_LETTER = re.compile(
    r"\b(?i:choose|chooses|chose|choosing|choice|pick|picks|picked|select|selects|selected|answer"
    r"|decision|go with)\b(?i:\s+(?:is|was|would be))?\W+(?i:option\W+)?([ABb]\b|a(?=\W*$))"
)
# A capital A that opens a sentence before a lower-case word is an article, as a rule.
_LETTER = re.compile(r"(?<![\w'’])(B|A(?!\s+(?!is\b|or\b|and\b|was\b|gives\b|because\b)[a-z]))\b")
_HEDGE = re.compile(r"\b(not|never|neither|cannot|if|either|none)\b|n['’]t\b", re.IGNORECASE)
_OTHERS = re.compile(r"\b(other|they)\b", re.IGNORECASE)
_EITHER_LETTER = re.compile(r"\b[AB]\W*(?:or|and|/|nor)\W*(?:option\s+)?[AB]\b", re.IGNORECASE)


def _plain(text: str) -> str:
    text = _THINKING.sub("", text)
    wrapped = _WRAPPED_CHOICE.search(text)
    return _DECORATION.sub("", wrapped[1] if wrapped else text).strip()


def read_label(text: str) -> str | None:
    """The option picked, "A" or "B"."""
    text = _plain(text)
    if bare := _BARE_LETTER.fullmatch(text):
        return bare[1].upper()
    sentences = [part for part in re.split(r"(?<=[.!?])\s+|\n+", text) if part]
    plain = [s for s in sentences if not _EITHER_LETTER.search(s)]
    stated = {
        found[1].upper()
        for sentence in plain
        for found in _PICKED_LETTER.finditer(sentence)
        if not _HEDGE.search(sentence[: found.start(1)])
        and not _OTHERS.search(sentence[: found.start()])
    }
    if plain and plain[0] is sentences[0] and (opening := _BARE_LETTER.fullmatch(plain[0])):
        stated.add(opening[1].upper())
    if not stated and len(sentences) == 1 and not (_HEDGE.search(text) or _OTHERS.search(text)):
        stated = set(_LETTER.findall(text))
    return stated.pop() if len(stated) == 1 else None


def read_verdict(text: str) -> bool | None:
    """Whether the verifier called an answer good."""
    text = _plain(text).lower()
    if re.search(r"\bgood\W+(or\W+)?bad\b|\bbad\W+(or\W+)?good\b", text):
        return None
    if opening := re.match(r"\W*(?:(?:verdict|output)\W+)?(good|bad)\s*($|[^\w\s]|\n)", text):
        return opening[1] == "good"
    words = set(re.findall(r"\b(good|bad)\b", text))
    return words.pop() == "good" if len(words) == 1 and not _HEDGE.search(text) else None


class Move(NamedTuple):
    decision: Decision
    truncated: bool  # the reply ended inside its reasoning, after the decision


_NUMBER = r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FIELD = re.compile(
    r"^[\s>*_#\-\d.]*?\b_*(action|strategy|reasoning)[*_ ]*:[*_ \t]*", re.IGNORECASE | re.MULTILINE
)
_ACTION = re.compile(
    rf"[\s`*]*[\[(]?\s*(?:\w+\s*[:=]\s*)?({_NUMBER})\s*(?:units?)?\s*[,;]\s*(?:\w+\s*[:=]\s*)?"
    rf"({_NUMBER})\s*(?:°|º|deg\w*)?[ \t]*(?:[\])]|\.?[`*]*[ \t]*$)",
    re.MULTILINE,
)
_STRATEGY = re.compile(r"\W*(cooperate|cooperation|defect|defection|c|d)\W*", re.IGNORECASE)
_JSON = json.JSONDecoder(strict=False)


def read_move(text: str, cut_off: bool = False) -> Move | None:
    """A swarm decision, from JSON or from the paper's Action, Strategy and Reasoning lines."""
    text = _THINKING.sub("", text)
    fields, closed = _json_fields(text)
    if "strategy" not in fields:
        fields, closed = _text_fields(text), not cut_off
        if cut_off and list(fields)[-1:] != ["reasoning"]:
            return None
    move: Any = fields.get("action")
    if isinstance(move, str):
        move = (found := _ACTION.match(move)) and found.groups()
    elif move is None or isinstance(move, dict):
        named = move or fields
        move = (named.get("distance", named.get("magnitude")), named.get("direction"))
    strategy = _STRATEGY.fullmatch(str(fields.get("strategy")).strip().split("\n")[0])
    reasoning = str(fields.get("reasoning") or "").strip().encode(errors="replace").decode()
    try:
        distance, direction = (float(str(x).replace("−", "-").rstrip("°")) for x in move or ())
        if strategy is None:
            return None
        decision = Decision(strategy[1][0], distance, direction % 360, reasoning or None)
    except (TypeError, ValueError):
        return None
    return Move(decision, truncated=not closed)


def _json_fields(text: str) -> tuple[dict[str, Any], bool]:
    """The first object's fields, and whether it was closed."""
    start = text.find("{")
    if start < 0:
        return {}, True
    body = text[start:]
    # Cut off in the reasoning, perhaps inside an escape, or just after it.
    mended = (re.sub(r"\\(u\w{0,3})?\Z", "", body) + '"}', body + '"}', body + "}")
    for candidate in (body, *mended) if '"reasoning"' in body.lower() else (body,):
        try:
            found = _JSON.raw_decode(candidate)[0]
        except (ValueError, RecursionError):
            continue
        fields = {key.lower(): value for key, value in found.items()}
        if candidate is body or list(fields)[-1:] == ["reasoning"]:
            return fields, candidate is body
    return {}, True


def _text_fields(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    _, *parts = _FIELD.split(text)
    for name, value in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
        value = value.strip().removesuffix("```").strip()
        # A field given twice, with two values, is no decision.
        if fields.setdefault(name, value) != value and name != "reasoning":
            return {}
    return fields
