"""Functions on meshes, against JAX on as many CPU devices."""

import functools
import itertools
import math
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import quartile

CASES = range(*map(int, os.environ.get("QUARTILE_MESH_CASES", "0..12").split("..")))


def meshes(kind=AxisType.Auto, **sizes):
    """One with no devices, and one on the CPU's."""
    shape, names, kinds = tuple(sizes.values()), tuple(sizes), (kind,) * len(sizes)
    devices = np.array(jax.devices()[: math.prod(shape)]).reshape(shape)
    return AbstractMesh(shape, names, axis_types=kinds), Mesh(devices, names, axis_types=kinds)


def assert_close(found, expected, tolerance=2e-5):
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
        np.testing.assert_allclose(one, other, atol=tolerance * max(1, np.abs(other).max()))


def on_tiles(function, mesh, **options):
    return quartile.jit(function, chips=mesh.size, host="error", **options)


def drawn_collective(random, sizes):
    """A function from 8 by 8 arrays to the same."""
    names = tuple(random.permutation(list(sizes))[: random.integers(1, len(sizes) + 1)].tolist())
    size, axis = math.prod(sizes[name] for name in names), int(random.integers(2))
    pairs = list(enumerate(random.permutation(size).tolist()))[random.integers(2) :]
    groups = random.permutation(size).reshape(2, -1).tolist() if size > 2 and random.random() < 0.3 else None
    group = size // 2 if groups else size
    among = {"axis_name": names, "axis_index_groups": groups}
    choices = [
        lambda x: lax.psum(x, **among) / 2,
        lambda x: x + lax.pmax(lax.stop_gradient(x), **among) - lax.pmin(lax.stop_gradient(x), names),
        lambda x: jnp.diff(lax.all_gather(x, axis=axis, **among), axis=axis, prepend=0).max(axis),
        lambda x: lax.all_gather(x, axis=axis, tiled=True, **among).reshape(8, 8, -1)[..., -1],
        lambda x: jnp.repeat(lax.psum_scatter(x, scatter_dimension=axis, tiled=True, **among), group, axis),
        lambda x: lax.all_to_all(x, split_axis=axis, concat_axis=1 - axis, tiled=True, **among).reshape(8, 8),
        lambda x: lax.all_to_all(x.reshape(-1, size), names, 1, 1).reshape(8, 8),
        lambda x: x - lax.ppermute(x, tuple(sorted(names)), pairs),
        lambda x: jnp.sin(x + lax.axis_index(names)),
        lambda x: jnp.tanh(x @ x.T / 8),
    ]
    chosen = choices[random.integers(len(choices))]
    if random.random() < 0.2:
        return lambda x: lax.scan(lambda x, _: (chosen(x) / 2, None), x, length=2)[0]
    return chosen


def drawn_spec(random, names):
    axes = random.integers(3, size=len(names))
    return P(*(tuple(name for name, axis in zip(names, axes, strict=True) if axis == own) or None for own in (0, 1)))


@pytest.mark.parametrize("case", CASES)
def test_generated_collectives_and_their_gradients(case):
    random = np.random.default_rng(case)
    sizes = [{"a": 2}, {"a": 4}, {"a": 2, "b": 2}, {"a": 2, "b": 4}, {"a": 2, "b": 1, "c": 2}][case % 5]
    steps = [drawn_collective(random, sizes) for _ in range(3)]
    names = tuple(random.permutation(list(sizes)).tolist())

    def function(mesh, scale, x):
        def on_one_chip(scale, x):
            return functools.reduce(lambda x, step: step(x), steps, x * scale)

        mapped = jax.shard_map(
            on_one_chip, mesh=mesh, in_specs=(P(), P(names)), out_specs=P(None, names), check_vma=False
        )
        y, back = jax.vjp(mapped, scale, x)
        return y, back(jnp.cos(y))

    abstract, real = meshes(**sizes)
    args = random.normal(size=8).astype("f4"), random.normal(size=(8 * real.size, 8)).astype("f4")
    found = on_tiles(functools.partial(function, abstract), real)(*args)
    assert_close(found, jax.jit(functools.partial(function, real))(*args), 2e-4)


WHOLE_ARRAY_STEPS = [
    lambda x, y: x @ y / 8,
    lambda x, y: x.T * y,
    lambda x, y: x - x.mean(0) + y.max(1, keepdims=True),
    lambda x, y: x.reshape(2, 4, 8).swapaxes(0, 1).reshape(8, 8) + y.ravel()[::-1].reshape(8, 8),
    lambda x, y: jnp.concatenate([x[:, :3], y[:, 3:]], 1).cumsum(1),
    lambda x, y: jnp.sort(x, 0) + y[jnp.argmax(x, 1)],
    lambda x, y: jax.nn.softmax(x) + jnp.pad(y, [(0, 0), (1, 0)])[:, :8],
    lambda x, y: lax.scan(lambda carried, row: (carried @ y / 8 + row, carried.sum(0)), x, y)[1],
    lambda x, y: lax.while_loop(lambda x: abs(x).max() > 0.5, lambda x: x.T / 2, x + y),
    lambda x, y: lax.cond(x.sum() > 0, lambda: x.T, lambda: y),
    lambda x, y: lax.conv(x[..., None], y[..., None], (1,), "SAME")[..., 0] / 8,
    lambda x, y: jax.grad(lambda x: jnp.tanh(x @ y).mean())(x),
]


@pytest.mark.parametrize("case", CASES)
def test_generated_functions_of_sharded_arguments(case):
    random = np.random.default_rng(case)
    _, mesh = meshes(a=2, b=[2, 4][case % 2])
    shardings = [NamedSharding(mesh, drawn_spec(random, random.permutation(["a", "b"]).tolist())) for _ in range(3)]
    steps = [WHOLE_ARRAY_STEPS[index % len(WHOLE_ARRAY_STEPS)] for index in (case, *random.integers(99, size=2))]

    def function(x, y):
        z = steps[1](y, steps[0](x, y))
        return z, steps[2](lax.with_sharding_constraint(z, shardings[2]), x)

    args = list(random.normal(size=(2, 8, 8)).astype("f4"))
    assert_close(on_tiles(function, mesh)(*jax.device_put(args, shardings[:2])), function(*args), 2e-4)


def loss_of(weights, x, y):
    return jnp.square(jnp.tanh(x @ weights[0]) @ weights[1] - y).mean()


def trained(step, weights, *batch):
    losses = []
    for _ in range(4):
        weights, loss = step(weights, *batch)
        losses.append(loss)
    return losses


def descending(loss):
    def step(weights, x, y):
        value, gradients = jax.value_and_grad(loss)(weights, x, y)
        return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients), value

    return step


@pytest.fixture
def training(random):
    weights = [random.normal(size=shape).astype("f4") / 4 for shape in [(16, 32), (32, 4)]]
    return weights, random.normal(size=(64, 16)).astype("f4"), random.normal(size=(64, 4)).astype("f4")


def test_data_parallel_training_has_the_losses_of_one_chip(training):
    mesh, _ = meshes(data=4)
    loss = jax.shard_map(
        lambda *args: lax.pmean(loss_of(*args), "data"), mesh=mesh, in_specs=(P(), P("data"), P("data")), out_specs=P()
    )
    step = on_tiles(descending(loss), mesh, resident_argnums=0)
    assert_close(trained(step, *training), trained(quartile.jit(descending(loss_of)), *training), 1e-6)
    report = step.last_report
    # The batch is sent once, and the weights not at all. A ring passes on 3 of 4 shares of each gradient twice.
    assert report["host"]["bytes_to_tiles"] == 64 * 20 * 4
    assert 0 <= report["links"]["bytes"] - 2 * 3 * (16 * 32 + 32 * 4) * 4 < 400
    assert str(report).startswith("Fits on 4 chips of gc200") and len(report.chip(3)["chips"]) == 1


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_arguments_with_shardings_keep_them(training, kind):
    _, mesh = meshes(kind, data=4)
    specs = [P(), P()], P("data"), P("data")
    step = on_tiles(descending(loss_of), mesh, resident_argnums=0)
    args = jax.device_put(training, jax.tree.map(lambda spec: NamedSharding(mesh, spec), specs))
    with jax.set_mesh(mesh):
        losses = trained(step, *args)
        assert on_tiles(jnp.tanh, mesh)(args[1]).sharding.is_equivalent_to(args[1].sharding, 2)
    assert_close(losses, trained(jax.jit(descending(loss_of)), *training))
    assert step.last_report["host"]["bytes_to_tiles"] == 64 * 20 * 4


def test_a_split_weight_takes_a_share_of_the_memory_and_needs_no_devices():
    mesh = AbstractMesh((64,), ("model",), axis_types=(AxisType.Auto,))
    first, second = (
        jax.ShapeDtypeStruct((32768, 32768), "f2", sharding=NamedSharding(mesh, spec))
        for spec in (P(None, "model"), P("model"))
    )
    layer = quartile.jit(lambda a, b, x: jax.nn.relu(x @ a) @ b, chips=64, resident_argnums=(0, 1))
    report = layer.report(first, second, jax.ShapeDtypeStruct((32768,), "f2"))
    assert report["verdict"] == "fits" and report["links"]["bytes"] == 2 * 63 * 32768 * 2
    assert report["chips"][63]["resident_bytes"] == pytest.approx(2 * 32768 * 512 * 2, rel=0.05)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float16, jnp.float8_e4m3fnuz])
@pytest.mark.parametrize("shape", [(1,), (3, 7), (67, 301)])
def test_rings_take_narrow_types_in_shapes_that_do_not_divide(random, dtype, shape):
    mesh = AbstractMesh((4,), ("a",), axis_types=(AxisType.Auto,))

    @jax.shard_map(mesh=mesh, in_specs=P("a"), out_specs=P("a"), check_vma=False)
    def function(x):
        return lax.psum(x, "a"), lax.psum_scatter(x[0], "a")[None], lax.all_gather(x[0, 0], "a")[None]

    # Every partial sum is exact in each of the types.
    x = random.integers(0, 4, (4, 4, *shape))
    sums, own_sums, gathered = quartile.jit(function, chips=4, host="error")(x.astype(dtype))
    np.testing.assert_array_equal(np.asarray(sums, np.int64), [x.sum(0)] * 4)
    np.testing.assert_array_equal(np.asarray(own_sums, np.int64), x.sum(0))
    np.testing.assert_array_equal(np.asarray(gathered, np.int64), [x[:, 0]] * 4)


def test_other_types_and_a_mesh_within_a_mesh(random):
    def function(mesh, key, x):
        def inner(x):
            return lax.psum(x, "b") + lax.axis_index("a")

        def outer(keys, x):
            drawn = jax.random.randint(lax.all_gather(keys[0], "a")[1], (), 0, 99)
            sums = jax.shard_map(inner, in_specs=P(None, "b"), out_specs=P(), axis_names={"b"})(x)
            return sums + drawn, lax.ppermute(x > 0, "a", [(0, 1)])

        return jax.shard_map(outer, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})(
            jax.random.split(key), x
        )

    abstract, _ = meshes(a=2, b=2)
    key, x = jax.random.key(3), random.integers(-9, 9, (2, 4), dtype=np.int32)
    sums, mask = on_tiles(functools.partial(function, abstract), abstract)(key, x)
    drawn = jax.random.randint(jax.random.split(key)[1], (), 0, 99)
    np.testing.assert_array_equal(sums, x[:, :2] + x[:, 2:] + np.int32([[0], [1]]) + drawn)
    np.testing.assert_array_equal(mask, [[False] * 4, x[0] > 0])


@pytest.mark.parametrize("chips", [1, 2])
def test_work_on_the_host_and_on_the_tiles_inside_a_mesh(random, chips):
    _, mesh = meshes(a=chips)
    x = random.normal(size=(8, 8)).astype("f4")
    mapped = jax.shard_map(lambda x: abs(jnp.fft.fft(x @ x.T)), mesh=mesh, in_specs=P("a"), out_specs=P("a"))
    function = quartile.jit(mapped, chips=chips, host="allow")
    assert_close(function(x), mapped(x))
    assert function.last_report["flops"]["total"] > 0 and function.last_report["host"]["steps"] == 1


def test_mistakes_name_the_users_line():
    mesh, _ = meshes(a=4)
    x = np.arange(4, dtype=np.int32)

    def uneven(x):
        return lax.cond(lax.axis_index("a") == 2, lambda: lax.psum(x, "a"), lambda: x)

    def mapped(x):
        return jax.shard_map(uneven, mesh=mesh, in_specs=P("a"), out_specs=P("a"), check_vma=False)(x)

    def constrained(x):
        return lax.with_sharding_constraint(x[:3], NamedSharding(mesh, P("a")))

    def line_of(function):
        return f"test_meshes.py:{function.__code__.co_firstlineno + 1}"

    with pytest.raises(quartile.InvalidError, match=f"{line_of(mapped)} has size 4, but `jit` has chips=2"):
        quartile.jit(mapped, chips=2)(x)
    with pytest.raises(quartile.InvalidError, match=f"{line_of(constrained)} does not divide"):
        quartile.jit(constrained, chips=4)(x)
    with pytest.raises(quartile.Fault, match=f"chip 0 does not come.*{line_of(uneven)}") as fault:
        quartile.jit(mapped, chips=4)(x)
    assert fault.value.chip == 2
    for chips, device in itertools.product([0, 3, 128, 2.0, True], ["gc200", "c600"]):
        with pytest.raises(quartile.InvalidError, match="chips"):
            quartile.jit(mapped, chips=chips, device=device)


def test_a_saved_program_takes_a_part_for_each_chip(tmp_path):
    mesh, _ = meshes(a=2)
    total = jax.shard_map(lambda x: lax.psum(x, "a"), mesh=mesh, in_specs=P("a"), out_specs=P())
    on_tiles(total, mesh).save(tmp_path, np.int32([3, 4]))
    assert quartile.load(tmp_path / "program.json").run(np.load(tmp_path / "inputs.npz"))["out0"].tolist() == [[7], [7]]


def test_pmap_with_each_of_its_options(python):
    python("""
        import jax, numpy as np, pytest, quartile
        from jax import lax
        quartile.install()
        jax.config.update("jax_ipu_device_count", 4)
        x = np.arange(12, dtype="f4").reshape(3, 4)

        def function(column, power, pair, *, offset):
            total = lax.psum(column**power, "p")
            return {"own": column * pair[0] + pair[1] + offset + lax.axis_index("p"), "total": total}

        mapped = jax.pmap(function, "p", in_axes=(1, None, [None, 0]), out_axes={"own": -1, "total": None}, static_broadcasted_argnums=1)
        found = mapped(x, 2, [np.float32(2), x[0]], offset=x[1])
        np.testing.assert_array_equal(found["own"], 2 * x + x[0] + x[1] + np.arange(4))
        np.testing.assert_array_equal(found["total"], (x**2).sum(1))
        assert len(mapped.last_report["chips"]) == 4 and found["own"].device().platform == "ipu"
        assert jax.pmap(lambda: lax.axis_index("p"), "p", axis_size=2)().tolist() == [0, 1]

        pair = jax.devices()[2:]
        step = jax.pmap(lambda w, x: w + lax.pmean(x, "p"), "p", devices=pair, donate_argnums=0)
        first = w = jax.device_put_replicated(np.zeros(4, "f4"), pair)
        for _ in range(3):
            w = step(w, jax.device_put_sharded([x[0], x[2]], pair))
        assert w.tolist() == [(3 * x[1]).tolist()] * 2 and first.is_deleted()
        assert step.last_report["host"]["bytes_to_tiles"] == 2 * 16

        for shapes, words in [((8, 8), "gives 4"), ((3, 3), "no machine has 3"), ((2, 4), "one length")]:
            with pytest.raises(ValueError, match=words):
                jax.pmap(lambda a, b: a + b)(*map(np.ones, shapes))
    """)
