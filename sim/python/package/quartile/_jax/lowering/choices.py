"""What a program depends on, apart from the traced function."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...codelets import Codelets
from .precision import Precision


@dataclass(frozen=True)
class Choices:
    device: str
    codelets: Codelets
    precision: Precision = field(default_factory=Precision)
    # For stochastic rounding to float16.
    rounding_seed: int | None = None
    # For each input that stays on the tiles, the output that takes its place there, if any.
    residents: Mapping[int, int | None] = field(default_factory=dict)
    chips: int = 1
    # The inputs that are in streaming memory.
    streamed: frozenset[int] = frozenset()
    # Whether the outputs that update resident inputs are sent to the host in each run too, as those of a saved program must be.
    returns_updates: bool = False
