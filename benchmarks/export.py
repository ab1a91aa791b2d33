"""Whether an export's memory grows with the number of calls, as that of `.calls` does."""

import json
import random
import shutil
import tempfile
from pathlib import Path

from benchmarks.measuring import in_fresh_process, peak_megabytes, seconds
from coopsim import export, load_run, run
from coopsim.llm.backend import Request
from coopsim.llm.backends.scripted import ScriptedBackend

# Memory 3, with the neighbours of the paper's most crowded condition: its longest prompts.
RUN = {"model": "swarm", "seed": 1, "memory_length": 3, "width": 212, "steps": 200}
CALLS, PAPER = 20_000, 2_000_000
COPIES = {"csv": (2, 10), "parquet": (2, 10), "dta": (1, 3)}  # of the run; dta is slow to write


def _script(request: Request) -> str:
    rng = random.Random(request.seed)
    words = ("".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(35))
    move = {"distance": rng.randrange(21), "direction": rng.randrange(360)}
    move |= {"strategy": rng.choice(["Cooperate", "Defect"]), "reasoning": " ".join(words)}
    return json.dumps(move)


def _sweep_of_copies(single: Path, folder: Path, copies: int) -> None:
    names = [f"trial-{trial + 1}" for trial in range(copies)]
    for name in names:
        shutil.copytree(single, folder / "runs" / name)
    cells = [{"name": "", "parameters": {}, "runs": names, "differences": {}}]
    manifest = load_run(single).manifest | {"kind": "sweep", "cells": cells}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def exported(folder: Path, format: str) -> tuple[float, float, float]:
    """Peak megabytes, seconds, and megabytes written."""
    with tempfile.TemporaryDirectory() as out:
        took = seconds(lambda: export(folder, out, format=format))
        return peak_megabytes(), took, sum(p.stat().st_size for p in Path(out).rglob("*")) / 1e6


def loaded(folder: Path) -> tuple[float, float]:
    """Peak megabytes before and after."""
    sweep, before = load_run(folder), peak_megabytes()
    _ = sweep.calls
    return before, peak_megabytes()


def _growth(format: str, small: float, large: float) -> str:
    few, many = (copies * CALLS for copies in COPIES[format])
    at_paper = large + max(0.0, large - small) * (PAPER - many) / (many - few)
    return (
        f"peak {small:,.0f} MB at {few:,} calls and {large:,.0f} MB at {many:,}; "
        f"a straight line through them gives {at_paper / 1e3:.1f} GB at {PAPER:,}"
    )


def measure(single: Path, root: Path, formats: tuple[str, ...]) -> None:
    for copies in {1, *(copies for format in formats for copies in COPIES[format])}:
        _sweep_of_copies(single, root / str(copies), copies)
    for format in formats:
        small, large = (in_fresh_process(exported, root / str(n), format) for n in COPIES[format])
        growth, size = _growth(format, small[0], large[0]), f"{large[2]:,.0f} MB"
        print(f"{format}: {growth} (target under 2); the larger wrote {size}", flush=True)
    before, after = in_fresh_process(loaded, root / "1")
    print(f".calls: {after - before:,.0f} MB more for {CALLS:,} calls")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        run(RUN, root / "run", report=False, progress=False, backend=ScriptedBackend(_script))
        measure(root / "run", root, tuple(COPIES))


if __name__ == "__main__":
    main()
