"""The meshes that a function names, and the layouts that it asks for."""

from collections.abc import Iterator
from typing import Any

from jax.extend.core import JaxprEqn, jaxprs_in_params
from jax.sharding import NamedSharding

from ...errors import InvalidError
from ..lowering.jaxprs import opened
from ..lowering.operands import shape_of
from ..lowering.sites import Site
from .layouts import Layout, divides, layout_of


def named_sharding(sharding: Any) -> NamedSharding | None:
    """It has one if it is over several devices."""
    return sharding if isinstance(sharding, NamedSharding) and sharding.mesh.size > 1 else None


def constraint_of(equation: JaxprEqn) -> NamedSharding | None:
    name, params = equation.primitive.name, equation.params
    if name == "device_put" and len(equation.invars) == 1:
        return named_sharding(params["devices"][0])
    parameter = {"sharding_constraint": "sharding", "reshard": "dst_sharding"}.get(name)
    return named_sharding(params[parameter]) if parameter else None


def meshes_in(jaxpr: Any, site: Site) -> Iterator[tuple[Any, Site]]:
    for equation in opened(jaxpr).eqns:
        if equation.primitive.name == "shard_map":
            yield equation.params["mesh"], site.of(equation)
        elif constraint := constraint_of(equation):
            yield constraint.mesh, site.of(equation)
        for inner in jaxprs_in_params(equation.params):
            yield from meshes_in(inner, site)


def checked_layout(sharding: NamedSharding, atom: Any, where: str) -> Layout:
    layout = layout_of(sharding.mesh, sharding.spec, len(shape_of(atom)))
    if not divides(layout, shape_of(atom)):
        mesh = dict(sharding.mesh.shape)
        raise InvalidError(
            f"an array of shape {shape_of(atom)}{where} does not divide by {sharding.spec} on the mesh {mesh}"
        )
    return layout


def specified(equation: JaxprEqn, specs: str, atoms: Any) -> list[Layout]:
    """The layouts of a `shard_map`'s operands or results."""
    pairs = zip(equation.params[specs], atoms, strict=True)
    return [layout_of(equation.params["mesh"], spec, len(shape_of(atom))) for spec, atom in pairs]
