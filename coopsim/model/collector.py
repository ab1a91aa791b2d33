"""A Mesa DataCollector that takes whole arrays, and can hand its rows over to be written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from mesa import DataCollector
from numpy.typing import NDArray


class Coded(NamedTuple):
    """A column of few distinct texts. A code of -1 means missing."""

    codes: NDArray[Any]
    texts: tuple[str, ...]


# An array of objects holds text or None; None itself is a column of text that is all missing.
Column: TypeAlias = NDArray[Any] | Coded | pa.Array | None


def _to_arrow(steps: Sequence[Any], sizes: Sequence[int]) -> pa.Array:
    """One column over several steps, joined first, as converting has a cost for each array."""
    if all(column is None for column in steps):
        return pa.nulls(sum(sizes), pa.string())
    if isinstance(steps[0], Coded):
        texts = [*steps[0].texts, None]
        return pa.array(texts).take(np.concatenate([each.codes for each in steps]) % len(texts))
    if isinstance(steps[0], pa.Array):
        return pa.concat_arrays(steps)
    filled = (
        np.full(n, None) if each is None else each for each, n in zip(steps, sizes, strict=True)
    )
    values = np.concatenate(list(filled))
    return pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)


def to_frame(table: pa.Table) -> pd.DataFrame:
    """A table as pandas, where `cooperated` may be missing and yet stays boolean."""
    frame = table.to_pandas()
    return frame.astype({"cooperated": "boolean"}) if "cooperated" in frame else frame


class ArrayCollector(DataCollector):  # type: ignore[misc]
    """`columns` gives a step's agent rows, `agent_id` first. It must not share mutable arrays."""

    def __init__(
        self,
        model_reporters: Mapping[str, Any],
        columns: Callable[[], Mapping[str, Column]],
        identity: Mapping[str, NDArray[Any]],
    ) -> None:
        super().__init__(model_reporters=dict(model_reporters))
        self._columns = columns
        self._identity = {
            name: _to_arrow([values], [len(values)]) for name, values in identity.items()
        }
        self._held: dict[int, Mapping[str, Any]] = {}
        self._handed_over = 0
        self.rows_held = 0
        self._agent_records = _MesaRecords(self)

    def collect(self, model: Any) -> None:
        self.agent_reporters = {}  # so that Mesa collects the model's variables alone
        super().collect(model)
        self._held[model.steps] = columns = self._columns()
        self.rows_held += len(self._held[model.steps]["agent_id"])
        self.agent_reporters = dict.fromkeys([*list(columns)[1:], *self._identity])

    def agent_table(self, steps: list[int] | None = None) -> pa.Table:
        """The tidy agent table, for the steps that have not been handed over."""
        steps = list(self._held) if steps is None else steps
        held = [self._held[step] for step in steps]
        sizes = [len(columns["agent_id"]) for columns in held]
        arrays = {name: _to_arrow([columns[name] for columns in held], sizes) for name in held[0]}
        table = pa.table({"step": np.repeat(steps, sizes), **arrays})
        places = table["agent_id"].to_numpy() - 1
        for name, values in self._identity.items():
            table = table.append_column(name, values.take(places))
        return table

    def model_table(self, start: int = 0) -> pa.Table:
        columns = {name: values[start:] for name, values in self.model_vars.items()}
        steps = np.arange(start, start + len(next(iter(columns.values()))))
        arrays = {name: pa.array(np.array(v), from_pandas=True) for name, v in columns.items()}
        return pa.table({"step": steps, **arrays})

    def hand_over(self) -> dict[str, pa.Table]:
        """The rows since the last time. The agents' are then forgotten, so memory stays flat."""
        if not self._held:
            return {}
        tables = {"agents": self.agent_table(), "model": self.model_table(self._handed_over)}
        self._handed_over += len(self._held)
        self._held, self.rows_held = {}, 0
        return tables

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        frame = to_frame(self.agent_table()).set_index(["step", "agent_id"])
        return frame.rename_axis(["Step", "AgentID"])


class _MesaRecords(Mapping[int, list[tuple[Any, ...]]]):
    """The rows as `mesa.batch_run` reads them, built only when it asks."""

    def __init__(self, collector: ArrayCollector) -> None:
        self._collector = collector

    def __getitem__(self, step: int) -> list[tuple[Any, ...]]:
        if step not in self._collector._held:
            raise KeyError(step)
        table = self._collector.agent_table([int(step)])
        return list(zip(*table.to_pydict().values(), strict=True))

    def __iter__(self) -> Iterator[int]:
        return iter(self._collector._held)

    def __len__(self) -> int:
        return len(self._collector._held)
