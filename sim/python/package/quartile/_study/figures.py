"""The figures of a study: what rounding each scope alone costs, and what it saves."""

import itertools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import ml_dtypes

from .. import _scopes
from .._jax.lowering.sites import Site
from .._tensors import DTYPES
from ..report import Report
from .case import Case, Choice
from .measures import Errors
from .progress import Progress

# What a report calls the work that has no line.
_NO_SOURCE = "(no source)"
# Each holds a run's arrays.
_MOST_THREADS = 8


@dataclass(frozen=True)
class Group:
    """The products of a scope, or those of a line that are in none."""

    name: str
    is_line: bool
    products: tuple[int, ...]


@dataclass(frozen=True)
class Grouping:
    # How many of the outermost scopes tell groups apart, if not all.
    depth: int | None

    def _scope(self, shown: str) -> str:
        return "/".join(_scopes.as_written(shown).split("/")[: self.depth])

    def groups(self, sites: Iterable[Site], choice: Choice) -> list[Group]:
        members = defaultdict(list)
        for index, (site, dtype) in enumerate(zip(sites, choice, strict=True)):
            scope = self._scope(site.shown_scope)
            if dtype is not None:
                members[scope or site.source or _NO_SOURCE, not scope].append(index)
        return [Group(name, is_line, tuple(products)) for (name, is_line), products in members.items()]

    def cycles_saved(self, groups: Sequence[Group], before: Report, after: Report) -> list[int]:
        """By what the two reports charge to each."""
        by_scope: Counter[str] = Counter()
        by_source: Counter[str] = Counter()
        for sign, report in ((1, before), (-1, after)):
            for row in report["groups"]["by_scope"]:
                by_scope[self._scope(row["name"])] += sign * row["cycles"]
            for row in report["groups"]["by_source"]:
                by_source[row["name"]] += sign * row["cycles"]
        return [(by_source if group.is_line else by_scope)[group.name] for group in groups]


def only(groups: Iterable[Group], choice: Choice, otherwise: str | None = None) -> Choice:
    """These groups are rounded as `choice` says. The rest of what that rounds is rounded to `otherwise`."""
    members = {index for group in groups for index in group.products}
    return [dtype if index in members else dtype and otherwise for index, dtype in enumerate(choice)]


def _decibels(signal: float, noise: float | None) -> float:
    """The noise is None if it is not finite."""
    if noise is None:
        return -math.inf
    return math.inf if noise == 0 else 10 * math.log10(signal / noise)


def _joined(operands: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The figures of several operands together. The signal to noise is that of the worst."""
    binades: Counter[str] = sum((Counter(operand["binades"]) for operand in operands), Counter())
    count = max(binades.total(), 1)
    return {
        "snr_db": min((_decibels(operand["signal"], operand["noise"]) for operand in operands), default=math.inf),
        "clipped": sum(operand["clipped"] for operand in operands) / count,
        "flushed": sum(operand["flushed"] for operand in operands) / count,
        "binades": dict(sorted(binades.items(), key=lambda item: int(item[0]))),
    }


def _operand_figures(operands: Sequence[Mapping[str, Any]], choice: Choice) -> dict[str, Any]:
    def role(operand: Mapping[str, Any]) -> tuple[Any, ...]:
        return ("left", "right")[operand["side"]], operand["is_weight"], choice[operand["product"]]

    by_role = [
        {"side": side, "is_weight": is_weight, "type": dtype, **_joined(list(alike))}
        for (side, is_weight, dtype), alike in itertools.groupby(sorted(operands, key=role), role)
    ]
    return {
        "snr_db": min((operand["snr_db"] for operand in by_role), default=math.inf),
        **{share: max((operand[share] for operand in by_role), default=0.0) for share in ("clipped", "flushed")},
        "operands": by_role,
    }


def format_of(dtype: str) -> dict[str, float]:
    limits = ml_dtypes.finfo(DTYPES[dtype])  # type: ignore[no-untyped-call]
    return {
        "smallest": float(limits.smallest_subnormal),
        "smallest_normal": float(limits.smallest_normal),
        "largest": float(limits.max),
    }


def scope_figures(
    case: Case, errors: Errors, groups: Sequence[Group], choice: Choice, progress: Progress
) -> list[dict[str, Any]]:
    """For each group, all but its cycles."""
    unrounded_bytes = case.held_bytes(only([], choice))

    def of_group(group: Group) -> dict[str, Any]:
        alone = only([group], choice)
        return {
            "name": group.name,
            "products": len(group.products),
            "error": errors.of(case.outputs(alone)),
            "bytes_saved": unrounded_bytes - case.held_bytes(alone),
        }

    def of_all() -> list[dict[str, Any]]:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
            operands = pool.submit(case.operands, choice)
            rows = []
            for row in pool.map(of_group, groups):
                rows.append(row)
                progress.say(f"Studying {case.name}: {len(rows)} of {len(groups)} scopes")
        for row, group in zip(rows, groups, strict=True):
            row |= _operand_figures([each for each in operands.result() if each["product"] in group.products], choice)
        return rows

    return case.interruptibly(of_all)
