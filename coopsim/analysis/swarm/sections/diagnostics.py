"""What failed in a swarm, to be read before its results."""

from collections.abc import Iterator, Sequence

import pandas as pd

from coopsim.analysis.report.conditions import Condition
from coopsim.analysis.report.page import Caution, Content, Table, listing

_FALLBACKS = {
    "retried": "Unreadable replies that were asked for again",
    "deliberations_unreadable": "Deliberations that were empty or unreadable, so that the agent "
    "decided without one",
    "messages_cut": "Messages cut at max_message_length",
    "notes_cut": "Notes cut at max_note_length",
    "notes_unreadable": "Notes that were missing or unreadable, so that the old note stood",
}
_UNREADABLE = "Unreadable is the share of replies that could not be read; that agent stays put. "


def swarm_checks(conditions: Sequence[Condition]) -> Iterator[Content]:
    rows = []
    for condition in conditions:
        trials = condition.trials.values()
        steps = sum(trial.last_step for trial in trials)
        decisions = steps * condition.config["n_agents"]
        replies = steps * sum(condition.deciders.get(kind, 0) for kind in ("llm", "scripted"))
        counts = pd.DataFrame([trial.checks for trial in trials]).sum()
        rows.append(
            {
                "condition": condition.name,
                "decided_by": condition.decided_by,
                "trials": len(trials),
                "decisions": decisions,
                "unreadable": counts["unreadable"] / replies if replies else None,
                "capped": counts["capped"] / decisions if decisions else None,
                "mutated": counts["mutations"] / decisions if decisions else None,
            }
        )
    frame = pd.DataFrame(rows).astype(dict.fromkeys(["unreadable", "capped", "mutated"], float))
    if len(often := frame[frame["unreadable"] > 0.01]):
        shares = (f"{row.condition} ({row.unreadable:.1%})" for row in often.itertuples())
        where = listing(shares)
        if len(often) == len(frame) > 1:
            span = dict.fromkeys(
                f"{share:.1%}" for share in often["unreadable"].agg(["min", "max"])
            )
            where = f"every condition ({' to '.join(span)})"
        rules = {c.config["unreadable"] for c in conditions if c.name in set(often["condition"])}
        effects = ["cooperation, and so inflate it"] * ("cooperate" in rules)
        effects += ["keeping still, with the same strategy"] * bool(rules - {"cooperate"})
        yield Caution(f"Unreadable replies count as {', or as '.join(effects)}: {where}.")
    for name, words in _FALLBACKS.items():
        if count := sum(t.checks.get(name, 0) for c in conditions for t in c.trials.values()):
            yield (Caution if name.endswith("_unreadable") else str)(f"{words}: {count:,}.")
    replied = bool(frame["unreadable"].notna().any())
    yield Table(
        "swarm-diagnostics",
        _UNREADABLE * replied + "Capped is the share of moves that were cut to the top speed. "
        "Mutated is the share of strategies that were flipped at random.",
        frame,
        only_saved=["unreadable"] * (not replied),
    )
