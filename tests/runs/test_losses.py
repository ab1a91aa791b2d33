"""A folder that has lost something is refused, and never paid for again in silence."""

import json
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from coopsim import InputError, RunStopped, load_run, replay, run
from coopsim.llm.backends.scripted import ScriptedBackend
from coopsim.runs import execute
from coopsim.runs.sweep.summary import write_summary
from tests.calling import (
    assert_same_tables,
    contents,
    coopsim,
    dyadic,
    run_arguments,
    swarm,
    wait_until,
)

QUIET = {"report": False, "progress": False}
SCRIPT = {"backend": "scripted"}


def stop_at(calls, config, out, **options):
    with pytest.raises(RunStopped, match="budget"):
        run(config | {"budget": {"calls": calls}}, out, **QUIET, **options)


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text()) | changes
    kept = {key: value for key, value in manifest.items() if key not in changes or value}
    (folder / "manifest.json").write_text(json.dumps(kept))


@pytest.mark.parametrize(("kept", "held"), [("an earlier copy", 25), ("zero bytes", 0), (None, 0)])
def test_an_older_journal_is_refused_and_its_lost_calls_stay_in_the_budget(server, out, kept, held):
    config, journal = swarm(server.llm(), steps=12), out / "calls.sqlite"
    stop_at(25, config, out)
    earlier = journal.read_bytes()
    stop_at(70, config, out)
    journal.write_bytes(earlier if held else b"") if kept else journal.unlink()
    before, arguments = contents(out), run_arguments(config | {"budget": {"calls": 100}}, out)
    refused = coopsim(*arguments)
    assert refused.status == 2
    assert f"holds {held} calls, and its manifest records 70" in refused.complaint
    assert (contents(out), len(server.calls)) == (before, 70)

    assert [coopsim(*arguments, "--accept-lost-calls").status, coopsim(*arguments).status] == [3, 3]
    assert len(server.calls) == 100
    stopped = load_run(out)
    assert stopped.model_vars["step"].max() == stopped.manifest["step"] == (held + 30) // 10
    assert stopped.manifest["lost"]["calls"] == 70 - held
    run(config, out, **QUIET)
    run(config, out.with_name("unbroken"), **QUIET)
    assert_same_tables(out, out.with_name("unbroken"))


def test_a_killed_run_whose_manifest_counts_no_calls_is_judged_by_its_steps(out):
    stop_at(25, swarm(SCRIPT), out)
    edit_manifest(out, status="running", usage={"calls": 0})
    (out / "calls.sqlite").write_bytes(b"")
    with pytest.raises(InputError, match="0 calls, enough for 0 of the 2 steps taken"):
        run(swarm(SCRIPT), out, **QUIET)


def test_the_manifest_counts_calls_within_a_step(out, monkeypatch):
    monkeypatch.setattr(execute, "_SECONDS_BETWEEN_WRITES", 0.01)
    counts = []

    def counted():
        return json.loads((out / "manifest.json").read_text())["usage"]["calls"]

    def reply(request):
        wait_until(lambda: counted() == len(counts))
        counts.append(counted())
        return "A"

    run(dyadic(SCRIPT, repetitions=4), out, backend=ScriptedBackend(reply), **QUIET)
    assert counts == [0, 1, 2, 3]


@pytest.mark.parametrize("remembers", ["each run", "its total, as the first release did"])
@pytest.mark.parametrize("gone", ["runs/trial-1", "runs"])
def test_a_sweep_that_lacks_a_runs_folder_is_refused(server, out, gone, remembers):
    config = swarm(server.llm(), trials=4)
    stop_at(70, config, out, workers=1)
    if remembers != "each run":
        edit_manifest(out, paid=None)
    shutil.rmtree(out / gone)
    before = contents(out)
    with pytest.raises(InputError, match=r"the sweep records (30|70).*--accept-lost-calls"):
        run(config, out, **QUIET)
    assert contents(out) == before
    stop_at(100, config, out, accept_lost_calls=True)
    stop_at(100, config, out)
    assert len(server.calls) == 100


def test_a_complete_runs_empty_journal_does_not_renew_a_sweeps_budget(server, out):
    config = swarm(server.llm(), trials=4)
    stop_at(70, config, out, workers=1)
    (out / "runs/trial-1/calls.sqlite").write_bytes(b"")
    with pytest.raises(InputError, match=r"trial-1/calls.sqlite holds 0 calls"):
        run(config, out, **QUIET)
    stop_at(100, config, out, accept_lost_calls=True)
    assert (len(server.calls), len(load_run(out).runs[0].agent_vars)) == (100, 40)


@pytest.mark.parametrize("trials", [(1, 1), (2, 2), (1, 2)])
@pytest.mark.parametrize("config", [swarm(SCRIPT), dyadic(SCRIPT, repetitions=30)])
def test_a_resume_that_diverges_changes_nothing(out, config, trials):
    stop_at(25, config | {"trials": trials[0]}, out, workers=1)
    with closing(sqlite3.connect(next(out.rglob("calls.sqlite")))) as journal, journal:
        first = "SELECT request FROM calls WHERE rowid = 1"
        journal.execute(f"UPDATE calls SET request = ({first}) WHERE rowid = 25")
    before = contents(out)
    with pytest.raises(InputError, match="the journal diverges"):
        run(config | {"trials": trials[1]}, out, **QUIET)
    assert contents(out) == before


@pytest.mark.parametrize(("trials", "lost"), [(1, "."), (2, "."), (2, "runs/trial-1")])
def test_a_lost_manifest_is_rebuilt_as_advised_and_no_call_is_paid_twice(server, out, trials, lost):
    config = swarm(server.llm(), trials=trials, seed=None)
    stop_at(30 * trials - 5, config, out, workers=1)
    (out / lost / "manifest.json").unlink()
    before, elsewhere = contents(out), ["--out", out.with_name("elsewhere")]
    for command in (run_arguments(config, out), ["run", out], ["export", out, *elsewhere]):
        refused = coopsim(*command)
        assert refused.status == 2
        assert refused.complaint.endswith(f": coopsim run {out} --accept-lost-calls")
    assert contents(out) == before
    stopped = coopsim("run", out, "--accept-lost-calls", "--no-report")
    assert (stopped.status, len(server.calls)) == (3, 30 * trials - 5)  # its budget still holds
    whole = run(config, out, **QUIET)
    assert len(server.calls) == 30 * trials
    assert "manifest.json was lost" in load_run(out / lost).manifest["notes"][-1]
    unbroken = run(config | {"seed": whole.config["seed"]}, out.with_name("unbroken"), **QUIET)
    assert whole.agent_vars.equals(unbroken.agent_vars)


def test_a_run_with_no_manifest_does_not_pass_for_one_that_never_started(out):
    run(swarm(SCRIPT, trials=2), out, **QUIET)
    (out / "runs/trial-2/manifest.json").unlink()
    (out / "config.yaml").unlink()
    assert pd.read_csv(write_summary(out))["status"].tolist() == ["complete", "damaged"]
    with pytest.raises(InputError, match="a new folder would pay for every call again"):
        replay(out, out.with_name("again"), **QUIET)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:900])


def drop_a_step(path):
    pd.read_parquet(path).query("step < 3").to_parquet(path)


@pytest.mark.parametrize("trials", [1, 2])
@pytest.mark.parametrize(("table", "damage"), [("agents", cut_short), ("model", drop_a_step)])
def test_a_damaged_table_is_refused_by_name_and_rebuilt(server, out, trials, table, damage):
    config = swarm(server.llm(), trials=trials)
    whole = run(config, out, **QUIET).agent_vars
    (out / "report.html").write_text("The good report")
    (out / ".report-files").write_text("report.html")
    damage(path := next(out.rglob(f"{table}.parquet")))
    before = contents(out)
    for command in (["report", out], ["replay", out, "--out", out.with_name("again")]):
        outcome = coopsim(*command)
        assert outcome.status == 2
        assert f"{path}: " in outcome.complaint
        assert "rebuild it from the journal" in outcome.complaint
    assert (contents(out), out.with_name("again").exists()) == (before, False)
    path.unlink()
    assert replay(out, out.with_name("again"), **QUIET).agent_vars.equals(whole)
    assert run(config, out, **QUIET).agent_vars.equals(whole)
    assert len(server.calls) == 30 * trials


def test_labels_that_a_python_policy_sees_make_another_experiment(tmp_path, monkeypatch):
    (tmp_path / "letter_a.py").write_text(
        "import coopsim\n"
        "class Policy(coopsim.Policy):\n"
        "    def decide(self, seen):\n"
        "        return coopsim.Decision('C' if seen.cooperate_label == 'A' else 'D')\n"
    )
    monkeypatch.chdir(tmp_path)
    config = dyadic(None, population="a", personalities={"a": {"policy": "letter_a:Policy"}})
    run(config, "run", **QUIET)
    with pytest.raises(InputError, match="another experiment: labels was balanced"):
        run(config | {"labels": "random"}, "run", **QUIET)
