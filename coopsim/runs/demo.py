"""The first thing to run: both models by rules, then both by a small local language model."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coopsim.errors import one_line
from coopsim.runs.folder.loading import Run
from coopsim.runs.report import write_report
from coopsim.runs.study import run
from coopsim.runs.terminal import describe_run

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_LLM = {"backend": "transformers", "model": MODEL}
BY_RULES: dict[str, tuple[str, dict[str, Any]]] = {
    "dyadic": (
        "121 one-shot games, by the rules of five human phenotypes",
        {"model": "dyadic"},
    ),
    "swarm": ("a swarm of 100 agents for 500 steps, by rules", {"model": "swarm"}),
}
BY_MODEL: dict[str, tuple[str, dict[str, Any]]] = {
    "dyadic-smollm": (
        f"9 one-shot games, by {MODEL}",
        {
            "model": "dyadic",
            "games": {"S": [0, 5, 10], "T": [5, 10, 15]},
            "repetitions": 2,
            "stage": "double",
            "max_attempts": 3,
            "llm": _LLM | {"max_tokens": 48},
        },
    ),
    "swarm-smollm": (
        f"a swarm of 8 agents for 3 steps, by {MODEL}",
        {
            "model": "swarm",
            "n_agents": 8,
            "width": 160,
            "steps": 3,
            "llm": _LLM | {"max_tokens": 72},
        },
    ),
}
_CAVEAT = """
A model this small shows that the pipeline works. Its play is not human-like: it hardly responds
to the payoffs. For a study, price a preset with a larger model, then run it without --dry-run:

  coopsim run dyadic-qwen --dry-run        (the paper's Qwen2.5-7B, on your GPU)
  coopsim run swarm-memory --dry-run       (Gemini, with GEMINI_API_KEY)
  coopsim run swarm-memory --dry-run \\
      --set 'llm={backend: openai, model: NAME, base_url: http://127.0.0.1:8000/v1}'

To watch a simulation in your browser: coopsim serve
"""


def demo(out: Path) -> Iterator[str]:
    """Run the four parts, yielding lines to print. Parts that are already in `out` are kept."""
    parts, folders = BY_RULES | BY_MODEL, []
    try:
        for number, (name, (title, config)) in enumerate(parts.items(), start=1):
            yield f"\n{number}/{len(parts)}: {title}"
            result = run(config | {"seed": 1}, out / name, report=False)
            assert isinstance(result, Run)
            folders.append(result.path)
            yield from describe_run(result)
            yield from _reasonings(result)
        yield _CAVEAT
    except Exception:
        if folders:
            yield f"\nReport of the parts that ran: {write_report(folders, out)}"
        raise
    yield f"Report: {write_report(folders, out)}"


def _reasonings(result: Run, count: int = 3) -> Iterator[str]:
    rows = result.agent_vars.dropna(subset="reasoning")
    for row in rows.sample(min(count, len(rows)), random_state=0).to_dict("records"):
        if "chosen_strategy" in row:
            who = f"step {row['step']}, agent {row['agent_id']}, {row['chosen_strategy']}"
        else:
            who = f"S={row['S']:g}, T={row['T']:g}, picked {row['label']}"
        text = "".join(filter(str.isprintable, one_line(row["reasoning"], 240)))
        yield textwrap.fill(f'{who}: "{text}"', 98, initial_indent="  > ", subsequent_indent="    ")
