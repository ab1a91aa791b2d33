"""A live model, stepped on a thread of its own so that the page never waits for it."""

import math
import shlex
import threading
import time
from collections.abc import Callable
from pathlib import Path

from coopsim.agents.roster import default_rule_notes
from coopsim.configs.models.shared import RunConfig
from coopsim.llm.client import Client, Interrupted
from coopsim.llm.journal import Journal
from coopsim.model.preflight import check_new_run
from coopsim.runs.execute import policy_digests
from coopsim.runs.folder.saving import CONFIG, Recording, save_run
from coopsim.server.notices import Notices, explain
from coopsim.server.timeline import LiveTimeline
from coopsim.server.workspace import Workspace

_SECONDS_BETWEEN_WRITES = 3.0


def resume_command(folder: Path) -> str:
    return shlex.join(["coopsim", "run", str(folder / CONFIG), "--out", str(folder)])


class Session:
    """One that calls a backend is recorded in a run folder from its first call on."""

    def __init__(self, config: RunConfig, workspace: Workspace, notices: Notices) -> None:
        policy_digests(config)  # a policy that cannot be imported is refused now
        check_new_run(config)
        self._client = Client(config, Journal(), workspace.switchboard)
        self.model = config.kind.model.from_config(config, self._client)
        self.source = LiveTimeline(self.model, default_rule_notes(config))
        self.steps_per_second = math.inf
        self.started = self.stepping = False
        self.error: str | None = None
        self.recording: Recording | None = None
        self._workspace, self._notices = workspace, notices
        self._changed = threading.Condition()
        self._wanted: float = 0  # steps still to take
        self._errands: list[Callable[[], None]] = []
        self._closed = self._unwritten = False
        self._due = self._next_write = 0.0
        workspace.start(self._work)

    @property
    def playing(self) -> bool:
        return self._wanted > 0

    @property
    def progress(self) -> tuple[int, int]:
        return self._client.decided, self._client.deciding

    def take(self, steps: float) -> None:
        with self._changed:
            if self.source.last_step < self.source.final_step:
                self._wanted, self.error, self.started = self._wanted + steps, None, True
                self._changed.notify()

    def pause(self) -> None:
        """No new call starts. Those in flight are paid for, so they still reach the journal."""
        with self._changed:
            self._wanted = 0
            self._client.stop.set()
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.pause()

    def save(self, then: Callable[[Path], None]) -> None:
        """Pause, and pass `then` the folder once it holds the session."""

        def errand() -> None:
            if self.recording:
                self._write()
                return then(self.recording.folder)
            folder = save_run(self.model, self._workspace.new_path(self.model.kind))
            self._workspace.catalogue.add_session(folder, self.model.kind)
            return then(folder)

        with self._changed:
            self._errands.append(errand)
            self.pause()

    def _work(self) -> None:
        while job := self._next_job():
            with self._notices.catching():
                job()
            self._notices.wake()
        if self.recording:
            with self._notices.catching():
                try:
                    self._write()
                finally:
                    self.recording.close()
                    print(f"The session is saved in {self.recording.folder}", flush=True)

    def _next_job(self) -> Callable[[], None] | None:
        with self._changed:
            while not self._errands:
                if self._closed:
                    return None
                if self._unwritten and (not self._wanted or time.monotonic() > self._next_write):
                    return self._write
                early = self._due - time.monotonic()
                if self._wanted and early <= 0:
                    self._client.stop.clear()
                    self.stepping = True
                    return self._step
                self._changed.wait(early if self._wanted else None)
            return self._errands.pop(0)

    def _step(self) -> None:
        self._due = time.monotonic() + 1 / self.steps_per_second
        try:
            if self.model.config.roles and self.recording is None:
                self._start_recording()
            self.model.step()
            with self._changed:
                self._wanted = max(self._wanted - 1, 0) if self.model.running else 0
                self.source.last_step = self.model.steps
        except Interrupted:
            pass
        except Exception as error:
            self.error = explain(error)
            self.pause()
        finally:
            self.stepping, self._unwritten = False, self.recording is not None

    def _write(self) -> None:
        assert self.recording is not None
        began, self._unwritten = time.monotonic(), self.playing
        self._next_write = began + _SECONDS_BETWEEN_WRITES
        self.recording.write(running=self._unwritten, message=self.error)
        # Whole tables are written, so a long session writes them less often.
        self._next_write += 10 * (time.monotonic() - began)

    def _start_recording(self) -> None:
        recording = Recording(self.model, self._workspace.new_path(self.model.kind))
        recording.take_over_journal()
        self.recording = recording
        recording.write(running=True)
        self._workspace.catalogue.add_session(recording.folder, self.model.kind)
