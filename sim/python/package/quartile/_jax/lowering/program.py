"""A whole traced function, with its inputs and outputs."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ... import _native
from ..._runner import Callbacks
from ..primitives import Tiles
from .carriers import carrier_type, is_native
from .choices import Choices
from .emitter import AddedProduct, Emitter
from .jaxprs import opened
from .sites import Site
from .values import Place, Value
from .walk import Walk


@dataclass(frozen=True)
class Lowered:
    program: _native.Program
    callbacks: Callbacks
    is_steady: bool
    input_names: list[str]
    # The results that the program does not return, each with the resident input that it has become.
    outputs_on_chip: dict[int, str]
    widened_at: Site | None
    # Such as `fft at model.py:12`.
    host_operations: list[str]
    products: list[AddedProduct]


def _input_name(argument: str) -> str:
    """`params['w'][0]` becomes `params.w.0`, which can also name a member of an archive."""
    return ".".join(re.findall(r"\w+", argument.replace("<flat index 0>", ""))) or "input"


def lower(
    jaxpr: Any, debug_info: Any, input_tiles: Sequence[Tiles | None], choices: Choices, replicas: int = 1
) -> Lowered:
    """An input that has tiles was passed as a tile array, and is put on them first."""
    walk = Walk(Emitter(choices))
    emitter, builder = walk.emitter, walk.emitter.builder
    builder.set_chips(replicas)
    body = opened(jaxpr)
    output_names = [emitter.new_name(f"out{index}") for index in range(len(body.outvars))]
    arguments = list(debug_info.arg_names or ())
    arguments += [""] * (len(body.invars) - len(arguments))
    input_names = [emitter.new_name(_input_name(argument)) for argument in arguments]

    site = Site.of_definition(debug_info)
    emitter.move_to(site)
    arguments_as_given, inputs = [], []
    for index, (name, var, tiles) in enumerate(itertools.zip_longest(input_names, body.invars, input_tiles)):
        if index in choices.residents:
            value = Value(var.aval, builder.resident_array(name, carrier_type(var.aval)), Place.SPREAD)
        elif index in choices.streamed:
            value = Value(var.aval, builder.streamed_input(name, carrier_type(var.aval)))
        else:
            value = Value(var.aval, builder.input(name, carrier_type(var.aval)))
        arguments_as_given.append(value)
        if tiles is not None and is_native(var.aval):
            value = Value(var.aval, builder.put(emitter.id(value), tiles, replicated=False), Place.TILES)
            emitter.name([emitter.id(value)], name)
        inputs.append(value)

    with emitter.precisions.call(choices.precision, site, jaxpr):
        results = walk.block(jaxpr, inputs, site, [True] * len(output_names))
    emitter.precisions.check_globs()
    walk.host.flush()
    emitter.move_to(site)
    for input, output_index in choices.residents.items():
        if output_index is not None:
            builder.update(emitter.id(arguments_as_given[input]), emitter.id(results[output_index]))
    on_chip = {} if choices.returns_updates else {output: input for input, output in choices.residents.items()}
    outputs = []
    for index, (result, name) in enumerate(zip(results, output_names, strict=True)):
        if index not in on_chip:
            # Each output is a view of its own, as one value may be several outputs, or an input.
            outputs.append(builder.reshape(emitter.id(result), carrier_type(result.aval)[1]))
            builder.rename(outputs[-1], name)
    return Lowered(
        program=builder.finish(outputs),
        callbacks=emitter.callbacks,
        is_steady=emitter.is_steady,
        input_names=input_names,
        outputs_on_chip={output: input_names[input] for output, input in on_chip.items() if output is not None},
        widened_at=walk.widened_at,
        host_operations=list(walk.host.operations),
        products=emitter.products,
    )
