"""Calls, which are inlined, and loops and branches, which stay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import JaxprEqn, Literal, Var

from ... import _native
from . import inner
from .jaxprs import CALLS, body_parameter, live_part, opened, scan_counts, without_high_level
from .values import Place, Value

if TYPE_CHECKING:
    from .walk import Walk

Rule = Callable[["Walk", JaxprEqn, Sequence[Value]], list[Value]]

_INT32 = ShapedArray((), np.int32)
# Where the compiler keeps single numbers.
_NUMBER_TILES = (0,)


def _inline(walk: "Walk", equation: JaxprEqn, jaxpr: Any, operands: Sequence[Value]) -> list[Value]:
    return walk.inline(equation, jaxpr, operands, walk.emitter.site.inside(equation, jaxpr))


def _call(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    body = equation.params[body_parameter(equation) or "jaxpr"]
    with inner.options_of(walk, equation, body):
        return _inline(walk, equation, body, operands)


def _shard_map(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    """Its operands are one chip's parts already."""
    outside, walk.emitter.mesh = walk.emitter.mesh, equation.params["mesh"]
    results = walk.inline(equation, equation.params["jaxpr"], operands, walk.emitter.site)
    walk.emitter.mesh = outside
    return results


def _linear_solve(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    """Only the solver runs; the other functions are for derivatives."""
    counts = equation.params["const_lengths"]
    own = operands[counts.matvec + counts.vecmat :][: counts.solve]
    return _inline(
        walk, equation, without_high_level(equation.params["jaxprs"].solve), [*own, *operands[sum(counts) :]]
    )


def _results(walk: "Walk", jaxpr: Any, operands: Sequence[Value], wanted: Sequence[bool] | None = None) -> list[Value]:
    """Adds the steps of a body or a branch, and returns its wanted results, ready to leave it."""
    site = walk.emitter.site
    if wanted is None:
        wanted = [True] * len(opened(jaxpr).outvars)
    results = walk.block(jaxpr, operands, site, wanted)
    walk.host.flush()
    walk.emitter.move_to(site)
    return [result for result, is_wanted in zip(results, wanted, strict=True) if is_wanted]


def _like(values: Sequence[Value], ids: Sequence[_native.Value]) -> list[Value]:
    return [Value(value.aval, id, value.place) for value, id in zip(values, ids, strict=True)]


def _goes_up_by_one(body: Any, before: Var, after: Any) -> bool:
    for equation in body.eqns:
        if equation.primitive.name == "add" and equation.outvars[0] is after:
            index, step = equation.invars
            return index is before and isinstance(step, Literal) and bool(step.val == 1)
    return False


def _first_index(body: Any, fixed: int, carried: Sequence[Value], passes: int) -> int | None:
    """If the first carried value only counts up from a known number, as `fori_loop`'s index does: that number."""
    if not carried or not carried[0].is_known or carried[0].aval.shape != () or carried[0].aval.dtype.kind != "i":
        return None
    first = int(carried[0].known)
    if carried[0].aval.dtype.itemsize < 4 or first < 0 or first + passes >= 2**31:
        return None
    return first if _goes_up_by_one(body, body.invars[fixed], body.outvars[0]) else None


def _index(walk: "Walk", number: _native.Value, first: int, aval: ShapedArray) -> Value:
    emitter = walk.emitter
    emitter.operation = "index"
    id = emitter.builder.reshape(number, ())
    if first:
        id = emitter.array("binary", id, emitter.id(Value.constant(first, _INT32)), op="Add")
    index = Value(_INT32, id, Place.SPREAD)
    if aval.dtype == np.int32:
        return index
    words = [emitter.builder.reshape(word, (1,)) for word in emitter.ids([index, Value.constant(0, _INT32)])]
    return Value(aval, emitter.builder.concatenate(words, 0), narrow=index)


def _scan(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    emitter, params = walk.emitter, equation.params
    jaxpr, body, passes = params["jaxpr"], opened(params["jaxpr"]), params["length"]
    fixed_count, carried_count = scan_counts(params)
    fixed, rest = operands[:fixed_count], operands[fixed_count:]
    carried, stacks = rest[:carried_count], rest[carried_count:]
    walk.host.flush()

    # The machine numbers the passes itself, so an index need not be carried.
    first = _first_index(body, fixed_count, list(map(walk.constants.known, carried[:1])), passes)
    counters = 0 if first is None else 1
    wanted = [position >= counters for position in range(len(body.outvars))]
    is_numbered = first is not None and body.invars[fixed_count] in live_part(body, wanted)[1]
    initial = carried[counters:]
    number_tiles = _NUMBER_TILES if is_numbered else ()
    ids = emitter.builder.begin_scan(passes, emitter.ids(initial), emitter.ids(stacks), params["reverse"], number_tiles)
    with emitter.block():
        index = list(carried[:counters])
        if first is not None and is_numbered:
            index = [_index(walk, ids.pop(), first, carried[0].aval)]
        slice_vars = body.invars[fixed_count + carried_count :]
        slices = [Value(var.aval, place=stack.place) for var, stack in zip(slice_vars, stacks, strict=True)]
        results = _results(walk, jaxpr, [*fixed, *index, *_like([*initial, *slices], ids)], wanted)
        ids = emitter.builder.end_scan(emitter.ids(results))
    emitter.name(ids, "scan")
    last_index = [] if first is None else [Value.constant(first + passes, carried[0].aval)]
    avals = [var.aval for var in equation.outvars[counters:]]
    return last_index + [Value(aval, id, result.place) for aval, id, result in zip(avals, ids, results, strict=True)]


@dataclass(frozen=True)
class _Counting:
    # Which of the carried values counts up, and the number that it stops at.
    index: int
    bound: Value


def _counting(params: dict[str, Any], for_condition: Sequence[Value], carried: Sequence[Value]) -> _Counting | None:
    """Whether a loop is a `fori_loop` with a traced bound: an int32 goes up in ones while it is below a fixed one."""
    condition, body = opened(params["cond_jaxpr"]), opened(params["body_jaxpr"])
    if len(condition.eqns) != 1:
        return None
    [test] = condition.eqns
    if test.primitive.name != "lt" or test.invars[0].aval.dtype != np.int32:
        return None
    # Those of the condition's own operands are negative.
    positions = {var: position for position, var in enumerate(condition.invars, -len(for_condition))}
    index, limit = (positions.get(atom) if isinstance(atom, Var) else None for atom in test.invars)
    if index is None or limit is None or index < 0 or condition.outvars[0] is not test.outvars[0]:
        return None
    before = body.invars[params["body_nconsts"] :]
    is_fixed = limit < 0 or body.outvars[limit] is before[limit]
    if not is_fixed or not _goes_up_by_one(body, before[index], body.outvars[index]):
        return None
    return _Counting(index, for_condition[limit] if limit < 0 else carried[limit])


def _while(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    emitter, params = walk.emitter, equation.params
    for_condition, rest = operands[: params["cond_nconsts"]], operands[params["cond_nconsts"] :]
    for_body, carried = rest[: params["body_nconsts"]], rest[params["body_nconsts"] :]
    walk.host.flush()
    emitter.is_steady = False

    counting = _counting(params, for_condition, carried)
    if counting:
        emitter.operation = "fori_loop"
        start, bound = emitter.ids([carried[counting.index], counting.bound])
        end = emitter.array("binary", start, bound, op="Max")
        count = emitter.array("placed", emitter.array("binary", end, start, op="Sub"))

    ids = emitter.builder.begin_while(emitter.ids(carried))
    with emitter.block():
        if not counting:
            count = emitter.id(_results(walk, params["cond_jaxpr"], [*for_condition, *_like(carried, ids)])[0])
        ids = emitter.builder.begin_while_body(count)
    with emitter.block():
        results = _results(walk, params["body_jaxpr"], [*for_body, *_like(carried, ids)])
        ids = emitter.builder.end_while(emitter.ids(results), counting is not None)
    emitter.name(ids, "while")
    if counting:
        # A body that does not read the index then need not keep it.
        ids[counting.index] = end
    return _like(results, ids)


def _switch(walk: "Walk", equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    emitter, branches = walk.emitter, equation.params["branches"]
    index, *operands = operands
    index = walk.constants.known(index)
    if index.is_known:
        return _inline(walk, equation, branches[int(np.clip(index.known, 0, len(branches) - 1))], operands)
    walk.host.flush()
    emitter.is_steady = False

    emitter.builder.begin_switch(emitter.id(index))
    for branch in branches[:-1]:
        with emitter.block():
            emitter.builder.next_branch(emitter.ids(_results(walk, branch, operands)))
    with emitter.block():
        results = _results(walk, branches[-1], operands)
        ids = emitter.builder.end_switch(emitter.ids(results))
    emitter.name(ids, "switch")
    return _like(results, ids)


RULES: dict[str, Rule] = {name: _call for name in CALLS}
RULES |= {"custom_linear_solve": _linear_solve, "scan": _scan, "while": _while, "cond": _switch}
RULES["shard_map"] = _shard_map


def rule_for(equation: JaxprEqn) -> Rule | None:
    name = equation.primitive.name
    # `vmap` gives a `while` a predicate for each element.
    if name == "while" and opened(equation.params["cond_jaxpr"]).outvars[0].aval.shape != ():
        return None
    return RULES.get(name)
