import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import quartile

CORPUS = os.environ.get("QUARTILE_CORPUS")
COMMAND = os.environ.get("QUARTILE_COMMAND")


def test_a_model_is_cast_by_rows_as_numpy_would_and_back(tmp_path):
    weight = np.random.default_rng(1).normal(0, 0.02, (48, 80)).astype(np.float32)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/config.json").write_text('{"model_type": "llama"}')
    save_file({"mlp.up_proj.weight": weight, "lm_head.weight": weight}, tmp_path / "in/model.safetensors")

    summary = quartile.cast(tmp_path / "in", tmp_path / "fp8", ml_dtypes.float8_e4m3fn)
    quartile.cast(tmp_path / "fp8", tmp_path / "back", np.float32)
    scales = np.exp2(np.ceil(np.log2(abs(weight).max(1, keepdims=True) / 448)))
    expected = (weight / scales).astype(ml_dtypes.float8_e4m3fn).astype(np.float32) * scales
    np.testing.assert_array_equal(load_file(tmp_path / "back/model.safetensors")["mlp.up_proj.weight"], expected)

    ratio = 10 * np.log10((weight**2).sum() / ((weight - expected) ** 2).sum())
    assert summary["tensors"][0]["signal_to_noise_db"] == pytest.approx(ratio, abs=1e-3)
    assert summary["copied"] == ["lm_head.weight"] and "copied: lm_head.weight" in str(summary)
    assert json.loads(summary.json()) == dict(summary)


def test_numpy_opens_whatever_passes_through(tmp_path):
    others = {
        "objects": np.array([{"a": 1}, None]),
        "long": np.array([1, 3], np.longdouble) / 3,
        "complex": np.array([1j], np.clongdouble),
        "text": np.array(["naïve", ""]),
        "nothing": np.array([b""]),
        "times": np.array(["2026-01-01", "NaT"], "datetime64[s]"),
        "unitless": np.array([3], "timedelta64"),
        "records": np.array([(1, (2.5, 3))], np.dtype([("größe", "i1"), ("点", ">f8", 2)], align=True)),
        "columns": np.asfortranarray(np.array([["a", "bc"], ["d", "e"]])),
    }
    with pytest.warns(UserWarning, match="format 3.0"):
        np.savez(tmp_path / "m.npz", w=np.float32([1, 2]), **others)
    with pytest.raises(quartile.InvalidError, match="would replace an input"):
        quartile.cast(tmp_path / "m.npz", tmp_path / "m.npz", "float8_143")
    with pytest.warns(quartile.CastWarning, match="copied"):
        quartile.cast(tmp_path / "m.npz", tmp_path / "m.npz", "float8_143", log2_scale=1, overwrite=True)
    cast = np.load(tmp_path / "m.npz", allow_pickle=True)
    assert cast["w"].tobytes() == b"\x48\x50"
    for name, array in others.items():
        assert cast[name].dtype == array.dtype and repr(cast[name].tolist()) == repr(array.tolist()), name


@pytest.mark.parametrize(
    "options, words",
    [
        ({"to": "float9"}, "not a float type"),
        ({"to": "float8_143", "scales": "column"}, "expected tensor, row"),
        ({"to": "float8_143", "scales": "row", "log2_scale": 1}, "not both"),
        ({"to": "float8_143", "include": "v*"}, "matches no tensor"),
    ],
)
def test_bad_options_are_named(tmp_path, options, words):
    np.savez(tmp_path / "m.npz", w=np.float32([1]))
    with pytest.raises(quartile.InvalidError, match=words):
        quartile.cast(tmp_path / "m.npz", tmp_path / "out.npz", **options)
    assert os.listdir(tmp_path) == ["m.npz"]


def arrays_in(path):
    if path.suffix == ".safetensors":
        return load_file(path)
    return {"arr_0": np.load(path)} if path.suffix == ".npy" else dict(np.load(path, allow_pickle=True))


@pytest.mark.skipif(not (CORPUS and COMMAND), reason="needs the corpus, and the command in QUARTILE_COMMAND")
def test_the_corpus_of_checkpoints_gives_its_values(tmp_path):
    subprocess.run([sys.executable, Path(CORPUS, "checkpoints/make.py"), tmp_path], check=True)
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    cases = sorted(tmp_path.iterdir())
    assert cases
    for case in cases:
        subprocess.run(["sh", "cmd.txt"], cwd=case, env=environment, check=True)
        outputs = [*case.glob("out.*"), *case.glob("out/*.safetensors")]
        got = {name: array for output in outputs for name, array in arrays_in(output).items()}
        np.testing.assert_equal(got, arrays_in(case / "expected.npz"), err_msg=case.name)
