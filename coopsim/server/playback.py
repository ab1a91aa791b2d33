"""What the live and the saved pages share: a place in time, a selection, and the stage."""

import math
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from coopsim.errors import InputError
from coopsim.server.model_view import ModelView
from coopsim.server.notices import Notices, explain
from coopsim.server.timeline import Timeline
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace

SPEEDS = (1, 3, 10, 20, 60)  # steps a second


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
        return str(self.sources[0].config["model"]) if self.sources else self.workspace.config.model

    @property
    def page(self) -> ModelView:
        return self.workspace.views[self.kind]

    @property
    def speed(self) -> int:
        return self._speed or self.page.usual_speed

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
        page, waiting = self.page, f"Drawing the animation of {folder.name}…"

        def export() -> None:
            with self.notices.catching():
                path = self.workspace.new_path(folder.resolve().name, suffix)
                try:
                    remark = page.animate(folder, path)
                except BaseException:
                    path.unlink()
                    raise
                finally:
                    self.notices.dismiss(waiting)
                self.notices.post(f"The animation is in {path}{remark}.")

        self.notices.post(waiting)
        self.workspace.start(export)

    def stage(self) -> View:
        """The pictures, the inspector and the transport bar. Made anew only on a change."""
        sources, step = self.sources, self.shown_step
        state = [(source, source.last_step) for source in sources]
        key = (state, step, self.selected, self._opened, self._links, self.page.outside_state())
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
            "unit": self.page.unit,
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
        panels = [
            self.page.panel(source, own, links=self._links)
            | {"step": own, "decided_by": source.decided_by, "notes": source.notes}
            for source, own in zip(sources, steps, strict=True)
        ]
        stage = {"kind": self.kind, "panels": panels, "animated": self.page.animated}
        stage |= self.page.around_panels(sources)
        return {"stage": stage, "inspector": self._inspect(sources, steps)}

    def _inspect(self, sources: list[Timeline], steps: list[int]) -> View | None:
        if self.selected is None or not 0 <= self.selected[0] < len(sources):
            return None
        panel, item = self.selected
        found = self.page.inspect(sources[panel], steps[panel], item, self._opened)
        return found and {"panel": panel} | found
