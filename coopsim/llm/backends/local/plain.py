"""The plain engine: one job at a time, through the library's own code, for any architecture."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from coopsim.errors import InputError
from coopsim.llm.backends.local.job import Blocked, Job

_WIDE_ATTENTION = "coopsim_eager"
_EMPTY_THOUGHT_TOKENS = 32  # which a job may add to its prompt


def _own_attention(module: Any) -> Any:
    return getattr(sys.modules[type(module).__module__], "eager_attention_forward", None)


def _wide_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> tuple[Tensor, Tensor]:
    """The architecture's own attention, soft-capping and all, with its scores in float32."""
    wide = query.float(), key.float(), value.float()
    output, weights = _own_attention(module)(module, *wide, *args, **kwargs)
    return output.to(value.dtype), weights


AttentionInterface.register(_WIDE_ATTENTION, _wide_attention)
AttentionMaskInterface.register(_WIDE_ATTENTION, eager_mask)


class PlainEngine:
    def __init__(self, network: Any) -> None:
        self._network = network
        network.generation_config = type(network.generation_config)()  # drops its own penalties
        self._attention = _WIDE_ATTENTION if _own_attention(network.get_decoder()) else "eager"

    def run(self, jobs: Sequence[Job]) -> Iterator[int]:
        self._network.set_attn_implementation(self._attention)
        for position, job in enumerate(jobs):
            with torch.inference_mode():
                prompt = torch.tensor([job.prompt], device=self._network.device)
                if job.watched or job.blocked:
                    while more := self._inspect(job, prompt):
                        prompt = torch.cat((prompt, prompt.new_tensor([more])), 1)
                else:
                    self._write(job, prompt)
            yield position

    def _write(self, job: Job, prompt: Tensor) -> None:
        """`generate` knows every kind of cache; the job picks the tokens."""
        queue: list[int] = []
        ended = False

        def dictate(_: Tensor, scores: Tensor) -> Tensor:
            nonlocal ended
            if not queue and not ended:
                queue.extend(job.advance(scores[0].float().cpu().numpy()))
                ended = not queue
            dictated = torch.full_like(scores, -torch.inf)
            dictated[0, queue.pop(0) if queue else 0] = 0
            return dictated

        self._network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=job.max_tokens + _EMPTY_THOUGHT_TOKENS,
            logits_processor=[dictate],
            stopping_criteria=[lambda *_, **__: torch.tensor([ended], device=prompt.device)],
        )

    def _inspect(self, job: Job, prompt: Tensor) -> list[int]:
        config = self._network.config.get_text_config()
        with ExitStack() as hooks:
            if job.blocked:
                self._block(job.blocked, hooks)
            output = self._network(prompt, output_attentions=True, use_cache=False)
        layers = [a[0] for a in getattr(output, "attentions", None) or () if a is not None]
        if len(layers) != config.num_hidden_layers:
            raise InputError(
                f"{config.model_type} models do not have attention in every layer, which the "
                "attention study needs; choose another model"
            )
        if job.blocked and any(
            layers[layer][:, position + 1 :, position].any()
            for layer in job.blocked.layers
            for position in job.blocked.positions
        ):
            raise InputError(f"attention cannot be blocked in {config.model_type} models")
        if job.watched:
            job.attention = torch.stack([a[:, -1].float().mean(0) for a in layers]).cpu().numpy()
        return job.advance(output.logits[0, -1].float().cpu().numpy())

    def _block(self, blocked: Blocked, hooks: ExitStack) -> None:
        def narrow(_: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            mask = kwargs.get("attention_mask")
            if mask is None or mask.ndim != 4 or not mask.is_floating_point():
                return args, kwargs  # the caller checks that the block took effect
            mask = mask.clone()
            for position in blocked.positions:
                mask[..., position + 1 :, position] = torch.finfo(mask.dtype).min
            return args, kwargs | {"attention_mask": mask}

        for module in self._network.modules():
            if getattr(module, "layer_idx", None) in blocked.layers:
                hooks.enter_context(module.register_forward_pre_hook(narrow, with_kwargs=True))
