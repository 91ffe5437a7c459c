"""Running a plan, whose steps may call back into Python."""

import functools
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from . import _native
from ._callers import warn
from ._interrupt import interruptibly
from ._tensors import Array, Packed, narrowed, pack, unpack
from .errors import Fault, InvalidError, RunWarning
from .report import Report

# A run as quick as this is over before Ctrl-C could matter, and is not worth a thread.
_QUICK_SECONDS = 0.01


class Callbacks:
    """The Python functions of one program. The simulator passes on only the text of an exception; this keeps it all."""

    def __init__(self) -> None:
        self.count = 0
        self.failure: BaseException | None = None

    def wrap(
        self, function: Callable[..., Any]
    ) -> Callable[[list[Packed], dict[str, int], dict[str, float]], list[Packed]]:
        """`function` takes arrays, and a vertex's attributes as keywords. It returns an array, or a tuple or None."""
        self.count += 1

        def call(operands: list[Packed], ints: dict[str, int], floats: dict[str, float]) -> list[Packed]:
            try:
                results = function(*map(unpack, operands), **ints, **floats)
                return [pack(narrowed(np.asarray(result))) for result in as_tuple(results)]
            except BaseException as error:
                self.failure = error
                raise

        return call


def checked_seed(seed: int | None) -> int | None:
    # `rounding_seed=False` must not mean the seed 0.
    if seed is None or (not isinstance(seed, bool) and isinstance(seed, int | np.integer) and 0 <= int(seed) < 2**64):
        return seed
    raise InvalidError(f"a seed is None or a whole number from 0 to 2**64 - 1, not {seed!r}")


def as_tuple(results: Any) -> tuple[Any, ...]:
    if results is None:
        return ()
    return tuple(results) if isinstance(results, tuple | list) else (results,)


class Runner:
    """A plan on a chip of its own. It is steady if every run does the same work, whatever its inputs."""

    def __init__(
        self,
        name: str,
        program: _native.Program,
        device: str,
        chips: int,
        callbacks: Callbacks,
        is_steady: bool = False,
        files: Sequence[str] = (),
    ) -> None:
        cancel = _native.Cancel()
        self._plan = interruptibly(lambda: program.plan(device, chips, cancel), cancel.cancel)
        self._callbacks = callbacks
        self._is_steady = is_steady and callbacks.count == 0
        self._is_quick = False
        self._is_first_run = True
        self._files = files
        self.report = Report(self._plan.profile(), name, files)

    def warn_of_refusals(self) -> None:
        if refusals := self._plan.refusals():
            more = f", and {len(refusals) - 1} more that the report lists" if len(refusals) > 1 else ""
            warn(f"a real chip would not run {refusals[0]}{more}", RunWarning)

    def resident(self, name: str) -> Array:
        return unpack(self._plan.resident(name))

    def save(self, folder: str | os.PathLike[str], inputs: Iterable[tuple[str, Array]]) -> None:
        self._plan.save(folder, [(name, pack(array)) for name, array in inputs])

    def run(
        self, inputs: Iterable[tuple[str, Array]], random_state: _native.RandomState, rounding_seed: int | None
    ) -> tuple[list[Array], Report]:
        if self._is_first_run and self._plan.lacks_room_for_code():
            warn(f"{str(self.report).splitlines()[0]}. The simulator runs it, as its tiles hold only data", RunWarning)
        self._is_first_run = False
        packed = [(name, pack(array)) for name, array in inputs]
        cancel = _native.Cancel()
        run = functools.partial(self._plan.run, packed, cancel, random_state, rounding_seed)
        start = time.perf_counter()
        try:
            outputs, profile = run() if self._is_quick else interruptibly(run, cancel.cancel)
        except Fault as fault:
            cause, self._callbacks.failure = self._callbacks.failure, None
            if cause is not None and not isinstance(cause, Exception):
                raise cause from None
            raise fault from cause
        self._is_quick = self._is_steady and time.perf_counter() - start < _QUICK_SECONDS
        for message in profile.warnings():
            warn(message, RunWarning)
        return [unpack(output) for output in outputs], Report(profile, self.report.name, self._files)
