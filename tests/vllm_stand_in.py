"""A stand-in for vLLM that takes only what the real one takes, and needs no GPU.

Names, defaults and errors follow the source of 0.32 and 0.33, and so do these habits:

- Its core is a child process, which drops every request at SIGINT and outlives a killed parent.
- Once the core has been killed, a step never returns.
- JSON may run into blank lines, unless the engine itself was told to allow no white space.
- A constraint holds from the first token, and a stop string is sought in the text that is shown.

If the model is a folder, the core writes its pid there. While the folder holds a file `loading`,
the engine does not start; while it holds `slow`, it finishes one request and no more.
"""

import datetime
import json
import math
import multiprocessing
import random
import re
import signal
import string
import sys
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import ModuleType, SimpleNamespace

import jinja2

from tests.servers import seeded_text

FIRST_TOKEN = {"A": 0.4, " A": 0.1, "B": 0.2, " B": 0.05, "a": 0.25}
THOUGHT = "Let me see."
_TURNS = "<s>{% for turn in turns %}[{{ turn.role }}]{{ turn.content }}{% endfor %}[assistant]"
TEMPLATES = {  # by model; any other has `_TURNS`
    "dated": "{{ strftime_now('%d %B %Y') }}" + _TURNS,
    "thinks/switch": _TURNS + "{{ '<think></think>\\n' if enable_thinking is false }}",
    "thinks/opened": _TURNS + "{{ '<think>\\n' }}",
    "thinks/habit": _TURNS,
}


class VLLMClientError(Exception):
    pass


class VLLMServerError(Exception):
    pass


class VLLMValidationError(VLLMClientError):
    pass


class RequestOutputKind(Enum):
    CUMULATIVE = 0
    FINAL_ONLY = 2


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
    stop: list | None = None
    skip_special_tokens: bool = True
    output_kind: RequestOutputKind = RequestOutputKind.CUMULATIVE


class Tokenizer:
    """A token for each character and a few more, with a template as strict as Mistral's."""

    special = ("<s>", "<think>", "</think>")
    tokens = (*special, " A", " B", "AB", *string.printable)

    def __init__(self, model="some/model"):
        self.name_or_path, self.chat_template = model, TEMPLATES.get(model, _TURNS)

    def get_chat_template(self):
        return self.chat_template

    def get_vocab(self):
        return {text.replace(" ", "Ġ"): i for i, text in enumerate(self.tokens)}

    def get_added_vocab(self):
        added = self.special if self.name_or_path.startswith("thinks/") else self.special[:1]
        return {text: i for i, text in enumerate(added)}

    def encode(self, text, add_special_tokens=True):
        pieces = re.findall(r"<s>|</?think>|.", text, re.DOTALL)
        known = [piece if piece in self.tokens else "?" for piece in pieces]
        return [0] * add_special_tokens + [self.tokens.index(piece) for piece in known]

    def decode(self, ids, skip_special_tokens=False):
        shown = (i for i in ids if i >= len(self.special) or not skip_special_tokens)
        return "".join(self.tokens[i] for i in shown)

    def apply_chat_template(
        self, turns, *, tokenize=True, add_generation_prompt=False, chat_template=None, **variables
    ):
        assert add_generation_prompt and not tokenize
        if [turn["role"] for turn in turns].count("user") > 1:
            raise jinja2.TemplateError("conversation roles must alternate")
        template = jinja2.Template(chat_template or self.chat_template, trim_blocks=True)
        template.globals["strftime_now"] = datetime.datetime.now().strftime
        return template.render(turns=turns, **variables)


class LLM:
    def __init__(
        self,
        model,
        *,
        tokenizer_mode="auto",
        dtype="auto",
        max_model_len=512,
        gpu_memory_utilization=None,
        structured_outputs_config=None,
    ):
        if model == "no/such-model":
            raise OSError(f"{model} is not a local folder\nand is not a valid model identifier")
        grammar = {"backend": "auto", "disable_any_whitespace": False}
        grammar |= structured_outputs_config or {}
        if grammar["disable_any_whitespace"] and grammar["backend"] not in ("xgrammar", "guidance"):
            raise ValueError("disable_any_whitespace is only supported for xgrammar and guidance")
        self.model_config = SimpleNamespace(max_model_len=max_model_len)
        self.llm_engine = engine = Engine(model, max_model_len, grammar)
        engine.arguments = (model, tokenizer_mode, dtype, max_model_len, gpu_memory_utilization)
        sys.modules["vllm"].engines.append(engine)

    def get_tokenizer(self):
        return self.llm_engine.tokenizer


def _run_core():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    time.sleep(120)


class Engine:
    def __init__(self, model, context, grammar):
        self.tokenizer, self.grammar, self._context = Tokenizer(model), grammar, context
        self.engine_core = SimpleNamespace(shutdown=self._shutdown)
        self.running, self._folder, self._core = True, Path(model), None
        self.asked = []  # (prompt, sampling settings) of every request
        self.finish_reasons = {}  # by place in `asked`, to inject a fault
        self.unfinished = {}  # by id: (the step at which it ends, its output)
        self._steps = self._finished = 0
        if sys.modules["vllm"].core_process:
            self._core = multiprocessing.get_context("fork").Process(
                target=_run_core, name="EngineCore"
            )
            self._core.start()
            if self._folder.is_dir():
                (self._folder / "core.new").write_text(str(self._core.pid))
                (self._folder / "core.new").rename(self._folder / "core")
        while (self._folder / "loading").exists():
            time.sleep(0.01)

    def _shutdown(self):
        self.running = False
        if self._core:
            self._core.terminate()
            self._core.join()

    def _check_alive(self):
        if not self.running:
            raise VLLMServerError("EngineCore encountered an issue.")

    def add_request(self, request_id, prompt, params):
        self._check_alive()
        assert isinstance(request_id, str) and prompt["type"] == "token"
        assert params.output_kind is RequestOutputKind.FINAL_ONLY
        ids = prompt["prompt_token_ids"]
        completion = self._completion(ids, params)
        if len(self.asked) in self.finish_reasons:
            completion.finish_reason = self.finish_reasons[len(self.asked)]
        output = SimpleNamespace(
            request_id=request_id,
            outputs=[completion],
            num_cached_tokens=16 if self._finished and len(ids) > 16 else None,
        )
        self.asked.append((ids, params))
        self.unfinished[request_id] = self._steps + len(completion.token_ids), output

    def abort_request(self, request_ids):
        for request_id in request_ids:
            self.unfinished.pop(request_id, None)

    def step(self):
        """Every request gets one more token."""
        self._check_alive()
        assert self.unfinished, "the real engine would wait for ever"
        slow = (self._folder / "slow").exists()
        if self._core and self._core.exitcode == -signal.SIGKILL:
            time.sleep(120)
        if self._core and not self._core.is_alive():
            ended = [output for _, output in self.unfinished.values()]
            for output in ended:
                output.outputs[0].finish_reason = "abort"
        elif slow and self._finished:
            time.sleep(0.01)
            return []
        else:
            self._steps += 1
            ended = [output for end, output in self.unfinished.values() if end <= self._steps]
            ended = ended[:1] if slow else ended
        self.abort_request([output.request_id for output in ended])
        self._finished += len(ended)
        return ended

    def _thinking_ahead(self, prompt):
        """What the model would write before its answer."""
        if not self.tokenizer.name_or_path.startswith("thinks/"):
            return ""
        begun = self.tokenizer.decode(prompt).rpartition("[assistant]")[2]
        whole = f"<think>\n{THOUGHT}\n</think>\n"
        return whole.removeprefix(begun) if whole.startswith(begun) else ""

    def _completion(self, prompt, params):
        constraint, tokenizer = params.structured_outputs, self.tokenizer
        seed = params.seed if params.temperature else 0
        thinking = self._thinking_ahead(prompt)
        if params.max_tokens < 1:
            raise VLLMValidationError("max_tokens must be at least 1")
        if constraint and constraint.json and "type" not in constraint.json:
            raise VLLMValidationError("The JSON schema is not supported")
        if self.grammar["backend"] == "xgrammar" and "multipleOf" in str(constraint):
            raise VLLMValidationError("The schema contains features not supported by xgrammar.")
        if constraint and constraint.choice:
            text = random.Random(str([prompt, seed])).choice(constraint.choice)
        elif constraint:
            text = seeded_text(prompt, seed, constraint.json)
            if not self.grammar["disable_any_whitespace"]:
                text = "{" + "\n" * params.max_tokens
            elif self.grammar["backend"] != "guidance" or "x-guidance" not in constraint.json:
                text = json.dumps(json.loads(text), separators=(",", ":"))
        else:
            text = thinking + seeded_text(prompt, seed, None)
        whole = tokenizer.encode(text, add_special_tokens=False)
        ids = whole[: min(params.max_tokens, self._context - len(prompt))]
        finish = "stop" if ids == whole else "length"
        for length in range(1, len(ids) + 1):
            text = tokenizer.decode(ids[:length], params.skip_special_tokens)
            if stops := [stop for stop in params.stop or () if stop in text]:
                text, ids, finish = text.partition(stops[0])[0], ids[:length], "stop"
                break
        logprobs = None
        if params.logprob_token_ids:
            wanted = [tokenizer.tokens.index("a"), *params.logprob_token_ids]  # sampled one first
            shares = {i: 1e-9 if thinking else FIRST_TOKEN[tokenizer.tokens[i]] for i in wanted}
            logprobs = [{i: SimpleNamespace(logprob=math.log(p)) for i, p in shares.items()}]
        return SimpleNamespace(
            text=text,
            token_ids=ids,
            logprobs=logprobs,
            finish_reason=finish,
        )


def modules(core_process=False):
    members = {
        "vllm": [LLM, SamplingParams],
        "vllm.sampling_params": [RequestOutputKind, SamplingParams, StructuredOutputsParams],
        "vllm.exceptions": [VLLMClientError, VLLMServerError, VLLMValidationError],
    }
    made = {name: ModuleType(name) for name in members}
    for name, module in made.items():
        vars(module).update({member.__name__: member for member in members[name]})
    vars(made["vllm"]).update(engines=[], core_process=core_process)
    return made


def install(monkeypatch):
    """Put the stand-in in vLLM's place. Returns the list of the engines started in this process."""
    for name, module in modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.syspath_prepend(Path(__file__).parent / "stand_ins")
    return sys.modules["vllm"].engines
