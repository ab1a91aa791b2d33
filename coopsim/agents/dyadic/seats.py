"""A decision to take, and what was chosen."""

import math
from typing import NamedTuple

from coopsim.games import Game, Label

LABELS: tuple[Label, Label] = ("A", "B")


class Seat(NamedTuple):
    """One decision to take. `luck` is uniform on [0, 1), and settles a probability."""

    step: int
    player: int  # a place in the roster
    game: Game
    cooperate_label: Label
    luck: float


class Choice(NamedTuple):
    cooperated: bool | None
    status: str = "ok"
    attempts: int = 1
    bypassed: bool = False
    reasoning: str | None = None
    p_cooperate: float = math.nan
    letter_mass: float = math.nan
