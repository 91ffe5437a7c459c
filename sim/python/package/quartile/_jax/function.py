"""`quartile.jit`."""

import functools
import os
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack, overload

import jax
from jax.ad_checkpoint import checkpoint_name

from .._callers import warn
from .._native import RandomState
from .._runner import checked_seed
from ..codelets import CodeletsLike, as_codelets
from ..errors import HostStepError, HostStepWarning, InvalidError, WideningWarning
from ..report import Report
from ..scales import Scales
from .arguments import Arguments
from .lowering import Choices, Lowered
from .lowering.dataflow import with_donations
from .lowering.inner import RESIDENT_MARK, InnerOptions
from .lowering.precision import Precision
from .nnx_scopes import with_nnx_scopes
from .planned import Planned
from .primitives import Tiles, needs_simulator_p
from .sharding.meshes import named_sharding
from .target import Chip, installed_random_states, is_tracing, stock_jit, traced_for
from .tracing import Plain, plain

Partials = Literal["float", "half"]
WeightScales = Literal["tensor", "row"]
HostPolicy = Literal["warn", "error", "allow"]

# Each is told of every call: the function, the plan, and the report of the run, or of the plan if the run failed.
observers: list[Callable[["Function", object, Report], None]] = []


def is_torch_module(function: object) -> bool:
    """It does not import torch."""
    return "torch" in sys.modules and isinstance(function, sys.modules["torch"].nn.Module)


def as_positions(argnums: int | Sequence[int] | None) -> list[int]:
    return [argnums] if isinstance(argnums, int) else list(argnums or ())


@dataclass(frozen=True)
class Call:
    """One call of a function, traced and not yet planned."""

    plain: Plain
    leaves: Sequence[Any]
    input_tiles: Sequence[Tiles | None]
    choices: Choices
    # Makes what the function returns from the plain jaxpr's outputs, and changes nothing that it was given.
    returned: Callable[[Sequence[Any]], Any]


class Function:
    """A JAX function that runs on the simulator. It is planned once for each set of shapes; see `jit`."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        device: str | None = None,
        static_argnums: int | Sequence[int] | None = None,
        static_argnames: str | Iterable[str] | None = None,
        host: HostPolicy = "warn",
        codelets: CodeletsLike = None,
        partials: Partials | None = None,
        products: Any = None,
        scales: int | Scales | None = None,
        weight_scales: WeightScales | None = None,
        resident_argnums: int | Sequence[int] = (),
        donate_argnums: int | Sequence[int] | None = None,
        rounding_seed: int | None = None,
        chips: int | None = None,
        streamed_argnums: int | Sequence[int] = (),
    ) -> None:
        if host not in ("warn", "error", "allow"):
            raise InvalidError(f'host must be "warn", "error" or "allow", not {host!r}')
        functools.update_wrapper(self, function, updated=())
        self.name: str = self._name_of(function)
        self._chip = Chip.named(device or "gc200")
        self._host = host
        precision = Precision.of(self.name, partials, products, scales, weight_scales)
        self._choices = Choices(
            self._chip.name,
            as_codelets(codelets),
            precision,
            checked_seed(rounding_seed),
            chips=self._chip.checked_count(1 if chips is None else chips),
        )
        self._inner: InnerOptions | None = InnerOptions(
            precision, device and self._chip.name, rounding_seed, chips, host == "error"
        )
        self._resident = as_positions(resident_argnums)
        self._streamed = as_positions(streamed_argnums)
        self._donated = as_positions(donate_argnums)
        self._jitted = stock_jit(
            with_nnx_scopes(function), static_argnums=static_argnums, static_argnames=static_argnames
        )
        self._arguments = Arguments(function, static_argnums, static_argnames)
        # By jaxpr, which JAX keeps and gives out again for as long as the arguments' types are the same, and
        # then by their shardings.
        self._plans: weakref.WeakKeyDictionary[Any, dict[Any, Planned]] = weakref.WeakKeyDictionary()
        self._own_random_state = RandomState()
        self._ipu_number = 0
        self.last_report: Report | None = None

    def _name_of(self, function: Callable[..., Any]) -> str:
        return getattr(getattr(function, "func", function), "__name__", type(function).__name__)

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        return self if owner is None else types.MethodType(self, owner)

    def __repr__(self) -> str:
        return f"<{self.name}, on a simulated {self._chip.name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if traced_for.get():
            return self._call_inside_another(list(args), kwargs)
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

    def _call_inside_another(self, args: list[Any], kwargs: Mapping[str, Any]) -> Any:
        if self._inner is None:
            return self._jitted(*args, **kwargs)
        if self._streamed:
            raise InvalidError(f"`{self.name}` has streamed_argnums, which only the outermost `jit` can have")
        self._arguments.leaf_indices("resident_argnums", self._resident, args)
        for position in self._resident:
            args[position] = checkpoint_name(args[position], RESIDENT_MARK)

        def marked() -> Any:
            return self._jitted(*args, **kwargs)

        marked.__name__ = self._inner.mark
        return stock_jit(marked)()

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """Plans for these arguments, and does not run. A `jax.ShapeDtypeStruct` will do for an array.

        >>> report = quartile.jit(jax.nn.softmax).report(jax.ShapeDtypeStruct((1024, 1024), np.float16))
        >>> report["verdict"]
        'fits'
        """
        return self._plan(args, kwargs).runner.report

    def save(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        """Writes `program.json` and `inputs.npz`, for the `quartile` command. The outputs are `out0`, `out1` and so on.

        >>> quartile.jit(lambda x: 2 * x).save("double", np.float32([1, 2]))
        >>> np.load("double/inputs.npz")["x"]
        array([1., 2.], dtype=float32)
        """
        planned = self._plan(args, kwargs)
        if planned.lowered.outputs_on_chip:
            choices = replace(planned.choices, returns_updates=True)
            planned = Planned(self.name, self._plain(args, kwargs), self._arguments.tiles(args, kwargs), choices)
        planned.runner.save(folder, planned.inputs(self._arguments.leaves(args, kwargs)))

    def _call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        function = self._plain(args, kwargs)
        choices = replace(self._choices_for(function, args), returns_updates=True)
        leaves, tiles = self._arguments.leaves(args, kwargs), self._arguments.tiles(args, kwargs)
        return Call(function, leaves, tiles, choices, function.boundary.output_tree.unflatten)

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

    def _shardings(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(named_sharding(getattr(leaf, "sharding", None)) for leaf in self._arguments.leaves(args, kwargs))

    def _plain(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Plain:
        return plain(self._trace(args, kwargs), self._shardings(args, kwargs))

    def _choices_for(self, function: Plain, args: Sequence[Any]) -> Choices:
        def with_data(indices: Sequence[int]) -> list[int]:
            return [index for index in indices if function.jaxpr.in_avals[index].size > 0]

        resident = with_data(self._arguments.leaf_indices("resident_argnums", self._resident, args))
        streamed = frozenset(with_data(self._arguments.leaf_indices("streamed_argnums", self._streamed, args)))
        donated = with_data(self._donated_leaves(args))
        if streamed.intersection(resident + donated):
            raise InvalidError("an argument in streamed_argnums cannot be resident or donated too")
        residents = with_donations(function.jaxpr, resident, donated) if resident or donated else {}
        return replace(self._choices, residents=residents, streamed=streamed)

    def _plan(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Planned:
        traced, shardings = self._trace(args, kwargs), self._shardings(args, kwargs)
        plans = self._plans.setdefault(traced.jaxpr, {})
        planned = plans.get(shardings)
        if planned is None:
            function = plain(traced, shardings)
            choices = self._choices_for(function, args)
            planned = Planned(self.name, function, self._arguments.tiles(args, kwargs), choices)
            self._announce(planned.lowered)
            planned.runner.warn_of_refusals()
            return plans.setdefault(shardings, planned)
        if planned.choices.residents:
            updates = planned.updates_seen(self._arguments.leaves(args, kwargs), self._donated_leaves(args))
            if updates != planned.choices.residents:
                choices = replace(planned.choices, residents=updates)
                tiles = self._arguments.tiles(args, kwargs)
                planned = plans[shardings] = Planned(self.name, plain(traced, shardings), tiles, choices)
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
    scales: int | Scales | None
    weight_scales: WeightScales
    rounding_seed: int | None
    resident_argnums: int | Sequence[int]
    donate_argnums: int | Sequence[int] | None
    chips: int
    streamed_argnums: int | Sequence[int]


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
    - `products`: "float16" or an fp8 type such as "float8_143", to which the operands of every matrix product and
      convolution are rounded. Or a mapping from globs on scopes to such types or None, in which the last match wins.
    - `scales`: what activations are multiplied by before they are rounded to fp8. None finds the largest power of two
      that fits, in each run. A whole number `s` is 2**s for all, and what `calibrate` gives has one for each. Those
      saturate. The scales of resident and constant weights are found once.
    - `weight_scales`: "tensor" (the default) or "row", which gives such a weight a scale for each output.
    - `resident_argnums`: the arguments that stay on the tiles, and are not sent while the same arrays, or the
      results that update them, are passed again. Such a result stays on the chip too, until it is read.
    - `donate_argnums`: as for `jax.jit`. Each gives its place on the tiles to a result of its type, and is deleted.
    - `chips`: a power of two. It must be the size of the function's mesh. With no mesh, it is spread by its layers.
    - `streamed_argnums`: the arguments that live in the machine's DRAM, and are read as they are needed. They may be
      memory-mapped files.
    - `rounding_seed`: rounds float16 results stochastically, as the chip can, with draws that go on from call to call.

    >>> double = quartile.jit(lambda x: 2 * x, device="c600")
    >>> double(np.float32([1, 2])).tolist()
    [2.0, 4.0]
    >>> double.last_report["verdict"]
    'fits'
    """
    if function is None:
        return functools.partial(jit, **options)
    if is_torch_module(function):
        from .._torch import ModuleFunction

        return ModuleFunction(function, **options)
    return Function(function, **options)
