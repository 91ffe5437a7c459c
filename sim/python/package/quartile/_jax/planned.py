"""A function's program for one set of shapes, and what its chip holds between calls."""

import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from .._native import RandomState
from .._runner import Runner
from .._tensors import Array
from ..report import Report
from .lowering import Choices, lower
from .lowering.carriers import from_carrier, to_carrier
from .primitives import Tiles
from .sharding.replicas import Replicas
from .target import stock_device_put, stock_jit
from .tracing import Plain

_copied_into_jax = stock_jit(lambda arrays: arrays, donate_argnums=0)
_BYTES_WORTH_SHARING = 1 << 20


def _as_jax_arrays(arrays: Sequence[Any]) -> list[Any]:
    """`device_put` shares an array's memory, but for a small one takes several times as long as a copy."""
    is_large = [isinstance(array, np.ndarray) and array.nbytes >= _BYTES_WORTH_SHARING for array in arrays]
    copies = iter(_copied_into_jax([array for array, large in zip(arrays, is_large, strict=True) if not large]))
    return [stock_device_put(array) if large else next(copies) for array, large in zip(arrays, is_large, strict=True)]


def _typed_as(array: Any, aval: Any) -> Any:
    """JAX has no function that makes an array weakly typed, but its primitive can."""
    if not getattr(aval, "weak_type", False):
        return array
    return jax.lax.convert_element_type_p.bind(array, new_dtype=aval.dtype, weak_type=True, sharding=None)


class Planned:
    def __init__(self, name: str, plain: Plain, input_tiles: Sequence[Tiles | None], choices: Choices) -> None:
        self.choices = choices
        self._replicas = replicas = Replicas.of(plain, choices.chips, choices.residents)
        jaxpr = replicas.parts.jaxpr if replicas else plain.jaxpr
        self.lowered = lowered = lower(jaxpr, plain.debug_info, input_tiles, choices, replicas.chips if replicas else 1)
        self.runner = Runner(name, lowered.program, choices.device, choices.chips, lowered.callbacks, lowered.is_steady)
        self._boundary = plain.boundary
        self._input_avals = plain.boundary.input_avals
        self._output_avals = plain.boundary.output_avals
        self._turn = threading.Lock()
        # The array that each resident input has on the tiles, and those that the last call took and gave.
        self._held: dict[int, Any] = {}
        self._taken: dict[int, Any] = {}
        self._given: list[Any] = []

    def _input(self, index: int, leaf: Any) -> tuple[str, Array]:
        array = to_carrier(leaf, self._input_avals[index])
        return self.lowered.input_names[index], self._replicas.input(index, array) if self._replicas else array

    def inputs(self, leaves: Sequence[Any]) -> list[tuple[str, Array]]:
        return [self._input(index, leaf) for index, leaf in enumerate(self._boundary.inputs(leaves))]

    def _is_same(self, index: int, leaf: Any, kept: Any) -> bool:
        """Only JAX's arrays cannot change, so any other is compared."""
        if kept is None or isinstance(leaf, jax.Array):
            return leaf is kept
        aval = self._input_avals[index]
        new, old = (to_carrier(array, aval).ravel().view(np.uint8) for array in (leaf, kept))
        return np.array_equal(new, old)

    def updates_seen(self, leaves: Sequence[Any], donated: Sequence[int]) -> dict[int, int | None]:
        """Which output updates each resident input, going by what the caller has passed back."""
        leaves = self._boundary.inputs(leaves)
        updates = dict(self.choices.residents)
        outputs = {id(array): index for index, array in enumerate(self._given)}
        for input, output in updates.items():
            if id(leaves[input]) in outputs:
                updates[input] = outputs[id(leaves[input])]
            elif (
                output is not None
                and input not in donated
                and self._is_same(input, leaves[input], self._taken.get(input))
            ):
                is_unchanged = self._is_same(input, leaves[input], self._held.get(input))
                updates[input] = output if is_unchanged else None
        return updates

    def _run(self, inputs: Sequence[tuple[str, Array]], random_state: RandomState) -> tuple[list[Any], Report]:
        outputs, report = self.runner.run(inputs, random_state, self.choices.rounding_seed)
        # This copy is the simulator's and not the chip's, so it is in no report. It is what lets a result be an
        # ordinary array, which keeps its values when a later call overwrites them on the tiles.
        for index, name in sorted(self.lowered.outputs_on_chip.items()):
            outputs.insert(index, self.runner.resident(name))
        if self._replicas:
            outputs = [self._replicas.output(index, parts) for index, parts in enumerate(outputs)]
        arrays = _as_jax_arrays(list(map(from_carrier, outputs, self._output_avals)))
        arrays = list(map(_typed_as, arrays, self._output_avals))
        return self._replicas.placed(arrays, self._output_avals) if self._replicas else arrays, report

    def _run_with_residents(self, leaves: Sequence[Any], random_state: RandomState) -> tuple[list[Any], Report]:
        held, self._held = self._held, {}
        sent = [index for index, leaf in enumerate(leaves) if not self._is_same(index, leaf, held.get(index))]
        arrays, report = self._run([self._input(index, leaves[index]) for index in sent], random_state)
        for input, output in self.choices.residents.items():
            leaf = leaves[input]
            if isinstance(leaf, jax.Array):
                self._taken[input] = leaf
            else:
                self._taken[input] = np.array(leaf) if input in sent else held[input]
            self._held[input] = self._taken[input] if output is None else arrays[output]
        self._given = arrays
        return arrays, report

    def run(self, leaves: Sequence[Any], random_state: RandomState) -> tuple[Any, Report]:
        if self.choices.residents:
            with self._turn:
                arrays, report = self._run_with_residents(self._boundary.inputs(leaves), random_state)
        else:
            arrays, report = self._run(self.inputs(leaves), random_state)
        return self._boundary.results(leaves, arrays), report
