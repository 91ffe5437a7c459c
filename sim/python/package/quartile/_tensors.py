"""NumPy's types and arrays, in the form that the native half takes and gives."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .errors import InvalidError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Type: TypeAlias = tuple[str, Sequence[int]]
Packed: TypeAlias = tuple[Type, NDArray[np.uint8]]

FP8_DTYPES: dict[str, DType] = {
    "float8_143": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "float8_152": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "float8_e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "float8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
}
_PLAIN = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", "float32")

# The types that a tile can hold.
DTYPES: dict[str, DType] = {name: np.dtype(name) for name in _PLAIN} | FP8_DTYPES
NAMES: dict[DType, str] = {dtype: name for name, dtype in DTYPES.items()}


def type_of(array: Any) -> Type:
    """That of anything with a `dtype` and a `shape`."""
    if array.dtype not in NAMES:
        raise InvalidError(f"{array.dtype} is not a type that a tile can hold")
    return NAMES[array.dtype], array.shape


def pack(array: Array) -> Packed:
    """Copies the data only if it is not in C order."""
    return type_of(array), array.ravel().view(np.uint8)


def unpack(packed: Packed) -> Array:
    (name, shape), data = packed
    return data.view(DTYPES[name]).reshape(shape)


def narrowed(array: Array) -> Array:
    """NumPy makes 64-bit results of Python's numbers, which a tile cannot hold."""
    if array.dtype.kind not in "fiu" or array.dtype.itemsize != 8:
        return array
    return converted("a result", array, np.dtype(f"{array.dtype.kind}4"))


def converted(name: str, given: Array, dtype: DType) -> Array:
    """Floats may be rounded to a float type. Any other conversion must keep every value."""
    if given.dtype == dtype:
        return given
    if given.dtype.kind not in "biuf":
        raise InvalidError(f"{name}: expected {dtype}, found {given.dtype}")
    with np.errstate(invalid="ignore", over="ignore"):
        result = given.astype(dtype)
    if dtype.kind == "f":
        is_kept = np.array_equal(np.isfinite(result), np.isfinite(given))
    else:
        is_kept = np.array_equal(result, given)
    if not is_kept:
        raise InvalidError(f"{name} is {dtype}, which cannot hold these {given.dtype} values")
    return result
