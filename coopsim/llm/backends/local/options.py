"""`llm.options` for a model in this process."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field, ValidationError

from coopsim.configs.block import AnyCase, BadKey, Block, Whole
from coopsim.errors import InputError, one_line

_HALF = (torch.bfloat16, torch.float16)
# Models that were trained in bfloat16 can overflow float16, as Gemma does. These are known not to.
_STABLE_IN_FLOAT16 = ("llama", "mistral")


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


class Precision(NamedTuple):
    weights: torch.dtype  # as they are held in memory
    products: torch.dtype  # the factors of matrix products: this is `options.dtype`
    states: torch.dtype  # everything between them


def computes_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return bool(native and torch.backends.cpu.get_cpu_capability() == "AVX512")


def pick_precision(name: str, device: torch.device, config: Any) -> Precision:
    """Half precision where the hardware computes in it; elsewhere it is several times slower."""
    text = config.get_text_config()
    stored = config.dtype or text.dtype
    if name != "auto":
        products = getattr(torch, name)
    elif computes_in_bfloat16(device):
        products = torch.bfloat16
    elif device.type != "cpu" and (
        stored == torch.float16 or text.model_type in _STABLE_IN_FLOAT16
    ):
        products = torch.float16
    else:
        products = torch.float32
    if products == torch.float32:
        return Precision(stored if stored in _HALF else products, products, products)
    mixed = device.type == "cpu" and products == torch.bfloat16 and computes_in_bfloat16(device)
    return Precision(products, products, torch.float32 if mixed else products)
