"""Old scripts. Each runs in its own process, as `install` changes JAX for good."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CORPUS = os.environ.get("QUARTILE_CORPUS")
needs_corpus = pytest.mark.skipif(not CORPUS, reason="needs TessellateIPU's scripts and tests")

SELECT = """
import sys
import jax, numpy as np
from tessellate_ipu import tile_map, tile_put_replicated

def select(mask):
    '''1 on the IPU, and 2 off it.'''
    return tile_map(jax.lax.select_n_p, *(tile_put_replicated(x, [3]) for x in (mask, 1, 2))).array
"""


def test_importing_changes_nothing_in_jax(python):
    python("""
        import sys, jax, jax.experimental
        from jax import lax
        def state():
            things = (jax, jax.core, jax.config, lax.add_p, type(jax.numpy.ones(1)))
            return [{k: v for k, v in vars(thing).items() if type(v) is not type(jax)} for thing in things]
        before = state()
        import quartile, quartile.tessellate
        quartile.jit, quartile.install
        assert state() == before and "tessellate_ipu" not in sys.modules
    """)


def test_the_ipu_is_a_backend_a_device_and_the_default(python):
    script = """
from jax.config import config
ipu, cpu = jax.devices()[0], jax.devices("cpu")[0]
assert (ipu.platform, ipu.num_tiles, ipu.bytes_per_tile, ipu.version) == ("ipu", 1472, 638976, "ipu2")
assert jax.devices("ipu") == jax.local_devices() == [ipu] and jax.default_backend() == "ipu"

for options, expected in [({}, 1), ({"backend": "ipu"}, 1), ({"device": ipu}, 1), ({"backend": "cpu"}, 2), ({"device": cpu}, 2)]:
    result = jax.jit(select, donate_argnums=(), **options)(True)
    assert result == expected and result.device().platform == ("ipu", "cpu")[expected - 1], options
assert select(True) == 2 and jax.jit(lambda x: jax.jit(select)(x), backend="cpu")(True) == 2
assert jax.jit(lambda x: jax.jit(select)(x))(True) == 1 and jax.pmap(select)(np.array([True])) == 1
assert jax.grad(jax.jit(lambda x: x * x))(3.0) == 6 and jax.jit(jax.numpy.sort).lower(np.ones(2)).compile()

config.FLAGS.jax_platform_name = "cpu"
assert jax.jit(select)(True) == 2 and jax.jit(select)(jax.device_put(True, ipu)) == 1
config.FLAGS.jax_ipu_use_model = True
config.update("jax_ipu_model_num_tiles", 8)
config.FLAGS.jax_ipu_device_count = 2
assert [device.num_tiles for device in jax.devices("ipu")] == [8, 8]

from jax.core import Jaxpr, Literal, Primitive, Var
from jax.experimental import enable_x64
from tessellate_ipu.lib.pytessellate_ipu_core import IpuType
import quartile.tessellate.lib.pytessellate_ipu_core as ours
assert IpuType is ours.IpuType and jax.ShapedArray is jax.core.ShapedArray and jax.tree_map(abs, [-1]) == [1]
with enable_x64():
    assert isinstance(jax.numpy.ones(1), jax.numpy.DeviceArray) and jax.numpy.ones(1).dtype == np.float64
"""
    python(SELECT + script, "-m", "quartile")


def test_a_script_gets_its_arguments_and_is_followed_by_a_summary(python, tmp_path):
    (tmp_path / "helper.py").write_text("STATUS = 3")
    script = SELECT + "import helper\nf = jax.jit(select)\nprint(f(True), f(False), sys.argv)\nsys.exit(helper.STATUS)"
    options = ["-m", "quartile", "--device", "bow", "--html", "page.html", "--report", "report.json"]
    done = python(script, *options, arguments=["--html", "x"], status=3)
    assert done.stdout == "[1] [2] ['script.py', '--html', 'x']\n"
    assert "select, the last of 2 calls\nFits on bow" in done.stderr and "script.py:7" in done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["fits"] and (tmp_path / "page.html").stat().st_size


def test_a_script_that_runs_out_of_memory_still_gets_its_report(python, tmp_path):
    script = SELECT + "jax.jit(lambda: tile_put_replicated(np.ones(200_000, 'f'), [3]))()"
    done = python(script, "-m", "quartile", "--html", "page.html", status=1)
    assert "runpy" not in done.stderr and done.stderr.index("OutOfMemoryError") < done.stderr.index("Does not fit")
    assert (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--device", "gc3"], "unknown device"),
        (["--html", "script.py"], "replace the script"),
        (["gone.py"], "gone.py"),
    ],
)
def test_wrong_options_stop_before_the_script_runs(python, options, words):
    done = python("print('ran')", "-m", "quartile", *options, status=2)
    assert words in done.stderr and not done.stdout


def test_the_pytest_plugin_is_in_time_for_conftest(python, tmp_path):
    (tmp_path / "conftest.py").write_text("import tessellate_ipu")
    suite = SELECT + "def test_select():\n    assert jax.jit(select)(True) == 1"
    assert "1 passed" in python(suite, "-m", "pytest", "-p", "quartile.pytest_plugin", name="test_old.py").stdout


@needs_corpus
@pytest.mark.parametrize("script", sorted(Path(CORPUS or "").glob("python/scripts/*.py")), ids=lambda path: path.stem)
def test_a_tessellate_script_runs_unchanged(script):
    done = subprocess.run([sys.executable, "-m", "quartile", script], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("ok"), done.stderr


@needs_corpus
def test_tessellates_own_tests_pass(tmp_path):
    for number in ("003", "004"):
        shutil.copy(*Path(CORPUS).glob(f"*/{number}_*.txt"), tmp_path / f"test_{number}.py")
    command = [sys.executable, "-m", "pytest", "-p", "quartile.pytest_plugin"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "19 passed" in done.stdout and done.returncode == 0, done.stdout


@pytest.mark.parametrize("target", ["helper.py", "data.npy"])
def test_a_report_replaces_nothing_that_the_script_read(python, tmp_path, target):
    (tmp_path / "helper.py").write_text("def double(x):\n    return x + x\n")
    np.save(tmp_path / "data.npy", np.float32([1]))
    script = "import helper, jax, numpy\njax.jit(helper.double, backend='ipu')(numpy.load('data.npy'))"
    before = (tmp_path / target).read_bytes()
    python(script, "-m", "quartile", "--report", "cached.json")
    assert "would replace an input" in python(script, "-m", "quartile", "--report", target, status=2).stderr
    assert (tmp_path / target).read_bytes() == before
    python(script, "-m", "quartile", "--overwrite", "--report", target)
    assert json.loads((tmp_path / target).read_text())["fits"]


def test_the_functions_of_a_chip_share_one_random_state(python):
    script = """
        import jax, numpy as np, quartile
        from tessellate_ipu import tile_put_sharded
        from tessellate_ipu.lax import tile_random_uniform, tile_set_hw_seeds

        seed = jax.jit(lambda seeds: tile_set_hw_seeds(tile_put_sharded(seeds, [0])))

        def draws(number):
            seed(np.random.default_rng(number).integers(1, 2**32, (1, 6, 4), np.uint32))
            first, second = (jit(lambda _: tile_random_uniform([0], 4, np.float32)) for jit in (jax.jit, quartile.jit))
            return [float(draw(np.ones(size)).array[0, 0]) for draw in (first, second) for size in (1, 2)]

        assert draws(1) == draws(1) and len({*draws(1), *draws(2)}) == 8
    """
    python(script, "-m", "quartile")
