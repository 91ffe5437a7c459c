"""Reductions and windows with a function of the user's, and other folds that are made of simpler operations."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..jaxprs import constants_of, opened

Arrays = Sequence[Array]


def _elementwise(jaxpr: Any, constants: Sequence[Any], rank: int) -> Callable[[Arrays, Arrays], Arrays]:
    """A function of two lists of scalars, for two lists of arrays."""

    def combine(first: Arrays, second: Arrays) -> Arrays:
        results: Arrays = jax.core.eval_jaxpr(opened(jaxpr), constants, *first, *second)
        return results

    return functools.reduce(lambda inner, _: jax.vmap(inner), range(rank), combine)


def reduce(*operands: Array, jaxpr: Any, dimensions: Sequence[int], **_: Any) -> Arrays:
    """Folds one half of the elements into the other until one is left."""
    arrays, initial = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    kept = [axis for axis in range(arrays[0].ndim) if axis not in dimensions]
    shape, length = [arrays[0].shape[axis] for axis in kept], math.prod(arrays[0].shape[axis] for axis in dimensions)
    combine = _elementwise(jaxpr, constants_of(jaxpr), 1 + len(kept))
    left: Arrays = [lax.transpose(x, [*dimensions, *kept]).reshape(length, *shape) for x in arrays]
    totals: Arrays = [jnp.broadcast_to(value, (1, *shape)) for value in initial]
    while length:
        if length % 2:
            totals = combine(totals, [x[-1:] for x in left])
        length //= 2
        left = combine([x[:length] for x in left], [x[length : 2 * length] for x in left])
    return [total[0] for total in totals]


def _taps(x: Array, padding_value: Any, params: dict[str, Any]) -> list[Array]:
    """For each tap, its element in every window."""
    edges = [(*edge, spacing - 1) for edge, spacing in zip(params["padding"], params["base_dilation"], strict=True)]
    padded = lax.pad(x, jnp.asarray(padding_value, x.dtype), edges)
    settings = zip(
        padded.shape, params["window_dimensions"], params["window_dilation"], params["window_strides"], strict=True
    )
    by_axis = [
        [slice(tap * dilation, max(0, length - (taps - 1 - tap) * dilation), stride) for tap in range(taps)]
        for length, taps, dilation, stride in settings
    ]
    return [padded[key] for key in itertools.product(*by_axis)]


def reduce_window(*operands: Array, jaxpr: Any, consts: Sequence[Any], **params: Any) -> Arrays:
    arrays, initial = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    taps: list[Arrays] = list(
        zip(*(_taps(x, value, params) for x, value in zip(arrays, initial, strict=True)), strict=True)
    )
    totals: Arrays = [jnp.broadcast_to(value, taps[0][0].shape) for value in initial]
    return functools.reduce(_elementwise(jaxpr, consts, arrays[0].ndim), taps, totals)


def select_and_gather_add(tangents: Array, x: Array, select_prim: Any, **params: Any) -> Array:
    """The tangent of each window's extreme."""
    worst = -np.inf if select_prim is lax.ge_p else np.inf
    (best, tangent), *others = zip(_taps(x, worst, params), _taps(tangents, 0, params), strict=True)
    for value, own in others:
        holds = select_prim.bind(best, value)
        best, tangent = lax.select(holds, best, value), lax.select(holds, tangent, own)
    return tangent


def cumlogsumexp(x: Array, axis: int, reverse: bool) -> Array:
    """Each round takes in the total from twice as far back."""
    totals = jnp.moveaxis(jnp.flip(x, axis) if reverse else x, axis, 0).astype(np.float32)
    for distance in (1 << power for power in range(max(len(totals) - 1, 0).bit_length())):
        totals = jnp.concatenate([totals[:distance], jnp.logaddexp(totals[:-distance], totals[distance:])])
    totals = jnp.moveaxis(totals, 0, axis).astype(x.dtype)
    return jnp.flip(totals, axis) if reverse else totals


def approx_top_k(x: Array, length: int, reduction_dimension: int, is_max_k: bool, **_: Any) -> Arrays:
    """It is exact, as on the CPU."""
    values, indices = lax.top_k(x if is_max_k else -x, length, axis=reduction_dimension)
    return [values if is_max_k else -values, indices]


def batched_while(*operands: Array, cond_jaxpr: Any, body_jaxpr: Any, cond_nconsts: int, body_nconsts: int) -> Arrays:
    """`vmap` gives a loop a predicate for each element. It goes on while any is true, and changes only those."""
    for_condition, for_body = operands[:cond_nconsts], operands[cond_nconsts:][:body_nconsts]

    def call(jaxpr: Any, *arguments: Array) -> Arrays:
        results: Arrays = jax.core.eval_jaxpr(opened(jaxpr), constants_of(jaxpr), *arguments)
        return results

    def step(state: Arrays) -> Arrays:
        goes_on, *old = state
        new = [
            lax.select(lax.broadcast_in_dim(goes_on, x.shape, range(goes_on.ndim)), x, before)
            for x, before in zip(call(body_jaxpr, *for_body, *old), old, strict=True)
        ]
        return [*call(cond_jaxpr, *for_condition, *new), *new]

    carried = operands[cond_nconsts + body_nconsts :]
    first: Arrays = [*call(cond_jaxpr, *for_condition, *carried), *carried]
    return lax.while_loop(lambda state: state[0].any(), step, first)[1:]
