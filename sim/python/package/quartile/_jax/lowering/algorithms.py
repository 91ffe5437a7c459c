"""The algorithms that JAX's `precision=` can name for a product."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from ..._tensors import FP8_DTYPES, NAMES
from ...errors import InvalidError
from .emitter import Emitter
from .operands import Id, dtype_of

# The type that both operands are rounded to, and that of the sums.
_PRESETS = {
    "F16_F16_F16": ("float16", "float16"),
    "F16_F16_F32": ("float16", "float32"),
    "BF16_BF16_F32": ("bfloat16", "float32"),
    "TF32_TF32_F32": ("tensorfloat32", "float32"),
    "F32_F32_F32": ("float32", "float32"),
}
_NARROW = ("float16", *FP8_DTYPES)


@dataclass(frozen=True)
class Algorithm:
    operands: tuple[str, ...]
    sums: str

    @property
    def can_be_honoured(self) -> bool:
        if self.sums == "float16":
            return all(dtype in _NARROW for dtype in self.operands)
        wide = ("bfloat16", "tensorfloat32", "float32")
        return self.sums == "float32" and all(dtype in (*_NARROW, *wide) for dtype in self.operands)

    def rounded(self, emitter: Emitter, side: int, x: Id) -> Id:
        dtype = self.operands[side]
        if dtype in _NARROW:
            return emitter.array("cast", x, dtype=dtype)
        x = emitter.array("cast", x, dtype="float32")
        if dtype == "tensorfloat32":
            return emitter.array("reduce_precision", x, exponent_bits=8, mantissa_bits=10)
        return emitter.array("round_to_bfloat16", x) if dtype == "bfloat16" else x


def _name(dtype: Any) -> str:
    return NAMES.get(np.dtype(dtype), np.dtype(dtype).name)


def _described(precision: Any, equation: JaxprEqn) -> Algorithm | None:
    if isinstance(precision, jax.lax.DotAlgorithm):
        counts = precision.lhs_component_count, precision.rhs_component_count, precision.num_primitive_operations
        operands = _name(precision.lhs_precision_type), _name(precision.rhs_precision_type)
        return Algorithm(operands, _name(precision.accumulation_type)) if counts == (1, 1, 1) else None
    if precision.name in _PRESETS:
        operand, sums = _PRESETS[precision.name]
        return Algorithm((operand, operand), sums)
    given = tuple(map(dtype_of, equation.invars))
    if precision.name.startswith("ANY_F8") and all(dtype in FP8_DTYPES for dtype in given):
        is_half = "F32" not in precision.name and dtype_of(equation.outvars[0]) == "float16"
        return Algorithm(given, "float16" if is_half else "float32")
    return None


def algorithm_of(equation: JaxprEqn) -> Algorithm | None:
    """`DEFAULT`, `HIGH` and `HIGHEST` name none: the tiles never narrow an operand unless they are told to."""
    precision = equation.params["precision"]
    is_named = isinstance(precision, jax.lax.DotAlgorithm | jax.lax.DotAlgorithmPreset)
    if not is_named or precision is jax.lax.DotAlgorithmPreset.DEFAULT:
        return None
    algorithm = _described(precision, equation)
    if algorithm is None or not algorithm.can_be_honoured:
        raise InvalidError(
            f"the tiles cannot honour precision={precision}. They have {', '.join(_PRESETS)}, and ANY_F8 for operands "
            "that are fp8 already"
        )
    return algorithm
