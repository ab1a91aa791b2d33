"""What a new run must pass before its first call. Stored runs go on without these checks."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from coopsim.agents.distilled_notes import settings_outside
from coopsim.compat import as_of
from coopsim.configs.files.templates import rehearsal
from coopsim.configs.models.shared import RunConfig
from coopsim.configs.offers import check_offers
from coopsim.llm.backend import Message
from coopsim.llm.chat import apply_chat_format
from coopsim.llm.client import block_of


class Rehearsed(NamedTuple):
    """A prompt that the run may come to need."""

    role: str
    situation: str
    messages: Callable[[], Sequence[Message]]


Rehearsal = Callable[[Any], Iterator[Rehearsed]]  # from a config


class Character(NamedTuple):
    traits: dict[str, float]
    persona: str | None


def check_new_run(config: RunConfig) -> None:
    as_of(config.edition, preflight)(config)


def preflight(config: RunConfig) -> None:
    for note in settings_outside(config) + config.ignored_settings():
        warnings.warn(note, stacklevel=1)
    if config.kind.check_size:
        config.kind.check_size(config)
    formats = {role: llm.chat_format for role, llm in config.roles.items()}
    pack: Any = getattr(config, "prompts", None)
    if not formats or (pack and pack == pack.built_in("default") and not any(formats.values())):
        return  # the tests rehearse the default
    for asking in config.askings():
        check_offers(pack, asking)
    if config.kind.rehearsal is None:
        return
    for role, situation, messages in config.kind.rehearsal(config):
        for entry in (entry for entry in formats if entry.partition(":")[0] == role):
            with rehearsal("prompts", situation):
                prompt = messages()
            if chat_format := formats[entry]:
                key = f"{block_of(entry, config)}.chat_format"
                with rehearsal(key, f"with the {role}'s turns"):
                    apply_chat_format(chat_format, prompt)


def characters(config: RunConfig) -> Iterator[Character]:
    """One for each way in which the prompted agents have or lack traits and a persona."""
    seen = set()
    for personality in config.prompted:
        people = [(person.traits, person.persona) for person in personality.participants]
        for own_traits, own_persona in people or [({}, None)]:
            traits = dict.fromkeys(personality.traits, 0.5) | own_traits
            persona = own_persona or personality.persona
            if (kind := (bool(traits), bool(persona))) not in seen:
                seen.add(kind)
                yield Character(traits, persona)
