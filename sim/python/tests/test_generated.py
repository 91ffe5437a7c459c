"""Random programs in `jax.numpy`, against JAX on the CPU. `QUARTILE_PROGRAMS=FIRST..END` tries other ones.

Every value is small whole numbers, so the results are exact in any order of summing.
"""

import math
import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import quartile

TYPES = ["float32", "float16", "int32", "int8", "uint8"]
LENGTHS = [1, 1, 2, 3, 4, 5, 7, 8, 16, 33, 67, 130, 600, 1481]
MOST_ELEMENTS = 40_000


def small(x, dtype):
    return (x % 5).astype(dtype)


def wide(x):
    return x.astype("float32" if x.dtype.kind == "f" else "int32")


class Generator:
    """Each method whose name starts with `op_` makes a value from one that has at least one axis."""

    def __init__(self, choices, values, depth=0):
        self.choose, self.values, self.depth = choices, list(values), depth

    def any(self):
        return self.choose.choice(self.values[-self.choose.choice([1, 2, 5, 99]) :])

    def axis(self, x):
        return self.choose.randrange(x.ndim)

    def length(self, others):
        return min(self.choose.choice(LENGTHS), max(1, MOST_ELEMENTS // others))

    def like(self, shape, dtype):
        alike = [x for x in self.values if x.shape == tuple(shape)]
        kind = self.choose.randrange(4)
        if kind == 0:
            return small(jnp.arange(math.prod(shape)).reshape(shape) * 7, dtype)
        if alike and kind < 3:
            return self.choose.choice(alike).astype(dtype)
        return jnp.resize(self.any(), tuple(shape)).astype(dtype)

    def key(self, x):
        def one(length):
            start = self.choose.randrange(length)
            steps = [slice(start, None, self.choose.choice([1, 2, -1, -3])), slice(None, start + 1)]
            return self.choose.choice([slice(None), slice(None), start, -1, *steps])

        return tuple(map(one, x.shape))

    def run(self, count):
        operations = [getattr(self, name) for name in dir(self) if name.startswith("op_")]
        for _ in range(count):
            x = self.choose.choice(operations)(jnp.atleast_1d(self.any()))
            self.values.append(x if x.size <= MOST_ELEMENTS else x.ravel()[:MOST_ELEMENTS])
        return self.values

    def inner(self, *given):
        """For a body, which JAX may trace more than once."""
        seed = self.choose.random()

        def make(*own):
            generator = Generator(random.Random(seed), [*given, *own], self.depth + 1)
            generator.run(generator.choose.randrange(3) if self.depth < 2 else 0)
            return generator

        return make

    def op_arithmetic(self, x):
        other = self.like([self.choose.choice([length, length, 1]) for length in x.shape], x.dtype)
        formulas = [x * other + x, jnp.maximum(x, other), jnp.where(x < other, x, 3), x**2 + other, jnp.clip(x, 1, 3)]
        return small(self.choose.choice(formulas), x.dtype)

    def op_cast(self, x):
        return x.astype(self.choose.choice(TYPES))

    def op_reduce(self, x):
        axes = tuple({self.axis(x), self.axis(x)})
        reduce = self.choose.choice([jnp.sum, jnp.max, jnp.min, jnp.any])
        return small(wide(reduce(wide(x), axes, keepdims=self.choose.random() < 0.5)), x.dtype)

    def op_along(self, x):
        along = self.choose.choice([jnp.cumsum, jnp.argmax, jnp.argmin, lambda x, axis: lax.cummax(x, axis, True)])
        return small(along(wide(x), self.axis(x)), x.dtype)

    def op_product(self, x):
        axis, batch = self.axis(x), self.axis(x)
        batches = [batch] if batch != axis and self.choose.random() < 0.5 else []
        shape = [*(x.shape[axis] for axis in batches), x.shape[axis]]
        other = self.like([*shape, self.length(max(math.prod(shape), x.size // x.shape[axis]))], x.dtype)
        numbers = (([axis], [len(batches)]), (batches, range(len(batches))))
        return small(lax.dot_general(x, other, numbers, preferred_element_type=wide(x).dtype), x.dtype)

    def op_index(self, x):
        return x[self.key(x)]

    def op_update(self, x):
        key = self.key(x)
        update = getattr(x.at[key], self.choose.choice(["set", "add", "max"]))
        return small(update(self.like(x[key].shape, x.dtype)), x.dtype)

    def op_gather(self, x):
        axis = self.axis(x)
        count = self.length(x.size // x.shape[axis])
        indices = self.like([count], "int32") * (x.shape[axis] // 3) - 2
        if self.choose.random() < 0.5:
            return jnp.take(x, indices, axis, mode=self.choose.choice(["clip", "wrap"]))
        key = (slice(None),) * axis + (indices,)
        return small(wide(x).at[key].add(wide(self.like(x[key].shape, x.dtype))), x.dtype)

    def op_gather_along(self, x):
        axis = self.axis(x)
        return jnp.take_along_axis(x, self.like(x.shape, "int32") % x.shape[axis], axis)

    def op_window(self, x):
        starts = [self.choose.choice([1, self.like([], "int32") * length // 4]) for length in x.shape]
        shape = [self.choose.choice([length, length // 2 + 1, 1]) for length in x.shape]
        if self.choose.random() < 0.5:
            return lax.dynamic_slice(x, starts, shape)
        return lax.dynamic_update_slice(x, self.like(shape, x.dtype), starts)

    def op_rearrange(self, x):
        axis, order = self.axis(x), self.choose.sample(range(x.ndim), x.ndim)
        return self.choose.choice(
            [
                lambda: x.transpose(order),
                lambda: x.transpose(order).reshape(x.shape),
                lambda: jnp.flip(x, order[axis:]),
                lambda: jnp.roll(x, self.choose.randrange(-3, 4), axis),
                lambda: jnp.repeat(x, 2, axis),
                lambda: jnp.tile(x, 2),
                lambda: jnp.stack([x, self.like(x.shape, x.dtype)], axis),
                lambda: jnp.pad(x, [(1, 2) if own == axis else (0, 0) for own in range(x.ndim)], "edge"),
                lambda: jnp.pad(x, 1) if x.ndim < 4 else x,
                lambda: jnp.tril(x) if x.ndim > 1 else jnp.outer(x, x[:9]) % 5,
            ]
        )()

    def op_gradient(self, x):
        key = self.key(x)
        return small(jax.grad(lambda x: (x[key] ** 2).sum() + x.max(0).size * x.sum())(x.astype("float32")), x.dtype)

    def windows(self, lengths, most_taps):
        taps = [self.choose.randint(1, min(length + 1, most_taps)) for length in lengths]
        strides = [self.choose.choice([1, 1, 2, 3, own]) for own in taps]
        return taps, strides, [(self.choose.randrange(own), own - 1) for own in taps]

    def op_convolve(self, x):
        x = x.reshape(-1, *x.shape[-4:]) if x.ndim > 5 else x.reshape(*[1] * (3 - x.ndim), *x.shape)
        x = x.astype(self.choose.choice(["float32", "float16"]))
        taps, strides, padding = self.windows(x.shape[2:], 4)
        groups = self.choose.choice([count for count in (1, 2, 3, x.shape[1]) if x.shape[1] % count == 0])
        outputs = groups * min(
            self.length(x.size // x.shape[1] * groups), self.length(x.shape[1] * math.prod(taps)), 40
        )
        kernel = self.like([outputs, x.shape[1] // groups, *taps], x.dtype)
        spacing = [self.choose.choice([1, 1, 2]) for _ in taps]

        def convolve(x, kernel):
            return lax.conv_general_dilated(
                x, kernel, strides, padding, spacing, feature_group_count=groups, preferred_element_type="float32"
            )

        if self.choose.random() < 0.5:
            return small(convolve(x, kernel), x.dtype)
        result, back = jax.vjp(convolve, wide(x), wide(kernel))
        return small(self.choose.choice(back(self.like(result.shape, result.dtype))), x.dtype)

    def op_pool(self, x):
        initial, fold = self.choose.choice([(-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add)])
        taps, strides, padding = self.windows(x.shape, 5 if x.ndim < 4 else 2)
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, initial, fold, taps, strides, padding), x.astype("float32")
        )
        return small(self.choose.choice([pooled, back(self.like(pooled.shape, pooled.dtype))[0]]), x.dtype)

    def op_sort(self, x):
        axis, other = self.axis(x), self.like(x.shape, self.choose.choice(TYPES))
        top = lax.top_k(x, self.choose.randint(1, x.shape[-1]))
        together = lax.sort((x, other), axis, num_keys=self.choose.randint(1, 2))
        return small(self.choose.choice([jnp.argsort(x, axis), *top, *together]), x.dtype)

    def op_random(self, x):
        key = jax.random.fold_in(jax.random.key(1), self.like([], "int32"))
        kept = jnp.where(jax.random.bernoulli(key, 0.7, x.shape), x, 0)
        return self.choose.choice([kept, jax.random.permutation(jax.random.split(key)[1], x, self.axis(x))])

    def op_bits(self, x):
        bits, fold = x.astype("int32") * 0x1234567, self.choose.choice([lax.reduce_and, lax.reduce_or, lax.reduce_xor])
        counts = lax.clz(bits) + lax.population_count(bits)
        coarse = lax.reduce_precision(x.astype("float32") * 37, 8, 2)
        return small(self.choose.choice([fold(bits, [self.axis(x)]), counts, coarse]), x.dtype)

    def op_scan(self, x):
        first, body = self.any(), self.inner(self.any())

        def step(carried, row):
            generator = body(row, carried)
            return generator.like(first.shape, first.dtype), generator.any()

        return self.choose.choice(lax.scan(step, first, x[:6], reverse=self.choose.random() < 0.5))

    def op_loop(self, x):
        body, count = self.inner(self.any()), self.choose.choice([3, self.like([], "int32")])
        return lax.fori_loop(0, count, lambda index, x: body(small(index, "int32"), x).like(x.shape, x.dtype), x)

    def op_branch(self, x):
        bodies = [self.inner(self.any()) for _ in range(3)]
        branches = [lambda x, body=body: body(x).like(x.shape, x.dtype) for body in bodies]
        return lax.switch(self.like([], "int32") - 1, branches, x)


def numbers():
    first, end = os.environ.get("QUARTILE_PROGRAMS", "0..60").split("..")
    return range(int(first), int(end))


@pytest.mark.parametrize("number", numbers())
def test_a_generated_program_agrees_with_jax(number):
    choose, data = random.Random(number), np.random.default_rng(number)
    inputs = []
    for _ in range(choose.randint(1, 3)):
        shape = []
        for _ in range(choose.choice([1, 2, 2, 3, 5])):
            shape.append(Generator(choose, []).length(math.prod(shape)))
        inputs.append(data.integers(0, 5, choose.sample(shape, len(shape))).astype(choose.choice(TYPES)))

    def function(*inputs):
        generator = Generator(random.Random(number), inputs)
        return generator.run(1 + number % 7)[-1], generator.like(inputs[0].shape, inputs[0].dtype)

    residents = choose.choice([(), 0, range(len(inputs))])
    simulated = quartile.jit(
        function, host="error", device=choose.choice(["gc200", "c600"]), resident_argnums=residents
    )
    on_cpu = jax.jit(function)
    for _ in range(2):
        results = simulated(*inputs)
        for ours, theirs in zip(results, on_cpu(*map(np.asarray, inputs)), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        inputs[0] = results[1]
