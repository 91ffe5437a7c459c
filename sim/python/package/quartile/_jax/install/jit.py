"""`jax.jit` and `jax.pmap`, with the IPU as a backend and as the default."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from ...errors import NotModelledError
from ...tessellate import IpuDevice
from ..function import Function
from ..lowering.jaxprs import has_tile_operations
from ..target import is_tracing, stock_jit
from . import devices
from .settings import settings

_STATIC = ("static_argnums", "static_argnames")


class _ForIpu(Function):
    def __init__(self, function: Callable[..., Any], device: IpuDevice | None, options: Mapping[str, Any]) -> None:
        static: dict[str, Any] = {name: options.get(name) for name in _STATIC}
        super().__init__(function, device=settings.chip.name, host=settings.host, codelets=settings.codelets, **static)
        # The settings of `install` are not its own, so inside another function it has none.
        self._inner = None
        self._ipu = device or devices.ipus()[0]
        self._ipu_number = self._ipu.id

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        results = super().__call__(*args, **kwargs)
        return results if is_tracing() else devices.place(results, self._ipu)

    def __getattr__(self, name: str) -> Any:
        """The rest of JAX's own interface."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._jitted, name)

    def lower(self, *args: Any, **kwargs: Any) -> Any:
        raise NotModelledError(
            "`lower` is not modelled, as XLA has no IPU; `report` plans a function without running it"
        )


class _ForDefault(_ForIpu):
    """Only a function with tile operations goes to the simulator. Any other is left to JAX, as it was."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        super().__init__(function, None, options)
        self._jitted = stock_jit(function, **options)

    def _is_for_ipu(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        config: Any = jax.config
        if is_tracing() or config.jax_disable_jit:
            return False
        is_default = settings.default_backend == "ipu" and config.jax_default_device is None
        if not is_default and not any(map(devices.ipu_of, self._arguments.leaves(args, kwargs))):
            return False
        return has_tile_operations(self._trace(args, kwargs).jaxpr)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs) if self._is_for_ipu(args, kwargs) else self._jitted(*args, **kwargs)

    def lower(self, *args: Any, **kwargs: Any) -> Any:
        return super().lower() if self._is_for_ipu(args, kwargs) else self._jitted.lower(*args, **kwargs)


def _jit(
    fun: Callable[..., Any] | None = None, *, backend: str | None = None, device: Any = None, **options: Any
) -> Any:
    if fun is None:
        return functools.partial(_jit, backend=backend, device=device, **options)
    if backend == "ipu" or isinstance(device, IpuDevice):
        return _ForIpu(fun, device, options)
    if backend is None and device is None:
        return _ForDefault(fun, options)
    # The CPU is JAX's own default here, and naming it only brings a deprecation warning.
    if (backend or device.platform) == "cpu" == _stock_backend():
        return stock_jit(fun, **options)
    return stock_jit(fun, backend=backend, device=device, **options)


_stock_backend = jax.default_backend
_stock_pmap = jax.pmap


def _pmap(fun: Callable[..., Any], axis_name: Any = None, *, backend: str | None = None, **options: Any) -> Any:
    named = [device.platform for device in options.get("devices") or ()]
    if (backend or next(iter(named), settings.default_backend)) != "ipu":
        return _stock_pmap(fun, axis_name, backend=backend, **options)
    for name in options.keys() - {"devices", "donate_argnums"}:
        raise NotModelledError(f"`pmap` with `{name}` is not modelled")
    on_one_chip = _jit(fun, backend="ipu")

    @functools.wraps(fun)
    def mapped(*args: Any, **kwargs: Any) -> Any:
        chips = {len(leaf) for leaf in jax.tree_util.tree_leaves((args, kwargs))}
        if chips != {1}:
            raise NotModelledError(f"`pmap` over {max(chips, default=0)} chips is not modelled: quartile simulates one")
        args, kwargs = jax.tree_util.tree_map(lambda leaf: leaf[0], (args, kwargs))
        return jax.tree_util.tree_map(lambda leaf: leaf[None], on_one_chip(*args, **kwargs))

    return mapped


def replace() -> None:
    vars(jax).update(jit=_jit, pmap=_pmap)
