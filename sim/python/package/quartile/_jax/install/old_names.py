"""The names, flags and defaults that JAX has dropped since 0.3."""

import os
import sys
import types
from typing import Any

import jax
import jax.experimental
import jax.extend.core
import jax.interpreters.xla

from .settings import flags_in_environment, settings

_FROM_CORE = ("Primitive", "Literal", "Jaxpr", "ClosedJaxpr", "JaxprEqn", "Var", "jaxpr_as_fun")
_FROM_TREE_UTIL = ("tree_map", "tree_flatten", "tree_unflatten", "tree_leaves", "tree_structure", "tree_transpose")


class _Flags:
    """`config.FLAGS`."""

    def __getattr__(self, name: str) -> Any:
        return settings.flags[name] if name in settings.flags else getattr(jax.config, name)

    def __setattr__(self, name: str, value: Any) -> None:
        jax.config.update(name, value)


def _restore_config() -> None:
    stock_update: Any = jax.config.update

    def update(name: str, value: Any) -> None:
        if name == "jax_platforms" and "ipu" in (value or ""):
            # The simulator's arrays are on the CPU, which is the only platform that JAX is then to look for.
            stock_update(name, "cpu")
            name, value = "jax_platform_name", value.split(",")[0].strip()
        if name in settings.flags:
            settings.flags[name] = value
        else:
            stock_update(name, value)

    settings.flags |= flags_in_environment()
    values = jax.config.values
    if values.get("jax_platform_name") == "ipu":
        stock_update("jax_platform_name", "")
    update("jax_platforms", values["jax_platforms"])
    if "JAX_THREEFRY_PARTITIONABLE" not in os.environ:
        stock_update("jax_threefry_partitionable", False)
    vars(jax.config).update(update=update, FLAGS=_Flags())
    _add_module("jax.config", config=jax.config, FLAGS=_Flags(), update=update)


def _add_module(name: str, **members: Any) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members)
    return module


def restore() -> None:
    _restore_config()
    vars(jax.core).update({name: getattr(jax.extend.core, name) for name in _FROM_CORE})
    vars(jax).update({name: getattr(jax.tree_util, name) for name in _FROM_TREE_UTIL})
    abstract_arrays = _add_module("jax.abstract_arrays", ShapedArray=jax.core.ShapedArray)
    vars(jax).update(ShapedArray=jax.core.ShapedArray, abstract_arrays=abstract_arrays)
    vars(jax.experimental).update(enable_x64=lambda new_val=True: jax.enable_x64(new_val))
    vars(jax.experimental).update(disable_x64=lambda: jax.enable_x64(False))
    for module in (jax.numpy, jax.interpreters.xla):
        vars(module).update(DeviceArray=jax.Array)
