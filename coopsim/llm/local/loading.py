"""Reading a model from the hub or a folder: quietly, and with errors that users can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError, OfflineModeIsEnabled
from transformers.utils import logging as library_logging
from transformers.utils.hub import cached_file

from coopsim.errors import CoopsimError, InputError, RunStopped, one_line

_REFUSALS = (400, 401, 403, 404)
# httpx's and the hub's names for a connection that failed; which package holds them varies.
_OUTAGES = {"TransportError", LocalEntryNotFoundError.__name__, OfflineModeIsEnabled.__name__}


def _explain(name: str, error: BaseException) -> CoopsimError:
    causes: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in causes:
        causes.append(cause)
        cause = cause.__cause__ or cause.__context__
    statuses = [getattr(getattr(c, "response", None), "status_code", None) for c in causes]
    if status := next((status for status in statuses if status in _REFUSALS), None):
        return InputError(
            f"model {name}: not a folder, and the Hugging Face hub answers {status}. Check the "
            "name and revision; for a gated model, accept its terms and run: hf auth login"
        )
    if any(getattr(cause, "errno", None) == errno.ENOSPC for cause in causes):
        return RunStopped(f"model {name}: the disk is full; free some space and run again")
    if any(statuses) or any(k.__name__ in _OUTAGES for c in causes for k in type(c).__mro__):
        return RunStopped(
            f"model {name} is not downloaded, and the Hugging Face hub cannot be reached; "
            "run again when it can"
        )
    if "trust_remote_code" in str(error):
        return InputError(f"model {name} needs code of its own, which coopsim never runs")
    return InputError(f"model {name} cannot be loaded: {one_line(error, 200)}")


@contextmanager
def _loading(name: str) -> Iterator[None]:
    verbosity, bars = library_logging.get_verbosity(), library_logging.is_progress_bar_enabled()
    library: Any = library_logging
    library.set_verbosity_error()
    library.disable_progress_bar()
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise RunStopped(f"model {name} does not fit in memory") from error
    except Exception as error:  # a damaged file raises whatever its parser does
        raise _explain(name, error) from error
    finally:
        library.set_verbosity(verbosity)
        if bars:
            library.enable_progress_bar()


def load_description(name: str, revision: str | None) -> tuple[Any, Any, str | None]:
    """All but the weights: the config, the tokenizer, and the commit if it is from the hub."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(f"model {name} is not a causal language model ({config.model_type})")
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
        if Path(name).is_dir():
            return config, tokenizer, None
        path = cached_file(name, "config.json", revision=revision, local_files_only=True)
    return config, tokenizer, Path(str(path)).parent.name


def load_network(
    name: str, revision: str | None, device: torch.device, dtype: torch.dtype, attention: str
) -> Any:
    with _loading(name):
        loader: Any = transformers.AutoModelForCausalLM
        network, report = loader.from_pretrained(
            name,
            revision=revision,
            dtype=dtype,
            attn_implementation=attention,
            trust_remote_code=False,
            output_loading_info=True,
        )
        network = network.to(device).eval()
    # The library fills the gaps with random numbers, and only logs it.
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"model {name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return network
