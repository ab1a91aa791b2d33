"""The data of Palatsi et al., which holds the human matrix of Poncela-Casasnovas et al. (2016).

It states no licence, so we hold no copy: each file is downloaded on first use, pinned by commit
and SHA-256, or read from the folder that COOPSIM_DATA names.
"""

import hashlib
import logging
import os
import pickle
import time
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from coopsim.analysis.dyadic.matrices import as_matrix
from coopsim.errors import InputError
from coopsim.games import Floats
from coopsim.games.dyadic import GRIDS

COMMIT = "7fb6d3ff238a6f813ff9a2798b867935a6d3865b"
BASE_URL = f"https://raw.githubusercontent.com/maxpel/llmgames/{COMMIT}/data/"
TIMEOUT_SECONDS = 5
RETRY_AFTER_SECONDS = 24 * 3600
MODELS = ("llama", "qwen", "mistral")
# our name: the authors' name in their files
STAGES = {"simple": "simple", "double": "extract", "multi": "multi", "verified": "final"}
TEMPERATURES = tuple(step / 10 for step in range(11))
_ADVICE = (
    "Run `coopsim reproduce` once when online, or set COOPSIM_DATA to a copy of the data folder "
    f"of github.com/maxpel/llmgames at commit {COMMIT[:7]}."
)


class DataUnavailable(InputError):
    """The published data is neither on this machine nor within reach."""


@cache
def checksums() -> dict[str, str]:
    lines = files("coopsim.analysis.dyadic").joinpath("published.sha256").read_text().splitlines()
    return dict(line.split() for line in lines)


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("coopsim")) / "published" / COMMIT


def fetch(name: str, *, insist: bool = False) -> Path:
    """The path of a published file. Unless we `insist`, a recent failure is not tried again."""
    if folder := os.environ.get("COOPSIM_DATA"):
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise DataUnavailable(f"COOPSIM_DATA is set, but {path} does not exist. {_ADVICE}")
        if not _intact(path, name):
            raise DataUnavailable(f"{path} differs from the published file. {_ADVICE}")
        return path
    path = cache_folder() / name
    if not (path.is_file() and _intact(path, name)):
        _download(name, insist)
    return path


def _intact(path: Path, name: str) -> bool:
    data = path.read_bytes()
    # Git on Windows rewrites the line ends of a clone's text files.
    forms = [data, data.replace(b"\r\n", b"\n")] if name.endswith(".txt") else [data]
    return any(hashlib.sha256(form).hexdigest() == checksums()[name] for form in forms)


_failed_at: dict[Path, float] = {}  # as well as the marker file, for a cache that is read-only


def _download(name: str, insist: bool) -> None:
    import pooch

    marker = cache_folder() / "unreachable"
    failed_at = marker.stat().st_mtime if marker.exists() else _failed_at.get(marker, 0)
    if not insist and time.time() - failed_at < RETRY_AFTER_SECONDS:
        raise DataUnavailable(f"the published data could not be downloaded earlier. {_ADVICE}")
    pooch.get_logger().setLevel(logging.WARNING)
    store = pooch.create(cache_folder(), BASE_URL, registry=checksums())
    try:
        store.fetch(name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
    except (OSError, ValueError) as error:
        _failed_at[marker] = time.time()
        with suppress(OSError):
            marker.touch()
        cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise DataUnavailable(f"{name} could not be downloaded ({cause}). {_ADVICE}") from error
    _failed_at.pop(marker, None)
    marker.unlink(missing_ok=True)


def unlabelled_matrix(values: Floats) -> pd.DataFrame | None:
    """An array laid out as the published ones are: row 0 is the highest S, and T rises."""
    for S, T in GRIDS.values():
        if values.shape == (len(S), len(T)):
            return as_matrix(values, reversed(S), T)
    return None


def published_matrix(name: str, *, insist: bool = False) -> pd.DataFrame:
    """A published matrix by its file name, such as `matrix_nash.txt`."""
    return unlabelled_matrix(np.loadtxt(fetch(name, insist=insist)))


def human_matrix() -> pd.DataFrame:
    """Human cooperation on the original grid. Raises `DataUnavailable`, with advice."""
    return published_matrix("matrix_human.txt")


def published_attention(model: str, *, insist: bool = False) -> dict[str, Floats]:
    """Attention to R, S, T and P as (games, layers) arrays. Games run with S rising, then T."""
    with fetch(f"attention/attn_full_prompt_{model}_avg.npy", insist=insist).open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        arrays = ArrayUnpickler(file).load().item()
    return {payoff: np.asarray(arrays[payoff], dtype=float) for payoff in "RSTP"}


class ArrayUnpickler(pickle.Unpickler):
    """Builds numpy arrays and nothing else, since a pickle can otherwise run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if module == "numpy" and name in ("ndarray", "dtype"):
            return getattr(np, name)
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a numpy array")
