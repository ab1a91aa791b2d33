"""The page of the one-shot games."""

from collections.abc import Sequence
from typing import ClassVar

from coopsim.configs.models.dyadic import DyadicConfig
from coopsim.errors import InputError
from coopsim.server.dyadic.inspector import game_view
from coopsim.server.dyadic.panel import SCALE, Humans, dyadic_panel, reference_maps
from coopsim.server.model_view import ModelView
from coopsim.server.timeline import Timeline
from coopsim.server.wording import View

MAX_GAMES = 2_500


class DyadicView(ModelView):
    unit, usual_speed = "Round", 3
    controls: ClassVar = {
        "games": "The grid of S and T",
        "repetitions": "Decisions in each game, two to a round",
    }
    llm_controls: ClassVar = {
        "llm.temperature": "The player’s sampling temperature",
        "llm.thinking": "Whether a player that can think does so before it answers",
        "stage": "How the answer is asked for and checked",
        "labels": "How the two answers are assigned to cooperation",
        "outcome_order": "Whether cooperation’s outcomes are listed first always, or half the time",
        "ask_again": "Go on asking after a stop for unreadable replies",
        "exact": "Read the answers’ probabilities in place of sampling; needs the simple stage",
    }
    needs_llm = ("judge", "exact")
    described, described_with_llm = ("repetitions", "seed"), ("stage",)

    def __init__(self) -> None:
        self.humans = Humans()

    @classmethod
    def refuse_too_large(cls, config: DyadicConfig, *, live: bool) -> None:
        if (games := len(config.games)) > MAX_GAMES:
            raise InputError(f"{games:,} games are over the browser view's limit of {MAX_GAMES:,}")

    def outside_state(self) -> object:
        self.humans.look_for()
        return self.humans.absence

    def panel(self, source: Timeline, step: int, *, links: bool) -> View:
        return dyadic_panel(source, step, self.humans)

    def around_panels(self, sources: Sequence[Timeline]) -> View:
        return {"references": reference_maps(sources, self.humans), "scale": SCALE}

    def inspect(self, source: Timeline, step: int, item: int, opened: int | None) -> View | None:
        if not 0 <= item < source.settings.rows_per_step // 2:
            return None
        return game_view(source, step, item, opened, self.humans)
