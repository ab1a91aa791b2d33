"""The swarm's settings, its rule for personalities, and its section of a prompt pack."""

from types import SimpleNamespace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from coopsim.configs.block import AnyCase, BadKey, Block, Number, Whole, plain_key
from coopsim.configs.models.shared import MAX_AGENTS, RunConfig
from coopsim.configs.packs import SAMPLE_CHARACTER, SAMPLE_PAYOFFS, Pack, Turns, tried_turns
from coopsim.configs.personality import AnySpread, Unit
from coopsim.configs.population import size_for_participants

_MEMORY = SimpleNamespace(step=1, own_strategy="C", other_strategy="D", payoff=-0.2)
_NEIGHBOR = SimpleNamespace(agent_id=2, distance=9.0, angle=90.0, strategy="D", history=(_MEMORY,))
_SWARM = {
    **SAMPLE_CHARACTER,
    **vars(SAMPLE_PAYOFFS),
    "width": 500.0,
    "radius": 50.0,
    "max_speed": 20.0,
    "memory_length": 1,
    "structured": True,
    "state": "{}",
    "neighbors": "[]",
    "observation": SimpleNamespace(
        step=1, agent_id=1, x=1.0, y=1.0, strategy="C", score=0.0, neighbors=(_NEIGHBOR,)
    ),
}


class SwarmPack(Pack):
    section = "swarm"
    turns: Annotated[Turns, tried_turns(_SWARM)]

    @model_validator(mode="after")
    def _shows_the_neighbors(self) -> Self:
        self._require("turns", "neighbors", "observation")
        return self


class SwarmRule(Block):
    """Cooperate while the share of defecting neighbours is below a tolerance, or never waver."""

    tolerance: AnySpread | None = None
    always: Annotated[Literal["cooperate", "defect"] | None, AnyCase] = None

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, rule: Any) -> Any:
        if not isinstance(rule, str):
            return rule
        if plain_key(rule) not in ("always_cooperate", "always_defect"):
            raise ValueError("give {tolerance: ...}, always-cooperate or always-defect")
        return {"always": plain_key(rule).removeprefix("always_")}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.tolerance is None) == (self.always is None):
            raise ValueError("give {tolerance: ...}, always-cooperate or always-defect")
        return self


class SwarmPayoffs(Block):
    R: Number = 1.0
    S: Number = -2.0
    T: Number = 2.0
    P: Number = -1.0


class SwarmConfig(RunConfig):
    default_population = "big-five"
    pack = SwarmPack
    rule_type = SwarmRule
    default_rule = "a tolerance drawn uniformly from [0, 1]"

    model: Annotated[Literal["swarm"], AnyCase] = "swarm"
    n_agents: Whole = Field(100, ge=1, le=MAX_AGENTS)
    steps: Whole = Field(500, ge=0, lt=2**29)
    width: Number = Field(500.0, gt=0, le=1e12)
    radius: Number = Field(50.0, ge=0, le=1e12)
    max_speed: Number = Field(20.0, ge=0, le=1e12)
    mutation: Unit = 0.03
    memory_length: Whole = Field(1, ge=0, le=1000)
    payoffs: SwarmPayoffs = SwarmPayoffs()
    prompts: SwarmPack

    @classmethod
    def complete(cls, data: dict[str, Any]) -> dict[str, Any]:
        size = size_for_participants(data["population"], data["personalities"])
        return {"n_agents": size} | data if size else data

    @model_validator(mode="after")
    def _one_agent_for_each_participant(self) -> Self:
        for name, count in self.counts.items():
            if (rows := len(self.personalities[name].participants)) and count not in (0, rows):
                raise BadKey("population", f"{name} has {rows} rows, but would get {count} agents")
        return self

    @property
    def population_size(self) -> int:
        return self.n_agents

    @property
    def player_turns(self) -> Turns:
        return self.prompts.turns

    @property
    def last_step(self) -> int:
        return self.steps

    def ending_at(self, step: int) -> Self:
        return self.model_copy(update={"steps": step})
