"""The games and answers with which a new dyadic run tries its prompts."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from coopsim.agents.dyadic.prompts import DyadicPrompts
from coopsim.configs.files.templates import rehearsal
from coopsim.configs.models.dyadic import DyadicConfig
from coopsim.games import Game
from coopsim.model.preflight import Rehearsed, characters

_MOST_VALUES = 25  # of S and of T; a larger grid is thinned


def prompts_to_rehearse(config: DyadicConfig) -> Iterator[Rehearsed]:
    with rehearsal("prompts", "in the instructions or the examples"):
        prompts = DyadicPrompts(config.prompts, config.player_turns)
    R, P, players = config.payoffs.R, config.payoffs.P, list(characters(config))
    shown = range(config.prompts.examples_shown)
    S_values, T_values = (
        _thinned(values, {0, R, P}) for values in (config.games.S, config.games.T)
    )
    for place, (S, T, label) in enumerate(product(S_values, T_values, "AB")):
        game, where = Game(R, S, T, P), f"in the game with S = {S:g} and T = {T:g}"
        for traits, persona in players:
            yield Rehearsed("player", where, partial(prompts.player, game, label, traits, persona))
        answers = {where: f"I pick {label}."} | ({} if place else {"with an empty answer": ""})
        for when, answer in answers.items():
            yield Rehearsed("extractor", when, partial(prompts.extractor, game, label, answer))
            yield Rehearsed("verifier", when, partial(prompts.verifier, game, label, answer, shown))


def _thinned(values: tuple[float, ...], special: set[float]) -> list[float]:
    stride = -(-len(values) // _MOST_VALUES)
    return sorted({*values[::stride], values[-1], *special.intersection(values)})
