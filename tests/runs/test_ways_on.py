"""A folder that cannot simply resume is refused with advice, and the advice works."""

import os

import pytest

from coopsim import load_run
from coopsim.configs.study.plan import load_study
from coopsim.runs import study
from tests.calling import coopsim, run_arguments, swarm


@pytest.mark.parametrize("trials", [1, 2])
def test_a_journal_that_a_copy_cut_short(trials, server, out):
    config = swarm(server.llm(concurrency=1), trials=trials)
    assert coopsim(*run_arguments(config | {"budget": {"calls": 25}}, out)).status == 3
    journal = max(out.rglob("calls.sqlite"), key=lambda path: path.stat().st_size)
    os.truncate(journal, 20_000)
    refused = coopsim(*run_arguments(config, out))
    assert (refused.status, len(server.calls)) == (2, 25)
    assert "move it away and add --accept-lost-calls" in refused.complaint
    journal.unlink()
    assert coopsim(*run_arguments(config, out), "--accept-lost-calls").status == 0
    assert len(load_run(out).calls) == 30 * trials


@pytest.mark.parametrize("trials", [1, 2])
def test_participants_that_edition_1_read_differently(trials, server, out, monkeypatch):
    table = out.with_name("people.csv")
    config = swarm(server.llm(), population=str(table), n_agents=2, trials=trials)
    table.write_text("id,x (0 to 100)\n1,0.45\n2,0.5\n")  # what it made of 45% and 50%
    with monkeypatch.context() as patch:
        patch.setattr(study, "load_study", lambda *given: load_study(*given).under(1))
        assert coopsim(*run_arguments(config | {"budget": {"calls": 3}}, out)).status == 3
    table.write_text("id,x (0 to 100)\n1,45%\n2,50%\n")
    assert "its folder in place of the config" in coopsim(*run_arguments(config, out)).complaint
    resumed = coopsim("run", out, "--out", out, "--set", "budget.calls=99", "--no-report")
    assert (resumed.status, len(server.calls)) == (0, 6 * trials)
