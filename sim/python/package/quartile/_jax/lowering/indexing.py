"""JAX's gathers and scatters, as those of whole rows of a table.

The axes that run along with the indices' batch come first, and become the layers of the table. Those that are
addressed become its next axis, so that each element of a window along them is one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

take_rows_p = Primitive("take_rows")
take_rows_p.def_abstract_eval(lambda table, rows: table.update(shape=(*rows.shape, *table.shape[2:]), weak_type=False))

scatter_rows_p = Primitive("scatter_rows")
scatter_rows_p.def_abstract_eval(lambda table, rows, updates, op: table.update(weak_type=False))

# The array operation for each, and what it makes of an old value and an update.
SCATTERS: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "scatter": ("Replace", lambda old, new: new),
    "scatter-add": ("Add", jnp.add),
    "scatter-sub": ("Add", jnp.subtract),
    "scatter-mul": ("Mul", jnp.multiply),
    "scatter-min": ("Min", jnp.minimum),
    "scatter-max": ("Max", jnp.maximum),
}


@dataclass(frozen=True)
class _Windows:
    """One window of an operand for each position in a batch of indices."""

    operand: Sequence[int]
    size: Sequence[int]
    batch: Sequence[int]
    # Where the windows start, along the axes that have indices.
    starts: dict[int, Array]
    # The axis of the batch that each of these axes of the operand runs along with.
    layers: dict[int, int]

    @staticmethod
    def of(
        operand: Sequence[int], size: Sequence[int], indices: Array, indexed: Sequence[int], layers: dict[int, int]
    ) -> "_Windows":
        if indices.dtype == np.uint32:
            indices = lax.min(indices, np.uint32(2**31 - 1))
        indices = indices.astype(np.int32)
        batch = indices.shape[:-1]
        starts = {axis: lax.index_in_dim(indices, column, len(batch), False) for column, axis in enumerate(indexed)}
        return _Windows(operand, size, batch, starts, layers)

    def with_layers(self, counting: dict[int, int]) -> "_Windows":
        """`counting` has the axes whose starts count along an axis of the batch. Those that cover it become layers."""
        starts, layers = dict(self.starts), dict(self.layers)
        for axis, along in counting.items():
            if (self.size[axis], self.operand[axis]) == (1, self.batch[along]) and along not in layers.values():
                del starts[axis]
                layers[axis] = along
        return replace(self, starts=starts, layers=layers)

    @property
    def addressed(self) -> list[int]:
        axes = (axis for axis in range(len(self.operand)) if axis not in self.layers)
        return [axis for axis in axes if axis in self.starts or self.size[axis] != self.operand[axis]]

    @property
    def order(self) -> list[int]:
        first = [*self.layers, *self.addressed]
        return first + [axis for axis in range(len(self.operand)) if axis not in first]

    def table(self, operand: Array) -> Array:
        return lax.transpose(operand, self.order).reshape(self._table_shape())

    def _table_shape(self) -> list[int]:
        layers = math.prod(self.operand[axis] for axis in self.layers)
        return [layers, -1, *(self.operand[axis] for axis in self.order[len(self.layers) + len(self.addressed) :])]

    def _layers_first(self) -> list[int]:
        """An order of the batch's axes."""
        along = list(self.layers.values())
        return along + [axis for axis in range(len(self.batch)) if axis not in along]

    def _by_layer(self, x: Array) -> Array:
        return lax.transpose(x, [*self._layers_first(), *range(len(self.batch), x.ndim)])

    def take(self, operand: Array) -> Array:
        """By position in the batch, and then along the operand's axes."""
        table = self.table(operand)
        found = take_rows_p.bind(table, self._by_layer(self.rows()).reshape(len(table), -1))
        lengths = [self.batch[axis] for axis in self._layers_first()] + [self.size[axis] for axis in self.order]
        return lax.transpose(found.reshape(lengths), np.argsort(self._order_of_windows()))

    def scatter(self, operand: Array, updates: Array, op: str, drops: bool) -> Array:
        """`updates` are as `take` gives them. With `drops`, a window that would stick out is passed over."""
        table, rows = self.table(operand), self.rows()
        if drops:
            inside = self.along_batch(self.are_inside(), rows.shape[len(self.batch) :])
            rows = lax.select(inside, rows, lax.full_like(rows, -1))
        updates = lax.transpose(updates, self._order_of_windows()).reshape(self._table_shape())
        table = scatter_rows_p.bind(table, self._by_layer(rows).reshape(len(table), -1), updates, op=op)
        return lax.transpose(table.reshape([self.operand[axis] for axis in self.order]), np.argsort(self.order))

    def _order_of_windows(self) -> list[int]:
        return self._layers_first() + [len(self.batch) + axis for axis in self.order]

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


def _batch_first(rank: int, window_axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(rank) if axis not in window_axes] + list(window_axes)


def gather(operand: Array, indices: Array, counting: dict[int, int], **params: Any) -> Array:
    """`counting` has the columns of the indices that are known to count along an axis of their batch."""
    numbers, size = params["dimension_numbers"], params["slice_sizes"]
    batched = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    windows = _Windows.of(operand.shape, size, indices, numbers.start_index_map, batched)
    windows = windows.with_layers({numbers.start_index_map[column]: axis for column, axis in counting.items()})
    found = windows.box_of(operand) if windows.is_one_box else windows.take(operand)
    if params["mode"] == lax.GatherScatterMode.FILL_OR_DROP:
        filling = lax.full_like(found, params["fill_value"])
        found = lax.select(windows.along_batch(windows.are_inside(), size), found, filling)
    kept = [length for axis, length in enumerate(size) if axis not in (*numbers.collapsed_slice_dims, *batched)]
    found = found.reshape((*windows.batch, *kept))
    return lax.transpose(found, np.argsort(_batch_first(found.ndim, numbers.offset_dims)))


def scatter(
    name: str, operand: Array, indices: Array, updates: Array, counting: dict[int, int], **params: Any
) -> Array:
    numbers = params["dimension_numbers"]
    batched = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    lengths = iter(updates.shape[axis] for axis in numbers.update_window_dims)
    size = [1 if axis in (*numbers.inserted_window_dims, *batched) else next(lengths) for axis in range(operand.ndim)]
    windows = _Windows.of(operand.shape, size, indices, numbers.scatter_dims_to_operand_dims, batched)
    windows = windows.with_layers(
        {numbers.scatter_dims_to_operand_dims[column]: axis for column, axis in counting.items()}
    )
    op, combined = SCATTERS[name]
    drops = params["mode"] != lax.GatherScatterMode.CLIP
    if windows.is_one_box:
        old = windows.box_of(operand)
        new = combined(old, updates.reshape(size))
        return windows.with_box(operand, jnp.where(drops and ~windows.are_inside(), old, new))

    updates = lax.transpose(updates, _batch_first(updates.ndim, numbers.update_window_dims))
    updates = updates.reshape((*windows.batch, *size))
    return windows.scatter(operand, -updates if name == "scatter-sub" else updates, op, drops)
