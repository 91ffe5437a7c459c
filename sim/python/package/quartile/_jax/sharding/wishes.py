"""The layouts that a function's inputs will be needed in, so that each chip is sent only its part."""

from collections.abc import Sequence
from typing import Any

from jax.extend.core import JaxprEqn, Var

from ..lowering.jaxprs import body_parameter, opened, scan_counts
from ..lowering.operands import shape_of
from .factors import factors_of
from .layouts import Layout, divides, layout_of
from .meshes import constraint_of, specified

Wishes = Sequence[Layout | None]


def wishes_of(jaxpr: Any, for_outputs: Wishes) -> Wishes:
    """It goes backwards, and so a value's first use has the last word."""
    jaxpr = opened(jaxpr)
    wishes: dict[Var, Layout] = {}

    def note(atoms: Sequence[Any], layouts: Wishes) -> None:
        for atom, layout in zip(atoms, layouts, strict=False):
            if isinstance(atom, Var) and layout is not None and divides(layout, shape_of(atom)):
                wishes[atom] = layout

    note(jaxpr.outvars, for_outputs)
    for equation in reversed(jaxpr.eqns):
        note(equation.invars, _for_operands(equation, list(map(wishes.get, equation.outvars))))
    return list(map(wishes.get, jaxpr.invars))


def _for_operands(equation: JaxprEqn, for_results: Wishes) -> Wishes:
    name, params = equation.primitive.name, equation.params
    if name == "shard_map":
        return specified(equation, "in_specs", equation.invars)
    if constraint := constraint_of(equation):
        return [layout_of(constraint.mesh, constraint.spec, len(shape_of(equation.invars[0])))]
    if body := body_parameter(equation):
        return wishes_of(params[body], for_results)
    if name == "scan":
        inner, first_stack = wishes_of(params["jaxpr"], ()), sum(scan_counts(params))
        return [*inner[:first_stack], *(layout and ((), *layout) or None for layout in inner[first_stack:])]
    if name == "while":
        return [*[None] * params["cond_nconsts"], *wishes_of(params["body_jaxpr"], ())]
    wish = next(iter(for_results), None)
    if wish is None or (factors := factors_of(equation)) is None:
        return ()
    chosen = {factor: bits for factor, bits in zip(factors.results[0], wish, strict=True) if factor is not None}
    layouts = (tuple(chosen.get(factor, ()) for factor in operand) for operand in factors.operands)
    return [layout if any(layout) else None for layout in layouts]
