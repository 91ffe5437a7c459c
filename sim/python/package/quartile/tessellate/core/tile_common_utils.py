"""NumPy's types and Poplar's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..lib.pytessellate_ipu_core import Base64Data as Base64Data
from ..lib.pytessellate_ipu_core import IpuShapedArray as IpuShapedArray
from ..lib.pytessellate_ipu_core import IpuType as IpuType

_DTYPES: dict[IpuType, np.dtype[Any]] = {
    IpuType.BOOL: np.dtype(np.bool_),
    IpuType.CHAR: np.dtype(np.int8),
    IpuType.UNSIGNED_CHAR: np.dtype(np.uint8),
    IpuType.SHORT: np.dtype(np.int16),
    IpuType.UNSIGNED_SHORT: np.dtype(np.uint16),
    IpuType.INT: np.dtype(np.int32),
    IpuType.UNSIGNED_INT: np.dtype(np.uint32),
    IpuType.HALF: np.dtype(np.float16),
    IpuType.FLOAT: np.dtype(np.float32),
}
_IPU_TYPES = {dtype: ipu_type for ipu_type, dtype in _DTYPES.items()}


def from_numpy_dtype_to_ipu_type(v: Any) -> IpuType:
    """Poplar's type for one of NumPy's.

    >>> from_numpy_dtype_to_ipu_type(np.float16).name
    'HALF'
    """
    if isinstance(v, IpuType):
        return v
    if np.dtype(v) not in _IPU_TYPES:
        raise KeyError(f"the IPU has no type for {np.dtype(v)}")
    return _IPU_TYPES[np.dtype(v)]


def from_ipu_type_to_numpy_dtype(v: Any) -> np.dtype[Any]:
    """NumPy's type for one of Poplar's.

    >>> from_ipu_type_to_numpy_dtype(IpuType.HALF)
    dtype('float16')
    """
    return np.dtype(v) if isinstance(v, np.dtype | type) else _DTYPES[v]


def get_ipu_type_name(v: Any) -> str:
    """The type as C++ spells it.

    >>> get_ipu_type_name(np.uint16)
    'unsigned short'
    """
    ipu_type = from_numpy_dtype_to_ipu_type(v)
    return "signed char" if ipu_type is IpuType.CHAR else ipu_type.name.lower().replace("_", " ")


def make_ipu_shaped_array(shape: Sequence[int], dtype: Any) -> IpuShapedArray:
    """The shape and type of a field.

    >>> make_ipu_shaped_array((2, 3), np.float32).shape
    [2, 3]
    """
    return IpuShapedArray(list(shape), from_numpy_dtype_to_ipu_type(dtype))
