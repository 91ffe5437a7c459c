"""`quartile.jit`."""

import functools
import os
import types
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import jax

from .._callers import warn
from .._runner import Runner
from .._tensors import Array, pack
from ..codelets import CodeletsLike, as_codelets
from ..errors import HostStepError, HostStepWarning, InvalidError
from ..report import Report
from .arguments import Arguments
from .lowering import Lowered, lower
from .lowering.carriers import from_carrier, to_carrier
from .primitives import needs_simulator_p
from .target import Chip, is_tracing, stock_jit, traced_for

HostPolicy = Literal["warn", "error", "allow"]

# Each is told of every call: the function, the plan, and the report of the run, or of the plan if the run failed.
observers: list[Callable[["Function", object, Report], None]] = []

# Several times as quick as `jax.device_put`.
_as_jax_arrays = stock_jit(lambda arrays: arrays, donate_argnums=0)


class _Planned:
    """A function's program for one set of shapes."""

    def __init__(self, traced: Any, lowered: Lowered, chip: Chip) -> None:
        self.lowered = lowered
        self.runner = Runner(lowered.program, chip.name, lowered.callbacks, lowered.is_steady)
        self._input_avals = traced.jaxpr.in_avals
        self._output_avals = traced.jaxpr.out_avals
        self._output_tree = traced.out_tree

    def inputs(self, leaves: Sequence[Any]) -> Iterable[tuple[str, Array]]:
        return zip(self.lowered.input_names, map(to_carrier, leaves, self._input_avals), strict=True)

    def run(self, leaves: Sequence[Any]) -> tuple[Any, Report]:
        outputs, report = self.runner.run(self.inputs(leaves))
        arrays = _as_jax_arrays(list(map(from_carrier, outputs, self._output_avals)))
        return self._output_tree.unflatten(arrays), report


class Function:
    """A JAX function that runs on the simulator. It is planned once for each set of shapes; see `jit`."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        device: str = "gc200",
        static_argnums: int | Sequence[int] | None = None,
        static_argnames: str | Iterable[str] | None = None,
        host: HostPolicy = "warn",
        codelets: CodeletsLike = None,
    ) -> None:
        if host not in ("warn", "error", "allow"):
            raise InvalidError(f'host must be "warn", "error" or "allow", not {host!r}')
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self._chip = Chip.named(device)
        self._host = host
        self._codelets = as_codelets(codelets)
        self._jitted = stock_jit(function, static_argnums=static_argnums, static_argnames=static_argnames)
        self._arguments = Arguments(function, static_argnums, static_argnames)
        # By jaxpr, which JAX keeps and gives out again for as long as the arguments' types are the same.
        self._plans: weakref.WeakKeyDictionary[Any, _Planned] = weakref.WeakKeyDictionary()
        self.last_report: Report | None = None

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __repr__(self) -> str:
        return f"<{self.name}, on a simulated {self._chip.name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if traced_for.get():
            return self._jitted(*args, **kwargs)
        if is_tracing():
            needs_simulator_p.bind(*self._arguments.leaves(args, kwargs), name=self.name)
            leaves, tree = jax.tree_util.tree_flatten(self._jitted(*args, **kwargs))
            return jax.tree_util.tree_unflatten(tree, needs_simulator_p.bind(*leaves, name=self.name))
        planned = self._plan(args, kwargs)
        report = planned.runner.report
        try:
            results, report = planned.run(self._arguments.leaves(args, kwargs))
        finally:
            self.last_report = report
            for observer in observers:
                observer(self, planned.lowered, report)
        return results

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """Plans for these arguments, and does not run. A `jax.ShapeDtypeStruct` will do for an array."""
        return self._plan(args, kwargs).runner.report

    def save(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        """Writes `program.json` and `inputs.npz`, for the `quartile` command. The outputs are `out0`, `out1` and so on."""
        planned = self._plan(args, kwargs)
        inputs = [(name, pack(array)) for name, array in planned.inputs(self._arguments.leaves(args, kwargs))]
        planned.lowered.program.save(folder, inputs)

    def _trace(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        token = traced_for.set(self._chip)
        try:
            return self._jitted.trace(*args, **kwargs)
        finally:
            traced_for.reset(token)

    def _plan(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _Planned:
        traced = self._trace(args, kwargs)
        planned = self._plans.get(traced.jaxpr)
        if planned is None:
            lowered = lower(traced.jaxpr, self._arguments.tiles(args, kwargs), self._codelets)
            self._announce(lowered.host_operations)
            planned = self._plans.setdefault(traced.jaxpr, _Planned(traced, lowered, self._chip))
        return planned

    def _announce(self, host_operations: Sequence[str]) -> None:
        if not host_operations or self._host == "allow":
            return
        listed = "".join(f"\n  {operation}" for operation in host_operations)
        message = f"`{self.name}` has operations with no form on the tiles"
        if self._host == "error":
            raise HostStepError(f'{message}, which host="error" refuses:{listed}')
        warn(f"{message}. They run on the host, and take no tile memory or cycles:{listed}", HostStepWarning)


class Options(TypedDict, total=False):
    device: str
    static_argnums: int | Sequence[int] | None
    static_argnames: str | Iterable[str] | None
    host: HostPolicy
    codelets: CodeletsLike


@overload
def jit(function: Callable[..., Any], /, **options: Unpack[Options]) -> Function: ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Makes a JAX function run on the simulator. It also works as a decorator, with or without options.

    - `device`: "gc200" (the default), "gc2", "bow" or "c600".
    - `static_argnums`, `static_argnames`: as for `jax.jit`.
    - `host`: what an operation with no form on the tiles brings. "warn" (the default) runs it on the host with a
      `HostStepWarning`, "allow" does so with none, and "error" raises `HostStepError`.
    - `codelets`: the folders whose C++ vertices may be compiled, or a `Codelets` with further options.
    """
    return functools.partial(Function, **options) if function is None else Function(function, **options)
