"""A stand-in for vLLM 0.35 that takes only what the real one takes, and needs no GPU.

Names, defaults and errors follow `entrypoints/llm.py`, `sampling_params.py`, `outputs.py` and
`exceptions.py` in its source.
"""

import math
import random
import re
import string
import sys
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import jinja2

from tests.servers import seeded_text

FIRST_TOKEN = {"A": 0.4, " A": 0.1, "B": 0.2, " B": 0.05, "a": 0.25}


class VLLMClientError(Exception):
    pass


class VLLMServerError(Exception):
    pass


class VLLMValidationError(VLLMClientError):
    pass


@dataclass(kw_only=True)
class StructuredOutputsParams:
    json: dict | None = None
    choice: list | None = None

    def __post_init__(self):
        if isinstance(self.json, dict) == isinstance(self.choice, list):
            raise VLLMValidationError("You must use one kind of structured outputs constraint")


@dataclass(kw_only=True)
class SamplingParams:
    temperature: float = 1.0
    max_tokens: int = 16
    seed: int | None = None
    # None shows that a sampler was left to its default.
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repetition_penalty: float | None = None
    structured_outputs: StructuredOutputsParams | None = None
    logprob_token_ids: list | None = None


class Tokenizer:
    """A token for each character and a few more, with a template as strict as Mistral's."""

    name_or_path = "stand-in"
    chat_template = "strict"
    tokens = ("<s>", " A", " B", "AB", *string.printable)

    def get_vocab(self):
        return {text.replace(" ", "Ġ"): i for i, text in enumerate(self.tokens)}

    def encode(self, text, add_special_tokens=True):
        pieces = re.findall(r"<s>|.", text, re.DOTALL)
        known = [piece if piece in self.tokens else "?" for piece in pieces]
        return [0] * add_special_tokens + [self.tokens.index(piece) for piece in known]

    def decode(self, ids):
        return "".join(self.tokens[i] for i in ids)

    def apply_chat_template(self, turns, *, tokenize=True, add_generation_prompt=False, **_):
        assert not tokenize
        if [turn["role"] for turn in turns].count("user") > 1:
            raise jinja2.TemplateError("conversation roles must alternate")
        text = "".join(f"[{turn['role']}]{turn['content']}" for turn in turns)
        return f"<s>{text}" + "[assistant]" * add_generation_prompt


class LLM:
    def __init__(
        self,
        model,
        *,
        tokenizer_mode="auto",
        dtype="auto",
        max_model_len=512,
        gpu_memory_utilization=None,
    ):
        if model == "no/such-model":
            raise OSError(f"{model} is not a local folder\nand is not a valid model identifier")
        self.arguments = (model, tokenizer_mode, dtype, max_model_len, gpu_memory_utilization)
        self.model_config = SimpleNamespace(max_model_len=max_model_len)
        self.llm_engine = SimpleNamespace(engine_core=SimpleNamespace(shutdown=self._shutdown))
        self.batches, self.running = [], True
        self.finish_reasons = {}  # by position, to inject a fault
        sys.modules["vllm"].engines.append(self)

    def _shutdown(self):
        self.running = False

    def get_tokenizer(self):
        return Tokenizer()

    def generate(self, prompts, sampling_params=None, *, use_tqdm=True):
        if not self.running:
            raise VLLMServerError("EngineCore encountered an issue.")
        assert not use_tqdm
        batch = [
            (prompt["prompt_token_ids"], params)
            for prompt, params in zip(prompts, sampling_params, strict=True)
        ]
        self.batches.append(batch)
        return [self._output(position, *pair) for position, pair in enumerate(batch)]

    def _output(self, position, prompt, params):
        constraint, tokenizer = params.structured_outputs, Tokenizer()
        seed = params.seed if params.temperature else 0
        if constraint and constraint.json and "type" not in constraint.json:
            raise VLLMValidationError("The JSON schema is not supported")
        if constraint and constraint.choice:
            text = random.Random(str([prompt, seed])).choice(constraint.choice)
        else:
            text = seeded_text(prompt, seed, constraint and constraint.json)
        ids = tokenizer.encode(text, add_special_tokens=False)
        room = min(params.max_tokens, self.model_config.max_model_len - len(prompt))
        logprobs = None
        if params.logprob_token_ids:
            wanted = [tokenizer.tokens.index("a"), *params.logprob_token_ids]  # sampled one first
            shares = {i: FIRST_TOKEN[tokenizer.tokens[i]] for i in wanted}
            logprobs = [{i: SimpleNamespace(logprob=math.log(p)) for i, p in shares.items()}]
        completion = SimpleNamespace(
            text=text[:room],
            token_ids=ids[:room],
            logprobs=logprobs,
            finish_reason=self.finish_reasons.get(position, "length" if ids[room:] else "stop"),
        )
        cached = 16 if len(self.batches) > 1 else None
        return SimpleNamespace(
            outputs=[completion], prompt_token_ids=prompt, num_cached_tokens=cached
        )


def install(monkeypatch):
    """Put the stand-in in vLLM's place. Returns the list of the engines that get started."""
    engines = []
    modules = {
        "vllm": [LLM, SamplingParams],
        "vllm.sampling_params": [SamplingParams, StructuredOutputsParams],
        "vllm.exceptions": [VLLMClientError, VLLMServerError, VLLMValidationError],
    }
    for name, members in modules.items():
        module = ModuleType(name)
        vars(module).update({member.__name__: member for member in members})
        monkeypatch.setitem(sys.modules, name, module)
    sys.modules["vllm"].engines = engines
    return engines
