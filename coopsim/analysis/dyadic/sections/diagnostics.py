"""What failed or was assumed in the one-shot games, to be read before their results."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from coopsim.analysis.dyadic.diagnostics import cooperation_where_safe, responds_to_payoffs
from coopsim.analysis.dyadic.sources import MatrixSource
from coopsim.analysis.report.model_checks import LOW_LETTER_MASS
from coopsim.analysis.report.page import Caution, Content, Table, among, listing

_HEADERS = {
    "chose_a": "chose A",
    "bypassed": "skipped the verifier",
    "letter_mass": "probability on the two answers",
    "one_letter": "only one answer scored",
    "cooperation_s_ge_t": "cooperation where S ≥ T",
}
_BY_ORDER = {
    "when_listed_first": "cooperation when listed first",
    "when_listed_last": "cooperation when listed last",
}


def dyadic_checks(sources: Sequence[MatrixSource]) -> Iterator[Content]:
    frame = pd.DataFrame(map(_dyadic_row, sources))
    everything = frame.reindex(
        columns=["unresolved", "bypassed", "chose_a", "letter_mass", "one_letter"]
    )
    prompted = pd.Series([bool(s.condition and s.condition.prompted) for s in sources])
    last = ["safe", "responds_to_payoffs"]
    frame = frame[[*frame.columns.drop(last), *last]]
    frame = frame.astype({name: "Int64" for name in ("trials", "decisions") if name in frame})
    mass = everything["letter_mass"]
    concerns = {
        "Cooperation shows no response to S and T, so comparing it with people or with Nash says "
        "little": prompted & (frame["responds_to_payoffs"] == "no"),
        "The choice leans to one letter, whatever it means": (everything["chose_a"] - 0.5).abs()
        > [max(0.1, _lean_by_chance(source)) for source in sources],
        "Some decisions are unresolved, since no reply could be read. They are left out, which "
        "may bias the rest": everything["unresolved"] > 0,
        "Over a quarter of decisions skipped the verifier": everything["bypassed"] > 0.25,
        "The two answers held under half of the probability, so the model meant to say something "
        "else, and its cooperation means little": mass < LOW_LETTER_MASS,
        "The server gave a probability for only one letter in some decisions": everything[
            "one_letter"
        ]
        > 0,
        "Cooperation is under one half even where S ≥ T; check the prompt": prompted
        & (frame["safe"] < 0.5),
    }
    for concern, found in concerns.items():
        if found.any():
            yield Caution(f"{concern}: {among(frame.loc[found, 'source'], frame['source'])}.")
    yield from _leaning_to_a_place(sources, frame)
    yield Table(
        "dyadic-diagnostics",
        "Where a language model decided, the counts and shares cover only its decisions. A model "
        "that does not care about the letters chooses A (the first answer) half of the time. "
        "Cooperation counts as responding to the payoffs if a linear regression on S and T has p "
        "< 0.01, and its fitted rates span 0.1 or more.",
        frame.rename(columns={"safe": "cooperation_s_ge_t"}),
        _HEADERS | _BY_ORDER,
    )


def _leaning_to_a_place(sources: Sequence[MatrixSource], frame: pd.DataFrame) -> Iterator[Caution]:
    first, last = (frame.reindex(columns=list(_BY_ORDER))[name] for name in _BY_ORDER)
    lean = (first - last).abs() / 2
    if (found := lean > [max(0.05, _lean_by_chance(source)) for source in sources]).any():
        worst = lean[found].idxmax()
        yield Caution(
            "The choice depends on the order of the outcomes: "
            f"{among(frame.loc[found, 'source'], frame['source'])}. "
            f"{'In the worst case, cooperation' if found.sum() > 1 else 'Cooperation'} was "
            f"{first[worst]:.2f} when its outcomes were listed first, and {last[worst]:.2f} when "
            "they came last."
        )


def _lean_by_chance(source: MatrixSource) -> float:
    """What tossed coins stay within 99 times in 100. Exact probabilities have no such noise."""
    if not source.condition or source.condition.config["exact"]:
        return 0
    checks = [trial.checks for trial in source.condition.trials.values()]
    resolved = sum(each["decisions"] * (1 - each["unresolved"]) for each in checks)
    return 2.576 * math.sqrt(0.25 / max(resolved, 1))


def _dyadic_row(source: MatrixSource) -> dict[str, Any]:
    row: dict[str, Any] = {"source": source.name, "decided_by": "data file"}
    if condition := source.condition:
        checks = pd.DataFrame([trial.checks for trial in condition.trials.values()])
        shown = ["unresolved"]
        if condition.prompted:
            shown += (
                ["chose_a", "bypassed"] if condition.config["stage"] == "verified" else ["chose_a"]
            )
            shown += list(_BY_ORDER) if condition.config["outcome_order"] == "balanced" else []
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
    about: dict[str, list[str]] = {}
    for source in sources:
        if source.notes:
            assumed = (
                ""
                if source.payoffs
                else " It gives no R and P, so Nash and the phenotypes assume R = 10 and P = 5."
            )
            about.setdefault(" ".join(source.notes) + assumed, []).append(source.name)
    for note, names in about.items():
        yield f"{listing(names)}: {note}"
