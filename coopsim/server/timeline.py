"""What the views read: a live model or a run folder, step by step, through one interface."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coopsim.analysis.report.conditions import who_took_part
from coopsim.configs.checking import config_from
from coopsim.configs.models.shared import RunConfig
from coopsim.errors import InputError
from coopsim.games import Floats
from coopsim.kinds import kind_named
from coopsim.model.base import CoopModel
from coopsim.model.collector import to_frame
from coopsim.runs.deciders import who_decides
from coopsim.runs.folder.loading import Run
from coopsim.runs.folder.manifest import MANIFEST, read_manifest
from coopsim.runs.folder.tables import ROWS_AT_ONCE

if TYPE_CHECKING:
    from coopsim.server.model_view import ModelView

# One step's agent rows, by column. Missing text is None, and missing numbers are NaN.
Rows = dict[str, NDArray[Any]]
_ROWS_CACHED = 2_000_000
_SECONDS_BETWEEN_LOOKS = 1.0


def _as_rows(frame: pd.DataFrame) -> Rows:
    def values(column: pd.Series) -> Any:
        if column.name == "cooperated":
            return column.to_numpy(float, na_value=np.nan)
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy()
        codes, texts = pd.factorize(column)  # so that equal texts are held once
        return np.array([*texts, None], dtype=object)[codes]

    return {name: values(column) for name, column in frame.items()}


def view_of(model: str) -> "type[ModelView]":
    if (view := kind_named(model).view) is None:
        raise InputError(f"the {model} model has no browser view")
    return view


class Timeline(ABC):
    settings: RunConfig
    config: dict[str, Any]
    notes: list[str]
    last_step: int  # that can be read; -1 before anything is written

    @abstractmethod
    def rows(self, step: int) -> Rows:
        """The columns that the model's view needs."""

    @abstractmethod
    def series(self, name: str) -> Floats:
        """A column of the model table."""

    @abstractmethod
    def calls(self, step: int, agent_id: int) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def roster(self) -> pd.DataFrame:
        """Who the agents are, by agent id."""

    @property
    def final_step(self) -> int:
        return self.settings.last_step

    @cached_property
    def deciders(self) -> dict[str, int]:
        return {str(k): int(n) for k, n in self.roster["decided_by"].value_counts().items()}

    @property
    def decided_by(self) -> str:
        return who_decides(self.config, self.deciders)

    @property
    def prompted(self) -> int:
        """The agents for whom a backend answers."""
        return self.deciders.get("llm", 0) + self.deciders.get("scripted", 0)

    def _columns(self, present: Sequence[str]) -> list[str]:
        wanted = view_of(self.settings.model).columns
        return [name for name in present if wanted is None or name in wanted]


class LiveTimeline(Timeline):
    """Reads collected steps only, so another thread may step the model meanwhile."""

    def __init__(self, model: CoopModel[Any], notes: list[str]) -> None:
        self._model, self.notes, self.last_step = model, notes, 0
        self.settings, self.config = model.config, model.config.model_dump(mode="json")
        self._rows: Callable[[int], Rows] = lru_cache(_ROWS_CACHED // self.settings.rows_per_step)(
            self._read
        )

    def rows(self, step: int) -> Rows:
        return self._rows(step)

    def _read(self, step: int) -> Rows:
        table = self._model.datacollector.agent_table([step])
        return _as_rows(to_frame(table.select(self._columns(table.column_names))))

    def series(self, name: str) -> Floats:
        return np.array(self._model.datacollector.model_vars[name][: self.last_step + 1], float)

    def calls(self, step: int, agent_id: int) -> pd.DataFrame:
        return self._model.client.journal.read(step=step, agent_id=agent_id)

    @cached_property
    def roster(self) -> pd.DataFrame:
        roster = self._model.roster
        return pd.DataFrame(roster.columns(), index=np.arange(1, roster.size + 1))


class SavedTimeline(Timeline):
    """A run folder, which may still be growing. Blocks of steps are read as needed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._looked, self._written = folder, 0.0, -1
        self._blocks = lru_cache(_ROWS_CACHED // ROWS_AT_ONCE)(self._read)
        self.config = {}
        self._load()

    def refresh(self) -> None:
        if time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            if self._time_written() != self._written:
                self._load()

    def _time_written(self) -> int:
        path = self.folder / MANIFEST
        return path.stat().st_mtime_ns if path.exists() else 0

    def _load(self) -> None:
        self._written = self._time_written()
        run = Run(self.folder, read_manifest(self.folder))
        settings = config_from(run.config)
        view_of(settings.model).refuse_too_large(settings, live=False)
        self.settings, self._block_size = settings, max(1, ROWS_AT_ONCE // settings.rows_per_step)
        self.last_step = len(run.model_vars) - 1
        self.run, self.config, self.notes = run, run.config, run.manifest.get("notes", [])
        self._blocks.cache_clear()
        for cached in ("roster", "deciders"):
            vars(self).pop(cached, None)

    def rows(self, step: int) -> Rows:
        return self._blocks(step // self._block_size)[step]

    def _read(self, block: int) -> dict[int, Rows]:
        steps = range(block * self._block_size, (block + 1) * self._block_size)
        columns = self._columns(self.run.read_agents(steps=[]).columns)
        rows = _as_rows(self.run.read_agents(columns, steps))
        edges = np.searchsorted(rows["step"], [*steps, steps.stop]).tolist()
        return {
            step: {name: column[start:end] for name, column in rows.items()}
            for step, start, end in zip(steps, edges, edges[1:], strict=False)
            if step <= self.last_step
        }

    def series(self, name: str) -> Floats:
        return np.asarray(self.run.model_vars[name], dtype=float)

    def calls(self, step: int, agent_id: int) -> pd.DataFrame:
        return self.run.read_calls(step=step, agent_id=agent_id)

    @cached_property
    def roster(self) -> pd.DataFrame:
        return who_took_part(self.run)
