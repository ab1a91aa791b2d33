"""The swarm's prompt, filled in from a pack, and the schema of its reply."""

import math
from types import SimpleNamespace
from typing import Any

from coopsim.agents.prompts import traits_json
from coopsim.agents.swarm.observation import Neighbor, SwarmObservation
from coopsim.configs.files.templates import placeholders, render
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.configs.packs import turn_placeholders, turn_sources
from coopsim.llm.backend import Message

_WORDS = {"C": "Cooperate", "D": "Defect"}
_OBSERVED = ("step", "agent_id", "x", "y", "strategy", "score", "neighbors")


def reply_schema(max_speed: float) -> dict[str, Any]:
    properties = {
        "distance": {"type": "number", "minimum": 0, "maximum": max_speed},
        "direction": {"type": "number", "minimum": 0, "maximum": 360},
        "strategy": {"type": "string", "enum": list(_WORDS.values())},
        "reasoning": {"type": "string"},
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class SwarmPrompts:
    """JSON is written without spaces, and numbers are rounded: tokens are the user's money."""

    def __init__(self, config: SwarmConfig) -> None:
        self._with_history = config.memory_length > 0
        self._with_observation = "observation" in turn_placeholders(config.prompts.turns)
        # Three figures at the radius: one decimal in the paper's world.
        self._decimals = max(0, 2 - math.floor(math.log10(config.radius or config.width)))
        self._world: dict[str, Any] = {
            **dict(config.payoffs),
            **config.model_dump(include={"width", "radius", "max_speed", "memory_length"}),
            "structured": config.llm is None or config.llm.structured,
        }
        self._turns = [
            (role, source, render(source, self._world) if self._is_constant(source) else None)
            for role, source in turn_sources(config.prompts.turns)
        ]

    def _is_constant(self, source: str) -> bool:
        return placeholders(source) <= self._world.keys()

    def messages(self, seen: SwarmObservation) -> tuple[Message, ...]:
        places = self._decimals
        values = self._world | {
            "traits": traits_json(seen.traits),
            "persona": seen.persona or "",
            "state": (
                f'{{"step":{seen.step - 1},"position":[{seen.x:.{places}f},{seen.y:.{places}f}],'
                f'"strategy":"{_WORDS[seen.strategy]}","score":{round(seen.score, 2) + 0.0}}}'
            ),
            "neighbors": "[" + ",\n".join(map(self._neighbor, seen.neighbors)) + "]",
        }
        if self._with_observation:
            values["observation"] = SimpleNamespace(**{k: getattr(seen, k) for k in _OBSERVED})
        return tuple(
            Message(role, render(source, values) if constant is None else constant)
            for role, source, constant in self._turns
        )

    def _neighbor(self, neighbor: Neighbor) -> str:
        agent_id, distance, angle, strategy, history = neighbor
        entry = (
            f'{{"id":{agent_id},"distance":{distance:.{self._decimals}f},'
            f'"angle":{round(round(angle, 6)) % 360},"strategy":"{_WORDS[strategy]}"'
        )
        if not self._with_history:
            return entry + "}"
        games = [
            f'{{"step":{step},"you":"{_WORDS[own]}","they":"{_WORDS[other]}","payoff":{payoff:.3g}}}'
            for step, own, other, payoff in history
        ]
        return f'{entry},"history":[{",".join(games)}]}}'
