"""Operations outside any jit. One on an array that is on an IPU runs there, and its results stay there."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxprs_in_params

from ...tessellate import IpuDevice
from ..lowering import views
from ..lowering.jaxprs import opened
from ..primitives import TILE_PRIMITIVES
from ..target import is_tracing
from . import devices
from .jit import ForIpu

_OPERATORS = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor".split()
_METHODS = [f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")]
_METHODS += [f"__{name}__" for name in "abs eq ge getitem gt invert le lt ne neg".split()]
_METHODS += "all any argmax argmin argsort astype clip copy cumprod cumsum dot flatten max mean min prod ravel".split()
_METHODS += "repeat reshape round sort squeeze std sum swapaxes take trace transpose var".split()
_INDEXED_UPDATES = "add divide get max min multiply power set subtract".split()
# These work on files and text.
_NOT_OPERATIONS = ("array_repr", "array_str", "load", "printoptions", "save", "savez")


def _computes(jaxpr: Any) -> bool:
    """Views move nothing, so they need no run."""

    def is_work(equation: Any) -> bool:
        if inner := list(jaxprs_in_params(equation.params)):
            return any(map(_computes, inner)) or equation.primitive.name != "jit"
        return equation.primitive.name not in views.RULES and not views.is_identity(equation)

    return any(map(is_work, opened(jaxpr).eqns))


def _simulated(function: Callable[..., Any], arguments: Any, device: IpuDevice) -> Any:
    """There are no results if there is no work for the tiles."""
    leaves, tree = jax.tree.flatten(arguments)
    positions = [index for index, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray)]

    def of_arrays(*arrays: Any) -> Any:
        args, kwargs = jax.tree.unflatten(
            tree, (dict(enumerate(leaves)) | dict(zip(positions, arrays, strict=True))).values()
        )
        return function(*args, **kwargs)

    of_arrays.__name__ = getattr(function, "__name__", "operation").strip("_")
    arrays, on_ipu = [leaves[index] for index in positions], ForIpu(of_arrays, device, {})
    try:
        computes = _computes(on_ipu._trace(arrays, {}).jaxpr)
    except (TypeError, IndexError, ValueError):
        # The shape of its result depends on the values, or that is no array. JAX will raise a real mistake again.
        computes = False
    return on_ipu(*arrays) if computes else None


def _following_operands(function: Callable[..., Any], in_jax: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """`in_jax` is for operands that are on no IPU, if that is not `function` itself."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        device = None if is_tracing() else devices.first_ipu_of((args, kwargs))
        if device is None:
            return (in_jax or function)(*args, **kwargs)
        results = _simulated(function, (args, kwargs), device)
        return devices.place((in_jax or function)(*args, **kwargs), device) if results is None else results

    return call


class _Ufunc(jnp.ufunc):
    """Such as `jnp.add`, which must keep its `reduce` and the like."""

    def __init__(self, stock: jnp.ufunc) -> None:
        vars(self).update(vars(stock), _call=_following_operands(stock))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["_call"](*args, **kwargs)


def _method(name: str, stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def of_tracer(tracer: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(tracer, name)(*args, **kwargs)

    return _following_operands(of_tracer, stock)


def _indexed_update(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(reference: Any, *args: Any, **kwargs: Any) -> Any:
        def update(array: Any, index: Any, *args: Any, **kwargs: Any) -> Any:
            return method(type(reference)(array, index), *args, **kwargs)

        return _following_operands(update)(reference.array, reference.index, *args, **kwargs)

    return call


def replace() -> None:
    example = jnp.zeros(1)
    array_type: Any = type(example)
    for name in _METHODS:
        setattr(array_type, name, _method(name, getattr(array_type, name)))
    array_type.T = property(lambda array: array.transpose())
    reference_type = type(example.at[0])
    for name in _INDEXED_UPDATES:
        setattr(reference_type, name, _indexed_update(getattr(reference_type, name)))
    for module in (jnp, jnp.linalg, jax.nn, jax.lax):
        for name, member in list(vars(module).items()):
            if isinstance(member, jnp.ufunc):
                setattr(module, name, _Ufunc(member))
            elif (
                name[0] != "_"
                and name not in _NOT_OPERATIONS
                and not inspect.isclass(member)
                and inspect.isfunction(inspect.unwrap(member))
            ):
                setattr(module, name, _following_operands(member))
    for primitive in TILE_PRIMITIVES:
        primitive.def_impl(_following_operands(primitive.bind, primitive.impl))
