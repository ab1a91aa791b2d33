import signal

import pytest

from coopsim.runs import progress


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_twice_at_once_drops_no_calls(number, monkeypatch):
    """As from `timeout`, which signals the process and then its group."""
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.stoppable() as stop:
        for now in (100.0, 100.01):  # noqa: B007
            signal.raise_signal(number)
        assert stop.is_set()
        now = 101.0
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(number)
