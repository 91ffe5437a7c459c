"""What the results that have a JSON form and a page share."""

import abc
import functools
import html
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native

PathLike = str | os.PathLike[str]

_NOTEBOOK_HEIGHT = 800


class Figures(Mapping[str, Any]):
    """The keys of a JSON object, which is made when it is first needed."""

    @abc.abstractmethod
    def _json(self) -> str: ...

    @functools.cached_property
    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads(self._json())
        return figures

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def json(self, path: PathLike | None = None) -> str:
        """Returns the figures as JSON, and writes that to `path` if it is given."""
        return written(self._json(), path)


def framed(page: str) -> str:
    """In a frame, the page's styles and scripts cannot touch a notebook's."""
    style = f"width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0"
    return f'<iframe title="quartile" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def written(text: str, path: PathLike | None) -> str:
    if path is not None:
        _native.write_file(path, text)
    return text
