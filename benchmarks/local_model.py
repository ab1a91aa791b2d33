"""The transformers backend, against the library's `generate` one prompt at a time."""

import argparse
import math
import time
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, ContinuousBatchingConfig, GenerationConfig
from transformers.utils import logging

from coopsim import DyadicModel, SwarmModel
from coopsim.agents.dyadic.prompts import DyadicPrompts
from coopsim.agents.replies.moves import read_move
from coopsim.agents.swarm.prompts import SwarmPrompts, reply_schema
from coopsim.configs.llm import LlmConfig
from coopsim.llm.backend import Reply, Request
from coopsim.llm.backends.transformers import TransformersBackend
from coopsim.llm.chat import prompt_text

SWARM_MODEL, SWARM_TARGET = "HuggingFaceTB/SmolLM2-360M-Instruct", 6
EXACT_MODEL, EXACT_TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct", 20
BASELINE_SAMPLE, MAX_TOKENS, REPETITIONS = 5, 64, 20


def swarm_requests(count: int) -> list[Request]:
    """The second step's prompts at the paper's settings, so that neighbours have a history."""
    swarm = SwarmModel(rng=1, llm={"backend": "scripted"})
    swarm.step()
    prompts, schema = SwarmPrompts(swarm.config), reply_schema(swarm.config.max_speed)
    return [
        Request(prompts.messages(seen), 0.7, MAX_TOKENS, seen.agent_id, schema=schema)
        for seen in swarm.observe()[:count]
    ]


def exact_requests() -> list[Request]:
    games = DyadicModel(stage="simple", rng=1)
    prompts = DyadicPrompts(games.config.prompts, games.config.player_turns)
    return [
        Request(prompts.player(game, label), 0.8, 1, 0, choices=("A", "B"), exact=True)
        for game in games.games
        for label in "AB"
    ]


class Contest:
    """One model, loaded twice: as our backend, and as the library would have it."""

    def __init__(self, name: str, requests: Sequence[Request]) -> None:
        self.requests = requests
        self.backend = TransformersBackend(LlmConfig(backend="transformers", model=name))
        model = self.backend.model
        self.network: Any = AutoModelForCausalLM.from_pretrained(name, dtype=model.dtype)
        self.network.to(model.device)
        texts = [prompt_text(model.tokenizer, request.messages, None)[0] for request in requests]
        self.prompts = model.encode(texts)

    def ours(self) -> tuple[float, list[Reply]]:
        start = time.perf_counter()
        replies = dict(self.backend.generate(self.requests))
        return time.perf_counter() - start, [replies[i] for i in range(len(replies))]

    def one_at_a_time(self, new_tokens: int) -> float:
        """Mean seconds a prompt, from a sample that spans the prompts' lengths."""
        by_length = sorted(self.prompts, key=len)
        step = len(by_length) / BASELINE_SAMPLE
        sample = [by_length[int((i + 0.5) * step)] for i in range(BASELINE_SAMPLE)]
        self._generate(sample[0][:8], 2)  # the first call reads the weights from disk
        start = time.perf_counter()
        for prompt in sample:
            self._generate(prompt, new_tokens)
        return (time.perf_counter() - start) / len(sample)

    def _generate(self, prompt: list[int], new_tokens: int) -> None:
        tokens = torch.tensor([prompt], device=self.network.device)
        self.network.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=True,
            top_k=0,
            min_new_tokens=new_tokens,
            max_new_tokens=new_tokens,
        )

    def continuous_batching(self, new_tokens: int) -> float:
        """Seconds for the library's own batching, unconstrained, to write as many tokens."""
        settings = GenerationConfig(
            do_sample=True, top_k=0, max_new_tokens=new_tokens, eos_token_id=-1
        )
        start = time.perf_counter()
        results = self.network.generate_batch(
            self.prompts,
            generation_config=settings,
            continuous_batching_config=ContinuousBatchingConfig(max_memory_percent=0.3),
            progress_bar=False,
        )
        written = sum(len(result.generated_tokens) for result in results.values())
        if written != new_tokens * len(self.prompts):  # it logs its failures, and raises none
            raise RuntimeError(f"generate_batch wrote {written} tokens")
        return time.perf_counter() - start


def swarm(agents: int, continuous: bool) -> None:
    contest = Contest(SWARM_MODEL, swarm_requests(agents))
    seconds, replies = contest.ours()
    new_tokens = round(sum(reply.output_tokens or 0 for reply in replies) / agents)
    baseline = contest.one_at_a_time(new_tokens)
    read = sum(read_move(reply.text, reply.finish == "length") is not None for reply in replies)
    prompt_tokens = sum(map(len, contest.prompts))
    shared = sum(reply.cached_tokens for reply in replies) / prompt_tokens
    print(
        f"swarm decisions: {baseline * agents / seconds:.1f} times faster (target {SWARM_TARGET}); "
        f"{seconds / agents:.2f} against {baseline:.2f} s a decision; {read} of {agents} readable; "
        f"{prompt_tokens / agents:.0f} tokens in ({shared:.0%} shared), {new_tokens} out"
    )
    if continuous:
        ratio = contest.continuous_batching(new_tokens) / seconds
        print(f"swarm decisions: {ratio:.1f} times faster than the library's continuous batching")


def exact() -> None:
    contest = Contest(EXACT_MODEL, exact_requests())
    seconds, replies = contest.ours()
    baseline = contest.one_at_a_time(1) * REPETITIONS * len(replies) / 2
    mass = sum(math.exp(value) for reply in replies for _, value in reply.logprobs or ())
    print(
        f"exact: {baseline / seconds:.0f} times faster (target {EXACT_TARGET}); {seconds:.0f} "
        f"against {baseline:.0f} s for the grid; the letters hold {mass / len(replies):.0%}"
    )


def main(agents: int = 100, continuous: bool = False) -> None:
    logging.disable_progress_bar()
    swarm(agents, continuous)
    exact()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=100)
    parser.add_argument("--continuous", action="store_true", help="also time generate_batch (slow)")
    main(**vars(parser.parse_args()))
