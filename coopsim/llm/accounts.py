"""What the calls in a journal add up to."""

import sqlite3
from collections.abc import Mapping
from typing import Any

from coopsim.configs.llm import LlmConfig
from coopsim.llm.pricing import cost

POLICY_ROLE = "policy"  # a Python policy's decision: journalled, but not a call to a model
TOKENS = ("input_tokens", "output_tokens", "thinking_tokens", "cached_tokens")
_PAID = f"FROM calls WHERE role != '{POLICY_ROLE}'"


def usage(db: sqlite3.Connection) -> dict[str, Any]:
    sums = {name: name for name in (*TOKENS, "merged_turns", "estimated_usage")}
    sums |= {"cut_off": "finish = 'length' AND logprobs IS NULL"}
    sums |= {"blocked": "finish = 'blocked'", "unpriced": "usd IS NULL"}
    terms = ", ".join(f"TOTAL({term})" for term in ("usd", "1", *sums.values()))
    usd, *counts = db.execute(f"SELECT {terms} {_PAID}").fetchone()
    totals: dict[str, Any] = dict(zip(("calls", *sums), map(int, counts), strict=True))
    totals["usd"] = None if totals.pop("unpriced") else usd
    (totals["failed_tries"],) = db.execute("SELECT COUNT(*) FROM failures").fetchone()
    query = "SELECT COUNT(*), COUNT(usd), TOTAL(usd) FROM unanswered"
    tries, priced, worst = db.execute(query).fetchone()
    return totals | {"unanswered_tries": tries, "unanswered_usd": None if priced < tries else worst}


def spent(db: sqlite3.Connection, roles: Mapping[str, LlmConfig]) -> tuple[int, float]:
    query = f"""
        SELECT role, usd IS NULL, COUNT(*), TOTAL(usd), SUM(input_tokens),
            SUM(output_tokens + thinking_tokens), SUM(cached_tokens)
        {_PAID} GROUP BY 1, 2
        UNION ALL
        SELECT role, usd IS NULL, 0, TOTAL(usd), SUM(input_tokens), SUM(output_tokens), 0
        FROM unanswered GROUP BY 1, 2"""
    calls, usd = 0, 0.0
    for role, unpriced, count, paid, *tokens in db.execute(query).fetchall():
        calls += count
        usd += (cost(roles[role], *tokens) or 0.0) if unpriced and role in roles else paid
    return calls, usd


def models_answered(db: sqlite3.Connection) -> dict[str, dict[str, int]]:
    answered: dict[str, dict[str, int]] = {}
    for role, model, count in db.execute("SELECT role, model, COUNT(*) FROM calls GROUP BY 1, 2"):
        answered.setdefault(role, {})[model] = count
    return answered
