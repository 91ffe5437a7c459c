"""Which outputs of a jaxpr look like the next values of its inputs. The answers only choose where data is kept, so a wrong one costs time at worst."""

from collections.abc import Iterable, Sequence
from typing import Any

from jax.extend.core import JaxprEqn, Var, jaxprs_in_params

from .jaxprs import opened

Origins = frozenset[int]


def _inner(equation: JaxprEqn) -> Any:
    """The jaxpr of a call or a scan, whose inputs and outputs are the equation's, one for one."""
    jaxprs = [opened(jaxpr) for jaxpr in jaxprs_in_params(equation.params)]
    is_alike = len(jaxprs) == 1 and len(jaxprs[0].invars) == len(equation.invars)
    return jaxprs[0] if is_alike and len(jaxprs[0].outvars) == len(equation.outvars) else None


def _origins(jaxpr: Any, given: Sequence[Origins]) -> list[Origins]:
    """For each output, the inputs that it comes from by steps that keep their shape."""
    found = dict(zip(jaxpr.invars, given, strict=True))

    def of(atom: Any) -> Origins:
        return found.get(atom, Origins()) if isinstance(atom, Var) else Origins()

    for equation in jaxpr.eqns:
        if inner := _inner(equation):
            found.update(zip(equation.outvars, _origins(inner, list(map(of, equation.invars))), strict=True))
        elif equation.primitive.name != "dot_general":
            for var in equation.outvars:
                alike = (atom for atom in equation.invars if atom.aval.shape == var.aval.shape)
                found[var] = Origins().union(*map(of, alike))
    return list(map(of, jaxpr.outvars))


def likely_updates(jaxpr: Any, residents: Iterable[int]) -> dict[int, int | None]:
    """For each of these inputs, the output that looks like its next value, as `w - rate * gradient` does."""
    jaxpr = opened(jaxpr)
    candidates: dict[int, list[int]] = {input: [] for input in residents}
    origins = _origins(jaxpr, [Origins({index} & candidates.keys()) for index in range(len(jaxpr.invars))])
    for output, atom in enumerate(jaxpr.outvars):
        for input in origins[output]:
            old = jaxpr.invars[input].aval
            if (old.shape, old.dtype) == (atom.aval.shape, atom.aval.dtype):
                candidates[input].append(output)

    # A momentum goes into its own successor and into the weight's. So the clearest cases choose first.
    updates: dict[int, int | None] = {}
    for input in sorted(candidates, key=lambda input: len(candidates[input])):
        free = [output for output in candidates[input] if output not in updates.values()]
        updates[input] = min(free, key=lambda output: len(origins[output]), default=None)
    return updates


def with_donations(jaxpr: Any, residents: Sequence[int], donated: Sequence[int]) -> dict[int, int | None]:
    """The likely updates, where as in JAX a donated input gives its memory to any output of its type."""
    jaxpr = opened(jaxpr)
    updates = likely_updates(jaxpr, [*residents, *donated])
    for input in (input for input in donated if updates[input] is None):
        old = jaxpr.invars[input].aval
        alike = (
            output
            for output, atom in enumerate(jaxpr.outvars)
            if (atom.aval.shape, atom.aval.dtype) == (old.shape, old.dtype) and output not in updates.values()
        )
        updates[input] = next(alike, None)
    return {input: output for input, output in updates.items() if output is not None or input in residents}
