"""A tab's work, which outlasts its connection, so that a reload finds it again."""

import secrets
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coopsim.server.notices import Notices

if TYPE_CHECKING:
    from coopsim.server.playback import Playback

MOST_KEPT = 8


@dataclass
class Desk:
    notices: Notices
    players: "dict[str, Playback]" = field(default_factory=dict)  # by page
    token: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def holds_work(self) -> bool:
        return any(player.unsaved for player in self.players.values())

    def pause(self) -> None:
        for player in self.players.values():
            player.pause()

    def close(self) -> None:
        for player in self.players.values():
            player.close()


class Desks:
    """The desks of the tabs that closed most recently. All are paused."""

    def __init__(self) -> None:
        self._kept: dict[str, Desk] = {}
        self._lock = threading.Lock()

    def keep(self, desk: Desk) -> None:
        desk.pause()
        desk.notices.wake = lambda: None
        with self._lock:
            if len(self._kept) >= MOST_KEPT:
                oldest = min(self._kept.values(), key=lambda each: each.holds_work)
                self._kept.pop(oldest.token).close()
            self._kept[desk.token] = desk

    def take(self, token: str) -> Desk | None:
        with self._lock:
            return self._kept.pop(token, None)
