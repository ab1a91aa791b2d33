"""Pricing a study, and capping it."""

import re

import pytest

from coopsim import load_run
from tests.calling import assert_same_tables, coopsim, dyadic, run_arguments, swarm
from tests.servers import completion, default_reply

PRICE = {"input": 2, "output": 10, "cached_input": 1}


def thinking_reply(body):
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}}
    usage |= {"completion_tokens": 1020, "completion_tokens_details": {"reasoning_tokens": 1000}}
    return completion(default_reply(body), usage=usage)


THINKING_USD = (40 * 2 + 60 * 1 + 1020 * 10) / 1e6


def test_a_cap_on_calls_counts_those_in_flight_and_those_of_earlier_sittings(server, tmp_path, out):
    server.delay = 0.05
    for cap, concurrency in ((7, 32), (7, 32), (18, 3)):
        config = swarm(server.llm(concurrency=concurrency), budget={"calls": cap})
        stopped = coopsim(*run_arguments(config, out))
        assert stopped.status == 3
        assert "budget.calls" in stopped.complaint
        assert len(server.calls) == len(load_run(out).calls) == cap

    config = swarm(server.llm(concurrency=5), budget={"calls": 30})
    assert coopsim(*run_arguments(config, out)).status == 0
    assert len(server.calls) == 30
    coopsim(*run_arguments(swarm(server.llm()), tmp_path / "unbroken"))
    assert_same_tables(out, tmp_path / "unbroken")


def test_a_cap_on_calls_covers_the_judge_and_every_run_of_a_sweep(server, out):
    config = dyadic(server.llm(), stage="verified", repetitions=4, trials=3, budget={"calls": 20})
    assert coopsim(*run_arguments(config, out)).status == 3
    assert len(server.calls) == len(load_run(out).calls) == 20


def test_the_spend_and_the_cap_include_thinking(server, out):
    server.reply, server.delay = thinking_reply, 0.05
    llm = server.llm(price=PRICE, max_tokens=1100, concurrency=32)
    stopped = coopsim(*run_arguments(swarm(llm, budget={"usd": 0.1}), out))
    assert stopped.status == 3
    assert "budget.usd" in stopped.complaint
    paid = len(server.answered) * THINKING_USD
    assert 0.07 < paid <= 0.1
    usage = load_run(out).manifest["usage"]
    assert usage["usd"] == pytest.approx(paid)
    assert usage["thinking_tokens"] == 50 * usage["output_tokens"] == 1000 * len(server.answered)

    assert coopsim(*run_arguments(swarm(llm, budget={"usd": 1}), out)).status == 0
    assert len(server.answered) == 30
    assert load_run(out).calls.usd.sum() == pytest.approx(30 * THINKING_USD)


def test_a_dollar_cap_holds_where_the_server_counts_no_tokens(server, out):
    server.reply = lambda body: completion(default_reply(body), usage=None)
    config = swarm(server.llm(price=PRICE), budget={"usd": 0.02})
    assert coopsim(*run_arguments(config, out)).status == 3
    calls = load_run(out).calls
    assert calls.estimated_usage.all()
    assert 0 < calls.usd.sum() <= 0.02


def test_a_dollar_cap_with_no_price_is_refused(server, out):
    outcome = coopsim(*run_arguments(swarm(server.llm(), budget={"usd": 5}), out))
    assert outcome.status == 2
    assert re.search("no price.*loopback.*llm.price", outcome.complaint)
    assert (server.calls, out.exists()) == ([], False)


def test_a_dry_run_shows_the_prompt_and_a_range_and_calls_nothing(server, out):
    llm = server.llm(price=PRICE, api_key_env="UNSET_LAB_KEY")
    outcome = coopsim(*run_arguments(dyadic(llm), out), "--dry-run")
    assert outcome.status == 0
    assert (server.calls, server.gets, out.exists()) == ([], [], False)
    low, high = map(float, re.search(r"Cost: +\$([\d.]+) to \$([\d.]+)", outcome.out).groups())

    def counted(body):  # English runs to about four characters a token
        size = sum(len(turn["content"]) for turn in body["messages"])
        return completion("A", usage={"prompt_tokens": size // 4, "completion_tokens": 6})

    server.reply = counted
    coopsim(*run_arguments(dyadic(server.llm(price=PRICE)), out))
    calls = load_run(out).calls
    assert any(prompt in outcome.out for prompt in calls.prompt)
    assert re.search(rf"Calls: +{len(calls)}\b", outcome.out)
    assert low <= calls.usd.sum() <= high
