"""Sharing a vector out among a tile's workers. Offsets and sizes count vectors of `vector_size` elements."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._limits import require


def make_num_elements_per_worker(N: int, num_workers: int) -> NDArray[np.int32]:
    """The first workers take the remainder.

    >>> make_num_elements_per_worker(8, 6).tolist()
    [2, 2, 1, 1, 1, 1]
    """
    return np.array([N // num_workers + (worker < N % num_workers) for worker in range(num_workers)], np.int32)


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _share(size: int, grain: int, workers: int, allow_overlap: bool) -> int:
    """The elements that a busy worker takes."""
    require(size % 2 == 0 and size >= grain, f"the size must be even and at least {grain}, not {size}")
    require(allow_overlap or size % grain == 0, f"the size must be a multiple of {grain}, not {size}")
    return _rounded_up(size, grain * workers) // workers


def make_ipu_vector1d_worker_offsets(
    size: int, vector_size: int = 2, num_workers: int = 6, wdtype: DTypeLike = np.uint16, grain_size: int | None = None
) -> NDArray[Any]:
    """Where each worker starts, and where the last ends.

    >>> make_ipu_vector1d_worker_offsets(24).tolist()
    [0, 2, 4, 6, 8, 10, 12]
    """
    share = _share(size, grain_size or vector_size, num_workers, allow_overlap=False)
    return np.array([min(worker * share, size) // vector_size for worker in range(num_workers + 1)], wdtype)


def make_ipu_vector1d_worker_offsets_and_sizes(
    size: int,
    vector_size: int = 2,
    num_workers: int = 6,
    wdtype: DTypeLike = np.uint16,
    allow_overlap: bool = False,
    grain_size: int | None = None,
) -> NDArray[Any]:
    """A row of (offset, size) for each worker. The first without a full share takes whole grains up to the end.

    >>> make_ipu_vector1d_worker_offsets_and_sizes(10, num_workers=2).tolist()
    [[0, 3], [3, 2]]
    """
    grain = grain_size or vector_size
    share = _share(size, grain, num_workers, allow_overlap)
    rest = _rounded_up(size % share, grain)
    rows = [(worker * share, share) for worker in range(size // share)]
    rows += [(size - rest, rest)] + [(0, 0)] * num_workers
    return np.array([(offset // vector_size, count // vector_size) for offset, count in rows[:num_workers]], wdtype)
