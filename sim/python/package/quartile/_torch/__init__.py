"""PyTorch modules, which torchax traces as JAX functions."""

import importlib.util

import torch

_TORCH_VERSIONS = ("2.8", "2.9", "2.10")
_ADVICE = "`pip install 'quartile[torch]'` installs versions that work together"

if ".".join(torch.__version__.split(".")[:2]) not in _TORCH_VERSIONS:
    raise ImportError(
        f"quartile takes modules of torch {', '.join(_TORCH_VERSIONS)}, but this is {torch.__version__}. {_ADVICE}"
    )
if importlib.util.find_spec("torchax") is None:
    raise ModuleNotFoundError(f"quartile needs torchax to take a PyTorch module. {_ADVICE}", name="torchax")

from .adapter import Adapter  # noqa: E402
from .function import ModuleFunction  # noqa: E402

__all__ = ["Adapter", "ModuleFunction"]
