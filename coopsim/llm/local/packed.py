"""One forward pass over tokens from many prompts, laid end to end with no padding.

Everything but attention treats tokens one by one, so the model's own layers serve. Attention is
ours: it reads each node's keys and values where they lie, once for all the tokens below the node.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from coopsim.llm.local.tree import Node

ATTENTION_NAME = "coopsim_tree"


class PackedPass:
    """The next `count` tokens of each node. The nodes come in the tree's order."""

    def __init__(self, pieces: Sequence[tuple[Node, int]], device: torch.device) -> None:
        self.tokens: list[int] = []
        self.last_rows: dict[Node, int] = {}  # of the leaves that reach their end
        self.watched: dict[Node, list[Tensor]] = {}
        self._new: list[tuple[Node, slice, slice]] = []  # rows here, and their place in its cache
        self._readers: dict[Node, tuple[int, int]] = {}  # the rows that attend to a node
        positions: list[int] = []
        for node, count in pieces:
            first, stop = len(self.tokens), len(self.tokens) + count
            place = slice(node.done, node.done + count)
            self._new.append((node, slice(first, stop), place))
            self.tokens += node.tokens[place]
            positions += range(node.start + place.start, node.start + place.stop)
            node.done += count
            for source in node.lineage():
                self._readers[source] = self._readers.get(source, (first,))[0], stop
            if node.position is not None and node.done == len(node.tokens):
                self.last_rows[node] = stop - 1
                if node.job.watched:
                    self.watched[node] = []
        self.positions = torch.tensor(positions, device=device)
        self._lag = self.positions[:, None] - torch.arange(max(positions) + 1, device=device)
        self._masks: dict[tuple[int | None, tuple[int, ...]], Tensor] = {}

    def _hidden(self, layer: int, window: int | None) -> Tensor:
        """For each row, the positions of its own prompt that it must not see."""
        blocking = tuple(
            i
            for i, (node, _, _) in enumerate(self._new)
            if node.job.blocked and layer in node.job.blocked.layers
        )
        if (window, blocking) not in self._masks:
            lag = self._lag
            hidden = lag < 0 if window is None else (lag < 0) | (lag >= window)
            for node, rows, _ in (self._new[i] for i in blocking):
                assert node.job.blocked
                columns = [p for p in node.job.blocked.positions if p < lag.shape[1]]
                hidden[rows, columns] |= lag[rows, columns] > 0
            self._masks[window, blocking] = hidden[:, None]
        return self._masks[window, blocking]

    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, window: int | None
    ) -> Tensor:
        """From (head, row, feature) to (row, head, feature). The query is already scaled."""
        heads, rows, width = key.shape
        group = len(query) // heads  # query heads that share one head of keys
        new = torch.stack((key, value))
        for node, own_rows, place in self._new:
            assert node.cache is not None
            node.cache[layer, :, :, place] = new[:, :, own_rows]

        query = query.reshape(heads, group, rows, width).transpose(1, 2).reshape(heads, -1, width)
        scores = query.new_empty(heads, rows * group, self._lag.shape[1])
        blocks = []
        for node, (first, stop) in self._readers.items():
            assert node.cache is not None
            keys, values = node.cache[layer, :, :, : node.done].unbind()
            readers = slice(first * group, stop * group)
            columns = slice(node.start, node.start + node.done)
            scores[:, readers, columns] = torch.bmm(query[:, readers], keys.mT)
            blocks.append((readers, columns, values))
        # A row's lineage covers every position up to its own; this overwrites the rest.
        scores.view(heads, rows, group, -1).masked_fill_(self._hidden(layer, window), -torch.inf)
        weights = scores.softmax(-1, dtype=torch.float32)
        for node, by_layer in self.watched.items():
            row = self.last_rows[node] * group
            by_layer.append(weights[:, row : row + group, : node.end].mean((0, 1)))

        weights = weights.to(query.dtype)
        output = torch.zeros_like(query, dtype=torch.float32)
        for readers, columns, values in blocks:
            output[:, readers].add_(torch.bmm(weights[:, readers, columns], values))
        by_row = output.view(heads, rows, group, width).transpose(0, 1)
        return by_row.reshape(rows, -1, width).to(query.dtype)


def _tree_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    packed: PackedPass,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    output = packed.attend(module.layer_idx, query[0] * scaling, key[0], value[0], sliding_window)
    return output[None], None


AttentionInterface.register(ATTENTION_NAME, _tree_attention)
