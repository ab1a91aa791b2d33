"""A model thought, or not, by its own habit."""

from coopsim.compat import replaces
from coopsim.configs.llm import LlmConfig
from coopsim.llm.client import thinking_asked


@replaces(thinking_asked)
def own_habit(llm: LlmConfig, constrained: bool) -> bool | None:
    return {"on": True, "off": False}.get(llm.thinking)
