"""Tokens for each decision, and the share of them that a prefix cache can reuse."""

from collections.abc import Iterable
from itertools import pairwise
from os.path import commonprefix

import numpy as np
from transformers import AutoTokenizer

from coopsim import DyadicModel, SwarmModel
from coopsim.llm.backend import Message, Request
from coopsim.llm.backends.scripted import ScriptedBackend
from coopsim.llm.chat import prompt_text

TOKENIZER = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
ANSWER = "With A, I get 10 or 3. With B, I get 12 or 5. B pays more either way, so I pick B."


def tokens_and_reuse(prompts: Iterable[tuple[Message, ...]]) -> tuple[float, float]:
    """The mean length, and the share that each prompt has in common with the one before it."""
    texts = [prompt_text(TOKENIZER, messages, None)[0] for messages in prompts]
    tokens = TOKENIZER(texts, add_special_tokens=False)["input_ids"]
    shared = [len(commonprefix(pair)) for pair in pairwise(tokens)]  # noqa: RUF071
    length = float(np.mean([len(each) for each in tokens]))
    return length, float(np.mean(shared)) / length


def main() -> None:
    for memory_length in range(4):
        model = SwarmModel(memory_length=memory_length, steps=20, backend=ScriptedBackend(), rng=1)
        model.run_model()
        length, reuse = tokens_and_reuse(model.calls.query("step > 10")["messages"])
        neighbors = np.mean(model.datacollector.model_vars["mean_neighbors"][10:-1])
        print(
            f"swarm, memory {memory_length}: {length:.0f} tokens a prompt with {neighbors:.1f} "
            f"neighbours; {reuse:.0%} reusable"
        )
    sent = []

    def script(request: Request) -> str:
        if request.choices and "good" in request.choices:
            sent.append(request.messages)
        return request.choices[0] if request.choices else ANSWER

    dyadic = DyadicModel(backend=ScriptedBackend(script), rng=1)
    dyadic.run_model()
    length, reuse = tokens_and_reuse(sent)
    _, unordered = tokens_and_reuse(dyadic.calls.query("role == 'verifier'")["messages"])
    print(f"verifier: {length:.0f} tokens; {reuse:.0%} reusable as sent, {unordered:.0%} unordered")


if __name__ == "__main__":
    main()
