"""The models of one process take turns with torch and transformers.

While transformers builds a model, it changes torch's default type and stops tying weights, for
every thread. Another model that loads or computes just then would come out wrong.
"""

import threading
from collections.abc import Iterator

TURN = threading.RLock()


def in_turns(positions: Iterator[int]) -> Iterator[int]:
    """Work toward each position in a turn of its own."""
    while True:
        with TURN:
            position = next(positions, None)
        if position is None:
            return
        yield position
