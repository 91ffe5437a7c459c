"""`quartile.study`."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, Unpack

from .. import _native
from .._callers import warn
from .._figures import Figures, PathLike, framed
from .._jax.function import Options
from ..errors import InvalidError, RunWarning
from . import text
from .case import Case, as_function
from .figures import Grouping, format_of, only, scope_figures
from .measures import Errors, Measure
from .progress import Progress
from .search import Recommendation, Search


def _finite(figures: Any) -> Any:
    """JSON has no infinity, and has null in its place."""
    if isinstance(figures, dict):
        return {key: _finite(value) for key, value in figures.items()}
    if isinstance(figures, list):
        return list(map(_finite, figures))
    return None if isinstance(figures, float) and not math.isfinite(figures) else figures


class Study(Figures):
    """What `study` finds: `study["error"]`, `study["by_scope"][0]["name"]`.

    It prints as a table, and shows as a page in a notebook.
    """

    def __init__(self, case: Case, measure: Measure | None, grouping: Grouping, shows_progress: bool) -> None:
        self._case, self._grouping, self._shows_progress = case, grouping, shows_progress
        self._choice = [added.rounding for added in case.products]
        self._groups = grouping.groups((added.product.site for added in case.products), self._choice)
        if not self._groups:
            raise InvalidError(
                f"`{case.name}` has no product of floats that `products` rounds, so there is nothing to study"
            )
        self._errors = Errors(case, measure)
        self._recommended: dict[float, Recommendation | None] = {}
        with Progress(shows_progress) as progress:
            self._figures = self._find(progress)

    def _find(self, progress: Progress) -> dict[str, Any]:
        case, choice = self._case, self._choice
        progress.say(f"Planning {case.name}")
        reports = [case.planned(mapping).runner.report for mapping in ({}, dict(case.call.choices.precision.rules))]
        runs = case.remember_unrounded, lambda: case.outputs(choice)
        unrounded, rounded = (
            {
                "error": self._errors.of(case.interruptibly(run)),
                "cycles": report["cycles"]["total"],
                "held_bytes": case.held_bytes(own),
                "fits": report["fits"],
            }
            for run, report, own in zip(runs, reports, (only([], choice), choice), strict=True)
        )
        rows = scope_figures(case, self._errors, self._groups, choice, progress)
        for row, saved in zip(rows, self._grouping.cycles_saved(self._groups, *reports), strict=True):
            row["cycles_saved"] = saved
        self._rows = dict(zip(self._groups, rows, strict=True))
        has_gain, saves_bytes = (rounded[key] < unrounded[key] for key in ("cycles", "held_bytes"))
        return {
            "function": case.name,
            "device": case.call.choices.device,
            "measure": self._errors.name,
            "error": rounded["error"],
            "rounded": rounded,
            "unrounded": unrounded,
            "notes": text.reasons(case, choice, has_gain, saves_bytes),
            "formats": {dtype: format_of(dtype) for dtype in sorted(filter(None, set(choice)))},
            "by_scope": sorted(rows, key=lambda row: -row["error"]),
        }

    def _json(self) -> str:
        return json.dumps(_finite(self._figures))

    def __repr__(self) -> str:
        return f"{text.summary(self)}\n\n{text.table(self)}"

    def _repr_html_(self) -> str:
        return framed(self.html())

    def _search(self, max_error: float) -> Recommendation | None:
        if max_error not in self._recommended:
            alone = {group: row["error"] for group, row in self._rows.items()}
            with Progress(self._shows_progress) as progress:
                given = self._case, self._errors, self._grouping, self._choice, alone, self["unrounded"]["error"]
                self._recommended[max_error] = Search(*given, max_error, progress).best()
        # The last is the page's.
        self._recommended[max_error] = self._recommended.pop(max_error)
        return self._recommended[max_error]

    def _refusal(self, max_error: float) -> str:
        return f"No mapping keeps the error within {max_error:.3g}: with nothing rounded, it is about {self['unrounded']['error']:.3g}."

    def recommend(self, max_error: float) -> Recommendation:
        """The mapping for `products=` that saves the most cycles, of those that it can find within this error.

        It has simulated the whole mapping, whose `error` and `cycles` are attributes. If rounding nothing is best, it
        warns. If even that has a larger error, it raises `InvalidError`.

        >>> x, w = np.random.default_rng(0).normal(size=(2, 1024, 1024)).astype(np.float16)
        >>> options = dict(products="float8_143", scales=0, device="c600", partials="half", resident_argnums=1)
        >>> study = quartile.study(lambda x, w: x @ w, x, w, progress=False, **options)
        >>> products = study.recommend(max_error=0.1)
        >>> products.error < 0.1 and products.cycles < study["unrounded"]["cycles"]
        True
        """
        if not math.isfinite(max_error):
            raise InvalidError(f"max_error must be finite, not {max_error}")
        found = self._search(max_error)
        if found is None:
            raise InvalidError(self._refusal(max_error))
        if not any(found.values()):
            warn(" ".join([text.advice(found, max_error, self["unrounded"]["cycles"]), *self["notes"]]), RunWarning)
        return found

    def _usual_limit(self) -> float:
        """Halfway from the error of rounding nothing to that of rounding all, or all that can be rounded."""
        errors = [self["error"]] if math.isfinite(self["error"]) else [row["error"] for row in self["by_scope"]]
        base: float = self["unrounded"]["error"]
        return (base + max(filter(math.isfinite, errors), default=base)) / 2

    def html(self, path: PathLike | None = None, *, max_error: float | None = None) -> str:
        """Returns the page, one file that works offline, and writes it to `path` if that is given.

        Its mapping is for `max_error`, or else the last that was recommended, or else for half the error of rounding all.

        >>> x = np.ones((8, 8), np.float32)
        >>> study = quartile.study(lambda x: x @ x, x, products="float8_143", progress=False)
        >>> page = study.html("study.html")
        """
        limit = next(reversed(self._recommended), self._usual_limit()) if max_error is None else max_error
        found = self._search(limit)
        recommended = self._case.choice_of(found or {})
        rows = [
            row | {"is_recommended": all(recommended[index] == self._choice[index] for index in group.products)}
            for group, row in self._rows.items()
        ]
        shown = {
            "summary": text.summary(self),
            "advice": self._refusal(limit) if found is None else text.advice(found, limit, self["unrounded"]["cycles"]),
            "mapping": None if found is None else text.as_python(found),
            "formats": self["formats"],
            "by_scope": sorted(rows, key=lambda row: -row["error"]),
        }
        return self._written(_native.study_page(self["function"], json.dumps(_finite(shown))), path, overwrite=False)


def study(
    function: Callable[..., Any],
    /,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    measure: Measure | None = None,
    depth: int | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Study:
    """Finds what rounding the products of a JAX function or a PyTorch module costs and saves, scope by scope.

    It takes the function's arguments, and the options of `jit`. `products` is "float8_143" unless it is given.

    - `kwargs`: the function's keyword arguments.
    - `measure`: takes what the function returns and what it returns in float32, and gives a number that is lower if
      they are closer, such as the rise in a loss. The default is the relative L2 error.
    - `depth`: groups the products by only so many of their outermost scopes.
    - `progress`: whether a long study says on stderr how far it has come.

    >>> x, w = np.random.default_rng(0).normal(size=(2, 512, 512)).astype(np.float16)
    >>> study = quartile.study(lambda x, w: x @ w, x, w, products="float8_143", progress=False)
    >>> round(study["error"], 2)
    0.04
    """
    if depth is not None and (not isinstance(depth, int) or depth < 1):
        raise InvalidError(f"depth must be None or a whole number from 1, not {depth!r}")
    jitted = as_function(function, {"products": "float8_143", **options})
    return Study(Case(jitted, args, kwargs or {}), measure, Grouping(depth), progress)
