"""Values of a type that no tile can hold. bfloat16 is widened, and a random key is its words. The rest, such as
float64, pass between host steps as raw words."""

from typing import Any

import jax
import numpy as np

from ..._tensors import NAMES, Array, Type


def is_native(aval: Any) -> bool:
    return aval.dtype in NAMES


def is_widened(aval: Any) -> bool:
    return bool(getattr(aval, "dtype", None) == jax.dtypes.bfloat16)


def is_held(aval: Any) -> bool:
    """Whether tiles can compute with it."""
    return getattr(aval, "dtype", None) in NAMES or is_widened(aval)


def is_key(aval: Any) -> bool:
    return hasattr(aval, "dtype") and bool(jax.numpy.issubdtype(aval.dtype, jax.dtypes.prng_key))


def _word(aval: Any) -> np.dtype[Any]:
    return np.dtype(np.int32 if aval.dtype.itemsize >= 4 else np.uint8)


def carrier_type(aval: Any) -> Type:
    """Any words lie along a new last axis."""
    if is_native(aval):
        return NAMES[aval.dtype], aval.shape
    if is_widened(aval):
        return "float32", aval.shape
    if is_key(aval):
        return "uint32", jax.eval_shape(jax.random.key_data, aval).shape
    return _word(aval).name, (*aval.shape, aval.dtype.itemsize // _word(aval).itemsize)


def to_carrier(data: Any, aval: Any) -> Array:
    if is_native(aval):
        return np.asarray(data, aval.dtype)
    if is_widened(aval):
        return np.asarray(data, aval.dtype).astype(np.float32)
    if is_key(aval):
        return np.asarray(jax.random.key_data(data))
    if aval.dtype == jax.dtypes.float0:
        return np.empty(carrier_type(aval)[1], np.uint8)
    return np.asarray(data, aval.dtype).ravel().view(_word(aval)).reshape(carrier_type(aval)[1])


def from_carrier(words: Array, aval: Any) -> Any:
    if is_native(aval):
        return words
    if is_widened(aval):
        return words.astype(aval.dtype)
    if is_key(aval):
        impl = jax.random.key_impl(jax.numpy.zeros((), aval.dtype))
        return jax.random.wrap_key_data(jax.numpy.asarray(words), impl=impl)
    if aval.dtype == jax.dtypes.float0:
        return np.zeros(aval.shape, aval.dtype)
    return words.ravel().view(aval.dtype).reshape(aval.shape)
