import json
import sys

import pytest

from coopsim import InputError, SwarmModel, run
from coopsim.runs.folder.saving import Recording
from coopsim.server.workspace import Workspace
from tests.server.tabs import stats, tell, until

QUIET = {"report": False, "progress": False, "workers": 1}
SWARM = {"model": "swarm", "n_agents": 20, "steps": 8, "width": 150, "seed": 1}


def test_a_sweep_opens_on_two_conditions_that_play_together(open_tab, tmp_path):
    sweep = run(SWARM | {"trials": 2, "sweep": {"steps": [8, 4]}}, tmp_path / "sweep", **QUIET)
    tab = open_tab(folder=sweep.path)
    library = tab.view()["library"]
    assert len(library["runs"]) == 4
    assert [each["label"] for each in library["chosen"]] == ["steps 8, trial 1", "steps 4, trial 1"]
    view = tell(tab, "seek", step=6)
    assert [panel["step"] for panel in view["stage"]["panels"]] == [6, 4]
    rows = sweep.agent_vars.query("trial == 1 and steps == 8 and step == 6")
    assert stats(view)["defectors"] == str((rows["strategy"] == "D").sum())
    assert tell(tab, "play")["transport"]["playing"]
    until(lambda: not tab.view()["transport"]["playing"])
    assert tab.view()["transport"]["step"] == 8
    assert len(tell(tab, "choose", side=1, key="")["stage"]["panels"]) == 1


def test_a_run_is_followed_while_it_is_written(open_tab, tmp_path):
    model = SwarmModel(n_agents=3, seed=1)
    recording = Recording(model, tmp_path / "runs" / "growing")
    tab = open_tab(folder=tmp_path / "runs")
    assert "No step" in tab.view()["stage"]["empty"]
    for step in (1, 2):
        model.step()
        recording.write(running=True)
        until(lambda step=step: tab.view()["transport"]["step"] == step)
    score = tell(tab, "select", item=3)["inspector"]["facts"][0][1]
    assert float(score.replace("−", "-")) == round(model.scores[2], 2)
    recording.close()


def test_only_runs_in_the_given_folder_open(open_tab, tmp_path):
    run(SWARM, tmp_path / "given" / "one", **QUIET)
    private = run(SWARM | {"n_agents": 2}, tmp_path / "private", **QUIET).path
    tab = open_tab(folder=tmp_path / "given")
    view = tell(tab, "choose", side=0, key=str(private))
    assert "not in the folder" in view["notices"][0]["text"]
    assert [each["label"] for each in view["library"]["chosen"]] == ["one"]


def test_opening_a_run_imports_no_policy(open_tab, tmp_path):
    (tmp_path / "saved_policy.py").write_text(
        "from coopsim import Decision, Policy\n"
        "class Mean(Policy):\n"
        "    def decide(self, seen): return Decision('D', reasoning='always')\n"
    )
    (tmp_path / "mean.yaml").write_text(json.dumps({"name": "mean", "policy": "saved_policy:Mean"}))
    run(SWARM | {"population": str(tmp_path / "mean.yaml")}, tmp_path / "run", **QUIET)
    del sys.modules["saved_policy"]
    tab = open_tab(folder=tmp_path)
    tab.view()
    agent = tell(tab, "select", item=1)["inspector"]
    assert [each["text"] for each in agent["reasonings"]] == ["always"] * 8
    assert agent["calls"][0]["turns"][0]["role"] == "observation"
    assert "saved_policy" not in sys.modules


def test_a_damaged_run_is_named_and_the_others_open(open_tab, tmp_path):
    for name in "abc":
        run(SWARM, tmp_path / name, **QUIET)
    (tmp_path / "a" / "agents.parquet").write_text("torn")
    (tmp_path / "b" / "manifest.json").write_text("{")
    tab = open_tab(folder=tmp_path)
    view = tab.view()
    assert "agents.parquet: cannot be read" in view["stage"]["empty"]
    assert "damaged" in view["library"]["problems"][0]
    assert tell(tab, "choose", side=0, key=view["library"]["runs"][1]["key"])["stage"]["panels"]


def test_a_missing_folder_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        Workspace(tmp_path / "nowhere")
