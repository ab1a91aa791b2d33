import json

import pytest

from coopsim.server.tab import Tab
from coopsim.server.workspace import Workspace


@pytest.fixture
def open_tab(tmp_path):
    """Opens a tab on a new server's workspace, or beside another tab."""
    opened = {}

    def open_tab(config=None, *, folder=None, beside=None):
        path = tmp_path / "study.yaml"
        if config:
            path.write_text(json.dumps({"model": "swarm", "seed": 1} | config))
        workspace = opened.get(beside) or Workspace(
            folder, config and str(path), {}, tmp_path / "out"
        )
        tab = Tab(workspace)
        opened[tab] = workspace
        return tab

    yield open_tab
    for tab in opened:
        tab.close()
        tab.run(print, lambda: True)
    for workspace in opened.values():
        workspace.close()
