"""What every model's prompts share."""

import json
from collections.abc import Mapping
from typing import Any

from coopsim.configs.files.templates import render
from coopsim.configs.packs import Turns, turn_sources
from coopsim.llm.backend import Message


def traits_json(traits: Mapping[str, float]) -> str:
    rounded = {name: round(value, 2) for name, value in traits.items()}
    return json.dumps(rounded, separators=(",", ":"), ensure_ascii=False) if traits else ""


def fill_turns(turns: Turns, values: Mapping[str, Any]) -> tuple[Message, ...]:
    return tuple(Message(role, render(source, values)) for role, source in turn_sources(turns))
