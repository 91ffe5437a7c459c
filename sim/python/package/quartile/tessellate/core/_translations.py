"""The table of primitives that `tile_map` takes, and how each becomes an equation."""

import abc
import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jax import lax
from jax.core import ShapedArray
from jax.extend.core import Primitive

from ... import _native
from ..._jax.primitives import Tiles, VertexCall
from ..._tensors import DTYPES, type_of
from ...errors import InvalidError, OperandError
from ..lib.pytessellate_ipu_core import IpuTileMapEquation, IpuVertexIOType
from ..lib.pytessellate_ipu_ops_jax import TileMapMaxInOutAliasingArgs
from .tile_common_utils import from_numpy_dtype_to_ipu_type
from .tile_interpreter_primitives import as_attribute, primitive_has_batching, primitive_has_impl

Keywords = Mapping[str, Any]
Translation = Callable[[Primitive, Tiles, list[ShapedArray], Any], IpuTileMapEquation]

_by_name: dict[str, tuple[Primitive, Translation]] = {}


def is_registered(pname: str) -> bool:
    return pname in _by_name


def register_ipu_tile_primitive(primitive: Primitive, translation: Translation) -> None:
    """Lets `tile_map` take a primitive. `translation(primitive, tiles, inavals, attributes)` gives its equation.

    >>> minus_p = primitive_clone(jax.lax.neg_p, "minus")
    >>> _, negation = get_ipu_tile_primitive_translation("neg")
    >>> register_ipu_tile_primitive(minus_p, lambda _, *others: negation(jax.lax.neg_p, *others))
    >>> quartile.jit(lambda x: tile_map(minus_p, tile_put_sharded(x, [0])).array)(np.int32([[4]])).tolist()
    [[-4]]
    """
    if primitive.name in _by_name:
        raise KeyError(f"a tile primitive `{primitive.name}` is registered already")
    _by_name[primitive.name] = primitive, translation


def get_ipu_tile_primitive_translation(pname: str) -> tuple[Primitive, Translation]:
    """The primitive with this name, and the function that makes its equation.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> primitive, translation = get_ipu_tile_primitive_translation("neg")
    >>> translation(primitive, (0,), [row], {}).vname
    'popops::UnaryOp1D<popops::expr::UnaryOpType::NEGATE,float>'
    """
    if pname not in _by_name:
        raise KeyError(f"`{pname}` is not a tile primitive; `register_ipu_tile_primitive` adds one")
    return _by_name[pname]


class OwnTranslation(abc.ABC):
    """One of quartile's own, which need not go by way of JSON."""

    @abc.abstractmethod
    def call(
        self, primitive: Primitive, tiles: Tiles, avals: Sequence[ShapedArray], keywords: Keywords
    ) -> VertexCall: ...

    def __call__(
        self, p: Primitive, tiles: Tiles, inavals: Sequence[ShapedArray], attributes: Keywords | None = None
    ) -> IpuTileMapEquation:
        equation = IpuTileMapEquation.from_json_str(self.call(p, tiles, inavals, attributes or {}).equation.to_json())
        equation.tiles = list(tiles)
        return equation


@dataclass(frozen=True)
class Settings:
    """What a built-in vertex needs to know besides the types of its operands."""

    result: ShapedArray | None = None
    numbers: Keywords = field(default_factory=dict)


def no_settings(*avals: ShapedArray, **keywords: Any) -> Settings:
    return Settings()


def keywords_as_numbers(*avals: ShapedArray, **keywords: Any) -> Settings:
    return Settings(numbers=keywords)


@dataclass(frozen=True)
class BuiltIn(OwnTranslation):
    """A vertex whose equation the simulator builds. Both functions get the operands and the keywords of `tile_map`."""

    settle: Callable[..., Settings] = no_settings
    in_jax: Callable[..., Any] | None = None

    def equation(self, name: str, avals: Sequence[ShapedArray], keywords: Keywords) -> _native.Equation:
        settings = self.settle(*avals, **keywords)
        for aval in [*avals, *filter(None, [settings.result])]:
            from_numpy_dtype_to_ipu_type(aval.dtype)
        result = None if settings.result is None else type_of(settings.result)
        numbers = {key: as_attribute(key, value) for key, value in settings.numbers.items()}
        try:
            return _native.Equation.primitive(name, [type_of(aval) for aval in avals], result, numbers)
        except InvalidError as error:
            raise OperandError(*error.args) from None

    def call(self, primitive: Primitive, tiles: Tiles, avals: Sequence[ShapedArray], keywords: Keywords) -> VertexCall:
        in_jax = _bound(self.in_jax, keywords) or _jax_form(primitive, keywords)
        return VertexCall(primitive.name, self.equation(primitive.name, avals, keywords), tiles, in_jax)


def define_built_in(name: str, translation: BuiltIn, several: bool = False, inouts: int = 0) -> Primitive:
    """Makes and registers a primitive that JAX does not have."""

    def result_avals(*avals: ShapedArray, **keywords: Any) -> Any:
        types = translation.equation(name, avals, keywords).result_types
        results = tuple(ShapedArray(tuple(shape), DTYPES[dtype]) for dtype, shape in types)
        return results if several else results[0]

    primitive = Primitive(name)
    vars(primitive).update(multiple_results=several, num_inout_alias_args=inouts)
    primitive.def_abstract_eval(result_avals)
    if translation.in_jax:
        primitive.def_impl(translation.in_jax)
    register_ipu_tile_primitive(primitive, translation)
    return primitive


def _bound(function: Callable[..., Any] | None, keywords: Keywords) -> Callable[..., Any] | None:
    for_jax = {name: value for name, value in keywords.items() if not name.startswith("ipu_")}
    return None if function is None else functools.partial(function, **for_jax)


def _jax_form(primitive: Primitive, keywords: Keywords) -> Callable[..., Any] | None:
    # The parameters of JAX's own primitives change from version to version, but its functions stay.
    is_stock = getattr(lax, f"{primitive.name}_p", None) is primitive
    if is_stock and not keywords and hasattr(lax, primitive.name):
        return _bound(getattr(lax, primitive.name), keywords)
    if primitive_has_batching(primitive):
        return _bound(primitive.bind, keywords)
    return _bound(primitive.impl, keywords) if primitive_has_impl(primitive) else None


def vertex_call(primitive: Primitive, tiles: Tiles, avals: list[ShapedArray], keywords: Keywords) -> VertexCall:
    _, translation = get_ipu_tile_primitive_translation(primitive.name)
    if isinstance(translation, OwnTranslation):
        return translation.call(primitive, tiles, avals, keywords)
    written = copy.copy(translation(primitive, tiles, avals, dict(keywords)))
    if written.num_inouts > TileMapMaxInOutAliasingArgs:
        raise AssertionError(f"`{primitive.name}` has more than {TileMapMaxInOutAliasingArgs} InOut fields")
    operands, results = _put_inouts_first(written)
    equation = _native.Equation.from_json(written.to_json_str())
    return VertexCall(
        primitive.name, equation, tiles, _jax_form(primitive, keywords), operand_order=operands, result_order=results
    )


def _put_inouts_first(equation: IpuTileMapEquation) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The simulator wants that. This returns where each of its operands, and of its results, was before."""
    inputs, outputs = list(equation.inputs_info), list(equation.outputs_info)
    inouts = [info.name for info in inputs if info.iotype == IpuVertexIOType.InOut]

    def rank(info: Any) -> int:
        return inouts.index(info.name) if info.name in inouts else len(inouts)

    def order(infos: Sequence[Any]) -> tuple[int, ...]:
        return tuple(sorted(range(len(infos)), key=lambda index: rank(infos[index])))

    equation.inputs_info, equation.outputs_info = sorted(inputs, key=rank), sorted(outputs, key=rank)
    return order([info for info in inputs if not info.is_constant_input]), order(outputs)
