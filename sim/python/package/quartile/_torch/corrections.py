"""The operations for which torchax 0.0.13 gives other results than torch, in terms of those for which it does not."""

from collections.abc import Callable
from typing import Any

import jax
import torch
from torch.nn import functional
from torchax.tensor import Tensor

from ..errors import NotModelledError

# It is given torchax's own form of the operation, and then the arguments.
Correction = Callable[..., Any]


def _batch_norm(own: Callable[..., Any], x: Any, means: Any, variances: Any, **options: Any) -> Any:
    """torchax leaves the running statistics as they are."""
    if options["training"] and means is not None:
        axes = [0, *range(2, x.ndim)]
        for running, found in [(means, x.mean(axes)), (variances, x.var(axes))]:
            running.copy_(running + options["momentum"] * (found - running))
    return own(x, means, variances, **options)


def _instance_norm(own: Callable[..., Any], x: Any, **options: Any) -> Any:
    if options["use_input_stats"] and options["running_mean"] is not None:
        raise NotModelledError("torchax cannot update the running statistics of an instance norm: call `.eval()` on it")
    return own(x, **options)


def _convolution(own: Callable[..., Any], x: Any, kernel: Any, *settings: Any) -> Any:
    """torchax mixes up the groups of a transposed convolution. Here each group is one of a batch of plain ones."""
    bias, *geometry, groups = settings
    *_, is_transposed, _ = geometry
    if not is_transposed or groups == 1:
        return own(x, kernel, *settings)

    def of_group(inputs: jax.Array, weights: jax.Array) -> Any:
        return own(Tensor(inputs, x._env), Tensor(weights, x._env), None, *geometry, 1).jax()

    inputs = x.jax().reshape(x.shape[0], groups, -1, *x.shape[2:])
    result = jax.vmap(of_group, (1, 0), 1)(inputs, kernel.jax().reshape(groups, -1, *kernel.shape[1:]))
    result = result.reshape(x.shape[0], -1, *result.shape[3:])
    return Tensor(result if bias is None else result + bias.jax().reshape(-1, *[1] * (x.ndim - 2)), x._env)


CORRECTIONS: dict[Any, Correction] = {
    functional.batch_norm: _batch_norm,
    functional.instance_norm: _instance_norm,
    torch.ops.aten.convolution.default: _convolution,
}
