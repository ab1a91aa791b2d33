"""A user's CSV file of rounds: a row for each decision, or a row for each round of a pair."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from coopsim.analysis.matches.rounds import in_order
from coopsim.configs.block import plain_key
from coopsim.configs.files.tables import DelimitedFile, Record, Row, TableCell, read_delimited
from coopsim.errors import InputError

_LONG = {"agent_id", "match", "round", "strategy", "other_strategy"}
_WIDE = {"round", "player1", "player2", "answer1", "answer2"}
_WORDS = {"c": "C", "cooperate": "C", "1": "C", "d": "D", "defect": "D", "0": "D"}
_GROUP_COLUMNS = ("personality", "treatment", "condition")


def is_rounds_header(row: Row) -> bool:
    names = {plain_key(cell.text) for cell in row}
    return "round" in names and not names.isdisjoint({"strategy", "answer1"})


def read_rounds(path: Path | str) -> pd.DataFrame:
    """A table for the analyses of rounds. Its `attrs["notes"]` say how the file was understood.

    The file has the columns agent_id, match, round, strategy and other_strategy, and perhaps
    payoff, session, and personality or treatment. Or it has round, player1, player2, answer1 and
    answer2, and perhaps points1 and points2, with each match's rounds one after another.
    """
    table = read_delimited(Path(path))
    header = table.header(is_rounds_header)
    wide = "answer1" in header
    if missing := sorted((_WIDE if wide else _LONG) - header.keys()):
        raise InputError(f"{path}: a table of rounds needs the column {missing[0]}")
    records = table.records(is_rounds_header)
    rows, used, notes = (_read_wide if wide else _read_long)(table, records)
    if ignored := [header[name].text for name in header if name not in used]:
        notes.append(f"Columns that were not used: {', '.join(ignored)}.")
    rows = _until_a_blank(rows, notes)
    try:
        in_order(rows)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    rows.attrs["notes"] = notes
    return rows


def _until_a_blank(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """After a blank choice nobody knows what the player was answering, so its match ends there."""
    blank = rows[["strategy", "other_strategy"]].isna().any(axis=1)
    players = [
        rows[name] for name in ("personality", "session", "agent_id", "match") if name in rows
    ]
    later = rows["round"] > rows["round"].where(blank).groupby(players).transform("min")
    if count := int((blank & ~later).sum()):
        notes.append(f"Decisions left out because a choice is blank: {count:,}.")
    if later.any():
        notes.append(f"Later decisions of those matches, also left out: {later.sum():,}.")
    return rows[~later].reset_index(drop=True)


def _round(table: DelimitedFile, cell: TableCell) -> int:
    if (number := table.number(cell)) % 1 or not 0 <= number < 2**31:
        raise table.error(cell, "is not the number of a round")
    return int(number)


def _name(table: DelimitedFile, cell: TableCell, column: str) -> str:
    if not cell.text:
        raise table.error(cell, f"is blank under {column}")
    return cell.identifier


def _choice(table: DelimitedFile, cell: TableCell, words: Mapping[str, str]) -> str | None:
    if not cell.missing and cell.identifier.lower() not in words:
        raise table.error(cell, "is not C or D")
    return words.get(cell.identifier.lower())


def _points(table: DelimitedFile, cell: TableCell | None) -> float:
    return math.nan if cell is None or cell.missing else table.number(cell)


def _read_long(
    table: DelimitedFile, records: list[Record]
) -> tuple[pd.DataFrame, set[str], list[str]]:
    groups = [
        name for name in (*_GROUP_COLUMNS, "other_personality", "session") if name in records[0]
    ]
    rows = pd.DataFrame(
        {name: _name(table, record[name], name) for name in (*groups, "agent_id", "match")}
        | {"round": _round(table, record["round"]), "payoff": _points(table, record.get("payoff"))}
        | {name: _choice(table, record[name], _WORDS) for name in ("strategy", "other_strategy")}
        for record in records
    )
    if named := [name for name in _GROUP_COLUMNS if name in groups]:
        rows["personality"] = rows[named].agg(", ".join, axis=1)
        if {"personality", "other_personality"} <= {*groups}:  # named alike, for the payoff table
            partners = rows[["other_personality", *named[1:]]]
            rows["other_personality"] = partners.agg(", ".join, axis=1)
    notes = ["1 was read as cooperation."] * any(r["strategy"].identifier == "1" for r in records)
    return rows, {*_LONG, *groups, "payoff"}, notes


def _read_wide(
    table: DelimitedFile, records: list[Record]
) -> tuple[pd.DataFrame, set[str], list[str]]:
    words, notes = _meanings(table, records)
    rows, match, previous = [], 0, ("", "", 0)
    for record in records:
        first, second = (_name(table, record[f"player{side}"], f"player{side}") for side in "12")
        number = _round(table, record["round"])
        match += (first, second) != previous[:2] or number <= previous[2]
        previous = first, second, number
        for own, other in ("12", "21"):
            rows.append(
                {"agent_id": 2 * match - (own == "1"), "match": match, "round": number}
                | {
                    "personality": record[f"player{own}"].identifier,
                    "other_personality": record[f"player{other}"].identifier,
                }
                | {"strategy": _choice(table, record[f"answer{own}"], words)}
                | {"other_strategy": _choice(table, record[f"answer{other}"], words)}
                | {"payoff": _points(table, record.get(f"points{own}"))}
            )
    if len({row["match"] for row in rows if row["round"] == rows[0]["round"]}) < match:
        raise InputError(
            f"{table.path}: sort the rows, so that each match's rounds follow one another"
        )
    notes.append(f"Read as {match:,} matches, in each of which a player counts as a new one.")
    return pd.DataFrame(rows), {*_WIDE, "points1", "points2"}, notes


def _meanings(table: DelimitedFile, records: list[Record]) -> tuple[Mapping[str, str], list[str]]:
    """Of two neutral letters, cooperation is the one that pays more when both take it."""
    answers = {
        r[f"answer{side}"].identifier.lower(): r[f"answer{side}"] for r in records for side in "12"
    }
    options = [text for text, cell in answers.items() if not cell.missing]
    if set(options) <= _WORDS.keys():
        return _WORDS, ["1 was read as cooperation."] * ("1" in options)
    mutual: dict[str, set[float]] = {}
    for record in records:
        if (text := record["answer1"].identifier.lower()) == record[
            "answer2"
        ].identifier.lower() and text in options:
            mutual.setdefault(text, set()).update(
                _points(table, record.get(f"points{s}")) for s in "12"
            )
    if len(options) == len(mutual) == 2:
        for better, worse in (options, options[::-1]):
            if all(high > low for high in mutual[better] for low in mutual[worse]):
                letter = answers[better].text
                note = f"{letter} was read as cooperation, as it pays more when both take it."
                return {better: "C", worse: "D"}, [note]
    strange = (
        options[2] if len(options) > 2 else next(text for text in options if text not in _WORDS)
    )
    raise table.error(answers[strange], "is not C or D, and the points do not show which it means")
