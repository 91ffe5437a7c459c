"""The chip that a function is being traced for, so that a wrong call can fail where it is made."""

import contextvars
import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from .. import _native
from ..errors import InvalidError

# `install` replaces these, but only after it has imported this.
stock_jit = jax.jit
stock_device_put = jax.device_put


@dataclass(frozen=True)
class Chip:
    name: str
    tiles: int
    tile_bytes: int
    clock_hz: float

    @staticmethod
    @functools.cache
    def named(name: str) -> "Chip":
        return Chip(name, *_native.device(name))

    def checked_count(self, chips: Any) -> int:
        if isinstance(chips, bool) or not isinstance(chips, int | np.integer) or not 0 < int(chips) < 2**31:
            raise InvalidError(f"chips must be a whole number above 0, not {chips!r}")
        _native.check_chips(self.name, int(chips))
        return int(chips)

    def check_tiles(self, tiles: Sequence[int]) -> None:
        for tile in (min(tiles, default=0), max(tiles, default=0)):
            if not 0 <= tile < self.tiles:
                raise InvalidError(f"tile {tile} does not exist on {self.name}, which has tiles 0..={self.tiles - 1}")


# After `install`, that of each IPU of each kind, by its number.
installed_random_states: dict[Chip, defaultdict[int, _native.RandomState]] = {}

# None with no jit, and in one for the CPU.
traced_for: contextvars.ContextVar[Chip | None] = contextvars.ContextVar("traced_for", default=None)


def check_tiles(tiles: Sequence[int]) -> None:
    if chip := traced_for.get():
        chip.check_tiles(tiles)


with jax.core.eval_context():
    _TOP_LEVEL = get_opaque_trace_state()


def is_tracing() -> bool:
    """Whether this is inside any jit, loop body or transformation of JAX's."""
    return bool(get_opaque_trace_state() != _TOP_LEVEL)
