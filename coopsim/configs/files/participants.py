"""A table of real participants, as a personality with one agent for each row."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from coopsim.configs.block import plain_key
from coopsim.configs.files.tables import (
    PERSON_COLUMNS,
    DelimitedFile,
    Record,
    TableCell,
    read_delimited,
)
from coopsim.configs.files.text import note_once
from coopsim.configs.personality import Participant, Personality
from coopsim.errors import InputError, one_line

_BOUND = r"\s*([-+−–]?\d+(?:[.,]\d+)?)\s*%?\s*"
# "agreeableness (1 to 5)", "risk [-3..3]", "trust (%)"
_SCALE = re.compile(
    rf"(.+?)[\s_]*[(\[](?:{_BOUND}(?:_?to_?|[-–—_…]|\.\.\.?|(?<=\s)){_BOUND}|\s*%\s*)[)\]]",
    re.IGNORECASE | re.DOTALL,
)
_AS_TEXT = re.compile(r"(.+?)[\s_]*[(\[]text[)\]]", re.IGNORECASE | re.DOTALL)
# What survey tools add, and what could identify a person, in letters alone.
_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|date(submitted|started|lastaction)|(start|completion)time|timestamp"
    r"|(submit|datestamp|lastpage|startlanguage)(date)?|ip(addr(ess)?)?|e?mail(address)?"
    r"|(first|last|full|sur)name|(tele)?phone(number)?|recipient\w+|location(latitude|longitude)"
    r"|externalreference|distributionchannel|userlanguage|durationinseconds|qrecaptchascore"
    r"|(collector|session|study|assignment|hit)id|customdata"
)
_IN_A_SURVEY = ("status", "progress", "finished")  # which elsewhere may be traits
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class _Trait(NamedTuple):
    name: str
    low: float = 0
    high: float = 1


def read_participants(path: Path) -> Personality:
    """Numbers are traits and words enter the persona, but for ids, # columns and bookkeeping."""
    table = read_delimited(path, lone_column="persona")
    records, header = table.records(), table.header()
    id_column = next((name for name in PERSON_COLUMNS if name in header), None)
    left_out = _bookkeeping(header, records)
    columns = [
        column
        for column in header
        if column not in (*PERSON_COLUMNS, *left_out, "persona") and column[0] != "#"
    ]
    if not columns and "persona" not in header:
        raise InputError(f"{path}: has neither a trait column nor a persona column")
    records, captions = table.without_captions(records, id_column)
    table.refuse_summaries(records, id_column)
    words = {c: name for c in columns if (name := _text_name(header[c], (r[c] for r in records)))}
    traits = {column: _trait(table, header[column]) for column in columns if column not in words}
    _refuse_a_name_twice(table, header, traits)
    people: dict[str, Participant] = {}
    for row, record in enumerate(records, start=1):
        identity = record[id_column].text if id_column else str(row)
        if id_column and (identity in people or not identity):
            problem = (
                "is the id of two rows; give each row its own"
                if identity
                else "is no id; every row needs one"
            )
            raise table.error(record[id_column], problem)
        answered = {column: trait for column, trait in traits.items() if not record[column].missing}
        people[identity] = Participant(
            id=identity,
            traits={t.name: _scaled(table, t, record[column]) for column, t in answered.items()},
            persona=_persona(table, record, words),
        )
        if not people[identity].traits and not people[identity].persona:
            cell = record[id_column] if id_column else next(iter(record.values()))
            raise table.error(cell, "has no trait and no persona; fill in the row, or delete it")
    notes = {
        "Skipped as further header rows, lines": map(str, captions),
        "Told to the model in the persona": words.values(),
        "Left out as bookkeeping or identifying": (header[column].text for column in left_out),
    }
    note = " ".join(f"{what}: {text}." for what, of in notes.items() if (text := ", ".join(of)))
    if note:
        note_once(f"{path}: {one_line(note, 1000)}")
    return Personality(
        name=path.stem[:100], description=note or None, participants=tuple(people.values())
    )


def _bookkeeping(header: Record, records: list[Record]) -> list[str]:
    found = [c for c in header if _BOOKKEEPING.fullmatch(re.sub(r"[^a-z#]", "", c))]
    if len(found) >= 3:
        return [column for column in header if column in found or column in _IN_A_SURVEY]
    # Outside a survey export, "mail" or "ip" with values from 0 to 1 is somebody's trait.
    return [c for c in found if not all(_could_be_a_trait(record[c]) for record in records)]


def _could_be_a_trait(cell: TableCell) -> bool:
    return cell.missing or bool(re.fullmatch(r"[01]?(?:[.,]\d*)?", cell.text))


def _text_name(heading: TableCell, cells: Iterable[TableCell]) -> str | None:
    """How the persona calls a column of words. A few words among numbers are a mistake."""
    if marked := _AS_TEXT.fullmatch(heading.text):
        return marked[1]
    numeric = [cell.numeric for cell in cells if not cell.missing]
    is_text = 2 * sum(numeric) < len(numeric) and not _SCALE.fullmatch(heading.text)
    return heading.text if is_text else None


def _persona(table: DelimitedFile, record: Record, words: dict[str, str]) -> str | None:
    """The persona cell with each {column} filled in, then a line for each other column of words."""
    cells = {plain_key(name): (name, record[column]) for column, name in words.items()}
    own = record["persona"].text if "persona" in record and not record["persona"].missing else ""
    placed = set(map(plain_key, _PLACEHOLDER.findall(own))) & cells.keys()
    for name, cell in map(cells.__getitem__, sorted(placed)):
        if _unanswered(cell):
            raise table.error(record["persona"], f"needs {name}, which is blank in this row")
    filled = _PLACEHOLDER.sub(
        lambda found: cells[key][1].text if (key := plain_key(found[1])) in placed else found[0],
        own,
    )
    rest = [
        f"{name}: {cell.text}"
        for key, (name, cell) in cells.items()
        if key not in placed and not _unanswered(cell)
    ]
    return "\n".join(filter(None, (filled, *rest))) or None


def _unanswered(cell: TableCell) -> bool:
    return cell.missing and cell.text != "None"  # which is an answer to "Religion"


def _trait(table: DelimitedFile, heading: TableCell) -> _Trait:
    scale = _SCALE.fullmatch(heading.text)
    if not scale:
        return _Trait(plain_key(heading.text))
    bounds = scale.groups()[1:] if scale[2] else ("0", "100")
    low, high = (float(re.sub("[−–]", "-", bound).replace(",", ".")) for bound in bounds)
    if low >= high:
        raise table.error(heading, "must give its scale from the lowest value to the highest")
    return _Trait(plain_key(scale[1]), low, high)


def _refuse_a_name_twice(table: DelimitedFile, header: Record, traits: dict[str, _Trait]) -> None:
    first: dict[str, str] = {}
    for column, trait in traits.items():
        if first.setdefault(trait.name, column) != column:
            raise table.error(header[column], f"is a second column for the trait {trait.name}")


def _scaled(table: DelimitedFile, trait: _Trait, cell: TableCell) -> float:
    name, low, high = trait
    not_a_trait = f'if it is no trait, call the column "{name} (text)" or #{name}'
    if not cell.numeric:
        raise table.error(cell, f"under {name} is not a number; {not_a_trait}")
    # On a scale that goes beyond 1, the percent sign is the scale's own unit.
    value = table.number(TableCell(cell.text.rstrip("% "), cell.line) if high > 1 else cell)
    if not low <= value <= high:
        raise table.error(
            cell,
            f"under {name} is not between {low:g} and {high:g}; give the column its scale, "
            f'as in "{name} (1 to 5)", or {not_a_trait}',
        )
    return (value - low) / (high - low)
