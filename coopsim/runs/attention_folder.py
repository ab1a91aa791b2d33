"""Opening an attention folder."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from coopsim.analysis.attention_section import AttentionTables
from coopsim.errors import InputError, one_line
from coopsim.runs.folder import read_manifest

KIND = "attention"


class AttentionStudy:
    """A finished study. Each table starts with `source`, its condition, and the swept values."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest

    def __repr__(self) -> str:
        return f"<AttentionStudy {self.path}>"

    @cached_property
    def saliency(self) -> pd.DataFrame:
        return self._read("saliency")

    @cached_property
    def cooperation(self) -> pd.DataFrame:
        return self._read("cooperation")

    @cached_property
    def knockout(self) -> pd.DataFrame | None:
        return self._read("knockout") if (self.path / "knockout.parquet").exists() else None

    @property
    def tables(self) -> AttentionTables:
        conditions = self.manifest["conditions"]
        return AttentionTables(conditions, self.saliency, self.cooperation, self.knockout)

    def _read(self, name: str) -> pd.DataFrame:
        path = self.path / f"{name}.parquet"
        try:
            return pd.read_parquet(path, partitioning=None)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{path}: cannot be read ({one_line(error, 100)}); coopsim attention rebuilds it"
            ) from None


def load_attention(path: str | Path) -> AttentionStudy:
    folder = Path(path).expanduser()
    manifest = read_manifest(folder)
    if manifest["kind"] != KIND:
        raise InputError(f"{folder}: its kind is {manifest['kind']}, not {KIND}")
    if manifest["status"] != "complete":
        raise InputError(f"{folder}: unfinished; run its coopsim attention command again")
    return AttentionStudy(folder, manifest)
