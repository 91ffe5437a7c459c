"""JAX's collectives, and changes of layout, as those of the simulator. Theirs all work on axis 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import JaxprEqn

from ...errors import InvalidError, NotModelledError
from ..sharding.layouts import Bits, as_names, bits_of, groups_of, relayout_p
from .carriers import carrier_type, is_held, is_widened
from .emitter import Emitter
from .operands import Id
from .values import Place, Value


@dataclass(frozen=True)
class _Array:
    """An array on each chip, with what can be done to it."""

    emitter: Emitter
    id: Id
    shape: tuple[int, ...]

    def reshaped(self, shape: Sequence[int]) -> "_Array":
        return _Array(self.emitter, self.emitter.builder.reshape(self.id, shape), tuple(shape))

    def moved(self, source: int, target: int) -> "_Array":
        order = [axis for axis in range(len(self.shape)) if axis != source]
        order.insert(target, source)
        id = self.emitter.builder.transpose(self.id, order)
        return _Array(self.emitter, id, tuple(self.shape[axis] for axis in order))

    def cut(self, axis: int, parts: int) -> "_Array":
        """The parts of an axis, along a new axis 0."""
        shape = self.shape
        return self.reshaped((*shape[:axis], parts, shape[axis] // parts, *shape[axis + 1 :])).moved(axis, 0)

    def joined(self, axis: int) -> "_Array":
        """Undoes `cut`."""
        parts, *shape = self.shape
        return self.moved(0, axis).reshaped((*shape[:axis], parts * shape[axis], *shape[axis + 1 :]))

    def among(self, groups: "Groups", kind: str, **settings: Any) -> "_Array":
        id = self.emitter.array("collective", self.id, collective={"kind": kind, **settings}, groups=groups)
        shapes = {
            "all_gather": (len(groups[0]), *self.shape),
            "reduce_scatter": self.shape[1:],
            "own_part": self.shape[1:],
        }
        return _Array(self.emitter, id, shapes.get(kind, self.shape))


Groups = list[list[int]]
_FOLDS = {"psum": "Sum", "psum_invariant": "Sum", "pmax": "Max", "pmin": "Min", "pxor": "Xor"}
_SCATTERED_FOLDS = {"reduce_scatter": "Sum", "pmax_scatter": "Max", "pmin_scatter": "Min"}


def _groups(emitter: Emitter, params: dict[str, Any]) -> Groups:
    names = [name for name in as_names(params.get("axis_name", params.get("axes", ()))) if not isinstance(name, int)]
    bits: Bits = params.get("bits") or bits_of(emitter.mesh, names)
    groups = groups_of(emitter.choices.chips, bits)
    if subgroups := params.get("axis_index_groups"):
        return [[group[place] for place in places] for group in groups for places in subgroups]
    return groups


def _all_reduce(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    op = _FOLDS[equation.primitive.name]
    # `vmap` has turned the name of its own axis into a position.
    if positions := [axis for axis in equation.params.get("axes", ()) if isinstance(axis, int)]:
        x = _Array(x.emitter, x.emitter.array("reduce", x.id, op=op, axes=positions), x.shape)
    return x.among(groups, "all_reduce", op=op)


def _all_gather(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    return x.among(groups, "all_gather").moved(0, equation.params["all_gather_dimension"])


def _reduce_scatter(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    parts = x.cut(equation.params["scatter_dimension"], len(groups[0]))
    return parts.among(groups, "reduce_scatter", op=_SCATTERED_FOLDS[equation.primitive.name])


def _all_to_all(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    parts = x.cut(equation.params["split_axis"], len(groups[0]))
    return parts.among(groups, "all_to_all").joined(equation.params["concat_axis"])


def _permute(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    if groups[0] != sorted(groups[0]):
        # Some versions of JAX count the places in the mesh's order, and others refuse this.
        raise InvalidError(f"`ppermute`{x.emitter.site} must name its axes in the order of the mesh")
    pairs = [[place % len(groups[0]) for place in pair] for pair in equation.params["perm"]]
    return x.among(groups, "permute", pairs=pairs)


def _broadcast(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    return x.among(groups, "permute", pairs=[(equation.params["source"], place) for place in range(len(groups[0]))])


def _relayout(equation: JaxprEqn, x: _Array, groups: Groups) -> _Array:
    """The bits that an axis must lose go to another axis by an all-to-all if they can, and are gathered if not."""
    chips, losses, gains = x.emitter.choices.chips, {}, {}
    for axis, (source, target) in enumerate(zip(equation.params["source"], equation.params["target"], strict=True)):
        kept = max(count for count in range(len(source) + 1) if source[:count] == target[:count])
        losses[axis], gains[axis] = source[kept:], target[kept:]
    for axis, bits in losses.items():
        taker = next((other for other in gains if gains[other] == bits and not losses[other]), None)
        if bits and taker is not None:
            x = x.cut(taker, 1 << len(bits)).among(groups_of(chips, bits), "all_to_all").joined(axis)
            gains[taker] = ()
        elif bits:
            x = x.among(groups_of(chips, bits), "all_gather").joined(axis)
    for axis, bits in gains.items():
        if bits:
            x = x.cut(axis, 1 << len(bits)).among(groups_of(chips, bits), "own_part")
    return x


RULES: dict[str, Callable[[JaxprEqn, _Array, Groups], _Array]] = {
    **dict.fromkeys(_FOLDS, _all_reduce),
    **dict.fromkeys(_SCATTERED_FOLDS, _reduce_scatter),
    **dict.fromkeys(["all_gather", "all_gather_invariant", "all_gather_reduced"], _all_gather),
    "all_to_all": _all_to_all,
    "axis_index": lambda equation, places, groups: places.among(groups, "own_part"),
    "pbroadcast": _broadcast,
    "ppermute": _permute,
    relayout_p.name: _relayout,
}


def is_collective(equation: JaxprEqn) -> bool:
    """One over a `vmap`'s axis alone is not: that is a reduction."""
    params, name = equation.params, equation.primitive.name
    if name in _FOLDS:
        return "bits" in params or not all(isinstance(axis, int) for axis in params["axes"])
    return name in RULES or "axis_name" in params or name.startswith("unreduced")


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    name = emitter.operation = equation.primitive.name
    if name not in RULES:
        raise NotModelledError(f"the collective `{name}`{emitter.site} is not modelled")
    groups, is_fold = _groups(emitter, equation.params), name in _FOLDS or name in _SCATTERED_FOLDS
    if name == "axis_index":
        places = np.arange(len(groups[0]), dtype=np.int32)
        operands = [Value.constant(places, ShapedArray(places.shape, places.dtype))]
    results = []
    for operand, var in zip(operands, equation.outvars, strict=True):
        if is_fold and not is_held(operand.aval) and len(groups[0]) > 1:
            raise NotModelledError(f"`{name}`{emitter.site}: a tile cannot compute with {operand.aval.dtype}")
        x = _Array(emitter, emitter.id(operand), tuple(carrier_type(operand.aval)[1]))
        id = RULES[name](equation, x, groups).reshaped(carrier_type(var.aval)[1]).id
        if is_fold and is_widened(var.aval):
            id = emitter.array("round_to_bfloat16", id)
        results.append(Value(var.aval, id, Place.SPREAD))
    return results
