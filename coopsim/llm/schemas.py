"""What keeps JSON short, where llguidance holds a model to a schema."""

import math
from collections.abc import Mapping
from typing import Any

JSON_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_SIGNIFICANT_DIGITS = 4


def with_short_numbers(schema: Any) -> Any:
    """Small models write digits without end, so give each bounded number a last decimal place."""
    if isinstance(schema, list | tuple):
        return [with_short_numbers(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    schema = {key: with_short_numbers(part) for key, part in schema.items()}
    if schema.get("type") == "number" and {"minimum", "maximum"} <= schema.keys():
        spread = schema["maximum"] - schema["minimum"] or abs(schema["maximum"]) or 1
        decimals = max(1, _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(abs(spread))))
        schema.setdefault("multipleOf", float(f"1e-{decimals}"))
    return schema
