"""What changed between two reports."""

import os
from collections.abc import Sequence
from typing import Any

from . import _native
from ._figures import Figures, PathLike, framed
from .errors import InvalidError
from .report import Report


class Comparison(Figures):
    """Two reports, side by side: `comparison["cycles"]["after"]`.

    It prints as `quartile compare` does, and shows as a page in a notebook.
    """

    def __init__(self, before: tuple[str, str], after: tuple[str, str], inputs: Sequence[str]) -> None:
        """Each report is a name and its JSON."""
        self._reports = before, after
        self._native = _native.Comparison(before, after)
        self._inputs = inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparison, (*self._reports, self._inputs)

    def _json(self) -> str:
        return self._native.json()

    def __repr__(self) -> str:
        return self._native.text().rstrip()

    def _repr_html_(self) -> str:
        return framed(self.html())

    def html(self, path: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Returns the page, and writes it to `path` if that is given.

        >>> tanh = quartile.jit(jax.numpy.tanh)
        >>> before, after = (tanh.report(np.ones(size, np.float32)) for size in (1_000_000, 2_000_000))
        >>> page = quartile.compare(before, after).html("change.html")
        """
        return self._written(self._native.html(), path, overwrite)

    def assert_growth_within(
        self, *, cycles: float | None = None, memory: float | None = None, exchange: float | None = None
    ) -> None:
        """Raises `AssertionError` if a figure grew by more than its percentage, or if the program stopped fitting.

        >>> tanh = quartile.jit(jax.numpy.tanh)
        >>> before, after = (tanh.report(np.ones(size, np.float32)) for size in (1_000_000, 2_000_000))
        >>> quartile.compare(before, after).assert_growth_within(cycles=150)
        """
        __tracebackhide__ = True
        if not all(percent is None or percent >= 0 for percent in (cycles, memory, exchange)):
            raise InvalidError("a limit on growth is a percentage of 0 or more")
        if regressions := self._native.regressions(cycles, memory, exchange):
            raise AssertionError("\n".join([*regressions, "", str(self)]))


def _named_json(report: Report | PathLike) -> tuple[str, str]:
    if isinstance(report, Report):
        return report.name, report.json()
    return os.fspath(report), _native.Comparison.read(report)


def compare(before: Report | PathLike, after: Report | PathLike) -> Comparison:
    """Compares two reports, or files that `report.json(path)` or `--report` wrote.

    >>> tanh = quartile.jit(jax.numpy.tanh)
    >>> before, after = (tanh.report(np.ones(size, np.float32)) for size in (1_000_000, 2_000_000))
    >>> cycles = quartile.compare(before, after)["cycles"]
    >>> cycles["after"] > cycles["before"]
    True
    """
    (first_name, first), (second_name, second) = _named_json(before), _named_json(after)
    if first_name == second_name:
        first_name, second_name = f"{first_name} (before)", f"{second_name} (after)"
    files = [os.path.abspath(report) for report in (before, after) if not isinstance(report, Report)]
    return Comparison((first_name, first), (second_name, second), files)
