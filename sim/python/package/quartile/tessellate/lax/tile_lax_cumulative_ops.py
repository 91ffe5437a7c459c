"""Running sums, products, minima and maxima."""

from jax import lax
from jax.core import ShapedArray

from .._limits import require
from ..core._translations import BuiltIn, Settings, register_ipu_tile_primitive


def _check(x: ShapedArray, *, axis: int = 0, reverse: bool = False) -> Settings:
    require(x.ndim == 1 and axis == 0 and not reverse, "a running result goes forwards along a vector on each tile")
    return Settings()


for _name in ("cumsum", "cumprod", "cummin", "cummax"):
    register_ipu_tile_primitive(getattr(lax, f"{_name}_p"), BuiltIn(_check, getattr(lax, _name)))
