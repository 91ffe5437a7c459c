"""What the rules for array operations share."""

from collections.abc import Callable
from typing import Any

from ... import _native
from .carriers import carrier_type

Id = _native.Value
# It takes the emitter, the equation and the operands.
Rule = Callable[..., Id | list[Id]]


def dtype_of(atom: Any) -> str:
    return carrier_type(atom.aval)[0]


def shape_of(atom: Any) -> tuple[int, ...]:
    return tuple(atom.aval.shape)
