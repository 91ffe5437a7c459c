"""Takes a C++ vertex from Python to a checked result and a report. Run: python moving_average.py [REPORT.html]"""

import sys
from pathlib import Path

import jax
import numpy as np
from jax.core import ShapedArray

import quartile
from quartile.tessellate import TileShardedArray, declare_ipu_tile_primitive, tile_map, tile_put_sharded

WINDOW = 8
FOLDER = Path(__file__).parent


@declare_ipu_tile_primitive("MovingAverage<{samples}>", gp_filename="moving_average.cpp")
def moving_average_p(samples: ShapedArray) -> tuple[dict[str, ShapedArray], None, None, int]:
    means = ShapedArray((samples.size - WINDOW + 1,), samples.dtype)
    # A guess: a load and an add for each term, and a tile issues one instruction a cycle.
    cycles = 2 * WINDOW * means.size
    return {"means": means}, None, None, cycles


@quartile.jit(codelets=quartile.Codelets([FOLDER], checks="all"), host="error")
def smooth(signals: jax.Array) -> TileShardedArray:
    means: TileShardedArray = tile_map(moving_average_p, tile_put_sharded(signals, range(64)), window=WINDOW)
    return means


if __name__ == "__main__":
    signals = np.random.default_rng(1).standard_normal((64, 500), np.float32)
    expected = np.lib.stride_tricks.sliding_window_view(signals, WINDOW, axis=1).mean(axis=2)
    np.testing.assert_allclose(smooth(signals).array, expected, atol=1e-6)
    print("Correct: it agrees with NumPy.\n")
    report = smooth.report(signals)
    print(report)
    if len(sys.argv) > 1:
        report.html(sys.argv[1])
