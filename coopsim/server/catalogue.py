"""The runs that the page may open: those in the given folder, and the sessions saved since."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coopsim.errors import InputError
from coopsim.runs.folder.loading import RUNS, Sweep
from coopsim.runs.folder.manifest import MANIFEST, read_manifest

MOST_RUNS = 2000
_SECONDS_BETWEEN_LOOKS = 2.0


class Entry(NamedTuple):
    folder: Path
    model: str
    group: str
    label: str
    condition: str = ""  # in a sweep, what its trials share


class Catalogue:
    """The page names a run by its key here, never by a path."""

    def __init__(self, folder: Path | None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
        if folder is not None and (folder / MANIFEST).exists():
            kind = read_manifest(folder)["kind"]
            if kind not in ("run", "sweep"):
                raise InputError(f"{folder}: its kind is {kind}, not run or sweep")
        self._folder, self._looked = folder, -_SECONDS_BETWEEN_LOOKS
        self._sessions: list[Entry] = []
        self._entries: dict[str, Entry] = {}
        self.problems: list[str] = []

    def add_session(self, folder: Path, model: str) -> None:
        self._sessions.append(Entry(folder, model, "Saved from this page", folder.name))
        self._looked = -_SECONDS_BETWEEN_LOOKS

    def entries(self) -> dict[str, Entry]:
        if time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS:
            problems: list[str] = []
            found = list(self._scan(problems))
            if len(found) > MOST_RUNS:
                problems.append(f"Only the first {MOST_RUNS:,} of {len(found):,} runs are listed.")
            listed = [*found[:MOST_RUNS], *self._sessions]
            self._entries = {str(entry.folder.absolute()): entry for entry in listed}
            self.problems, self._looked = problems, time.monotonic()
        return self._entries

    def _scan(self, problems: list[str]) -> Iterator[Entry]:
        if self._folder is None:
            return
        manifests = [self._folder / MANIFEST]
        if not manifests[0].exists():
            manifests = sorted(
                [*self._folder.glob(f"*/{MANIFEST}"), *self._folder.glob(f"{RUNS}/*/{MANIFEST}")]
            )
        for path in manifests:
            try:
                yield from _entries_in(path.parent)
            except InputError as error:
                problems.append(str(error))
            except (KeyError, TypeError):
                problems.append(f"{path}: damaged")


def _entries_in(folder: Path) -> Iterator[Entry]:
    manifest, name = read_manifest(folder), folder.resolve().name
    if manifest["kind"] == "run":
        yield Entry(folder, manifest["config"]["model"], "Runs", name)
    elif manifest["kind"] == "sweep":
        for run, parameters in Sweep(folder, manifest).planned.items():
            trial, own = parameters.pop("trial"), folder / RUNS / Path(run).name
            parts = [str(v) if k == "condition" else f"{k} {v}" for k, v in parameters.items()]
            if (own / MANIFEST).exists():
                label = ", ".join([*parts, f"trial {trial}"])
                yield Entry(own, manifest["config"]["model"], name, label, ", ".join(parts))
