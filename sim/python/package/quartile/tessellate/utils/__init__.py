"""Devices, type aliases and search paths."""

from .env import env_cpath_append, env_path_append
from .ipu_device import IpuDevice, IpuTargetType, is_ipu_model
from .typing import ArrayLike, DType, DTypeLike, NDArray, Shape

__all__ = [
    "ArrayLike",
    "DType",
    "DTypeLike",
    "IpuDevice",
    "IpuTargetType",
    "NDArray",
    "Shape",
    "env_cpath_append",
    "env_path_append",
    "is_ipu_model",
]
