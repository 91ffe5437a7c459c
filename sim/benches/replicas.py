"""Planning 64 replicas beside planning one. Start it with `sim/benches/run replicas`."""

import functools
import multiprocessing
import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import networks
from jax import Array, lax
from jax.sharding import AbstractMesh, AxisType, PartitionSpec
from networks import Encoder, half

import quartile

MANY = 64
TRIES = 3


class Model(NamedTuple):
    apply: Callable[[Any, Array], Array]
    weights: Any
    batch_of_one_chip: tuple[int, ...]


class Effort(NamedTuple):
    seconds: float
    megabytes: float


def perceptron(weights: list[Array], x: Array) -> Array:
    return functools.reduce(lambda x, matrix: jax.nn.relu(x @ matrix), weights, x)


MODELS = {
    "48 dense layers of 1,024": Model(perceptron, [half(1024, 1024)] * 48, (256, 1024)),
    "BERT-base's encoder": Model(Encoder(), Encoder().weights(), (2, 128, 768)),
    "ResNet-50": Model(networks.resnet, networks.resnet_weights(), (2, 224, 224, 3)),
}


def data_parallel(model: Model, chips: int, is_training: bool) -> quartile.Function:
    mesh = AbstractMesh((chips,), ("data",), axis_types=(AxisType.Auto,))

    @jax.shard_map(mesh=mesh, in_specs=(PartitionSpec(), PartitionSpec("data")), out_specs=PartitionSpec())
    def loss(weights: Any, x: Array) -> Any:
        return lax.pmean(model.apply(weights, x).mean(), "data")

    def step(weights: Any, x: Array) -> Any:
        return jax.tree.map(jnp.subtract, weights, jax.grad(loss)(weights, x))

    return quartile.jit(step if is_training else loss, chips=chips, resident_argnums=0)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def plan(name: str, chips: int, is_training: bool) -> Effort:
    model = MODELS[name]
    rows, *rest = model.batch_of_one_chip
    quartile.jit(jnp.tanh).report(half(8))  # So that no import is counted.
    start, before = time.perf_counter(), peak_megabytes()
    data_parallel(model, chips, is_training).report(model.weights, half(chips * rows, *rest))
    return Effort(time.perf_counter() - start, peak_megabytes() - before)


def quickest(name: str, is_training: bool) -> tuple[Effort, Effort]:
    """Of one replica and of many, in turns. A process's peak memory never falls, so each try has a new process."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        tries = pool.starmap(plan, [(name, chips, is_training) for chips in (1, MANY) * TRIES], chunksize=1)
    return min(tries[0::2]), min(tries[1::2])


if __name__ == "__main__":
    print(f"| Work | One replica | {MANY} replicas | Ratio of times | Of memory |\n|---|--:|--:|--:|--:|")
    for name in MODELS:
        for is_training in (False, True):
            one, many = quickest(name, is_training)
            efforts = " | ".join(f"{effort.seconds:.2f} s, {effort.megabytes:,.0f} MB" for effort in (one, many))
            ratios = f"{many.seconds / one.seconds:.2f} | {many.megabytes / one.megabytes:.2f}"
            print(
                f"| {name}, {'a step of training' if is_training else 'forward'} | {efforts} | {ratios} |", flush=True
            )
