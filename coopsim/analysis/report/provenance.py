"""What a reader must know before the results: who decided, what failed, what was assumed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from coopsim.analysis.report.conditions import Condition
from coopsim.analysis.report.page import Caution, Content, Table, listing
from coopsim.configs.distilled import OUTSIDE
from coopsim.configs.models.shared import player_models

_NOT_A_MODEL = {
    "scripted": "A scripted test backend decided here, not a language model",
    "rules": "Rules decided here, not a language model",
    "python": "A Python policy decided here",
}
_CALL_TROUBLES = {
    "failed_tries": "Tries that failed, and were repeated or stopped the run",
    "unanswered_tries": "Tries that brought no reply, but may have been billed",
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

    everyone = [condition.name for condition in conditions]

    def where(names: Sequence[str]) -> str:
        if set(names) >= set(everyone):
            return ""
        named = set(names)
        partly = {c.study for c in conditions if c.name not in named}
        shown = (c.name if c.study in partly else c.study for c in conditions if c.name in named)
        return f" This applies to: {listing(shown)}."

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
            "Agents that decide in different ways are pooled in the overall means. For each kind "
            f"alone, see the results by personality.{where([c.name for c in mixed])}"
        )
    notes, troubles = defaultdict(list), defaultdict[str, int](int)
    changes: dict[str, list[str]] = {}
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
        asked = len(set(player_models(condition.config).values()))
        for role, models in answered.items():
            if len(models) > (1 if role in ("verifier", "extractor") else max(asked, 1)):
                text = f"Several models answered as {role}: {listing(sorted(models))}."
                changes.setdefault(text, []).append(condition.name)
    for text, names in changes.items():
        yield Caution(text + where(names))
    for note, names in notes.items():
        yield (Caution if note.startswith(OUTSIDE) else str)(note + where(names))
    for key, count in troubles.items():
        if count:
            yield (Caution if key in ("cut_off", "blocked") else str)(
                f"{_CALL_TROUBLES[key]}: {count:,}."
            )
