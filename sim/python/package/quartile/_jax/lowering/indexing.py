"""JAX's gathers and scatters, as those of whole rows of a table.

The axes that are addressed come first and become one, so that each element of a window along them is one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

take_rows_p = Primitive("take_rows")
take_rows_p.def_abstract_eval(lambda table, rows: table.update(shape=(*rows.shape, *table.shape[1:]), weak_type=False))

scatter_rows_p = Primitive("scatter_rows")
scatter_rows_p.def_abstract_eval(lambda table, rows, updates, op: table.update(weak_type=False))

SCATTERS = {
    "scatter": "Replace",
    "scatter-add": "Add",
    "scatter-sub": "Add",
    "scatter-mul": "Mul",
    "scatter-min": "Min",
    "scatter-max": "Max",
}
_COMBINED: dict[str, Callable[[Array, Array], Array]] = {
    "scatter": lambda old, new: new,
    "scatter-add": jnp.add,
    "scatter-sub": jnp.subtract,
    "scatter-mul": jnp.multiply,
    "scatter-min": jnp.minimum,
    "scatter-max": jnp.maximum,
}


@dataclass(frozen=True)
class _Windows:
    """One window of an operand for each position in a batch of indices."""

    operand: Sequence[int]
    size: Sequence[int]
    batch: Sequence[int]
    # Where the windows start, along the axes that have indices.
    starts: dict[int, Array]

    @staticmethod
    def of(
        operand: Sequence[int], size: Sequence[int], indices: Array, indexed: Sequence[int], batched: dict[int, int]
    ) -> "_Windows":
        """`batched` gives the axis of the batch that an axis of the operand runs along with."""
        if indices.dtype == np.uint32:
            indices = lax.min(indices, np.uint32(2**31 - 1))
        indices = indices.astype(np.int32)
        batch = indices.shape[:-1]
        starts = {axis: lax.index_in_dim(indices, column, len(batch), False) for column, axis in enumerate(indexed)}
        starts |= {axis: lax.broadcasted_iota(np.int32, batch, along) for axis, along in batched.items()}
        return _Windows(operand, size, batch, starts)

    @property
    def addressed(self) -> list[int]:
        return [axis for axis, length in enumerate(self.operand) if axis in self.starts or self.size[axis] != length]

    @property
    def order(self) -> list[int]:
        return self.addressed + [axis for axis in range(len(self.operand)) if axis not in self.addressed]

    def table(self, operand: Array) -> Array:
        ordered = lax.transpose(operand, self.order)
        count = len(self.addressed)
        return ordered.reshape(math.prod(ordered.shape[:count]), *ordered.shape[count:])

    @property
    def is_one_box(self) -> bool:
        """Whether there is just one window, and it is more than one row. The compiler makes a view of it if it can."""
        return not self.batch and (len(self.addressed) != 1 or self.size[self.addressed[0]] != 1)

    def box_of(self, operand: Array) -> Array:
        box: Array = lax.dynamic_slice_p.bind(operand, *self._corner(), slice_sizes=tuple(self.size))
        return box

    def with_box(self, operand: Array, box: Array) -> Array:
        updated: Array = lax.dynamic_update_slice_p.bind(operand, box, *self._corner())
        return updated

    def _corner(self) -> list[Any]:
        return [self.starts.get(axis, np.int32(0)) for axis in range(len(self.operand))]

    def _clamped(self, axis: int) -> Array:
        return lax.clamp(np.int32(0), self.starts[axis], np.int32(self.operand[axis] - self.size[axis]))

    def rows(self) -> Array:
        """By position in the batch, and then in the window. One that would stick out is moved back in."""
        firsts, offsets, stride = None, np.zeros((), np.int32), 1
        for axis in reversed(self.addressed):
            offsets = np.add.outer(np.arange(self.size[axis], dtype=np.int32) * stride, offsets)
            if axis in self.starts:
                term = self._clamped(axis) if stride == 1 else self._clamped(axis) * stride
                firsts = term if firsts is None else firsts + term
            stride *= self.operand[axis]
        spread = self.along_batch(jnp.zeros(self.batch, np.int32) if firsts is None else firsts, offsets.shape)
        return spread if offsets.size == 1 else spread + offsets

    def are_inside(self) -> Array:
        """By position in the batch."""
        checks = [self._clamped(axis) == start for axis, start in self.starts.items()]
        inside = checks.pop() if checks else jnp.ones(self.batch, bool)
        for check in checks:
            inside &= check
        return inside

    def along_batch(self, x: Array, rest: Sequence[int]) -> Array:
        return lax.broadcast_in_dim(x, (*self.batch, *rest), range(len(self.batch)))

    def behind_batch(self, order: Any) -> list[int]:
        """A permutation of a window's axes, for an array that has the batch's before them."""
        return [*range(len(self.batch)), *(len(self.batch) + int(axis) for axis in order)]


def _batch_first(rank: int, window_axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if axis not in window_axes] + list(window_axes)


def gather(operand: Array, indices: Array, **params: Any) -> Array:
    numbers, size = params["dimension_numbers"], params["slice_sizes"]
    batched = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    windows = _Windows.of(operand.shape, size, indices, numbers.start_index_map, batched)
    if windows.is_one_box:
        found = windows.box_of(operand)
    else:
        found = take_rows_p.bind(windows.table(operand), windows.rows())
        found = lax.transpose(found, windows.behind_batch(np.argsort(windows.order)))
    if params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
        filling = lax.full_like(found, params["fill_value"])
        found = lax.select(windows.along_batch(windows.are_inside(), size), found, filling)
    kept = [length for axis, length in enumerate(size) if axis not in (*numbers.collapsed_slice_dims, *batched)]
    found = found.reshape((*windows.batch, *kept))
    return lax.transpose(found, np.argsort(_batch_first(found.ndim, numbers.offset_dims)))


def scatter(name: str, operand: Array, indices: Array, updates: Array, **params: Any) -> Array:
    numbers = params["dimension_numbers"]
    batched = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    lengths = iter(updates.shape[axis] for axis in numbers.update_window_dims)
    size = [1 if axis in (*numbers.inserted_window_dims, *batched) else next(lengths) for axis in range(operand.ndim)]
    windows = _Windows.of(operand.shape, size, indices, numbers.scatter_dims_to_operand_dims, batched)
    if windows.is_one_box:
        old = windows.box_of(operand)
        new = _COMBINED[name](old, updates.reshape(size))
        is_dropped = params["mode"] != lax.GatherScatterMode.CLIP and ~windows.are_inside()
        return windows.with_box(operand, jnp.where(is_dropped, old, new))

    table, rows = windows.table(operand), windows.rows()
    if params["mode"] != lax.GatherScatterMode.CLIP:
        inside = windows.along_batch(windows.are_inside(), rows.shape[len(windows.batch) :])
        rows = lax.select(inside, rows, lax.full_like(rows, len(table)))

    updates = lax.transpose(updates, _batch_first(updates.ndim, numbers.update_window_dims))
    updates = lax.transpose(updates.reshape((*windows.batch, *size)), windows.behind_batch(windows.order))
    table = scatter_rows_p.bind(table, rows, -updates if name == "scatter-sub" else updates, op=SCATTERS[name])
    return lax.transpose(table.reshape([operand.shape[axis] for axis in windows.order]), np.argsort(windows.order))
