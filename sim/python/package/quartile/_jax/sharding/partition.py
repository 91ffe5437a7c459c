"""A jaxpr rewritten for one chip's parts of its arrays.

Layouts spread forwards from the inputs. The result is for `lowering` alone: JAX would not accept its types.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from jax.core import ShapedArray
from jax.extend.core import JaxprEqn, Primitive, Var

from ..lowering.jaxprs import body_parameter, new_equation, opened, scan_counts
from ..lowering.operands import shape_of
from ..lowering.sites import Site
from .factors import Factors, Names, factors_of, local_parameters
from .layouts import Bits, Layout, local_shape, relayout_p, whole
from .meshes import checked_layout, constraint_of, meshes_in, specified


@dataclass(frozen=True)
class Partitioned:
    jaxpr: Any
    inputs: Sequence[Layout]
    outputs: Sequence[Layout]


@dataclass(frozen=True)
class _Part:
    """A chip's part of a value."""

    atom: Any
    layout: Layout


def _whole(atom: Any) -> Layout:
    return whole(len(getattr(atom.aval, "shape", ())))


def _new_part(var: Any, layout: Layout) -> _Part:
    aval = var.aval
    if any(layout):
        aval = ShapedArray(local_shape(aval.shape, layout), aval.dtype, aval.weak_type)
    return _Part(Var(aval), layout)


def partitioned(jaxpr: Any, inputs: Sequence[Layout], outputs: Sequence[Layout | None] = ()) -> Partitioned:
    """An output for which no layout is given keeps the one that it is made in."""
    body = opened(jaxpr)
    rewrite = _Rewrite(dict(zip(body.invars, map(_new_part, body.invars, inputs), strict=True)))
    invars = [rewrite.part(var).atom for var in body.invars]
    for equation in body.eqns:
        rewrite.equation(equation)
    asked = dict(enumerate(outputs))
    results = [rewrite.part(atom, asked.get(index)) for index, atom in enumerate(body.outvars)]
    new = body.replace(invars=invars, outvars=[result.atom for result in results], eqns=rewrite.equations)
    return Partitioned(
        new if body is jaxpr else jaxpr.replace(jaxpr=new), inputs, [result.layout for result in results]
    )


class _Rewrite:
    def __init__(self, parts: dict[Any, _Part]) -> None:
        self.equations: list[JaxprEqn] = []
        self._parts = parts
        self._relaid: dict[tuple[Var, Layout], _Part] = {}
        self._broadcasts: dict[Var, JaxprEqn] = {}
        # The equation whose source line new ones take.
        self._current: JaxprEqn | None = None

    def part(self, atom: Any, layout: Layout | None = None) -> _Part:
        """A value in this layout, or else as it is."""
        own = self._parts.get(atom) if isinstance(atom, Var) else None
        own = own or _Part(atom, _whole(atom))
        if layout is None or layout == own.layout:
            return own
        key = own.atom if isinstance(atom, Var) else Var(atom.aval), layout
        if key not in self._relaid:
            self._relaid[key] = self._relay(atom, own, layout)
        return self._relaid[key]

    def _relay(self, atom: Any, own: _Part, layout: Layout) -> _Part:
        broadcast = self._broadcasts.get(atom) if isinstance(atom, Var) else None
        if broadcast and (factors := factors_of(broadcast)):
            # To make only the part is free, and to cut it from the whole is not.
            return self._split(broadcast, factors, dict(zip(factors.results[0], layout, strict=True)))[0]
        return self._added(relayout_p, own, _new_part(atom, layout), source=own.layout, target=layout)

    def _added(self, primitive: Primitive, operand: _Part, result: _Part, **params: Any) -> _Part:
        self.equations.append(new_equation(primitive, operand.atom, result.atom, params, self._current))
        return result

    def _copy(
        self, equation: JaxprEqn, operands: Sequence[Layout], results: Sequence[Layout], **params: Any
    ) -> list[_Part]:
        invars = [self.part(atom, layout).atom for atom, layout in zip(equation.invars, operands, strict=True)]
        parts = list(map(_new_part, equation.outvars, results))
        outvars = [part.atom for part in parts]
        self.equations.append(equation.replace(invars=invars, outvars=outvars, params=equation.params | params))
        return parts

    def equation(self, equation: JaxprEqn) -> None:
        self._current = equation
        self._parts.update(zip(equation.outvars, self._results(equation), strict=True))
        if equation.primitive.name == "broadcast_in_dim":
            self._broadcasts[equation.outvars[0]] = equation

    def _results(self, equation: JaxprEqn) -> Sequence[_Part]:
        given = [self.part(atom).layout for atom in equation.invars]
        control = {"shard_map": self._shard_map, "scan": self._scan, "while": self._while, "cond": self._cond}
        if rule := control.get(equation.primitive.name):
            return rule(equation, given)
        if constraint := constraint_of(equation):
            [x] = equation.invars
            return [self.part(x, checked_layout(constraint, x, str(Site().of(equation))))]
        if body := body_parameter(equation):
            inner = partitioned(equation.params[body], given)
            return self._copy(equation, given, inner.outputs, **{body: inner.jaxpr})
        if any(map(any, given)) and (factors := factors_of(equation)):
            return self._split(equation, factors, _chosen(equation, factors, given))
        return self._copy(equation, list(map(_whole, equation.invars)), list(map(_whole, equation.outvars)))

    def _split(self, equation: JaxprEqn, factors: Factors, chosen: dict[Hashable, Bits]) -> list[_Part]:
        def layout(names: Names) -> Layout:
            return tuple(chosen.get(name, ()) for name in names)

        operands, results = list(map(layout, factors.operands)), list(map(layout, factors.results))
        first = local_shape(shape_of(equation.invars[0]), operands[0])
        params = local_parameters(equation, first, local_shape(shape_of(equation.outvars[0]), results[0]))
        parts = self._copy(equation, operands, results, **params)
        folded = sum((bits for name, bits in chosen.items() if name not in factors.results[0]), ())
        if factors.fold and folded:
            return [self._added(factors.fold, parts[0], _new_part(equation.outvars[0], results[0]), bits=folded)]
        return parts

    def _shard_map(self, equation: JaxprEqn, given: Sequence[Layout]) -> list[_Part]:
        """Its body is for one chip already, but for any axes of the mesh that it leaves to a `shard_map` within."""
        body = equation.params["jaxpr"]
        if any(meshes_in(body, Site())):
            body = partitioned(body, list(map(_whole, body.invars)), list(map(_whole, body.outvars))).jaxpr
        operands = specified(equation, "in_specs", equation.invars)
        return self._copy(equation, operands, specified(equation, "out_specs", equation.outvars), jaxpr=body)

    def _scan(self, equation: JaxprEqn, given: Sequence[Layout]) -> list[_Part]:
        fixed, carried = scan_counts(equation.params)
        slices = [layout[1:] for layout in given[fixed + carried :]]
        body = _loop_body(equation.params["jaxpr"], given[:fixed], given[fixed : fixed + carried], slices)
        operands = [*body.inputs[: fixed + carried], *(((), *layout) for layout in slices)]
        results = [*body.outputs[:carried], *(((), *layout) for layout in body.outputs[carried:])]
        return self._copy(equation, operands, results, jaxpr=body.jaxpr)

    def _while(self, equation: JaxprEqn, given: Sequence[Layout]) -> list[_Part]:
        params = equation.params
        for_condition, rest = given[: params["cond_nconsts"]], given[params["cond_nconsts"] :]
        body = _loop_body(params["body_jaxpr"], rest[: params["body_nconsts"]], rest[params["body_nconsts"] :], [])
        predicate = _whole(opened(params["cond_jaxpr"]).outvars[0])
        if predicate:
            return self._copy(equation, list(map(_whole, equation.invars)), list(map(_whole, equation.outvars)))
        condition = partitioned(params["cond_jaxpr"], [*for_condition, *body.outputs])
        operands = [*for_condition, *body.inputs]
        return self._copy(equation, operands, body.outputs, cond_jaxpr=condition.jaxpr, body_jaxpr=body.jaxpr)

    def _cond(self, equation: JaxprEqn, given: Sequence[Layout]) -> list[_Part]:
        first, *others = equation.params["branches"]
        lead = partitioned(first, given[1:])
        branches = (lead.jaxpr, *(partitioned(branch, given[1:], lead.outputs).jaxpr for branch in others))
        return self._copy(equation, given, lead.outputs, branches=branches)


def _loop_body(jaxpr: Any, fixed: Sequence[Layout], carried: Sequence[Layout], slices: Sequence[Layout]) -> Partitioned:
    """The carried values keep the layouts that a first pass would leave them in."""
    first = partitioned(jaxpr, [*fixed, *carried, *slices])
    settled = first.outputs[: len(carried)]
    return first if list(settled) == list(carried) else partitioned(jaxpr, [*fixed, *settled, *slices], settled)


def _chosen(equation: JaxprEqn, factors: Factors, given: Sequence[Layout]) -> dict[Hashable, Bits]:
    """How each factor is split. The largest operand stays as it is, and then the next as far as it can."""
    lengths: dict[Hashable, int] = {}
    for atom, names in zip([*equation.invars, *equation.outvars], [*factors.operands, *factors.results], strict=True):
        for name, length in zip(names, shape_of(atom), strict=True):
            lengths[name] = math.gcd(lengths.get(name, 0), length)
    chosen: dict[Hashable, Bits] = {}
    for index in sorted(range(len(given)), key=lambda index: -math.prod(shape_of(equation.invars[index]))):
        for name, bits in zip(factors.operands[index], given[index], strict=True):
            is_free = name is not None and name not in chosen and not set(bits) & set(sum(chosen.values(), ()))
            if bits and is_free and lengths[name] % (1 << len(bits)) == 0:
                chosen[name] = bits
    return chosen
