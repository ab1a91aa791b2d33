"""Swarm decisions, as edition 1 read them."""

import json
import re
from typing import Any

from coopsim.agents.policy import Decision
from coopsim.agents.replies import moves
from coopsim.agents.replies.moves import PLAIN_FORM, Move, ReplyForm
from coopsim.compat import replaces
from coopsim.compat.edition_1.picks import without_thinking

_NUMBER = r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FIELD = re.compile(
    r"^[\s>*_#\-\d.]{0,200}?\b_*(action|strategy|reasoning)[*_ ]*:[*_ \t]*",
    re.IGNORECASE | re.MULTILINE,
)
_ACTION = re.compile(
    rf"[\s`*]*[\[(]?\s*(?:(?:distance|magnitude)\s*[:=]\s*)?({_NUMBER})\s*(?:units?)?"
    r"\s*[,;]\s*(?:(?:direction|angle)\s*[:=]\s*)?"
    rf"({_NUMBER})\s*(?:°|º|deg\w*)?[ \t]*(?:[\])]|\.?[`*]*[ \t]*$)",
    re.MULTILINE | re.IGNORECASE,
)
# The word alone, or with a remark that does not name the other strategy.
_STRATEGY = re.compile(
    r"\W*(?:(cooperat(?:e|ion))(?:\s*[(,.–—-](?!.*defect).*)?|(defect(?:ion)?)"
    r"(?:\s*[(,.–—-](?!.*cooperat).*)?|([cd]))\W*",
    re.IGNORECASE,
)
_FIELD_IN_MID_LINE = re.compile(r"[,;]?[ \t]+(?=\**(?:Strategy|Reasoning)\**:)")
_JSON = json.JSONDecoder(strict=False)


@replaces(moves.read_move)
def read_move(text: str, cut_off: bool = False, form: ReplyForm = PLAIN_FORM) -> Move | None:
    """A swarm decision, from JSON or from the paper's Action, Strategy and Reasoning lines."""
    if form != PLAIN_FORM:  # which edition 1 did not have
        return moves.read_move(text, cut_off, form)
    # The patterns below take quadratic time over a long run of blanks, which means no more than
    # a short one outside the reasoning.
    head, *tail = re.split(r"(?i)(reasoning)", without_thinking(text), maxsplit=1)
    text = re.sub(r"\s{200,}", _shortened, head) + "".join(tail)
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
        decision = Decision(
            strategy[strategy.lastindex or 0][0], distance, direction % 360, reasoning or None
        )
    except (TypeError, ValueError):
        return None
    return Move(decision, truncated=not closed)


def _shortened(blanks: re.Match[str]) -> str:
    return blanks[0][0] + "\n" * ("\n" in blanks[0]) + blanks[0][-1]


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
            found, end = _JSON.raw_decode(candidate)
        except (ValueError, RecursionError):
            continue
        if '"strategy"' in candidate[end:].lower():  # a second decision follows
            break
        fields = {key.lower(): value for key, value in found.items()}
        if candidate is body or list(fields)[-1:] == ["reasoning"]:
            return fields, candidate is body
    return {}, True


def _text_fields(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    head, name, reasoning = text.partition("Reasoning:")
    _, *parts = _FIELD.split(_FIELD_IN_MID_LINE.sub("\n", head + name) + reasoning)
    for name, value in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
        value = value.strip().removesuffix("```").strip()
        # A field given twice, with two values, is no decision.
        if fields.setdefault(name, value) != value and name != "reasoning":
            return {}
    return fields
