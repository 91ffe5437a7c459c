"""`tile_map`, and the ways to give it further primitives."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from jax.core import ShapedArray
from jax.extend.core import Primitive

from ..._jax import target
from ..._jax.primitives import Tiles, VertexCall, map_p
from ..._tensors import DTYPES
from ...errors import InvalidError, OperandError
from .._limits import require
from ._custom import create_ipu_tile_primitive as create_ipu_tile_primitive
from ._custom import create_ipu_tile_primitive_v2 as create_ipu_tile_primitive_v2
from ._custom import declare_ipu_tile_primitive as declare_ipu_tile_primitive
from ._translations import get_ipu_tile_primitive_translation as get_ipu_tile_primitive_translation
from ._translations import register_ipu_tile_primitive as register_ipu_tile_primitive
from ._translations import vertex_call
from .tile_array import TileShardedArray
from .tile_array_primitives import checked_tiles


def _common_tiles(name: str, operands: Sequence[TileShardedArray]) -> Tiles:
    if not operands:
        raise IndexError(f"`{name}` has no operand to take tiles from: pass `tiles`")
    if any(operand.tiles != operands[0].tiles for operand in operands):
        raise ValueError(f"the operands of `{name}` are not on the same tiles in the same order")
    return operands[0].tiles


def _check_for_chip(call: VertexCall, avals: Sequence[ShapedArray]) -> None:
    """Off the IPU no vertex runs, so none of this matters there."""
    fields = call.equation.operand_types
    if [(DTYPES[dtype], math.prod(shape)) for dtype, shape in fields] != [(aval.dtype, aval.size) for aval in avals]:
        wanted = ", ".join(f"{dtype}{list(shape)}" for dtype, shape in fields)
        raise OperandError(f"`{call.name}` takes ({wanted}) on each tile, not {tuple(avals)}")
    try:
        call.equation.check()
    except InvalidError as error:
        raise OperandError(*error.args) from None


def tile_map(primitive: Primitive | None, *args: TileShardedArray, **kwargs: Any) -> Any:
    """Runs a primitive's vertex on each tile of its operands, and returns an array, or a tuple if it has several.

    `tiles` is for a primitive with no operand. `sync` makes the tiles wait for each other first. Other keywords go to
    the primitive.

    >>> negate = quartile.jit(lambda x: tile_map(jax.lax.neg_p, tile_put_sharded(x, [0, 1])))
    >>> negate(np.int32([[1], [2]])).array.tolist()
    [[-1], [-2]]
    """
    if primitive is None:
        return args
    tiles = kwargs.pop("tiles", None)
    sync = kwargs.pop("sync", False)
    get_ipu_tile_primitive_translation(primitive.name)
    is_sharded = all(isinstance(arg, TileShardedArray) for arg in args)
    require(is_sharded, f"the operands of `{primitive.name}` must be TileShardedArrays: put them on tiles first")
    tiles = checked_tiles(_common_tiles(primitive.name, args) if tiles is None else tiles)
    if any(len(arg) != len(tiles) for arg in args):
        raise ValueError(f"the operands of `{primitive.name}` must have a row for each of {len(tiles)} tiles")

    avals = [arg.tile_aval for arg in args]
    call = vertex_call(primitive, tiles, avals, kwargs)
    if sync:
        call = dataclasses.replace(call, equation=call.equation.synced())
    if target.traced_for.get():
        _check_for_chip(call, call.for_equation(avals))
    results = tuple(TileShardedArray(array, tiles) for array in map_p.bind(*(arg.array for arg in args), call=call))
    return results if primitive.multiple_results or len(results) != 1 else results[0]
