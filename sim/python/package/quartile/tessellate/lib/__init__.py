"""What TessellateIPU writes in C++."""

from . import pytessellate_ipu_core, pytessellate_ipu_ops_jax

__all__ = ["pytessellate_ipu_core", "pytessellate_ipu_ops_jax"]
