"""Times the Python package in turns with its peers. Start it with `sim/benches/run python`."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from peers import best, rust_bench, seconds

import quartile
from quartile.tessellate import tile_map, tile_put_sharded
from quartile.tessellate.lax import add_inplace_p
from quartile.tessellate.linalg import ipu_qr

RANDOM = np.random.default_rng(1)


def in_turns(
    ours: Callable[[], object], peer: Callable[[], object], turns: int, pause: float = 0
) -> tuple[float, float]:
    """The median seconds of each, once both are warm. In a pause, the other's idle threads stop spinning."""

    def timed(call: Callable[[], object]) -> float:
        if pause:
            time.sleep(pause)
        return seconds(call)

    times = [(timed(ours), timed(peer)) for _ in range(turns + 1)][1:]
    return statistics.median(t for t, _ in times), statistics.median(t for _, t in times)


def small_call() -> None:
    add = quartile.jit(lambda x: tile_map(lax.add_p, *[tile_put_sharded(x, (0, 1))] * 2))
    peer = jax.jit(lambda x: x + x)
    x = np.ones((2, 4), np.float32)
    ours, theirs = in_turns(lambda: add(x), lambda: peer(x).block_until_ready(), 2000)
    print(f"| A call that adds eight numbers | {ours * 1e6:.0f} µs | XLA: {theirs * 1e6:.0f} µs |")


def loop_on_all_tiles() -> None:
    @quartile.jit
    def on_tiles(x: Any) -> Any:
        x = tile_put_sharded(x, range(1472))

        def body(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
            y = tile_map(add_inplace_p, tile_map(lax.mul_p, carried[0], x), x)
            sums = tile_map(lax.reduce_sum_p, tile_map(lax.abs_p, y), axes=(0,))
            return y, tile_map(add_inplace_p, carried[1], sums)

        return lax.fori_loop(0, 200, body, (x, tile_map(lax.reduce_sum_p, x, axes=(0,))))

    @jax.jit
    def plain(x: Any) -> Any:
        def body(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
            y = carried[0] * x + x
            return y, carried[1] + abs(y).sum(1)

        return lax.fori_loop(0, 200, body, (x, x.sum(1)))

    x = jax.numpy.asarray(RANDOM.random((1472, 1024), np.float32) - 0.5)
    np.testing.assert_allclose(on_tiles(x)[1], plain(x)[1], rtol=1e-4)
    ours, theirs = in_turns(
        lambda: jax.block_until_ready(on_tiles(x)), lambda: jax.block_until_ready(plain(x)), 101, pause=0.02
    )
    print(f"| A warm call of the elementwise loop | {ours * 1e3:.0f} ms | XLA: {theirs * 1e3:.0f} ms |")


def qr_planning() -> None:
    x = RANDOM.standard_normal((128, 128), np.float32)
    start = time.perf_counter()
    assert quartile.jit(ipu_qr).report(x, np.sign(np.diag(x)))["fits"]
    print(f"| Tracing and planning QR at 128 | {time.perf_counter() - start:.2f} s | |")


def encoding() -> None:
    """The best of five turns, on one core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    values = RANDOM.standard_normal(1 << 16, np.float32)
    ours, in_rust = 0.0, 0.0
    for _ in range(5):
        rates = dict(line.rsplit("\t", 1) for line in rust_bench("fp8", str(values.size)).splitlines())
        in_rust = max(in_rust, float(rates["encode\tquartile, f32"]))
        ours = max(ours, values.size / best(lambda: quartile.fp8.encode(values, "float8_143")) / 1e9)
    print(f"| `fp8.encode` of 64K values | {ours:.2f}·10⁹ a second | {ours / in_rust:.0%} of the speed from Rust |")


if __name__ == "__main__":
    print(f"| With JAX {jax.__version__} | quartile | Peer |\n|---|--:|---|")
    qr_planning()
    small_call()
    loop_on_all_tiles()
    encoding()
