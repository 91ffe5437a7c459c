"""A whole traced function, with its inputs and outputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ... import _native
from ..._runner import Callbacks
from ...codelets import Codelets
from ..primitives import Tiles
from .carriers import carrier_type, is_native
from .emitter import Emitter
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
    # Such as `sort at model.py:12`.
    host_operations: list[str]


def _input_name(argument: str) -> str:
    """`params['w'][0]` becomes `params.w.0`, which can also name a member of an archive."""
    return ".".join(re.findall(r"\w+", argument.replace("<flat index 0>", ""))) or "input"


def lower(jaxpr: Any, input_tiles: Sequence[Tiles | None], codelets: Codelets) -> Lowered:
    """An input that has tiles was passed as a tile array, and is put on them first."""
    walk = Walk(Emitter(codelets))
    emitter, builder = walk.emitter, walk.emitter.builder
    body = opened(jaxpr)
    output_names = [emitter.new_name(f"out{index}") for index in range(len(body.outvars))]
    arguments = body.debug_info.arg_names or [""] * len(body.invars)
    input_names = [emitter.new_name(_input_name(argument)) for argument in arguments]

    site = Site.of_definition(jaxpr)
    emitter.move_to(site)
    inputs = []
    for name, var, tiles in zip(input_names, body.invars, input_tiles, strict=True):
        value = Value(var.aval, builder.input(name, carrier_type(var.aval)))
        if tiles is not None and is_native(var.aval):
            value = Value(var.aval, builder.put(emitter.id(value), tiles, replicated=False), Place.TILES)
            emitter.name([emitter.id(value)], name)
        inputs.append(value)

    results = walk.block(jaxpr, inputs, site, [True] * len(output_names))
    walk.host.flush()
    emitter.move_to(site)
    # Each output is a view of its own, as one value may be several outputs, or an input.
    outputs = [builder.reshape(emitter.id(result), carrier_type(result.aval)[1]) for result in results]
    for output, name in zip(outputs, output_names, strict=True):
        builder.rename(output, name)
    program = builder.finish(outputs)
    return Lowered(program, emitter.callbacks, emitter.is_steady, input_names, list(walk.host.operations))
