"""Registering JAX's elementwise primitives, and their in-place twins."""

from collections.abc import Callable
from typing import Any

from jax import lax
from jax.extend.core import Primitive

from ..core._translations import BuiltIn, register_ipu_tile_primitive
from ..core.tile_interpreter_primitives import primitive_clone


def _in_jax(name: str) -> Callable[..., Any]:
    def apply(*operands: Any, rounding_method: Any = lax.RoundingMethod.AWAY_FROM_ZERO, **ignored: Any) -> Any:
        if name == "round":
            return lax.round(operands[0], rounding_method)
        return getattr(lax, name)(*operands)

    return apply


def register_elementwise(*names: str) -> None:
    for name in names:
        register_ipu_tile_primitive(getattr(lax, f"{name}_p"), BuiltIn(in_jax=_in_jax(name)))


def with_in_place_twin(name: str) -> Primitive:
    """Registers both, and returns the twin, which leaves its result in its first operand."""
    register_elementwise(name)
    twin = primitive_clone(getattr(lax, f"{name}_p"), f"{name}_inplace")
    twin.def_impl(_in_jax(name))
    vars(twin).update(num_inout_alias_args=1)
    register_ipu_tile_primitive(twin, BuiltIn(in_jax=_in_jax(name)))
    return twin
