"""Personalities at a glance: how each fares over time, the list of agents, and the lens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coopsim.errors import InputError
from coopsim.games import Bools, Floats
from coopsim.server.charts import chart
from coopsim.server.timeline import Timeline, view_of
from coopsim.server.wording import SCALE, View, number

MOST_LISTED = 200
STRATEGY, PERSONALITY, SCORE = "strategy", "personality", "score"
_PALETTE = (
    *("#009e73", "#e69f00", "#7b3294", "#56b4e9", "#cc79a7"),
    *("#8c510a", "#999933", "#332288", "#555555", "#d55e00"),
)
_CHECKPOINT = 50  # steps between the totals that are kept


def colours_of(sources: Sequence[Timeline]) -> dict[str, str]:
    names = sorted({name for s in sources for name, count in s.settings.counts.items() if count})
    return {name: _PALETTE[place % len(_PALETTE)] for place, name in enumerate(names)}


def traits_of(source: Timeline) -> list[str]:
    return [name for name in source.roster.columns if name.startswith("trait_")]


class Tally:
    """Cooperation, decisions and payoffs, added up by agent and by personality as a run grows."""

    def __init__(self, source: Timeline) -> None:
        self._source, self._page = source, view_of(source.settings.model)
        counts, size = source.settings.counts, source.settings.population_size
        self.names = sorted(name for name, count in counts.items() if count)
        self._sizes = np.array([counts[name] for name in self.names])
        personality = source.roster["personality"].reindex(range(1, size + 1))
        self._group = pd.Index(self.names).get_indexer(personality)
        self._total = np.zeros((3, size))
        self._checkpoints: list[Floats] = []
        self._by_step: list[Floats] = []

    def _of_step(self, step: int) -> Floats:
        ids, cooperation, payoff = self._page.conduct(self._source.rows(step))
        parts = (np.nan_to_num(cooperation), ~np.isnan(cooperation), np.nan_to_num(payoff))
        places = ids.astype(int) - 1
        return np.array([np.bincount(places, part, len(self._group)) for part in parts], float)

    def _reach(self, last: int) -> None:
        known = self._group >= 0  # an agent that has not played yet is in no saved row
        for step in range(len(self._by_step), last + 1):
            if step % _CHECKPOINT == 0:
                self._checkpoints.append(self._total.copy())
            now = self._of_step(step)
            self._total += now if step else 0  # nobody chose how to start
            sums = (np.bincount(self._group[known], row[known], len(self.names)) for row in now)
            self._by_step.append(np.array(list(sums), float))

    def series(self) -> tuple[Floats, Floats]:
        """By personality and step: the cooperation rate, and the mean score so far."""
        self._reach(self._source.last_step)
        cooperated, decided, earned = np.array(self._by_step).transpose(1, 2, 0)
        return _share(cooperated, decided), earned.cumsum(axis=1) / self._sizes[:, None]

    def agents(self, step: int) -> pd.DataFrame:
        """The roster, with each agent's `cooperation` and `score` up to this step."""
        self._reach(step)
        total = self._total
        if step < len(self._by_step) - 1:
            since = range(max(step - step % _CHECKPOINT, 1), step + 1)
            total = sum(map(self._of_step, since), self._checkpoints[step // _CHECKPOINT])
        roster = self._source.roster.sort_index()
        cooperated, decided, score = total[:, roster.index.to_numpy(int) - 1]
        return roster.assign(cooperation=_share(cooperated, decided), score=score)


def _share(part: Floats, whole: Floats) -> Floats:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)


class Focus(NamedTuple):
    """What the lens makes of one run's agents, in the order of their ids."""

    ids: NDArray[Any]
    shown: Bools
    shades: NDArray[Any] | None  # places in the palette; None keeps the picture's own colours
    palette: list[str]


@dataclass(frozen=True)
class Lens:
    """What agents are coloured by, and which of them are shown."""

    by: str = STRATEGY
    only: str = ""  # a personality
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, by: str = STRATEGY, only: str = "", low: Any = "", high: Any = "") -> "Lens":
        try:
            limits = float(-math.inf if low == "" else low), float(math.inf if high == "" else high)
        except (ValueError, TypeError):
            raise InputError("The filter’s limits must be numbers.") from None
        return cls(str(by), str(only), *(() if by in (STRATEGY, PERSONALITY) else limits))

    def fitted(self, sources: Sequence[Timeline]) -> "Lens":
        """Without what these runs lack."""
        only = self.only if self.only in colours_of(sources) else ""
        if self.by not in _measures(sources):
            return Lens(only=only)
        return Lens(self.by, only, self.low, self.high)

    @property
    def is_graded(self) -> bool:
        return self.by not in (STRATEGY, PERSONALITY)

    def values(self, agents: pd.DataFrame) -> Floats:
        return np.asarray(agents.reindex(columns=[self.by])[self.by], float)

    def shows(self, agents: pd.DataFrame) -> Bools:
        shown = (agents["personality"].to_numpy() == self.only) | (not self.only)
        if (self.low, self.high) != (-math.inf, math.inf):
            shown &= (self.low <= self.values(agents)) & (self.values(agents) <= self.high)
        return np.asarray(shown, bool)

    def span(self, tables: Sequence[pd.DataFrame]) -> tuple[float, float]:
        """One scale for both pictures."""
        if self.by != SCORE:
            return 0.0, 1.0
        scores = np.concatenate([self.values(agents) for agents in tables] or [np.zeros(0)])
        return (float(scores.min()), float(scores.max())) if len(scores) else (0.0, 0.0)

    def focus(
        self, agents: pd.DataFrame, colours: dict[str, str], span: tuple[float, float]
    ) -> Focus:
        shades, palette = None, []
        if self.by == PERSONALITY:
            shades = pd.Index(list(colours)).get_indexer(agents["personality"])
            palette = list(colours.values())
        elif self.is_graded:
            share = (self.values(agents) - span[0]) / (span[1] - span[0] or 1)
            shades = np.nan_to_num((share * (len(SCALE) - 1)).round(), nan=len(SCALE))
            palette = [*SCALE, "#b8c1ca"]  # for an agent without the trait
        return Focus(agents.index.to_numpy(), self.shows(agents), shades, palette)

    def view(self, sources: Sequence[Timeline], tables: Sequence[pd.DataFrame]) -> View:
        low, high = ("" if math.isinf(limit) else f"{limit:g}" for limit in (self.low, self.high))
        shown, everyone = sum(self.shows(t).sum() for t in tables), sum(map(len, tables))
        return {
            "by": self.by,
            "only": self.only,
            "low": low,
            "high": high,
            "measures": [[key, key.removeprefix("trait_")] for key in _measures(sources)],
            "colours": list(colours_of(sources).items()),
            "scale": self.is_graded
            and {"colours": SCALE, "ends": [number(end, 1) for end in self.span(tables)]},
            "count": f"{shown:,} of {everyone:,} agents" if shown < everyone else "",
        }


def _measures(sources: Sequence[Timeline]) -> list[str]:
    traits = dict.fromkeys(name for source in sources for name in traits_of(source))
    return [STRATEGY, PERSONALITY, SCORE, *traits]


class Order(NamedTuple):
    """Of the list of agents, which shows one panel's."""

    panel: int = 0
    by: str = SCORE
    descending: bool = True


def people_view(
    tally: Tally, agents: pd.DataFrame, colours: dict[str, str], lens: Lens, order: Order
) -> View:
    own = [colours[name] for name in tally.names]
    cooperation, score = tally.series()
    trait = [lens.by] if lens.by.startswith("trait_") and lens.by in agents else []
    columns = ["agent", PERSONALITY, *trait, "cooperation", SCORE]
    by = order.by if order.by in columns else SCORE
    table = agents.assign(agent=agents.index)[lens.shows(agents)]
    table = table.sort_values(by, ascending=not order.descending, kind="stable")
    means = agents.groupby(PERSONALITY)[["cooperation", SCORE]].mean().reindex(tally.names)
    return {
        "charts": [
            chart("Cooperation rate", cooperation, top=1.0) | {"colours": own},
            chart("Mean score", score) | {"colours": own},
        ],
        "groups": [
            {"name": name, "colour": colours[name], "values": list(map(number, values))}
            for name, *values in means.itertuples()
        ],
        "columns": [[name, name.removeprefix("trait_")] for name in columns],
        "order": order._replace(by=by)._asdict(),
        "agents": [
            {"id": int(agent), "personality": name, "values": list(map(number, values))}
            for agent, name, *values in table[columns].head(MOST_LISTED).itertuples(index=False)
        ],
        "count": len(table),
    }
