"""Where in the user's code an equation comes from."""

import functools
import linecache
import os
import re
from dataclasses import dataclass, replace
from typing import Any

from jax.extend.core import JaxprEqn

from ..._callers import is_jaxs, is_users
from .jaxprs import opened

# A scope that starts with it has a module's whole name, with dots. It stands for all the scopes around it, and for
# any within it that are not modules'.
MODULE_MARK = "<module>"
_ASSIGNMENT = re.compile(r"\s*(\w+(?:\s*,\s*\w+)*)\s+=\s")


@dataclass(frozen=True)
class Site:
    scope: str = ""
    source: str | None = None
    # Those that the line assigns to.
    variables: tuple[str, ...] = ()
    # The function of JAX's, such as `argsort`, that this is a part of.
    library_call: str | None = None

    @staticmethod
    def of_definition(debug_info: Any) -> "Site":
        """The first line of the function that was traced, if that is the user's."""
        file, _, line = _definition(debug_info)[1].rpartition(":")
        return Site(source=_shown(file, int(line))) if line.isdigit() and is_users(file) else Site()

    @property
    def shown_scope(self) -> str:
        return self.scope.removeprefix(MODULE_MARK).replace(".", "/") if MODULE_MARK in self.scope else self.scope

    def __str__(self) -> str:
        return f" at {self.source}" if self.source else ""

    def of(self, equation: JaxprEqn) -> "Site":
        """That of an equation inside the call or loop that has this one."""
        scope = "/".join(filter(None, [self.scope, str(equation.source_info.name_stack)]))
        if MODULE_MARK in scope:
            scope = MODULE_MARK + scope.rpartition(MODULE_MARK)[2].partition("/")[0]
        # JAX traces its own functions once, so lines in those are of whoever called first.
        line = None if self.library_call else _users_line(equation.source_info.traceback)
        return replace(self, scope=scope) if line is None else Site(scope, _shown(*line), _variables(*line))

    def inside(self, equation: JaxprEqn, jaxpr: Any) -> "Site":
        """The site of the body of a call."""
        function, place = _definition(opened(jaxpr).debug_info)
        if self.library_call or not is_jaxs(place.rpartition(":")[0]):
            return self
        return replace(self, library_call=equation.params.get("name", function).strip("_"))


def _definition(debug_info: Any) -> tuple[str, str]:
    """The name of the function that was traced, and its `FILE:LINE`."""
    function, _, place = (debug_info.func_src_info or "").partition(" at ")
    return function, place


def _users_line(traceback: Any) -> tuple[str, int] | None:
    if traceback is not None:
        for code, offset in zip(*traceback.raw_frames(), strict=True):
            if is_users(code.co_filename):
                return code.co_filename, traceback.code_addr2line(code, offset)
    return None


def _shown(file: str, line: int) -> str:
    return f"{file.removeprefix(os.path.join(os.getcwd(), ''))}:{line}"


@functools.lru_cache(maxsize=4096)
def _variables(file: str, line: int) -> tuple[str, ...]:
    assignment = _ASSIGNMENT.match(linecache.getline(file, line))
    return tuple(re.findall(r"\w+", assignment[1])) if assignment else ()
