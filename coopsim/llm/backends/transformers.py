"""A Hugging Face model in this process, on a CPU, CUDA or MPS. The work is done in `local/`."""

from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from coopsim.configs.llm import LlmConfig
from coopsim.errors import import_extra
from coopsim.llm.backend import Backend, Reply, Request
from coopsim.llm.chat import prompt_text

if TYPE_CHECKING:
    from coopsim.llm.backends.local.model import LocalModel


def require_libraries() -> None:
    for library in ("torch", "transformers", "llguidance"):
        import_extra(library, "transformers")


def load_model(name: str, options: Mapping[str, Any]) -> "LocalModel":
    require_libraries()
    from coopsim.llm.backends.local.model import LocalModel
    from coopsim.llm.backends.local.options import read_options

    return LocalModel(name, read_options(options))


class TransformersBackend(Backend):
    """`options` may give `device`, `dtype`, `revision` and `batch_size`."""

    def __init__(self, config: LlmConfig) -> None:
        self.model = load_model(config.model, config.options)
        self.notes = self.model.notes

    def generate(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        from coopsim.llm.backends.local.sampling import Scoring, Writing

        if not requests:
            return
        model, vocabulary = self.model, self.model.vocabulary
        texts = [prompt_text(model.tokenizer, r.messages, r.chat_format) for r in requests]
        prompts = model.encode([text for text, _ in texts])
        jobs = [
            Scoring(prompt, request.choices or (), vocabulary)
            if request.exact
            else Writing(prompt, request, vocabulary)
            for prompt, request in zip(prompts, requests, strict=True)
        ]
        for position in model.run(jobs):
            job = jobs[position]
            reply = Reply(
                text=vocabulary.decode([t for t in job.tokens if t not in vocabulary.end_tokens]),
                model=f"{model.name}@{model.commit[:12]}" if model.commit else model.name,
                finish=job.finish if isinstance(job, Writing) else "stop",
                input_tokens=len(job.prompt),
                output_tokens=len(job.tokens),
                cached_tokens=job.cached_tokens,
                logprobs=job.logprobs if isinstance(job, Scoring) else None,
                merged_turns=texts[position][1],
            )
            yield position, reply

    def close(self) -> None:
        self.model.close()
