"""The settings of one run. They are config keys, constructor arguments and controls alike."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from coopsim.compat import NEWEST_EDITION
from coopsim.configs.block import AnyCase, BadKey, Block, Number, Whole, plain_key, suggest
from coopsim.configs.llm import BudgetConfig, LlmConfig
from coopsim.configs.packs import DyadicPack, Pack, SwarmPack, Turns, turn_placeholders
from coopsim.configs.personality import Personality, Unit
from coopsim.configs.population import head_counts, size_for_participants
from coopsim.games import GRIDS

MAX_AGENTS = 1_000_000
MAX_GAMES = 100_000
Decider = Literal["rules", "llm", "scripted", "python"]
Stage = Literal["simple", "double", "multi", "verified"]


class RunConfig(Block):
    """What both models share. Files that it named have been read in, so it stands alone."""

    default_population: ClassVar[str]
    pack: ClassVar[type[Pack]]

    model: str
    seed: Whole | None = Field(None, ge=0, lt=2**63)
    population: dict[str, float]
    personalities: dict[str, Personality]
    llm: LlmConfig | None = None
    budget: BudgetConfig | None = None
    max_invalid_share: Unit = 0.2
    _edition: int = NEWEST_EDITION  # no key sets it: a run's manifest holds it

    @property
    def edition(self) -> int:
        return self._edition

    def under(self, edition: int) -> Self:
        """The config, to be run as that edition ran it."""
        config = self.model_copy()
        config._edition = edition
        return config

    @property
    def population_size(self) -> int:
        raise NotImplementedError

    @property
    def player_turns(self) -> Turns:
        raise NotImplementedError

    @property
    def last_step(self) -> int:
        raise NotImplementedError

    @property
    def counts(self) -> dict[str, int]:
        return head_counts(self.population, self.population_size)

    def decider(self, personality: Personality) -> Decider:
        if personality.policy is not None:
            return "python"
        if personality.scripted or self.llm is None:
            return "rules"
        return "scripted" if self.llm.backend == "scripted" else "llm"

    @property
    def prompted(self) -> list[Personality]:
        """The personalities for which a backend decides."""
        present = [self.personalities[name] for name, share in self.population.items() if share]
        return [each for each in present if self.decider(each) in ("llm", "scripted")]

    @property
    def roles(self) -> dict[str, LlmConfig]:
        """The language model behind each kind of call that the run makes."""
        return {"player": self.llm} if self.llm and self.prompted else {}

    def scripted(self) -> Self:
        """The config for a backend given as an object, so that no table credits a real model."""
        settings = self.model_dump() | {"personalities": self.personalities}
        script = {"backend": "scripted", "model": "script"}
        settings["llm"] = settings["llm"] or script
        for block in filter(None, (settings["llm"], settings.get("judge"))):
            block |= script | {"base_url": None, "api_key_env": None, "options": {}}
        return self.model_validate(settings).under(self.edition)

    @model_validator(mode="after")
    def _everyone_takes_part(self) -> Self:
        for name, count in self.counts.items():
            rows = len(self.personalities[name].participants)
            if self.population[name] and not count:
                raise BadKey("population", f"{name}'s share is too small to give it one agent")
            if rows and count and self.model == "swarm" and count != rows:
                raise BadKey("population", f"{name} has {rows} rows, but would get {count} agents")
        for personality in self.prompted:
            for part in ("traits", "persona"):
                shown = part in turn_placeholders(self.player_turns)
                if getattr(personality, f"has_{part}") and not shown:
                    raise BadKey("prompts", f"never shows {personality.name}'s {{{{ {part} }}}}")
        return self


def _with_defaults(block: Any, **defaults: Any) -> Any:
    if not isinstance(block, Mapping):
        return block
    given = set(map(plain_key, block))
    return {key: value for key, value in defaults.items() if key not in given} | dict(block)


class SwarmPayoffs(Block):
    R: Number = 1.0
    S: Number = -2.0
    T: Number = 2.0
    P: Number = -1.0


class SwarmConfig(RunConfig):
    default_population = "big-five"
    pack = SwarmPack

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

    @property
    def population_size(self) -> int:
        return self.n_agents

    @property
    def player_turns(self) -> Turns:
        return self.prompts.turns

    @property
    def last_step(self) -> int:
        return self.steps


class DyadicPayoffs(Block):
    R: Number = 10.0
    P: Number = 5.0


class Grid(Block):
    S: tuple[Number, ...] = Field(min_length=1)
    T: tuple[Number, ...] = Field(min_length=1)

    @field_validator("S", "T", mode="before")
    @classmethod
    def _one_value_is_a_list(cls, values: Any) -> Any:
        return [values] if isinstance(values, int | float) else values

    @field_validator("S", "T")
    @classmethod
    def _ascending(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(values)) < len(values):
            raise ValueError("lists a value twice")
        return tuple(sorted(values))

    def __len__(self) -> int:
        return len(self.S) * len(self.T)


class DyadicConfig(RunConfig):
    default_population = "unspecified"
    pack = DyadicPack

    model: Annotated[Literal["dyadic"], AnyCase] = "dyadic"
    games: Grid = Field("original", validate_default=True)
    payoffs: DyadicPayoffs = DyadicPayoffs()
    repetitions: Whole = Field(20, ge=2, le=1_000_000)
    stage: Annotated[Stage, AnyCase] = "verified"
    labels: Annotated[Literal["balanced", "random"], AnyCase] = "balanced"
    exact: bool = False
    bypass_after: Whole = Field(3, ge=1)
    max_attempts: Whole = Field(50, ge=1)
    judge: LlmConfig | None = None
    prompts: DyadicPack

    @classmethod
    def complete(cls, data: dict[str, Any]) -> dict[str, Any]:
        if str(data.get("exact")).lower() in ("true", "yes", "on", "1"):
            data = {"stage": "simple"} | data
        llm, judge = data.get("llm"), data.get("judge") or {}
        if not isinstance(llm, Mapping) or not isinstance(judge, Mapping):
            return data
        player = {plain_key(key): value for key, value in llm.items()}
        given = {plain_key(key): value for key, value in judge.items()}
        inherited = {"structured": player.get("structured", True)}
        if "backend" not in given:
            # What belongs to one model or one server is not handed to another.
            own = {"model": ("chat_format", "price"), "base_url": ("api_key_env", "price")}
            changed = [key for key in own if given.get(key, player.get(key)) != player.get(key)]
            inherited = {k: v for k, v in player.items() if not any(k in own[c] for c in changed)}
        inherited.pop("thinking", None)  # a judge has too few tokens to think with
        return data | {
            "llm": _with_defaults(llm, temperature=0.8, max_tokens=1000),
            "judge": _with_defaults(judge, **inherited | {"temperature": 0.3, "max_tokens": 50}),
        }

    @field_validator("games", mode="before")
    @classmethod
    def _named_grid(cls, games: Any) -> Any:
        if not isinstance(games, str):
            return games
        if plain_key(games) not in GRIDS:
            raise ValueError(f"no grid is called {games}" + suggest(games, GRIDS))
        return dict(zip("ST", GRIDS[plain_key(games)], strict=True))

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if len(self.games) > MAX_GAMES:
            raise BadKey("games", f"over the limit of {MAX_GAMES:,} games")
        if self.repetitions % 2:
            raise BadKey("repetitions", "must be even, as each round gives a game two decisions")
        if self.judge and not self.llm:
            raise BadKey("judge", "has no effect without an llm block")
        if self.exact and (self.llm is None or self.stage != "simple"):
            raise BadKey("exact", "needs an llm block and the simple stage")
        if self.exact and self.llm and self.llm.thinking == "on":
            raise BadKey("exact", "reads the reply's first token, so llm.thinking cannot be on")
        if self.exact and self.llm and self.llm.backend == "gemini":
            raise BadKey("exact", "needs log-probabilities, which the gemini backend does not give")
        return self

    @property
    def population_size(self) -> int:
        """A pair for each game; more, some sitting out each round, where shares need more."""
        seats = 2 * len(self.games)
        if unit := size_for_participants(self.population, self.personalities):
            return min(unit * -(-seats // unit), MAX_AGENTS)
        smallest_share = min(share for share in self.population.values() if share)
        return min(max(seats, round(1 / smallest_share + 0.499)), MAX_AGENTS)

    @property
    def player_turns(self) -> Turns:
        turns: Turns = getattr(self.prompts, "multi" if self.stage == "verified" else self.stage)
        return turns

    @property
    def last_step(self) -> int:
        return self.repetitions // 2

    @property
    def roles(self) -> dict[str, LlmConfig]:
        roles = super().roles
        if roles and self.judge and self.stage == "verified":
            roles["verifier"] = self.judge
        if roles and self.judge and self.stage != "simple":
            roles["extractor"] = self.judge
        return roles


CONFIGS: dict[str, type[RunConfig]] = {"swarm": SwarmConfig, "dyadic": DyadicConfig}
