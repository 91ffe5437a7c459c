"""The fp8 tensors of a checkpoint, as codes with their scales."""

import os
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from .. import _native
from .._callers import warn
from .._figures import PathLike
from .._tensors import FP8_DTYPES, Array, Packed, converted
from ..checkpoints import type_name
from ..errors import CastWarning, InvalidError


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class ScaledArray:
    """fp8 `codes`, with a float32 of `scales` for each `block` of them. To `jax.numpy` it is an array of `dtype`.

    On the tiles it is held as its codes, and a product that is rounded to fp8 takes those as they are.
    """

    codes: Any
    scales: Any
    block: tuple[int, ...] = field(metadata={"static": True})
    dtype: np.dtype[Any] = field(metadata={"static": True})

    # NumPy leaves `x @ scaled` to this class.
    __array_priority__ = 100

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.codes.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> jax.Array:
        return self.decoded().T

    def astype(self, dtype: DTypeLike) -> jax.Array:
        """The decoded values in another type.

        >>> codes = fp8.encode([[1.0, 2.0]], "float8_143")
        >>> weight = quartile.ScaledArray(codes, np.float32([[0.25]]), (1, 2), np.dtype(np.float32))
        >>> weight.astype(np.float16).dtype
        dtype('float16')
        """
        return replace(self, dtype=np.dtype(dtype)).decoded()

    def reshape(self, *shape: Any) -> jax.Array:
        """The decoded values in another shape.

        >>> codes = fp8.encode([[1.0, 2.0]], "float8_143")
        >>> weight = quartile.ScaledArray(codes, np.float32([[0.25]]), (1, 2), np.dtype(np.float32))
        >>> weight.reshape(2).tolist()
        [0.25, 0.5]
        """
        return self.decoded().reshape(*shape)

    def decoded(self) -> jax.Array:
        """The codes times their scales, as an ordinary array.

        >>> codes = fp8.encode([[1.0, 2.0]], "float8_143")
        >>> weight = quartile.ScaledArray(codes, np.float32([[0.25]]), (1, 2), np.dtype(np.float32))
        >>> weight.decoded().tolist()
        [[0.25, 0.5]]
        """
        # A stack of such arrays has further axes in front.
        block = ((1,) * self.ndim + self.block)[len(self.block) :]
        counts = self.scales.shape
        whole = [count * length for count, length in zip(counts, block, strict=True)]
        codes = jnp.asarray(self.codes)
        if list(self.shape) != whole:
            codes = jnp.pad(codes, [(0, length - own) for length, own in zip(whole, self.shape, strict=True)])
        # Each axis is split into its blocks and their elements, so that no scale is repeated in memory.
        by_block = codes.reshape([length for pair in zip(counts, block, strict=True) for length in pair])
        scales = jnp.reshape(self.scales, [length for count in counts for length in (count, 1)])
        values = (by_block.astype(np.float32) * scales).astype(self.dtype)
        return values.reshape(whole)[tuple(map(slice, self.shape))]

    def __jax_array__(self) -> jax.Array:
        return self.decoded()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.decoded(), dtype)

    def __getitem__(self, key: Any) -> jax.Array:
        """To look rows up decodes only those."""
        if not hasattr(key, "dtype") or not jnp.issubdtype(key.dtype, np.integer) or self.ndim != len(self.block):
            return self.decoded()[key]
        rows = jnp.where(key < 0, key + self.shape[0], key)
        codes, scales = jnp.asarray(self.codes)[rows], jnp.asarray(self.scales)[rows // self.block[0]]
        return ScaledArray(codes, scales, self.block[1:], self.dtype).decoded()

    def __matmul__(self, other: Any) -> jax.Array:
        return jnp.matmul(self.decoded(), other)

    def __rmatmul__(self, other: Any) -> jax.Array:
        return jnp.matmul(other, self.decoded())


def _array(packed: Packed) -> Array:
    (name, shape), data = packed
    return data.view(FP8_DTYPES.get(name, name)).reshape(shape)


def load_checkpoint(
    path: PathLike, dtype: DTypeLike = np.float32, *, stored_as: DTypeLike | None = None
) -> dict[str, Any]:
    """Reads any file or model's folder that `cast` does, as JAX arrays by their names.

    Each fp8 tensor becomes a `ScaledArray` that decodes to `dtype`, and other floats become that type. `stored_as` says
    what the bytes are where a NumPy file does not.

    >>> np.savez("wide.npz", weight=np.float32([[0.5, 3.1]]))
    >>> summary = quartile.cast("wide.npz", "fp8.npz", "float8_143")
    >>> quartile.load_checkpoint("fp8.npz")["weight"].decoded().tolist()
    [[0.5, 3.0]]
    """
    dtype = np.dtype(dtype)
    if dtype.name not in ("float16", "bfloat16", "float32"):
        raise InvalidError(f"a checkpoint loads as float16, bfloat16 or float32, not as {dtype}")
    tensors, notices = _native.load_checkpoint(os.fspath(path), None if stored_as is None else type_name(stored_as))
    for notice in notices:
        warn(notice, CastWarning)
    loaded: dict[str, Any] = {}
    while tensors:
        name, data, scaling = tensors.pop(0)
        array = _array(data)
        if array.dtype in FP8_DTYPES.values():
            block, scales = (scaling[0], _array(scaling[1])) if scaling else (array.shape, np.ones([1] * array.ndim))
            scales = converted(f"the scale of `{name}`", scales, np.dtype(np.float32))
            loaded[name] = ScaledArray(jnp.asarray(array), jnp.asarray(scales), tuple(block), dtype)
        elif jnp.issubdtype(array.dtype, np.floating):
            wide = array if array.dtype.kind == "f" else array.astype(np.float32)
            narrow = converted(f"`{name}`", wide, np.dtype(np.float32) if dtype.kind != "f" else dtype)
            loaded[name] = jnp.asarray(narrow, dtype)
        else:
            loaded[name] = jnp.asarray(
                converted(f"`{name}`", array, np.dtype(jax.dtypes.canonicalize_dtype(array.dtype)))
            )
    return loaded
