"""Carrying out a sweep, or one shard of it."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coopsim.configs.study.identity import difference
from coopsim.configs.study.plan import PlannedRun, Study
from coopsim.errors import CoopsimError, InputError, RunStopped
from coopsim.llm.backend import Backend
from coopsim.llm.channel import CallsFailed
from coopsim.llm.client import Interrupted
from coopsim.llm.journal import Diverged
from coopsim.runs.execute import is_complete, policy_digests
from coopsim.runs.folder.loading import RUNS
from coopsim.runs.folder.manifest import MANIFEST, earlier_manifest, read_manifest, write_manifest
from coopsim.runs.losses import Loss, journal_losses, settle
from coopsim.runs.progress import Tracker
from coopsim.runs.sweep.local_workers import Ending, SweepWork, run_locally
from coopsim.runs.sweep.lost_runs import record_paid, run_losses
from coopsim.runs.sweep.manifest import manifest_locked, plan_sweep, sweep_state
from coopsim.runs.sweep.shards import Shard

# After this many runs in a row fail with no call answered, the rest would too.
_HOPELESS = 12
_NO_CLUSTER = (
    "RAY_ADDRESS names no Ray cluster, so the local executor ran the sweep. "
    "RAY_ADDRESS=auto joins one that was started on this machine."
)


@dataclass(frozen=True)
class RunOptions:
    """How a study is carried out. None of it changes the results."""

    progress: bool = True
    workers: int | None = None
    executor: str = "local"
    shard: Shard = Shard()  # noqa: RUF009
    backend: Backend | None = None
    accept_lost_calls: bool = False


def _executor(name: str) -> tuple[Callable[[SweepWork], Iterator[Ending]], str | None]:
    """With a note if it is not the one asked for. A cluster is joined, but never started."""
    if name != "ray":
        return run_locally, None
    joined = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    # To Ray, the address "local" means: start one.
    if not joined and os.environ.get("RAY_ADDRESS", "").strip() in ("", "local"):
        return run_locally, _NO_CLUSTER
    from coopsim.runs.sweep.ray_workers import run_on_ray

    return run_on_ray, None


def sweep_losses(study: Study, folder: Path, shard: Shard, stop: threading.Event) -> list[Loss]:
    """Also refuses whatever else would keep the sweep from going on here. It changes nothing."""
    if (earlier := earlier_manifest(folder, "sweep")) is None:
        return []
    plan_sweep(study, folder)
    every_run = list(study.runs())
    own = shard.take(every_run)
    not_ours = {planned.name for planned in every_run} - {planned.name for planned in own}
    losses = run_losses(folder, earlier, not_ours)
    for planned in own:
        if ((path := folder / RUNS / planned.name) / MANIFEST).exists():
            try:
                losses += journal_losses(path, planned.config, stop)
            except Diverged as error:
                raise Diverged(f"{path}: {error}") from None
    return losses


def run_sweep(
    study: Study, folder: Path, stop: threading.Event, options: RunOptions
) -> CoopsimError | None:
    """Returns why not every run finished, once all the others have."""
    (run_all, note), shard = _executor(options.executor), options.shard
    every_run = list(study.runs())
    own = shard.take(every_run)
    paying = {planned.name for planned in own if planned.config.roles}
    with shard.held(folder):
        settle(sweep_losses(study, folder, shard, stop), options.accept_lost_calls)
        with manifest_locked(folder):
            manifest = plan_sweep(study, folder)
            to_do = _unfinished(own, folder / RUNS)
            record_paid(folder, manifest, paying)
            if note and to_do:
                logging.getLogger("coopsim").warning(note)
                manifest["notes"] = list(dict.fromkeys([*manifest.get("notes", ()), note]))
            write_manifest(folder, manifest)
        limits = shard.limits(every_run, folder, manifest)
        tracker = Tracker(study.name, len(own), len(own) - len(to_do))
        tracker.spent = limits.spent
        runs = folder.absolute() / RUNS
        work = SweepWork(to_do, runs, limits, stop, tracker, options.workers, options.backend)
        errors: dict[str, CoopsimError] = {}
        streak, calls = 0, -1
        try:
            with tracker.shown(options.progress):
                for name, error in run_all(work) if to_do else ():
                    tracker.ended(name, complete=error is None)
                    if error is not None:
                        errors[name] = error
                    elif name in paying:
                        with manifest_locked(folder):
                            record_paid(folder, manifest := read_manifest(folder), [name])
                            write_manifest(folder, manifest)
                    unreachable = isinstance(error, CallsFailed | InputError)
                    streak = streak + 1 if unreachable and tracker.spent()[0] == calls else 0
                    calls = tracker.spent()[0]
                    if type(error) is RunStopped or streak >= _HOPELESS:  # a budget, quota or disk
                        stop.set()
        except BaseException:
            stop.set()
            raise
        finally:
            with manifest_locked(folder):
                record_paid(folder, manifest := read_manifest(folder), paying & errors.keys())
                write_manifest(folder, manifest | sweep_state(folder, manifest))
    if tracker.done == len(own):
        return None
    why = _why_unfinished(errors, tracker)
    why.lost = sum(error.lost for error in errors.values())
    return why


def _unfinished(runs: Sequence[PlannedRun], folder: Path) -> list[PlannedRun]:
    def started() -> Iterator[tuple[PlannedRun, Path, dict[str, Any]]]:
        for planned in runs:
            if ((path := folder / planned.name) / MANIFEST).exists():
                yield planned, path, read_manifest(path)

    mending = any(manifest["status"] == "failed" for _, _, manifest in started())
    done = set()
    for planned, path, manifest in started():
        digests = policy_digests(planned.config)
        change = difference(manifest["policy_digests"], digests)
        if mending and change and manifest["status"] == "complete":
            # The policy was mended for the runs that it failed. This one stands, and says so.
            manifest["notes"].append(f"The Python policy changed after this run: {change}.")
            write_manifest(path, manifest := manifest | {"policy_digests": digests})
        if is_complete(path, manifest, digests):
            done.add(planned.name)
    return [planned for planned in runs if planned.name not in done]


def _why_unfinished(errors: dict[str, CoopsimError], tracker: Tracker) -> CoopsimError:
    state = f"{tracker.done} of {tracker.total} runs are complete"
    causes = {name: error for name, error in errors.items() if not isinstance(error, Interrupted)}
    if not causes:
        return Interrupted(f"interrupted: {state}")
    # A fault that a rerun would not mend outranks a stop.
    first = min(causes, key=lambda name: (causes[name].exit_status, name))
    others = sorted(causes.keys() - {first})
    named = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if len(others) > 5 else "")
    rest = f"; also unfinished: {named}" if others else ""
    return type(causes[first])(f"{first}: {causes[first]} ({state}{rest})")
