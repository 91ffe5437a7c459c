"""Decompositions of square float32 matrices of even size."""

from .tile_linalg_hessenberg import ipu_hessenberg
from .tile_linalg_jacobi import ipu_eigh
from .tile_linalg_qr import ipu_qr

__all__ = ["ipu_eigh", "ipu_hessenberg", "ipu_qr"]
