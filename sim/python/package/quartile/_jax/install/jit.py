"""`jax.jit`, with the IPU as a backend and as the default."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from ...errors import NotModelledError
from ...tessellate import IpuDevice
from ..function import Function
from ..lowering import Choices
from ..lowering.jaxprs import has_tile_operations
from ..sharding.replicas import meshes_of
from ..target import is_tracing, stock_jit
from ..tracing import Plain
from . import devices
from .settings import settings

_KEPT_OPTIONS = ("static_argnums", "static_argnames", "donate_argnums")


class ForIpu(Function):
    def __init__(self, function: Callable[..., Any], device: IpuDevice | None, options: Mapping[str, Any]) -> None:
        kept: dict[str, Any] = {name: options.get(name) for name in _KEPT_OPTIONS}
        super().__init__(function, device=settings.chip.name, host=settings.host, codelets=settings.codelets, **kept)
        # The settings of `install` are not its own, so inside another function it has none.
        self._inner = None
        self._ipu = device or devices.ipus()[0]
        self._ipu_number = self._ipu.id

    def _choices_for(self, function: Plain, args: Sequence[Any]) -> Choices:
        """It runs on as many chips as its mesh has."""
        chips = max((mesh.size for mesh, _ in meshes_of(function)), default=1)
        return dataclasses.replace(super()._choices_for(function, args), chips=self._chip.checked_count(chips))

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


class _ForDefault(ForIpu):
    """A function goes to the simulator if an argument is on an IPU, or if it has tile operations. Any other is left to JAX."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        super().__init__(function, None, options)
        self._jitted = stock_jit(function, **options)

    def _is_for_ipu(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        config: Any = jax.config
        if is_tracing() or config.jax_disable_jit:
            return False
        placed = devices.first_ipu_of(self._arguments.leaves(args, kwargs))
        self._ipu = placed or devices.ipus()[0]
        self._ipu_number = self._ipu.id
        is_default = settings.default_backend == "ipu" and config.jax_default_device is None
        return placed is not None or is_default and has_tile_operations(self._trace(args, kwargs).jaxpr)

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
        return ForIpu(fun, device, options)
    if backend is None and device is None:
        return _ForDefault(fun, options)
    # The CPU is JAX's own default here, and naming it only brings a deprecation warning.
    if (backend or device.platform) == "cpu" == _stock_backend():
        return stock_jit(fun, **options)
    return stock_jit(fun, backend=backend, device=device, **options)


_stock_backend = jax.default_backend


def replace() -> None:
    vars(jax).update(jit=_jit)
