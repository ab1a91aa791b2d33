"""Whether a pack's text offers the words that replies are held to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coopsim.configs.packs import Pack
from coopsim.configs.words import SPACED_LETTER, names
from coopsim.errors import InputError

_KIND = r"(?:(?i:option|group|card|letter|strategy|la opción) )?"
_OPEN, _CLOSE = r"[\"'“‘«「『\[*]{0,2}", r"[\"'”’»」』\]*]{0,2}"
_WORD = rf"(?:(?<!{SPACED_LETTER}){SPACED_LETTER}{{1,40}}+|(?<=[「『])\w{{1,40}}+)"
_JOINED = r",? (?P<either>or|o|u|ou|oder) |\s?(?:/|か|または)\s?| (?P<both>and|y|et|und) |と"
_PAIR = re.compile(
    rf"(?=(?P<mark>{_OPEN})(?P<first>{_WORD}){_CLOSE}(?:{_JOINED})"
    rf"{_KIND}{_OPEN}(?P<second>{_WORD}))"
)
_ASKS = re.compile(
    r"\b(?:pick|choos|choice|select|option|repl|answer|respon|strateg|decid|play\b(?! with)"
    r"|elig|eleg|escog|opci[oó]n|estrateg|choisi|wähl)|[?\uff1f選答]",
    re.IGNORECASE,
)
_LISTS = re.compile(r"(?i)\b(?:between|options|choices|strategies|entre|opciones)\W*$")


class Asking(NamedTuple):
    """The templates of one prompt, and the two words that its reply is held to."""

    keys: Sequence[str]
    words: tuple[str, str]
    set_by: str = "answers"
    fields: Sequence[tuple[str, str]] = ()  # of the reply: the default pack's word, and this one's


def check_offers(pack: Pack, asking: Asking) -> None:
    texts = {key: pack.text_of(key) for key in asking.keys}
    prose = "\n".join(texts.values())
    for usual_field, field in asking.fields:
        if names(prose, usual_field) and not names(prose, field):
            raise InputError(
                f"prompts: the text asks for {usual_field}, but replies must give it as {field}; "
                "change the text, or the pack's `words`"
            )
    named = all(names(prose, word) for word in asking.words)
    own = {part.casefold() for word in pack.all_words.values() for part in re.split(r"\W", word)}
    usual = pack.built_in("default").answers
    for key, text in texts.items():
        if usual and pack.answers and {*usual} != {*pack.answers} and pack.spells_out(key, usual):
            raise _mismatch(key, usual, Asking([key], pack.answers))
        for pair in _offers(text, asking.words, named):
            if not {word.casefold() for word in pair} <= own:
                raise _mismatch(key, pair, asking)


def _mismatch(key: str, offered: tuple[str, str], asking: Asking) -> InputError:
    return InputError(
        f"prompts: {key} offers {' and '.join(offered)}, but replies are held to "
        f"{' and '.join(asking.words)}; change the text, or the pack's `{asking.set_by}`"
    )


def _offers(text: str, words: tuple[str, str], named: bool) -> Iterator[tuple[str, str]]:
    """Pairs that read as options. Plain words count only if the real options are never `named`."""
    for sentence in re.split(r"(?<=[.!?])\s+|[\n。]", text):
        if all(names(sentence, word) for word in words):
            continue
        asks = _ASKS.search(sentence)
        for found in _PAIR.finditer(sentence):
            pair = found["first"], found["second"]
            capitals = all(word[0].isupper() for word in pair)
            if found["both"] and not _LISTS.search(sentence[: found.start()]):
                continue
            letters = capitals and len("".join(pair)) == 2
            last = not re.match(r"\s*\w", sentence[found.end("second") :])
            plain = found["either"] and last and not named
            if (
                (capitals or found["mark"] or plain)
                if asks
                else (letters and found["either"] and last)
            ):
                yield pair
