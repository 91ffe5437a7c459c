"""The options of a `quartile.jit` inside another.

Its call is marked by its name, which JAX keeps through `grad` and `vmap`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jax.extend.core import JaxprEqn

from ...errors import HostStepError, InvalidError
from .precision import Precision
from .sites import Site
from .values import Place, Value

if TYPE_CHECKING:
    from .walk import Walk

# The name of an argument that such a function wants to be resident.
RESIDENT_MARK = "quartile.jit resident"


@dataclass(frozen=True)
class InnerOptions:
    precision: Precision
    device: str | None = None
    rounding_seed: int | None = None
    chips: int | None = None
    refuses_host_steps: bool = False

    @property
    def mark(self) -> str:
        if self not in _marks:
            _marks[self] = f"quartile_jit_{len(_marks)}"
            _by_mark[_marks[self]] = self
        return _marks[self]


_marks: dict[InnerOptions, str] = {}
_by_mark: dict[str, InnerOptions] = {}


@contextlib.contextmanager
def options_of(walk: "Walk", equation: JaxprEqn, jaxpr: Any) -> Iterator[None]:
    """For the time that the body of any call is being added."""
    options = _by_mark.get(equation.params.get("name", ""))
    if options is None:
        yield
        return
    emitter = walk.emitter
    call = f"`{options.precision.function}`{emitter.site}"
    for name in ("device", "rounding_seed", "chips"):
        own, outer = getattr(options, name), getattr(emitter.choices, name)
        if own not in (None, outer):
            raise InvalidError(f"{call} has {name}={own!r}, but is inside a function that has {name}={outer!r}")
    earlier, walk.host.operations = walk.host.operations, {}
    with emitter.precisions.call(options.precision, emitter.site, jaxpr):
        yield
    if options.refuses_host_steps and walk.host.operations:
        listed = "".join(f"\n  {operation}" for operation in walk.host.operations)
        raise HostStepError(f'{call} has operations with no form on the tiles, which host="error" refuses:{listed}')
    walk.host.operations = earlier | walk.host.operations


def check_resident(equation: JaxprEqn, operands: Sequence[Value], site: Site) -> None:
    if equation.params.get("name") == RESIDENT_MARK and operands[0].place is Place.HOST and not operands[0].is_constant:
        raise InvalidError(
            f"the inner `jit`{site} has resident_argnums for an array that is sent in each call; make that resident in "
            "the outermost `jit`"
        )
