"""The columns of matches in an export."""

from typing import ClassVar

import pyarrow as pa

from coopsim.runs.export.parts import ExportParts


class MatchExport(ExportParts):
    meanings: ClassVar = {
        "cooperation_rate": "Share of the round's resolved decisions that count as C",
        "matches": "Number of matches that played this round",
        "model.unresolved": "Number of decisions with no readable answer; each ends its match",
        "messages_cut": "Number of messages cut at max_message_length",
        "game": "The game's name, or its number",
        "match": "The match, numbered from 1 within its run",
        "round": "The round of the match; the same as step",
        "side": "1 for the side whose payoffs are R, S, T and P; 2 for other_R and the rest",
        "node": "The agent's name in the given network",
        "other_personality": "The partner's personality",
        "strategy": "C or D as it counted, after noise; missing if unresolved",
        "other_strategy": "The partner's strategy",
        "chosen_strategy": "C or D as it was chosen, before noise",
        "payoff": "What the agent earned in this round of this match",
        "score": "What it has earned in this match so far",
        "cooperate_label": "The answer that meant C",
        "cooperation_first": "Whether the outcomes of C were listed first",
        "attempts": "Number of replies that the decision took",
        "message": "What the agent sent its partner",
        "p_cooperate": "With exact: the probability of C, from which strategy is drawn",
        "letter_mass": "With exact: the probability of the two answers, added together",
        "calls.attempt": "Which attempt at the decision; with exact, which way of showing the game",
        "agents.status": "ok, truncated, unresolved, or one_letter if an answer was not scored",
    }
    tie_columns = ("agent_id", "partner_id", "match")
    tie_fields: ClassVar = {"match": pa.int64()}
    call_fields: ClassVar = {"match": pa.int64()}
