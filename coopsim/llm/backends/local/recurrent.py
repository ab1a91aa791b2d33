"""The recurrent layers of Qwen3.5 and Qwen3-Next (gated delta networks), in a packed pass.

Their projections treat tokens one by one, and run on the whole pass. The short convolution and the
recurrence run node by node, each from the state in which its parent ended.
"""

import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from coopsim.llm.backends.local.packed import PackedPass


def recurrent_layers(network: Any) -> list[Any]:
    return [each for each in network.modules() if type(each).__name__.endswith("GatedDeltaNet")]


def state_bytes(layer: Any) -> int:
    return int(layer.num_v_heads * layer.head_k_dim * layer.head_v_dim * torch.float32.itemsize)


def accept_packed_passes(layer: Any) -> None:
    layer.forward = partial(_forward, layer)


def _forward(
    layer: Any, hidden_states: Tensor, *args: Any, packed: PackedPass | None = None, **kwargs: Any
) -> Any:
    if packed is None:
        return type(layer).forward(layer, hidden_states, *args, **kwargs)
    mixed, gate, rate, decay = _project(layer, hidden_states)
    rate = rate.sigmoid()
    decay = -layer.A_log.float().exp() * functional.softplus(decay.float() + layer.dt_bias)
    outputs = []
    for node, rows in packed.rows.items():
        before = next((n.states for n in node.lineage() if layer.layer_idx in n.states), {})
        output, node.states[layer.layer_idx] = _scan(
            layer, mixed[:, rows], rate[:, rows], decay[:, rows], before.get(layer.layer_idx)
        )
        outputs.append(output)
    width = layer.head_v_dim
    gated = layer.norm(torch.cat(outputs, 1).reshape(-1, width), gate.reshape(-1, width))
    return layer.out_proj(gated.reshape(*hidden_states.shape[:2], -1))


def _project(layer: Any, states: Tensor) -> tuple[Tensor, ...]:
    """Queries, keys and values side by side; the output's gate; the rate of writing; the decay."""
    if hasattr(layer, "in_proj_qkv"):
        parts = layer.in_proj_qkv, layer.in_proj_z, layer.in_proj_b, layer.in_proj_a
        return tuple(part(states) for part in parts)
    fused = layer.in_proj_qkvz(states), layer.in_proj_ba(states)  # Qwen3-Next interleaves them
    *mixed, gate, rate, decay = layer.fix_query_key_value_ordering(*fused)
    return torch.cat([part.flatten(2) for part in mixed], -1), gate, rate, decay


def _scan(
    layer: Any, mixed: Tensor, rate: Tensor, decay: Tensor, before: tuple[Tensor, Tensor] | None
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """A state is the convolution's last inputs, and the recurrence's matrix."""
    tokens, kernel = mixed.shape[1], layer.conv1d.weight[:, 0].T
    tail, matrix = before or (mixed.new_zeros(1, len(kernel) - 1, mixed.shape[2]), None)
    inputs = torch.cat((tail, mixed), 1)
    taps = [inputs[:, lag : lag + tokens].float() * weights for lag, weights in enumerate(kernel)]
    convolved = functional.silu(torch.stack(taps).sum(0)).to(mixed.dtype)
    sizes = layer.key_dim, layer.key_dim, layer.value_dim
    query, key, value = torch.split(convolved, list(sizes), -1)
    shared_by = layer.num_v_heads // layer.num_k_heads
    query, key = (
        torch.unflatten(part, 2, (-1, layer.head_k_dim)).repeat_interleave(shared_by, 2)
        for part in (query, key)
    )
    library = sys.modules[type(layer).__module__]
    rule = getattr(library, f"torch_{'recurrent' if tokens == 1 else 'chunk'}_gated_delta_rule")
    output, matrix = rule(
        query,
        key,
        torch.unflatten(value, 2, (-1, layer.head_v_dim)),
        g=decay,
        beta=rate,
        initial_state=matrix,
        output_final_state=True,
        use_qk_l2norm_in_kernel=True,
    )
    return output, (inputs[:, tokens:].clone(), matrix)
