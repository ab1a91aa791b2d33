"""What an engine runs: one prompt, and whatever is to be made of the model's output."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


class Blocked(NamedTuple):
    """In these layers, no later token may attend to these positions."""

    positions: tuple[int, ...]
    layers: range


class Job:
    """By itself, one forward pass. Subclasses read its logits, and may go on."""

    def __init__(
        self,
        prompt: list[int],
        *,
        max_tokens: int = 1,
        blocked: Blocked | None = None,
        watched: bool = False,
    ) -> None:
        self.prompt = prompt
        self.max_tokens = max_tokens
        self.blocked = blocked if blocked and blocked.positions and blocked.layers else None
        self.watched = watched
        self.attention: Vector | None = None
        """If watched: from the last prompt token to each token, by layer, averaged over heads."""
        self.cached_tokens = 0

    @property
    def unblocked_start(self) -> list[int]:
        """The tokens whose states are what they would be with nothing blocked."""
        return self.prompt[: min(self.blocked.positions) + 1] if self.blocked else self.prompt

    def advance(self, logits: Vector) -> list[int]:
        """The tokens to append, given the next one's logits. None of them ends the job."""
        return []


class Engine(Protocol):
    def run(self, jobs: Sequence[Job]) -> Iterator[int]:
        """Yield each job's position as it ends."""
