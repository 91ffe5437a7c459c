"""What a plan or a run says about memory, exchange and time."""

import functools
import html
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _native

_NOTEBOOK_HEIGHT = 800


class Report(Mapping[str, Any]):
    """The figures of `quartile check --report`, under the same keys: `report["cycles"]["total"]`.

    It prints as the summary, and shows as the page in a notebook.
    """

    def __init__(self, profile: _native.Profile) -> None:
        self._profile = profile

    @functools.cached_property
    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads(self._profile.json())
        return figures

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return self._profile.summary().rstrip()

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and scripts cannot touch the notebook's.
        page = html.escape(self.html())
        style = f"width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0"
        return f'<iframe title="quartile report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the page, one file that works offline, and writes it to `path` if that is given."""
        return _written(self._profile.html(), path)

    def json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The same for the figures, as JSON."""
        return _written(self._profile.json(), path)

    def trace(self, path: str | os.PathLike[str] | None = None) -> str:
        """The same for the timeline, as a trace that Perfetto opens."""
        return _written(self._profile.trace(), path)

    def assert_within(
        self, *, cycles: int | None = None, memory: int | None = None, host_steps: int | None = None
    ) -> None:
        """Raises `AssertionError` unless the program fits, and keeps to each budget that is given.

        `memory` is in bytes on the fullest tile.
        """
        __tracebackhide__ = True
        budgets = {
            "cycles": (self["cycles"]["total"], cycles),
            "bytes on the fullest tile": (self["memory"]["peak_bytes"], memory),
            "host steps": (self["host"]["steps"], host_steps),
        }
        misses = [] if self["fits"] else [self["out_of_memory"]]
        for unit, (used, budget) in budgets.items():
            if budget is not None and used > budget:
                misses.append(f"{used:,} {unit}, over the budget of {budget:,}")
        if misses:
            raise AssertionError("\n".join([*misses, "", str(self)]))


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
