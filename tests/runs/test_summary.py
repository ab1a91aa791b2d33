import numpy as np
import pandas as pd
import pytest
from pytest import approx

import coopsim
from coopsim.errors import InputError
from coopsim.runs.sweep.summary import write_summary

QUIET = {"report": False, "progress": False, "workers": 1}


def test_a_row_for_every_planned_run_and_shards_merge(tmp_path):
    config = {"model": "swarm", "seed": 3, "n_agents": 5, "steps": 3, "trials": 2}
    config |= {"llm": {"backend": "scripted"}, "sweep": {"payoffs.S": [-2, -1]}}
    coopsim.run(config, tmp_path, shard="1/2", **QUIET)
    half = pd.read_csv(write_summary(tmp_path))
    assert half.status.value_counts().to_dict() == {"complete": 2, "not started": 2}
    assert half.cooperation_rate.notna().tolist() == (half.status == "complete").tolist()
    sweep = coopsim.run(config, tmp_path, shard="2/2", **QUIET)
    rows = pd.read_csv(write_summary(tmp_path), index_col="run")
    for run in sweep.runs:
        row, agents = rows.loc[run.path.name], run.agent_vars.query("step > 0")
        assert (row["payoffs.S"], row.trial, row.seed) == (
            *run.parameters.values(),
            run.config["seed"],
        )
        assert row.cooperation_rate == approx((agents.strategy == "C").mean())
        assert row.mean_neighbors == approx(agents.neighbors.mean())
        assert (row.calls, row.input_tokens) == (15, run.calls.input_tokens.sum())


def test_dyadic_measures(tmp_path, published):
    config = {"model": "dyadic", "repetitions": 2, "sweep": {"population": ["envious", "trustful"]}}
    coopsim.run(config, tmp_path, **QUIET)
    rows = pd.read_csv(write_summary(tmp_path), index_col="population")
    assert rows.cooperation_rate.tolist() == approx([21 / 121, 1])
    assert rows.r_human.tolist() == approx([0.856, np.nan], abs=5e-4, nan_ok=True)


def test_a_single_run_has_no_summary(tmp_path):
    coopsim.run({"model": "swarm", "steps": 1}, tmp_path, **QUIET)
    with pytest.raises(InputError, match="only a sweep"):
        write_summary(tmp_path)
