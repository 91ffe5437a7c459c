"""Pooling, and the gradient of a maximum or a minimum over windows."""

from collections.abc import Sequence
from typing import Any

from jax import lax
from jax.extend.core import JaxprEqn

from .emitter import Emitter
from .operands import Id, Rule

_FOLDS = {"reduce_window_max": "Max", "reduce_window_min": "Min", "reduce_window_sum": "Sum"}


def windows(**settings: Sequence[Any]) -> list[dict[str, Any]]:
    """From a list for each setting to the settings for each axis."""
    return [dict(zip(settings, values, strict=True)) for values in zip(*settings.values(), strict=True)]


def _windows_of(params: dict[str, Any]) -> list[dict[str, Any]]:
    ones = [1] * len(params["window_dimensions"])
    return windows(
        taps=params["window_dimensions"],
        stride=params["window_strides"],
        padding=params["padding"],
        dilation=params.get("window_dilation", ones),
        spacing=params.get("base_dilation", ones),
    )


def _pool(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("pool", x, op=_FOLDS[equation.primitive.name], windows=_windows_of(equation.params))


def _gradient(emitter: Emitter, equation: JaxprEqn, gradient: Id, x: Id) -> Id:
    op = "Max" if equation.params["select_prim"] is lax.ge_p else "Min"
    return emitter.array("pool_gradient", x, gradient, op=op, windows=_windows_of(equation.params))


RULES: dict[str, Rule] = {**dict.fromkeys(_FOLDS, _pool), "select_and_scatter_add": _gradient}
