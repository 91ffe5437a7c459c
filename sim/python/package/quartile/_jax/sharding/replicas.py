"""A function's arguments and results, as the chips that share its program take and give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding

from ..._tensors import Array
from ...errors import InvalidError
from ..lowering.jaxprs import opened
from ..lowering.sites import Site
from ..tracing import Plain
from . import layouts
from .meshes import checked_layout, meshes_in
from .partition import Partitioned, partitioned
from .wishes import wishes_of


def meshes_of(plain: Plain) -> list[tuple[Any, Site]]:
    site = Site.of_definition(plain.debug_info)
    return [*meshes_in(plain.jaxpr, site), *((sharding.mesh, site) for sharding in plain.shardings if sharding)]


@dataclass(frozen=True)
class Replicas:
    chips: int
    parts: Partitioned
    # That of the arguments, if they are on real devices.
    mesh: Mesh | None

    @staticmethod
    def of(plain: Plain, chips: int, residents: Mapping[int, int | None]) -> "Replicas | None":
        """There are none for one chip, or for a function with no mesh."""
        meshes = meshes_of(plain)
        for mesh, site in meshes:
            if mesh.size != chips:
                raise InvalidError(
                    f"the mesh {dict(mesh.shape)}{site} has size {mesh.size}, but `jit` has chips={chips}"
                )
        if not meshes or chips == 1:
            return None
        real = (sharding.mesh for sharding in plain.shardings if sharding and isinstance(sharding.mesh, Mesh))
        return Replicas(chips, _partitioned(plain, residents), next(real, None))

    def input(self, index: int, array: Array) -> Array:
        return layouts.split(array, self.parts.inputs[index], self.chips)

    def output(self, index: int, parts: Array) -> Array:
        return layouts.joined(parts, self.parts.outputs[index])

    def placed(self, arrays: Sequence[Any], avals: Sequence[Any]) -> list[Any]:
        """The results on the arguments' mesh, so that they can be passed back."""
        if self.mesh is None:
            return list(arrays)
        is_explicit = bool(self.mesh.explicit_axes)
        pairs = zip(avals, self.parts.outputs, strict=True)
        specs = [aval.sharding.spec if is_explicit else layouts.spec_of(self.mesh, layout) for aval, layout in pairs]
        return list(jax.device_put(list(arrays), [NamedSharding(self.mesh, spec) for spec in specs]))


def _partitioned(plain: Plain, residents: Mapping[int, int | None]) -> Partitioned:
    """An input is laid out as its sharding says, or as its first use wants it, or as its next value is made."""
    body, where = opened(plain.jaxpr), str(Site.of_definition(plain.debug_info))
    asked = list(wishes_of(body, ()))
    for index, sharding in enumerate(plain.shardings):
        if sharding:
            asked[index] = checked_layout(sharding, body.invars[index], where)
    inputs = [layout or layouts.whole(var.aval.ndim) for layout, var in zip(asked, body.invars, strict=True)]
    first = partitioned(plain.jaxpr, inputs)
    updates = {output: input for input, output in residents.items() if output is not None}
    if not updates:
        return first
    for output, input in updates.items():
        inputs[input] = asked[input] or first.outputs[output]
    outputs = [inputs[updates[index]] if index in updates else None for index in range(len(body.outvars))]
    return partitioned(plain.jaxpr, inputs, outputs)
