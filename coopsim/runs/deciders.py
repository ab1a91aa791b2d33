"""Who decides, in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from coopsim.configs.distilled import distilled_from
from coopsim.configs.models.shared import language_models

DECIDERS = {
    "rules": "rules",
    "llm": "a language model",
    "scripted": "a script",
    "python": "a Python policy",
    "distilled": "a distilled policy",
}


def who_decides(config: Mapping[str, Any], deciders: Iterable[str]) -> str:
    """The values of a `decided_by` column, in words."""
    words = {
        "llm": language_models(config),
        "distilled": distilled_from(config),
        "scripted": "a test script",
        "python": "a Python policy",
        "rules": "rules",
    }
    present = set(deciders)
    return " and ".join(word for decider, word in words.items() if decider in present)
