"""The manual's recipes for Mesa's own SolaraViz."""

import re

import pytest

from tests.needs import ROOT, need_module


@pytest.mark.parametrize("name", ["SwarmModel", "DyadicModel"])
def test_a_recipe_draws_steps_and_resets(name):
    need_module("solara")
    import ipyvuetify
    import ipywidgets
    import solara

    manual = (ROOT / "docs" / "how-to" / "browser.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (recipe,) = [block for block in blocks if "SolaraViz" in block and name in block]
    app = {}
    exec(recipe, app)
    _, screen = solara.render(solara.AppLayout(children=[app["page"]]), handle_error=False)

    def press(label):
        screen.find(ipyvuetify.Btn, children=[label]).widget.click()
        return [bytes(image.value) for image in screen.find(ipywidgets.Image).widgets]

    start, stepped, again = press("Reset"), press("Step"), press("Reset")
    screen.close()
    assert len(start) == 2
    assert start[0] != stepped[0] and start[1] != stepped[1]
    assert again == start
