"""What public projects for TessellateIPU do."""

import json
from pathlib import Path

import numpy as np
import pytest
from jax import lax

import quartile
from quartile.tessellate import create_ipu_tile_primitive, ipu_cycle_count, tile_map, tile_put_sharded
from quartile.tessellate.linalg import ipu_eigh

MIXER = """
#include <poplar/Vertex.hpp>
using namespace poplar;
struct Mixer : Vertex {
  Input<Vector<float>> step; InOut<Vector<float>> total, product; Output<Vector<float>> old;
  bool compute() { old[0] = total[0]; total[0] += step[0]; product[0] *= step[0]; return true; }
};
"""


def test_in_out_fields_are_matched_by_name(tmp_path):
    (tmp_path / "mixer.cpp").write_text(MIXER)
    outputs = {"old": 0, "product": 2, "total": 1}
    mixer = create_ipu_tile_primitive("mixer", "Mixer", ["step", "total", "product"], outputs, gp_filename="mixer.cpp")
    mixer.def_impl(lambda step, total, product: (total, product * step, total + step))

    def mixed(*numbers):
        return [result.array[0, 0] for result in tile_map(mixer, *(tile_put_sharded(x, [1]) for x in numbers))]

    numbers = np.float32([2, 10, 7]).reshape(3, 1, 1)
    assert quartile.jit(mixed, codelets=tmp_path, host="error")(*numbers) == mixed(*numbers) == [10, 14, 12]


@pytest.mark.parametrize("size", [2, 4])
def test_the_smallest_matrices_have_sorted_eigenvalues(random, size):
    matrix = np.cov(random.normal(size=(size, 9))).astype("f4")
    vectors, values = quartile.jit(lambda x: ipu_eigh(x, num_iters=6), host="error")(matrix)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix), atol=1e-5)
    np.testing.assert_allclose(vectors * values @ vectors.T, matrix, atol=1e-5)


@pytest.mark.parametrize("bounds", [(2, 6), (3, 3), (5, -1)])
def test_a_loop_with_traced_bounds(bounds):
    def counted(start, stop):
        after = lax.while_loop(lambda state: state[0] < stop, lambda state: (state[0] + 1, state[1] * 2), (start, 1))
        return lax.fori_loop(start, stop, lambda index, total: 10 * total + index, 0), after

    assert quartile.jit(counted, host="error")(*bounds) == counted(*bounds)


def test_its_passes_need_no_exchange():
    def timed(x, passes):
        rows, start = ipu_cycle_count(tile_put_sharded(x, [2]))
        rows, end = ipu_cycle_count(
            lax.fori_loop(0, passes, lambda _, rows: tile_map(quartile.tessellate.lax.sqrt_inplace_p, rows), rows)
        )
        return end.array[0, 0] - start.array[0, 0]

    function, x = quartile.jit(timed), np.ones((1, 64), "f4")
    few, exchanges = function(x, 2), function.last_report["exchange"]["count"]
    many, report = function(x, 12), function.last_report
    [root] = [step for step in report["steps"] if "Sqrt" in step["vertex"] or "SQRT" in step["vertex"]]
    assert many - few == 10 * (root["cycles"] // 12 + 18) and report["exchange"]["count"] == exchanges


def test_the_environment_sets_the_flags(python):
    script = """
        import importlib, jax, numpy as np
        for name in ("utils.ipu_device", "utils.env", "utils.typing", "_version", "core.external_libs"):
            importlib.import_module("tessellate_ipu." + name)
        print(jax.default_backend(), [device.num_tiles for device in jax.devices("ipu")])
        print(jax.jit(lambda seed: jax.random.split(jax.random.PRNGKey(seed))[1], backend="ipu")(42))
    """
    flags = {"JAX_IPU_DEVICE_COUNT": "2", "JAX_IPU_USE_MODEL": "True", "JAX_IPU_MODEL_NUM_TILES": "16"}
    # JAX 0.3's tutorial prints this key.
    assert (
        python(script, "-m", "quartile", JAX_PLATFORMS="cpu,ipu", **flags).stdout
        == "cpu [16, 16]\n[255383827 267815257]\n"
    )
    assert "JAX_IPU_USE_MODEL='maybe'" in python(script, "-m", "quartile", status=2, JAX_IPU_USE_MODEL="maybe").stderr


def test_operations_follow_their_operands_to_the_ipu(python):
    python("""
        import warnings, jax, jax.numpy as jnp, numpy as np, quartile
        quartile.install()
        from tessellate_ipu import tile_map, tile_put_sharded
        warnings.simplefilter("ignore", quartile.RunWarning)
        large = np.full((2, 4), 60000, np.float16)
        x = jax.device_put(large, jax.devices("ipu")[0])
        rows = tile_put_sharded(x, (0, 1))

        # Only the chip saturates.
        sums = [x + x, large[0] + x.T.T, jnp.add(x, x), jax.lax.add(x, x), x.sum(0), jnp.sum(x[:1, :2]), x.at[:].add(x)]
        sums += [jax.jit(lambda x: x + x)(x), tile_map(jax.lax.add_p, rows, rows).array]
        for index, total in enumerate(sums):
            assert total.device().platform == "ipu" and (np.asarray(total) == 65504).all(), index
        assert x[x > 0].device().platform == "ipu" and jnp.shape(x) == (2, 4) and jnp.add.reduce(np.ones(3)) == 3
        on_cpu = jax.device_put(x, jax.devices("cpu")[0])
        assert np.isinf(on_cpu + on_cpu).all() and x.device().platform == "ipu" and x != None
    """)


def test_a_module_and_a_console_command_run_with_their_packages_cpp(python, tmp_path):
    for folder in ("project/commands", "project/vertices", "project-1.dist-info"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project/vertices/mixer.cpp").write_text(MIXER)
    (tmp_path / "project-1.dist-info/METADATA").write_text("Name: project\nVersion: 1\n")
    (tmp_path / "project-1.dist-info/entry_points.txt").write_text(
        "[console_scripts]\nmix = project.commands.mix:main\n"
    )
    (tmp_path / "project/commands/mix.py").write_text("""
import sys, jax, numpy as np
from tessellate_ipu import *
source = __file__.replace("commands/mix.py", "vertices/mixer.cpp")
mixer = create_ipu_tile_primitive("mixer", "Mixer", ["total", "product", "step"], dict(total=0, product=0, old=0), gp_filename=source)
def main():
    total = jax.jit(lambda x: tile_map(mixer, *[tile_put_replicated(x, [0])] * 3)[0].array)(np.float32([sys.argv[2]]))
    print(total.item())
if __name__ == "__main__":
    main()
""")
    for options, name in [(["-m"], "project.commands.mix"), ([], "mix")]:
        done = python(None, "-m", "quartile", *options, name=name, arguments=["--number", "4"])
        assert done.stdout == "8.0\n" and "counted in the run" in done.stderr
    assert "there is no module absent" in python(None, "-m", "quartile", "-m", name="absent", status=2).stderr


@pytest.mark.parametrize("chips", ["1", "2"])
def test_the_profile_of_the_example_puts_its_cpp_first(python, tmp_path, chips):
    example = str(Path(__file__).parents[1] / "examples/self_consistent.py")
    python(
        None, "-m", "quartile", "--host", "error", "--report", "report.json", name=example, JAX_IPU_DEVICE_COUNT=chips
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["groups"]["by_vertex"][0]["name"] == "Repulsion" and len(report["chips"]) == int(chips)
    assert report["counted"][0]["lines"][0]["name"] == "self_consistent.cpp:20"
