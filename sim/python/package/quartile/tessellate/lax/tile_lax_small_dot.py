"""Plane rotations: `rotation2d_p(cs, a, b)` gives `c·a − s·b` and `s·a + c·b`."""

from ..core._translations import BuiltIn, define_built_in

rotation2d_p = define_built_in("rotation2d", BuiltIn(), several=True)
