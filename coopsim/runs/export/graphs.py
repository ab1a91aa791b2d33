"""A run's network for Gephi: each agent, and each pair weighted by the steps in which it played."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from coopsim.runs.export.parts import ExportParts
from coopsim.runs.folder.loading import Run
from coopsim.runs.folder.tables import table_schema, whole_steps

MOST_ELEMENTS = 300_000  # nodes and edges: the graph is held in memory, here and in Gephi
_CHARACTER = ("personality", "decided_by", "rule", "participant")


def write_graph(run: Run, parts: ExportParts, path: Path) -> bool:
    """False if the graph is too large."""
    import networkx as nx

    names = table_schema(run.path, "agents").names
    character = [name for name in names if name in _CHARACTER or name.startswith("trait_")]
    wanted = {*parts.tie_columns, *character, parts.cooperation} & {*names}
    nodes: dict[int, dict[str, Any]] = {}
    weights, decided, cooperated = Counter[tuple[int, int]](), Counter[int](), Counter[int]()
    for rows in whole_steps(run.path, sorted(wanted)):
        ids = rows["agent_id"].to_pylist()
        if new := [place for place, agent in enumerate(ids) if agent not in nodes]:
            for place, row in zip(new, rows.select(character).take(new).to_pylist(), strict=True):
                nodes[ids[place]] = {k: _in_xml(v) for k, v in row.items() if not pd.isna(v)}
        choices = rows[parts.cooperation].to_pylist() if parts.cooperation in wanted else []
        for agent, choice in zip(ids, choices, strict=False):
            decided[agent] += choice is not None
            cooperated[agent] += choice in ("C", True)
        ties = parts.ties(rows, run.config)
        ends = pa.table({end: ties[end] for end in ("source", "target")}).to_pydict()
        weights.update(zip(*ends.values(), strict=True))
        if len(nodes) + len(weights) > MOST_ELEMENTS:
            return False
    graph = nx.Graph()
    for agent, attributes in sorted(nodes.items()):
        share = {"cooperation": cooperated[agent] / decided[agent]} if decided[agent] else {}
        graph.add_node(agent, **attributes, **share)
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in weights.items())
    nx.write_gexf(graph, path)
    return True


def _in_xml(value: Any) -> Any:
    """XML has no way to write control characters."""
    return "".join(filter(str.isprintable, value)) if isinstance(value, str) else value
