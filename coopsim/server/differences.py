"""Every way in which two runs' settings differ."""

import json
from collections.abc import Iterator
from typing import Any

from coopsim.server.wording import View

_LONGEST, _BEFORE = 140, 30  # characters of a text, and of those, before the first difference


def differences(a: Any, b: Any, keys: tuple[str, ...] = ()) -> Iterator[View]:
    if a == b:
        return
    if _holds_blocks(a) and _holds_blocks(b):
        a, b = ({str(n): each for n, each in enumerate(side, start=1)} for side in (a, b))
    if isinstance(a, dict) and isinstance(b, dict) and keys != ("population",):
        for key in a | b:
            yield from differences(a.get(key), b.get(key), (*keys, key))
        return
    texts = [_text(a), _text(b)]
    unlike = (place for place, (x, y) in enumerate(zip(*texts, strict=False)) if x != y)
    same = next(unlike, min(map(len, texts)))
    start = max(same - _BEFORE, 0) if max(map(len, texts)) > _LONGEST else 0
    shown = [
        "…" * (start > 0) + text[start : start + _LONGEST] + "…" * (len(text) > start + _LONGEST)
        for text in texts
    ]
    yield {"key": ".".join(keys), "values": shown}


def _holds_blocks(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict | list) for each in value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        given = (f"{k}: {_text(v)}" for k, v in value.items() if v not in (None, [], {}))
        return "{" + ", ".join(given) + "}"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, str):
        return value
    return "none" if value is None else json.dumps(value).removesuffix(".0")
