"""The one-shot games in an export."""

from typing import ClassVar

import pyarrow as pa

from coopsim.runs.export.parts import ExportParts


class DyadicExport(ExportParts):
    meanings: ClassVar = {
        "cooperation_rate": "Share of the round's resolved decisions that cooperate",
        "model.unresolved": "Number of decisions with no readable answer",
        "model.bypassed": "Number of decisions that bypassed the verifier",
        "S": "Payoff for cooperating with a defector",
        "T": "Payoff for defecting against a cooperator",
        "repetition": "Which of its game's decisions this is, from 1",
        "cooperate_label": "The letter that meant cooperation",
        "cooperation_first": "Whether the outcomes of cooperating were listed first",
        "label": "The letter that was picked",
        "cooperated": "Whether the player cooperated; missing if unresolved",
        "p_cooperate": "With exact: the probability of cooperating, from which cooperated is drawn",
        "letter_mass": "With exact: the probability that the two letters hold together",
        "attempts": "Number of times that the decision was played",
        "bypassed": "Whether the answer was taken without the verifier's approval",
        "agents.status": "ok, unresolved, or one_letter if only one letter had a probability",
    }
    tie_columns = ("agent_id", "partner_id", "S", "T")
    cooperation = "cooperated"
    tie_fields: ClassVar = {"S": pa.float64(), "T": pa.float64()}
