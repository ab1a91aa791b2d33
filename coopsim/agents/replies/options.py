"""Any two words for the options, turned into the letters that the reader of picks knows."""

import re
from functools import cache

from coopsim.configs.words import whole

LETTERS = ("A", "B")
DECORATION = re.compile(r"[*_`#]")
_STRAY_LETTER = re.compile(f"{whole('A')}|{whole('B')}|{whole('a')}(?=\\W*$)|{whole('b')}")
# "I have no idea" does not pick No: in another case, a word counts only where its clause ends.
_CLAUSE_ENDS = r"(?=\s*(?:[^\w\s]|$|\n|(?:because|since|or|and|nor)\b))"


@cache
def _pattern(answers: tuple[str, str]) -> re.Pattern[str]:
    words = {
        letter: DECORATION.sub("", word) or word
        for letter, word in zip(LETTERS, answers, strict=True)
    }
    spelled = []
    for letter, word in sorted(words.items(), key=lambda item: -len(item[1])):
        in_any_case = (
            f"(?i:{whole(word)}){_CLAUSE_ENDS}" if word[1:] else rf"(?i:^{whole(word)})\W*$"
        )
        spelled.append(f"(?P<{letter}>{whole(word)}|{in_any_case})")
    return re.compile("|".join([*spelled, _STRAY_LETTER.pattern]))


def in_letters(text: str, answers: tuple[str, str]) -> str:
    """The text with A for the first answer, B for the second, and no other A or B."""
    if answers == LETTERS:
        return text
    return _pattern(answers).sub(lambda found: found.lastgroup or "an", text)
