"""Prompt packs: every word that a language model reads, as templates."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from coopsim.configs.block import AnyCase, BadKey, Block, Number, Whole, plain_key, suggest
from coopsim.configs.files.templates import compile_template, placeholders
from coopsim.configs.files.text import user_path
from coopsim.configs.files.yaml import read_document, validate
from coopsim.errors import InputError

DEFAULT_PACK = Path(__file__).parent / "data" / "prompts" / "default.yaml"

# Each kind of template may use these placeholders. The values serve to try a pack before a run.
SAMPLE_PAYOFFS = SimpleNamespace(R=10.0, S=3.0, T=12.0, P=5.0)
_GAME = {
    "own": SAMPLE_PAYOFFS,
    "other": SAMPLE_PAYOFFS,
    "cooperate_label": "A",
    "defect_label": "B",
}
SAMPLE_CHARACTER = {"traits": "{}", "persona": "persona"}
_PLAYER = {**_GAME, **SAMPLE_CHARACTER, "instructions": "instructions", "outcomes": "outcomes"}
_EXTRACTOR = {**_GAME, "instructions": "instructions", "outcomes": "outcomes", "answer": "answer"}
_VERIFIER = {**_EXTRACTOR, "examples": [{"verdict": "good", "outcomes": "o", "answer": "a"}]}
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


def tried_template(sample: Mapping[str, Any]) -> AfterValidator:
    def try_it(source: str) -> str:
        compile_template(source, sample)(**sample)
        return source

    return AfterValidator(try_it)


def tried_turns(sample: Mapping[str, Any]) -> AfterValidator:
    def try_them(turns: "Turns") -> "Turns":
        for position, turn in enumerate(turns):
            try:
                if len(turn) != 1:
                    raise InputError("write one `- system:`, `- user:` or `- assistant:` a turn")
                compile_template(next(iter(turn.values())), sample)(**sample)
            except InputError as error:
                raise BadKey(str(position), str(error)) from None
        if not turns or "user" not in turns[-1]:
            raise ValueError("must end with a user turn")
        return turns

    return AfterValidator(try_them)


Turns = tuple[dict[Annotated[Literal["system", "user", "assistant"], AnyCase], str], ...]


def turn_sources(turns: Turns) -> Iterator[tuple[str, str]]:
    """Each turn's role and template."""
    for turn in turns:
        yield from turn.items()


def turn_placeholders(turns: Turns) -> set[str]:
    return {name for _, source in turn_sources(turns) for name in placeholders(source)}


class Example(Block):
    """An answer that the verifier is shown, with the game that it answers and its verdict."""

    verdict: Annotated[Literal["good", "bad"], AnyCase]
    cooperate_label: Annotated[Literal["A", "B"], BeforeValidator(lambda x: str(x).upper())]
    R: Number = 10
    S: Number
    T: Number
    P: Number = 5
    answer: str


class Pack(Block):
    section: ClassVar[str]
    name: str = "custom"

    @classmethod
    def complete(cls, data: dict[str, Any]) -> dict[str, Any]:
        default: dict[str, Any] = read_document(DEFAULT_PACK).data[cls.section]
        return default | data

    def _require(self, key: str, *alternatives: str) -> None:
        if turn_placeholders(getattr(self, key)).isdisjoint(alternatives):
            raise BadKey(key, "never shows {{ " + alternatives[0] + " }}")


class DyadicPack(Pack):
    section = "dyadic"
    instructions: Annotated[str, tried_template({})]
    outcomes: Annotated[str, tried_template(_GAME)]
    simple: Annotated[Turns, tried_turns(_PLAYER)]
    double: Annotated[Turns, tried_turns(_PLAYER)]
    multi: Annotated[Turns, tried_turns(_PLAYER)]
    extractor: Annotated[Turns, tried_turns(_EXTRACTOR)]
    verifier: Annotated[Turns, tried_turns(_VERIFIER)]
    examples: tuple[Example, ...]
    examples_shown: Whole = Field(ge=0)

    @model_validator(mode="after")
    def _shows_the_game(self) -> Self:
        for key in ("simple", "double", "multi"):
            self._require(key, "outcomes", "own")
        for key in ("extractor", "verifier"):
            self._require(key, "answer")
        if not {"own", "cooperate_label"} <= placeholders(self.outcomes):
            raise BadKey("outcomes", "must show {{ cooperate_label }} and payoffs like {{ own.S }}")
        if self.examples_shown > len(self.examples):
            raise BadKey("examples_shown", f"there are only {len(self.examples)} examples")
        return self


class SwarmPack(Pack):
    section = "swarm"
    turns: Annotated[Turns, tried_turns(_SWARM)]

    @model_validator(mode="after")
    def _shows_the_neighbors(self) -> Self:
        self._require("turns", "neighbors", "observation")
        return self


AnyPack = TypeVar("AnyPack", bound=Pack)


def read_pack(kind: type[AnyPack], name: str, folder: Path) -> AnyPack:
    """One model's section of a pack. Keys that it leaves out are the default pack's."""
    path = DEFAULT_PACK if plain_key(name) == "default" else user_path(name, folder)
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    document = read_document(path)
    sections = {plain_key(key): value for key, value in document.data.items()}
    for key in sections.keys() - (known := ("name", "dyadic", "swarm")):
        raise document.fault([key], "unknown key" + suggest(key, known))
    section = sections.get(kind.section)
    if not isinstance(section, Mapping):
        raise document.fault(
            [kind.section], f"the pack has no prompts for the {kind.section} model"
        )
    return validate(
        kind,
        {"name": str(sections.get("name", path.stem)), **section},
        lambda keys, message: document.fault((kind.section, *keys), message),
    )
