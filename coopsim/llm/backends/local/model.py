"""A loaded model: its tokenizer, and the engine that suits its architecture."""

import gc
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from coopsim.errors import InputError, RunStopped
from coopsim.llm.backends.local.batched import BatchedEngine
from coopsim.llm.backends.local.job import Engine, Job
from coopsim.llm.backends.local.loading import load_description, load_network
from coopsim.llm.backends.local.options import LocalOptions, pick_device, pick_dtype
from coopsim.llm.backends.local.plain import PlainEngine
from coopsim.llm.backends.local.suitability import can_batch, switch_to_batching
from coopsim.llm.backends.local.vocabulary import Vocabulary

logger = logging.getLogger(__name__)
_SAMPLE = "Two players each pick one of two options, and both of them earn"


class LocalModel:
    def __init__(self, name: str, options: LocalOptions) -> None:
        self.device = pick_device(options.device)
        self.dtype = pick_dtype(options.dtype, self.device)
        config, self.tokenizer, self.commit = load_description(name, options.revision)
        self.name = name
        self.notes: tuple[str, ...] = ()
        text_config = config.get_text_config()
        self.layers: int = text_config.num_hidden_layers
        self.context: int | None = getattr(text_config, "max_position_embeddings", None)
        network = load_network(name, options.revision, self.device, self.dtype)
        self.vocabulary = Vocabulary(
            self.tokenizer, text_config.vocab_size, network.generation_config.eos_token_id
        )
        self._engine: Engine | None = self._choose_engine(network, options.batch_size)

    def _choose_engine(self, network: Any, batch_size: int | None) -> Engine:
        if not can_batch(network.config):
            reason = f"its architecture ({network.config.model_type}) cannot be batched"
        elif switch_to_batching(network, self.encode([_SAMPLE])[0]):
            return BatchedEngine(network, batch_size)
        else:
            reason = f"batched, it gave other numbers than transformers' own code on {self.device}"
        self.notes = (f"{self.name} runs one prompt at a time: {reason}",)
        logger.warning(self.notes[0])
        return PlainEngine(network)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Raw prompts hold their own special tokens."""
        encoded = self.tokenizer(list(texts), add_special_tokens=False, verbose=False)
        return list(encoded["input_ids"])

    def run(self, jobs: Sequence[Job]) -> Iterator[int]:
        """Yield each job's position as it ends."""
        if self._engine is None:
            raise RuntimeError(f"{self.name} was closed")
        for job in jobs:
            self._check_size(job)
        try:
            yield from self._engine.run(jobs)
        except torch.OutOfMemoryError as error:
            raise RunStopped(
                f"{self.name} ran out of memory on {self.device}; lower llm.concurrency and resume"
            ) from error

    def _check_size(self, job: Job) -> None:
        size = len(job.prompt)
        if size == 0:
            raise InputError("a prompt is empty; check the prompt pack and the chat_format")
        if self.context is not None and size + job.max_tokens > self.context:
            raise InputError(
                f"a prompt of {size} tokens and a reply of up to {job.max_tokens} do not fit "
                f"the context of {self.name}, which is {self.context} tokens"
            )

    def close(self) -> None:
        self._engine = None
        gc.collect()
        if self.device.type != "cpu":
            getattr(torch, self.device.type).empty_cache()
