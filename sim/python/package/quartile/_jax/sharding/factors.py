"""The axes along which an operation can be split over chips.

A *factor* is a name, like an index in `einsum`, for the axes of operands and results that are split alike. An axis with
none must be whole. A factor that no result has is folded, so the chips' results must be combined.
"""

import itertools
import math
import operator
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from jax import lax
from jax.extend.core import JaxprEqn, Primitive

from ..lowering import arrays, views
from ..lowering.carriers import is_held
from ..lowering.formulas import special
from ..lowering.operands import shape_of

Names = Sequence[Hashable | None]


@dataclass(frozen=True)
class Factors:
    operands: Sequence[Names]
    results: Sequence[Names]
    # The collective that combines the results.
    fold: Primitive | None = None


def _rank(atom: Any) -> int:
    return len(shape_of(atom))


def _all_but(equation: JaxprEqn, whole: Collection[int] = ()) -> Factors:
    """For an operation that keeps its axes. An operand that is broadcast along one has no part in that."""
    shape = shape_of(equation.outvars[0])

    def names(atom: Any) -> Names:
        lengths = enumerate(shape_of(atom))
        return [None if axis in whole or length != shape[axis] else axis for axis, length in lengths]

    return Factors(list(map(names, equation.invars)), list(map(names, equation.outvars)))


def _along(parameter: str) -> Callable[[JaxprEqn], Factors]:
    def rule(equation: JaxprEqn) -> Factors:
        axes = equation.params[parameter]
        return _all_but(equation, [axes] if isinstance(axes, int) else axes)

    return rule


def _pad(equation: JaxprEqn) -> Factors:
    return _all_but(equation, [axis for axis, edges in enumerate(equation.params["padding_config"]) if any(edges)])


def _windows(equation: JaxprEqn) -> Factors:
    params = equation.params
    windows = zip(params["window_dimensions"], params["window_strides"], params["padding"], strict=True)
    spaced = [axis for axis, spacing in enumerate(params.get("base_dilation", ())) if spacing > 1]
    return _all_but(equation, [axis for axis, window in enumerate(windows) if window != (1, 1, (0, 0))] + spaced)


def _slice(equation: JaxprEqn) -> Factors:
    lengths = zip(shape_of(equation.invars[0]), shape_of(equation.outvars[0]), strict=True)
    return _all_but(equation, [axis for axis, (before, after) in enumerate(lengths) if before != after])


def _transpose(equation: JaxprEqn) -> Factors:
    return Factors([range(_rank(equation.invars[0]))], [equation.params["permutation"]])


def _broadcast(equation: JaxprEqn) -> Factors:
    shape, axes = equation.params["shape"], equation.params["broadcast_dimensions"]
    lengths = zip(axes, shape_of(equation.invars[0]), strict=True)
    return Factors([[axis if length == shape[axis] else None for axis, length in lengths]], [range(len(shape))])


def _reshape(equation: JaxprEqn) -> Factors | None:
    """Two axes are split alike if equally many elements come before each."""
    if equation.primitive.name == "reshape" and equation.params["dimensions"] is not None:
        return None

    def names(atom: Any) -> Names:
        before = itertools.accumulate(shape_of(atom), operator.mul, initial=1)
        return [count if length > 1 else None for length, count in zip(shape_of(atom), before, strict=False)]

    operand, result = names(equation.invars[0]), names(equation.outvars[0])
    return Factors(
        [[name if name in result else None for name in operand]],
        [[name if name in operand else None for name in result]],
    )


_FOLDS = {"reduce_sum": lax.psum_p, "reduce_max": lax.pmax_p, "reduce_min": lax.pmin_p}


def _reduce(equation: JaxprEqn) -> Factors:
    axes, fold = range(_rank(equation.invars[0])), _FOLDS.get(equation.primitive.name)
    kept = [axis for axis in axes if axis not in equation.params["axes"]]
    return Factors([[axis if fold or axis in kept else None for axis in axes]], [kept], fold)


def _product(equation: JaxprEqn) -> Factors:
    summed, batch = equation.params["dimension_numbers"]
    operands, free = [], []
    for side, atom in enumerate(equation.invars):
        shared = {axis: ("summed", index) for index, axis in enumerate(summed[side])}
        shared |= {axis: ("batch", index) for index, axis in enumerate(batch[side])}
        operands.append([shared.get(axis, (f"free of {side}", axis)) for axis in range(_rank(atom))])
        free += [name for name in operands[-1] if name not in shared.values()]
    return Factors(operands, [[("batch", index) for index in range(len(batch[0]))] + free], lax.psum_p)


def _convolution(equation: JaxprEqn) -> Factors:
    params = equation.params
    is_dense = params["feature_group_count"] == params["batch_group_count"] == 1
    batch = "batch" if params["batch_group_count"] == 1 else None
    inputs, outputs = ("inputs", "outputs") if is_dense else (None, None)

    def names(order: Sequence[int], first: str | None, second: str | None) -> Names:
        return [{order[0]: first, order[1]: second}.get(axis) for axis in range(len(order))]

    x, kernel, result = params["dimension_numbers"]
    return Factors(
        [names(x, batch, inputs), names(kernel, outputs, inputs)], [names(result, batch, outputs)], lax.psum_p
    )


def _gather(equation: JaxprEqn) -> Factors | None:
    """Only the indices' batch is split."""
    numbers, (table, indices) = equation.params["dimension_numbers"], equation.invars
    if numbers.operand_batching_dims:
        return None
    batch = iter(range(_rank(indices) - 1))
    result = [None if axis in numbers.offset_dims else next(batch) for axis in range(_rank(equation.outvars[0]))]
    return Factors([[None] * _rank(table), [*range(_rank(indices) - 1), None]], [result])


_ELEMENTWISE = [*arrays.ELEMENTWISE, *special.FUNCTIONS, *views.IDENTITIES, "clamp", "integer_pow", "nextafter"]
_RULES: dict[str, Callable[[JaxprEqn], Factors | None]] = {
    **dict.fromkeys(_ELEMENTWISE, _all_but),
    **dict.fromkeys(["cumlogsumexp", "cummax", "cummin", "cumprod", "cumsum", "split", "top_k"], _along("axis")),
    **dict.fromkeys([*_FOLDS, "argmax", "argmin", "reduce_and", "reduce_or", "reduce_prod"], _reduce),
    **dict.fromkeys(
        ["reduce_window_max", "reduce_window_min", "reduce_window_sum", "select_and_scatter_add"], _windows
    ),
    "broadcast_in_dim": _broadcast,
    "concatenate": _along("dimension"),
    "conv_general_dilated": _convolution,
    "dot_general": _product,
    "gather": _gather,
    "pad": _pad,
    "reshape": _reshape,
    "rev": _along("dimensions"),
    "slice": _slice,
    "sort": _along("dimension"),
    "squeeze": _reshape,
    "transpose": _transpose,
}


def factors_of(equation: JaxprEqn) -> Factors | None:
    """With none, each chip needs all of every operand."""
    atoms: list[Any] = [*equation.invars, *equation.outvars]
    rule = _RULES.get(equation.primitive.name)
    is_plain = all(is_held(atom.aval) and math.prod(atom.aval.shape) > 0 for atom in atoms)
    takes_several = equation.primitive.name in views.IDENTITIES and len(equation.outvars) != 1
    return rule(equation) if rule and is_plain and not takes_several else None


def local_parameters(equation: JaxprEqn, operand: Sequence[int], result: Sequence[int]) -> dict[str, Any]:
    """Its parameters, for a first operand and a first result of these shapes."""
    params = dict(equation.params)
    if equation.primitive.name == "slice":
        params["limit_indices"] = tuple(map(min, params["limit_indices"], operand))
    for name in {"shape", "new_sizes"} & params.keys():
        params[name] = tuple(result)
    return params
