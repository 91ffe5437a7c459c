"""What a plan or a run says about memory, exchange and time."""

from collections.abc import Sequence
from typing import Any

from . import _native
from ._callers import warn
from ._figures import Figures, PathLike, framed
from .errors import InvalidError, RunWarning

# From the best.
_VERDICTS = ("fits", "fits_by_streaming", "may_not_fit", "does_not_fit")


class _Rendered:
    """Every form of a profile, as text that can go to another process."""

    def __init__(self, profile: "_native.Profile | _Rendered", name: str) -> None:
        self._json = profile.json()
        self._summary = profile.summary()
        self._page = profile.html(name)
        self._trace = profile.trace()

    def json(self) -> str:
        return self._json

    def summary(self) -> str:
        return self._summary

    def html(self, name: str) -> str:
        return self._page

    def trace(self) -> tuple[str, list[str]]:
        return self._trace


class Report(Figures):
    """The figures of `quartile check --report`, under the same keys: `report["cycles"]["total"]`.

    It prints as the summary, and shows as the page in a notebook.
    """

    def __init__(self, profile: "_native.Profile | _Rendered", name: str, inputs: Sequence[str] = ()) -> None:
        self._profile = profile
        self.name = name
        self._inputs = inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (_Rendered(self._profile, self.name), self.name, self._inputs)

    def _json(self) -> str:
        return self._profile.json()

    def __repr__(self) -> str:
        return self._profile.summary().rstrip()

    def _repr_html_(self) -> str:
        return framed(self.html())

    def chip(self, chip: int) -> "Report":
        """The report of one chip alone, with its own steps and tiles.

        >>> layers = quartile.jit(lambda ws, x: x @ ws[0] @ ws[1], resident_argnums=0, chips=2)
        >>> w = jax.ShapeDtypeStruct((256, 256), np.float32)
        >>> layers.report([w, w], w).chip(1)["verdict"]
        'fits'
        """
        if not 0 <= chip < len(self["chips"]):
            raise InvalidError(f"there is no chip {chip}, as the report is of {len(self['chips'])}")
        if isinstance(self._profile, _Rendered):
            raise InvalidError("a report that was pickled has only the totals of each chip")
        return Report(self._profile.chip(chip), f"{self.name}, chip {chip}", self._inputs)

    def html(self, path: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Returns the page, one file that works offline, and writes it to `path` if that is given.

        >>> report = quartile.jit(jax.numpy.tanh).report(np.ones(1000, np.float32))
        >>> page = report.html("report.html")
        """
        return self._written(self._profile.html(self.name), path, overwrite)

    def trace(self, path: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Writes the timeline, as a trace that Perfetto opens. It warns if it has to leave anything out.

        >>> report = quartile.jit(jax.numpy.tanh).report(np.ones(1000, np.float32))
        >>> trace = report.trace("trace.json")
        """
        trace, cuts = self._profile.trace()
        for cut in cuts:
            warn(cut, RunWarning)
        return self._written(trace, path, overwrite)

    def assert_within(
        self,
        *,
        cycles: int | None = None,
        memory: int | None = None,
        host_steps: int | None = None,
        seconds: float | None = None,
        verdict: str = "may_not_fit",
    ) -> None:
        """Raises `AssertionError` unless the program fits, a real chip would run it, and it keeps to each budget.

        `memory` is in bytes on the fullest tile, and `seconds` is for a whole call. `verdict` is the worst that will do,
        of "fits", "fits_by_streaming", "may_not_fit" and "does_not_fit".

        >>> report = quartile.jit(jax.numpy.tanh).report(np.ones(1000, np.float32))
        >>> report.assert_within(cycles=10_000, host_steps=0, verdict="fits")
        """
        __tracebackhide__ = True
        if verdict not in _VERDICTS:
            raise InvalidError(f"verdict must be one of {', '.join(_VERDICTS)}, not {verdict!r}")
        budgets = {
            "seconds": (self["seconds"], seconds),
            "cycles": (self["cycles"]["total"], cycles),
            "bytes on the fullest tile": (self["memory"]["peak_bytes"], memory),
            "host steps": (self["host"]["steps"], host_steps),
        }
        misses = []
        if _VERDICTS.index(self["verdict"]) > _VERDICTS.index(verdict):
            misses.append(self["out_of_memory"] or f"the verdict is {self['verdict']}, which is worse than {verdict}")
        misses += [f"a real chip would not run {refusal}" for refusal in self["refused"]]
        for unit, (used, budget) in budgets.items():
            if budget is not None and used > budget:
                misses.append(f"{used:,} {unit}, over the budget of {budget:,}")
        if misses:
            raise AssertionError("\n".join([*misses, "", str(self)]))
