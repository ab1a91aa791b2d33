"""Whether the words around a decision's fields disown it."""

import re

from coopsim.configs.words import whole

_NEAR = 200  # characters: a remark or a sentence is judged by its start
_EXAMPLE = re.compile(
    r"(?:(?<!\b(?-i:the) )\b(?:example|template|sample)|\be\.g\.|\bfor instance|\bejemplo|例)"
    r"(?:,? \w+){0,3}[\s*_:,\uff1a]*+(?:`++(?:json)?\s*+)?\Z",
    re.IGNORECASE,
)
_NO = (
    r"no|not|nope|never|false|wrong|wait|oops|rejected|declined|avoid(?:ed)?|ruled out|kidding"
    r"|maybe|perhaps|unsure|previous(?:ly)?|before|earlier|いいえ|しない"
)
_FILLER = (
    r"actually|but|well|just|really|this|that|one|time|now|yet|again|anymore|longer|way|chosen"
    r"|selected|sure|last|step|round|at|all"
)
# A clause that only says no. "(no one is near)" and "(they did not help)" give reasons.
_DENIAL = re.compile(
    rf"(?:^|[^\w\s'’])\s*+(?:(?:{_FILLER}) ){{0,3}}(?:{_NO})(?: (?:{_FILLER}|{_NO})){{0,3}}"
    r" ?(?:$|[^\w\s'’-])|^\W*+(?:only )?(?:if|unless)\b|^\W*?\?|[❌✗]",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\W*+(?:(?:but|oh|hm+|no)\W++){0,3}(?:(?:wait|no|oops|espera)\s?(?:[,.!:…–—-]|$)"
    r"|wait (?:no|I|a)\b|correction\b|on second thought|(?:scratch|ignore|disregard) (?:that|this)"
    r"|I(?:['’]ve| have)? changed? my mind|let me reconsider|いや、|訂正)",
    re.IGNORECASE,
)
_SETTLING = (
    r"(?i:\b(?:I|we)(?:['’](?:ll|m)| will| shall| am| should| must| choose| pick| select)"
    r"|\blet['’]s|\b(?:answer|choice|decision)(?: is|\W{0,2}:)|^\W*+(?:actually|instead|so)\b)"
    r"(?i:\W{1,4}(?:actually|now|just|instead|going|go|with|to|choose|pick|play|switch|take)\b){0,5}"
    r"\W{1,5}"
)
_SOME_DAY = re.compile(
    r"\b(?:if|unless|when|once|until|otherwise|later|future|eventually|afterwards?)\b|\?",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^.!?\n]++[.!?]?")


def is_an_example(text: str, start: int) -> bool:
    """Whether what begins there was brought in with "For example:" or the like."""
    return start > 0 and _EXAMPLE.search(text[max(0, start - _NEAR) : start]) is not None


def denies(remark: str) -> bool:
    """As the "(no)" does in "Cooperate (no)"."""
    return _DENIAL.search(remark[:_NEAR].strip()) is not None


def retracts(afterword: str) -> bool:
    """Whether a sentence opens as "Wait," or "On second thought" does."""
    return any(_RETRACTION.match(each[:_NEAR]) for each in _SENTENCE.findall(afterword))


def withdraws(afterword: str, other_option: str) -> bool:
    """Whether what follows a decision retracts it, or settles on the other option."""
    if not afterword:
        return False
    other = f"(?{'i' * (len(other_option) > 1)}:{whole(other_option)})"  # "a" is not A
    settled = re.compile(rf"{_SETTLING}{other}|^\W*+{other}(?: instead| it is)?\W*$")
    return retracts(afterword) or any(
        settled.search(each[:_NEAR]) and not _SOME_DAY.search(each)
        for each in _SENTENCE.findall(afterword)
    )
