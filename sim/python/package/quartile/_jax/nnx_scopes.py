"""Scopes for the modules of Flax NNX. Unlike Linen's, they do not know their names, and open none."""

import contextlib
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax

# For the module that is being called, the path from it to each module within it.
_paths: contextvars.ContextVar[dict[int, str] | None] = contextvars.ContextVar("paths", default=None)
_patching = threading.RLock()


def _subclasses(kind: type) -> set[type]:
    return {kind}.union(*map(_subclasses, kind.__subclasses__()))


def _in_scope(nnx: Any, call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def scoped(module: Any, *args: Any, **kwargs: Any) -> Any:
        outer = _paths.get()
        if outer is None:
            return call(module, *args, **kwargs)
        own = {id(inner): "/".join(map(str, path)) for path, inner in nnx.iter_modules(module)}
        name = outer.get(id(module), type(module).__name__)
        token = _paths.set(own)
        try:
            with jax.named_scope(name) if name else contextlib.nullcontext():
                return call(module, *args, **kwargs)
        finally:
            _paths.reset(token)

    return scoped


@contextlib.contextmanager
def _nnx_scopes() -> Iterator[None]:
    """While this is open, a call of a module opens a scope with the name that the module around it has for it."""
    nnx = sys.modules["flax.nnx"]
    if _paths.get() is not None:
        yield
        return
    with _patching:
        calls = {kind: vars(kind)["__call__"] for kind in _subclasses(nnx.Module) if "__call__" in vars(kind)}
        token = _paths.set({})
        try:
            for kind, call in calls.items():
                kind.__call__ = _in_scope(nnx, call)  # type: ignore[method-assign]
            yield
        finally:
            for kind, call in calls.items():
                kind.__call__ = call  # type: ignore[method-assign]
            _paths.reset(token)


def with_nnx_scopes(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without NNX it is the function itself, whose traces JAX can then share with its other jits."""
    if "flax.nnx" not in sys.modules:
        return function

    @functools.wraps(function, updated=())
    def scoped(*args: Any, **kwargs: Any) -> Any:
        with _nnx_scopes():
            return function(*args, **kwargs)

    return scoped
