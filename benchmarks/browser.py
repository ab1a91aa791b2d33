"""The frames that Chromium really draws each second, and the time to open a saved run."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from coopsim import run
from tests.browsing import CHROMIUM_NAMES, chromium, press, reset, serving, set_control

# (agents, width, steps, target). Clusters make later steps dearer, so a crowded world runs in full.
WORLDS = ((100, 500, 200, 15), (2000, 2236, 200, 5), (2000, 500, 500, 5))
OPEN_TARGET, SAVED_RUNS, STRETCH = 2.0, 3, 50
# A step counts only if the canvas held it when the browser made a frame.
TIME_FRAMES = """last => new Promise((done, fail) => {
  const canvas = document.querySelector("canvas"), times = new Map();
  setTimeout(() => fail("the run did not end"), 600_000);
  (function look() {
    const step = Number(canvas.dataset.step);
    if (!times.has(step)) times.set(step, performance.now() / 1000);
    step < last ? requestAnimationFrame(look) : done([...times.values()]);
  })();
})"""
PAINTED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def frame_rates(page: Any, agents: int, width: int, steps: int) -> tuple[float, float]:
    """Frames a second over the whole run, and over its slowest stretch."""
    for key, value in {"seed": 1, "n_agents": agents, "width": width, "steps": steps}.items():
        set_control(page, key, value)
    if page.locator("canvas").get_attribute("data-step") != "0":
        reset(page)
    page.get_by_text(f"Step 0 of {steps}").wait_for()
    press(page, "Play")
    times = page.evaluate(TIME_FRAMES, steps)
    stretch = min(STRETCH, len(times) - 1)
    longest = max(end - start for start, end in zip(times, times[stretch:], strict=False))
    return (len(times) - 1) / (times[-1] - times[0]), stretch / longest


def seconds_to_open(page: Any, name: str) -> float:
    start = time.perf_counter()
    page.get_by_label("Run", exact=True).select_option(label=name)
    page.locator(".caption-line", has_text=name).wait_for()
    page.evaluate(PAINTED)
    return time.perf_counter() - start


def main() -> None:
    executable = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if executable is None:
        print("browser: not measured, as chromium is not on PATH")
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for seed in range(SAVED_RUNS + 1):
            run(
                {"model": "swarm", "seed": seed},
                folder / f"run-{seed}",
                report=False,
                progress=False,
            )
        with serving(folder, cwd=folder) as (address, _), chromium(executable) as browser:
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(address)
            page.locator("canvas[data-step='500']").wait_for()
            cold = time.perf_counter() - start
            opening = [seconds_to_open(page, f"run-{n + 1}") for n in range(SAVED_RUNS)]
            print(
                f"browser: a saved run of 500 steps and 100 agents opens in "
                f"{statistics.median(opening):.2f} s (target {OPEN_TARGET:g}); "
                f"{cold:.1f} s with the page's first load"
            )
            press(page, "Swarm")
            for agents, width, steps, target in WORLDS:
                mean, slowest = frame_rates(page, agents, width, steps)
                print(
                    f"browser: {agents:,} agents in width {width} play {steps} steps at {mean:.1f} "
                    f"frames a second (target {target}, speed set to 20); the slowest {STRETCH} "
                    f"frames at {slowest:.1f}"
                )


if __name__ == "__main__":
    main()
