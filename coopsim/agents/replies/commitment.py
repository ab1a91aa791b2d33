"""Whether words that name an option commit the player to it. Options are A and B here."""

import re

_LOOK_BACK = 200
_CLAUSE_BREAK = re.compile(r"[,;:.!?\n]|\b(?:so|but|therefore|hence)\b", re.IGNORECASE)
# There are endless ways to speak of someone else's pick, so these list the ways to state one's own.
_HELPERS = (
    r"will|would|shall|should|must|am|is|have|has|had|do|does|did|also|again|still|now|then|just"
    r"|thus|always|rather|better|ahead|go|and|to|going|decided?|choose|chooses|chose|opt\w*|wants?"
    r"|like|need|intends?|plans?|prefers?|inclined|\w+ly"
)
_OWN_PICK = re.compile(
    r"(?:^|\b(?:I|we|let['’]s|let me|(?:you|one) (?:should|must)|player['’]s choice"
    r"|(?:the|this|rational) (?:player|respondent|participant|person|user|agent|answer|response))"
    rf"(?:['’](?:ll|d|m|ve))?)(?:\W*\b(?:{_HELPERS})\b){{0,6}}\W*$"
    r"|\b(?:best|better|rational|optimal|safer|safest|sense|logical|wise|advantageous|beneficial"
    r"|strategy|decision|choice|recommend\w*)\b.{0,40}\bto\W*$",
    re.IGNORECASE,
)
_NOT_OWN_CHOICE = re.compile(
    r"\b(?:(?:opponent|partner|rival)['’]s|their|his|her|tempting|naive|first|initial|original"
    r"|previous|last|earlier)\W+(?:\w+\W+)?$",
    re.IGNORECASE,
)
_EARLIER = re.compile(
    r"\b(?:initially|originally|previous\w*|earlier|at first|last (?:round|time|game))\b", re.I
)
_PAST_TENSE = re.compile(r"(?i)(?:chose|picked|selected)\b")
_CONDITION = re.compile(r"[^\w.,;]*(?:only\s+)?(?:if|unless|when|provided)\b", re.IGNORECASE)
_SETTLED_ON = (
    r"(?:^|[.,;:!?\n)>–—]|\b(?i:so|but|wait|actually|now|instead|then|final|finally)\b)"
    r"[^\w\n]{0,5}(?i:option )?X(?:[^\w\n?:,]{0,5}$|[.!]\s| it is\b"
    r"| (?:is|seems|looks)(?: the| my)? (?:better|best|safer|safest|wiser|optimal)\b)"
)
_CHANGE_OF_MIND = {letter: re.compile(_SETTLED_ON.replace("X", letter)) for letter in "AB"}
# N/A, A.I., Q&A, Plan B and Player A name no option.
NOT_AN_OPTION = re.compile(r"\w[/&][AB]\b|\bA\.I\b|\b(?i:player|agent|plan)\W{1,3}[AB]\b")
_PREDICATE = re.compile(r"\b[AB]\W{0,3} (?:is|was|would|will|has|[a-z]{3,}s)\b|\b[AB]: ?[-\d]")
_APPROVAL = re.compile(
    r"\b(?:best|better|good|right|correct|fine|optimal|safe[rs]?t?|dominant|rational|more|most"
    r"|higher|highest|maximi[sz]es|choice|pick|answer|decision|chosen|picked|selected|prefer\w+"
    r"|because|since|thanks|it is|the one|the way)\b",
    re.IGNORECASE,
)


def clause_before(sentence: str, place: int) -> str:
    return _CLAUSE_BREAK.split(sentence[max(0, place - _LOOK_BACK) : place])[-1]


def is_own_pick(statement: re.Match[str], *, by_verb: bool) -> bool:
    """Not another's pick, an earlier one, or one that hangs on a condition."""
    sentence, start = statement.string, statement.start()
    if _CONDITION.match(sentence, statement.end()):
        return False
    if _PAST_TENSE.match(statement[0]) and _EARLIER.search(
        sentence, max(0, start - _LOOK_BACK), statement.end() + _LOOK_BACK
    ):
        return False
    clause = clause_before(sentence, start)
    return bool(_OWN_PICK.search(clause)) if by_verb else not _NOT_OWN_CHOICE.search(clause)


def is_taken_back(letter: str, text: str) -> bool:
    """After its last mention of this option, the reply settles on the other."""
    last = max((found.end() for found in re.finditer(rf"\b{letter}\b", text)), default=0)
    return _CHANGE_OF_MIND["B" if letter == "A" else "A"].search(text, last) is not None


def only_describes(short_reply: str) -> bool:
    """As "A is a trap" and "A gives 10 points" do, unlike "A is best"."""
    return bool(_PREDICATE.search(short_reply)) and not _APPROVAL.search(short_reply)
