"""What the live and the saved pages share: a place in time, a selection, and the stage."""

import math
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from coopsim.errors import InputError
from coopsim.runs.folder.loading import load_run
from coopsim.runs.swarm.animate import MAX_GIF_FRAMES, export_animation
from coopsim.server.dyadic.inspector import game_view
from coopsim.server.dyadic.panel import SCALE, dyadic_panel, reference_maps
from coopsim.server.notices import Notices, explain
from coopsim.server.swarm.inspector import agent_view
from coopsim.server.swarm.panel import swarm_charts, swarm_panel
from coopsim.server.timeline import Timeline, rows_per_step
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace

SPEEDS = (1, 3, 10, 20, 60)  # steps a second
_USUAL_SPEED = {"swarm": 20, "dyadic": 3}


class Playback(ABC):
    commands: ClassVar[tuple[str, ...]] = (
        *("play", "pause", "step", "reset", "seek", "set_speed"),
        *("select", "open_answer", "show_links", "export"),
    )

    def __init__(self, workspace: Workspace, notices: Notices) -> None:
        self.workspace, self.notices = workspace, notices
        self.cursor: int | None = None  # None follows the latest step
        self.selected: tuple[int, int] | None = None  # a panel, and an agent or a game in it
        self._speed: int | None = None
        self._opened: int | None = None
        self._links = False
        self._next_frame: float | None = None  # set while past steps are played back
        self._staged: tuple[object, View] = (None, {})

    @property
    @abstractmethod
    def sources(self) -> list[Timeline]: ...

    @abstractmethod
    def view(self) -> View: ...

    @property
    def kind(self) -> str:
        return str(self.sources[0].config["model"]) if self.sources else "swarm"

    @property
    def speed(self) -> int:
        return self._speed or _USUAL_SPEED[self.kind]

    @property
    def last_step(self) -> int:
        return max([0, *(source.last_step for source in self.sources)])

    @property
    def shown_step(self) -> int:
        return self.last_step if self.cursor is None else min(self.cursor, self.last_step)

    @property
    def playing(self) -> bool:
        return self._next_frame is not None

    def play(self) -> None:
        if self.shown_step == self.last_step:
            self.cursor = 0
        self._next_frame = time.monotonic() + 1 / self.speed

    def pause(self) -> None:
        self._next_frame = None

    def step(self) -> None:
        self.seek(self.shown_step + 1)

    def reset(self) -> None:
        self.seek(0)

    def seek(self, step: int) -> None:
        self.pause()
        self.cursor = None if step >= self.last_step else max(int(step), 0)

    def set_speed(self, speed: int) -> None:
        if speed not in SPEEDS:
            raise InputError(f"speed: choose from {SPEEDS}")
        self._speed = speed

    def select(self, panel: int = 0, item: int | None = None) -> None:
        self.selected, self._opened = None if item is None else (int(panel), int(item)), None

    def open_answer(self, repetition: int) -> None:
        self._opened = None if repetition == self._opened else repetition

    def show_links(self, shown: bool) -> None:
        self._links = bool(shown)

    def close(self) -> None:
        self.pause()

    def seconds_to_next_frame(self) -> float:
        return math.inf if self._next_frame is None else self._next_frame - time.monotonic()

    def tick(self) -> None:
        if self._next_frame is not None and self.seconds_to_next_frame() <= 0:
            self._next_frame = max(self._next_frame + 1 / self.speed, time.monotonic())
            self.cursor = self.shown_step + 1
            if self.cursor >= self.last_step:
                self.cursor = self._next_frame = None

    def animate(self, folder: Path, suffix: str) -> None:
        """Export aside, since it takes some seconds."""
        if suffix not in (".gif", ".mp4"):
            raise InputError("an animation is a .gif or an .mp4")
        waiting = f"Drawing the animation of {folder.name}…"

        def export() -> None:
            with self.notices.catching():
                path = self.workspace.new_path(folder.resolve().name, suffix)
                try:
                    frames = len(load_run(folder).model_vars)
                    every = max(1, -(-frames // MAX_GIF_FRAMES)) if suffix == ".gif" else 1
                    export_animation(folder, path, every=every)
                except BaseException:
                    path.unlink()
                    raise
                finally:
                    self.notices.dismiss(waiting)
                thinned = f", with one step in {every}" if every > 1 else ""
                self.notices.post(f"The animation is in {path}{thinned}.")

        self.notices.post(waiting)
        self.workspace.start(export)

    def stage(self) -> View:
        """The pictures, the inspector and the transport bar. Made anew only on a change."""
        sources, step = self.sources, self.shown_step
        if self.kind == "dyadic":
            self.workspace.humans.look_for()
        state = [(source, source.last_step) for source in sources]
        key = (state, step, self.selected, self._opened, self._links, self.workspace.humans.absence)
        if key != self._staged[0]:
            try:
                self._staged = key, self._draw(sources, step)
            except Exception as error:
                self._staged = key, {"stage": {"empty": explain(error)}, "inspector": None}
        transport = {
            "playing": self.playing,
            "step": step,
            "last": self.last_step,
            "final": max([0, *(source.final_step for source in sources)]),
            "unit": "Step" if self.kind == "swarm" else "Round",
            "speed": self.speed,
            "speeds": SPEEDS,
            "links": self._links,
        }
        return self._staged[1] | {"transport": transport}

    def _draw(self, sources: list[Timeline], step: int) -> View:
        if not sources or min(source.last_step for source in sources) < 0:
            empty = "No step of this run has been written yet." if sources else ""
            return {"stage": {"empty": empty}, "inspector": None}
        steps = [min(step, source.last_step) for source in sources]
        humans, swarm = self.workspace.humans, self.kind == "swarm"
        panels = [
            (
                swarm_panel(source, own, links=self._links)
                if swarm
                else dyadic_panel(source, own, humans)
            )
            | {"step": own, "decided_by": source.decided_by, "notes": source.notes}
            for source, own in zip(sources, steps, strict=True)
        ]
        stage: View = {"kind": self.kind, "panels": panels}
        if swarm:
            stage["charts"] = swarm_charts(sources)
        else:
            stage |= {"references": reference_maps(sources, humans), "scale": SCALE}
        return {"stage": stage, "inspector": self._inspect(sources, steps)}

    def _inspect(self, sources: list[Timeline], steps: list[int]) -> View | None:
        if self.selected is None or not 0 <= self.selected[0] < len(sources):
            return None
        panel, item = self.selected
        source, step, rows = sources[panel], steps[panel], rows_per_step(sources[panel].config)
        if self.kind == "swarm" and 1 <= item <= rows:
            return {"panel": panel} | agent_view(source, step, item)
        if self.kind == "dyadic" and 0 <= item < rows // 2:
            humans = self.workspace.humans
            return {"panel": panel} | game_view(source, step, item, self._opened, humans)
        return None
