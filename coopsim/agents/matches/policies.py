"""How the players of a round decide: by rules, by a language model, or by a Python policy."""

from dataclasses import replace
from itertools import product

import numpy as np

from coopsim.agents.exact import ExactQuestion, ExactScorer
from coopsim.agents.matches.prompts import match_prompt, reply_schema
from coopsim.agents.matches.replies import read_choice
from coopsim.agents.matches.rules import MatchRules
from coopsim.agents.matches.state import MatchState
from coopsim.agents.prompts import shortened
from coopsim.agents.python_policy import JournalledPolicy
from coopsim.agents.replies.unreadable import ReplyWatch
from coopsim.agents.roster import Roster
from coopsim.configs.models.matches import MatchConfig
from coopsim.games import Bools, Ints
from coopsim.llm.backend import Reply
from coopsim.llm.client import Client, Dialogue
from coopsim.llm.journal import Reading

MATCH_STATUSES = ("ok", "truncated", "unresolved", "one_letter")


class RoundChoices:
    """Arrays with a place for each seat that plays the round."""

    def __init__(self, seats: Ints) -> None:
        size = len(seats)
        self.seats = seats
        self.chance = np.full(size, np.nan)  # of C; NaN where the decision is unresolved
        self.status, self.attempts = np.zeros(size, np.int8), np.ones(size, np.int16)
        self.letter_mass = np.full(size, np.nan)
        self.reasoning: dict[int, str] = {}
        self.message: dict[int, str] = {}
        self.messages_cut = 0


class MatchPolicies:
    def __init__(
        self, config: MatchConfig, roster: Roster, state: MatchState, client: Client
    ) -> None:
        self._config, self._state, self._client = config, state, client
        self._rules, self._watch = MatchRules(config, roster, state), ReplyWatch(config)
        self._schema, agents = reply_schema(config), state.schedule.agent
        self._by_rules = (roster.decided_by == "rules")[agents]
        self.prompted: Bools = np.isin(roster.decided_by, ["llm", "scripted"])[agents]
        self._python = [
            (JournalledPolicy(personality, "matches", client), np.isin(agents, members))
            for personality, members in roster.groups()
            if personality.policy
        ]

    def decide(self, seats: Ints) -> RoundChoices:
        choices = RoundChoices(seats)
        for policy, plays in self._python:
            if places := np.flatnonzero(plays[seats]).tolist():
                decisions = policy.decide([self._state.observe(seats.item(p)) for p in places])
                for place, decision in zip(places, decisions, strict=True):
                    choices.chance[place] = decision.strategy == "C"
                    self._put_words(choices, place, decision.reasoning, decision.message)
        if places := np.flatnonzero(self.prompted[seats]).tolist():
            (self._score if self._config.exact else self._sample)(choices, places)
        # Last, as nothing can fail now, and the Axelrod library's players cannot be asked twice.
        by_rules = self._by_rules[seats]
        choices.chance[by_rules] = self._rules.chances(seats[by_rules])
        return choices

    def _put_words(
        self, choices: RoundChoices, place: int, reasoning: str | None, message: str | None
    ) -> None:
        if reasoning:
            choices.reasoning[place] = reasoning
        if message and self._config.messages:
            choices.message[place], was_cut = shortened(message, self._config.max_message_length)
            choices.messages_cut += was_cut
        elif message:
            self._client.notes.add(
                "A player sent messages, which nobody heard, because the config has messages: false"
            )

    def _sample(self, choices: RoundChoices, places: list[int]) -> None:
        seats = choices.seats[places].tolist()
        self._watch.start_batch(len(seats))
        answers = self._client.converse([self._ask(seat) for seat in seats], self._watch.check)
        for place, seat, (reading, attempts) in zip(places, seats, answers, strict=True):
            status = "truncated" if reading.get("truncated") else "ok" if reading else "unresolved"
            choices.status[place], choices.attempts[place] = MATCH_STATUSES.index(status), attempts
            if reading:
                choices.chance[place] = reading["label"] == self._state.cooperate_label(seat)
                self._put_words(choices, place, reading.get("reasoning"), reading.get("message"))

    def _ask(self, seat: int) -> Dialogue[tuple[Reading, int]]:
        config, client, seen = self._config, self._client, self._state.observe(seat)
        prompt = match_prompt(
            config,
            seen,
            structured=client.llm_of(seen.call_key("player")).structured,
            cooperation_first=not self._state.schedule.outcomes_reversed[seat],
        )
        for attempt in range(1, config.max_attempts + 1):
            key = seen.call_key("player", attempt)
            reply = yield client.call(key, prompt, schema=self._schema)
            reading = client.as_read(key, reply, self._read)
            self._watch.count(client.role_of(key), reply.text, readable=bool(reading))
            if reading:
                return reading, attempt
        return {}, config.max_attempts

    def _read(self, reply: Reply) -> Reading:
        return read_choice(reply.text, reply.finish != "stop", self._config.prompts)

    def _score(self, choices: RoundChoices, places: list[int]) -> None:
        """The mean over every way of showing the game. Each distinct prompt is read once."""
        config, asked = self._config, []
        labels = config.prompts.answers[: 1 if config.labels == "fixed" else 2]
        orders = (True, False)[: 1 + (config.outcome_order == "balanced")]
        for place in places:
            seen = self._state.observe(choices.seats.item(place))
            for way, (label, first) in enumerate(product(labels, orders), start=1):
                shown = replace(seen, cooperate_label=label)
                prompt = match_prompt(config, shown, structured=True, cooperation_first=first)
                asked.append(ExactQuestion(seen.call_key("player", way), prompt, label))
        weighed = ExactScorer(config, self._client, config.prompts.answers).weigh(asked)
        ways = len(labels) * len(orders)
        for number, place in enumerate(places):
            own = weighed[number * ways : (number + 1) * ways]
            statuses = {each.status for each in own}
            status = next(name for name in ("unresolved", "one_letter", "ok") if name in statuses)
            choices.status[place] = MATCH_STATUSES.index(status)
            choices.chance[place] = np.mean([each.probability for each in own])
            choices.letter_mass[place] = np.mean([each.mass for each in own])
