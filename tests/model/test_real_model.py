"""Both models, and every stage, driven by a real language model."""

import pytest

from coopsim import run
from tests.needs import SMALL_MODEL

pytestmark = pytest.mark.torch
LLM = {"backend": "transformers", "model": SMALL_MODEL}


def test_the_swarm(tmp_path):
    config = {"model": "swarm", "seed": 1, "n_agents": 2, "width": 60, "steps": 2}
    result = run(config | {"llm": LLM | {"max_tokens": 56}}, tmp_path, report=False)
    decisions = result.agent_vars.query("step > 0")
    assert set(decisions["status"]) <= {"ok", "truncated"}
    assert set(decisions["decided_by"]) == {"llm"}
    assert decisions["reasoning"].nunique() > 1
    assert result.calls["model"].str.startswith(f"{SMALL_MODEL}@").sum() == 4


def test_every_stage(tmp_path):
    config = {
        "model": "dyadic",
        "seed": 1,
        "games": {"S": [2], "T": [12]},
        "repetitions": 2,
        "bypass_after": 1,
        "max_attempts": 6,
        "llm": LLM | {"max_tokens": 16},
        "sweep": {"stage": ["simple", "double", "multi", "verified"]},
    }
    result = run(config, tmp_path, report=False)
    assert result.calls.groupby("stage")["role"].agg(set).to_dict() == {
        "simple": {"player"},
        "double": {"player", "extractor"},
        "multi": {"player", "extractor"},
        "verified": {"player", "verifier", "extractor"},
    }
    assert result.agent_vars.groupby("stage")["cooperated"].count().min() >= 1
    assert set(result.calls.query("role == 'verifier'")["reply"].str.strip()) <= {"good", "bad"}
