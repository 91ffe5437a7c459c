import re
from fnmatch import fnmatchcase
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_control_flow import TILES, X, add, agrees, put

import quartile
from quartile import tessellate as ts
from quartile._jax.lowering import arrays, control, formulas, views


def special_in_a_loop(x):
    spectrum = jnp.fft.fft(x).real

    def step(i, rows):
        return add(put(jax.scipy.special.i0e(ts.tile_map(lax.sin_p, rows).array)), i)

    return lax.fori_loop(0, 3, step, put(spectrum))


FIRST_LINE = special_in_a_loop.__code__.co_firstlineno
NAMED = rf"(?s)fft at \S*test_host_steps.py:{FIRST_LINE + 1}\b.*i0e at \S*test_host_steps.py:{FIRST_LINE + 4}\b"


def test_one_warning_names_the_operations_and_their_lines_and_the_report_counts_them():
    function = quartile.jit(special_in_a_loop)
    with pytest.warns(quartile.HostStepWarning) as caught:
        function(X)
        function(X + 1)
    [warning] = caught
    assert re.search(NAMED, str(warning.message)) and warning.filename == __file__
    assert agrees(special_in_a_loop, X, host="allow")["host"]["steps"] == 2


def test_they_can_be_refused():
    with pytest.raises(quartile.HostStepError, match=NAMED):
        quartile.jit(special_in_a_loop, host="error")(X)


def test_what_is_unused_or_constant_needs_no_host():
    def function(x):
        jnp.fft.fft(x)
        return ts.tile_map(lax.add_p, put(x), put(jax.scipy.special.i0e(-jnp.asarray(X)) * 2))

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


def test_a_print_runs_on_the_host_in_each_pass(capsys):
    def function(x):
        counts = jax.vmap(lambda limit: lax.while_loop(lambda n: n < limit, lambda n: n + 2, 0))(x[0])
        lax.fori_loop(0, 2, lambda i, _: jax.debug.print("pass {}", i), None)
        return counts

    assert quartile.jit(function, host="allow")(X).tolist() == [2, 2, 4, 4]
    assert capsys.readouterr().out == "pass 0\npass 1\n"


# JAX replaces these as it traces or differentiates, or they are only for several devices or for shapes that vary.
NEVER_LOWERED = """
    accum_grad_in_ref addupdate *_ref freeze get swap run_state box_* new_box log_* new_log call_hi_primitive*
    broadcast_to create_linear custom_jvp_call_jaxpr custom_lin zeros_like unreachable platform_index
    all_gather* all_to_all* ragged_all_to_all axis_index pbroadcast* ppermute* precv psend pvary preduced p*_scatter
    psum_*done psum_*start reduce_scatter* *unreduced* reduced_vary_cast* dim_as_value dimension_size shape_assertion
""".split()

LIST_PRIMITIVES = """
    import gc, jax.extend.core, jax.experimental, jax.nn, jax.scipy.linalg, jax.scipy.special
    print(*(found.name for found in gc.get_objects() if isinstance(found, jax.extend.core.Primitive)))
"""


def test_the_manual_names_every_primitive_that_stays_on_the_host(python):
    manual = (Path(__file__).parents[3] / "docs/python.md").read_text(encoding="utf-8")
    table = manual.partition("| Stays on the host |")[2].partition("\n\n")[0]
    listed = re.findall(r"`([\w*]+)`", table)
    # In a process of its own, as other tests define primitives too.
    jaxs = set(python(LIST_PRIMITIVES).stdout.split())
    on_tiles = {*arrays.RULES, *control.RULES, *formulas.FORMULAS, *views.RULES, *views.IDENTITIES, *views.RETYPINGS}
    on_tiles |= {"optimization_barrier"}

    def matching(names, patterns):
        return {name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)}

    assert {"fft", "cholesky", "pure_callback"} <= matching(jaxs, listed)
    assert matching(on_tiles, listed) == set()
    assert jaxs - on_tiles - matching(jaxs, listed + NEVER_LOWERED) == set()
