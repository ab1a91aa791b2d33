"""A model's live page: its settings, its session, and ways to keep them."""

import math
import shlex
from pathlib import Path
from typing import Any

from coopsim.configs.models.shared import RunConfig
from coopsim.configs.study.identity import experiment
from coopsim.errors import InputError
from coopsim.model.base import draw_seed
from coopsim.runs.folder.saving import save_config
from coopsim.server.form import Form
from coopsim.server.notices import Notices
from coopsim.server.playback import Playback
from coopsim.server.session import Session, resume_command
from coopsim.server.timeline import Timeline
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace


class LivePlayback(Playback):
    commands = (*Playback.commands, "set", "new_seed", "save", "save_settings")

    def __init__(self, workspace: Workspace, notices: Notices, model: str) -> None:
        super().__init__(workspace, notices)
        self.form = Form(workspace, model)
        self._config: RunConfig = self.form.config()  # the latest settings that were right
        self.session = Session(self._config, workspace, notices)
        self._fault = ""
        self._describe_settings()

    @property
    def sources(self) -> list[Timeline]:
        return [self.session.source]

    @property
    def playing(self) -> bool:
        return super().playing or self.session.playing

    def _at_the_front(self) -> bool:
        return self.shown_step == self.last_step < self.session.source.final_step

    def _take(self, steps: float) -> None:
        if self._fault and not self.session.started:
            return  # the model on show is not the one that the settings describe
        self.cursor, self.session.steps_per_second = None, self.speed
        self.session.take(steps)

    def play(self) -> None:
        self._take(math.inf) if self._at_the_front() else super().play()

    def step(self) -> None:
        if not self._at_the_front():
            super().step()
        elif not (self.session.playing and self.session.model.config.roles):
            self._take(1)

    def pause(self) -> None:
        super().pause()
        self.session.pause()

    def set_speed(self, speed: int) -> None:
        super().set_speed(speed)
        self.session.steps_per_second = speed

    def close(self) -> None:
        self.session.close()

    def set(self, key: str, value: Any) -> None:
        """A change applies at once before the first step, and otherwise at the next reset."""
        self.form.set(key, value)
        self._apply(restart=not self.session.started)

    def new_seed(self) -> None:
        self.set("seed", draw_seed())

    def reset(self) -> None:
        self.pause()
        self.form.find_personalities()
        self._apply(restart=True)

    def _apply(self, *, restart: bool) -> None:
        try:
            config, model = self.form.config(), self.session.model
            if restart:
                self._replace_session(Session(config, self.workspace, self.notices))
            elif experiment(config) == experiment(model.config):
                model.config = config  # such as a higher max_invalid_share, to go on with
            self._config, self._fault = config, ""
        except InputError as error:
            self._fault = str(error)
        self._describe_settings()

    def _replace_session(self, session: Session) -> None:
        old, self.session, self.cursor = self.session, session, None
        old.close()
        if old.recording:
            self._announce(old.recording.folder, old)

    def _describe_settings(self) -> None:
        self._settings = self.form.view() | {
            "fault": self._fault,
            "problems": self.form.problems,
            "counts": {} if self._fault else self._config.counts,
            "pending": self._config is not self.session.model.config,
        }

    def _announce(self, folder: Path, session: Session) -> None:
        if session.source.last_step == session.source.final_step:
            self.notices.post(
                f"Saved in {folder}. For its report:",
                command=shlex.join(["coopsim", "report", str(folder)]),
            )
        else:
            when = (
                "After a reset, this" if session.recording and session is self.session else "This"
            )
            text = f"Saved in {folder}. {when} takes it to its end:"
            self.notices.post(text, command=resume_command(folder))

    def save(self) -> None:
        self.pause()
        session = self.session
        session.save(lambda folder: self._announce(folder, session))

    def save_settings(self) -> None:
        if self._fault:
            raise InputError(f"Nothing was saved. {self._fault}")
        path = save_config(self._config, self.workspace.new_path(f"{self.kind}-settings", ".yaml"))
        command = shlex.join(["coopsim", "run", str(path)])
        self.notices.post(f"The settings are in {path}. To run them:", command=command)

    def export(self, suffix: str) -> None:
        self.pause()
        self.session.save(lambda folder: self.animate(folder, suffix))

    def view(self) -> View:
        session = self.session
        decided, deciding = session.progress
        calling = session.stepping and bool(session.model.config.roles)
        activity = {
            "calling": calling and session.playing,
            "landing": calling and not session.playing,
            "decided": decided,
            "deciding": deciding,
            "error": session.error,
            "folder": session.recording and str(session.recording.folder),
            "paid": bool(session.model.config.roles),
        }
        return self.stage() | {"settings": self._settings, "activity": activity, "library": None}
