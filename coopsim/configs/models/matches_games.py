"""The `games` key of matches: a name, payoffs, a list of those, or a CSV file."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from coopsim.configs.block import Block, Number, Whole, plain_key, suggest
from coopsim.configs.files.tables import Row, read_delimited
from coopsim.configs.personality import Unit
from coopsim.errors import InputError, one_line
from coopsim.games.matches import NAMED_GAMES, AsymmetricGame

MAX_MATCH_GAMES = 20_000
_PAYOFFS = AsymmetricGame._fields
KNOWN_COLUMNS = "the other side's payoffs are other_R, other_S, other_T and other_P"
_WHOSE = r"(?:other|opp|opponent|partner|their|col|column|player_?2|p2|b|2|['\u2032]|\.1)"
_OTHERS_PAYOFF = re.compile(rf"{_WHOSE}[_.]?[rstp]|[rstp][_.]?{_WHOSE}")


def stray_columns(columns: Iterable[object]) -> list[str]:
    """Those that look like the other side's payoffs. Ignored, they would leave games symmetric."""
    names = [str(name) for name in columns if name not in _PAYOFFS]
    found = [name for name in names if _OTHERS_PAYOFF.fullmatch(plain_key(name))]
    return [] if [*map(plain_key, found)] == ["r2"] else found  # alone, that is a fit


class MatchGame(Block):
    """One side of a game. The other side's payoffs default to the same."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str | None = Field(None, min_length=1, max_length=100)
    R: Number
    S: Number
    T: Number
    P: Number
    other_R: Number
    other_S: Number
    other_T: Number
    other_P: Number
    cooperation: Unit | None = None  # the share of people who took C on this side
    people: Whole | None = Field(None, ge=2)  # whose share that is

    @classmethod
    def complete(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {f"other_{name}": data[name] for name in "RSTP" if name in data} | data

    @property
    def payoffs(self) -> AsymmetricGame:
        return AsymmetricGame(*(getattr(self, name) for name in _PAYOFFS))


def named_game(name: str) -> dict[str, Any]:
    known = plain_key(name).replace("_", "-").replace("'", "").replace("’", "")
    if known not in NAMED_GAMES:
        raise ValueError(f"no game is called {one_line(name, 60)}" + suggest(known, NAMED_GAMES))
    return {"name": known, **NAMED_GAMES[known]._asdict()}


def as_list_of_games(games: Any) -> Any:
    if hasattr(games, "to_dict"):  # a DataFrame, with whatever other columns
        if stray := stray_columns(games.columns):
            raise ValueError(f"{one_line(stray[0], 60)} is no known column; {KNOWN_COLUMNS}")
        rows = games.rename(columns={"game": "name"} if "name" not in games else {}).to_dict(
            "records"
        )
        return [
            {k: v for k, v in row.items() if k in MatchGame.model_fields and v == v} for row in rows
        ]
    listed = [games] if isinstance(games, str | Mapping) else games
    if not isinstance(listed, list | tuple):
        raise ValueError("must be a game's name, its payoffs, a list of those, or a CSV file")
    return [named_game(game) if isinstance(game, str) else game for game in listed]


def is_games_header(row: Row) -> bool:
    return {"r", "s", "t", "p"} <= {plain_key(cell.text) for cell in row}


def read_games(path: Path) -> list[dict[str, Any]]:
    """A row for each game. `game` or `name` names it; other columns are left aside."""
    table, games, seen = read_delimited(path), [], set()
    if not any(map(is_games_header, table.rows[:50])):
        raise InputError(f"{path}: a table of games needs the columns R, S, T and P")
    header = table.header(is_games_header)
    others = [column for column in header if column not in map(str.lower, _PAYOFFS)]
    if stray := stray_columns(others):
        raise table.error(header[stray[0]], f"is no known column; {KNOWN_COLUMNS}")
    for column in others:
        if column.startswith("other") or difflib.get_close_matches(
            column, ["cooperation"], 1, 0.8
        ) == ["cooperation"] != [column]:
            raise table.error(
                header[column], "is no known column" + suggest(column, MatchGame.model_fields)
            )
    for record in table.records(is_games_header):
        game: dict[str, Any] = {}
        for name in (*_PAYOFFS, "cooperation", "people"):
            cell = record.get(name.lower())
            if cell and (not cell.missing or name in _PAYOFFS[:4]):
                if not cell.numeric:
                    raise table.error(cell, f"under {name} is not a number")
                game[name] = table.number(cell)
        if (
            0
            < len(game.keys() & _PAYOFFS[4:])
            < len(header.keys() & {n.lower() for n in _PAYOFFS[4:]})
        ):
            blank = next(n for n in _PAYOFFS[4:] if n not in game and n.lower() in header)
            raise table.error(
                record[blank.lower()],
                f"under {blank} is blank, but the other side's other payoffs are given; fill "
                "in all of them or none",
            )
        if not 0 <= game.get("cooperation", 0) <= 1:
            raise table.error(
                record["cooperation"], "is not a share from 0 to 1; write a percentage as 45%"
            )
        if game.get("people", 2) < 2 or game.get("people", 2) % 1:
            raise table.error(record["people"], "is not a number of people, 2 or more")
        if (cell := record.get("game") or record.get("name")) and not cell.missing:
            if cell.text in seen:
                raise table.error(cell, "names two games; rename one")
            seen.add(game.setdefault("name", cell.text))
        games.append(game)
    if len(games) > MAX_MATCH_GAMES:
        raise InputError(f"{path}: over the limit of {MAX_MATCH_GAMES:,} games")
    return games
