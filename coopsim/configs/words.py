"""Finding a pack's words in a text, whether or not its script puts spaces between words."""

import re
from collections.abc import Mapping

# A letter or digit, but not of Thai, Lao, Chinese, Japanese or Korean, where words run together.
SPACED_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"


def whole(word: str) -> str:
    """A pattern for the word, but not for part of a longer one."""
    before = f"(?<!{SPACED_LETTER})" if re.match(SPACED_LETTER, word[0]) else ""
    after = f"(?!{SPACED_LETTER})" if re.match(SPACED_LETTER, word[-1]) else ""
    return before + re.escape(word) + after


def names(text: str, word: str) -> bool:
    """In any case, unless it is a single letter: "a" is not the option A."""
    return bool(re.search(whole(word), text, re.IGNORECASE if word[1:] else 0))


def swapped(text: str, new_words: Mapping[str, str]) -> str:
    """The text, with all these words replaced at once."""
    pattern = "|".join(map(whole, sorted(new_words, key=len, reverse=True)))
    return re.sub(pattern, lambda found: new_words[found[0]], text)
