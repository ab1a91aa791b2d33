"""Prompt packs: every word that a language model reads, as templates."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator

from coopsim.configs.block import AnyCase, BadKey, Block, plain_key, suggest
from coopsim.configs.files.templates import placeholders, try_template
from coopsim.configs.files.text import user_path
from coopsim.configs.files.yaml import read_document, validate
from coopsim.errors import InputError
from coopsim.kinds import KINDS

DEFAULT_PACK = Path(__file__).parent / "data" / "prompts" / "default"  # a file for each model

# Each kind of template may use these placeholders. The values serve to try a pack before a run.
SAMPLE_PAYOFFS = SimpleNamespace(R=10.0, S=3.0, T=12.0, P=5.0)
SAMPLE_CHARACTER = {"traits": "{}", "persona": "persona"}


def tried_template(sample: Mapping[str, Any]) -> AfterValidator:
    def try_it(source: str) -> str:
        try_template(source, sample)
        return source

    return AfterValidator(try_it)


def tried_turns(sample: Mapping[str, Any]) -> AfterValidator:
    def try_them(turns: "Turns") -> "Turns":
        for position, turn in enumerate(turns):
            try:
                if len(turn) != 1:
                    raise InputError("write one `- system:`, `- user:` or `- assistant:` a turn")
                try_template(next(iter(turn.values())), sample)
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


class Pack(Block):
    section: ClassVar[str]
    name: str = "custom"

    @classmethod
    def default_file(cls) -> Path:
        return DEFAULT_PACK / f"{cls.section}.yaml"

    @classmethod
    def complete(cls, data: dict[str, Any]) -> dict[str, Any]:
        default: dict[str, Any] = read_document(cls.default_file()).data[cls.section]
        return default | data

    def _require(self, key: str, *alternatives: str) -> None:
        if turn_placeholders(getattr(self, key)).isdisjoint(alternatives):
            raise BadKey(key, "never shows {{ " + alternatives[0] + " }}")


AnyPack = TypeVar("AnyPack", bound=Pack)


def read_pack(pack: type[AnyPack], name: str, folder: Path) -> AnyPack:
    """One model's section of a pack. Keys that it leaves out are the default pack's."""
    if plain_key(name) == "default":
        return pack.model_validate({"name": "default"})
    path = user_path(name, folder)
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    document = read_document(path)
    sections = {plain_key(key): value for key, value in document.data.items()}
    for key in sections.keys() - (known := ("name", *sorted(KINDS))):
        raise document.fault([key], "unknown key" + suggest(key, known))
    section = sections.get(pack.section)
    if not isinstance(section, Mapping):
        raise document.fault(
            [pack.section], f"the pack has no prompts for the {pack.section} model"
        )
    return validate(
        pack,
        {"name": str(sections.get("name", path.stem)), **section},
        lambda keys, message: document.fault((pack.section, *keys), message),
    )
