import threading

import ml_dtypes
import numpy as np
import pytest

from quartile import InvalidError, fp8

FORMATS = {
    "float8_143": ml_dtypes.float8_e4m3fnuz,
    "float8_152": ml_dtypes.float8_e5m2fnuz,
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
}
EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)
FINITE = EVERY_HALF[np.isfinite(EVERY_HALF)]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("source", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_encoding_agrees_with_ml_dtypes(name, source):
    values = FINITE.astype(source)
    codes = fp8.encode(values, name, log2_scale=-2)
    assert codes.dtype == FORMATS[name]
    assert codes.tobytes() == (values.astype(np.float32) / 4).astype(FORMATS[name]).tobytes()


@pytest.mark.parametrize("name", FORMATS)
def test_every_code_decodes_exactly_however_its_format_is_given(name):
    raw = np.arange(256, dtype=np.uint8)
    expected = raw.view(FORMATS[name]).astype(np.float32) * 8
    np.testing.assert_array_equal(fp8.decode(raw.view(FORMATS[name]), np.float64, 3), expected)
    np.testing.assert_array_equal(fp8.decode(raw, name, 3), expected)
    np.testing.assert_array_equal(fp8.decode(raw.view([(name, "u1")]), "float32", 3), expected)


def test_any_layout_gives_the_same_codes():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    layouts = [x.T, x[::-1, :, ::2], np.asfortranarray(x), x.astype(">f4"), unaligned, x[:0], x[1, 1, 1], x.tolist()]
    for array in [*layouts, np.broadcast_to(x[0, 0], (5, 4)), x.astype(int)]:
        expected = np.asarray(array, np.float32).astype(FORMATS["float8_143"])
        codes = fp8.encode(array, "float8_143")
        assert (codes.shape, codes.tobytes()) == (expected.shape, expected.tobytes())
        np.testing.assert_array_equal(fp8.decode(codes.T), expected.T.astype(np.float32))


def test_float64_is_rounded_once_and_overflow_is_as_asked():
    assert fp8.encode(1.0625 + 2**-30, "float8_143").tobytes() == b"\x41"
    assert fp8.encode([250, -250], "float8_143").tobytes() == b"\x80\x80"
    assert fp8.encode([250, -250], "float8_143", overflow="saturate").tobytes() == b"\x7f\xff"


def test_the_automatic_scale_is_as_good_as_any():
    x = np.random.default_rng(1).lognormal(-6, 2, 500).astype(np.float32)

    def error(scale):
        return np.mean(((x * 2.0**scale).astype(FORMATS["float8_143"]).astype(float) / 2.0**scale - x) ** 2)

    least = np.nanmin([error(scale) for scale in range(-31, 32)])
    scale = fp8.auto_scale(x, "float8_143")
    assert error(scale) == pytest.approx(least)
    assert fp8.host_fp8_mse_scale(x, fp8.float8_143) == (pytest.approx(least), scale)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fp8.encode([1.0], "float8"), "not an fp8 format"),
        (lambda: fp8.encode([1.0], "float8_143", 32), "32"),
        (lambda: fp8.encode([1.0], "float8_143", overflow="clip"), "saturate"),
        (lambda: fp8.encode([1j], "float8_143"), "complex"),
        (lambda: fp8.decode(np.zeros(2, np.uint8), np.float32), "give their format"),
        (lambda: fp8.decode(fp8.encode([1.0], "float8_143"), "float8_152"), "not float8_152"),
        (lambda: fp8.decode(fp8.encode([1.0], "float8_143"), np.int32), "not to int32"),
        (lambda: fp8.to_numpy([2**40]), "cannot hold"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(InvalidError, match=words):
        call()


def test_popxls_casts_undo_each_other():
    codes = fp8.host_pow2scale_cast_to_fp8(np.array([0.5, 1000.0]), fp8.float8_143, 1, nan_on_overflow=False)
    back = fp8.host_pow2scale_cast_from_fp8(codes, fp8.float16, -1)
    assert (back.dtype, back.tolist()) == (np.float16, [0.5, 120.0])


@pytest.mark.parametrize(
    ("x", "options", "dtype"),
    [
        (np.ones(2), {}, np.float32),
        (np.ones(2), {"downcast": False}, np.float64),
        (np.ones(2, np.uint64), {}, np.uint32),
        (np.ones(2, np.float32), {"dtype": fp8.float64}, np.float64),
        ([1, 1], {}, np.int32),
        (True, {}, np.bool_),
        (1.0, {"dtype": fp8.float8_152}, fp8.np_dtype_float8_152),
        (fp8.encode([1], "float8_143"), {"dtype": fp8.float8_143}, fp8.np_dtype_float8_143),
    ],
)
def test_to_numpy_chooses_types_as_popxl_does(x, options, dtype):
    array = fp8.to_numpy(x, **options)
    assert isinstance(array, np.ndarray) and array.dtype == dtype and np.all(array.astype(float) == 1)


def test_to_numpy_shares_memory_only_if_asked_and_able():
    single, double = np.ones(2, np.float32), np.ones(2)
    assert np.shares_memory(fp8.to_numpy(single, copy=False), single)
    assert not np.shares_memory(fp8.to_numpy(single), single)
    assert not np.shares_memory(fp8.to_numpy(double, copy=False), double)


def test_threads_can_cast_one_array_at_once():
    results = []
    threads = [threading.Thread(target=lambda: results.append(fp8.encode(FINITE, "float8_152"))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [codes.tobytes() for codes in results] == [FINITE.astype(FORMATS["float8_152"]).tobytes()] * 4


def test_only_jit_needs_jax(python):
    done = python("""
        import sys
        sys.modules["jax"] = None
        import quartile
        assert quartile.fp8.encode(1.0, "float8_143").tobytes() == b"\\x40"
        try:
            quartile.jit
        except ImportError as error:
            print(error)
    """)
    assert "pip install jax" in done.stdout
