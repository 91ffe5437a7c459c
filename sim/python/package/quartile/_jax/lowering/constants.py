"""Values that come from constants alone.

The compiler folds them with the chip's arithmetic. JAX works one out only where its numbers are needed while planning:
for an operation that the tiles lack, for a tile operation, and for the index of a loop or a branch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from .host import evaluate
from .values import Recipe, Value


def note_recipes(equation: JaxprEqn, operands: Sequence[Value], results: Sequence[Value]) -> None:
    if all(operand.is_constant for operand in operands) and not equation.effects:
        for index, result in enumerate(results):
            # This replaces any recipe from within a formula, whose primitives may be ones that JAX cannot run.
            if result not in operands:
                result.recipe = Recipe(equation, operands, index)


class Constants:
    def __init__(self) -> None:
        self._worked_out: dict[Value, Value] = {}

    def known(self, value: Value) -> Value:
        """A value with its numbers if it is constant, and otherwise as it is."""
        # A chain may be too long for recursion.
        pending = [value]
        while pending:
            top = pending[-1]
            if top.recipe is None or top in self._worked_out:
                pending.pop()
            elif missing := [operand for operand in top.recipe.operands if not self._found(operand).is_known]:
                pending += missing
            else:
                self._worked_out[top] = self.fold(top.recipe.equation, top.recipe.operands)[top.recipe.index]
        return self._found(value)

    def counting_columns(self, indices: Value) -> dict[int, int]:
        """The columns of some indices that count from 0 along an axis, as in `x[arange(n), labels]`, with that axis."""
        if len(indices.columns) != indices.aval.shape[-1]:
            return {}
        found = {}
        for column, value in enumerate(map(self.known, indices.columns)):
            for axis, counts in enumerate(np.indices(value.aval.shape, sparse=True)[:-1]):
                if value.is_known and counts.size > 1 and (value.known == counts).all():
                    found[column] = axis
        return found

    def _found(self, value: Value) -> Value:
        return self._worked_out.get(value, value)

    def fold(self, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
        """The results of an equation on constants."""
        arrays: list[Any] = evaluate(equation, [self.known(operand).known for operand in operands])
        return [Value.constant(array, var.aval) for array, var in zip(arrays, equation.outvars, strict=True)]
