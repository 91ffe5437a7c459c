"""`jax.pmap` over IPUs, as a `shard_map` on a mesh that needs no devices."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.api_util import flatten_axes
from jax.sharding import AbstractMesh, AxisType, PartitionSpec

from ...errors import InvalidError, NotModelledError
from . import devices
from .jit import ForIpu
from .settings import settings

_stock_pmap = jax.pmap


@dataclass(frozen=True)
class _Axis:
    """The axis that is mapped over, and where it is in the arguments and the results."""

    name: Any
    in_axes: Any
    out_axes: Any
    size: int | None
    # The number of devices, if the user named them.
    devices: int | None

    def checked_size(self, leaves: Sequence[Any], axes: Sequence[int | None]) -> int:
        sizes = set() if self.size is None else {self.size}
        for leaf, axis in zip(leaves, axes, strict=True):
            if axis is not None:
                if not -jnp.ndim(leaf) <= axis < jnp.ndim(leaf):
                    raise InvalidError(f"`pmap` is to map axis {axis} of an argument of shape {jnp.shape(leaf)}")
                sizes.add(jnp.shape(leaf)[axis])
        if len(sizes) != 1:
            raise InvalidError(f"the axes that `pmap` maps over must have one length, but they have {sorted(sizes)}")
        [size], available = sizes, len(devices.ipus())
        if self.devices not in (None, size):
            raise InvalidError(f"`pmap` was given {self.devices} devices, but maps over an axis of {size}")
        if size > available:
            raise InvalidError(f"`pmap` over {size} needs as many IPUs, but jax_ipu_device_count gives {available}")
        return settings.chip.checked_count(size)


def _mapped(function: Callable[..., Any], axis: _Axis, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if jax.sharding.get_abstract_mesh().manual_axes:
        raise NotModelledError("a `pmap` inside another is not modelled; use `shard_map` on a mesh of two axes")
    tree: Any
    leaves, tree = jax.tree.flatten((tuple(args), kwargs))
    in_axes = tuple(axis.in_axes) if isinstance(axis.in_axes, list) else axis.in_axes
    axes = flatten_axes("pmap in_axes", tree, (in_axes, 0))
    mesh = AbstractMesh((axis.checked_size(leaves, axes),), (axis.name,), axis_types=(AxisType.Auto,))
    split, shared = PartitionSpec(axis.name), PartitionSpec()
    out_tree: Any = None
    out_axes: list[int | None] = []

    def on_one_chip(*parts: Any) -> tuple[dict[int, Any], dict[int, Any]]:
        nonlocal out_tree, out_axes
        args, kwargs = tree.unflatten(part if at is None else part[0] for part, at in zip(parts, axes, strict=True))
        results, out_tree = jax.tree.flatten(function(*args, **kwargs))
        out_axes = flatten_axes("pmap out_axes", out_tree, axis.out_axes)
        own = {index: jnp.expand_dims(x, 0) for index, x in enumerate(results) if out_axes[index] is not None}
        return own, {index: x for index, x in enumerate(results) if index not in own}

    in_specs = tuple(shared if at is None else split for at in axes)
    on_all = jax.shard_map(on_one_chip, mesh=mesh, in_specs=in_specs, out_specs=(split, shared), check_vma=False)
    own, common = on_all(*(x if at is None else jnp.moveaxis(x, at, 0) for x, at in zip(leaves, axes, strict=True)))
    return out_tree.unflatten(
        common[index] if at is None else jnp.moveaxis(own[index], 0, at) for index, at in enumerate(out_axes)
    )


def _as_tuple(argnums: int | Iterable[int]) -> tuple[int, ...]:
    return (argnums,) if isinstance(argnums, int) else tuple(argnums)


def _pmap(
    fun: Callable[..., Any],
    axis_name: Hashable | None = None,
    *,
    in_axes: Any = 0,
    out_axes: Any = 0,
    static_broadcasted_argnums: int | Iterable[int] = (),
    devices: Sequence[Any] | None = None,
    backend: str | None = None,
    axis_size: int | None = None,
    donate_argnums: int | Iterable[int] = (),
) -> Any:
    static, donated = _as_tuple(static_broadcasted_argnums), _as_tuple(donate_argnums)
    if (backend or (devices[0].platform if devices else settings.default_backend)) != "ipu":
        return _stock_pmap(
            fun,
            axis_name,
            in_axes=in_axes,
            out_axes=out_axes,
            static_broadcasted_argnums=static,
            devices=devices,
            backend=backend,
            axis_size=axis_size,
            donate_argnums=donated,
        )

    @functools.wraps(fun)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        if any(position >= len(args) for position in static):
            raise InvalidError(
                f"`pmap` has static_broadcasted_argnums={static}, but only {len(args)} arguments by position"
            )
        dynamic = [position for position in range(len(args)) if position not in static]

        def with_static(*given: Any, **kwargs: Any) -> Any:
            by_position = dict(enumerate(args)) | dict(zip(dynamic, given, strict=True))
            return fun(*by_position.values(), **kwargs)

        is_for_each = isinstance(in_axes, tuple | list) and len(in_axes) == len(args)
        axes = tuple(in_axes[position] for position in dynamic) if is_for_each else in_axes
        axis = _Axis(
            "chips of pmap" if axis_name is None else axis_name,
            axes,
            out_axes,
            axis_size,
            devices and len(devices) or None,
        )
        return _mapped(with_static, axis, [args[position] for position in dynamic], kwargs)

    return ForIpu(mapped, devices[0] if devices else None, {"static_argnums": static, "donate_argnums": donated})


def _device_put_sharded(shards: Sequence[Any], targets: Sequence[Any]) -> Any:
    if len(shards) != len(targets) or not shards:
        raise InvalidError(f"there are {len(shards)} shards for {len(targets)} devices")
    return jax.device_put(jax.tree.map(lambda *parts: jnp.stack(parts), *shards), targets[0])


def replace() -> None:
    vars(jax).update(
        pmap=_pmap,
        device_put_sharded=lambda shards, devices: _device_put_sharded(shards, devices),
        device_put_replicated=lambda x, devices: _device_put_sharded([x] * len(devices), devices),
    )
