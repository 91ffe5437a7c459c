"""Exact casts to and from 8-bit floats, on NumPy arrays. popxl's host functions are here under their own names."""

from ._casts import auto_scale, decode, encode
from ._popxl import (
    downcast_np_dtypes,
    float8_143,
    float8_152,
    float16,
    float32,
    float64,
    host_fp8_mse_scale,
    host_pow2scale_cast_from_fp8,
    host_pow2scale_cast_to_fp8,
    np_dtype_float8_143,
    np_dtype_float8_152,
    to_numpy,
)

__all__ = [
    "auto_scale",
    "decode",
    "downcast_np_dtypes",
    "encode",
    "float8_143",
    "float8_152",
    "float16",
    "float32",
    "float64",
    "host_fp8_mse_scale",
    "host_pow2scale_cast_from_fp8",
    "host_pow2scale_cast_to_fp8",
    "np_dtype_float8_143",
    "np_dtype_float8_152",
    "to_numpy",
]
