"""The program that is being built, and the way of values into it."""

import contextlib
import json
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ... import _native
from ..._runner import Callbacks
from ..._tensors import Array, pack
from .carriers import to_carrier
from .choices import Choices
from .precision import Precisions, Product
from .sites import Site
from .values import Value


@dataclass(frozen=True)
class AddedProduct:
    product: Product
    rounding: str | None
    result: _native.Value


class Emitter:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.builder = _native.Builder(choices.codelets)
        self.callbacks = Callbacks()
        self.site = Site()
        # That of the `shard_map` whose body is being added.
        self.mesh: Any = None
        self.precisions = Precisions()
        self.products: list[AddedProduct] = []
        # The primitive that array operations are being added for.
        self.operation = ""
        self._serial = 0
        # Whether every run will do the same work.
        self.is_steady = True
        self._names: set[str] = set()
        self._name_counts: Counter[str] = Counter()
        # What is made on demand exists only in the block that first asked for it, and in those within.
        self._constants: ChainMap[Value, _native.Value] = ChainMap()

    def move_to(self, site: Site) -> None:
        self.site = site
        self.precisions.reach(site)
        self.builder.set_site(site.shown_scope or None, site.source)

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        """For the time that a loop's body or a branch is being added."""
        outside, site = self._constants, self.site
        self._constants = outside.new_child()
        yield
        self._constants = outside
        self.move_to(site)

    def new_name(self, stem: str) -> str:
        name = stem
        while name in self._names:
            self._name_counts[stem] += 1
            name = f"{stem}.{self._name_counts[stem] + 1}"
        self._names.add(name)
        return name

    def name(self, ids: Sequence[_native.Value], operation: str) -> None:
        """Names a step's results after the variables that its line assigns to, or else after its operation."""
        variables = self.site.variables
        if len(variables) != len(ids):
            variables = (variables if len(variables) == 1 else (operation,)) * len(ids)
        for id, variable in zip(ids, variables, strict=True):
            self._rename(id, operation if variable == "_" else variable)

    def _rename(self, id: _native.Value, stem: str) -> None:
        """Reports show only the stem."""
        self._serial += 1
        self.builder.rename(id, f"{stem}%{self._serial}" if stem in self._names else self.new_name(stem))

    def array(self, kind: str, *operands: _native.Value, **settings: Any) -> _native.Value:
        """Adds an array operation. Its kinds and their settings are those of `ArrayOp` in Rust."""
        id = self.builder.array(json.dumps({"kind": kind, **settings}, default=int), operands)
        variables = self.site.variables
        stem = variables[0] if len(variables) == 1 else self.site.library_call or self.operation
        self._serial += 1
        self.builder.rename(id, f"{stem}%{self._serial}")
        return id

    def id(self, value: Value) -> _native.Value:
        """It must not be awaited."""
        if value.id is not None:
            return value.id
        if value not in self._constants:
            self._constants[value] = self._constant(to_carrier(value.known, value.aval))
        return self._constants[value]

    def ids(self, values: Sequence[Value]) -> list[_native.Value]:
        return [self.id(value) for value in values]

    def _constant(self, data: Array) -> _native.Value:
        id = self.builder.constant(pack(data))
        self._rename(id, "constant")
        return id
