"""How busy a study keeps its server, and whether a long sweep's parent process stays small."""

import multiprocessing
import tempfile
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.measuring import in_fresh_process, peak_megabytes, seconds
from coopsim import run
from tests.servers import OpenAIServer

DELAY, CONCURRENCY = 0.2, 32
STUDIES: dict[str, dict[str, Any]] = {
    "swarm sweep": {
        "model": "swarm",
        "steps": 10,
        "trials": 2,
        "sweep": {"memory_length": [0, 1, 2, 3]},
    },
    "verified dyadic experiment": {"model": "dyadic", "stage": "verified"},
}


def serve(pipe: Connection) -> None:
    """In a process of its own, as a real server is."""
    with OpenAIServer(delay=DELAY) as server:
        pipe.send(server.llm(concurrency=CONCURRENCY))
        pipe.recv()
        pipe.send(len(server.answered))


def throughput(name: str, config: dict[str, Any]) -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=[theirs], daemon=True).start()
    config = config | {"seed": 1, "llm": ours.recv()}
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(lambda: run(config, folder, report=False, progress=False))
    ours.send("done")
    calls, allowed = ours.recv(), CONCURRENCY / DELAY
    print(
        f"{name}: {calls / took / allowed:.1%} of the {allowed:.0f} calls a second allowed "
        f"(target 90%); {calls:,} calls in {took:.0f} s"
    )


def parent_peak(trials: int) -> float:
    config = {"model": "swarm", "seed": 1, "steps": 20, "trials": trials}
    with tempfile.TemporaryDirectory() as folder:
        run(config, folder, report=False, progress=False, workers=2)
    return peak_megabytes()


def main() -> None:
    for name, config in STUDIES.items():
        throughput(name, config)
    few, many = (in_fresh_process(parent_peak, trials) for trials in (100, 1000))
    print(
        f"100 to 1,000 runs: {many / few:.2f} times the parent's peak, {few:.0f} to {many:.0f} MB"
    )


if __name__ == "__main__":
    main()
