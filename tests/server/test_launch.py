import socket
import sys

import pytest

from coopsim import InputError
from coopsim.server.launch import serve
from tests.needs import need_module

PLAIN = {"config": None, "overrides": {}, "out": None, "open_browser": False}


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "solara", None)
    with pytest.raises(InputError, match=r'pip install "\.\[server\]"'):
        serve(None, **PLAIN)


def test_a_busy_port_is_one_line():
    need_module("solara")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port} is in use"):
            serve(None, port=port, **PLAIN)


def test_settings_too_large_to_draw_are_refused_at_the_start():
    need_module("solara")
    with pytest.raises(InputError, match="limit of 20,000"):
        serve(None, **PLAIN | {"overrides": {"n_agents": 50_000}})
