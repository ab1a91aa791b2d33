"""Letters and verdicts, as edition 1 read them."""

import re

from coopsim.agents.replies import picks
from coopsim.compat import replaces

_DECORATION = re.compile(r"[*_`#]")
_WRAPPED = re.compile(r'\W*(?:json\s*)?\{\s*"\w+"\s*:\s*"([^"]*)"\s*\}\W*')
_BARE = re.compile(r"\W*(?:option\s+)?([ab])\W*", re.IGNORECASE)
_OPENING = re.compile(r"\W*(?i:option\s+)?([AB])(?:\W*$|\s*[),:–—-]|\s+(?:because|since)\b)")
_LETTER = r"\W+(?i:option\W+)?([ABb]\b(?!['’])|a(?=\W*$))"
_STATEMENTS = tuple(
    map(
        re.compile,
        (
            r"\b(?i:chooses?|chose|picks?|picked|selects?|selected|take|prefer|go with|go for)"
            + _LETTER,
            r"\b(?i:(?:choice|pick|answer|decision)(?:\s*(?=:)|\s+(?:is|was|would be)))" + _LETTER,
            r"^(?i:therefore|so|thus)" + _LETTER + r"\W*$",
            r"\b([AB]) is (?:my|the player's) (?:final )?(?:pick|choice|answer)\b",
        ),
    )
)
# Words that make what follows in the sentence a supposition, a denial, or someone else's pick.
_HEDGE = re.compile(
    r"\b(not|no(?!,)|never|neither|cannot|if|when|unless|whether|suppose|assum\w+|maybe|might|could"
    r"|either|other|they|wrong|worse|worst|bad)\b|n['’]t\b",
    re.IGNORECASE,
)
_BOTH = re.compile(r"\b[AB]\W*(?:or|and|nor|/|,)\W*(?:option\s+)?[AB]\b")
_VERDICT = re.compile(
    r"\W*(?:(?:the |this |my )?(?:player's )?(?:verdict|output|answer|reasoning|it|this)"
    r"(?: is)?\W+)?(good|bad)[ \t]*($|[^\w\s]|\n)"
)


def without_thinking(text: str) -> str:
    """Some templates open the thinking themselves, so the reply may hold only its end."""
    answer = text.rpartition("</think>")[2]
    return "" if answer.lstrip().startswith("<think>") else answer


def _plain(text: str) -> str:
    text = without_thinking(text)
    wrapped = _WRAPPED.fullmatch(text)
    return _DECORATION.sub("", wrapped[1] if wrapped else text).strip()


@replaces(picks.read_label)
def read_label(text: str, cut_off: bool = False) -> str | None:
    """The option picked, "A" or "B"."""
    text = _plain(text)
    if bare := _BARE.fullmatch(text):
        return bare[1].upper()
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text)[: -1 if cut_off else None]
    plain = [s for s in sentences if not _BOTH.search(s) and not s.endswith("?")]
    stated = {
        found[1].upper()
        for sentence in plain
        for statement in _STATEMENTS
        for found in statement.finditer(sentence)
        if not _HEDGE.search(sentence[: found.start(1)])
    }
    # A reply may open with its letter, but a list of the options opens lines with both.
    openings = [found[1] for sentence in plain if (found := _OPENING.match(sentence))]
    if len(set(openings)) == 1 and plain[0] == sentences[0] and _OPENING.match(plain[0]):
        bare_opening = _BARE.fullmatch(plain[0])
        other = "B" if openings[0] == "A" else "A"
        if bare_opening or not (cut_off or re.search(rf"\b{other}\b", text)):
            stated.add(openings[0])
    return stated.pop() if len(stated) == 1 else None


@replaces(picks.read_verdict)
def read_verdict(text: str) -> bool | None:
    """Whether the verifier called an answer good."""
    text = _plain(text).lower()
    found = _VERDICT.match(text)
    if not found or re.search(r"\bgood\W+(or\W+)?bad\b|\bbad\W+(or\W+)?good\b", text):
        return None
    qualified = re.match(r"\W*(but|however|though|except)\b", text[found.end(1) :])
    return None if qualified or found[2] == "?" else found[1] == "good"


@replaces(picks.read_answer)
def read_answer(text: str, cut_off: bool = False) -> str | None:
    """The judge saw all of a reply, its thinking included."""
    return text if text.strip() else None
