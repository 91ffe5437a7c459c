"""The casts. Both directions multiply by 2**log2_scale, and round the exact product once, to nearest even."""

from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .._tensors import FP8_DTYPES, Array, DType
from ..errors import InvalidError

Overflow = Literal["nan", "saturate"]

_SATURATES = {"nan": False, "saturate": True}
_FLOATS: dict[DType, str] = {np.dtype(name): name for name in ("float16", "float32", "float64")}
_FLOATS[np.dtype(ml_dtypes.bfloat16)] = "bfloat16"


def _spellings(name: str, dtype: DType) -> list[Any]:
    """Ours, ml_dtypes', and popxl's record of one byte."""
    return [name, dtype, dtype.name, dtype.type, np.dtype([(name, "u1")])]


_FORMATS = {spelling: name for name, dtype in FP8_DTYPES.items() for spelling in _spellings(name, dtype)}


def format_of(dtype: Any) -> str | None:
    """quartile's name for an fp8 format, or None for any other type. JAX's types carry a NumPy one."""
    return _FORMATS.get(dtype) or _FORMATS.get(getattr(dtype, "dtype", None))


def _format(dtype: Any) -> str:
    name = format_of(dtype)
    if name is None:
        raise InvalidError(f"{dtype!r} is not an fp8 format; there are {', '.join(FP8_DTYPES)}")
    return name


def saturates(overflow: str) -> bool:
    if overflow not in _SATURATES:
        raise InvalidError(f'overflow must be "nan" or "saturate", not {overflow!r}')
    return _SATURATES[overflow]


def _floats(data: ArrayLike) -> tuple[Array, str]:
    """The values as the native half takes them, and the name of their type."""
    values = np.asarray(data, order="C")
    name = _FLOATS.get(values.dtype)
    if name is None or not values.flags.aligned:
        return _floats(_widened(values))
    return values.view(np.uint16) if values.itemsize == 2 else values, name


def _widened(values: Array) -> Array:
    """No cast can tell an integer from its nearest float64: those that differ overflow every format at any scale."""
    if format_of(values.dtype):
        return decode(values)
    if values.dtype.kind not in "biuf" or values.itemsize > 8:
        raise InvalidError(f"{values.dtype} values cannot be cast to fp8")
    return values.astype(np.float64)


def encode(x: ArrayLike, format: DTypeLike, log2_scale: int = 0, overflow: Overflow = "nan") -> Array:
    """Rounds `x * 2**log2_scale` to an fp8 format, and returns an array of ml_dtypes' type for it.

    `x` may have any layout. `log2_scale` is in -32..=31. What overflows becomes NaN (infinity in `float8_e5m2`), or
    with `overflow="saturate"` the largest value of its sign.

    >>> fp8.encode([3.1, 1000], "float8_143", overflow="saturate").tolist()
    [3.0, 240.0]
    """
    name = _FORMATS.get(format) or _format(format)
    settings = name, FP8_DTYPES[name], log2_scale, overflow != "nan" and saturates(overflow)
    # Most arrays need no preparing, and to find that out here would take longer than to try.
    codes = _native.encode(x, "float32", *settings)
    if codes is None:
        values, dtype = _floats(x)
        codes = _native.encode(values, dtype, *settings)
    assert codes is not None
    return codes


def decode(codes: ArrayLike, dtype: DTypeLike = np.float32, log2_scale: int = 0) -> Array:
    """Returns `codes * 2**log2_scale` as `dtype`, so undoing an `encode` takes the opposite scale.

    Bytes do not say what format they are in. For `uint8` codes, give the format as `dtype`; the result is float32.

    >>> codes = fp8.encode([0.75, 3.1], "float8_143", log2_scale=4)
    >>> fp8.decode(codes, np.float32, log2_scale=-4).tolist()
    [0.75, 3.0]
    """
    codes = np.asarray(codes, order="C")
    own_format, given_format = format_of(codes.dtype), format_of(dtype)
    result: DType
    if given_format and (codes.dtype == np.uint8 or own_format == given_format):
        name, result = given_format, np.dtype(np.float32)
    elif given_format:
        raise InvalidError(f"the codes are {codes.dtype}, not {given_format} or uint8")
    elif own_format:
        name, result = own_format, np.dtype(dtype)
    else:
        raise InvalidError(f"the codes are {codes.dtype}, not fp8; for uint8 bytes, give their format as the dtype")
    if result not in _FLOATS:
        raise InvalidError(f"fp8 decodes to {', '.join(_FLOATS.values())}, not to {result}")
    values = np.empty(codes.shape, result)
    stored = values.view(np.uint16) if values.itemsize == 2 else values
    _native.decode(codes.view(np.uint8), name, stored, _FLOATS[result], log2_scale)
    return values


def auto_scale(x: ArrayLike, format: DTypeLike, overflow: Overflow = "nan") -> int:
    """The `log2_scale` for `encode` that gives the least squared error over the finite values of `x`.

    >>> fp8.auto_scale([1000.0, 0.3], "float8_143")
    -5
    """
    values, dtype = _floats(x)
    return _native.auto_scale(values, dtype, _format(format), saturates(overflow))
