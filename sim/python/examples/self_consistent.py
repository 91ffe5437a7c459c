"""A self-consistent field for a chain of atoms, as a project for TessellateIPU would write it.

Run it with `python -m quartile sim/python/examples/self_consistent.py`, and set JAX_IPU_DEVICE_COUNT=2 for two chips.
Each chip works out its share of the integrals in C++, and adds those into a matrix that the chips then sum.
"""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from quartile.tessellate import create_ipu_tile_primitive, tile_map, tile_put_sharded
from quartile.tessellate.linalg import ipu_eigh

ATOMS, FILLED, ITERATIONS, TILES = 8, 4, 4, 16
PLACES = 1.4 * np.arange(ATOMS, dtype=np.float32)
HOPPING = -np.eye(ATOMS, k=1, dtype=np.float32) - np.eye(ATOMS, k=-1, dtype=np.float32)
STRENGTH = 0.1
# The four atoms of each integral.
QUARTETS = np.indices((ATOMS,) * 4, np.int32).reshape(4, -1).T
CHIPS = jax.device_count("ipu")

repulsion_p = create_ipu_tile_primitive(
    "repulsion",
    "Repulsion",
    ["sites"],
    {"integrals": jax.core.ShapedArray((len(QUARTETS) // CHIPS // TILES,), np.float32)},
    gp_filename=os.path.splitext(__file__)[0] + ".cpp",
    perf_estimate=100,
)


def band_energy(places: jax.Array, quartets: jax.Array) -> Any:
    sites = tile_put_sharded(places[quartets].reshape(TILES, -1), range(TILES))
    a, b, c, d = quartets.T

    def iterate(_: int, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        with jax.named_scope("integrals"):
            integrals = tile_map(repulsion_p, sites).array.ravel()
        with jax.named_scope("field"):
            own = jax.ops.segment_sum(integrals * state[0][c, d], a * ATOMS + b, ATOMS**2)
            field = jax.lax.psum(own, "chips").reshape(ATOMS, ATOMS)
        with jax.named_scope("orbitals"):
            vectors, values = ipu_eigh(HOPPING + STRENGTH * field, num_iters=6)
        return vectors[:, :FILLED] @ vectors[:, :FILLED].T, values[:FILLED].sum()

    return jax.lax.fori_loop(0, ITERATIONS, iterate, (jnp.eye(ATOMS) / 2, jnp.float32(0)))[1]


def in_numpy() -> float:
    a, b, c, d = PLACES[QUARTETS].T
    nodes = (np.arange(256) + 0.5) / 256
    potentials = np.exp(-(np.outer((a + b - c - d) / 2, nodes) ** 2)).mean(1)
    integrals = (np.exp(-2 * ((a - b) ** 2 + (c - d) ** 2)) * potentials).reshape((ATOMS,) * 4)
    density = np.eye(ATOMS) / 2
    for _ in range(ITERATIONS):
        values, vectors = np.linalg.eigh(HOPPING + STRENGTH * np.tensordot(integrals, density))
        density = vectors[:, :FILLED] @ vectors[:, :FILLED].T
    return float(values[:FILLED].sum())


if __name__ == "__main__":
    on_all = jax.pmap(band_energy, "chips", in_axes=(None, 0), backend="ipu")
    energy = float(on_all(PLACES, QUARTETS.reshape(CHIPS, -1, 4))[0])
    print(f"The band energy is {energy:.4f}, and NumPy's is {in_numpy():.4f}")
    assert abs(energy - in_numpy()) < 1e-4
