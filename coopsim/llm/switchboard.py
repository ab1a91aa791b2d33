"""The channels that the runs of a study share, so that each model is opened once."""

import threading
from collections.abc import Sequence
from typing import Any

from coopsim.configs.llm import IN_PROCESS_BACKENDS, LlmConfig
from coopsim.llm.backend import Backend
from coopsim.llm.channel import Channel, Retry
from coopsim.llm.journal import Journal
from coopsim.llm.limits import Limits


class Switchboard:
    """A given backend answers in place of every model."""

    def __init__(self, limits: Limits, backend: Backend | None = None, peers: int = 1) -> None:
        """`peers` switchboards, this one included, divide a server's concurrency between them."""
        self.limits, self._backend, self._peers = limits, backend, peers
        self._channels: dict[str, Channel] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled, it opens its own channels, and counts on from what had been spent."""
        return Switchboard, (self.limits, self._backend, self._peers)

    def __deepcopy__(self, memo: object) -> "Switchboard":
        """Copies of a model share its budget and its loaded weights."""
        return self

    def channel(self, llm: LlmConfig) -> Channel:
        connection = "given" if self._backend else llm.connection
        with self._lock:
            if connection not in self._channels:
                if llm.backend not in IN_PROCESS_BACKENDS:
                    own = max(1, llm.concurrency // self._peers)
                    llm = llm.model_copy(update={"concurrency": own})
                self._channels[connection] = Channel(llm, self.limits, self._backend)
            return self._channels[connection]

    def retries(self, journal: Journal) -> list[Retry]:
        """The calls of one run that are being tried again."""
        with self._lock:
            every = [each for c in self._channels.values() for each in c.retries.copy().items()]
        return [retry for job, retry in every if job.exchange.journal is journal]

    def close(self, keep: Sequence[LlmConfig] = ()) -> None:
        """Release every model but those to keep."""
        with self._lock:
            for connection in self._channels.keys() - {llm.connection for llm in keep}:
                self._channels.pop(connection).close()
