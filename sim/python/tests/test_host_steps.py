import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_control_flow import TILES, X, add, agrees, put

import quartile
from quartile import tessellate as ts


def sorted_in_a_loop(x):
    spectrum = jnp.fft.fft(x).real

    def step(i, rows):
        return add(put(jnp.sort(ts.tile_map(lax.sin_p, rows).array)), i)

    return lax.fori_loop(0, 3, step, put(spectrum))


FIRST_LINE = sorted_in_a_loop.__code__.co_firstlineno
NAMED = rf"(?s)fft at \S*test_host_steps.py:{FIRST_LINE + 1}\b.*sort at \S*test_host_steps.py:{FIRST_LINE + 4}\b"


def test_one_warning_names_the_operations_and_their_lines_and_the_report_counts_them():
    function = quartile.jit(sorted_in_a_loop)
    with pytest.warns(quartile.HostStepWarning) as caught:
        function(X)
        function(X + 1)
    [warning] = caught
    assert re.search(NAMED, str(warning.message)) and warning.filename == __file__
    assert agrees(sorted_in_a_loop, X, host="allow")["host"]["steps"] == 2


def test_they_can_be_refused():
    with pytest.raises(quartile.HostStepError, match=NAMED):
        quartile.jit(sorted_in_a_loop, host="error")(X)


def test_what_is_unused_or_constant_needs_no_host():
    def function(x):
        jnp.sort(x)
        return ts.tile_map(lax.add_p, put(x), put(jnp.sort(-jnp.asarray(X)) * 2))

    agrees(function, X)


def test_types_that_no_tile_holds_pass_through_loops():
    def function(key, x):
        def step(state, _):
            key, rows, phase = state
            key, own = jax.random.split(key)
            noisy = ts.tile_map(lax.add_p, rows, put(jax.random.normal(own, X.shape)))
            return (key, noisy, phase * 1j), rows.array.astype(jnp.bfloat16)

        (key, rows, phase), history = lax.scan(step, (key, put(x), jnp.ones(2, "complex64")), length=3)
        return jax.random.key_data(key), rows, phase, history.astype(np.float32)

    agrees(function, jax.random.key(3), X, host="allow")
    key = quartile.jit(lambda key: key)(jax.random.key(3))
    assert key == jax.random.key(3)


def test_a_solver_of_jaxs_can_call_tile_operations():
    matrix = X @ X.T + 50 * np.eye(3, dtype=np.float32)

    def solve(b):
        def product(v):
            terms = ts.tile_map(lax.mul_p, put(matrix), ts.tile_put_replicated(v, TILES))
            return ts.tile_map(lax.reduce_sum_p, terms, axes=(0,)).array

        return lax.custom_linear_solve(
            product, b, lambda f, b: lax.fori_loop(0, 300, lambda _, v: v + (b - f(v)) / 400, b)
        )

    np.testing.assert_allclose(quartile.jit(solve, host="allow")(X[:, 0]), np.linalg.solve(matrix, X[:, 0]), atol=1e-4)


def test_a_batched_while_and_a_print_run_on_the_host(capsys):
    def function(x):
        counts = jax.vmap(lambda limit: lax.while_loop(lambda n: n < limit, lambda n: n + 2, 0))(x[0])
        lax.fori_loop(0, 2, lambda i, _: jax.debug.print("pass {}", i), None)
        return counts

    assert quartile.jit(function, host="allow")(X).tolist() == [2, 2, 4, 4]
    assert capsys.readouterr().out == "pass 0\npass 1\n"
