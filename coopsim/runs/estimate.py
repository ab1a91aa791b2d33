"""What a study would ask and cost, worked out without calling anything."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from coopsim.agents.expected_calls import ExpectedCalls, Range
from coopsim.agents.roster import Roster
from coopsim.configs.models.shared import RunConfig
from coopsim.configs.study.plan import Study
from coopsim.errors import InputError
from coopsim.llm.chat import apply_chat_format
from coopsim.llm.journal import show_messages
from coopsim.llm.pricing import cost
from coopsim.model.preflight import check_new_run


@dataclass
class CostEstimate:
    """Each range runs from a frugal case to one where every reply uses all its `max_tokens`."""

    runs: int = 0
    calls: Range = (0, 0)
    most_calls: int = 0  # if every reply were rejected until the last attempt
    input_tokens: Range = (0, 0)
    output_tokens: Range = (0, 0)
    usd: Range = (0, 0)
    unpriced: set[str] = field(default_factory=set)
    prompts: dict[str, str] = field(default_factory=dict)


def estimate(study: Study) -> CostEstimate:
    total = CostEstimate()
    for cell in study.cells:
        config = cell.config
        check_new_run(config)
        total.runs += cell.trials
        for role, count, inputs, outputs, example, most_attempts in _calls(config):
            llm, calls = config.roles[role], cell.trials * np.array(count)
            total.calls = _plus(total.calls, calls)
            total.most_calls += round(max(calls[0] * most_attempts, calls[1]))
            total.input_tokens = _plus(total.input_tokens, calls * inputs)
            total.output_tokens = _plus(total.output_tokens, calls * outputs)
            each = [cost(llm, round(i), round(o)) for i, o in zip(inputs, outputs, strict=True)]
            if None in each:
                total.unpriced.add(llm.model)
            else:
                total.usd = _plus(total.usd, calls * np.array(each))
            raw = llm.chat_format and apply_chat_format(llm.chat_format, example)
            total.prompts.setdefault(role, raw or show_messages(example))
    return total


def _plus(total: Range, more: np.ndarray) -> Range:
    return total[0] + float(more[0]), total[1] + float(more[1])


def _calls(config: RunConfig) -> Iterator[ExpectedCalls]:
    if not config.roles:
        return
    if config.kind.estimate is None:
        raise InputError(f"the {config.model} model cannot estimate its calls")
    roster = Roster(config)
    for personality, members in roster.groups():
        if personality in config.prompted:
            for calls in config.kind.estimate(config, roster, members):
                own = f"{calls.role}:{personality.name}"
                yield calls._replace(role=own) if own in config.roles else calls
