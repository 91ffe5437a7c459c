"""A traced function as a plain one: from values to values, in the primitives that XLA would be given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax._src.state.discharge import discharge_state
from jax.extend.core import jaxprs_in_params

from .lowering.jaxprs import constants_of, opened, without_high_level


@dataclass(frozen=True)
class Boundary:
    """How a call's arguments and results stand to the inputs and outputs of its plain jaxpr."""

    input_avals: Sequence[Any]
    output_avals: Sequence[Any]
    output_tree: Any
    # The `Ref`s that the function closes over. They are the last inputs.
    closed_over: Sequence[Any]
    # The inputs that are `Ref`s. Their last values are the last outputs.
    references: Sequence[int]

    def inputs(self, leaves: Sequence[Any]) -> list[Any]:
        given = [*leaves, *self.closed_over]
        return [leaf[...] if isinstance(leaf, jax.Ref) else leaf for leaf in given] if self.references else given

    def results(self, leaves: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """It also gives each `Ref` its new value."""
        given, count = [*leaves, *self.closed_over], self.output_tree.num_leaves
        for input, output in zip(self.references, outputs[count:], strict=True):
            given[input][...] = output
        return self.output_tree.unflatten(outputs[:count])


@dataclass(frozen=True)
class Plain:
    jaxpr: Any
    # What JAX knows of the user's function: the names of its arguments, and where it is.
    debug_info: Any
    boundary: Boundary
    # For each argument, its `NamedSharding` if that is over several devices.
    shardings: Sequence[Any] = ()


def _is_reference(var: Any) -> bool:
    return isinstance(var.aval, jax.ref.AbstractRef)


def _makes_references(jaxpr: Any) -> bool:
    return any(
        equation.primitive.name in ("new_ref", "empty_ref", "run_state")
        or any(map(_makes_references, jaxprs_in_params(equation.params)))
        for equation in opened(jaxpr).eqns
    )


def plain(traced: Any, shardings: Sequence[Any] = ()) -> Plain:
    jaxpr = without_high_level(traced.jaxpr)
    body, constants = opened(jaxpr), constants_of(jaxpr)
    closed_over = {var: constant for var, constant in zip(body.constvars, constants, strict=True) if _is_reference(var)}
    inputs = [*body.invars, *closed_over]
    references = [index for index, var in enumerate(inputs) if _is_reference(var)]

    def on_values(*values: Any) -> list[Any]:
        given = {var: jax.new_ref(x) if _is_reference(var) else x for var, x in zip(inputs, values, strict=True)}
        given = dict(zip(body.constvars, constants, strict=True)) | given
        results = jax.core.eval_jaxpr(body, [given[var] for var in body.constvars], *map(given.get, body.invars))
        return [*results, *(given[inputs[index]][...] for index in references)]

    if references or _makes_references(jaxpr):
        avals = [var.aval.inner_aval if _is_reference(var) else var.aval for var in inputs]
        jaxpr = discharge_state(jax.make_jaxpr(on_values)(*avals))
    boundary = Boundary(jaxpr.in_avals, jaxpr.out_avals, traced.out_tree, list(closed_over.values()), references)
    return Plain(jaxpr, opened(traced.jaxpr).debug_info, boundary, shardings)
