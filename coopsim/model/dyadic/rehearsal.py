"""The games and answers with which a new dyadic run tries its prompts."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from coopsim.agents.dyadic.prompts import DyadicPrompts
from coopsim.agents.dyadic.seats import LABELS, presentations
from coopsim.configs.files.templates import rehearsal
from coopsim.configs.models.dyadic import DyadicConfig
from coopsim.configs.words import names
from coopsim.errors import InputError
from coopsim.games import Game
from coopsim.model.preflight import Rehearsed, characters

_MOST_VALUES = 25  # of S and of T; a larger grid is thinned


def prompts_to_rehearse(config: DyadicConfig) -> Iterator[Rehearsed]:
    with rehearsal("prompts", "in the instructions or the examples"):
        prompts = DyadicPrompts(config.prompts, config.player_turns)
    game = Game(config.payoffs.R, config.games.S[0], config.games.T[0], config.payoffs.P)
    with rehearsal("prompts", f"in the game with S = {game.S:g} and T = {game.T:g}"):
        outcomes = " ".join(prompts.outcomes(game, label) for label in LABELS)
    if missing := [word for word in config.prompts.answers if not names(outcomes, word)]:
        raise InputError(
            f"prompts: outcomes never prints {' or '.join(missing)}, but replies are held to "
            f"{' and '.join(config.prompts.answers)}; change the text, or the pack's `answers`"
        )
    R, P, players = config.payoffs.R, config.payoffs.P, list(characters(config))
    shown = range(config.prompts.examples_shown)
    S_values, T_values = (
        _thinned(values, {0, R, P}) for values in (config.games.S, config.games.T)
    )
    for place, (S, T, (label, first)) in enumerate(
        product(S_values, T_values, presentations(config))
    ):
        game, where = Game(R, S, T, P), f"in the game with S = {S:g} and T = {T:g}"
        player, extractor, verifier = (
            partial(prompt, game, label, cooperation_first=first)
            for prompt in (prompts.player, prompts.extractor, prompts.verifier)
        )
        for traits, persona in players:
            yield Rehearsed("player", where, partial(player, traits, persona))
        answers = {where: f"I pick {label}."} | ({} if place else {"with an empty answer": ""})
        for when, answer in answers.items():
            yield Rehearsed("extractor", when, partial(extractor, answer))
            yield Rehearsed("verifier", when, partial(verifier, answer, shown))


def _thinned(values: tuple[float, ...], special: set[float]) -> list[float]:
    stride = -(-len(values) // _MOST_VALUES)
    return sorted({*values[::stride], values[-1], *special.intersection(values)})
