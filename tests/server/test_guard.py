from tests.needs import need_module


def test_a_page_can_send_events_but_not_call_python(monkeypatch):
    need_module("solara")
    from ipyvue.VueTemplateWidget import Events

    from coopsim.server.guard import allow_events_only
    from coopsim.server.widget import App

    monkeypatch.setattr(Events, "_handle_event", Events._handle_event)  # restored afterwards
    allow_events_only()
    app, heard = App(), []
    app.on_message = heard.append
    app._handle_event(app, {"event": "tell", "data": {"do": "play"}}, [])
    call = {"functionRef": "on_message", "args": ["called"]}
    app._handle_event(app, {"create_widget": ["ipyvue", "Html"], "props": {"tag": call}}, [])
    assert heard == [{"do": "play"}]
