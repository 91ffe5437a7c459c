"""Write, run and understand IPU tile programs without Graphcore's SDK.

`jit`, `study`, `calibrate`, `load_checkpoint`, `install`, `vertex` and `tessellate` need JAX, and import it when they are
first used. The rest need only NumPy.

The examples in docstrings take `jax`, `np`, `quartile`, `quartile.fp8` and the names in `quartile.tessellate` as imported.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _native, fp8
from .checkpoints import CastSummary, cast
from .codelets import Codelets
from .comparison import Comparison, compare
from .errors import (
    CastWarning,
    Error,
    Fault,
    HostStepError,
    HostStepWarning,
    InternalError,
    InvalidError,
    NotModelledError,
    OperandError,
    OutOfMemoryError,
    RunWarning,
    WideningWarning,
)
from .program import Program, load
from .report import Report
from .scales import Scales

if TYPE_CHECKING:
    from . import tessellate as tessellate
    from ._jax.function import Function as Function
    from ._jax.function import jit as jit
    from ._jax.install import install as install
    from ._jax.python_vertex import vertex as vertex
    from ._jax.scaled import ScaledArray as ScaledArray
    from ._jax.scaled import load_checkpoint as load_checkpoint
    from ._study import Recommendation as Recommendation
    from ._study import Study as Study
    from ._study import calibrate as calibrate
    from ._study import study as study

__version__ = _native.VERSION
__all__ = [
    "CastSummary",
    "CastWarning",
    "Codelets",
    "Comparison",
    "Error",
    "Fault",
    "HostStepError",
    "HostStepWarning",
    "InternalError",
    "InvalidError",
    "NotModelledError",
    "OperandError",
    "OutOfMemoryError",
    "Program",
    "Report",
    "RunWarning",
    "Scales",
    "WideningWarning",
    "cast",
    "compare",
    "fp8",
    "load",
]

_MODULES_THAT_NEED_JAX = {
    "Function": "._jax.function",
    "Recommendation": "._study",
    "ScaledArray": "._jax.scaled",
    "Study": "._study",
    "calibrate": "._study",
    "install": "._jax.install",
    "jit": "._jax.function",
    "load_checkpoint": "._jax.scaled",
    "study": "._study",
    "tessellate": ".tessellate",
    "vertex": "._jax.python_vertex",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES_THAT_NEED_JAX:
        raise AttributeError(f"module 'quartile' has no attribute {name!r}")
    module = importlib.import_module(_MODULES_THAT_NEED_JAX[name], __name__)
    globals()[name] = module if name == "tessellate" else getattr(module, name)
    return globals()[name]
