"""`quartile.jit` of a module."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._jax.function import Call, Function, as_positions
from ..errors import InvalidError
from ..report import Report
from .adapter import Adapter


def function_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options of `jit` for an adapter's function, from those for its module."""
    for name in ("static_argnums", "static_argnames", "donate_argnums"):
        if options.get(name) not in (None, ()):
            raise InvalidError(f"{name} is not for a PyTorch module: all but tensors are static, and none is deleted")

    def shifted(name: str) -> list[int]:
        return [position + Adapter.FIRST_ARGNUM * (position >= 0) for position in as_positions(options.get(name))]

    residents = [Adapter.STATE_ARGNUM, *shifted("resident_argnums")]
    positions = {"resident_argnums": residents, "streamed_argnums": shifted("streamed_argnums")}
    return options | positions | {"static_argnums": Adapter.STATIC_ARGNUM}


class ModuleFunction(Function):
    """A PyTorch module that runs on the simulator. It takes and gives tensors, and its parameters are resident."""

    def __init__(self, module: Any, **options: Any) -> None:
        self._adapter = Adapter(module)
        super().__init__(self._adapter.function, **function_options(options))

    def _name_of(self, function: Any) -> str:
        return self._adapter.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._adapter.results(super().__call__(*self._adapter.arguments(args, kwargs)), args, kwargs)

    def _call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        call = super()._call(self._adapter.arguments(args, kwargs), {})
        return replace(call, returned=lambda outputs: self._adapter.outputs(call.returned(outputs)))

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """Plans for these arguments, and does not run. Tensors and modules on the `meta` device will do."""
        return super().report(*self._adapter.arguments(args, kwargs))

    def save(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        super().save(folder, *self._adapter.arguments(args, kwargs))
