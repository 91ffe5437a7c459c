"""Which part of an array each chip has.

A machine has a power of two of chips, so an axis of any mesh is some bits of a chip's number. That lets meshes of
different shapes meet in one function.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Primitive
from jax.sharding import PartitionSpec

from ..._tensors import Array

# Positions in a chip's number. Read in this order, most significant first, they are its place in its group.
Bits = tuple[int, ...]
# For each axis of an array, the bits that say which of its equal parts a chip has.
Layout = tuple[Bits, ...]

# It takes a chip's part in the layout `source`, and gives its part in `target`.
relayout_p = Primitive("relayout_over_chips")


def whole(rank: int) -> Layout:
    return ((),) * rank


def as_names(names: Any) -> tuple[Hashable, ...]:
    return tuple(names) if isinstance(names, tuple | list) else (names,)


def bits_of(mesh: Any, names: Any) -> Bits:
    bits: list[int] = []
    for name in as_names(names):
        after = math.prod(mesh.axis_sizes[mesh.axis_names.index(name) + 1 :])
        bits += reversed(range(after.bit_length() - 1, (after * mesh.shape[name]).bit_length() - 1))
    return tuple(bits)


def layout_of(mesh: Any, spec: PartitionSpec, rank: int) -> Layout:
    entries = [*spec, *[None] * rank][:rank]
    return tuple(() if entry in (None, PartitionSpec.UNCONSTRAINED) else bits_of(mesh, entry) for entry in entries)


def spec_of(mesh: Any, layout: Layout) -> PartitionSpec:
    """An axis is left whole if its bits are not whole axes of this mesh."""

    def entry(bits: Bits) -> Any:
        names = [name for bit in bits for name in mesh.axis_names if bits_of(mesh, name)[:1] == (bit,)]
        return tuple(names) if names and bits_of(mesh, names) == bits else None

    return PartitionSpec(*map(entry, layout))


def divides(layout: Layout, shape: Sequence[int]) -> bool:
    return all(length % (1 << len(bits)) == 0 for length, bits in zip(shape, layout, strict=True))


def local_shape(shape: Sequence[int], layout: Layout) -> tuple[int, ...]:
    """Any axes past those of the layout are whole."""
    return (*(length >> len(bits) for length, bits in zip(shape, layout, strict=False)), *shape[len(layout) :])


def place_of(chip: int, bits: Bits) -> int:
    return sum((chip >> bit & 1) << rank for rank, bit in enumerate(reversed(bits)))


def groups_of(chips: int, bits: Bits) -> list[list[int]]:
    """The chips that differ only in these bits, each group in the order of its places."""
    others = tuple(bit for bit in reversed(range(chips.bit_length() - 1)) if bit not in bits)
    in_order = sorted(range(chips), key=lambda chip: place_of(chip, others + bits))
    size = 1 << len(bits)
    return [in_order[first : first + size] for first in range(0, chips, size)]


def _part(chip: int, local: Sequence[int], layout: Layout) -> tuple[slice, ...]:
    starts = (length * place_of(chip, bits) for length, bits in zip(local, layout, strict=False))
    return tuple(slice(start, start + length) for start, length in zip(starts, local, strict=False))


def split(array: Array, layout: Layout, chips: int) -> Array:
    """The parts along a new axis 0, or the array itself if each chip has all of it."""
    if not any(layout):
        return array
    local = local_shape(array.shape, layout)
    return np.stack([array[_part(chip, local, layout)] for chip in range(chips)])


def joined(parts: Array, layout: Layout) -> Array:
    """Of chips that have the same part, the first is believed."""
    local = parts.shape[1:]
    counts = [*(1 << len(bits) for bits in layout), *[1] * (len(local) - len(layout))]
    array = np.empty([length * count for length, count in zip(local, counts, strict=True)], parts.dtype)
    for chip in groups_of(len(parts), sum(layout, ()))[0]:
        array[_part(chip, local, layout)] = parts[chip]
    return array
