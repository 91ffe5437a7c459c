"""popxl's host functions. Where those give records of one byte, these give ml_dtypes' arrays, and take either."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._tensors import FP8_DTYPES, Array, DType
from ..errors import InvalidError
from ._casts import auto_scale, decode, encode, format_of

float8_143 = np_dtype_float8_143 = FP8_DTYPES["float8_143"]
float8_152 = np_dtype_float8_152 = FP8_DTYPES["float8_152"]
float16 = np.dtype(np.float16)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)

downcast_np_dtypes: dict[DType, DType] = {
    np.dtype(np.int64): np.dtype(np.int32),
    np.dtype(np.uint64): np.dtype(np.uint32),
    float64: float32,
}


def host_pow2scale_cast_to_fp8(
    src: ArrayLike, dtype: DTypeLike, log2_scale: int = 0, nan_on_overflow: bool = True
) -> Array:
    """`src * 2**log2_scale`, rounded to fp8.

    >>> fp8.host_pow2scale_cast_to_fp8(np.float32([3.1]), "float8_143", 2).tolist()
    [12.0]
    """
    return encode(src, dtype, log2_scale, "nan" if nan_on_overflow else "saturate")


def host_pow2scale_cast_from_fp8(src: ArrayLike, dtype: DTypeLike, log2_scale: int = 0) -> Array:
    """An fp8 array times `2**log2_scale`, as `dtype`.

    >>> fp8.host_pow2scale_cast_from_fp8(fp8.encode([3.0], "float8_143"), np.float32, 2).tolist()
    [12.0]
    """
    return decode(src, dtype, log2_scale)


def host_fp8_mse_scale(src: ArrayLike, dtype: DTypeLike) -> tuple[float, int]:
    """The least mean squared error over the finite values, and the scale that gives it. popxl only estimates both.

    >>> error, scale = fp8.host_fp8_mse_scale(np.float32([480, 1]), "float8_143")
    >>> float(error)
    0.0
    """
    scale = auto_scale(src, dtype)
    values = np.asarray(src).astype(np.float64)
    values = values[np.isfinite(values)]
    errors = decode(encode(values, dtype, scale), np.float64, -scale) - values
    return float(np.mean(errors**2)) if errors.size else 0.0, scale


def to_numpy(
    x: Any,
    dtype: DTypeLike | None = None,
    downcast: bool = True,
    copy: bool = True,
    log2_scale: int | None = None,
    nan_on_overflow: bool | None = None,
) -> Array:
    """An array, a PyTorch tensor, a list or a number, as a NumPy array.

    With no `dtype`, `downcast` narrows 64-bit types to 32 bits. The last two arguments are for casts to fp8.

    >>> fp8.to_numpy([1.5, 2.5])
    array([1.5, 2.5], dtype=float32)
    """
    array = np.asarray(x.detach() if hasattr(x, "detach") else x)
    if dtype is None:
        dtype = downcast_np_dtypes.get(array.dtype, array.dtype) if downcast else array.dtype
    source_format, format = format_of(array.dtype), format_of(dtype)
    if format and format != source_format:
        return host_pow2scale_cast_to_fp8(array, format, log2_scale or 0, nan_on_overflow is not False)
    if log2_scale or nan_on_overflow is not None:
        raise InvalidError("`log2_scale` and `nan_on_overflow` are only for a cast to fp8")
    if source_format:
        array = array.view(FP8_DTYPES[source_format])
    result = array.astype(FP8_DTYPES[format] if format else dtype, copy=copy)
    if array.dtype.kind in "iu" and result.dtype.kind in "iu" and not np.array_equal(result, array):
        raise InvalidError(f"{result.dtype} cannot hold these {array.dtype} values")
    return result
