"""`run` and `replay`: from a config, or from a journal, to a folder with its report."""

import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from coopsim.configs.reading import ConfigSource
from coopsim.configs.study.plan import PlannedRun, Study, load_study
from coopsim.errors import InputError, RunStopped, one_line
from coopsim.llm.backend import Backend
from coopsim.llm.client import check_budget
from coopsim.llm.limits import Limits
from coopsim.llm.switchboard import Switchboard
from coopsim.model.base import CoopModel, draw_seed
from coopsim.model.preflight import check_new_run
from coopsim.runs.estimate import CostEstimate, estimate
from coopsim.runs.execute import execute, holds_results, policy_digests
from coopsim.runs.folder.loading import Run, Sweep, load_run
from coopsim.runs.folder.manifest import (
    MANIFEST,
    earlier_manifest,
    edition_of,
    locked,
    read_manifest,
)
from coopsim.runs.folder.runnable import (
    as_written,
    copy_config,
    folder_named,
    held_study,
    is_held_config,
    keep_config,
    with_policies_at_hand,
)
from coopsim.runs.folder.spending import spent_in
from coopsim.runs.losses import settle
from coopsim.runs.progress import Tracker, stoppable
from coopsim.runs.replay import rebuild
from coopsim.runs.restoring import restore_manifests
from coopsim.runs.sweep.coordinator import RunOptions, run_sweep
from coopsim.runs.sweep.manifest import sweep_holds_results
from coopsim.runs.sweep.shards import Shard
from coopsim.runs.vetting import vet


class ReportWarning(UserWarning):
    """The run's data are safe, but its report could not be written."""


def prepare(
    config: ConfigSource, overrides: Mapping[str, Any] | None, backend: Backend | None = None
) -> Study:
    """Everything that can be checked before a call is made or a folder is written."""
    if folder := folder_named(config):
        study = held_study(folder, overrides)
    else:
        study = load_study(config, overrides)
        if is_held_config(config):
            study = with_policies_at_hand(study, Path(str(config)).expanduser().parent)
    if backend is not None:
        cells = (replace(cell, config=cell.config.scripted()) for cell in study.cells)
        study = replace(study, cells=tuple(cells))
    for cell in study.cells:
        check_budget(cell.config)
        policy_digests(cell.config)
    return study


def _planned(
    config: ConfigSource,
    out: str | Path | None,
    overrides: Mapping[str, Any] | None,
    options: RunOptions,
) -> tuple[Study, Path]:
    """The study and its folder, whose seed and edition it takes."""
    study = prepare(config, overrides, options.backend)
    default = folder_named(config) or Path("runs", study.name)
    folder = default if out is None else Path(out).expanduser()
    if not study.is_sweep and (options.shard or options.executor == "ray"):
        raise InputError(
            "--shard and --executor ray divide a sweep, and this is a single run; leave them out"
        )
    if options.shard and any(cell.config.seed is None for cell in study.cells):
        raise InputError(
            "seed: --shard needs one in the config, so that every part uses the same; add "
            "--set seed=1"
        )
    study = _fitted_to(folder, study)
    for cell in study.cells:
        check_new_run(cell.config)
    return study, folder


def run(
    config: ConfigSource,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    report: bool = True,
    progress: bool = True,
    workers: int | None = None,
    executor: str = "local",
    shard: str | None = None,
    backend: Backend | None = None,
    accept_lost_calls: bool = False,
) -> Run | Sweep:
    """Run a file, a preset, a mapping or the study in a folder. The same call again resumes.

    `out` defaults to that folder, or else to runs/ and the config's name. `overrides` takes dotted
    keys, as `--set` does.
    `backend` takes a `ScriptedBackend`, which then answers in place of every language model.
    `accept_lost_calls` goes on in a folder that no longer holds all the calls that it paid for.
    With a folder as `config`, it also rebuilds a lost manifest.json.
    Raises `InputError` for bad input, and `RunStopped` where the run can resume.
    """
    part = None if shard is None else Shard.parse(shard)
    options = RunOptions(progress, workers, executor, part, backend, accept_lost_calls)
    if accept_lost_calls and not isinstance(config, Mapping):
        restore_manifests(Path(config).expanduser())
    study, folder = _planned(config, out, overrides, options)
    study = study.seeded(draw_seed()) if study.seed is None else study
    keep = partial(keep_config, as_written(config, overrides), study, folder)
    unfinished = None
    with stoppable() as stop:
        if study.is_sweep:
            unfinished = run_sweep(study, folder, stop, options, keep)
        else:
            _run_single(study, folder, stop, options, keep)
    if not part:
        _write_up(folder, report and not isinstance(unfinished, RunStopped))
    if unfinished:
        raise unfinished
    return load_run(folder)


def dry_run(
    config: ConfigSource,
    out: str | Path | None,
    overrides: Mapping[str, Any] | None,
    options: RunOptions,
) -> CostEstimate:
    """Refuse what `run` would refuse, and price what it would still have to do."""
    study, folder = _planned(config, out, overrides, options)
    stored, losses = vet(study, folder, Shard(), threading.Event())
    if not options.accept_lost_calls:
        settle(losses, accepted=False)
    left = estimate(study, stored)
    # A sweep's manifest also counts the runs that this study leaves out, or that are lost.
    left.spent = max(left.spent, spent_in(folder, study.cells[0].config.roles))
    return left


def _fitted_to(folder: Path, study: Study) -> Study:
    """A run that has gained trials stays a sweep for good."""
    found = read_manifest(folder) if (folder / MANIFEST).is_file() else None
    if found is None or found["kind"] not in ("run", "sweep"):
        earlier_manifest(folder, "sweep" if study.is_sweep else "run")  # refuses a stranger's
        return study
    if found["kind"] == "run":
        seed, stands = found["config"]["seed"], holds_results(folder, found)
    else:
        seed, stands = found["seed"], sweep_holds_results(folder, found)
        study = replace(study, is_sweep=study.is_sweep or not found["cells"][0]["parameters"])
    return (study.under(edition_of(found)) if stands else study).seeded(seed)


def replay(
    folder: str | Path, out: str | Path, *, report: bool = True, progress: bool = True
) -> Run | Sweep:
    """Rebuild a run or a sweep from its journal, with no backend, key or policy code."""
    source, out = load_run(folder), Path(out).expanduser()
    with stoppable() as stop:
        rebuild(source, out, stop, progress)
    copy_config(source.path, out)
    _write_up(out, report)
    return load_run(out)


def _run_single(
    study: Study,
    folder: Path,
    stop: threading.Event,
    options: RunOptions,
    on_planned: Callable[[], None],
) -> None:
    def watch(model: CoopModel[Any]) -> None:
        tracker.watcher("")(model)
        on_planned()

    if earlier_manifest(folder, "run"):
        with locked(folder):
            settle(vet(study, folder, Shard(), stop).losses, options.accept_lost_calls)
    config, tracker = study.cells[0].config, Tracker(study.name, 1)
    limits = Limits(config.budget, *spent_in(folder, config.roles))
    switchboard = Switchboard(limits, options.backend)
    tracker.spent = switchboard.limits.spent
    try:
        with tracker.shown(options.progress):
            execute(PlannedRun("", {}, config), folder, switchboard, stop, watch)
            tracker.ended("", complete=True)
    finally:
        switchboard.close()


def _write_up(folder: Path, report: bool) -> None:
    try:
        if report:
            from coopsim.runs.report import write_report

            write_report([folder])
        elif isinstance(load_run(folder), Sweep):
            from coopsim.runs.sweep.summary import write_summary

            write_summary(folder)
    except Exception as error:
        warnings.warn(
            f"the data in {folder} are safe, but the report failed ({one_line(repr(error))}); "
            f"try: coopsim report {folder}",
            ReportWarning,
            stacklevel=3,
        )
