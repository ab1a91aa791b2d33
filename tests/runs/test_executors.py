"""Who may run a sweep at once, and what becomes of its workers. No Ray process is started here."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import pytest

from coopsim import InputError, RunStopped, load_run, run
from coopsim.configs.study.plan import load_study
from coopsim.runs.progress import Tracker
from coopsim.runs.sweep.local_workers import SweepWork
from tests.calling import coopsim, run_arguments, swarm, wait_until
from tests.needs import need_module
from tests.servers import default_reply

QUIET = {"report": False, "progress": False}


@pytest.mark.parametrize(
    ("first", "second", "calls"),
    [
        (None, "1/2", 40),
        ("1/2", None, 20),
        ("1/2", "1/2", 20),
        ("2/2", "0/2", 20),
        ("1/2", "2/4", 20),
    ],
)
def test_overlapping_parts_of_a_sweep_do_not_run_at_once(server, out, first, second, calls):
    config, released = swarm(server.llm(), trials=4, budget={"calls": 40}), threading.Event()
    server.reply = lambda body: released.wait(100) and default_reply(body)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, config, out, shard=first, **QUIET)
        try:
            wait_until(lambda: server.calls)
            with pytest.raises(InputError, match=r"being written by process.*different shards"):
                run(config, out, shard=second, **QUIET)
        finally:
            released.set()
        assert isinstance(running.exception(), RunStopped)
    assert len(server.calls) == calls


def test_sigterm_to_the_whole_process_group_is_an_orderly_stop(out):
    arguments = run_arguments(swarm(None, steps=10**8, trials=3), out)
    command = [sys.executable, "-m", "coopsim", *map(str, arguments), "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_until(lambda: len(list(out.glob("runs/*/calls.sqlite"))) == 2)
            os.killpg(process.pid, signal.SIGTERM)
            said = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()
    assert (process.returncode, "memory" in said) == (3, False)
    assert [each.status for each in load_run(out).runs] == ["stopped"] * 2


@pytest.mark.parametrize("address", [None, "", " ", "local"])
def test_ray_without_a_cluster_is_the_local_executor(out, monkeypatch, address):
    stand_in = mock.Mock(**{"is_initialized.return_value": False})
    monkeypatch.setitem(sys.modules, "ray", stand_in)
    monkeypatch.setitem(sys.modules, "coopsim.runs.sweep.ray_workers", None)  # cannot be imported
    if address is not None:
        monkeypatch.setenv("RAY_ADDRESS", address)
    arguments = run_arguments(swarm(None, trials=2), out)
    outcome = coopsim(*arguments, "--executor", "ray", "--workers", "1")
    assert (outcome.status, load_run(out).status) == (0, "complete")
    assert "on this machine without Ray" in outcome.err
    assert "on this machine without Ray" in load_run(out).manifest["notes"][0]
    assert stand_in.mock_calls == [mock.call.is_initialized()]


@pytest.mark.parametrize(("kills", "ending"), [(2, "None"), (3, "its Ray worker was lost 3 times")])
def test_a_worker_that_ray_kills_for_memory_is_replaced(out, monkeypatch, kills, ending):
    need_module("ray")
    from ray import exceptions

    from coopsim.runs.sweep import ray_workers

    endings = [*[exceptions.OutOfMemoryError("low on memory")] * kills, ("trial-1", None)]

    def hire(*arguments):
        calls = {
            "ready.remote": mock.Mock,
            "run.remote": lambda *_: mock.Mock(side_effect=[endings.pop(0)]),
        }
        return mock.Mock(**calls)

    stand_in = SimpleNamespace(
        cluster_resources=lambda: {"CPU": 1},
        remote=lambda worker: mock.Mock(**{"options.return_value.remote": hire}),
        wait=lambda awaited, timeout: (awaited, []),
        get=lambda result: result(),
        kill=mock.Mock(),
        exceptions=exceptions,
    )
    monkeypatch.setattr(ray_workers, "ray", stand_in)
    runs, host = list(load_study(swarm(None)).runs()), mock.Mock()
    work = SweepWork(runs, out, None, threading.Event(), Tracker("", 1), None, None)
    [(name, error)] = ray_workers._run_group(runs, work, host)
    assert (name, str(error), stand_in.kill.call_count) == ("trial-1", ending, kills + 1)
    assert host.call.remote.call_args_list.count(mock.call("write_off", "trial-1")) == kills
