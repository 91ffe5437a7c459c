"""Matrix products and convolutions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from .algorithms import algorithm_of
from .emitter import AddedProduct, Emitter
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


def _added(
    emitter: Emitter, equation: JaxprEqn, operands: Sequence[Id], outline: tuple[str, int, int], add: Callable[..., Id]
) -> Id:
    """`outline` is the kind, the depth and the outputs. `add` takes the product's settings, and then its operands."""
    result = {"result": dtype_of(equation.outvars[0])}
    operands, algorithm = _factors(emitter, equation, operands), algorithm_of(equation)
    if algorithm is None and not any(_is_float(dtype_of(atom)) for atom in (*equation.invars, *equation.outvars)):
        return add(result, *operands)
    product, rounding = emitter.precisions.product(emitter.site, *outline)
    product = replace(product, settings=product.settings | result)
    if algorithm is not None:
        operands = [algorithm.rounded(emitter, side, x) for side, x in enumerate(operands)]
        settings = result | {"has_half_partials": algorithm.sums == "float16"}
        product, rounding = replace(product, settings=settings, is_pinned=True), None
    id = add(product.rounded_to(rounding), *operands)
    emitter.products.append(AddedProduct(product, rounding, id))
    return id


def _grouped(emitter: Emitter, x: Id, shape: Sequence[int], groups: Sequence[Sequence[int]]) -> Id:
    """A view with one axis for each group of axes."""
    order = [axis for group in groups for axis in group]
    if order != sorted(order):
        x = emitter.builder.transpose(x, order)
    return emitter.builder.reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])


def _product(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    summed, batch = equation.params["dimension_numbers"]
    shapes = list(map(shape_of, equation.invars))
    free = [[axis for axis in range(len(shapes[side])) if axis not in (*summed[side], *batch[side])] for side in (0, 1)]

    def add(settings: dict[str, Any], left: Id, right: Id) -> Id:
        left = _grouped(emitter, left, shapes[0], [batch[0], free[0], summed[0]])
        right = _grouped(emitter, right, shapes[1], [batch[1], summed[1], free[1]])
        return emitter.array("matmul", left, right, product=settings)

    depth, outputs = (math.prod(shapes[1][axis] for axis in axes) for axes in (summed[1], free[1]))
    product = _added(emitter, equation, operands, ("product", depth, outputs), add)
    return emitter.builder.reshape(product, shape_of(equation.outvars[0]))


def _convolution(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    params, builder = equation.params, emitter.builder
    (batch, channels, *field), (outputs, inputs, *taps), result = params["dimension_numbers"]
    lengths = shape_of(equation.invars[1])
    geometry = {
        "windows": windows(
            taps=[lengths[axis] for axis in taps],
            stride=params["window_strides"],
            padding=params["padding"],
            dilation=params["rhs_dilation"],
            spacing=params["lhs_dilation"],
        ),
        "feature_groups": params["feature_group_count"],
        "batch_groups": params["batch_group_count"],
    }

    def add(settings: dict[str, Any], x: Id, kernel: Id) -> Id:
        x, kernel = builder.transpose(x, [batch, *field, channels]), builder.transpose(kernel, [*taps, inputs, outputs])
        return emitter.array("convolve", x, kernel, convolution=geometry | {"product": settings})

    depth = math.prod(lengths[axis] for axis in (*taps, inputs))
    convolved = _added(emitter, equation, operands, ("convolution", depth, lengths[outputs]), add)
    return builder.transpose(convolved, np.argsort([result[0], *result[2:], result[1]]).tolist())


RULES: dict[str, Rule] = {"conv_general_dilated": _convolution, "dot_general": _product}
