"""`quartile.jit`."""

import contextlib
import functools
import os
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack, overload

import jax
import numpy as np

from .._callers import warn
from .._native import RandomState
from .._runner import checked_seed
from .._tensors import FP8_DTYPES, NAMES
from ..codelets import CodeletsLike, as_codelets
from ..errors import HostStepError, HostStepWarning, InvalidError, WideningWarning
from ..report import Report
from .arguments import Arguments
from .lowering import Choices, Lowered
from .lowering.dataflow import with_donations
from .nnx_scopes import with_nnx_scopes
from .planned import Planned
from .primitives import needs_simulator_p
from .target import Chip, installed_random_states, is_tracing, stock_jit, traced_for
from .tracing import plain

Partials = Literal["float", "half"]
HostPolicy = Literal["warn", "error", "allow"]

# Each is told of every call: the function, the plan, and the report of the run, or of the plan if the run failed.
observers: list[Callable[["Function", object, Report], None]] = []


def _product_type(products: Any) -> str | None:
    """It may be given by our name, by NumPy's, or as a dtype."""
    allowed = ["float16", *FP8_DTYPES]
    if products is None or isinstance(products, str) and products in allowed:
        return products
    with contextlib.suppress(TypeError):
        if NAMES.get(np.dtype(products)) in allowed:
            return NAMES[np.dtype(products)]
    raise InvalidError(f"products must be None or one of {', '.join(allowed)}, not {products!r}")


def is_torch_module(function: object) -> bool:
    """It does not import torch."""
    return "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module)


def as_positions(argnums: int | Sequence[int] | None) -> list[int]:
    return [argnums] if isinstance(argnums, int) else list(argnums or ())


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
        partials: Partials = "float",
        products: Any = None,
        resident_argnums: int | Sequence[int] = (),
        donate_argnums: int | Sequence[int] | None = None,
        rounding_seed: int | None = None,
    ) -> None:
        if partials not in ("float", "half"):
            raise InvalidError(f'partials must be "float" or "half", not {partials!r}')
        if host not in ("warn", "error", "allow"):
            raise InvalidError(f'host must be "warn", "error" or "allow", not {host!r}')
        functools.update_wrapper(self, function, updated=())
        self.name: str = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self._chip = Chip.named(device)
        self._host = host
        self._choices = Choices(
            self._chip.name,
            as_codelets(codelets),
            partials == "half",
            _product_type(products),
            checked_seed(rounding_seed),
        )
        self._resident = as_positions(resident_argnums)
        self._donated = as_positions(donate_argnums)
        self._jitted = stock_jit(
            with_nnx_scopes(function), static_argnums=static_argnums, static_argnames=static_argnames
        )
        self._arguments = Arguments(function, static_argnums, static_argnames)
        # By jaxpr, which JAX keeps and gives out again for as long as the arguments' types are the same.
        self._plans: weakref.WeakKeyDictionary[Any, Planned] = weakref.WeakKeyDictionary()
        self._own_random_state = RandomState()
        self._ipu_number = 0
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
            leaves = self._arguments.leaves(args, kwargs)
            results, report = planned.run(leaves, self._random_state())
        finally:
            self.last_report = report
            for observer in observers:
                observer(self, planned.lowered, report)
        for index in self._donated_leaves(args):
            if planned.choices.residents.get(index) is not None and isinstance(leaves[index], jax.Array):
                leaves[index].delete()
        return results

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """Plans for these arguments, and does not run. A `jax.ShapeDtypeStruct` will do for an array."""
        return self._plan(args, kwargs).runner.report

    def save(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        """Writes `program.json` and `inputs.npz`, for the `quartile` command. The outputs are `out0`, `out1` and so on."""
        planned = self._plan(args, kwargs)
        if planned.lowered.outputs_on_chip:
            choices = replace(planned.choices, returns_updates=True)
            planned = Planned(self.name, plain(self._trace(args, kwargs)), self._arguments.tiles(args, kwargs), choices)
        planned.runner.save(folder, planned.inputs(self._arguments.leaves(args, kwargs)))

    def _random_state(self) -> RandomState:
        installed = installed_random_states.get(self._chip)
        return self._own_random_state if installed is None else installed[self._ipu_number]

    def _trace(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        token = traced_for.set(self._chip)
        try:
            return self._jitted.trace(*args, **kwargs)
        finally:
            traced_for.reset(token)

    def _donated_leaves(self, args: Sequence[Any]) -> list[int]:
        by_position = [position for position in self._donated if position < len(args)]
        return self._arguments.leaf_indices("donate_argnums", by_position, args) if by_position else []

    def _residents(self, jaxpr: Any, args: Sequence[Any]) -> dict[int, int | None]:
        asked_for = self._arguments.leaf_indices("resident_argnums", self._resident, args)
        residents, donated = (
            [index for index in indices if jaxpr.in_avals[index].size > 0]
            for indices in (asked_for, self._donated_leaves(args))
        )
        return with_donations(jaxpr, residents, donated) if residents or donated else {}

    def _plan(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Planned:
        traced = self._trace(args, kwargs)
        planned = self._plans.get(traced.jaxpr)
        if planned is None:
            function = plain(traced)
            choices = replace(self._choices, residents=self._residents(function.jaxpr, args))
            planned = Planned(self.name, function, self._arguments.tiles(args, kwargs), choices)
            self._announce(planned.lowered)
            planned.runner.warn_of_refusals()
            return self._plans.setdefault(traced.jaxpr, planned)
        if planned.choices.residents:
            updates = planned.updates_seen(self._arguments.leaves(args, kwargs), self._donated_leaves(args))
            if updates != planned.choices.residents:
                choices = replace(planned.choices, residents=updates)
                planned = self._plans[traced.jaxpr] = Planned(
                    self.name, plain(traced), self._arguments.tiles(args, kwargs), choices
                )
        return planned

    def _announce(self, lowered: Lowered) -> None:
        if lowered.widened_at is not None:
            message = f"`{self.name}` has bfloat16{lowered.widened_at}, which the chip lacks"
            warn(f"{message}. It is held as float32, and rounded after each operation, at that cost", WideningWarning)
        host_operations = lowered.host_operations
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
    partials: Partials
    products: Any
    rounding_seed: int | None
    resident_argnums: int | Sequence[int]
    donate_argnums: int | Sequence[int] | None


@overload
def jit(function: Callable[..., Any], /, **options: Unpack[Options]) -> Function: ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Makes a JAX function or a PyTorch module run on the simulator. It also works as a decorator.

    - `device`: "gc200" (the default), "gc2", "bow" or "c600".
    - `static_argnums`, `static_argnames`: as for `jax.jit`.
    - `host`: what an operation with no form on the tiles brings. "warn" (the default) runs it on the host with a
      `HostStepWarning`, "allow" does so with none, and "error" raises `HostStepError`.
    - `codelets`: the folders whose C++ vertices may be compiled, or a `Codelets` with further options.
    - `partials`: "float" (the default) or "half", the type in which products of float16 or fp8 are summed.
    - `products`: "float16" or an fp8 type such as "float8_143", to which the operands of every matrix product are
      rounded. For fp8, each is first scaled by a power of two that is found on the tiles.
    - `resident_argnums`: the arguments that stay on the tiles, and are not sent while the same arrays, or the
      results that update them, are passed again. Such a result stays on the chip too, until it is read.
    - `donate_argnums`: as for `jax.jit`. Each gives its place on the tiles to a result of its type, and is deleted.
    - `rounding_seed`: rounds float16 results stochastically, as the chip can, with draws that go on from call to call.
    """
    if function is None:
        return functools.partial(jit, **options)
    if is_torch_module(function):
        from .._torch import ModuleFunction

        return ModuleFunction(function, **options)
    return Function(function, **options)
