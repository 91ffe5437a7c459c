"""study.py PAGE.html STUDY.json: writes a study of 200 products, of which fp8 cannot hold one."""

import sys

import jax
import jax.numpy as jnp
import numpy as np

import quartile

WIDTH = 256
PLANTED = "layer7/<img src=x onerror=alert(1)>"
NAMES = [PLANTED if (layer, part) == (7, 2) else f"layer{layer}/part{part}" for layer in range(50) for part in range(4)]


def network(weights: dict[str, jax.Array], x: jax.Array) -> jax.Array:
    for name in NAMES:
        with jax.named_scope(name):
            x += jnp.maximum(x.at[:, 0].set(0) @ weights[name], 0) / 32
    return x


random = np.random.default_rng(0)
weights = {name: (random.normal(size=(WIDTH, WIDTH)) / 32).astype(np.float16) for name in NAMES}
weights[PLANTED][0, 0] = 60000
x = random.normal(size=(64, WIDTH)).astype(np.float16)
study = quartile.study(
    network, weights, x, progress=False, device="c600", partials="half", resident_argnums=0, scales=2
)
study.html(sys.argv[1])
study.json(sys.argv[2])
