"""What a model adds to an export: the meanings of its columns, and who played with whom."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc


class ExportParts:
    """These defaults suit a model whose agent table has `partner_id`, or that has no network."""

    # By column, or by table and column where it matters, as in "model.cooperation_rate".
    meanings: ClassVar[Mapping[str, str]] = {}
    # Columns of the agent table: those that `ties` reads, and the one that holds C or D, or truth.
    tie_columns: ClassVar[tuple[str, ...]] = ("agent_id", "partner_id")
    cooperation: ClassVar[str] = "strategy"
    # What each tie has besides its two agents.
    tie_fields: ClassVar[Mapping[str, pa.DataType]] = {}
    # Columns that only this model's calls have.
    call_fields: ClassVar[Mapping[str, pa.DataType]] = {}

    def ties(self, rows: pa.Table, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """Each pair that played in these rows of one step, once: `source`, `target`, the rest."""
        first = rows.filter(pc.less(rows["agent_id"], rows["partner_id"]))
        own = {name: first[name] for name in self.tie_fields}
        return {"source": first["agent_id"], "target": first["partner_id"], **own}
