"""`llm.options` for a model in this process."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, ValidationError

from coopsim.configs.block import AnyCase, BadKey, Block, Whole
from coopsim.errors import InputError, one_line


class LocalOptions(Block):
    device: Annotated[str, AnyCase] = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    dtype: Annotated[Literal["auto", "float32", "bfloat16", "float16"], AnyCase] = "auto"
    revision: str | None = None
    batch_size: Whole | None = Field(None, ge=1)  # by default, as many as fit in memory


def read_options(options: Mapping[str, Any]) -> LocalOptions:
    try:
        return LocalOptions.model_validate(options)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error")
        key = cause.key if isinstance(cause, BadKey) else fault["loc"][0]
        raise InputError(f"options.{key}: {one_line(cause or fault['msg'])}") from None


def pick_device(name: str) -> torch.device:
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        name = next(kind for kind, count in counts.items() if count)
    kind, _, index = name.partition(":")
    if int(index or 0) >= counts[kind]:
        raise InputError(f"options.device: this machine has no {name} device that torch can use")
    return torch.device(name)


def pick_dtype(name: str, device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it; elsewhere it is several times slower."""
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cpu":
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        return torch.bfloat16 if native else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
