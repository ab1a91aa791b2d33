"""One browser tab. A single thread takes its commands in turn and sends it what has changed."""

import queue
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from coopsim.errors import InputError
from coopsim.kinds import KINDS
from coopsim.server.live import LivePlayback
from coopsim.server.notices import Notices
from coopsim.server.playback import Playback
from coopsim.server.saved import SavedPlayback
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace

_LONGEST_WAIT = 0.2  # progress and spend are looked at this often


class Tab:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._inbox: queue.SimpleQueue[Mapping[str, Any] | None] = queue.SimpleQueue()
        self.notices = Notices(lambda: self._inbox.put(None))
        self._players: dict[str, Playback] = {}
        self._titles = {name: KINDS[name].title for name in workspace.views}
        self._titles["saved"] = "Saved runs"
        self._sent: View = {}
        self._drawn = self._closed = False
        self._has_ffmpeg = shutil.which("ffmpeg") is not None
        for note in workspace.notes:
            self.notices.post(note)
        self.page = "saved"
        if workspace.configured or not (workspace.folder and workspace.catalogue.entries()):
            with self.notices.catching():
                self.open(workspace.config.model)

    @property
    def player(self) -> Playback:
        if self.page not in self._players:
            self._players[self.page] = SavedPlayback(self._workspace, self.notices)
        return self._players[self.page]

    def open(self, page: str) -> None:
        if page not in self._titles:
            raise InputError(f"there is no page called {page}")
        if page != "saved" and page not in self._players:
            self._players[page] = LivePlayback(self._workspace, self.notices, page)
        self._pause()  # nothing is spent out of sight
        self.page = page

    def _pause(self) -> None:
        for player in self._players.values():
            player.pause()

    def handle(self, message: Mapping[str, Any]) -> None:
        """A message is {"do": a command, and its arguments by name}."""
        with self.notices.catching():
            arguments = dict(message)
            command = arguments.pop("do")
            if command == "hello":
                self._sent, self._drawn = {}, True
            elif command == "drawn":
                self._drawn = True
            elif command == "open":
                self.open(**arguments)
            elif command == "dismiss":
                self.notices.dismiss(**arguments)
            elif command in self.player.commands:
                getattr(self.player, command)(**arguments)

    def view(self) -> View:
        view: View = {"page": self.page, "titles": self._titles, "mp4": self._has_ffmpeg}
        view["spend"] = self._workspace.spend()
        with self.notices.catching():
            self.player.tick()
            view |= self.player.view()
        return view | {"notices": self.notices.shown}

    def receive(self, message: Mapping[str, Any]) -> None:
        self._inbox.put(message)

    def close(self) -> None:
        self._closed = True
        self._inbox.put(None)

    def run(self, send: Callable[[View], None], connected: Callable[[], bool]) -> None:
        """A view is sent only once the last is drawn, so a slow browser skips steps, not lags."""
        try:
            while not (self._closed or self._workspace.closing.is_set()):
                self._take_messages()
                if not connected():
                    self._pause()
                    self._sent, self._drawn = {}, True
                elif self._drawn:
                    view = self.view()
                    changes = {k: v for k, v in view.items() if self._sent.get(k, ...) != v}
                    if changes:
                        self._sent, self._drawn = view, False
                        send(changes)
        finally:
            for player in self._players.values():
                player.close()

    def _take_messages(self) -> None:
        wait = (
            min(self.player.seconds_to_next_frame(), _LONGEST_WAIT)
            if self._drawn
            else _LONGEST_WAIT
        )
        with suppress(queue.Empty):
            message = self._inbox.get(timeout=max(wait, 0))
            while True:
                if message is not None:
                    self.handle(message)
                message = self._inbox.get_nowait()
