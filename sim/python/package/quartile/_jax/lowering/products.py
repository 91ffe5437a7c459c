"""Matrix products and convolutions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from .emitter import Emitter
from .operands import Id, Rule, dtype_of, shape_of
from .pooling import windows


def _is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def _factors(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Id]) -> list[Id]:
    """Integers are cast to the type that they are summed in."""
    result, dtypes = dtype_of(equation.outvars[0]), list(map(dtype_of, equation.invars))
    summed_as = "float32" if any(map(_is_float, dtypes)) and not _is_float(result) else result
    return [
        x if _is_float(dtype) else emitter.array("cast", x, dtype=summed_as)
        for x, dtype in zip(operands, dtypes, strict=True)
    ]


def _options(emitter: Emitter, equation: JaxprEqn) -> dict[str, Any]:
    return {
        "result": dtype_of(equation.outvars[0]),
        "has_half_partials": emitter.choices.has_half_partials,
        "rounding": emitter.choices.products,
    }


def _grouped(emitter: Emitter, x: Id, shape: Sequence[int], groups: Sequence[Sequence[int]]) -> Id:
    """A view with one axis for each group of axes."""
    order = [axis for group in groups for axis in group]
    if order != sorted(order):
        x = emitter.builder.transpose(x, order)
    return emitter.builder.reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])


def _product(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    summed, batch = equation.params["dimension_numbers"]
    matrices = []
    for side, x in enumerate(_factors(emitter, equation, operands)):
        shape = shape_of(equation.invars[side])
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        inner = [free, summed[side]] if side == 0 else [summed[side], free]
        matrices.append(_grouped(emitter, x, shape, [batch[side], *inner]))
    product = emitter.array("matmul", *matrices, product=_options(emitter, equation))
    return emitter.builder.reshape(product, shape_of(equation.outvars[0]))


def _convolution(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    params, builder = equation.params, emitter.builder
    (batch, channels, *field), (outputs, inputs, *taps), result = params["dimension_numbers"]
    x, kernel = _factors(emitter, equation, operands)
    convolution = {
        "windows": windows(
            taps=[shape_of(equation.invars[1])[axis] for axis in taps],
            stride=params["window_strides"],
            padding=params["padding"],
            dilation=params["rhs_dilation"],
            spacing=params["lhs_dilation"],
        ),
        "feature_groups": params["feature_group_count"],
        "batch_groups": params["batch_group_count"],
        "product": _options(emitter, equation),
    }
    x, kernel = builder.transpose(x, [batch, *field, channels]), builder.transpose(kernel, [*taps, inputs, outputs])
    convolved = emitter.array("convolve", x, kernel, convolution=convolution)
    return builder.transpose(convolved, np.argsort([result[0], *result[2:], result[1]]).tolist())


RULES: dict[str, Rule] = {"conv_general_dilated": _convolution, "dot_general": _product}
