"""The Solara page: one Vue widget for each tab, which passes messages to and from its `Tab`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipyvue  # type: ignore[import-untyped]
import solara as untyped_solara
from solara.server import kernel_context

from coopsim.server.tab import Tab
from coopsim.server.wording import View
from coopsim.server.workspace import Workspace

solara: Any = untyped_solara  # it does not declare what it exports
WEB = Path(__file__).parent / "web"
workspaces: list[Workspace] = []  # filled by `serve`, as Solara finds this module by its name


class App(ipyvue.VueTemplate):  # type: ignore[misc]
    template_file = str(WEB / "app.vue")

    def __init__(self, **traits: Any) -> None:
        for path in sorted(WEB.parent.rglob("*.vue")):
            if path.stem != "app":
                ipyvue.register_component_from_file(f"coop-{path.stem}", str(path))
        self.on_message: Callable[[Any], None] = lambda message: None
        super().__init__(css=(WEB / "style.css").read_text(encoding="utf-8"), **traits)

    def vue_tell(self, message: Any) -> None:
        self.on_message(message)


def _connect(app: App) -> Callable[[], None]:
    """Give the widget its own tab, and return what closes it."""
    context, workspace = kernel_context.get_current_context(), workspaces[-1]

    def send(changes: View) -> None:
        app.send({"method": "show", "args": [changes]})

    def connected() -> bool:
        return kernel_context.PageStatus.CONNECTED in list(context.page_status.values())

    # Solara ties a new thread to the current tab, and cannot start it once that tab has closed.
    # Ours start the threads that carry every tab's calls.
    with kernel_context.without_context():
        tab = Tab(workspace)
        workspace.start(lambda: tab.run(send, connected))
    app.on_message = tab.receive
    return tab.close


@solara.component  # type: ignore[untyped-decorator]
def Page() -> Any:
    element = App.element()
    solara.use_effect(lambda: _connect(solara.get_widget(element)), [])
    return element


@solara.component  # type: ignore[untyped-decorator]
def Layout(children: Any = ()) -> Any:
    """In place of Solara's own frame."""
    return solara.Div(children=list(children))
