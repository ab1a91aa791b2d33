"""Reading a swarm decision. None means unreadable: nothing here guesses."""

import re
from functools import cache
from typing import Any, NamedTuple

from coopsim.agents.policy import Decision
from coopsim.agents.replies.json_objects import json_objects
from coopsim.agents.replies.second_thoughts import denies, is_an_example, retracts, withdraws
from coopsim.agents.replies.thinking import answer_of, bare_json, has_unknown_marks, unwrapped


class Move(NamedTuple):
    decision: Decision
    truncated: bool  # the reply ended inside its reasoning or its message, after the decision


class ReplyForm(NamedTuple):
    """What a reply was asked to look like: the pack's words for its fields, and their order."""

    answers: tuple[str, str] = ("Cooperate", "Defect")
    action: str = "action"
    distance: str = "distance"
    direction: str = "direction"
    strategy: str = "strategy"
    reasoning: str = "reasoning"
    message: str | None = None  # if one was asked for
    reasoning_first: bool = False
    position: str = "position"  # these two are in the prompt's objects, and in no decision
    id: str = "id"


PLAIN_FORM = ReplyForm()
Fields = dict[str, Any]
# Each decision's fields, and whether it is whole; and the loose words that follow the decision.
Readings = tuple[list[tuple[Fields, bool]], str]
_TEXTS = ("reasoning", "message")
_LONGEST_VALUE = 300  # of a move or a strategy, once runs of blanks are one
_NUMBER = r"[-+−]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_REVISED = r"(?:(?:new|final|revised|updated) )?"  # as in "Final strategy:"
_SYNONYMS = {"cooperate": "cooperate|cooperation", "defect": "defect|defection"}


def read_move(text: str, cut_off: bool = False, form: ReplyForm = PLAIN_FORM) -> Move | None:
    """A swarm decision, from JSON or from the paper's Action, Strategy and Reasoning lines."""
    return _just_as_asked(text, form) or _with_care(text, cut_off, form)


def _just_as_asked(text: str, form: ReplyForm) -> Move | None:
    """A short cut for what a schema enforces, which is nearly every reply."""
    fields = found.fields if (found := bare_json(text)) else {}
    keys = form.distance, form.direction, form.strategy, form.reasoning
    if tuple(fields) != keys or form.reasoning_first:
        return None
    distance, direction, word, reasoning = fields.values()
    if word not in form.answers or not {type(distance), type(direction)} <= {int, float}:
        return None
    strategy = "CD"[form.answers.index(word)]
    try:
        decision = Decision(strategy, float(distance), float(direction) % 360, _text(reasoning))
    except (ValueError, OverflowError):
        return None
    return Move(decision, truncated=False)


def _with_care(text: str, cut_off: bool, form: ReplyForm) -> Move | None:
    if not (answer := answer_of(text)):
        return None
    readings, afterword = _json_fields(answer, form)
    if not readings:
        readings, afterword = _text_fields(answer, cut_off, form)
    moves = [_move(fields, closed, form) for fields, closed in readings]
    # A reply that gives two different decisions gives none.
    decisions = {
        m and (m.decision.strategy, m.decision.distance, m.decision.direction) for m in moves
    }
    if len(decisions) != 1 or not (move := moves[-1]):
        return None
    return None if withdraws(afterword, form.answers[move.decision.strategy == "C"]) else move


@cache
def _field_names(form: ReplyForm) -> dict[str, str]:
    """From each word of the pack to our name for its field."""
    words = {
        name: getattr(form, name)
        for name in ("action", "distance", "direction", "strategy", *_TEXTS)
    }
    return {"magnitude": "distance"} | {
        word.casefold(): name for name, word in words.items() if word
    }


def _renamed(fields: Fields, form: ReplyForm) -> Fields:
    """A field that has two values under two spellings has none."""
    renamed: Fields = {}
    names = _field_names(form)
    for key, value in fields.items():
        name = names.get(key.casefold()) or f"other {key}"
        renamed[name] = value if renamed.get(name, value) == value else None
    return renamed


def _is_echo(fields: Fields, form: ReplyForm) -> bool:
    """The agent's state, a neighbour, or the blank form, copied from the prompt."""
    if "direction" not in fields and "action" not in fields:
        return any(f"other {word}" in fields for word in (form.position, form.id))
    first, second = map(re.escape, form.answers)
    return bool(
        re.fullmatch(rf"\W*{first}(?: or | ?[/|] ?){second}\W*", _short(fields["strategy"]))
    )


def _json_fields(answer: str, form: ReplyForm) -> Readings:
    readings: list[tuple[Fields, bool]] = []
    end = 0
    for found in json_objects(answer):
        if "strategy" in (fields := _renamed(found.fields, form)):
            if not readings and (
                is_an_example(answer, found.start)
                or (found.end < len(answer) and _is_echo(fields, form))
            ):
                continue
            if not found.closed and (last := list(fields)[-1]) != "reasoning":
                fields = fields | {"message": None} if last == "message" else {}
            if form.reasoning_first and not fields.get("reasoning"):
                fields["reasoning"] = unwrapped(answer[: found.start]).removesuffix("```json")
            readings.append((fields, found.closed))
            end = found.end
    if not readings:
        return [], ""
    afterword = answer[end:]
    # A later decision that cannot be read, or was cut off, may be the one that was meant.
    revised = afterword and (
        afterword.rfind("{") > afterword.rfind("}")
        or re.search(rf"(?i){re.escape(form.strategy)}\W{{0,3}}:", afterword)
    )
    if afterword and form.message:  # which may be a bluff
        afterword = re.sub(rf"(?i){_label(form, 'message')}.*", "", afterword)
    return [({}, True)] if revised or has_unknown_marks(answer) else readings, afterword


@cache
def _label(form: ReplyForm, *names: str) -> str:
    words = (getattr(form, name) for name in names)
    return rf"_{{0,3}}({'|'.join(re.escape(word) for word in words if word)})[*_ ]{{0,5}}[:\uff1a]"


def _text_fields(answer: str, cut_off: bool, form: ReplyForm) -> Readings:
    any_label = _label(form, "action", "strategy", *_TEXTS)
    opens_a_field = re.compile(rf"(?i)[\s>*_#\-\d.]{{0,20}}?{_REVISED}{any_label}[*_ \t]*")
    parts: list[list[str]] = [["other", ""]]  # each a field's name, and its lines
    for line in answer.split("\n"):
        while found := opens_a_field.match(line):
            name, line = _field_names(form)[found[1].casefold()], line[found.end() :]
            parts.append([name])
            following = (
                None
                if name in _TEXTS
                else re.search(rf"(?i)\s\*{{0,2}}{any_label}", line[:_LONGEST_VALUE])
            )
            if not following:
                break
            parts[-1].append(line[: following.start()].rstrip(",; "))
            line = line[following.start() :]
        parts[-1].append(line)
    texts = [(name, "\n".join(lines).strip().removesuffix("```").strip()) for name, *lines in parts]
    if form.reasoning_first:
        texts = _with_deliberation_joined(texts, form)
    fields: Fields = {}
    for name, value in texts:
        value = value if name in _TEXTS else unwrapped(value)
        repeated = fields.setdefault(name, value) != value and name not in _TEXTS
        # Marks in the closing reasoning are its own; anywhere else they may be thinking.
        if repeated or (
            (name not in _TEXTS or form.reasoning_first) and has_unknown_marks(value + "\n.")
        ):
            return [], ""
    last, under_it = texts[-1][0], texts[-1][1].partition("\n")[2]
    if (cut_off and last not in _TEXTS) or (last == "reasoning" and retracts(under_it)):
        return [], ""
    if cut_off and last == "message":
        del fields["message"]
    loose = (value.partition("\n")[2] for name, value in texts if name in ("action", "strategy"))
    return [(fields, not cut_off)], "\n".join(loose).strip()


def _with_deliberation_joined(
    texts: list[tuple[str, str]], form: ReplyForm
) -> list[tuple[str, str]]:
    """The last move and strategy are the decision. Whatever comes before them weighs options."""
    last = {name: place for place, (name, _) in enumerate(texts)}
    start = min(last.get("action", 0), last.get("strategy", 0))
    weighed = (
        value if name in ("other", "reasoning") else f"{getattr(form, name)}: {value}"
        for name, value in texts[:start]
    )
    reasoning = "\n".join(weighed).strip()
    return [("reasoning", reasoning)] * bool(reasoning) + texts[start:]


def _short(value: Any) -> str:
    lines = (" ".join(line.split()) for line in str(value).split("\n"))
    return "\n".join(filter(None, lines))[:_LONGEST_VALUE]


def _strategy(value: Any, form: ReplyForm) -> str | None:
    """One of the two words, alone or with a remark that neither denies it nor names the other."""
    said, _, below = str(value).strip().casefold().partition("\n")
    if re.search(r"~~|^\W*+\w++\W*?\?|\[ \]", said[:_LONGEST_VALUE]):  # struck out, asked, unticked
        return None
    if form.answers == PLAIN_FORM.answers and (letter := re.fullmatch(r"\W*+([cd])\W*", said)):
        return letter[1].upper()
    words = [answer.casefold() for answer in form.answers]
    for strategy, word, other in zip("CD", words, words[::-1], strict=True):
        own = _SYNONYMS.get(word, re.escape(word))
        if found := re.match(rf"\W*+({own})(?:\W*+$|[\s*_]*+[(,.–—-]|[\uff08。、])", said):
            remark = said[found.end(1) :]
            if (remark or below) and (denies(remark) or retracts(f"{remark}\n{below}")):
                return None
            stem = (
                other.removesuffix("e") if other in _SYNONYMS else rf"{re.escape(other)}(?![a-z])"
            )
            listed = re.match(rf"\W*+(?:x\W++)?{stem}\w*+[^\w\n]*+(?:\n|$)", below)
            named = listed or re.search(rf"(?<![a-z]){stem}", said[found.end() :])
            return None if named else strategy
    return None


def _numbers(fields: Fields, form: ReplyForm) -> Any:
    move = fields.get("action")
    if isinstance(move, str):
        distance, direction = map(re.escape, (form.distance, form.direction))
        found = re.match(
            rf"[\s`*]*+[\[(]?\s?(?:(?:{distance}|magnitude)\s?[:=]\s?)?({_NUMBER})\s?(?:units?)?"
            rf"\s?[,;、]\s?(?:(?:{direction}|angle)\s?[:=]\s?)?"
            rf"({_NUMBER})\s?(?:°|º|deg\w*)? ?(?:[\])]|\.?[`*]* ?$)",
            _short(move),
            re.MULTILINE | re.IGNORECASE,
        )
        return found.groups() if found else ()
    if move is None or isinstance(move, dict):
        named = _renamed(move, form) if move else fields
        return named.get("distance"), named.get("direction")
    return move


def _text(value: Any) -> str | None:
    return str(value or "").strip().encode(errors="replace").decode() or None


def _move(fields: Fields, closed: bool, form: ReplyForm) -> Move | None:
    if not (strategy := _strategy(fields.get("strategy", ""), form)):
        return None
    try:
        numbers = (str(each).replace("−", "-").rstrip("°") for each in _numbers(fields, form))
        distance, direction = map(float, numbers)
        texts = (_text(fields.get(name)) for name in _TEXTS)
        return Move(Decision(strategy, distance, direction % 360, *texts), truncated=not closed)
    except (TypeError, ValueError):
        return None
