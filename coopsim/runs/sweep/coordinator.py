"""Carrying out a sweep, or one shard of it."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from coopsim.configs.llm import BudgetConfig
from coopsim.configs.study.identity import difference
from coopsim.configs.study.plan import PlannedRun, Study
from coopsim.errors import CoopsimError, InputError, RunStopped
from coopsim.llm.backend import Backend
from coopsim.llm.channel import CallsFailed
from coopsim.llm.client import Interrupted
from coopsim.llm.limits import Limits
from coopsim.runs.execute import is_complete, policy_digests
from coopsim.runs.folder.loading import RUNS, open_journal
from coopsim.runs.folder.manifest import MANIFEST, locked, read_manifest, write_manifest
from coopsim.runs.progress import Tracker
from coopsim.runs.sweep.local_workers import SweepWork, run_locally
from coopsim.runs.sweep.manifest import plan_sweep, sweep_state

# After this many runs in a row fail with no call answered, the rest would too.
_HOPELESS = 12


class Shard(NamedTuple):
    number: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Job arrays count from 0 or from 1, so shard N is shard 0."""
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not int(found[1]) <= int(found[2]) > 0:
            raise InputError(f"--shard {text}: write I/N, with I from 1 to N or from 0 to N-1")
        return cls(int(found[1]) % int(found[2]), int(found[2]))

    def take(self, runs: Sequence[PlannedRun]) -> Sequence[PlannedRun]:
        return runs[(self.number - 1) % self.of :: self.of]


def run_sweep(
    study: Study,
    folder: Path,
    stop: threading.Event,
    progress: bool,
    workers: int | None,
    executor: str,
    shard: Shard | None,
    backend: Backend | None,
) -> CoopsimError | None:
    """Returns why not every run finished, once all the others have."""
    run_all = run_locally
    if executor == "ray":
        from coopsim.runs.sweep.ray_workers import run_on_ray as run_all
    with nullcontext() if shard else locked(folder):
        with locked(folder, wait=600, purpose="-manifest"):
            manifest = plan_sweep(study, folder)
            every_run = list(study.runs())
            own = (shard or Shard()).take(every_run)
            to_do = _unfinished(own, folder / RUNS)
            write_manifest(folder, manifest)
        limits = _limits(every_run, folder / RUNS, shard or Shard())
        tracker = Tracker(study.name, len(own), len(own) - len(to_do))
        tracker.spent = limits.spent
        work = SweepWork(to_do, folder.absolute() / RUNS, limits, stop, tracker, workers, backend)
        errors: dict[str, CoopsimError] = {}
        streak, calls = 0, -1
        try:
            with tracker.shown(progress):
                for name, error in run_all(work) if to_do else ():
                    tracker.ended(name, complete=error is None)
                    if error is not None:
                        errors[name] = error
                    unreachable = isinstance(error, CallsFailed | InputError)
                    streak = streak + 1 if unreachable and tracker.spent()[0] == calls else 0
                    calls = tracker.spent()[0]
                    if type(error) is RunStopped or streak >= _HOPELESS:  # a budget, quota or disk
                        stop.set()
        finally:
            with locked(folder, wait=600, purpose="-manifest"):
                manifest = read_manifest(folder)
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


def _limits(runs: Sequence[PlannedRun], folder: Path, shard: Shard) -> Limits:
    """Start from what the journals say was spent."""
    budget = runs[0].config.budget or BudgetConfig()
    if not any(planned.config.roles for planned in runs):
        return Limits(budget)
    owners = {planned.name: (place + 1) % shard.of for place, planned in enumerate(runs)}
    roles = {planned.name: planned.config.roles for planned in runs}
    spent: dict[int | None, tuple[int, float]] = {}
    for path in folder.glob("*/"):
        owner = owners.get(path.name)
        try:
            with open_journal(path) as journal:
                calls, usd = journal.spent(roles.get(path.name, runs[0].config.roles))
        except CoopsimError:
            if owner in (shard.number, None):
                raise
            continue  # another shard is writing it, from another host, within its own part
        before = spent.get(owner, (0, 0.0))
        spent[owner] = (before[0] + calls, before[1] + usd)
    calls, usd = spent.pop(shard.number, (0, 0.0))
    for owner, (their_calls, their_usd) in spent.items():
        # What lies beyond another shard's part, after the sweep was divided anew, comes off ours.
        part = 0.0 if owner is None else 1 / shard.of
        if budget.calls is not None:
            calls += max(0, their_calls - int(budget.calls * part))
        if budget.usd is not None:
            usd += max(0.0, their_usd - budget.usd * part)
    return Limits(budget, calls, usd, 1 / shard.of)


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
