"""Trains a small convolutional network with Flax and optax, wholly on the tiles, and checks each loss against JAX.

    python -m quartile.examples.cnn [--steps 20] [--html report.html]

The task is to tell which of four ways the stripes of a noisy picture run.
"""

import argparse
from typing import Any

import jax
import numpy as np
import optax
from flax import linen as nn
from jax import Array

import quartile

SIZE, BATCH, CLASSES = 16, 32, 4
OPTIMISER = optax.adam(1e-2)


class Network(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, x: Array, is_training: bool) -> Any:
        for channels in (8, 16):
            x = nn.Conv(channels, (3, 3), use_bias=False)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not is_training)(x))
            x = nn.max_pool(x, (3, 3), (2, 2), "SAME")
        x = nn.Dropout(0.2, deterministic=not is_training)(x.mean((1, 2)))
        return nn.Dense(CLASSES)(x)


def stripes(random: np.random.Generator) -> tuple[Any, Any]:
    labels = random.integers(CLASSES, size=BATCH, dtype=np.int32)
    angles, phases = (numbers[:, None, None] for numbers in (labels * np.pi / CLASSES, random.uniform(0, 7, BATCH)))
    rows, columns = np.mgrid[:SIZE, :SIZE]
    waves = np.sin(rows * np.cos(angles) + columns * np.sin(angles) + phases)
    return (waves + random.normal(size=waves.shape)).astype(np.float32)[..., None], labels


def first_state(key: Array) -> dict[str, Any]:
    variables = Network().init(key, np.zeros((1, SIZE, SIZE, 1), np.float32), is_training=False)
    return {"variables": variables, "moments": OPTIMISER.init(variables["params"]), "key": key}


def step(state: dict[str, Any], images: Array, labels: Array) -> tuple[dict[str, Any], Array]:
    key, dropout = jax.random.split(state["key"])
    variables = state["variables"]

    def loss_of(params: Any) -> tuple[Array, Any]:
        logits, statistics = Network().apply(
            variables | {"params": params}, images, is_training=True, mutable="batch_stats", rngs={"dropout": dropout}
        )
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), statistics

    (loss, statistics), gradients = jax.value_and_grad(loss_of, has_aux=True)(variables["params"])
    updates, moments = OPTIMISER.update(gradients, state["moments"])
    params = optax.apply_updates(variables["params"], updates)
    return {"variables": {"params": params} | statistics, "moments": moments, "key": key}, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--html", help="where to write the report of the last step")
    options = parser.parse_args()

    on_tiles, on_cpu = quartile.jit(step, resident_argnums=0, host="error"), jax.jit(step)
    ours = theirs = first_state(jax.random.key(0))
    random = np.random.default_rng(0)
    for number in range(options.steps):
        batch = stripes(random)
        (ours, loss), (theirs, expected) = on_tiles(ours, *batch), on_cpu(theirs, *batch)
        print(f"step {number:2}: the loss is {loss:.4f} on the tiles, and {expected:.4f} in JAX")
        np.testing.assert_allclose(loss, expected, rtol=5e-3)
    if report := on_tiles.last_report:
        print(f"\n{report}")
        if options.html:
            report.html(options.html)


if __name__ == "__main__":
    main()
