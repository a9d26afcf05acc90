"""The faster of torch's two float32 matrix products on a CPU. Both are exact to rounding."""

import timeit
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

FEW_ROWS = 24


def tune_for_cpu(network: Any) -> Any:
    for layer in network.modules() if torch.backends.mkldnn.is_available() else ():
        if type(layer) is torch.nn.Linear and layer.weight.type() == "torch.FloatTensor":  # on CPU
            layer.forward = partial(_product, weight=layer.weight, bias=layer.bias)  # type: ignore[method-assign]
    return network


def _product(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = input.flatten(0, -2) if input.dim() > 1 else input[None]
    if 1 < len(rows) <= FEW_ROWS:
        # With the roles swapped, it is the few rows that get repacked, and not the weights.
        output = _onednn(weight, rows.contiguous()).T.contiguous().view(*input.shape[:-1], -1)
        return output if bias is None else output + bias
    return (_onednn if _onednn_is_faster() else linear)(input, weight, bias)


def _onednn(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


@cache
def _onednn_is_faster() -> bool:
    """Which wins on large inputs depends on the processor, so let them race."""
    operands = torch.ones(256, 1024), torch.ones(1024, 1024)
    default, onednn = (
        min(timeit.repeat(partial(product, *operands), number=1, repeat=5))
        for product in (linear, _onednn)
    )
    return 1.25 * onednn < default
