"""Calling a module on JAX's tracers."""

import contextlib
import traceback
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch.utils import _pytree
from torchax.tensor import Environment, OperatorNotFound, Tensor
from torchax.view import View

from .._callers import is_users
from .._jax.lowering.sites import MODULE_MARK
from ..errors import NotModelledError
from .corrections import CORRECTIONS
from .tensors import to_array


class Tracing(Environment):  # type: ignore[misc]
    """torchax's, but a module need not say on which device it makes a tensor."""

    def __init__(self, key: jax.Array) -> None:
        super().__init__()
        self._key = key
        self.has_drawn = False

    def dispatch(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any] | None) -> Any:
        dispatch = super().dispatch

        def own(*args: Any, **kwargs: Any) -> Any:
            # torchax knows aten's operators, and the functions that torch writes in Python come down to those.
            is_operator = isinstance(function, torch._ops.OpOverload)
            return dispatch(function, types, args, kwargs) if is_operator else function(*args, **kwargs)

        if function in CORRECTIONS:
            return CORRECTIONS[function](own, *args, **kwargs or {})
        return dispatch(function, types, args, kwargs)

    def _handle_tensor_constructor(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        # Numbers that are written out stay numbers, so that the module can still branch on them.
        is_literal = function in (torch.tensor, torch.as_tensor) and kwargs.get("device") is None
        return super()._handle_tensor_constructor(function, args, kwargs if is_literal else kwargs | {"device": "jax"})

    def t2j_iso(self, tensors: Any) -> Any:
        return _pytree.tree_map_only(torch.Tensor, self.array_of, tensors)

    def array_of(self, tensor: Any) -> Any:
        if isinstance(tensor, Tensor | View):
            return tensor.jax()
        with torch._C.DisableTorchFunction(), torch.utils._mode_utils.no_dispatch():
            # A tensor with no axes is weakly typed in torch, as a Python number is in JAX.
            return (
                tensor.item() if tensor.ndim == 0 else jnp.asarray(to_array("a tensor that the module makes", tensor))
            )

    def get_and_rotate_prng_key(self, generator: Any = None) -> jax.Array:
        if generator is not None:
            raise NotModelledError("a module cannot draw from a generator of its own on the tiles")
        self.has_drawn = True
        self._key, drawn = jax.random.split(self._key)
        return jax.random.key_data(drawn)


@contextlib.contextmanager
def _scopes(module: Any) -> Iterator[None]:
    """While this is open, a call of any module within opens a scope with its name."""
    opened: list[contextlib.ExitStack] = []

    def enter(name: str) -> None:
        opened.append(contextlib.ExitStack())
        opened[-1].enter_context(jax.named_scope(MODULE_MARK + name))

    with contextlib.ExitStack() as hooks:
        for name, inner in module.named_modules():
            hooks.enter_context(inner.register_forward_pre_hook(lambda *_, name=name: enter(name), prepend=True))
            hooks.enter_context(inner.register_forward_hook(lambda *_: opened.pop().close(), always_call=True))
        yield


def _line_of(error: Exception) -> str:
    lines = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    return f" at {lines[-1].filename}:{lines[-1].lineno}" if lines else ""


def call(module: Any, tracing: Tracing, state: dict[str, Any], args: Any, kwargs: Any) -> Any:
    """Afterwards `state` has any tensors that the module has given its buffers."""
    try:
        with warnings.catch_warnings(), torch.no_grad(), _scopes(module), tracing:
            warnings.filterwarnings("ignore", "Explicitly requested dtype .*int64")
            return torch.func.functional_call(module, state, tuple(args), kwargs)
    except OperatorNotFound as error:
        raise NotModelledError(
            f"torchax lacks an operation{_line_of(error)}: {error}. Write it with others, or install a torchax that has it"
        ) from None
    except (
        jax.errors.ConcretizationTypeError,
        jax.errors.TracerArrayConversionError,
        jax.errors.NonConcreteBooleanIndexError,
    ) as error:
        raise NotModelledError(
            f"the module needs a tensor's values{_line_of(error)}, as a branch or a shape. Those are not known while it is traced"
        ) from error
