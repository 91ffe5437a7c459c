"""Networks as people write them in JAX, with only the shapes of their weights. They are planned, and not run."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Tree = Any


def half(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float16)


def integers(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.int32)


def total_bytes(tree: Tree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def dense(weights: Tree, x: Array) -> Array:
    y: Array = x @ weights["kernel"] + weights["bias"]
    return y


def layer_norm(weights: Tree, x: Array) -> Array:
    wide = x.astype(np.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    normal = centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-12)
    y: Array = normal.astype(x.dtype) * weights["scale"] + weights["bias"]
    return y


@dataclass(frozen=True)
class Encoder:
    """The layers that BERT and the vision transformers share. The defaults are those of their base size."""

    layers: int = 12
    width: int = 768
    heads: int = 12
    hidden: int = 3072

    def dense(self, inputs: int, outputs: int) -> Tree:
        return {"kernel": half(inputs, outputs), "bias": half(outputs)}

    def norm(self) -> Tree:
        return {"scale": half(self.width), "bias": half(self.width)}

    def weights(self) -> Tree:
        layer = {name: self.dense(self.width, self.width) for name in ("query", "key", "value", "mix")}
        layer |= {"up": self.dense(self.width, self.hidden), "down": self.dense(self.hidden, self.width)}
        return [layer | {"first": self.norm(), "second": self.norm()}] * self.layers

    def attention(self, weights: Tree, x: Array, bias: Any) -> Array:
        query, key, value = (
            dense(weights[name], x).reshape(*x.shape[:2], self.heads, -1) for name in ("query", "key", "value")
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", query * query.shape[-1] ** -0.5, key)
        shares = jax.nn.softmax(scores if bias is None else scores + bias)
        return dense(weights["mix"], jnp.einsum("bhqk,bkhd->bqhd", shares, value).reshape(x.shape))

    def __call__(self, layers: Tree, x: Array, bias: Any = None) -> Array:
        for weights in layers:
            x = layer_norm(weights["first"], x + self.attention(weights, x, bias))
            hidden = jax.nn.gelu(dense(weights["up"], x), approximate=False)
            x = layer_norm(weights["second"], x + dense(weights["down"], hidden))
        return x


def bert_weights(encoder: Encoder) -> Tree:
    tables = {"words": half(30522, encoder.width), "places": half(512, encoder.width), "kinds": half(2, encoder.width)}
    return tables | {"norm": encoder.norm(), "layers": encoder.weights(), "span": encoder.dense(encoder.width, 2)}


def bert(encoder: Encoder, weights: Tree, tokens: Array, kinds: Array, is_token: Array) -> Array:
    """With the head for SQuAD."""
    x = weights["words"][tokens] + weights["places"][: tokens.shape[1]] + weights["kinds"][kinds]
    bias = jnp.where(is_token == 1, 0, -1e4).astype(x.dtype)[:, None, None, :]
    return dense(weights["span"], encoder(weights["layers"], layer_norm(weights["norm"], x), bias))


def adam_step(encoder: Encoder, state: Tree, *batch: Array) -> tuple[Tree, Array]:
    """The state is the weights and the two moments."""
    weights, means, squares = state
    loss, gradients = jax.value_and_grad(lambda own: bert(encoder, own, *batch).astype(np.float32).mean())(weights)
    means = jax.tree.map(lambda mean, gradient: 0.9 * mean + 0.1 * gradient, means, gradients)
    squares = jax.tree.map(lambda square, gradient: 0.999 * square + 0.001 * gradient**2, squares, gradients)
    step = lambda weight, mean, square: weight - 1e-4 * mean / (jnp.sqrt(square) + 1e-4)  # noqa: E731
    return (jax.tree.map(step, weights, means, squares), means, squares), loss


def convolved(kernel: Array, x: Array, stride: int = 1, padding: Any = None) -> Array:
    """With the channels last. The groups follow from the kernel, and the padding by default keeps the field's size."""
    edges = padding or [(len(kernel) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        edges,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def convolution_weights(taps: int, inputs: int, outputs: int) -> Tree:
    return {"kernel": half(taps, taps, inputs, outputs), "bias": half(outputs)}


def convolution(weights: Tree, x: Array, stride: int = 1, padding: Any = None) -> Array:
    y: Array = convolved(weights["kernel"], x, stride, padding) + weights["bias"]
    return y


def vision_weights(encoder: Encoder, patch: int, tokens: int) -> Tree:
    ends = {"patches": convolution_weights(patch, 3, encoder.width), "classes": encoder.dense(encoder.width, 1000)}
    return ends | {"places": half(tokens, encoder.width), "layers": encoder.weights()}


def vision(encoder: Encoder, weights: Tree, images: Array) -> Array:
    x = convolution(weights["patches"], images, len(weights["patches"]["kernel"]), "VALID")
    x = x.reshape(len(x), -1, encoder.width)
    x = jnp.pad(x, [(0, 0), (len(weights["places"]) - x.shape[1], 0), (0, 0)]) + weights["places"]
    return dense(weights["classes"], encoder(weights["layers"], x)[:, 0])


def resnet_weights(depths: tuple[int, ...] = (3, 4, 6, 3)) -> Tree:
    """Those of ResNet-50 by default, with each batch norm folded into its convolution."""
    stages, inputs = [], 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        blocks: list[Tree] = []
        for _ in range(depth):
            shapes = {"narrow": (1, inputs, width), "mix": (3, width, width), "widen": (1, width, 4 * width)}
            shapes |= {} if blocks else {"shortcut": (1, inputs, 4 * width)}
            blocks.append({name: convolution_weights(*shape) for name, shape in shapes.items()})
            inputs = 4 * width
        stages.append(blocks)
    return {"stem": convolution_weights(7, 3, 64), "stages": stages, "classes": Encoder().dense(inputs, 1000)}


def resnet(weights: Tree, images: Array) -> Array:
    """As in torchvision, the stride of a block is in its 3 × 3 convolution."""
    x = jax.nn.relu(convolution(weights["stem"], images, 2))
    x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for stage, blocks in enumerate(weights["stages"]):
        for block in blocks:
            stride = 2 if stage > 0 and "shortcut" in block else 1
            y = jax.nn.relu(convolution(block["narrow"], x))
            y = jax.nn.relu(convolution(block["mix"], y, stride))
            shortcut = convolution(block["shortcut"], x, stride) if "shortcut" in block else x
            x = jax.nn.relu(convolution(block["widen"], y) + shortcut)
    return dense(weights["classes"], x.mean((1, 2)))


@dataclass(frozen=True)
class Llama:
    """The defaults are the sizes of SmolLM2-135M."""

    layers: int = 30
    width: int = 576
    heads: int = 9
    key_heads: int = 3
    hidden: int = 1536
    vocabulary: int = 49152
    context: int = 128

    def weights(self) -> Tree:
        width, keys = self.width, self.width // self.heads * self.key_heads
        layer = {"query": half(width, width), "key": half(width, keys), "value": half(width, keys)}
        layer |= {"mix": half(width, width), "first": half(width), "second": half(width)}
        layer |= {"gate": half(width, self.hidden), "up": half(width, self.hidden), "down": half(self.hidden, width)}
        return {"words": half(self.vocabulary, width), "layers": [layer] * self.layers, "norm": half(width)}

    def cache(self) -> Tree:
        return [(half(self.key_heads, self.context, self.width // self.heads),) * 2] * self.layers

    def token(self, weights: Tree, cache: Tree, token: Array, place: Array) -> tuple[Array, Tree]:
        size = self.width // self.heads
        angles = place * 1e5 ** (-jnp.arange(0, size, 2) / size)
        rotate = functools.partial(_rotated, jnp.cos(angles).astype(np.float16), jnp.sin(angles).astype(np.float16))
        x, new_cache = weights["words"][token], []
        for layer, (keys, values) in zip(weights["layers"], cache, strict=True):
            normal = _rms_norm(layer["first"], x)
            query, key, value = ((normal @ layer[name]).reshape(-1, size) for name in ("query", "key", "value"))
            keys, values = keys.at[:, place].set(rotate(key)), values.at[:, place].set(value)
            new_cache.append((keys, values))
            scores = jnp.einsum("kgd,ktd->kgt", rotate(query).reshape(self.key_heads, -1, size), keys) * size**-0.5
            shares = jax.nn.softmax(jnp.where(jnp.arange(self.context) <= place, scores, -1e4))
            x += jnp.einsum("kgt,ktd->kgd", shares, values).ravel() @ layer["mix"]
            normal = _rms_norm(layer["second"], x)
            x += (jax.nn.silu(normal @ layer["gate"]) * (normal @ layer["up"])) @ layer["down"]
        return jnp.argmax(_rms_norm(weights["norm"], x) @ weights["words"].T), new_cache


def _rms_norm(scale: Array, x: Array) -> Array:
    wide = x.astype(np.float32)
    return (wide * jax.lax.rsqrt(jnp.square(wide).mean() + 1e-5)).astype(x.dtype) * scale


def _rotated(cos: Array, sin: Array, x: Array) -> Array:
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def attend(keys_and_values: Tree, query: Array) -> Array:
    """One query for each head. The keys are `[heads, tokens, size]`, and the values `[heads, size, tokens]`."""
    keys, values = keys_and_values
    shares = jax.nn.softmax(jnp.einsum("hd,htd->ht", query, keys) * query.shape[-1] ** -0.5)
    return jnp.einsum("ht,hdt->hd", shares, values)


def relaxed(grid: Array) -> Array:
    """One step of Jacobi's method: each point inside the grid becomes the mean of its neighbours."""
    inside = (slice(1, -1),) * grid.ndim
    shifts = (slice(None, -2), slice(2, None))
    neighbours = [grid[(*inside[:axis], shift, *inside[axis + 1 :])] for axis in range(grid.ndim) for shift in shifts]
    return grid.at[inside].set(functools.reduce(jnp.add, neighbours) / len(neighbours))
