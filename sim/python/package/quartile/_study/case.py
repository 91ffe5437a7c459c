"""One call of a function, with its products rounded in any way."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import jax

from .. import _native, _scopes
from .._interrupt import interruptibly
from .._jax.function import Function, jit
from .._jax.lowering import lower
from .._jax.lowering.carriers import from_carrier, to_carrier
from .._jax.planned import Planned
from .._jax.sharding.replicas import meshes_of
from .._tensors import Array, Packed, pack, unpack
from ..errors import InvalidError, NotModelledError

T = TypeVar("T")
# The type that each product is rounded to.
Choice = Sequence[str | None]


def as_function(function: Callable[..., Any], options: dict[str, Any]) -> Function:
    if isinstance(function, Function):
        raise InvalidError(
            f"give the function or module itself with its options, and not the `jit` of `{function.name}`"
        )
    return jit(function, **options)


class Case:
    def __init__(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.name = function.name
        self.call = call = function._call(args, kwargs)
        for mesh, site in meshes_of(call.plain):
            if mesh.size > 1:
                raise NotModelledError(
                    f"`{self.name}` has a mesh{site}, but only a function with none can be evaluated"
                )
        lowered = lower(call.plain.jaxpr, call.plain.debug_info, call.input_tiles, call.choices)
        function._announce(lowered)
        # Those whose rounding is for `products=` to say. The others stay as they are.
        self.products = [added for added in lowered.products if not added.product.is_pinned]
        self.all_products = lowered.products
        if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in call.leaves):
            raise InvalidError(f"the arguments of `{self.name}` must have values, and not only shapes")
        boundary = call.plain.boundary
        inputs = [pack(array) for array in map(to_carrier, boundary.inputs(call.leaves), boundary.input_avals)]
        self._cancel = _native.Cancel()
        self._evaluator = _native.Evaluator(lowered.program, call.choices.device, inputs, self._cancel)

    def choice_of(self, mapping: Mapping[str, str | None]) -> Choice:
        def dtype(site: Any) -> str | None:
            matching = (
                dtype
                for glob, dtype in reversed(list(mapping.items()))
                if _scopes.matches(glob, site.shown_scope, site.source)
            )
            return next(matching, None)

        return [dtype(added.product.site) for added in self.products]

    def interruptibly(self, work: Callable[[], T]) -> T:
        return interruptibly(work, self._cancel.cancel)

    def _settings(self, choice: Choice) -> list[tuple[_native.Value, str]]:
        pairs = zip(self.products, choice, strict=True)
        return [(added.result, json.dumps(added.product.rounded_to(dtype))) for added, dtype in pairs]

    def _results(self, outputs: Sequence[Packed], keeps_float32: bool = False) -> list[Array]:
        def result(array: Array, aval: Any) -> Array:
            return array if keeps_float32 and array.dtype == "float32" else from_carrier(array, aval)

        boundary = self.call.plain.boundary
        return list(map(result, map(unpack, outputs), boundary.output_avals[: boundary.output_tree.num_leaves]))

    def reference(self) -> list[Array]:
        settings = [(added.result, json.dumps(added.product.rounded_to(None))) for added in self.all_products]
        return self._results(self._evaluator.reference(settings), keeps_float32=True)

    def remember_unrounded(self) -> list[Array]:
        return self._results(self._evaluator.remember(self._settings([None] * len(self.products))))

    def outputs(self, choice: Choice) -> list[Array]:
        return self._results(self._evaluator.outputs(self._settings(choice)))

    def operands(self, choice: Choice) -> list[dict[str, Any]]:
        operands: list[dict[str, Any]] = json.loads(self._evaluator.operands(self._settings(choice)))
        return operands

    def all_operands(self) -> list[dict[str, Any]]:
        """Those of `all_products`, for their peaks, which no format changes."""
        settings = [(added.result, json.dumps(added.product.rounded_to("float8_143"))) for added in self.all_products]
        operands: list[dict[str, Any]] = json.loads(self._evaluator.operands(settings))
        return operands

    def held_bytes(self, choice: Choice) -> int:
        return self._evaluator.held_bytes(self._settings(choice))

    def planned(self, mapping: Mapping[str, str | None]) -> Planned:
        precision = replace(self.call.choices.precision, rules=tuple(mapping.items()))
        return Planned(
            self.name, self.call.plain, self.call.input_tiles, replace(self.call.choices, precision=precision)
        )

    def simulated(self, planned: Planned) -> list[Array]:
        inputs = planned.inputs(self.call.leaves)
        outputs, _ = planned.runner.run(inputs, _native.RandomState(), planned.choices.rounding_seed)
        return self._results(list(map(pack, outputs)))
