"""Which C++ vertices may be compiled, and how."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

_Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Codelets:
    """Wherever `codelets=` takes a list of folders, it also takes this. `QUARTILE_CODELETS` lists further folders.

    - `prefer_source`: run a vertex's source even where a built-in one has its name.
    - `branch`: whether to define `__IPU__`. "auto" does so only if the file does not compile without it.
    - `checks`: "fast" leaves indices unchecked. "all" follows every store, and warns of races and unwritten outputs.
      "lenient" discards what is written just past a field, with a warning.
    - `timeout`: the seconds that one instance of a vertex may run.
    - `costs`: what the clock of a run follows: what each worker does, or the equation's `perf_estimate`.
    """

    folders: Sequence[_Path] = ()
    prefer_source: bool = False
    branch: Literal["auto", "plain", "ipu"] = "auto"
    checks: Literal["lenient", "fast", "indices", "all"] = "indices"
    timeout: float = 5.0
    costs: Literal["counted", "declared"] = "counted"

    def __post_init__(self) -> None:
        folders = [self.folders] if isinstance(self.folders, str | os.PathLike) else self.folders
        object.__setattr__(self, "folders", tuple(map(os.path.abspath, folders)))


CodeletsLike: TypeAlias = Codelets | Iterable[_Path] | _Path | None


def as_codelets(given: CodeletsLike) -> Codelets:
    if isinstance(given, Codelets):
        return given
    return Codelets([given] if isinstance(given, str | os.PathLike) else list(given or ()))
