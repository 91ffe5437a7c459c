"""All that needs JAX: the tile primitives, tracing, and the lowering of what was traced."""

import importlib.util

if importlib.util.find_spec("jax") is None:
    raise ModuleNotFoundError("this part of quartile needs JAX, which `pip install jax` brings", name="jax")
