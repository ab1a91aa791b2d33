"""How the swarm's agents decide: by rules, by a language model, or by a Python policy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coopsim.agents.policy import Decision, without_defaults
from coopsim.agents.python_policy import JournalledPolicy
from coopsim.agents.replies.moves import read_move
from coopsim.agents.roster import Roster, stream
from coopsim.agents.swarm.arithmetic import trigonometry_of
from coopsim.agents.swarm.observation import SwarmObservation
from coopsim.agents.swarm.prompts import SwarmPrompts, reply_schema
from coopsim.agents.swarm.scene import Scene
from coopsim.compat import as_of
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.games import Bools, Floats
from coopsim.llm.backend import Reply
from coopsim.llm.client import Client, Dialogue
from coopsim.llm.journal import CallKey, Reading
from coopsim.torus import angles

STATUSES = ("initial", "ok", "truncated", "unreadable")
INITIAL, OK, TRUNCATED, UNREADABLE = range(len(STATUSES))
# The paper's rule for a reply that cannot be read.
_STAY_AND_COOPERATE = Decision("C")


@dataclass
class Moves:
    """Every agent's decision for one step."""

    cooperate: Bools
    distance: Floats
    direction: Floats
    status: NDArray[np.int8]
    reasoning: NDArray[np.object_] | None = None

    @classmethod
    def none(cls, size: int, status: int = OK) -> "Moves":
        nowhere = np.full(size, np.nan)
        return cls(np.zeros(size, bool), nowhere, nowhere.copy(), np.full(size, status, np.int8))

    def put(self, index: int, decision: Decision, status: int = OK) -> None:
        if self.reasoning is None:
            self.reasoning = np.full(len(self.status), None)
        self.cooperate[index] = decision.strategy == "C"
        self.distance[index], self.direction[index] = decision.distance, decision.direction
        self.status[index], self.reasoning[index] = status, decision.reasoning


class SwarmPolicies:
    def __init__(self, config: SwarmConfig, roster: Roster, client: Client) -> None:
        self._client, self._edition = client, config.edition
        self._any_rules = bool(roster.rule.any())
        self._cooperators = np.flatnonzero(roster.rule == "always-cooperate")
        self._defectors = np.flatnonzero(roster.rule == "always-defect")
        self._python = [
            (JournalledPolicy(personality, "swarm", client), members)
            for personality, members in roster.groups()
            if personality.policy
        ]
        self._schema = reply_schema(config.max_speed)
        self.prompts = SwarmPrompts(config)
        self.prompted = np.flatnonzero(np.isin(roster.decided_by, ["llm", "scripted"]))

    def decide(self, scene: Scene) -> Moves:
        moves = self._by_rules(scene) if self._any_rules else Moves.none(scene.roster.size)
        for policy, members in self._python:
            for index, decision in zip(
                members.tolist(), policy.decide(scene.observe(members)), strict=True
            ):
                moves.put(index, decision)
        if len(self.prompted):
            dialogues = [self._ask(observation) for observation in scene.observe(self.prompted)]
            for index, answer in zip(
                self.prompted.tolist(), self._client.converse(dialogues), strict=True
            ):
                moves.put(index, *answer)
        return moves

    def _ask(self, observation: SwarmObservation) -> Dialogue[tuple[Decision, int]]:
        key = CallKey(observation.step, observation.agent_id, "player")
        reply = yield self._client.call(
            key, self.prompts.messages(observation), schema=self._schema
        )
        if not (move := dict(self._client.as_read(key, reply, self._read))):
            return _STAY_AND_COOPERATE, UNREADABLE
        status = TRUNCATED if move.pop("truncated", False) else OK
        return Decision(**move), status

    def _read(self, reply: Reply) -> Reading:
        move = as_of(self._edition, read_move)(reply.text, reply.finish != "stop")
        if move is None:
            return {}
        return without_defaults(move.decision) | ({"truncated": True} if move.truncated else {})

    def _by_rules(self, scene: Scene) -> Moves:
        """After Nishimoto, Suzuki and Arita, but read from the present configuration."""
        size, viewers, pairs = scene.roster.size, scene.viewers, scene.pairs
        trusted = viewed_cooperates = scene.cooperating[scene.viewed]
        for game in range(scene.histories.step.shape[1]):
            step, first, second, _ = (column[:, game] for column in scene.histories)
            trusted = trusted & np.concatenate([second | (step == 0), first | (step == 0)])
        neighbors = np.bincount(viewers, minlength=size)
        defecting = np.bincount(viewers, ~trusted, size) / np.maximum(neighbors, 1)
        cooperate = np.where(neighbors > 0, defecting < scene.roster.tolerance, scene.cooperating)
        cooperate[self._cooperators], cooperate[self._defectors] = True, False

        squared = pairs.distance**2
        # A neighbour on the very same point lies in no direction, and so exerts no pull.
        nearness = np.divide(1, squared, out=np.zeros_like(squared), where=squared > 1e-300)
        gain = scene.game.payoff(cooperate[viewers], viewed_cooperates)
        pulls = (axis * nearness for axis in pairs.offset.T)
        x, y = (np.bincount(viewers, gain * np.concatenate([pull, -pull]), size) for pull in pulls)
        wander = stream(scene.roster.seed, "wander", scene.step).uniform(0, 360, size)
        pulled = angles(np.stack([x, y], axis=-1), trigonometry_of(scene.config))
        direction = np.where((x == 0) & (y == 0), wander, pulled)
        distance = np.full(size, scene.config.max_speed)
        return Moves(cooperate, distance, direction, np.full(size, OK, np.int8))
