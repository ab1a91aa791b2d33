"""Whether texts are in English."""

import re
from collections import Counter
from collections.abc import Iterable

from coopsim.analysis.text.keywords import UNSPACED

_SAMPLE, _FEWEST_WORDS, _ENOUGH_TO_MATTER = 200, 5, 0.1
# Text with two of these is English without loading the identifier, which takes a second.
_ENGLISH = re.compile(r"\b(?:the|and|with|this|that|have|are|you|they|my|is)\b", re.IGNORECASE)
_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d]{{2,}}")


def foreign_language(texts: Iterable[str]) -> str | None:
    """How much of the texts is in other languages, in words. None if it is too little to matter."""
    distinct = list(dict.fromkeys(texts))
    spread = distinct[:: max(1, len(distinct) // _SAMPLE)]
    sample = [text[:1000] for text in spread if len(_WORD.findall(text)) >= _FEWEST_WORDS]
    doubtful = [text for text in sample if len({w.lower() for w in _ENGLISH.findall(text)}) < 2]
    if not doubtful or len(doubtful) < _ENOUGH_TO_MATTER * len(sample):
        return None
    import py3langid

    others = Counter(py3langid.classify(text)[0] for text in doubtful)
    del others["en"]
    if (share := others.total() / len(sample)) < _ENOUGH_TO_MATTER:
        return None
    commonest = others.most_common(1)[0][0]
    return f"about {share:.0%} is not English (most often the language with the code {commonest})"
