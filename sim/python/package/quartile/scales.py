"""The fixed scales that `calibrate` finds for a function's products."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ml_dtypes

from . import _native
from ._figures import PathLike
from ._tensors import FP8_DTYPES
from .errors import InvalidError

_FORMAT = 1
# Data that calibration did not see may be this many times as large before it saturates.
_HEADROOM = 2
_LARGEST_EXPONENT = 126

# The largest finite magnitude of a product's left and right operand. One that is fp8 already has none.
Peaks = tuple[float | None, ...]


@dataclass(frozen=True)
class ProductOutline:
    scope: str
    kind: str
    depth: int
    outputs: int

    def __str__(self) -> str:
        return f"a {self.kind} of depth {self.depth} with {self.outputs} outputs in {self.scope or 'no scope'}"

    def is_like(self, other: "ProductOutline") -> bool:
        """Another batch or length of sequence changes one of the sizes, but not both."""
        shares_a_size = self.depth == other.depth or self.outputs == other.outputs
        return (self.scope, self.kind) == (other.scope, other.kind) and shares_a_size


@dataclass(frozen=True)
class Outline:
    """What tells one function from another, whatever the size of its batch."""

    function: str
    # How often it has each arithmetic primitive.
    operations: Mapping[str, int]
    products: tuple[ProductOutline, ...]

    def difference(self, other: "Outline") -> str | None:
        if len(self.products) != len(other.products):
            return f"that has {len(self.products)} products, and this has {len(other.products)}"
        for number, (own, theirs) in enumerate(zip(self.products, other.products, strict=True), 1):
            if not own.is_like(theirs):
                return f"product {number} of that is {own}, and of this {theirs}"
        # A new JAX may trace a function differently, and a wrapper changes its name. Either alone is no other function.
        if self.operations != other.operations and (self.function != other.function or self.function == "<lambda>"):
            return "they have other operations between their products"
        return None


class Scales:
    """What `calibrate` gives, for `scales=`. It suits any fp8 format, and any choice of the products to round."""

    def __init__(self, outline: Outline, peaks: Sequence[Peaks]) -> None:
        self._outline = outline
        self._peaks = list(peaks)

    def __repr__(self) -> str:
        return f"<scales for the {len(self._peaks)} products of {self._outline.function}>"

    @staticmethod
    def exponent(peak: float, dtype: str | None) -> int | None:
        """The `s` for which an operand with this peak is multiplied by 2**s. One of zeros has its scale found."""
        if dtype not in FP8_DTYPES or peak == 0:
            return None
        room = float(ml_dtypes.finfo(FP8_DTYPES[dtype]).max) / (_HEADROOM * peak)  # type: ignore[no-untyped-call]
        return max(-_LARGEST_EXPONENT, min(math.floor(math.log2(room)), _LARGEST_EXPONENT))

    def peaks_of(self, product: int) -> Peaks:
        return self._peaks[product] if product < len(self._peaks) else (None, None)

    def check(self, outline: Outline) -> None:
        """Fails unless they were found for such a function."""
        if difference := self._outline.difference(outline):
            raise InvalidError(
                f"the scales belong to another function: they were calibrated for `{self._outline.function}`, and "
                f"are given to `{outline.function}`; {difference}"
            )

    def save(self, path: PathLike) -> None:
        """Writes them as JSON.

        >>> x = np.ones((8, 8), np.float32)
        >>> quartile.calibrate(lambda x: x @ x, [(x,)]).save("scales.json")
        """
        saved = {"quartile_scales": _FORMAT, **asdict(self._outline), "peaks": self._peaks}
        _native.write_file(path, json.dumps(saved, indent=1) + "\n")

    @staticmethod
    def load(path: PathLike) -> "Scales":
        """Reads what `save` wrote.

        >>> x = np.ones((8, 8), np.float32)
        >>> quartile.calibrate(lambda x: x @ x, [(x,)]).save("scales.json")
        >>> scales = quartile.Scales.load("scales.json")
        >>> float(quartile.jit(lambda x: x @ x, products="float8_143", scales=scales)(x)[0, 0])
        8.0
        """
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["quartile_scales"] != _FORMAT:
                raise ValueError(f"it has format {saved['quartile_scales']!r}, and this quartile reads {_FORMAT}")
            products = tuple(ProductOutline(**product) for product in saved["products"])
            peaks = [(_peak(left), _peak(right)) for _, (left, right) in zip(products, saved["peaks"], strict=True)]
            return Scales(Outline(saved["function"], saved["operations"], products), peaks)
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InvalidError(f"{os.fspath(path)} does not hold saved scales: {cause}") from None


def _peak(saved: Any) -> float | None:
    if saved is None or type(saved) in (int, float) and (saved == 0 or 2.0**-150 < saved < 2.0**128):
        return None if saved is None else float(saved)
    raise ValueError(f"{saved!r} is no magnitude of a float32")
