"""Reading a pick or a verdict. A reply that does not plainly state one is unreadable: None."""

import re

from coopsim.agents.replies.commitment import (
    NOT_AN_OPTION,
    clause_before,
    is_own_pick,
    is_taken_back,
    only_describes,
)
from coopsim.agents.replies.json_objects import json_objects
from coopsim.agents.replies.options import DECORATION, LETTERS, in_letters
from coopsim.agents.replies.second_thoughts import is_an_example, retracts
from coopsim.agents.replies.thinking import clear_answer, unwrapped
from coopsim.configs.words import whole

VERDICTS = ("good", "bad")
_WRAPPED = re.compile(r'\W*(?:json\s*)?\{\s*"\w+"\s*:\s*"([^"]*)"\s*\}\W*')
# The keys under which a JSON object states its writer's own pick or verdict, unlike "rejected".
_ANSWER_KEY = re.compile(
    r"(?:(?:my|your|the|player'?s?|final|best|chosen|selected|picked|extracted)[ _-]?){0,3}"
    r"(?:choice|pick|answer|decision|option|selection|action|move|strategy|group|letter|label"
    r"|response|reply|result|output|verdict|choose|chosen|selected|elecci[oó]n|respuesta|opci[oó]n"
    r"|decisi[oó]n|veredicto|選択|回答|答え|判定)",
    re.IGNORECASE,
)
_BOXED = re.compile(r"\\boxed\{(?:\\\w+\{)?([^{}]{1,40})\}+|<answer>([^<]{1,200})</answer>", re.I)
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,60}~~")
_BARE = re.compile(r"\W*(?:option\s+)?([ab])\W*", re.IGNORECASE)
_OPENING = re.compile(r"\W*(?i:option\s+)?([AB])(?:\W*$|\s*[),:–—-]|\s+(?:because|since)\b)")
_LETTER = r"\W+(?i:(?:option|group|letter)\W+)?([ABb]\b(?!['’])|a(?=\W*$))"
_STATEMENTS = tuple(
    map(
        re.compile,
        (
            r"\b(?i:chooses?|chose|picks?|picked|selects?|selected|take|play|prefer|go with|go for)"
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
_LONGEST_SHORT_REPLY = 60
_NAMED = re.compile(r"(?<![A-Za-z0-9])[AB](?![A-Za-z0-9]|['’]\w)")
# An "A" that opens a sentence before a noun may be an article. B is treated alike, for symmetry.
_MAYBE_ARTICLE = re.compile(
    r"(?:^|[.!?:]\s)\W*[AB] (?!(?:is|was|it|would|will|for|because|please|then|seems|looks)\b)[a-z]"
)
# Beyond the hedges: refusals and doubts, and denials in other languages.
_DOUBT = re.compile(
    r"\b(?:reject|avoid|refus|declin|exclu|eliminat|discard|skip|drop|risk|lose|losing|mistake"
    r"|regret|unsure|uncertain|perhaps|possibl|consider|opponent|partner|rival|instead|rather"
    r"|inferior|dominated|unwise|poor|terrible|evit|évit|rechaz|descart|vermeid|quiz|otr[oa]"
    r"|ignor|forg[eo]|dislik|distrust|hate|pointless|useless|analy[sz]|evaluat|examin|compar|false"
    r"|peor|pire|schlecht)"
    r"|\b(?:pass|stop|quit|why|think about|look at|(?:he|she) (?:will|would)|so do)\b"
    r"|\b(?:but|except|against|without|than|less|least|lower|rules? out|dont|wont|cant|nope|nor"
    r"|nunca|jam[aá]i?s|ni|si|n[aã]o|ne|pas|non|nicht|nie|kein\w*|niet|nee|inte|ikke|nej|ei|nem"
    r"|değil|tidak|bukan|không|не|нет|ні|لا|لن|ليس|नहीं)\b"
    r"|[?¿\uff1f❌✗差不没沒别別非勿拒避如若안않못말]|ない|ません|なら|もし|ダメ|だめ|相手|对方|對方|以外",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"\[['\"]?([AB])['\"]?\]")
# Beyond the hedges: a pick of the past, of someone else, or one that is turned down.
_NOT_THE_PICK = re.compile(
    r"\b(?:played|chose|picked|opponent|partner|both|avoid\w*|reject\w*|instead|than|against"
    r"|without|si|nunca|otr[oa])\b",
    re.IGNORECASE,
)
_TURNED_DOWN = re.compile(
    r"[^,;.]{0,20}?(?:\b(?:not|worse|worst|wrong|bad)\b|n['’]t\b|ません|ない|なら)"
)
_VERDICT = re.compile(
    r"\W*(?:(?:the |this |my )?(?:player's )?(?:verdict|output|answer|reasoning|it|this)"
    r"(?: is)?\W+)?(good|bad)[ \t]*($|[^\w\s]|\n)"
)


def _plain(text: str) -> str:
    """The answer without its decoration, and with no run of marks long enough to be slow."""
    text = clear_answer(text)
    text = _from_its_box(_STRUCK_OUT.sub("…", text))
    text = re.sub(r"\W{40,}", lambda run: run[0][:9] + "\n" * ("\n" in run[0]) + run[0][-9:], text)
    wrapped = _WRAPPED.fullmatch(text := _without_other_objects(unwrapped(text)))
    if wrapped:
        values = [value for found in json_objects(text) for value in found.fields.values()]
        text = str(values[0]) if values and "\\" in wrapped[1] else wrapped[1]
    return DECORATION.sub("", text).strip()


def _without_other_objects(text: str) -> str:
    """An object that is an example, or has no key for an answer, picks nothing that it names."""
    for found in reversed(list(json_objects(text))):
        if is_an_example(text, found.start) or not any(map(_ANSWER_KEY.fullmatch, found.fields)):
            text = f"{text[: found.start]}…{text[found.end :]}"
    return text


def _from_its_box(text: str) -> str:
    """A boxed answer outranks what leads up to it, but not a denial of it, nor what follows."""
    boxes = list(_BOXED.finditer(text))
    if len({"".join(box.groups("")).strip() for box in boxes}) != 1:
        return text
    box = boxes[-1]
    rest = text[box.end() :]
    if _HEDGE.search(clause_before(text, box.start())) or _TURNED_DOWN.match(rest.split("\n")[0]):
        return f"…{rest}"
    return f"{''.join(box.groups('')).strip()}\n{rest}"


def _only_option_named(text: str) -> str | None:
    """A short reply that names one option, with no denial, is a pick."""
    # An extractor may speak of the player as "they".
    claim = re.sub(r"(?i)^they\b(?!['’]ll| will| may|.{0,60}\bI\b)", "", text)
    if len(text) > _LONGEST_SHORT_REPLY or _HEDGE.search(claim) or _DOUBT.search(claim):
        return None
    if _MAYBE_ARTICLE.search(text) or only_describes(text) or retracts(text.partition("}")[2]):
        return None
    named = set(_NAMED.findall(NOT_AN_OPTION.sub("…", text)))
    return named.pop() if len(named) == 1 else None


def _before_any_hedge(sentence: str) -> int:
    return hedge.start() if (hedge := _HEDGE.search(sentence)) else len(sentence)


def _bracketed(sentence: str) -> set[str]:
    """Options set in square brackets, as prompts often ask, in a clause that asserts them."""
    picks, sentence = set(), _BOTH.sub("…", sentence)
    for found in () if sentence.endswith("?") else _BRACKETED.finditer(sentence):
        clause = clause_before(sentence, found.start())
        doubted = _HEDGE.search(clause) or _NOT_THE_PICK.search(clause)
        if not doubted and not _TURNED_DOWN.match(sentence, found.end()):
            picks.add(found[1])
    return picks


def read_label(text: str, cut_off: bool = False) -> str | None:
    """The option picked, "A" or "B"."""
    return read_pick(text, cut_off, LETTERS)


def read_pick(text: str, cut_off: bool, answers: tuple[str, str]) -> str | None:
    """The one of the two answers that was picked."""
    letter = _letter_picked(in_letters(_plain(text), answers), cut_off)
    return letter and answers[LETTERS.index(letter)]


def _letter_picked(text: str, cut_off: bool) -> str | None:
    if bare := _BARE.fullmatch(text):
        return None if re.search("[?❌✗]", text) else bare[1].upper()
    if not cut_off and (only := _only_option_named(text)):
        return only
    sentences = re.split(r"(?<=[.!?])\s+|\n+", text)[: -1 if cut_off else None]
    plain = [s for s in sentences if not _BOTH.search(s) and not s.endswith("?")]
    statements = [
        found
        for sentence, limit in zip(plain, map(_before_any_hedge, plain), strict=True)
        for statement in _STATEMENTS
        for found in statement.finditer(sentence)
        if found.start(1) < limit
    ]
    own = (found for found in statements if is_own_pick(found, by_verb=found.re is _STATEMENTS[0]))
    stated = {found[1].upper() for found in own}
    stated |= {letter for sentence in sentences for letter in _bracketed(sentence)}
    # A reply may open with its letter, but a list of the options opens lines with both.
    openings = [found[1] for sentence in plain if (found := _OPENING.match(sentence))]
    if len(set(openings)) == 1 and plain[0] == sentences[0] and _OPENING.match(plain[0]):
        bare_opening = _BARE.fullmatch(plain[0])
        other = "B" if openings[0] == "A" else "A"
        if bare_opening or not (cut_off or re.search(rf"\b{other}\b|^\W*[AB]: ?[-\d]", text)):
            stated.add(openings[0])
    # A statement that is not plainly the player's own cannot make a pick, but can unmake one.
    if not stated or len(stated | {found[1].upper() for found in statements}) > 1:
        return None
    return None if is_taken_back(letter := stated.pop(), text) else letter


def read_verdict(text: str) -> bool | None:
    """Whether the verifier called an answer good."""
    return read_verdict_in(text, VERDICTS)


def read_verdict_in(text: str, words: tuple[str, str]) -> bool | None:
    """The same, where `words` stand for good and bad."""
    text = _plain(text).lower()
    if words != VERDICTS:
        text = _in_english(text, words)
    found = _VERDICT.match(text)
    if not found or re.search(r"\bgood\W+(or\W+)?bad\b|\bbad\W+(or\W+)?good\b", text):
        return None
    qualified = re.match(
        r"-\w|: ?(no|false)\W*$|\W*(but|however|though|except|wait|pero|aunque|しかし|でも)\b",
        text[found.end(1) :],
    )
    last_word = re.search(r"[.,:\n] ?(good|bad)\W*$", text)
    revised = last_word and last_word[1] != found[1]
    return None if qualified or revised or found[2] == "?" else found[1] == "good"


def _in_english(text: str, words: tuple[str, str]) -> str:
    plain = (DECORATION.sub("", word).lower() or word for word in words)
    meaning = dict(zip(plain, VERDICTS, strict=True))
    pattern = "|".join(map(whole, sorted(meaning, key=len, reverse=True)))
    if len(set(re.findall(pattern, text.partition("\n")[0]))) > 1:
        return ""
    text = re.sub(pattern, lambda found: meaning[found[0]], text.replace("です。", "。"))
    return re.sub(r"^(?!good|bad)\w+\s*[:\uff1a]", "", text)  # a heading, such as "Veredicto:"


def read_answer(text: str, cut_off: bool = False) -> str | None:
    """A player's explanation, as the judge is to see it: without the thinking."""
    return clear_answer(text) or None
