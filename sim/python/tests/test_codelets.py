import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import quartile
from quartile import tessellate as ts

SOURCE = """
#include <poplar/Vertex.hpp>
struct Spin : poplar::Vertex {
  poplar::Input<poplar::Vector<int>> x;
  poplar::Output<poplar::Vector<int>> y;
  int at;
  void compute() {
    while (x[0] < 0) {}
    y.data()[at] = x[0] + 1;
  }
};
"""
spin_p = ts.create_ipu_tile_primitive(
    "spin", "Spin", ["x"], {"y": 0}, gp_filename="/far/away/spin.cpp", perf_estimate=9
)
spin_p.def_impl(lambda x, at: x + 100)
X = np.int32([[1, 0], [2, 0]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vertices")
    (folder / "spin.cpp").write_text(SOURCE)
    return folder


def spin(codelets, at=0):
    return quartile.jit(lambda x: ts.tile_map(spin_p, ts.tile_put_sharded(x, (3, 4)), at=at).array, codelets=codelets)


def test_the_source_runs_only_if_its_folder_is_allowed(folder, monkeypatch, tmp_path):
    assert spin([folder])(X).tolist() == [[2, -1], [3, -1]]
    with pytest.warns(quartile.HostStepWarning, match=r"def_impl.*`spin.cpp`.*codelets=\[DIR\]"):
        assert spin(None)(X)[0, 0] == 101
    spin(folder).save(tmp_path, X)
    assert quartile.load(tmp_path / "program.json", codelets=[folder]).run(x=X)["out0"][0, 0] == 2
    monkeypatch.setenv("QUARTILE_CODELETS", str(folder))
    assert spin(None)(X)[0, 0] == 2


def test_faults_and_warnings_have_both_sources(folder):
    with pytest.raises(quartile.Fault, match="tile 3: vertex `Spin`, worker 0, at spin.cpp:9: .*test_codelets.py:"):
        spin([folder], at=2)(X)
    with pytest.raises(quartile.Fault, match="tile 4: .* did not finish within the limit of 100ms"):
        spin(quartile.Codelets([folder], timeout=0.1))(X * [[1], [-1]])
    with pytest.warns(quartile.RunWarning, match="1 element of output `y` left unwritten, from index 1"):
        spin(quartile.Codelets([folder], checks="all"))(X)
    with pytest.raises(quartile.InvalidError, match="test_codelets.py:.*`x` is float32 in the equation, but int32"):
        spin([folder])(X.astype(np.float32))


def test_a_script_may_use_its_own_folder_and_ctrl_c_stops_its_vertex(python, tmp_path):
    (tmp_path / "spin.cpp").write_text(SOURCE)
    script = """
        import os, signal, threading
        import jax, numpy as np
        from tessellate_ipu import create_ipu_tile_primitive, tile_map, tile_put_sharded
        spin_p = create_ipu_tile_primitive("spin", "Spin", ["x"], {"y": 0}, gp_filename="spin.cpp")
        spin = jax.jit(lambda x: tile_map(spin_p, tile_put_sharded(x, [0]), at=0).array)
        print(spin(np.int32([[4]])))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            spin(np.int32([[-4]]))
        except KeyboardInterrupt:
            print(spin(np.int32([[5]])))
    """
    done = python(script, "-m", "quartile", "--codelet-timeout", "1000")
    assert done.stdout == "[[5]]\n[[6]]\n" and "100% counted in the run" in done.stderr


def test_the_example_checks_itself():
    example = Path(__file__).parents[1] / "examples/moving_average.py"
    done = subprocess.run([sys.executable, "-W", "error::UserWarning", example], capture_output=True, text=True)
    assert done.stdout.startswith("Correct") and "perf_estimate" in done.stdout, done.stderr


TRAPS = """
    import faulthandler, multiprocessing, numpy as np, quartile
    from quartile import tessellate as ts
    spin_p = ts.create_ipu_tile_primitive("spin", "Spin", ["x"], {"y": 0}, gp_filename="spin.cpp", perf_estimate=1)

    def fault(x, at):
        def spin(x):
            return ts.tile_map(spin_p, ts.tile_put_sharded(x, [0]), at=at).array
        quartile.jit(spin, codelets=quartile.Codelets(["."], timeout=0.2)).save(str(at), np.int32([[x]]))
        program = quartile.load(f"{at}/program.json", codelets=quartile.Codelets(["."], timeout=0.2))

        def run():
            try:
                program.run(x=[[x]])
            except quartile.Fault as fault:
                print("trapped" in str(fault), "did not finish" in str(fault), flush=True)
        return run

    trap, hang = fault(1, 1 << 28), fault(-1, 0)
    trap()
    faulthandler.enable()
    trap()
    hang()
    child = multiprocessing.get_context("fork").Process(target=hang, daemon=True)
    child.start()
    child.join(60)
"""


def test_a_trap_survives_faulthandler_and_the_time_limit_a_fork(python, tmp_path):
    (tmp_path / "spin.cpp").write_text(SOURCE)
    assert python(TRAPS).stdout.splitlines() == ["True False"] * 2 + ["False True"] * 2


def test_a_report_replaces_neither_its_program_nor_a_source(folder, tmp_path):
    spin(folder).save(tmp_path, X)
    report = quartile.load(tmp_path / "program.json", codelets=[folder]).check()
    for path in (folder / "spin.cpp", tmp_path / "program.json"):
        with pytest.raises(quartile.InvalidError, match="would replace"):
            report.html(path)
    assert report.json(tmp_path / "program.json", overwrite=True) == (tmp_path / "program.json").read_text()
