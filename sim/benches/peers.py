"""Times quartile in turns with its peers, and prints Markdown tables. Start it with `sim/benches/run`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

QUARTILE = "target/release/quartile"
TORCH_ROWS, TORCH_MX = "PyTorch, row scales", "PyTorch, MX scales"
Call = Callable[[], object]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rust_bench(name: str, argument: str) -> str:
    return run("cargo", "bench", "--quiet", "-p", "quartile-sim", "--bench", name, "--", argument)


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best(call: Call) -> float:
    """As in fp8.rs, the best of at least three calls and a tenth of a second."""
    least, total, calls = float("inf"), 0.0, 0
    while calls < 3 or total < 0.1:
        taken = seconds(call)
        least, total, calls = min(least, taken), total + taken, calls + 1
    return least


def medians(ours: Call, peer: Call, turns: int, folder: Path) -> tuple[float, float]:
    """Each turn writes new files, as replacing one makes some file systems wait for the disk."""
    times = []
    for _ in range(turns):
        for old in [*folder.glob("out.*"), *folder.glob("peer.*")]:
            if old.is_dir():
                shutil.rmtree(old)
            else:
                old.unlink()
        times.append((seconds(ours), seconds(peer)))
    return statistics.median(t for t, _ in times), statistics.median(t for _, t in times)


def row_scales(weight: Any) -> Any:
    return (weight.abs().amax(1, keepdim=True).float() / 448).log2().ceil().exp2()


def python_casts(count: int) -> dict[tuple[str, str], Call]:
    """Each peer writes into an existing array where it can, as quartile does."""
    import jax
    import torch

    torch.set_num_threads(1)
    fp8 = ml_dtypes.float8_e4m3fnuz
    values = np.random.default_rng(1).standard_normal(count, np.float32)
    codes, decoded = values.astype(fp8), np.empty_like(values)
    torch_values, torch_decoded = torch.from_numpy(values), torch.from_numpy(decoded)
    torch_codes = torch_values.to(torch.float8_e4m3fnuz)
    jax_values, jax_codes = jax.numpy.asarray(values), jax.numpy.asarray(codes)
    encode, decode = jax.jit(lambda x: x.astype(fp8)), jax.jit(lambda x: x.astype(np.float32))
    torch_name, jax_name = f"PyTorch {torch.__version__.split('+')[0]}", f"XLA (JAX {jax.__version__})"
    numpy_name = f"ml_dtypes {ml_dtypes.__version__}"
    rows, blocks = torch_values.view(-1, 1024), torch_values.view(-1, 32)
    ocp_codes = torch.empty(count, dtype=torch.float8_e4m3fn)

    def by_mx() -> None:
        scales = torch.exp2(torch.floor(torch.log2(blocks.abs().amax(1, keepdim=True))) - 8)
        ocp_codes.copy_((blocks / scales).clamp_(-448, 448).view(-1))

    return {
        ("encode", TORCH_ROWS): lambda: ocp_codes.copy_((rows / row_scales(rows)).view(-1)),
        ("encode", TORCH_MX): by_mx,
        ("encode", torch_name): lambda: torch_codes.copy_(torch_values),
        ("decode", torch_name): lambda: torch_decoded.copy_(torch_codes),
        ("encode", jax_name): lambda: encode(jax_values).block_until_ready(),
        ("decode", jax_name): lambda: decode(jax_codes).block_until_ready(),
        ("encode", numpy_name): lambda: np.copyto(codes, values, casting="unsafe"),
        ("decode", numpy_name): lambda: np.copyto(decoded, codes, casting="unsafe"),
    }


def fp8_casts() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sizes = {"64K": 1 << 16, "64M": 1 << 26}
    rates: dict[str, dict[tuple[str, str], float]] = {}
    for size, count in sizes.items():
        peers = python_casts(count)
        for _ in range(5 if size == "64K" else 1):
            lines = [line.split("\t") for line in rust_bench("fp8", str(count)).splitlines()]
            found = [(way, name, float(rate)) for way, name, rate in lines]
            found += [(way, name, count / best(call) / 1e9) for (way, name), call in peers.items()]
            for way, name, rate in found:
                row = rates.setdefault(name, {})
                row[way, size] = max(rate, row.get((way, size), 0))

    columns = [(way, size) for way in ("encode", "decode") for size in sizes]
    print("| 10⁹ values a second |", " | ".join(f"{way} {size}" for way, size in columns), "|")
    print("|---|--:|--:|--:|--:|")
    for name, row in rates.items():
        print(f"| {name} |", " | ".join(f"{row[c]:.2f}" if c in row else "" for c in columns), "|")
    ours, moving = rates["quartile, f32"], rates["moving the bytes only"]
    others = [row for name, row in rates.items() if not name.startswith(("quartile", "moving", "PyTorch,"))]
    over_peers = (f"{ours[c] / max(row[c] for row in others):.1f}×" for c in columns)
    print("| **f32, against the fastest peer** |", " | ".join(over_peers), "|")
    print("| **f32, against moving the bytes** |", " | ".join(f"{ours[c] / moving[c]:.0%}" for c in columns), "|")
    for kind, peer in (("row", TORCH_ROWS), ("MX", TORCH_MX)):
        ratios = (f"{rates[f'quartile, {kind} scales'][c] / rates[peer][c]:.1f}×" for c in columns[:2])
        print(f"| **{kind} scales, against PyTorch** |", " | ".join(ratios), "| | |")


def file_cast(folder: Path) -> None:
    source, output = folder / "values.npy", folder / "out.npy"
    np.save(source, np.random.default_rng(1).standard_normal(1 << 26, np.float32))

    def with_quartile() -> None:
        run(QUARTILE, "cast", source, output, "--to", "float8_143")

    def with_numpy() -> None:
        np.save(folder / "peer.npy", np.load(source).astype(ml_dtypes.float8_e4m3fnuz))

    ours, peer = medians(with_quartile, with_numpy, 15, folder)
    assert np.load(output).tobytes() == np.load(folder / "peer.npy").tobytes()
    print(f"256 MiB .npy: quartile {ours:.3f} s, NumPy with ml_dtypes {peer:.3f} s: {peer / ours:.1f}×")


def write_model(folder: Path) -> None:
    """1 GiB of bfloat16 weights, in two shards."""
    import torch
    from safetensors.torch import save_file

    folder.mkdir()
    weight_map: dict[str, str] = {}
    for number in (1, 2):
        shard = f"model-{number:05}-of-00002.safetensors"
        weights = {f"layers.{number}.{part}.weight": (torch.randn(4096, 4096) / 50).bfloat16() for part in range(16)}
        save_file(weights, folder / shard)
        weight_map |= dict.fromkeys(weights, shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))


def cast_with_torch(source: Path, output: Path) -> None:
    import torch
    from safetensors.torch import load_file, save_file

    output.mkdir()
    for shard in source.glob("*.safetensors"):
        tensors = {}
        for name, weight in load_file(shard).items():
            scales = tensors[f"{name}_scale"] = row_scales(weight)
            # Dividing by a power of two is exact in bfloat16 too, and quicker.
            tensors[name] = (weight / scales.to(weight.dtype)).to(torch.float8_e4m3fn)
        save_file(tensors, output / shard.name)


def folder_cast(folder: Path) -> None:
    import torch
    from safetensors.torch import load_file

    source, output, peer_output = folder / "model", folder / "out.model", folder / "peer.model"
    write_model(source)
    command: list[str | Path] = [QUARTILE, "cast", source, output, "--to", "float8_e4m3fn", "--scales", "row"]

    os.sync()
    peer_jobs: dict[str, Call] = {
        "as a script": partial(run, sys.executable, __file__, "torch", source, peer_output),
        "already imported": partial(cast_with_torch, source, peer_output),
    }
    for name, peer_job in peer_jobs.items():
        ours, peer = medians(partial(run, *command), peer_job, 11, folder)
        print(f"1 GiB folder by rows: quartile {ours:.2f} s, PyTorch {name} {peer:.2f} s: {peer / ours:.1f}×")
    for shard in peer_output.iterdir():
        got = load_file(output / shard.name)
        for name, expected in load_file(shard).items():
            assert torch.equal(got[name].view(torch.uint8), expected.view(torch.uint8))
    shutil.rmtree(output)
    # A child starts with its parent's peak, so a small parent measures it.
    measure = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN)[2])"
    )
    mebibytes = int(run(sys.executable, "-c", measure, *command).split()[-1]) / 1024
    print(f"quartile's peak memory: {mebibytes:.0f} MiB")


def compiled_loop(inputs: Path) -> Call:
    import jax

    @jax.jit
    def loop(x: Any) -> Any:
        def body(_: int, carried: tuple[Any, Any]) -> tuple[Any, Any]:
            y = carried[0] * x + x
            return y, carried[1] + abs(y).sum(1)

        return jax.lax.fori_loop(0, 200, body, (x, x.sum(1)))

    x = jax.numpy.asarray(np.load(inputs)["x"])
    return lambda: jax.block_until_ready(loop(x))


def programs(folder: Path) -> None:
    """The NumPy interpreter and the traced programs are in the folder that QUARTILE_CORPUS names, if any."""
    rust_bench("programs", str(folder))
    corpus = Path(os.environ["QUARTILE_CORPUS"], "conformance") if "QUARTILE_CORPUS" in os.environ else None
    sources = {"graph": folder} | ({"traced": corpus / "large"} if corpus else {})
    print("| Program | quartile | Peer | Peer's time | Ratio |\n|---|--:|---|--:|--:|")
    for source, root in sources.items():
        for name in ("elementwise_reduce_1472", "jacobi_eigh_512", "qr_128"):
            program, inputs = root / name / "program.json", root / name / "inputs.npz"
            peers = {"XLA, compiled": compiled_loop(inputs)} if name.startswith("elementwise") else {}
            if corpus:
                interpreter = (sys.executable, corpus / "reference.py", program, inputs, folder / "peer.npz")
                peers["NumPy interpreter"] = partial(run, *interpreter)
            simulate = partial(run, QUARTILE, "run", program, "--inputs", inputs, "--out", folder / "out.npz")
            if not peers:
                print(f"| {name}, {source} | {medians(simulate, int, 9, folder)[0]:.3f} s | | | |")
            for peer_name, call in peers.items():
                ours, peer = medians(simulate, call, 5 if seconds(call) > 1 else 21, folder)
                print(f"| {name}, {source} | {ours:.3f} s | {peer_name} | {peer:.3f} s | {peer / ours:.2f}× |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        match sys.argv[1:]:
            case ["fp8"]:
                fp8_casts()
            case ["cast"]:
                file_cast(Path(folder))
                folder_cast(Path(folder))
            case ["torch", source, output]:
                cast_with_torch(Path(source), Path(output))
            case ["programs"]:
                programs(Path(folder))
            case _:
                sys.exit("usage: sim/benches/run fp8 | cast | programs | python | models")


if __name__ == "__main__":
    main()
