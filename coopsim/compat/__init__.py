"""Editions: how a released run goes on as it ran, although coopsim improves.

A run records its edition, and resumes and replays under it. Code whose results have changed is
called as `as_of(config.edition, function)`. What that function did before lies in the package of
the last edition that had it, marked `@replaces(function)`. Nothing there may change.
"""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

NEWEST_EDITION = 2
Function = TypeVar("Function", bound=Callable[..., Any])
_REPLACEMENTS: dict[tuple[str, Callable[..., Any]], Any] = {}


def replaces(current: Function) -> Callable[[Function], Function]:
    def register(old: Function) -> Function:
        _REPLACEMENTS[old.__module__.split(".")[2], current] = old
        return old

    return register


def as_of(edition: int, current: Function) -> Function:
    """The function, or what stood in its place in that edition."""
    for number in range(edition, NEWEST_EDITION):
        old: Function | None = _REPLACEMENTS.get((_imported(number), current))
        if old:
            return old
    return current


@cache
def _imported(edition: int) -> str:
    package = importlib.import_module(f"{__name__}.edition_{edition}")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return f"edition_{edition}"
