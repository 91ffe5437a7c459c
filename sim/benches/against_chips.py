"""Whole networks and single convolutions beside their published cycles. Start it with `sim/benches/run networks`."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import networks
from networks import Encoder, half, integers

import quartile


def on_c600(function: Any, residents: Any = 0, **options: Any) -> quartile.Function:
    return quartile.jit(function, device="c600", partials="half", resident_argnums=residents, host="error", **options)


def row(work: str, published: float, report: quartile.Report) -> str:
    cycles = report["cycles"]["total"]
    return f"| {work} | {round(published):,} | {cycles:,} | {cycles / published - 1:+.1%} | {'yes' if report['fits'] else 'no'} |"


def in_fp8() -> list[str]:
    """What a fixed scale is makes no difference to the cycles."""
    base = Encoder()
    work: dict[str, tuple[Any, ...]] = {
        "BERT-base, 16 × 128 tokens": (
            functools.partial(networks.bert, base),
            networks.bert_weights(base),
            *[integers(16, 128)] * 3,
        ),
        "ViT-B/16, batch 8": (
            functools.partial(networks.vision, base),
            networks.vision_weights(base, 16, 197),
            half(8, 224, 224, 3),
        ),
        "ResNet-50, batch 32": (networks.resnet, networks.resnet_weights(), half(32, 224, 224, 3)),
    }
    rows = []
    for name, (function, *args) in work.items():
        choices: list[dict[str, Any]] = [{}, {"products": "float8_143"}, {"products": "float8_143", "scales": 0}]
        halves, *rounded = (on_c600(function, **options).report(*args)["cycles"]["total"] for options in choices)
        rows.append(
            f"| {name} | " + " | ".join(f"{cycles:,}: {halves / cycles:.2f} times" for cycles in rounded) + " |"
        )
    return [
        "| Cycles in fp8, and speed over `float16` | Scales found in each run | Fixed scales |",
        "|---|--:|--:|",
        *rows,
    ]


def whole_networks() -> list[str]:
    base = Encoder()
    bert = on_c600(functools.partial(networks.bert, base)).report(networks.bert_weights(base), *[integers(16, 128)] * 3)
    vision = on_c600(functools.partial(networks.vision, base))
    rows = [
        row("BERT-base, 16 × 128 tokens", 4.98e6, bert),
        row("ViT-B/16, batch 8", 4.61e6, vision.report(networks.vision_weights(base, 16, 197), half(8, 224, 224, 3))),
    ]
    for batch, published in [(32, 3.54e6), (4, 8.5e5), (1, 4.81e5)]:
        report = on_c600(networks.resnet).report(networks.resnet_weights(), half(batch, 224, 224, 3))
        rows.append(row(f"ResNet-50, batch {batch}", published, report))
    return ["| Network | Hardware | Predicted | Error | Fits |", "|---|--:|--:|--:|---|", *rows]


@dataclass(frozen=True)
class Layer:
    field: int
    taps: int
    stride: int
    inputs: int
    outputs: int
    estimate: int
    groups: int = 1
    # MobileNet's strided layers are padded only in front.
    padding: tuple[int, int] | None = None

    def __str__(self) -> str:
        channels = f"{self.inputs} to {self.outputs}" if self.groups == 1 else f"{self.groups} depthwise"
        return f"{self.field}², {self.taps} × {self.taps} by {self.stride}, {channels}"

    def step(self, kernel: jax.Array, x: jax.Array, gradient: jax.Array) -> Any:
        y, back = jax.vjp(self.forward, kernel, x)
        of_kernel, of_x = back(gradient)
        return kernel - 0.01 * of_kernel, y, of_x

    def forward(self, kernel: jax.Array, x: jax.Array) -> jax.Array:
        return networks.convolved(kernel, x, self.stride, self.padding and [self.padding] * 2)

    def report(self) -> quartile.Report:
        kernel = half(self.taps, self.taps, self.inputs // self.groups, self.outputs)
        x = half(4, self.field, self.field, self.inputs)
        step = quartile.jit(self.step, resident_argnums=0, host="error")
        return step.report(kernel, x, jax.eval_shape(self.forward, kernel, x))


def depthwise(field: int, stride: int, channels: int, estimate: int) -> Layer:
    return Layer(field, 3, stride, channels, channels, estimate, channels, (1, 0) if stride == 2 else None)


# From the benchmarks of PopLibs: the layers of ResNet-50, and then those of MobileNet.
LAYERS = [
    Layer(224, 7, 2, 4, 64, 148_450),
    Layer(56, 1, 1, 64, 256, 46_489),
    Layer(56, 1, 1, 64, 64, 22_016),
    Layer(56, 3, 1, 64, 64, 84_246),
    Layer(56, 1, 1, 256, 64, 46_064),
    Layer(56, 1, 2, 256, 512, 79_855),
    Layer(56, 1, 2, 256, 128, 36_048),
    Layer(28, 3, 1, 128, 128, 82_252),
    Layer(28, 1, 1, 128, 512, 46_395),
    Layer(28, 1, 1, 512, 128, 47_073),
    Layer(28, 1, 2, 512, 1024, 80_286),
    Layer(28, 1, 2, 512, 256, 33_717),
    Layer(14, 3, 1, 256, 256, 84_346),
    Layer(14, 1, 1, 256, 1024, 45_271),
    Layer(14, 1, 1, 1024, 256, 46_333),
    Layer(14, 1, 2, 1024, 2048, 80_440),
    Layer(14, 1, 2, 1024, 512, 33_665),
    Layer(7, 3, 1, 512, 512, 81_121),
    Layer(7, 1, 1, 512, 2048, 49_368),
    Layer(7, 1, 1, 2048, 512, 50_236),
    Layer(224, 3, 2, 4, 32, 34_936, padding=(1, 0)),
    depthwise(112, 1, 32, 31_273),
    depthwise(112, 2, 64, 40_866),
    depthwise(56, 1, 128, 31_402),
    depthwise(56, 2, 128, 30_248),
    depthwise(28, 1, 256, 21_911),
    depthwise(28, 2, 256, 14_194),
    depthwise(14, 1, 512, 15_857),
    depthwise(14, 2, 512, 12_045),
    depthwise(7, 1, 1024, 12_533),
]


def convolutions() -> list[str]:
    rows = [row(str(layer), layer.estimate, layer.report()) for layer in LAYERS]
    return [
        "| Field, kernel by stride, channels | Vendor | Predicted | Difference | Fits |",
        "|---|--:|--:|--:|---|",
        *rows,
    ]


if __name__ == "__main__":
    print(*whole_networks(), "", *in_fp8(), "", *convolutions(), sep="\n")
