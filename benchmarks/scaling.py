"""How time and memory grow with agents and with steps, in runs written to a folder."""

import tempfile
import threading
from pathlib import Path

from benchmarks.measuring import in_fresh_process, paper_density, peak_megabytes, seconds
from coopsim.configs.checking import config_from
from coopsim.configs.study.plan import PlannedRun
from coopsim.runs.execute import execute

# A key and a row number, each copied as pairs are added, and three games with room to grow.
BYTES_A_PAIR = 2 * 12 + 1.5 * 3 * 12


def written_run(n_agents: int, steps: int) -> tuple[float, float, int]:
    """Seconds, peak megabytes and pairs remembered, at memory 3."""
    settings = {"model": "swarm", "seed": 1, "memory_length": 3, "steps": steps}
    planned, models = PlannedRun("", {}, config_from(settings | paper_density(n_agents))), []
    with tempfile.TemporaryDirectory() as folder:
        took = seconds(
            lambda: execute(planned, Path(folder), None, threading.Event(), models.append)
        )
    return took, peak_megabytes(), len(models[0].memory)


def main() -> None:
    small, large = (in_fresh_process(written_run, size, 100) for size in (10_000, 100_000))
    print(
        f"10,000 to 100,000 agents: {large[0] / small[0]:.1f} times the time (target at most 14); "
        f"{small[0]:.1f} and {large[0]:.1f} s; peak {large[1] / 1e3:.2f} GB (target under 4)"
    )
    short, long = (in_fresh_process(written_run, 1000, steps) for steps in (500, 5000))
    pairs = long[2] - short[2]
    print(
        f"500 to 5,000 steps: peak {short[1]:.0f} to {long[1]:.0f} MB; the {pairs:,} more pairs "
        f"remembered account for up to {pairs * BYTES_A_PAIR / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
