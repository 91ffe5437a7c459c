"""Questions about jaxprs, with the same answers on every version of JAX."""

import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

from jax._src import core
from jax._src.interpreters import partial_eval
from jax.extend.core import JaxprEqn, Primitive, Var, jaxprs_in_params

from ..primitives import TILE_PRIMITIVES

_with_tile_operations: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def opened(jaxpr: Any) -> Any:
    """Its equations and variables, whether or not it has constants."""
    return getattr(jaxpr, "jaxpr", jaxpr)


def result_aval(equation: JaxprEqn) -> Any:
    """That of its first result."""
    return equation.outvars[0].aval


def constants_of(jaxpr: Any) -> Sequence[Any]:
    return getattr(jaxpr, "consts", ())


def without_high_level(jaxpr: Any) -> Any:
    """With the primitives that JAX defines by others, as 0.12 does `ldexp`, replaced by those."""
    return partial_eval.lower_jaxpr2(jaxpr) if opened(jaxpr).is_high else jaxpr


CALLS: tuple[str, ...] = ("jit", "closed_call", "call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call", "remat2")
CALLS += ("composite", "custom_vmap_call", "linear_call", "remat_opt", "xla_metadata_call")


def body_parameter(equation: JaxprEqn) -> str | None:
    """If it is a call, the parameter that is the jaxpr which it runs."""
    if equation.primitive.name not in CALLS:
        return None
    return next(name for name in ("jaxpr", "call_jaxpr", "call", "callee", "fwd_jaxpr") if name in equation.params)


def has_effects(equation: JaxprEqn) -> bool:
    """To use the name of an axis is none."""
    return any(not isinstance(effect, core.NamedAxisEffect) for effect in equation.effects)


def new_equation(
    primitive: Primitive, operand: Any, result: Any, params: dict[str, Any], like: JaxprEqn | None
) -> JaxprEqn:
    """It has the source line of `like`."""
    return core.new_jaxpr_eqn([operand], [result], primitive, params, core.no_effects, like and like.source_info)


def has_tile_operations(jaxpr: Any) -> bool:
    jaxpr = opened(jaxpr)
    if jaxpr not in _with_tile_operations:
        _with_tile_operations[jaxpr] = any(map(involves_tiles, jaxpr.eqns))
    return _with_tile_operations[jaxpr]


def involves_tiles(equation: JaxprEqn) -> bool:
    return equation.primitive in TILE_PRIMITIVES or any(map(has_tile_operations, jaxprs_in_params(equation.params)))


def live_part(jaxpr: Any, wanted: Sequence[bool]) -> tuple[list[JaxprEqn], Counter[Var]]:
    """The equations that the wanted outputs need, and how often each variable is used.

    Tile operations all stay: nothing links a random draw to its seeds, and a report is of the program as written.
    """
    outputs = [atom for atom, is_wanted in zip(jaxpr.outvars, wanted, strict=True) if is_wanted]
    uses = Counter(atom for atom in outputs if isinstance(atom, Var))
    equations = []
    for equation in reversed(jaxpr.eqns):
        if any(var in uses for var in equation.outvars) or has_effects(equation) or involves_tiles(equation):
            equations.append(equation)
            uses.update(atom for atom in equation.invars if isinstance(atom, Var))
    return equations[::-1], uses


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are fixed, and how many are carried."""
    if "ft_in" in params:
        fixed, carried, _ = params["ft_in"].unpack()
        return len(fixed), len(carried)
    return params["num_consts"], params["num_carry"]


_ARITHMETIC = {"add", "div", "erf", "erfc", "exp", "log", "logistic", "max", "mul", "rsqrt", "sqrt", "sub", "tanh"}


def arithmetic_of(jaxpr: Any) -> Counter[str]:
    """How often it has each primitive of those that a function's shapes do not decide."""
    counts: Counter[str] = Counter()
    for equation in opened(jaxpr).eqns:
        counts.update({equation.primitive.name} & _ARITHMETIC)
        for inner in jaxprs_in_params(equation.params):
            counts += arithmetic_of(inner)
    return counts
