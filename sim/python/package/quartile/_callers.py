"""Telling the user's code from that of quartile, JAX and the libraries that models are built with."""

import functools
import importlib.util
import os
import sys
import warnings
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_JAX = ("jax", "jaxlib", "torchax")
_MODEL_LIBRARIES = ("chex", "equinox", "flax", "haiku", "jaxtyping", "optax", "torch")


@functools.cache
def _folders(packages: tuple[str, ...]) -> tuple[str, ...]:
    specs = map(importlib.util.find_spec, packages)
    return tuple(os.path.dirname(spec.origin) + os.sep for spec in specs if spec and spec.origin)


@functools.cache
def is_jaxs(file: str) -> bool:
    """Whether it is JAX's own, or of what only stands between that and a model."""
    wrappers = functools.__file__, os.path.join(os.path.dirname(os.__file__), "contextlib.py")
    return file.startswith((_PACKAGE, *_folders(_JAX), *wrappers)) and not file.startswith(_PACKAGE + "examples")


@functools.cache
def is_users(file: str) -> bool:
    return not is_jaxs(file) and not file.startswith(_folders(_MODEL_LIBRARIES))


def warn(message: str, category: type[Warning]) -> None:
    """Gives a warning that points at the user's own call."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
