"""Program files: loading, checking and running them on NumPy arrays."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._runner import Callbacks, Runner, checked_seed
from ._tensors import DTYPES, Array, DType, Type, converted
from .codelets import CodeletsLike, as_codelets
from .errors import InvalidError
from .report import Report


class ArrayType(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


def _by_name(types: list[tuple[str, Type]]) -> dict[str, ArrayType]:
    return {name: ArrayType(DTYPES[dtype], tuple(shape)) for name, (dtype, shape) in types}


class Program:
    """A checked program on a chip of its own. Resident values and random state stay there from run to run."""

    def __init__(
        self, name: str, program: _native.Program, device: str, callbacks: Callbacks, seed: int | None
    ) -> None:
        self._rounding_seed = checked_seed(seed)
        self._random_state = _native.RandomState()
        self._runner = Runner(name, program, device, program.chips(), callbacks, files=[os.path.abspath(name)])
        self._runner.warn_of_refusals()
        self.inputs = _by_name(program.inputs())
        self.outputs = _by_name(program.outputs())
        self.last_report: Report | None = None

    def check(self) -> Report:
        """Says whether the program fits, and where its cycles go, without running it.

        >>> quartile.jit(lambda x: 2 * x).save("double", np.float32([1, 2]))
        >>> quartile.load("double/program.json").check()["verdict"]
        'fits'
        """
        return self._runner.report

    def run(self, inputs: Mapping[str, ArrayLike] | None = None, /, **more: ArrayLike) -> dict[str, Array]:
        """Runs on arrays given by name, such as those of `np.load("inputs.npz")`, and returns the outputs by name.

        >>> quartile.jit(lambda x: 2 * x).save("double", np.float32([1, 2]))
        >>> quartile.load("double/program.json").run(x=np.float32([3, 4]))
        {'out0': array([6., 8.], dtype=float32)}
        """
        arrays = []
        for name, data in {**(inputs or {}), **more}.items():
            if name not in self.inputs:
                raise InvalidError(f"the program has no input `{name}`; it has {list(self.inputs)}")
            arrays.append((name, converted(f"input `{name}`", np.asarray(data), self.inputs[name].dtype)))
        outputs, self.last_report = self._runner.run(arrays, self._random_state, self._rounding_seed)
        return dict(zip(self.outputs, outputs, strict=True))


def load(
    path: str | os.PathLike[str],
    *,
    device: str = "gc200",
    codelets: CodeletsLike = None,
    vertices: Mapping[str, Callable[..., Any]] | None = None,
    host_functions: Mapping[str, Callable[..., Any]] | None = None,
    rounding_seed: int | None = None,
) -> Program:
    """Reads a program file, and plans it for a device.

    `codelets` has the folders whose C++ vertices may be compiled. `vertices` and `host_functions` give Python
    functions for the names that the file uses. A vertex gets one tile's inputs in order, and its attributes as
    keywords. Both return an array for each output. With a `rounding_seed`, float16 results are rounded stochastically.

    >>> quartile.jit(lambda x: 2 * x).save("double", np.float32([1, 2]))
    >>> program = quartile.load("double/program.json", device="bow")
    >>> program.run(np.load("double/inputs.npz"))
    {'out0': array([2., 4.], dtype=float32)}
    """
    callbacks = Callbacks()
    on_tiles = {name: callbacks.wrap(function) for name, function in (vertices or {}).items()}
    on_host = {name: callbacks.wrap(function) for name, function in (host_functions or {}).items()}
    program = _native.Program.load(path, on_tiles, on_host, as_codelets(codelets))
    return Program(os.fspath(path), program, device, callbacks, rounding_seed)
