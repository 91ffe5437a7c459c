"""`x[i]` on a small array, by a gather on the scalars' tile. An exchange cannot depend on an index."""

import math
from collections.abc import Sequence

import numpy as np
from jax.extend.core import JaxprEqn

from ... import _native
from ..._tensors import FP8_DTYPES, NAMES
from . import scalars
from .emitter import SCALAR_TILES, Emitter
from .jaxprs import result_aval
from .values import Place, Value

_MOST_BYTES = 32 * 1024


def is_pick(equation: JaxprEqn, operands: Sequence[Value]) -> bool:
    """Whether it takes one index, or all of them, along each axis."""
    if equation.primitive.name != "dynamic_slice":
        return False
    aval, indices = operands[0].aval, operands[1:]
    has_vertex = aval.dtype in NAMES and NAMES[aval.dtype] not in {*FP8_DTYPES, "int16", "uint16"}
    takes_one_or_all = all(
        size in (1, length) for size, length in zip(result_aval(equation).shape, aval.shape, strict=True)
    )
    are_narrow = all(index.aval.dtype == np.int32 for index in indices)
    return has_vertex and takes_one_or_all and are_narrow and 0 < aval.size * aval.dtype.itemsize <= _MOST_BYTES


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> Value:
    builder, aval = emitter.builder, result_aval(equation)
    x, shape = emitter.id(operands[0]), list(operands[0].aval.shape)
    for axis, index in enumerate(operands[1:]):
        if aval.shape[axis] == shape[axis]:
            continue
        before, length, after = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        rows = builder.transpose(builder.reshape(x, (before, length, after)), (1, 0, 2))
        table = builder.put(rows, SCALAR_TILES, replicated=True)
        offset = builder.reshape(scalars.clamped_offset(emitter, index, length), (1, 1, 1))
        types = [(NAMES[aval.dtype], (length, before, after)), ("uint32", (1, 1))]
        [x] = builder.tile_map(_native.Equation.primitive("gather", types, None, {}), SCALAR_TILES, [table, offset])
        emitter.name([table, x], "dynamic_slice")
        shape[axis] = 1
    place = operands[0].place if aval.shape == operands[0].aval.shape else Place.SCALAR_TILE
    return Value(aval, builder.reshape(x, aval.shape), place)
