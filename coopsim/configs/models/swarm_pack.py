"""The swarm's section of a prompt pack."""

from types import SimpleNamespace
from typing import Annotated, Self

from pydantic import model_validator

from coopsim.configs.block import BadKey, Block
from coopsim.configs.packs import (
    SAMPLE_CHARACTER,
    SAMPLE_PAYOFFS,
    Pack,
    Turns,
    Word,
    tried_template,
    tried_turns,
)

_MEMORY = SimpleNamespace(step=1, own_strategy="C", other_strategy="D", payoff=-0.2)
_NEIGHBOR = SimpleNamespace(agent_id=2, distance=9.0, angle=90.0, strategy="D", history=(_MEMORY,))
_WORLD = {
    **vars(SAMPLE_PAYOFFS),
    "width": 500.0,
    "radius": 50.0,
    "max_speed": 20.0,
    "memory_length": 1,
    "structured": True,
    "cooperate_label": "Cooperate",
    "defect_label": "Defect",
    "neighbor_order": "nearest",
    "deliberation": "none",
    "memory_form": "records",
    "messages": False,
    "max_message_length": 160,
    "max_note_length": 200,
}
_ASKING = {**_WORLD, "reply_format": "reply format"}
_DECIDING = {
    **_ASKING,
    **SAMPLE_CHARACTER,
    "state": "{}",
    "neighbors": "[]",
    "observation": SimpleNamespace(
        step=1,
        agent_id=1,
        x=1.0,
        y=1.0,
        strategy="C",
        score=0.0,
        neighbors=(_NEIGHBOR,),
        messages={},
        impressions={},
    ),
}
_NOTING = {**_WORLD, **SAMPLE_CHARACTER, "games": "[]"}


class SwarmWords(Block):
    """The keys of the JSON that agents read and write, and the labels of a reply in lines."""

    step: Word
    position: Word
    strategy: Word
    score: Word
    id: Word
    distance: Word
    angle: Word
    history: Word
    you: Word
    they: Word
    payoff: Word
    impression: Word
    message: Word
    direction: Word
    reasoning: Word
    action: Word

    @model_validator(mode="after")
    def _all_differ(self) -> Self:
        words = [word.casefold() for _, word in self]
        for name, word in self:
            if words.count(word.casefold()) > 1:
                raise BadKey(name, f"{word} stands for two things; give each key its own word")
        return self


class SwarmPack(Pack):
    section = "swarm"
    answers: tuple[Word, Word]
    words: SwarmWords
    turns: Annotated[Turns, tried_turns(_DECIDING)]
    reply_format: Annotated[str, tried_template(_WORLD)]
    deliberate: Annotated[str, tried_template(_WORLD)]
    decide: Annotated[str, tried_template(_ASKING)]
    impressions: Annotated[Turns, tried_turns(_NOTING)]

    @model_validator(mode="after")
    def _shows_what_is_needed(self) -> Self:
        self._require("turns", "neighbors", "observation")
        self._require("impressions", "games")
        return self
