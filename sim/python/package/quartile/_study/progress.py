"""A line on stderr that says how far long work has come."""

import sys
import time
from types import TracebackType
from typing import Self

_SECONDS_BETWEEN = 1.0


class Progress:
    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._last = time.monotonic()
        self._width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        if self._is_shown and time.monotonic() - self._last >= _SECONDS_BETWEEN:
            self._last, self._width = time.monotonic(), max(self._width, len(text))
            print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
