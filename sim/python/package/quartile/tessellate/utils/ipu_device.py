"""The IPU as a device."""

import enum
from dataclasses import dataclass
from typing import Any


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
    """Whether a device is an IPU that counts no cycles, which a simulated chip never is.

    >>> is_ipu_model(jax.devices()[0])
    False
    """
    return isinstance(device, IpuDevice) and device.is_ipu_model
