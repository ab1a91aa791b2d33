import pytest

from coopsim import DyadicModel, InputError, SwarmModel, load_run, show
from coopsim.server.notebook import NotebookTab
from tests.needs import need_module
from tests.server.tabs import notice, stats, take_steps, tell, until


def test_the_view_steps_the_users_own_model_and_follows_other_cells(tmp_path):
    class Contrary(SwarmModel):
        def step(self):
            super().step()
            self.own_steps = self.steps

    model = Contrary(n_agents=5, seed=1, llm={"backend": "scripted"})
    model.step()
    tab = NotebookTab(model, tmp_path)
    assert tab.view()["transport"]["step"] == 1
    take_steps(tab, 1)
    tell(tab, "pause")
    assert model.own_steps == 2
    model.step()
    view = tell(tab, "select", item=1)
    assert stats(view)["cooperators"] == str(model.cooperating.sum())
    assert (view["inspector"]["step"], view["spend"]["text"][:8]) == (3, "15 calls")
    assert view["inspector"]["calls"][0]["reply"] == model.calls["reply"].iloc[10]
    tell(tab, "save")
    notice(tab, "Saved in")
    assert [len(load_run(folder).calls) for folder in tmp_path.iterdir()] == [15]


def test_show_gives_a_widget_that_answers_its_page(tmp_path):
    need_module("ipyvue")
    app, sent = show(DyadicModel(seed=1), tmp_path), []
    app.send = sent.append
    app.vue_tell({"do": "hello", "address": "#a-heading-of-the-notebook"})
    (view,) = until(lambda: sent)[0]["args"]
    app.close()
    assert (view["embedded"], view["stage"]["kind"], view["notices"]) == (True, "dyadic", [])
    with pytest.raises(InputError, match="takes a model"):
        show("runs/study")
