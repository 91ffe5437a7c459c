"""The IPU among JAX's devices. Its arrays are ordinary ones on the CPU, which are remembered to be the IPU's."""

import weakref
from typing import Any

import jax

from ...tessellate import IpuDevice
from .settings import settings

_VERSIONS = {"gc2": "ipu1", "c600": "ipu21"}

_copy = jax.numpy.array

# By the identity of the array, as arrays cannot be hashed.
_placed: dict[int, IpuDevice] = {}


def ipus() -> list[IpuDevice]:
    """A script that asks for a small model is told of that many tiles, but may use them all."""
    chip, flags = settings.chip, settings.flags
    tiles = flags["jax_ipu_use_model"] and flags["jax_ipu_model_num_tiles"] or chip.tiles
    visible = str(flags["jax_ipu_visible_devices"] or "").split(",")
    count = max(flags["jax_ipu_device_count"] or len(visible), 1)
    version = _VERSIONS.get(chip.name, "ipu2")
    return [IpuDevice(id, chip.name, version, tiles, chip.tile_bytes, chip.clock_hz) for id in range(count)]


def place(tree: Any, device: IpuDevice) -> Any:
    for array in filter(lambda leaf: isinstance(leaf, jax.Array), jax.tree_util.tree_leaves(tree)):
        _placed[id(array)] = device
        weakref.finalize(array, _placed.pop, id(array), None)
    return tree


def ipu_of(array: Any) -> IpuDevice | None:
    return _placed.get(id(array))


def first_ipu_of(tree: Any) -> IpuDevice | None:
    return next(filter(None, map(ipu_of, jax.tree_util.tree_leaves(tree))), None) if _placed else None


def replace() -> None:
    _replace_lists()
    _replace_placement()


def _replace_lists() -> None:
    stock_devices = jax.devices

    def devices(backend: str | None = None) -> list[Any]:
        backend = backend or settings.default_backend
        return ipus() if backend == "ipu" else stock_devices(backend)

    def local_devices(process_index: int | None = None, backend: str | None = None) -> list[Any]:
        return devices(backend)

    def count(backend: str | None = None) -> int:
        return len(devices(backend))

    vars(jax).update(devices=devices, local_devices=local_devices, device_count=count, local_device_count=count)
    vars(jax).update(default_backend=lambda: settings.default_backend)


def _replace_placement() -> None:
    stock_put, stock_default = jax.device_put, jax.default_device

    def device_put(x: Any, device: Any = None, **options: Any) -> Any:
        if not isinstance(device, IpuDevice):
            moved = stock_put(x, device, **options)
            # JAX gives back the very array if that seems to be there already.
            return (
                moved
                if device is None
                else jax.tree_util.tree_map(lambda array: _copy(array) if ipu_of(array) else array, moved)
            )
        return place(jax.tree_util.tree_map(_copy, x), device)

    def default_device(device: Any) -> Any:
        return stock_default(None if isinstance(device, IpuDevice) or device == "ipu" else device)

    vars(jax).update(device_put=device_put, default_device=default_device)

    # `device` used to be a method, so what it gives must answer a call.
    example = stock_put(0)
    array_type: Any = type(example)
    device_type: Any = type(example.device)
    stock_device = array_type.device.fget
    array_type.device = property(lambda array: ipu_of(array) or stock_device(array))
    device_type.__call__ = lambda device: device
