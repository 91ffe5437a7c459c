"""Host steps. Operations that follow one another share a step, which JAX compiles for the CPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from ..._tensors import Array
from ..target import stock_jit
from .carriers import carrier_type, from_carrier, is_held, to_carrier
from .emitter import Emitter
from .sites import Site
from .values import Value


def evaluate(equation: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def _description(equation: JaxprEqn, site: Site) -> str:
    name = equation.primitive.name
    avals: list[Any] = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    unheld = next((aval.dtype for aval in avals if not is_held(aval)), None)
    details = [] if site.library_call in (None, name) else [f"for its {name}"]
    details += [] if unheld is None else [f"on {unheld}"]
    return ", ".join([f"{site.library_call or name}{site}", *details])


@dataclass(frozen=True)
class _Waiting:
    equation: JaxprEqn
    operands: Sequence[Value]
    results: Sequence[Value]


class Host:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._waiting: list[_Waiting] = []
        self._first: tuple[str, Site] | None = None
        self._library_calls: set[tuple[str, str | None]] = set()
        # Such as `fft at model.py:12`, each once and in order.
        self.operations: dict[str, None] = {}

    def is_in_the_same_call(self) -> bool:
        """Whether the current equation is from a function of JAX's that the next step has a part of."""
        site = self._emitter.site
        return (site.library_call, site.source) in self._library_calls

    def defer(self, equation: JaxprEqn, operands: Sequence[Value], is_mentioned: bool = True) -> list[Value]:
        """Adds an equation to the next step."""
        site = self._emitter.site
        if is_mentioned:
            self.operations[_description(equation, site)] = None
            self._first = self._first or (site.library_call or equation.primitive.name, site)
            if site.library_call:
                self._library_calls.add((site.library_call, site.source))
        results = [Value(var.aval) for var in equation.outvars]
        self._waiting.append(_Waiting(equation, operands, results))
        return results

    def flush(self) -> None:
        """Adds the step, after which no value is awaited."""
        if self._first is None:
            return
        waiting, (name, site) = self._waiting, self._first
        self._waiting, self._first = [], None
        self._library_calls.clear()
        operands = list(dict.fromkeys(value for step in waiting for value in step.operands if value.id is not None))
        results = [value for step in waiting for value in step.results if value.uses > 0]

        def compute(*arrays: Any) -> list[Any]:
            found = dict(zip(operands, arrays, strict=True))
            for step in waiting:
                given = [value.known if value.is_known else found[value] for value in step.operands]
                found.update(zip(step.results, evaluate(step.equation, given), strict=True))
            return [found[value] for value in results]

        current = self._emitter.site
        self._emitter.move_to(site)
        self.call(name, _compiled(compute), operands, results)
        self._emitter.move_to(current)

    def call(
        self, name: str, function: Callable[..., Any], operands: Sequence[Value], results: Sequence[Value]
    ) -> None:
        """Adds a step that gives `results` their values."""
        emitter = self._emitter
        has_64_bits = jax.enable_x64.value

        def on_carriers(*arrays: Array) -> list[Array]:
            # The run may be on another thread, and JAX's settings belong to one.
            with jax.enable_x64(has_64_bits):
                given = [from_carrier(array, value.aval) for array, value in zip(arrays, operands, strict=True)]
                return [to_carrier(array, value.aval) for array, value in zip(function(*given), results, strict=True)]

        label = emitter.new_name(f"jax.{name}")
        emitter.builder.add_host(label, emitter.callbacks.wrap(on_carriers))
        ids = emitter.builder.host(label, emitter.ids(operands), [carrier_type(value.aval) for value in results])
        emitter.name(ids, name)
        for value, id in zip(results, ids, strict=True):
            value.id = id


def _compiled(compute: Callable[..., Any]) -> Callable[..., Any]:
    # XLA would otherwise keep float32 between operations on narrower types.
    jitted = stock_jit(compute, compiler_options={"xla_allow_excess_precision": False})

    def call(*arrays: Any) -> Any:
        results = jitted(*arrays)
        # What `jax.debug.print` has to say comes before the next step.
        jax.effects_barrier()
        return results

    return call
