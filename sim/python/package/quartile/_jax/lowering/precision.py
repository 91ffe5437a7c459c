"""The options that say how products are made, and the products that each of them reaches."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import _scopes
from ..._tensors import FP8_DTYPES, NAMES
from ...errors import InvalidError
from ...scales import Outline, ProductOutline, Scales
from .jaxprs import arithmetic_of
from .sites import Site

# Globs, each with the type that it rounds to. The last that matches wins.
Rules = tuple[tuple[str, str | None], ...]

_LARGEST_FIXED_SCALE = 31


def _product_type(given: Any) -> str | None:
    """It may be given by our name, by NumPy's, or as a dtype."""
    allowed = ["float16", *FP8_DTYPES]
    if given is None or isinstance(given, str) and given in allowed:
        return given
    with contextlib.suppress(TypeError, ValueError):
        if NAMES.get(np.dtype(given)) in allowed:
            return NAMES[np.dtype(given)]
    raise InvalidError(f"products must be None or one of {', '.join(allowed)}, or map globs to those, not {given!r}")


def _rules(products: Any) -> Rules:
    if not isinstance(products, Mapping):
        return () if products is None else (("*", _product_type(products)),)
    for glob in products:
        if not isinstance(glob, str):
            raise InvalidError(f"the keys of products are globs on scopes, but one is {glob!r}")
    return tuple((glob, _product_type(given)) for glob, given in products.items())


def _scales(given: Any) -> int | Scales | None:
    if given is None or isinstance(given, Scales):
        return given
    if isinstance(given, int | np.integer) and not isinstance(given, bool) and abs(int(given)) <= _LARGEST_FIXED_SCALE:
        return int(given)
    exponents = f"a whole exponent from -{_LARGEST_FIXED_SCALE} to {_LARGEST_FIXED_SCALE}"
    raise InvalidError(f"scales must be None, {exponents}, or what `calibrate` or `Scales.load` gives, not {given!r}")


def _is_second(option: str, given: str | None, choices: tuple[str, str]) -> bool | None:
    if given is not None and given not in choices:
        raise InvalidError(f'{option} must be "{choices[0]}" or "{choices[1]}", not {given!r}')
    return None if given is None else given == choices[1]


@dataclass(frozen=True)
class Precision:
    """What one `jit` was told. What it was not told is left to any `jit` around it."""

    function: str = ""
    has_half_partials: bool | None = None
    rules: Rules = ()
    scales: int | Scales | None = None
    has_row_scales: bool | None = None

    @staticmethod
    def of(function: str, partials: str | None, products: Any, scales: Any, weight_scales: str | None) -> "Precision":
        return Precision(
            function,
            _is_second("partials", partials, ("float", "half")),
            _rules(products),
            _scales(scales),
            _is_second("weight_scales", weight_scales, ("tensor", "row")),
        )


@dataclass(frozen=True)
class Product:
    """A matrix product or a convolution of floats."""

    site: Site
    outline: ProductOutline
    # A `Product` of the simulator's, as JSON has it.
    settings: dict[str, Any]
    # Whether JAX's `precision=` or an inner `jit` has said how it is rounded.
    is_pinned: bool
    # For each operand, the largest magnitude that `calibrate` saw, or else a fixed exponent, if there is either.
    peaks: tuple[float | None, ...] = (None, None)
    exponent: int | None = None

    def rounded_to(self, dtype: str | None) -> dict[str, Any]:
        """Its settings, were it rounded so."""
        exponents = [self.exponent if peak is None else Scales.exponent(peak, dtype) for peak in self.peaks]
        return self.settings | {"rounding": dtype, "fixed_scales": exponents}


@dataclass
class _Call:
    """One call of a function that has options."""

    precision: Precision
    # The number of scopes that it is in.
    depth: int
    products: list[ProductOutline] = field(default_factory=list)

    def own(self, scope: str) -> str:
        return "/".join(scope.split("/")[self.depth :])


class Precisions:
    """Follows the calls of functions with options, as they are lowered."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        # For each set of options, the scope and line of all that it has reached, and whether that is a product.
        self._reached: dict[Precision, set[tuple[str, str | None, bool]]] = {}

    @contextlib.contextmanager
    def call(self, precision: Precision, site: Site, jaxpr: Any) -> Iterator[None]:
        call = _Call(precision, len(site.shown_scope.split("/")) if site.shown_scope else 0)
        self._calls.append(call)
        self._reached.setdefault(precision, set())
        yield
        self._calls.pop()
        if isinstance(precision.scales, Scales):
            precision.scales.check(Outline(precision.function, dict(arithmetic_of(jaxpr)), tuple(call.products)))

    def reach(self, site: Site, is_product: bool = False) -> None:
        for call in self._calls:
            if call.precision.rules:
                self._reached[call.precision].add((call.own(site.shown_scope), site.source, is_product))

    def product(self, site: Site, kind: str, depth: int, outputs: int) -> tuple[Product, str | None]:
        """The next product, and the type that it is rounded to."""
        self.reach(site, is_product=True)
        settings = {"has_half_partials": False, "has_row_scales": False}
        rounding, is_pinned, exponent = None, False, None
        peaks: tuple[float | None, ...] = (None, None)
        for call in self._calls:
            own, scope = call.precision, call.own(site.shown_scope)
            call.products.append(ProductOutline(_scopes.as_written(scope), kind, depth, outputs))
            settings |= {name: getattr(own, name) for name in settings if getattr(own, name) is not None}
            for glob, dtype in own.rules:
                if _scopes.matches(glob, scope, site.source):
                    rounding, is_pinned = dtype, call is not self._calls[0]
            if isinstance(own.scales, Scales):
                exponent, peaks = None, own.scales.peaks_of(len(call.products) - 1)
            elif own.scales is not None:
                exponent, peaks = own.scales, (None, None)
        return Product(site, self._calls[0].products[-1], settings, is_pinned, peaks, exponent), rounding

    def check_globs(self) -> None:
        """One that asks for a type must match a product. One that asks for none may match any work."""
        for precision, reached in self._reached.items():
            for glob, dtype in precision.rules:
                found = (is_product for scope, line, is_product in reached if _scopes.matches(glob, scope, line))
                if glob == "*" or any(is_product or dtype is None for is_product in found):
                    continue
                names = (line if ":" in glob else scope for scope, line, is_product in reached if is_product)
                advice = _scopes.suggestion(glob, filter(None, names))
                raise InvalidError(f"products has {glob!r}, which matches no product of `{precision.function}`{advice}")
