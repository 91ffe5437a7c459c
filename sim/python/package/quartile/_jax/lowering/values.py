"""What the lowering knows of a value."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from ... import _native
from .carriers import is_key


class Place(enum.Enum):
    """A value that is joined from parts counts as being in the first of their places."""

    HOST = enum.auto()
    # The tiles that the array operations chose, and those that the user did.
    SPREAD = enum.auto()
    TILES = enum.auto()


@dataclass(frozen=True, eq=False)
class Recipe:
    equation: JaxprEqn
    operands: "Sequence[Value]"
    # Which of the equation's results it is for.
    index: int


@dataclass(eq=False)
class Value:
    """It is in the program, or known while planning, or else awaits a host step that has not been added yet."""

    aval: Any
    id: _native.Value | None = None
    place: Place = Place.HOST
    known: Any = None
    # For one in the program that comes from constants alone: how JAX can work it out, should that be needed.
    recipe: "Recipe | None" = None
    # How many equations and outputs have still to use it.
    uses: int = 0
    # The same number as an int32, for a 64-bit loop index.
    narrow: "Value | None" = None

    # Those that it is a concatenation of, along its last axis.
    columns: "Sequence[Value]" = ()

    @staticmethod
    def constant(data: Any, aval: Any) -> "Value":
        return Value(aval, known=data if is_key(aval) else np.asarray(data, aval.dtype))

    @property
    def is_known(self) -> bool:
        return self.known is not None

    @property
    def is_constant(self) -> bool:
        return self.is_known or self.recipe is not None

    @property
    def is_awaited(self) -> bool:
        return self.id is None and self.known is None
