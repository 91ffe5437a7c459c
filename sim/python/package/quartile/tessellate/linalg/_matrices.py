"""What the decompositions share."""

from typing import Any

import jax
import numpy as np
from jax import lax

from .._limits import require


def even_size(x: Any) -> int:
    aval = jax.typeof(x)
    is_square = aval.ndim == 2 and aval.shape[0] == aval.shape[1]
    is_allowed = is_square and aval.dtype == np.float32 and aval.shape[0] % 2 == 0
    require(is_allowed, f"the matrix must be float32, square and of even size, not {aval}")
    size: int = aval.shape[0]
    return size


def diagonal(x: Any) -> Any:
    """A view, which `jnp.diag` is not."""
    size = x.shape[0]
    return lax.slice(lax.reshape(x, (size * size,)), (0,), (size * size,), (size + 1,))
