import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from coopsim import SwarmModel
from coopsim.analysis import (
    clusters,
    drift,
    dynamics_class,
    heading_counts,
    swarm_behavior,
    swarm_class,
    swarm_summary,
    trait_correlations,
)
from coopsim.analysis.statistics.traits import average_correlations
from coopsim.configs.study.plan import load_study


@pytest.mark.parametrize(
    ("mean", "volatility", "expected"),
    [
        (0.899, 0.045, "B"),
        (0.260, 0.108, "C"),
        (0.509, 0.096, "C"),
        (0.078, 0.046, "A"),
        (0.5, 0.05, "unclassified"),  # a hundred tossed coins
        (0.9, math.nan, "unclassified"),
    ],
)
def test_classes(mean, volatility, expected):
    assert swarm_class(mean, volatility) == expected


TIME = np.linspace(0, 1, 300)


@pytest.mark.parametrize("agents", [20, 100])
@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        pytest.param(0.85 + 0 * TIME, "B", id="coins at 0.85"),
        pytest.param(0.5 + 0 * TIME, "unclassified", id="coins at 0.5"),
        pytest.param(0.1 + 0 * TIME, "A", id="coins at 0.1"),
        pytest.param(np.where(TIME < 0.5, 0.9, 0.15), "unclassified", id="one collapse"),
        pytest.param(np.where(TIME < 0.85, 0.9, 0.1), "unclassified", id="a late collapse"),
        pytest.param(0.95 - 0.8 * TIME, "unclassified", id="a slow decline"),
        pytest.param(np.where(abs(TIME - 0.5) < 0.15, 0.2, 0.9), "unclassified", id="one dip"),
        pytest.param(0.5 + 0.3 * np.sin(8 * np.pi * TIME), "C", id="four cycles"),
        pytest.param(np.resize([0.9, 0.1], 300), "C", id="a cycle every two steps"),
    ],
)
def test_classes_of_time_series_over_many_seeds(agents, chances, expected):
    rates = np.random.default_rng(0).binomial(agents, chances, (40, 300)) / agents
    series = (pd.DataFrame({"step": range(1, 301), "cooperation_rate": each}) for each in rates)
    assert {dynamics_class(each, agents) for each in series} == {expected}


def test_agents_who_change_their_minds_slowly_and_alone_do_not_cycle():
    flips = np.random.default_rng(0).random((100, 500, 20)) < 0.03
    rates = ((flips.cumsum(axis=1) + np.arange(20)) % 2).mean(axis=2)
    series = (pd.DataFrame({"step": range(1, 501), "cooperation_rate": each}) for each in rates)
    assert [dynamics_class(each, 20) for each in series].count("C") <= 2


@pytest.mark.parametrize(("letter", "seeds", "least"), [("a", 2, 2), ("b", 2, 2), ("c", 8, 5)])
def test_each_class_preset_shows_its_class_over_seeds(letter, seeds, least):
    preset, found = load_study(f"swarm-class-{letter}").cells[0].config, []
    settings = preset.model_dump(include={"memory_length", "population", "personalities"})
    for seed in range(1, seeds + 1):
        model = SwarmModel(seed=seed, **settings)
        model.run_model()
        found.append(dynamics_class(model.datacollector.get_model_vars_dataframe(), 100))
    assert found.count(letter.upper()) >= least


def test_two_numbers_allow_for_the_size_of_the_population():
    assert swarm_class(0.85, math.sqrt(0.85 * 0.15 / 20), n_agents=20) == "B"


def test_the_summary_leaves_out_the_random_start():
    series = pd.DataFrame(
        {"step": range(4), "cooperation_rate": [0, 0.7, 0.8, 0.9], "mean_neighbors": [9, 2, 4, 6]}
    )
    assert list(swarm_summary(series).values()) == approx([0.8, 0.1, 4, 2])
    assert swarm_summary(series, burn_in=1)["cooperation_rate"] == approx(0.85)


def test_clusters_join_across_the_edge_and_through_chains():
    x = [499, 1, 51, 200, 240, 350]
    agents = pd.DataFrame({"step": 1, "x": x, "y": 0.0, "strategy": list("CDCCCC")})
    found = clusters(agents, width=500, radius=50).iloc[0].to_dict()
    assert found == approx(
        {
            "step": 1,
            "clusters": 2,
            "mean_size": 2.5,
            "largest": 3,
            "alone": 1 / 6,
            "cooperative_clusters": 1,
        }
    )
    assert math.isnan(clusters(agents, 500, 1)["mean_size"].item())


def test_drift_is_the_circular_mean_of_real_moves():
    angles = np.random.default_rng(0).normal(355, 30, 200) % 360
    agents = pd.DataFrame(
        {
            "chosen_strategy": ["C"] * 201 + ["D"] * 2,
            "move_distance": [1] * 200 + [0, 1, 1],
            "move_direction": [*angles, 90, 0, 180],
        }
    )
    found = drift(heading_counts(agents)).set_index("strategy")
    expected = [200, stats.circmean(angles, 360), 1 - stats.circvar(angles, 360)]
    assert found.loc["C"].tolist() == approx(expected)
    assert math.isnan(found.at["D", "mean_heading"])


def test_behaviour_of_each_agent_in_any_row_order():
    agents = pd.DataFrame(
        {
            "step": [0, 1, 2] * 2,
            "agent_id": [1] * 3 + [2] * 3,
            "strategy": list("CDC" + "DDD"),
            "neighbors": [9, 1, 2, 9, 0, 0],
            "move_distance": [0, 3, 4, 0, 0, 1],
            "score": [0, 5, 4, 0, -1, -2],
        }
    )
    behaviour = swarm_behavior(agents.sample(frac=1, random_state=0))
    assert behaviour.to_numpy().tolist() == [[0.5, 1.5, 7, 1, 4], [0, 0, 1, 0, -2]]
    assert swarm_behavior(agents, burn_in=1).loc[1].tolist() == [1, 2, 4, 1, 4]


def test_correlations_use_the_agents_that_have_the_trait():
    rng = np.random.default_rng(1)
    traits = pd.DataFrame({"grit": [*rng.random(30), np.nan], "fixed": 0.5})
    behaviour = pd.DataFrame({"score": traits["grit"].fillna(9) + rng.random(31)})
    found = trait_correlations(traits, behaviour[::-1])
    expected = stats.pearsonr(traits["grit"][:30], behaviour["score"][:30])
    assert found.loc[0, ["r", "p", "agents"]].tolist() == approx([*expected, 30])
    mean = average_correlations([found, found.assign(r=found["r"] * 0, p=found["p"] + 0.5)])
    assert mean.loc[0, ["r", "trials", "significant"]].tolist() == approx([expected[0] / 2, 2, 1])
    assert mean.loc[1, "trials"] == 0
    assert math.isnan(mean.loc[1, "r"])
