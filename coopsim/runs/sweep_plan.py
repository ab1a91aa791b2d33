"""A sweep's manifest: the runs that belong to it, which may grow but never change."""

from pathlib import Path
from typing import Any

from coopsim.configs.identity import difference, experiment
from coopsim.configs.schema import RunConfig
from coopsim.configs.settings import config_from, split_key
from coopsim.configs.study import Cell, Study
from coopsim.errors import InputError
from coopsim.runs.folder import MANIFEST, earlier_manifest, new_manifest, read_manifest
from coopsim.runs.loading import RUNS, Sweep
from coopsim.runs.single import holds_results, refuse_another_experiment

# Settings that change along with a swept one.
_FOLLOWERS = {"population": ["personalities"], "llm": ["judge"], "stage": ["judge", "bypass_after"]}


def cell_config(manifest: dict[str, Any], cell: dict[str, Any]) -> RunConfig:
    return config_from(manifest["config"] | cell["differences"])


def plan_sweep(study: Study, folder: Path) -> dict[str, Any]:
    """The manifest for this study here. Runs that only an earlier config named stay in it."""
    first = study.cells[0].config.model_dump(mode="json")
    manifest = new_manifest("sweep", seed=study.seed, cells=[], config=first)
    earlier = earlier_manifest(folder, "sweep")
    if earlier and sweep_holds_results(folder, earlier):
        _refuse_another_sweep(study, folder, earlier)
        manifest |= {key: earlier[key] for key in ("started", "config", "cells")}
    cells = {cell["name"]: cell for cell in manifest["cells"]}
    for cell in study.cells:
        settings = cell.config.model_dump(mode="json")
        trials = max(cell.trials, len(cells.get(cell.name, {}).get("runs", ())))
        cells[cell.name] = {
            "name": cell.name,
            "parameters": cell.parameters,
            "runs": [cell.run_name(trial) for trial in range(1, trials + 1)],
            "differences": {k: v for k, v in settings.items() if v != manifest["config"].get(k)},
        }
    return manifest | {"cells": list(cells.values())}


def sweep_holds_results(folder: Path, manifest: dict[str, Any]) -> bool:
    runs = (path.parent for path in (folder / RUNS).glob(f"*/{MANIFEST}"))
    return manifest["status"] == "running" or any(
        holds_results(run, read_manifest(run)) for run in runs
    )


def _refuse_another_sweep(study: Study, folder: Path, earlier: dict[str, Any]) -> None:
    before = {cell["name"]: cell for cell in earlier["cells"]}
    old_keys, new_keys = earlier["cells"][0]["parameters"].keys(), study.cells[0].parameters.keys()
    if old_keys != new_keys:
        old, new = (", ".join(keys) or "trials alone" for keys in (old_keys, new_keys))
        raise InputError(
            f"{folder} holds another experiment: it varied {old}, not {new}; choose another --out"
        )
    for cell in study.cells:
        if cell.name in before and _started(folder, before[cell.name]):
            refuse_another_experiment(folder, cell_config(earlier, before[cell.name]), cell.config)
    if not any(cell.name in before and _started(folder, before[cell.name]) for cell in study.cells):
        _refuse_other_fixed_settings(study.cells[0], folder, earlier)


def _started(folder: Path, cell: dict[str, Any]) -> bool:
    """A cell whose every run failed at its start may be corrected."""
    runs = [folder / RUNS / name for name in cell["runs"]]
    manifests = [(run, read_manifest(run)) for run in runs if (run / MANIFEST).exists()]
    return not manifests or any(holds_results(*each) for each in manifests)


def _refuse_other_fixed_settings(cell: Cell, folder: Path, earlier: dict[str, Any]) -> None:
    """With no run in common, compare what is not swept."""
    condition = cell.parameters.get("condition")
    alike = [each for each in earlier["cells"] if each["parameters"].get("condition") == condition]
    old, new = (
        experiment(cell_config(earlier, (alike or earlier["cells"])[0])),
        experiment(cell.config),
    )
    for settings in (old, new):
        for top, *below in map(split_key, cell.parameters):
            for follower in _FOLLOWERS.get(top, ()):
                settings.pop(follower, None)
            if len(below) == 1 and settings.get(top):
                settings[top].pop(below[0], None)
            else:
                settings.pop(top, None)
    if change := difference(old, new):
        raise InputError(f"{folder} holds another experiment: {change}; choose another --out")


def sweep_state(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """The status and usage of a sweep, gathered from its runs."""
    sweep = Sweep(folder, manifest)
    statuses: dict[str, int] = {}
    usage: dict[str, Any] = {}
    answered: dict[str, dict[str, int]] = {}
    for run in sweep.iter_runs():
        statuses[run.status] = statuses.get(run.status, 0) + 1
        for name, amount in run.manifest["usage"].items():
            total = usage.get(name, 0)
            usage[name] = None if None in (total, amount) else total + amount
        for role, models in run.manifest["models_answered"].items():
            for model, count in models.items():
                answered.setdefault(role, {})[model] = answered.get(role, {}).get(model, 0) + count
    done, planned = statuses.get("complete", 0), len(sweep.planned)
    status = next((each for each in ("running", "failed") if each in statuses), "stopped")
    return {
        "status": "complete" if done == planned else status,
        "message": None if done == planned else f"{done} of {planned} runs are complete",
        "usage": usage,
        "models_answered": answered,
    }
