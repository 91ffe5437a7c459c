"""Updating elements of each tile's vector."""

from typing import Any

from jax import lax
from jax.core import ShapedArray

from .._limits import require
from ..core._translations import BuiltIn, Settings, register_ipu_tile_primitive
from .tile_lax_gather import check_indices

ONTO_A_VECTOR = lax.ScatterDimensionNumbers(
    update_window_dims=(), inserted_window_dims=(0,), scatter_dims_to_operand_dims=(0,)
)


def _check(
    x: ShapedArray, indices: ShapedArray, updates: ShapedArray, *, dimension_numbers: Any, mode: Any, **ignored: Any
) -> Settings:
    if tuple(map(tuple, dimension_numbers)) != ONTO_A_VECTOR:
        raise NotImplementedError(f"a vertex can scatter only with {ONTO_A_VECTOR}")
    require(x.ndim == 1 and updates.ndim == 1, f"a scatter takes vectors on each tile, not {x} and {updates}")
    check_indices(indices, mode)
    return Settings()


def _register(name: str) -> None:
    def scatter(x: Any, indices: Any, updates: Any, **ignored: Any) -> Any:
        return getattr(lax, name)(x, indices, updates, ONTO_A_VECTOR)

    register_ipu_tile_primitive(getattr(lax, f"{name}_p"), BuiltIn(_check, scatter))


for _name in ("scatter", "scatter_add", "scatter_mul", "scatter_max", "scatter_min"):
    _register(_name)
