"""Between torch's tensors and the arrays that `quartile.jit` takes and gives."""

from typing import Any

import jax
import ml_dtypes
import numpy as np
import torch

from .._tensors import converted
from ..errors import InvalidError

# NumPy has these only from ml_dtypes, so they cross as their bits.
_BY_BITS = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")


def to_array(name: str, tensor: Any) -> Any:
    """It shares the tensor's memory if it can. A tensor on the `meta` device gives only its type."""
    kind = str(tensor.dtype).removeprefix("torch.")
    if kind == "float64":
        raise InvalidError(f"{name} is float64, which the chip lacks: call `.float()` on it")
    dtype = np.dtype(getattr(ml_dtypes, kind) if kind in _BY_BITS else kind.replace("int64", "int32"))
    if tensor.is_meta:
        return jax.ShapeDtypeStruct(tensor.shape, dtype)
    if kind in _BY_BITS:
        return tensor.detach().view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy(force=True).view(dtype)
    return converted(name, tensor.numpy(force=True), dtype)


def to_tensor(array: Any) -> Any:
    """`int32` becomes `int64`, which is what torch's indices are."""
    copy = np.array(array, np.int64 if array.dtype == np.int32 else None)
    if copy.dtype.name in _BY_BITS:
        return torch.from_numpy(copy.view(f"i{copy.itemsize}")).view(getattr(torch, copy.dtype.name))
    return torch.from_numpy(copy)
