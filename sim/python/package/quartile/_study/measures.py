"""How far some outputs are from the reference."""

import inspect
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._tensors import Array
from ..errors import InvalidError
from .case import Case

# It takes what the function returns, and what it returns in float32.
Measure = Callable[[Any, Any], Any]


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))


def _wide(array: Array) -> Array:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


class Errors:
    """One that is not finite is infinite, so that it is worse than any other."""

    def __init__(self, case: Case, measure: Measure | None) -> None:
        self._case, self._measure = case, measure
        self._turn = threading.Lock()
        self.name = "relative L2 error" if measure is None else getattr(measure, "__name__", "measure").strip("<>")
        if measure is not None:
            _check_signature(measure)
        self._reference = case.interruptibly(case.reference)
        floats = [index for index, array in enumerate(self._reference) if _is_float(array)]
        for index in floats:
            if count := np.count_nonzero(~np.isfinite(self._reference[index])):
                raise InvalidError(
                    f"the reference is not finite: in float32, output {index} of `{case.name}` has {count:,} infinities or "
                    "NaNs, so no error can be measured"
                )
        # Integers count only if there is nothing else.
        numbers = [
            index for index, array in enumerate(self._reference) if not jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
        ]
        self._compared = floats or numbers
        self._size = math.hypot(*(np.linalg.norm(_wide(self._reference[index])) for index in self._compared))
        if measure is None and self._size == 0:
            raise InvalidError(f"in float32, `{case.name}` gives only zeros, so there is no relative error")

    def of(self, outputs: Sequence[Array]) -> float:
        if self._measure is None:
            with np.errstate(invalid="ignore"):
                distances = (np.linalg.norm(_wide(outputs[index]) - self._reference[index]) for index in self._compared)
                error = math.hypot(*distances) / self._size
        else:
            # The user's code need not be safe for threads, and may change what it is given.
            with self._turn:
                given = ([array.copy() for array in arrays] for arrays in (outputs, self._reference))
                error = float(self._measure(*map(self._case.call.returned, given)))
        return error if math.isfinite(error) else math.inf

    def added(self, error: float, base: float) -> float:
        """What one scope adds to the error of any others. Independent L2 errors add as their squares."""
        return error**2 - base**2 if self._measure is None else error - base


def _check_signature(measure: Measure) -> None:
    try:
        inspect.signature(measure).bind(None, None)
    except TypeError:
        raise InvalidError("a measure takes the outputs and the reference outputs, and gives one number") from None
