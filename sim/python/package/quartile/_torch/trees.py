"""Taking the tensors out of arguments and results, and putting others in their place."""

import enum
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree


@dataclass(frozen=True)
class _Static:
    value: Any
    # True equals 1, but is another argument.
    kind: type


@dataclass(frozen=True)
class _Object:
    """One that torch's pytrees do not know, such as transformers' cache."""

    kind: type
    attributes: "Structure"


@dataclass(frozen=True)
class Structure:
    """All of a tree but its tensors, for which it has None."""

    containers: Any
    leaves: tuple[_Static | _Object | None, ...]

    def __hash__(self) -> int:
        return hash(self.leaves)

    def filled(self, tensors: Iterator[Any]) -> Any:
        def leaf_of(leaf: _Static | _Object | None) -> Any:
            if leaf is None:
                return next(tensors)
            if isinstance(leaf, _Static):
                return leaf.value
            made: Any = object.__new__(leaf.kind)
            vars(made).update(leaf.attributes.filled(tensors))
            return made

        return _pytree.tree_unflatten(list(map(leaf_of, self.leaves)), self.containers)


def _may_hold_tensors(leaf: Any) -> bool:
    is_named = callable(leaf) or isinstance(leaf, enum.Enum | types.ModuleType)
    make: Any = type(leaf).__new__
    return hasattr(leaf, "__dict__") and make is object.__new__ and not is_named


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves, containers = _pytree.tree_flatten(tree)
    tensors: list[Any] = []
    described: list[_Static | _Object | None] = []
    for leaf in leaves:
        if isinstance(leaf, torch.Tensor):
            tensors.append(leaf)
            described.append(None)
        elif _may_hold_tensors(leaf):
            own, attributes = flatten(vars(leaf))
            tensors += own
            described.append(_Object(type(leaf), attributes))
        else:
            # A device that tracing saw means nothing outside it.
            value = torch.device("cpu") if isinstance(leaf, torch.device) else leaf
            described.append(_Static(value, type(value)))
    return tensors, Structure(containers, tuple(described))
