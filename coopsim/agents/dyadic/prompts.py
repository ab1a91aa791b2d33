"""The prompts of the one-shot games, filled in from a pack."""

import re
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from coopsim.agents.prompts import fill_turns, traits_json
from coopsim.configs.files.sandbox import format_number
from coopsim.configs.files.templates import render
from coopsim.configs.models.dyadic import DyadicPack
from coopsim.configs.packs import Turns
from coopsim.errors import InputError
from coopsim.games import Game, other_label
from coopsim.llm.backend import Message

_OPEN, _CLOSE = "\ue000", "\ue001"  # private-use characters, which mark a payoff as it is printed
_MARKED = re.compile(f"{_OPEN}(?i:(own|other))([RSTPrstp])(.*?){_CLOSE}")


class Mention(NamedTuple):
    """Where a payoff is printed: `messages[turn].content[start:end]`."""

    payoff: str  # R, S, T or P
    own: bool  # the player's, or the other player's
    turn: int
    start: int
    end: int


class _MarkedPayoff(float):
    mark: str

    def __str__(self) -> str:
        return f"{_OPEN}{self.mark}{format_number(float(self))}{_CLOSE}"


def _marked_payoffs(whose: str, game: Game) -> SimpleNamespace:
    payoffs = {name: _MarkedPayoff(value) for name, value in game._asdict().items()}
    for name, payoff in payoffs.items():
        payoff.mark = whose + name
    return SimpleNamespace(**payoffs)


class DyadicPrompts:
    def __init__(self, pack: DyadicPack, player_turns: Turns) -> None:
        self._pack, self._player_turns = pack, player_turns
        self._instructions = render(pack.instructions, {})
        self._examples = [
            {
                "verdict": example.verdict,
                "answer": example.answer,
                "outcomes": self._values(
                    Game(example.R, example.S, example.T, example.P), example.cooperate_label
                )["outcomes"],
            }
            for example in pack.examples
        ]

    def _values(self, game: Game, cooperate_label: str, marked: bool = False) -> dict[str, Any]:
        plain = SimpleNamespace(**{name: float(value) for name, value in game._asdict().items()})
        values: dict[str, Any] = {
            whose: _marked_payoffs(whose, game) if marked else plain for whose in ("own", "other")
        }
        values |= {"cooperate_label": cooperate_label, "defect_label": other_label(cooperate_label)}
        outcomes = render(self._pack.outcomes, values)
        return values | {"instructions": self._instructions, "outcomes": outcomes}

    def player(
        self,
        game: Game,
        cooperate_label: str,
        traits: Mapping[str, float] | None = None,
        persona: str | None = None,
        *,
        marked: bool = False,
    ) -> tuple[Message, ...]:
        character = {"traits": traits_json(traits or {}), "persona": persona or ""}
        return fill_turns(
            self._player_turns, self._values(game, cooperate_label, marked) | character
        )

    def player_with_mentions(
        self,
        game: Game,
        cooperate_label: str,
        traits: Mapping[str, float] | None = None,
        persona: str | None = None,
    ) -> tuple[tuple[Message, ...], list[Mention]]:
        """The player's prompt, and each place where the template printed a payoff."""
        messages = self.player(game, cooperate_label, traits, persona)
        mentions = []
        marked = self.player(game, cooperate_label, traits, persona, marked=True)
        for turn, (_, content) in enumerate(marked):
            if _MARKED.sub(r"\3", content) != messages[turn].content:
                raise InputError("prompts: to be located, a payoff must be printed with no filter")
            removed = 0
            for found in _MARKED.finditer(content):
                start, own = found.start() - removed, found[1].lower() == "own"
                mentions.append(Mention(found[2].upper(), own, turn, start, start + len(found[3])))
                removed += len(found[0]) - len(found[3])
        return messages, mentions

    def verifier(
        self, game: Game, cooperate_label: str, answer: str, examples: Sequence[int]
    ) -> tuple[Message, ...]:
        shown = {"answer": answer, "examples": [self._examples[place] for place in examples]}
        return fill_turns(self._pack.verifier, self._values(game, cooperate_label) | shown)

    def extractor(self, game: Game, cooperate_label: str, answer: str) -> tuple[Message, ...]:
        values = self._values(game, cooperate_label) | {"answer": answer}
        return fill_turns(self._pack.extractor, values)
