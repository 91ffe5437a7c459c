"""What the results that have a JSON form and a page share."""

import abc
import functools
import html
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _native

PathLike = str | os.PathLike[str]

_NOTEBOOK_HEIGHT = 800


class Figures(Mapping[str, Any]):
    """The keys of a JSON object, which is made when it is first needed."""

    # The files that it was made from, which it does not replace unasked.
    _inputs: Sequence[str] = ()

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

    def _written(self, text: str, path: PathLike | None, overwrite: bool) -> str:
        if path is not None:
            if not overwrite:
                check_outputs([("the output", os.fspath(path))], self._inputs)
            _native.write_file(path, text)
        return text

    def json(self, path: PathLike | None = None, *, overwrite: bool = False) -> str:
        """Returns the figures as JSON, and writes that to `path` if it is given.

        >>> report = quartile.jit(jax.numpy.tanh).report(np.ones(1000, np.float32))
        >>> text = report.json("report.json")
        """
        return self._written(self._json(), path, overwrite)


def framed(page: str) -> str:
    """In a frame, the page's styles and scripts cannot touch a notebook's."""
    style = f"width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0"
    return f'<iframe title="quartile" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def check_outputs(outputs: Sequence[tuple[str, str]], inputs: Iterable[str]) -> None:
    """Fails if an output, which comes with its name, would replace one of the inputs, or any C++ file that was read."""
    kept = [("an input", path) for path in inputs]
    kept += [("a C++ file", os.fspath(path)) for path in _native.cpp_files_read()]
    _native.check_outputs(outputs, kept)
