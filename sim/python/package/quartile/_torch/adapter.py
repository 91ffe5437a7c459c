"""A module as a JAX function, with the way of a call's arguments into that and of its results back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import torch
from torch.utils import _pytree
from torchax.tensor import Tensor

from . import tracing
from .tensors import to_array, to_tensor
from .trees import Structure, flatten


@dataclass(frozen=True)
class _Form:
    """What a trace depends on, beside the types of its arrays."""

    args: tuple[Structure, ...]
    kwargs: tuple[tuple[str, Structure], ...]
    are_training: tuple[bool, ...]


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Outcome:
    """What the arrays that a trace gives stand for."""

    # Of the result, the buffers that changed by their names, and the arguments' leaves that did by their places.
    structure: Structure
    # Which of the arrays each tensor of that is.
    arrays: tuple[int, ...]
    has_drawn: bool


def _draw_key() -> Any:
    return torch.randint(2**32, (2,)).numpy().astype(np.uint32)


class Adapter:
    STATE_ARGNUM = 0
    STATIC_ARGNUM = 1
    # The call's own positional arguments start here.
    FIRST_ARGNUM = 4

    def __init__(self, module: Any) -> None:
        self._module = module
        self.name = type(module).__name__

    def _state(self) -> dict[str, Any]:
        """Its parameters and buffers, and the tensors that are plain attributes."""
        state = dict(self._module.named_parameters()) | dict(self._module.named_buffers())
        for prefix, inner in self._module.named_modules():
            tensors = {name: value for name, value in vars(inner).items() if isinstance(value, torch.Tensor)}
            state |= {f"{prefix}.{name}".removeprefix("."): tensor for name, tensor in tensors.items()}
        return state

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Those of `function`."""
        arrays, structures = {}, {}
        for name, argument in [*enumerate(args), *kwargs.items()]:
            tensors, structures[name] = flatten(argument)
            arrays[name] = [to_array(f"argument {name}", tensor) for tensor in tensors]
        form = _Form(
            tuple(structures[position] for position in range(len(args))),
            tuple((name, structures[name]) for name in kwargs),
            tuple(inner.training for inner in self._module.modules()),
        )
        # Only a module that draws moves torch's generator on, in `results`.
        with torch.random.fork_rng(devices=[]):
            key = _draw_key()
        state = {name: to_array(name, tensor) for name, tensor in self._state().items()}
        return [
            state,
            form,
            key,
            {name: arrays[name] for name in kwargs},
            *(arrays[index] for index in range(len(args))),
        ]

    def function(self, module: dict[str, Any], form: _Form, key: Any, named: dict[str, Any], *args: Any) -> Any:
        environment = tracing.Tracing(jax.random.wrap_key_data(key, impl="threefry2x32"))

        def filled(structure: Structure, arrays: Sequence[Any]) -> Any:
            return structure.filled(Tensor(array, environment) for array in arrays)

        def snapshot(tree: Any) -> tuple[list[Any], Structure]:
            tensors, structure = flatten(tree)
            return list(map(environment.array_of, tensors)), structure

        def has_changed(tree: Any, before: tuple[list[Any], Structure]) -> bool:
            arrays, structure = snapshot(tree)
            return structure != before[1] or list(map(id, arrays)) != list(map(id, before[0]))

        state = {name: Tensor(array, environment) for name, array in module.items()}
        given = list(map(filled, form.args, args)), {name: filled(own, named[name]) for name, own in form.kwargs}
        leaves = _pytree.tree_leaves(given)
        before = list(map(snapshot, leaves))
        result = tracing.call(self._module, environment, state, *given)

        buffers = {name: tensor for name, tensor in state.items() if environment.array_of(tensor) is not module[name]}
        changed = {place: leaf for place, leaf in enumerate(leaves) if has_changed(leaf, before[place])}
        arrays, structure = snapshot((result, buffers, changed))
        distinct = {id(array): array for array in arrays}
        places = {own: place for place, own in enumerate(distinct)}
        return list(distinct.values()), _Outcome(
            structure, tuple(places[id(array)] for array in arrays), environment.has_drawn
        )

    def outputs(self, returned: Any) -> Any:
        """What the module gives, from what `function` does."""
        return self._unpacked(returned)[0]

    def _unpacked(self, returned: Any) -> Any:
        arrays, outcome = returned
        tensors = list(map(to_tensor, arrays))
        return outcome.structure.filled(tensors[index] for index in outcome.arrays)

    def results(self, returned: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """As `outputs`, and it changes the buffers and the arguments that the module changed in place."""
        result, buffers, changed = self._unpacked(returned)
        state, leaves = self._state() if buffers else {}, _pytree.tree_leaves((list(args), dict(kwargs)))
        with torch.no_grad():
            for name, tensor in buffers.items():
                state[name].resize_(tensor.shape).copy_(tensor)
            for place, leaf in changed.items():
                if isinstance(leaf, torch.Tensor):
                    leaves[place].copy_(leaf)
                else:
                    vars(leaves[place]).update(vars(leaf))
        if returned[1].has_drawn:
            _draw_key()
        return result
