"""Time series, as chart.vue draws them."""

import math
from collections.abc import Sequence

import numpy as np

from coopsim.games import Floats
from coopsim.server.wording import View

_MOST_POINTS = 1000


def chart(title: str, series: Sequence[Floats] | Floats, top: float | None = None) -> View:
    """A line for each series, by step. A missing value leaves a gap."""
    known = np.nan_to_num(np.concatenate(list(series)))
    every = -(-max(map(len, series)) // _MOST_POINTS)
    return {
        "title": title,
        "top": top or _round_up(known.max() if known.any() else 1),
        "bottom": -_round_up(-known.min()) if known.min() < 0 else 0.0,
        "every": every,
        "lines": [
            [None if math.isnan(value) else value for value in values[::every].round(3).tolist()]
            for values in series
        ],
    }


def _round_up(value: float) -> float:
    unit = 10 ** np.floor(np.log10(max(value, 0.01)))
    return round(float(next(unit * m for m in (1, 2, 3, 4, 6, 8, 10) if unit * m >= value)), 2)
