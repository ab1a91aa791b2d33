"""A table of real participants, as a personality with one agent for each row."""

import re
from pathlib import Path

from coopsim.configs.files.tables import DelimitedFile, TableCell, read_delimited
from coopsim.configs.personality import Participant, Personality
from coopsim.errors import InputError

_ID_COLUMNS = ("id", "participant", "participant_id", "subject", "subject_id", "name")
# "agreeableness (1 to 5)", as the table's reader spells a column's name
_SCALE = re.compile(r"(.+?)_?[(\[](\d+)(?:_to_|_?–_?|_)(\d+)[)\]]")


def read_participants(path: Path) -> Personality:
    """Every column is a trait, but for an id, `persona`, and those whose name starts with #."""
    table = read_delimited(path)
    records = table.records()
    id_column = next((name for name in _ID_COLUMNS if name in records[0]), None)
    traits = [
        name for name in records[0] if name not in (*_ID_COLUMNS, "persona") and name[0] != "#"
    ]
    if not traits and "persona" not in records[0]:
        raise InputError(f"{path}: has neither a trait column nor a persona column")
    people: dict[str, Participant] = {}
    for row, record in enumerate(records, start=1):
        identity = record[id_column].text if id_column else str(row)
        if id_column and (identity in people or not identity):
            problem = "is the id of two rows" if identity else "is no id; every row needs one"
            raise table.error(record[id_column], problem)
        persona = record.get("persona")
        people[identity] = Participant(
            id=identity,
            traits=dict(_trait(table, c, record[c]) for c in traits if not record[c].missing),
            persona=persona.text if persona and not persona.missing else None,
        )
        if not people[identity].traits and not people[identity].persona:
            raise table.error(next(iter(record.values())), "has no trait and no persona")
    return Personality(name=path.stem[:100], participants=tuple(people.values()))


def _trait(table: DelimitedFile, column: str, cell: TableCell) -> tuple[str, float]:
    scale = _SCALE.fullmatch(column)
    name, low, high = (scale[1], int(scale[2]), int(scale[3])) if scale else (column, 0, 1)
    not_a_trait = f"if it is no trait, call the column #{name}"
    if not cell.numeric:
        raise table.error(cell, f"under {name} is not a number; {not_a_trait}")
    value = table.number(cell)
    if not low <= value <= high or low == high:
        raise table.error(
            cell,
            f"under {name} is not between {low} and {high}; give the column its scale, "
            f'as in "{name} (1 to 5)", or {not_a_trait}',
        )
    return name, (value - low) / (high - low)
