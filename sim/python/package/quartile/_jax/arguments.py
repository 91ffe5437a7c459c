"""The arguments of a call that are arrays, and not static."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax

from ..errors import InvalidError
from ..tessellate import TileShardedArray
from .primitives import Tiles


class Arguments:
    """As in `jax.jit`, if only the positions or only the names of the static ones are given, the others follow."""

    def __init__(
        self, function: Callable[..., Any], positions: int | Sequence[int] | None, names: str | Iterable[str] | None
    ) -> None:
        self._positions = set([positions] if isinstance(positions, int) else positions or ())
        self._names = set([names] if isinstance(names, str) else names or ())
        if (positions is None) == (names is None):
            return
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            return
        for position, parameter in enumerate(parameters):
            is_static = position in self._positions or parameter.name in self._names
            if is_static and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                self._positions.add(position)
                self._names.add(parameter.name)

    def _dynamic(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self._positions and not self._names:
            return args, kwargs
        static = self._positions | {position + len(args) for position in self._positions if position < 0}
        by_position = [arg for position, arg in enumerate(args) if position not in static]
        return by_position, {name: arg for name, arg in kwargs.items() if name not in self._names}

    def leaves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        return jax.tree_util.tree_leaves(self._dynamic(args, kwargs))

    def leaf_indices(self, option: str, positions: Iterable[int], args: Sequence[Any]) -> list[int]:
        """Where the leaves of the positional arguments that an option names come among those of all."""
        static = {position % len(args) for position in self._positions if -len(args) <= position < len(args)}
        counts = [0 if index in static else len(jax.tree_util.tree_leaves(arg)) for index, arg in enumerate(args)]
        indices: set[int] = set()
        for position in positions:
            if not -len(args) <= position < len(args) or position % len(args) in static:
                raise InvalidError(f"{option} has {position}, but the call has no array argument there")
            indices.update(range(sum(counts[:position]), sum(counts[:position]) + counts[position]))
        return sorted(indices)

    def tiles(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tiles | None]:
        """Those of each leaf that is in a tile array."""
        whole = jax.tree_util.tree_leaves(self._dynamic(args, kwargs), lambda node: isinstance(node, TileShardedArray))
        return [leaf.tiles if isinstance(leaf, TileShardedArray) else None for leaf in whole]
