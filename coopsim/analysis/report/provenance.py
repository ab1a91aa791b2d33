"""What a reader must know before the results: who decided, what failed, what was assumed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from coopsim.analysis.dyadic.diagnostics import cooperation_where_safe, responds_to_payoffs
from coopsim.analysis.report.conditions import Condition, MatrixSource
from coopsim.analysis.report.page import Caution, Content, Table, listing

_NOT_A_MODEL = {
    "scripted": "A scripted test backend decided here, not a language model",
    "rules": "Rules decided here, not a language model",
    "python": "A Python policy decided here",
}
_CALL_TROUBLES = {
    "failed_tries": "Tries that failed, and were repeated or stopped the run",
    "cut_off": "Replies cut off at max_tokens",
    "blocked": "Replies blocked by the provider",
    "merged_turns": "Calls whose turns were merged to suit the model's chat template",
    "estimated_usage": "Calls whose token counts are estimates",
}


def unfinished_runs(rows: Sequence[dict[str, Any]]) -> Iterator[Content]:
    if rows:
        yield Caution(
            f"{len(rows):,} run{'s are' if len(rows) > 1 else ' is'} left out of every result, as "
            f"not complete: {listing(row['run'] for row in rows)}."
        )
        yield Table("unfinished", "Runs that are left out.", pd.DataFrame(rows))


def provenance(conditions: Sequence[Condition]) -> Iterator[Content]:
    """Who decided, and every default, fallback and fault that the manifests record."""

    def where(names: Sequence[str]) -> str:
        return "" if len(set(names)) == len(conditions) else f" This applies to: {listing(names)}."

    for condition in conditions:
        if not condition.finished:
            yield Caution(
                f"{condition.name} is not complete. Its results cover only steps up to "
                f"{condition.first.last_step}. {condition.first.run.manifest.get('message') or ''}"
            )
    for kind, sentence in _NOT_A_MODEL.items():
        if names := [c.name for c in conditions if kind in c.deciders and "llm" not in c.deciders]:
            yield (Caution if kind == "scripted" else str)(f"{sentence}.{where(names)}")
    if mixed := [c for c in conditions if len(c.deciders) > 1]:
        yield Caution(
            "Agents that decide in different ways are pooled, except by personality: "
            f"{listing(condition.name for condition in mixed)}."
        )
    notes, troubles = defaultdict(list), defaultdict[str, int](int)
    for condition in conditions:
        answered = defaultdict[str, set[str]](set)
        for trial in condition.trials.values():
            manifest = trial.run.manifest
            for note in manifest.get("notes", ()):
                notes[note].append(condition.name)
            for key in _CALL_TROUBLES:
                troubles[key] += (manifest.get("usage") or {}).get(key) or 0
            for role, models in (manifest.get("models_answered") or {}).items():
                answered[role] |= set(models)
        for role, models in answered.items():
            if len(models) > 1:
                names = sorted(models)
                yield Caution(
                    f"{condition.name}: several models answered as {role}: {listing(names)}."
                )
    for note, names in notes.items():
        yield note + where(names)
    for key, count in troubles.items():
        if count:
            yield (Caution if key in ("cut_off", "blocked") else str)(
                f"{_CALL_TROUBLES[key]}: {count:,}."
            )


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
        yield Caution(
            f"Unreadable replies count as cooperation, and inflate it: {listing(shares)}."
        )
    yield Table(
        "swarm-diagnostics",
        "The share of replies that were unreadable (the agent then stays and cooperates), and the "
        "shares of moves capped at the top speed and of strategies flipped by mutation.",
        frame,
    )


def dyadic_checks(sources: Sequence[MatrixSource]) -> Iterator[Content]:
    frame = pd.DataFrame(map(_dyadic_row, sources))
    everything = frame.reindex(
        columns=["unresolved", "bypassed", "chose_a", "letter_mass", "one_letter"]
    )
    prompted = pd.Series([bool(s.condition and s.condition.prompted) for s in sources])
    last = ["safe", "responds_to_payoffs"]
    frame = frame[[*frame.columns.drop(last), *last]]
    frame = frame.astype({name: "Int64" for name in ("trials", "decisions") if name in frame})
    concerns = {
        "Cooperation shows no response to S and T, so its comparisons say little": prompted
        & (frame["responds_to_payoffs"] == "no"),
        "The choice leans to one letter, whatever it means": (everything["chose_a"] - 0.5).abs()
        > 0.1,
        "Some decisions are unresolved; they are left out, which may bias the rest": everything[
            "unresolved"
        ]
        > 0,
        "Over a quarter of decisions skipped the verifier": everything["bypassed"] > 0.25,
        "A and B held under half of the probability, so their ratio means little": everything[
            "letter_mass"
        ]
        < 0.5,
        "The server gave a probability for only one letter in some decisions": everything[
            "one_letter"
        ]
        > 0,
        "Cooperation is under one half even where S ≥ T; check the prompt": prompted
        & (frame["safe"] < 0.5),
    }
    for concern, found in concerns.items():
        if found.any():
            yield Caution(f"{concern}: {listing(frame.loc[found, 'source'])}.")
    yield Table(
        "dyadic-diagnostics",
        "Where a backend decided, the counts and shares are of its decisions. With no bias to a "
        "label, A is chosen half of the time. Cooperation responds to payoffs if a plane in S and "
        "T fits it with p < 0.01 and rises by 0.1 or more.",
        frame.rename(columns={"safe": "cooperation_s_ge_t"}),
        {"chose_a": "chose A", "cooperation_s_ge_t": "cooperation where S ≥ T"},
    )


def _dyadic_row(source: MatrixSource) -> dict[str, Any]:
    row: dict[str, Any] = {"source": source.name, "decided_by": "data file"}
    if condition := source.condition:
        checks = pd.DataFrame([trial.checks for trial in condition.trials.values()])
        shown = ["unresolved"]
        if condition.prompted:
            shown += (
                ["chose_a", "bypassed"] if condition.config["stage"] == "verified" else ["chose_a"]
            )
            shown += ["letter_mass", "one_letter"] if condition.config["exact"] else []
        row |= {
            "decided_by": condition.decided_by,
            "trials": len(checks),
            "decisions": int(checks["decisions"].sum()),
            **checks[shown].mean(),
        }
    responds = {True: "yes", False: "no", None: "too few games"}[responds_to_payoffs(source.matrix)]
    return row | {"safe": cooperation_where_safe(source.matrix), "responds_to_payoffs": responds}


def file_notes(sources: Sequence[MatrixSource]) -> Iterator[Content]:
    for source in sources:
        if source.notes:
            assumed = (
                "" if source.payoffs else " It gives no R and P; Nash and phenotypes take 10 and 5."
            )
            yield f"{source.name}: " + " ".join(source.notes) + assumed
