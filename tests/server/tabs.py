"""Driving a tab as its page would, with no browser."""

import time


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found


def tell(tab, command, **arguments):
    tab.handle({"do": command, **arguments})
    return tab.view()


def settle(tab):
    """The view, once the session has stopped stepping."""
    session = tab.player.session
    until(lambda: not (session.playing or session.stepping))
    return tab.view()


def take_steps(tab, steps):
    tell(tab, "set_speed", speed=60)
    for _ in range(steps):
        tell(tab, "step")
        settle(tab)
    return tab.view()


def notice(tab, words):
    return until(lambda: next((n for n in tab.view()["notices"] if words in n["text"]), None))


def stats(view, panel=0):
    return {stat["label"]: stat["value"] for stat in view["stage"]["panels"][panel]["stats"]}
