"""A config file as a whole: one run, or the runs of its sweep, conditions and trials."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coopsim.configs.checking import (
    Setting,
    build_config,
    settings_in,
)
from coopsim.configs.files.yaml import Document, parse_yaml, read_document
from coopsim.configs.models.shared import RunConfig
from coopsim.configs.presets import find_config
from coopsim.configs.study.identity import experiment
from coopsim.configs.study.variation import (
    MAX_RUNS,
    lies_inside,
    read_conditions,
    read_trials,
    refuse_llm_keys_without_llm,
    shown_value,
    swept_values,
)
from coopsim.errors import InputError

ConfigSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class PlannedRun:
    name: str
    parameters: dict[str, Any]
    config: RunConfig


@dataclass(frozen=True)
class SweepCell:
    """One combination of a condition and swept values. Its trials differ by seed alone."""

    parameters: dict[str, Any]
    config: RunConfig
    trials: int

    @property
    def name(self) -> str:
        """Readable, safe in any file system, and unchanged when the sweep grows."""
        parts = (
            str(value) if key == "condition" else f"{key}-{value}"
            for key, value in sorted(self.parameters.items())
        )
        text = "_".join(parts)
        safe = re.sub(r"[^a-z0-9._-]+", "-", text.lower())[:80].strip("-.")
        return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def run_name(self, trial: int) -> str:
        return f"{self.name}_trial-{trial}".removeprefix("_")


@dataclass(frozen=True)
class Study:
    name: str
    cells: tuple[SweepCell, ...]
    is_sweep: bool
    seed: int | None = None  # of the cells that name none

    def seeded(self, seed: int) -> "Study":
        """The study with a seed wherever the config gave none."""
        cells = (
            replace(cell, config=cell.config.model_copy(update={"seed": seed}))
            if cell.config.seed is None
            else cell
            for cell in self.cells
        )
        unseeded = any(cell.config.seed is None for cell in self.cells)
        return replace(
            self, cells=tuple(cells), seed=seed if unseeded else self.cells[0].config.seed
        )

    @property
    def edition(self) -> int:
        return self.cells[0].config.edition

    def under(self, edition: int) -> "Study":
        cells = (replace(cell, config=cell.config.under(edition)) for cell in self.cells)
        return replace(self, cells=tuple(cells))

    def runs(self) -> Iterator[PlannedRun]:
        """First trials first, so that a study that is cut short stays balanced."""
        for trial in range(1, max(cell.trials for cell in self.cells) + 1):
            for cell in self.cells:
                if trial <= cell.trials:
                    seed = trial_seed(cell.config.seed or 0, trial)
                    config = cell.config.model_copy(update={"seed": seed})
                    parameters = cell.parameters | {"trial": trial}
                    yield PlannedRun(cell.run_name(trial), parameters, config)


def trial_seed(seed: int, trial: int) -> int:
    """Trial 1 is the single run of that seed."""
    if trial == 1:
        return seed
    # Under 2**48, a seed survives spreadsheets and JSON readers.
    return int(np.random.SeedSequence([seed, trial]).generate_state(1, np.uint64)[0] >> 16)


def parse_overrides(texts: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, with each value read as YAML."""
    overrides = {}
    for assignment in texts:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {key}: write KEY=VALUE")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")[0]
    return overrides


def load_study(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read a file, a preset or a mapping. An override wins over the sweep and the conditions."""
    if isinstance(source, Mapping):
        document, name = Document(source), str(source.get("model", "study")).lower()
    else:
        path = find_config(source)
        document, name = read_document(path), path.stem
    written = settings_in(document.data, document)
    pinned = settings_in(overrides or {}, Document(overrides, "--set"))
    axes = swept_values(written, pinned)
    conditions = read_conditions([*written, *pinned], axes)
    base, pinned = (
        [setting for setting in layer if setting.keys[0] not in ("sweep", "conditions")]
        for layer in (written, pinned)
    )
    trials = {label: read_trials([*base, *own, *pinned]) for label, own in conditions.items()}
    size = math.prod(map(len, axes.values())) * sum(trials.values())
    if size > MAX_RUNS:
        message = f"{size:,} runs are over the limit of {MAX_RUNS:,}"
        raise document.fault(["sweep" if axes else "trials"], message)
    if not base and not pinned:
        raise document.fault(["model"], "must be swarm or dyadic")
    cells, combinations = [], itertools.product(*axes.values())
    for (label, own), values in itertools.product(conditions.items(), combinations):
        # A swept block must not undo what a condition or an override sets inside it.
        inside = [s for s in (*own, *pinned) if lies_inside(s, values)]
        layers = [*base, *own, *pinned, *values, *inside]
        refuse_llm_keys_without_llm(values, layers)
        config = build_config(layers)
        parameters = {} if label is None else {"condition": label}
        parameters |= {".".join(value.keys): shown_value(value, config) for value in values}
        cells.append(SweepCell(parameters, config, trials[label]))
    _refuse_idle_axes(cells, axes)
    return Study(name, tuple(cells), is_sweep=size > 1 or bool(cells[0].parameters))


def _refuse_idle_axes(cells: Sequence[SweepCell], axes: Mapping[str, list[Setting]]) -> None:
    if not axes:
        return
    outcomes = [
        hash(json.dumps([experiment(cell.config), _addresses(cell.config)], sort_keys=True))
        for cell in cells
    ]
    for key, values in axes.items():
        shown = {cell.parameters[key] for cell in cells}
        if len(shown) < len(values):
            raise values[0].fault("the sweep lists a value, or a file of one name, twice")
        others = [str([v for k, v in cell.parameters.items() if k != key]) for cell in cells]
        if len(values) > 1 and len(set(zip(others, outcomes, strict=True))) == len(set(others)):
            reason = "" if any(cell.config.roles for cell in cells) else ", as rules decide"
            raise values[0].fault(f"sweeping it has no effect on the results{reason}")


def _addresses(config: RunConfig) -> list[str | None]:
    return [llm.base_url for llm in config.roles.values()]
