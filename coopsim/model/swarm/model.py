"""The Social Particle Swarm of Hishiki, Arita and Suzuki."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace

from coopsim.agents.replies.unreadable import TooManyUnreadable
from coopsim.agents.roster import stream
from coopsim.agents.swarm.agent import SwarmAgent
from coopsim.agents.swarm.arithmetic import trigonometry_of
from coopsim.agents.swarm.equations import moved_positions, step_payoffs, updated_scores
from coopsim.agents.swarm.observation import SwarmObservation
from coopsim.agents.swarm.policies import INITIAL, STATUSES, UNREADABLE, Moves, SwarmPolicies
from coopsim.agents.swarm.roster import SwarmRoster
from coopsim.agents.swarm.scene import STRATEGY_OF, Scene
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.games import Floats, Game
from coopsim.llm.backend import Backend
from coopsim.model.base import CoopModel, Seed
from coopsim.model.collector import ArrayCollector, Coded, Column
from coopsim.model.swarm.crowding import stop_if_crowded
from coopsim.model.swarm.memory import PairMemory
from coopsim.torus import neighbor_pairs, vectors, wrap

ENOUGH_DECISIONS = 50  # to judge the share of unreadable replies by
_DEFAULT = {name: field.default for name, field in SwarmConfig.model_fields.items()}


class SwarmModel(CoopModel[SwarmConfig]):
    """Agents move on a torus and play the prisoner's dilemma with their neighbours.

    The arguments are the config's keys. `n_agents` defaults to 100, or to the rows of a table of
    participants. `backend` takes a `ScriptedBackend`.
    """

    kind = "swarm"
    agent_class = SwarmAgent
    roster_class = SwarmRoster
    sensitive_columns = ("x", "y")
    roster: SwarmRoster

    def __init__(
        self,
        *,
        n_agents: int | None = None,
        steps: int = _DEFAULT["steps"],
        width: float = _DEFAULT["width"],
        radius: float = _DEFAULT["radius"],
        max_speed: float = _DEFAULT["max_speed"],
        mutation: float = _DEFAULT["mutation"],
        memory_length: int = _DEFAULT["memory_length"],
        payoffs: Mapping[str, float] | None = None,
        max_invalid_share: float = _DEFAULT["max_invalid_share"],
        population: str | Path | Mapping[str, float] = SwarmConfig.default_population,
        personalities: Mapping[str, Any] | None = None,
        prompts: str | Path | Mapping[str, Any] = "default",
        llm: Mapping[str, Any] | None = None,
        budget: Mapping[str, float] | None = None,
        backend: Backend | None = None,
        rng: Seed = None,
        seed: Seed = None,
    ) -> None:
        self._start_from(locals())

    def _set_up(self) -> None:
        config, size = self.config, self.roster.size
        self.space = ContinuousSpace(
            [[0, config.width]] * 2, torus=True, random=self.random, n_agents=size
        )
        for _ in range(size):
            self.agent_class(self.space, self)
        seed = self.roster.seed
        self.space.agent_positions[:] = stream(seed, "places").uniform(0, config.width, (size, 2))
        self.cooperating = stream(seed, "strategies").random(size) < 0.5
        self.earned, self.scores = np.zeros(size), np.zeros(size)
        self.moves = Moves.none(size, INITIAL)
        self.mutated = self.capped = np.zeros(size, bool)
        self.memory = PairMemory(size, config.memory_length)
        self.policies = SwarmPolicies(config, self.roster, self.client)
        self._ids = np.arange(1, size + 1)
        self._unreadable_so_far = 0
        self._place(wrap(self.space.agent_positions, config.width))
        self._histories = self.memory.recall(self.pairs)
        self.datacollector = ArrayCollector(self, self._totals, self._columns)

    def observe(self, agent_ids: Sequence[int] | None = None) -> list[SwarmObservation]:
        """What these agents, or all, will decide the next step from."""
        members = (self._ids if agent_ids is None else np.array(agent_ids)) - 1
        return self.scene(self.steps + 1).observe(members)

    def scene(self, step: int) -> Scene:
        if not np.array_equal(self.space.agent_positions, self._positions):  # moved by hand
            self._place(wrap(self.space.agent_positions, self.config.width))
            self._histories = self.memory.recall(self.pairs)
        state = (self._positions, self.cooperating, self.scores, self.pairs, self._histories)
        return Scene(self.config, self.roster, step, *state)

    def _decide(self) -> Moves:
        moves = self.policies.decide(self.scene(self.steps))
        unreadable = self._unreadable_so_far + int(np.sum(moves.status == UNREADABLE))
        asked, limit = self.steps * len(self.policies.prompted), self.config.max_invalid_share
        if asked >= ENOUGH_DECISIONS and unreadable / asked > limit:
            raise TooManyUnreadable(
                f"{unreadable} of {asked} replies were unreadable, and each would count as "
                f"cooperation; to go on regardless, raise max_invalid_share from {limit:g}"
            )
        self._unreadable_so_far = unreadable
        return moves

    def _apply(self, moves: Moves) -> None:
        config = self.config
        capped = moves.distance > config.max_speed
        moves.distance = np.minimum(moves.distance, config.max_speed)
        moves.direction = wrap(moves.direction, 360.0)
        steps = vectors(moves.distance, moves.direction, trigonometry_of(config))
        self._place(self._as_stored(moved_positions(self._positions, steps, config.width)))
        self.moves, self.capped = moves, capped
        luck = stream(self.roster.seed, "mutation", self.steps).random(self.roster.size)
        self.mutated = luck < config.mutation
        self.cooperating = moves.cooperate ^ self.mutated
        self.earned = step_payoffs(Game(**dict(config.payoffs)), self.cooperating, self.pairs)
        self.scores = updated_scores(self.scores, self.earned)
        self._histories = self.memory.record(self.steps, self.pairs, self.cooperating)

    def _place(self, positions: Floats) -> None:
        stop_if_crowded(self.config, positions, self.memory)
        self.space.agent_positions[:] = self._positions = positions
        config = self.config
        self.pairs = neighbor_pairs(positions, config.width, config.radius, trigonometry_of(config))

    def _totals(self) -> dict[str, float]:
        return {
            "cooperation_rate": float(self.cooperating.mean()),
            "mean_neighbors": 2 * len(self.pairs.first) / self.roster.size,
            "mean_payoff": float(self.earned.mean()),
            "unreadable": int(np.sum(self.moves.status == UNREADABLE)),
            "capped": int(self.capped.sum()),
            "mutations": int(self.mutated.sum()),
        }

    def _columns(self) -> dict[str, Column]:
        moves, size = self.moves, self.roster.size
        chosen = np.where(moves.status == INITIAL, np.int8(-1), moves.cooperate)
        return {
            "agent_id": self._ids,
            "x": self._positions[:, 0],
            "y": self._positions[:, 1],
            "strategy": Coded(self.cooperating.astype(np.int8), STRATEGY_OF),
            "chosen_strategy": Coded(chosen, STRATEGY_OF),
            "mutated": self.mutated.copy(),
            "payoff": self.earned.copy(),
            "score": self.scores.copy(),
            "neighbors": np.bincount(np.concatenate(self.pairs[:2]), minlength=size),
            "move_distance": moves.distance.copy(),
            "move_direction": moves.direction.copy(),
            "capped": self.capped.copy(),
            "reasoning": None if moves.reasoning is None else moves.reasoning.copy(),
            "status": Coded(moves.status.copy(), STATUSES),
        }
