"""Both models behave as a Mesa user expects."""

import asyncio
import gc
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest

from coopsim import DyadicModel, InputError, SwarmModel
from coopsim.llm.backends.scripted import ScriptedBackend

SMALL = {
    SwarmModel: {"n_agents": 12, "width": 150, "steps": 6},
    DyadicModel: {"games": {"S": [0, 7], "T": [6, 14]}, "repetitions": 12},
}
both = pytest.mark.parametrize("kind", SMALL)


def table(kind, **settings):
    model = kind(**SMALL[kind], **settings)
    model.run_model()
    return model.datacollector.get_agent_vars_dataframe()


@both
@pytest.mark.parametrize("llm", [None, {"backend": "scripted"}])
def test_one_seed_gives_identical_tables(kind, llm):
    first = table(kind, llm=llm, rng=7)
    pd.testing.assert_frame_equal(first, table(kind, llm=llm, seed=np.int64(7)))
    assert not first.equals(table(kind, llm=llm, rng=8))


@both
def test_a_generator_seeds_a_model_and_a_drawn_seed_is_recorded(kind):
    pd.testing.assert_frame_equal(*(table(kind, rng=np.random.default_rng(1)) for _ in range(2)))
    model = kind(**SMALL[kind])
    model.run_model()
    again = table(kind, rng=model.config.seed)
    pd.testing.assert_frame_equal(model.datacollector.get_agent_vars_dataframe(), again)


@both
def test_batch_run_with_two_processes(kind):
    parameters = {key: [value] for key, value in SMALL[kind].items()} | {"rng": [1, 2]}
    results = mesa.batch_run(
        kind,
        parameters,
        number_processes=2,
        max_steps=4,
        data_collection_period=1,
        display_progress=False,
    )
    for seed, rows in pd.DataFrame(results).query("Step > 0").groupby("rng"):
        direct = table(kind, rng=seed).loc[1:4]
        assert rows["payoff"].tolist() == direct["payoff"].tolist()
        assert rows["AgentID"].tolist() == direct.index.get_level_values("AgentID").tolist()
    assert {row["rng"] for row in results} == {1, 2}


@both
def test_inside_a_running_event_loop(kind):
    async def notebook_cell():
        return table(kind, backend=ScriptedBackend(), rng=1)

    assert set(asyncio.run(notebook_cell())["decided_by"]) == {"scripted"}


@both
def test_a_finished_model_is_freed(kind):
    model = kind(**SMALL[kind], rng=1)
    model.run_model()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_a_subclass_may_extend_the_step():
    class Converting(SwarmModel):
        def step(self):
            self.agents.set("strategy", "D")
            super().step()

    model = Converting(n_agents=5, radius=0, mutation=0, rng=1)
    model.step()
    assert model.agents.get("strategy") == ["D"] * 5


def test_bad_arguments_name_their_key():
    with pytest.raises(InputError, match=r"^radius: must be greater than or equal to 0, not -1$"):
        SwarmModel(radius=-1)
