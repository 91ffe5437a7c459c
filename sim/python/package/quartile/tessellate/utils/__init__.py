"""Devices, type aliases and search paths."""

import enum
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from jax.typing import ArrayLike as ArrayLike
from numpy.typing import DTypeLike as DTypeLike
from numpy.typing import NDArray as NDArray

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = Sequence[int]


class IpuTargetType(enum.Enum):
    IPU = enum.auto()
    IPU_MODEL = enum.auto()


@dataclass(frozen=True)
class IpuDevice:
    """A simulated chip, as `jax.devices("ipu")` lists it. Scripts expect a model to count no cycles, so it is `IPU`."""

    id: int
    device_kind: str
    version: str
    num_tiles: int
    bytes_per_tile: int
    tile_clock_frequency: float
    num_worker_contexts: int = 6
    platform: str = "ipu"
    process_index: int = 0
    target_type: IpuTargetType = IpuTargetType.IPU

    @property
    def is_ipu_model(self) -> bool:
        return self.target_type is IpuTargetType.IPU_MODEL

    def __call__(self) -> "IpuDevice":
        """An array's `device` used to be a method."""
        return self


def is_ipu_model(device: Any) -> bool:
    return isinstance(device, IpuDevice) and device.is_ipu_model


def _append(variable: str, path: str | os.PathLike[str]) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [os.environ.get(variable), os.fspath(path)]))


def env_cpath_append(path: str | os.PathLike[str]) -> None:
    _append("CPATH", path)


def env_path_append(path: str | os.PathLike[str]) -> None:
    _append("PATH", path)
