"""Aliases of types."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from jax.typing import ArrayLike as ArrayLike
from numpy.typing import DTypeLike as DTypeLike
from numpy.typing import NDArray as NDArray

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = Sequence[int]
