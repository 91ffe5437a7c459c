"""The program that is being built, and the way of values into it."""

import contextlib
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence

from ... import _native
from ..._runner import Callbacks
from ..._tensors import Array, pack
from .carriers import is_native, to_carrier
from .choices import Choices
from .sites import Site
from .values import Place, Value

# Counters, predicates and other scalars live here.
SCALAR_TILES = (0,)


class Emitter:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.builder = _native.Builder(choices.codelets)
        self.arrays = _native.Arrays(self.builder, choices.device, choices.working_share)
        self.has_products = False
        self.callbacks = Callbacks()
        self.site = Site()
        # Whether every run will do the same work.
        self.is_steady = True
        self._names: set[str] = set()
        self._name_counts: Counter[str] = Counter()
        # What is made on demand exists only in the block that first asked for it, and in those within.
        self._constants: ChainMap[Value, _native.Value] = ChainMap()
        self._scalars: ChainMap[Value, _native.Value] = ChainMap()

    def move_to(self, site: Site) -> None:
        self.site = site
        self.builder.set_site(site.scope or None, site.source)

    @contextlib.contextmanager
    def block(self) -> Iterator[None]:
        """For the time that a loop's body or a branch is being added."""
        outside = self._constants, self._scalars, self.site
        self._constants, self._scalars = self._constants.new_child(), self._scalars.new_child()
        yield
        self._constants, self._scalars, site = outside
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
        stems = variables if len(variables) == len(ids) else [operation] * len(ids)
        for id, stem in zip(ids, stems, strict=True):
            self.builder.rename(id, self.new_name(stem))

    def name_arrays(self, operation: str) -> None:
        """The same for all that the next array operations make."""
        variables = self.site.variables
        self.arrays.name = variables[0] if len(variables) == 1 else self.site.library_call or operation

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
        """One that repeats along an axis is stored once."""
        distinct = _without_repeats(data)
        id = self.builder.constant(pack(distinct))
        self.builder.rename(id, self.new_name("constant"))
        return id if distinct.shape == data.shape else self.builder.broadcast(id, data.shape, range(data.ndim))

    def scalar(self, value: Value) -> _native.Value:
        """A value of one element, as a row on the scalars' tile."""
        if value not in self._scalars:
            if value.is_known:
                row = self.builder.tile_constant(pack(value.known.reshape(1)), SCALAR_TILES, replicated=False)
            else:
                row = self.builder.reshape(self.id(value), (1,))
            if not value.is_known and value.place is not Place.SCALAR_TILE:
                row = self.builder.put(row, SCALAR_TILES, replicated=False)
            self.builder.rename(row, self.new_name("scalar"))
            self._scalars[value] = row
        return self._scalars[value]

    def settled(self, value: Value) -> Value:
        """The value as a loop carries it or a branch leaves it: with a scalar on its tile."""
        if value.aval.shape == () and is_native(value.aval):
            return Value(value.aval, self.builder.reshape(self.scalar(value), ()), Place.SCALAR_TILE)
        return Value(value.aval, self.id(value), value.place)


def _without_repeats(data: Array) -> Array:
    bits = data.view(f"u{data.itemsize}")
    for axis in range(data.ndim):
        first, second = ((slice(None),) * axis + (slice(start, start + 1),) for start in (0, 1))
        # Nearly all constants differ in their first two layers, which saves reading the rest.
        if data.shape[axis] > 1 and (bits[first] == bits[second]).all():
            is_repeated = bits.strides[axis] == 0 or (bits == bits[first]).all()
            bits = bits[first] if is_repeated else bits
    return bits.view(data.dtype)
