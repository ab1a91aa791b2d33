"""For users' own tests: a scriptable backend, and the contract that every policy must meet."""

from collections.abc import Sequence
from typing import Any

from coopsim.agents.policy import Decision, Observation, Policy
from coopsim.llm.backend import CallFailed, Message, Reply, Request
from coopsim.llm.backends.scripted import ScriptedBackend
from coopsim.model.dyadic.model import DyadicModel
from coopsim.model.swarm.model import SwarmModel

__all__ = ["CallFailed", "Message", "Reply", "Request", "ScriptedBackend", "check_policy"]


def check_policy(policy: type[Policy], **settings: object) -> None:
    """Raise AssertionError unless the policy is safe to sweep, resume and replay.

    It must return a `Decision` for any observation, and the same one whatever it was asked
    before and whoever is in its batch. `settings` go to the models: give a `population` if the
    policy reads traits other than the Big Five.
    """
    if not (isinstance(policy, type) and issubclass(policy, Policy) and policy.models):
        raise AssertionError(f"{policy!r} is not a subclass of coopsim.Policy that plays a model")
    for model in policy.models:
        instance = policy()
        # Observations are made anew each time, since their generators have state.
        together = list(instance.decide_batch(_observations(model, settings)))
        asked = _observations(model, settings)
        if len(together) != len(asked) or not all(isinstance(d, Decision) for d in together):
            raise AssertionError(f"{policy.__name__} must return a Decision for each observation")
        for observation, decision in reversed(list(zip(asked, together, strict=True))):
            if (alone := instance.decide_batch([observation])[0]) != decision:
                raise AssertionError(
                    f"{policy.__name__} gave {decision} and then {alone} for agent "
                    f"{observation.agent_id} at step {observation.step}; keep no state, and draw "
                    "from observation.rng alone"
                )


def _observations(model: str, settings: dict[str, object]) -> Sequence[Observation]:
    given: dict[str, Any] = {"population": "big-five", "rng": 0, **settings}
    if model == "dyadic":
        games = {"S": [-2.5, 0, 5, 10], "T": [0, 5, 10, 15]}
        dyadic = DyadicModel(**{"games": games, **given})
        return [dyadic.policies.observe(seat) for step in (1, 2) for seat in dyadic.deal(step)]
    observations = []
    for width, memory_length in ((100, 0), (100, 3), (5000, 1)):  # crowded, and alone
        swarm = SwarmModel(
            **{"n_agents": 10, "width": width, "memory_length": memory_length, **given}
        )
        for _ in range(4):
            observations += swarm.observe()
            swarm.step()
    return observations
