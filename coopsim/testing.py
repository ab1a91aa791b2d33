"""For users' own tests: a scriptable backend, and the contract that every policy must meet."""

from coopsim.agents.policy import Decision, Policy
from coopsim.kinds import kind_named
from coopsim.llm.backend import CallFailed, Message, Reply, Request
from coopsim.llm.backends.scripted import ScriptedBackend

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
        if (sample := kind_named(model).samples) is None:
            raise AssertionError(f"the {model} model has no observations to check a policy on")
        instance, given = policy(), {"population": "big-five", "rng": 0, **settings}
        # Observations are made anew each time, since their generators have state.
        together = list(instance.decide_batch(sample(given)))
        asked = sample(given)
        if len(together) != len(asked) or not all(isinstance(d, Decision) for d in together):
            raise AssertionError(f"{policy.__name__} must return a Decision for each observation")
        for observation, decision in reversed(list(zip(asked, together, strict=True))):
            if (alone := instance.decide_batch([observation])[0]) != decision:
                raise AssertionError(
                    f"{policy.__name__} gave {decision} and then {alone} for agent "
                    f"{observation.agent_id} at step {observation.step}; keep no state, and draw "
                    "from observation.rng alone"
                )
