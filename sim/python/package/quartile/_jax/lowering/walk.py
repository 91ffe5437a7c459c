"""The walk over a jaxpr's equations, and the choice of where each runs."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jax.extend.core import JaxprEqn, Var

from ..._tensors import FP8_DTYPES, NAMES
from ...errors import NotModelledError
from ..primitives import TILE_PRIMITIVES
from . import arrays, collectives, control, formulas, indexing, inner, tile_steps, views
from .carriers import is_widened
from .constants import Constants, note_recipes
from .emitter import Emitter
from .host import Host
from .jaxprs import constants_of, involves_tiles, live_part, opened, result_aval
from .sites import Site
from .values import Place, Value


class Walk:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self.host = Host(self.emitter)
        self.constants = Constants()
        # Where bfloat16 is first computed with, if anywhere.
        self.widened_at: Site | None = None
        # For each jaxpr that is being walked, innermost last.
        self._uses: list[Counter[Var]] = []

    def wanted(self, equation: JaxprEqn) -> list[bool]:
        """Which results of the current equation are used."""
        return [var in self._uses[-1] for var in equation.outvars]

    def block(self, jaxpr: Any, operands: Sequence[Value], site: Site, wanted: Sequence[bool]) -> list[Value]:
        """Returns the results, each with one use that is the caller's. One that is not wanted is a placeholder."""
        constants, jaxpr = constants_of(jaxpr), opened(jaxpr)
        equations, uses = live_part(jaxpr, wanted)
        self._uses.append(uses)
        values: dict[Var, Value] = {}

        def define(variables: Sequence[Var], given: Sequence[Value]) -> None:
            for var, value in zip(variables, given, strict=True):
                values[var] = value
                value.uses += uses[var]

        def read(atom: Any) -> Value:
            return values[atom] if isinstance(atom, Var) else Value.constant(atom.val, atom.aval)

        define(jaxpr.constvars, list(map(Value.constant, constants, (var.aval for var in jaxpr.constvars))))
        define(jaxpr.invars, operands)
        for equation in equations:
            self.emitter.move_to(site.of(equation))
            given = list(map(read, equation.invars))
            define(equation.outvars, self._equation(equation, given))
            for value in given:
                value.uses -= 1
        self._uses.pop()
        return [read(atom) if keep else Value(atom.aval) for atom, keep in zip(jaxpr.outvars, wanted, strict=True)]

    def inline(self, equation: JaxprEqn, jaxpr: Any, operands: Sequence[Value], site: Site) -> list[Value]:
        """Adds the steps of a jaxpr that stands for the current equation."""
        outside = self.emitter.site
        results = self.block(jaxpr, operands, site, self.wanted(equation))
        for result in results:
            result.uses -= 1
        self.emitter.move_to(outside)
        return results

    def _equation(self, equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value]:
        if equation.primitive in TILE_PRIMITIVES:
            self.host.flush()
            return tile_steps.lower(self.emitter, self.host, equation, list(map(self.constants.known, operands)))
        if rule := control.rule_for(equation):
            return rule(self, equation, operands)
        if collectives.is_collective(equation):
            self._await(operands)
            return collectives.lower(self.emitter, equation, operands)
        if involves_tiles(equation):
            raise NotModelledError(f"tile operations inside `{equation.primitive}`{self.emitter.site} are not modelled")
        if equation.primitive.name == "optimization_barrier":
            return [arrays.barrier(self.emitter, operand) for operand in operands]
        if views.is_identity(equation):
            inner.check_resident(equation, operands, self.emitter.site)
            return operands
        if self.widened_at is None and any(is_widened(atom.aval) for atom in (*equation.invars, *equation.outvars)):
            self.widened_at = self.emitter.site
        if views.is_view(equation):
            results = self._view(equation, operands)
        elif any(operand.is_awaited for operand in operands) and self.host.is_in_the_same_call():
            # To go back and forth within one call would only add steps.
            return self.host.defer(equation, operands, is_mentioned=False)
        else:
            results = self._on_tiles(equation, operands) or self._off_tiles(equation, operands)
        note_recipes(equation, operands, [result for result in results if result.id is not None])
        return results

    def _on_tiles(self, equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value] | None:
        emitter = self.emitter
        if _is_cast_of_tile_array(equation, operands):
            aval = result_aval(equation)
            id = emitter.builder.cast(emitter.id(operands[0]), NAMES[aval.dtype])
            emitter.name([id], "cast")
            return [Value(aval, id, Place.TILES)]
        if formula := formulas.formula_for(equation):
            self._await(operands)
            if getattr(formula, "func", None) in (indexing.gather, indexing.scatter):
                formula = functools.partial(formula, counting=self.constants.counting_columns(operands[1]))
            site = replace(emitter.site, library_call=emitter.site.library_call or equation.primitive.name)
            return self.inline(equation, formulas.traced(formula, equation), operands, site)
        operands = arrays.narrowed(equation, operands)
        if arrays.has_rule(equation, operands):
            self._await(operands)
            return arrays.lower(emitter, equation, operands)
        return None

    def _off_tiles(self, equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value]:
        if all(operand.is_constant for operand in operands) and not equation.effects:
            return self.constants.fold(equation, operands)
        return self.host.defer(equation, list(map(self.constants.known, operands)))

    def _view(self, equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value]:
        is_on_host = all(operand.place is Place.HOST for operand in operands)
        if is_on_host and any(operand.is_awaited for operand in operands):
            return self.host.defer(equation, operands, is_mentioned=False)
        self._await(operands)
        return views.lower(self.emitter, equation, operands)

    def _await(self, values: Sequence[Value]) -> None:
        if any(value.is_awaited for value in values):
            self.host.flush()


def _is_cast_of_tile_array(equation: JaxprEqn, operands: Sequence[Value]) -> bool:
    """Its elements stay on the tiles that the user chose."""
    if equation.primitive.name != "convert_element_type" or operands[0].place is not Place.TILES:
        return False
    dtypes = operands[0].aval.dtype, result_aval(equation).dtype
    return all(dtype in NAMES and NAMES[dtype] not in FP8_DTYPES for dtype in dtypes)
