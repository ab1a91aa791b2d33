"""vLLM's engine in this process, on a GPU."""

import gc
import importlib
from collections.abc import Generator, Sequence
from typing import Any

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError, RunStopped, import_extra, one_line
from coopsim.llm.backend import Backend, Reply, Request
from coopsim.llm.chat import prompt_text

# Mistral's own tokenizer, which vLLM prefers, cannot read special tokens from a prompt's text.
_ENGINE_DEFAULTS = {"tokenizer_mode": "hf"}
_NOT_OPTIONS = ("model", "logprobs_mode", "chat_template")
_SAMPLERS_OFF = {
    "top_p": 1.0,
    "top_k": 0,
    "min_p": 0.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "repetition_penalty": 1.0,
}


class VllmBackend(Backend):
    def __init__(self, config: LlmConfig) -> None:
        for name in config.options.keys() & _NOT_OPTIONS:
            raise InputError(f"options.{name} would clash with what coopsim sends; remove it")
        self._vllm = import_extra("vllm", "vllm")
        self._params = importlib.import_module("vllm.sampling_params")
        self._errors = importlib.import_module("vllm.exceptions")
        self._model = config.model
        try:
            self._llm = self._vllm.LLM(model=config.model, **_ENGINE_DEFAULTS | config.options)
        except (self._errors.VLLMClientError, TypeError, ValueError, OSError) as error:
            raise InputError(f"vLLM cannot load {config.model}: {one_line(error)}") from None
        except RuntimeError as error:
            raise InputError(
                f"vLLM cannot start {config.model}: {one_line(error)} It needs a GPU with room "
                "for options.gpu_memory_utilization and options.max_model_len"
            ) from None
        self._tokenizer = self._llm.get_tokenizer()
        self._context: int = self._llm.model_config.max_model_len
        self._spellings: dict[tuple[str, ...], dict[int, str]] = {}

    def generate(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        if not requests:
            return
        prompts, merged = zip(*map(self._encode, requests), strict=True)
        try:
            outputs = self._llm.generate(
                [{"prompt_token_ids": ids} for ids in prompts],
                [self._sampling(request) for request in requests],
                use_tqdm=False,
            )
        except self._errors.VLLMClientError as error:  # not a ValueError
            raise InputError(f"vLLM refuses a call to {self._model}: {one_line(error)}") from None
        except (self._errors.VLLMServerError, RuntimeError) as error:
            raise RunStopped(f"vLLM's engine has stopped: {one_line(error)}") from None

        broken = 0
        for position, (request, output) in enumerate(zip(requests, outputs, strict=True)):
            if output.outputs[0].finish_reason in ("abort", "error"):
                broken += 1
            else:
                yield position, self._reply(request, output, merged[position])
        if broken:
            raise RunStopped(f"vLLM broke off {broken} of {len(requests)} calls; see its log")

    def close(self) -> None:
        if self._llm is not None:
            # The weights live in a child process, which would hold the GPU until we exit.
            self._llm.llm_engine.engine_core.shutdown()
            self._llm = None
            gc.collect()

    def _encode(self, request: Request) -> tuple[list[int], bool]:
        text, merged = prompt_text(self._tokenizer, request.messages, request.chat_format)
        ids = self._tokenizer.encode(text, add_special_tokens=False)
        # vLLM would shorten the answer to fit, without a word.
        answer = 1 if request.exact else request.max_tokens
        if len(ids) + answer > self._context:
            raise InputError(
                f"a prompt of {len(ids):,} tokens, with max_tokens {answer:,}, does not fit "
                f"{self._model}'s context of {self._context:,}; raise options.max_model_len"
            )
        return ids, merged

    def _sampling(self, request: Request) -> Any:
        settings: dict[str, Any] = {
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "seed": request.seed,
        }
        constraint = self._params.StructuredOutputsParams
        if request.exact:
            token_ids = list(self._spelling_tokens(request))
            settings |= {"temperature": 1.0, "max_tokens": 1, "logprob_token_ids": token_ids}
        elif request.choices is not None:
            settings["structured_outputs"] = constraint(choice=list(request.choices))
        elif request.schema is not None:
            settings["structured_outputs"] = constraint(json=dict(request.schema))
        return self._vllm.SamplingParams(**settings, **_SAMPLERS_OFF)

    def _spelling_tokens(self, request: Request) -> dict[int, str]:
        """The text of each token that spells a choice, by id."""
        choices = request.choices or ()
        if choices not in self._spellings:
            texts = {i: self._tokenizer.decode([i]) for i in self._tokenizer.get_vocab().values()}
            found = {i: texts[i] for i in sorted(texts) if texts[i].strip() in choices}
            if not found:
                raise InputError(f"exact needs a token for {choices}; {self._model} has none")
            self._spellings[choices] = found
        return self._spellings[choices]

    def _reply(self, request: Request, output: Any, merged_turns: bool) -> Reply:
        completion = output.outputs[0]
        logprobs = None
        if request.exact:
            first = completion.logprobs[0]
            tokens = self._spelling_tokens(request).items()
            logprobs = tuple((text, float(first[i].logprob)) for i, text in tokens)
        return Reply(
            text=completion.text,
            model=self._model,
            finish="stop" if completion.finish_reason == "stop" else "length",
            input_tokens=len(output.prompt_token_ids),
            output_tokens=len(completion.token_ids),
            cached_tokens=output.num_cached_tokens or 0,
            logprobs=logprobs,
            merged_turns=merged_turns,
        )
