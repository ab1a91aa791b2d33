"""One run as a few numbers: the columns of summary.csv, and what a sweep's figures plot."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from coopsim.analysis.report.conditions import RunTables, Trial
from coopsim.analysis.statistics.intervals import mean_interval
from coopsim.kinds import kind_named

SHARE, CORRELATION, NOT_NEGATIVE = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)


@dataclass(frozen=True)
class Measures:
    """How one model's runs are measured."""

    labels: Mapping[str, str]  # by measure; the first is the one that the terminal shows
    of_run: Callable[[RunTables], Trial]
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Checks of a trial that count failures. Each is a column of the model table too, and has a
    # column in summary.csv whose name says whether it is a count or a share.
    failures: Mapping[str, str] = field(default_factory=dict)

    def mean(self, name: str, values: ArrayLike) -> dict[str, float]:
        """A measure over trials, as columns. With few trials its interval would overshoot."""
        least, most = self.ranges.get(name, (-math.inf, math.inf))
        return mean_interval(values).within(least, most).named(name)


def measure_run(run: RunTables) -> Trial:
    return kind_named(run.config["model"]).measures.of_run(run)
