"""Telling the user's code from that of quartile and JAX."""

import functools
import importlib.util
import os
import sys
import warnings
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep


@functools.cache
def _library_folders() -> tuple[str, ...]:
    specs = [importlib.util.find_spec(name) for name in ("jax", "jaxlib")]
    folders = [os.path.dirname(spec.origin) + os.sep for spec in specs if spec and spec.origin]
    return (_PACKAGE, *folders, functools.__file__, os.path.join(os.path.dirname(os.__file__), "contextlib.py"))


@functools.cache
def is_users(file: str) -> bool:
    return not file.startswith(_library_folders()) or file.startswith(_PACKAGE + "examples")


def warn(message: str, category: type[Warning]) -> None:
    """Gives a warning that points at the user's own call."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
