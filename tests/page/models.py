"""models.py FOLDER: writes the page and the JSON of each of some JAX models."""

import sys
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import quartile
from quartile.tessellate import tile_map, tile_put_replicated, tile_put_sharded

FOLDER = Path(sys.argv[1])
warnings.simplefilter("ignore", quartile.HostStepWarning)


def shaped(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def save(name, report):
    report.html(FOLDER / f"{name}.html")
    report.json(FOLDER / f"{name}.json")


def reported(*arguments, **options):
    return lambda function: save(function.__name__, quartile.jit(function, **options).report(*arguments))


@reported(shaped(16384, 16384))
def too_large(x):
    big = jnp.tanh(x)  # the cause
    return big.sum(1) + 1


@reported(*[shaped(40000, 64)] * 3)
def attention(q, k, v):
    scores = q @ k.T
    weights = jax.nn.softmax(scores)
    return weights @ v + 1


@reported(shaped(262144, 1024), shaped(64, dtype=np.int32), resident_argnums=0)
def lookup(table, ids):
    ids = ids + 1
    h = table[ids]  # the lookup
    return h * 2


@reported(shaped(2048, 512))
def on_tiles(x):
    return jnp.tanh(x).max(1)


@reported(shaped(2048, 512))
def on_host(x):
    return jax.pure_callback(np.tanh, shaped(2048, 512), x).max(1)


@reported(shaped(2048, 512))
def slow(x):
    return lax.fori_loop(0, 1000, lambda _, x: jnp.tanh(x), x).max(1)


def encoder(weights, x):
    for layer in range(12):
        with jax.named_scope(f"encoder/layer{layer}"):
            hidden = jax.nn.gelu(x @ weights[layer])
            x = x + hidden * np.arange(x.shape[1], dtype=np.float32)
    with jax.named_scope("head"):
        return x @ jnp.concatenate(list(weights[:4]), 1)


for name, rows in [("encoder", 64), ("wider", 256)]:
    save(name, quartile.jit(encoder).report(shaped(12, 256, 256), shaped(rows, 256)))

SOURCE = "def model(x, w):\n    h = jnp.tanh(x @ w)\n    h = jnp.exp(h @ w)\n    return h.sum(0)\n"
for name, text in [("plain", SOURCE), ("commented", "# A comment.\n" + SOURCE)]:
    defined = {"jnp": jnp}
    exec(compile(text, "model.py", "exec"), defined)
    save(name, quartile.jit(defined["model"]).report(shaped(64, 256), shaped(256, 256)))


@jax.jit
def negated(rows):
    for _ in range(15):
        rows = tile_map(lax.neg_p, rows)
    return rows


@reported(shaped(4, 64))
def deep(x):
    rows = tile_put_sharded(x, range(4))
    for layer in range(60):
        for part in range(40):
            with jax.named_scope(f"model/layer{layer}/part{part}"):
                rows = negated(rows)
    return rows


@reported(shaped(512, 512), shaped(512, 512))
def product(a, b):
    rows = tile_put_sharded(a[:8], range(8))
    return a @ b, [tile_put_sharded(rows.array[::step], range(8, 8 + 8 // step)) for step in (1, 2)]


def doubling(x):
    def is_small(x):
        return x.sum() < 1000 * x.size

    def doubled(x):
        x = lax.cond(x[0, 0] > 4, lambda x: jnp.abs(x), lambda x: x, x)
        return x * 2

    return lax.while_loop(is_small, doubled, x)


function = quartile.jit(doubling)
save("foreseen", function.report(shaped(512, 512)))
function(np.ones((512, 512), np.float32))
save("run", function.last_report)


@reported(shaped(2, 64))
def two_loops(x):
    def passes(count, tiles):
        def swapped(_, rows):
            return tile_map(lax.neg_p, tile_put_sharded(rows.array[::-1], tiles))

        return lax.fori_loop(0, count, swapped, tile_put_replicated(x[0], tiles))

    return passes(3, (0, 1)), passes(100, (2, 3))


(FOLDER / "twice.cpp").write_text("""#include <poplar/Vertex.hpp>
struct Twice : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> x;
  bool compute() {
    for (float &value : x)
      value = 2 / (value + 1);
    return true;
  }
};""")
twice = quartile.tessellate.create_ipu_tile_primitive("twice", "Twice", ["x"], {"x": 0}, gp_filename="twice.cpp")
function = quartile.jit(lambda x: tile_map(twice, tile_put_sharded(x, [0])), codelets=[FOLDER])
function(np.ones((1, 99), np.float32))
save("cpp", function.last_report)
