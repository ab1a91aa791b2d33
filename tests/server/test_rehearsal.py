"""A pack that would fail in mid-run is refused by the page before any call."""

from tests.configs.test_templates import NEAREST, swarm
from tests.server.tabs import notice


def test_the_browser_rehearses_too(open_tab):
    tab = open_tab({"llm": {"backend": "scripted"}, **swarm(NEAREST)})
    assert notice(tab, "no neighbours")
