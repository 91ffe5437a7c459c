"""Globs on scopes, as `products=` has them."""

import difflib
import fnmatch
import functools
import itertools
import re
from collections.abc import Iterable

_TRANSFORMED = re.compile(r"\b(?:jvp|transpose|vmap)\(([^()]*)\)")
# The scopes that JAX itself opens: those of `checkpoint`, and the formula of an `einsum`.
_JAXS_OWN = re.compile(r"checkpoint|rematted_computation|.*->.*|[\w.]+(,[\w.]*)+")


@functools.lru_cache(maxsize=4096)
def as_written(scope: str) -> str:
    """`transpose(jvp(net))/mix/ij,jk->ik` was written as `net/mix`."""
    while (inner := _TRANSFORMED.sub(r"\1", scope)) != scope:
        scope = inner
    return "/".join(part for part in scope.split("/") if part and not _JAXS_OWN.fullmatch(part))


def _with_those_around(scope: str) -> list[str]:
    forms = (form.split("/") for form in (as_written(scope), scope))
    return [outer for parts in forms for outer in itertools.accumulate(parts, "{}/{}".format)]


def matches(glob: str, scope: str, source: str | None) -> bool:
    """A scope takes in those within it. A glob with a colon may also name a line, such as `model.py:12`."""
    names = _with_those_around(scope) + ([source] if source and ":" in glob else [])
    return any(fnmatch.fnmatchcase(name, glob) for name in names)


def suggestion(glob: str, names: Iterable[str]) -> str:
    """The end of a sentence on a glob that matches none of these scopes and lines."""
    known = {as_written(outer) for name in names for outer in _with_those_around(name)} - {""}
    if not known:
        return "; there are no scopes, which `jax.named_scope` makes"
    # A name that is right, but lacks the scopes around it, is nearer than any that is merely as short.
    within = sorted(name for name in known if fnmatch.fnmatchcase(name, f"*/{glob}"))
    return f"; did you mean {(within or difflib.get_close_matches(glob, known, 1, 0))[0]!r}?"
