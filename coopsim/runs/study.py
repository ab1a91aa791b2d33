"""`run` and `replay`: from a config, or from a journal, to a folder with its report."""

import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from coopsim.configs.reading import ConfigSource
from coopsim.configs.study.plan import PlannedRun, Study, load_study
from coopsim.errors import InputError, RunStopped, one_line
from coopsim.llm.backend import Backend
from coopsim.llm.client import check_budget
from coopsim.llm.limits import Limits
from coopsim.llm.switchboard import Switchboard
from coopsim.model.base import draw_seed
from coopsim.model.preflight import check_new_run
from coopsim.runs.execute import execute, holds_results, policy_digests
from coopsim.runs.folder.loading import Run, Sweep, load_run
from coopsim.runs.folder.manifest import (
    MANIFEST,
    earlier_manifest,
    edition_of,
    locked,
    read_manifest,
)
from coopsim.runs.folder.spending import spent_in
from coopsim.runs.losses import journal_losses, settle
from coopsim.runs.progress import Tracker, stoppable
from coopsim.runs.replay import rebuild
from coopsim.runs.sweep.coordinator import RunOptions, run_sweep
from coopsim.runs.sweep.manifest import adopt_single_run, sweep_holds_results
from coopsim.runs.sweep.shards import Shard


class ReportWarning(UserWarning):
    """The run's data are safe, but its report could not be written."""


def prepare(
    config: ConfigSource, overrides: Mapping[str, Any] | None, backend: Backend | None = None
) -> Study:
    """Everything that can be checked before a call is made or a file is written."""
    study = load_study(config, overrides)
    if backend is not None:
        cells = (replace(cell, config=cell.config.scripted()) for cell in study.cells)
        study = replace(study, cells=tuple(cells))
    for cell in study.cells:
        check_budget(cell.config)
        policy_digests(cell.config)
    return study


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
    """Run a file, a preset or a mapping, single or swept. The same call again resumes.

    `out` defaults to runs/ and the config's name. `overrides` takes dotted keys, as `--set` does.
    `backend` takes a `ScriptedBackend`, which then answers in place of every language model.
    `accept_lost_calls` goes on in a folder that no longer holds all the calls that it paid for.
    Raises `InputError` for bad input, and `RunStopped` where the run can resume.
    """
    if executor not in ("local", "ray"):
        raise InputError(f"--executor {executor}: must be local or ray")
    if workers is not None and workers < 1:
        raise InputError(f"--workers {workers}: must be 1 or more")
    part = None if shard is None else Shard.parse(shard)
    study = prepare(config, overrides, backend)
    folder = Path("runs", study.name) if out is None else Path(out).expanduser()
    if not study.is_sweep and (part or executor == "ray"):
        raise InputError("--shard and --executor ray divide a sweep, and this is a single run")
    if part and any(cell.config.seed is None for cell in study.cells):
        raise InputError("seed: shards need one in the config, so that they all draw alike")
    options = RunOptions(progress, workers, executor, part or Shard(), backend, accept_lost_calls)
    unfinished = None
    with stoppable() as stop:
        study = _fitted_to(folder, study, stop, options)
        for cell in study.cells:
            check_new_run(cell.config)
        if study.is_sweep:
            unfinished = run_sweep(study, folder, stop, options)
        else:
            _run_single(study, folder, stop, options)
    if not part:
        _write_up(folder, report and not isinstance(unfinished, RunStopped))
    if unfinished:
        raise unfinished
    return load_run(folder)


def _fitted_to(folder: Path, study: Study, stop: threading.Event, options: RunOptions) -> Study:
    """With the folder's seed and edition. A run that gains trials becomes a sweep for good."""
    kind = "sweep" if study.is_sweep else "run"
    if not study.cells[0].parameters and (folder / MANIFEST).is_file():
        found = read_manifest(folder)
        if found["kind"] == "run" and study.is_sweep:
            first = study.seeded(found["config"]["seed"]).under(edition_of(found))
            _settle_single(first, folder, stop, options)
            adopt_single_run(first, folder)
        elif found["kind"] == "sweep" and not found["cells"][0]["parameters"]:
            study, kind = replace(study, is_sweep=True), "sweep"
    if (earlier := earlier_manifest(folder, kind)) is None:
        return study.seeded(draw_seed())
    if (sweep_holds_results if kind == "sweep" else holds_results)(folder, earlier):
        study = study.under(edition_of(earlier))
    return study.seeded(earlier["seed"] if kind == "sweep" else earlier["config"]["seed"])


def replay(
    folder: str | Path, out: str | Path, *, report: bool = True, progress: bool = True
) -> Run | Sweep:
    """Rebuild a run or a sweep from its journal, with no backend, key or policy code."""
    source, out = load_run(folder), Path(out).expanduser()
    with stoppable() as stop:
        rebuild(source, out, stop, progress)
    _write_up(out, report)
    return load_run(out)


def _settle_single(study: Study, folder: Path, stop: threading.Event, options: RunOptions) -> None:
    if (folder / MANIFEST).exists():
        with locked(folder):
            settle(journal_losses(folder, study.cells[0].config, stop), options.accept_lost_calls)


def _run_single(study: Study, folder: Path, stop: threading.Event, options: RunOptions) -> None:
    _settle_single(study, folder, stop, options)
    config, tracker = study.cells[0].config, Tracker(study.name, 1)
    limits = Limits(config.budget, *spent_in(folder, config.roles))
    switchboard = Switchboard(limits, options.backend)
    tracker.spent = switchboard.limits.spent
    try:
        with tracker.shown(options.progress):
            execute(PlannedRun("", {}, config), folder, switchboard, stop, tracker.watcher(""))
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
