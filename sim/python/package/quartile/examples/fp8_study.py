"""Finds which layers of SmolLM2-135M can take fp8, and confirms the recommended mapping on the simulator.

    python -m quartile.examples.fp8_study [--max-error 0.02] [--html study.html]

The error is the KL divergence of the next token's distribution from that in float32. It downloads
HuggingFaceTB/SmolLM2-135M.
"""

import argparse
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import quartile
from quartile.examples.smollm import Llama, download, load_tokenizer, load_weights

TOKENS = 128
TEXT = (
    "A river begins as rain on high ground. The water gathers in streams, which join and cut a valley as they fall. "
    "Lower down the river slows, and drops the sand and clay that it has carried from the hills. In spring it may rise "
    "over its banks and cover the fields, and when it falls again it leaves them richer than before. That is why the "
    "first towns were built beside rivers. People needed water to drink, fish to eat, and a road that never had to be "
    "mended. Later they built mills to grind their corn, and dams to keep water for the dry months of the year. Today "
    "most large cities still stand where a river meets the sea, or where it could first be crossed by a bridge."
)


def divergence(logits: Any, reference: Any) -> float:
    own, exact = (jax.nn.log_softmax(jnp.asarray(array, np.float32)) for array in (logits, reference))
    return float((jnp.exp(exact) * (exact - own)).sum(-1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--max-error", type=float, default=0.02)
    parser.add_argument("--html", default="study.html")
    given = parser.parse_args()
    folder = download()
    llama, weights = Llama.of(folder), load_weights(folder, "float16")
    tokens = np.array(load_tokenizer(folder).encode(TEXT).ids[:TOKENS], np.int32)

    def smollm(weights: dict[str, Any], tokens: Any) -> Any:
        return llama.logits(weights, tokens, llama.empty_cache(len(tokens), weights["norm.weight"].dtype))[0]

    options: dict[str, Any] = {"device": "c600", "partials": "half", "resident_argnums": 0}
    options["scales"] = quartile.calibrate(smollm, [(weights, tokens)], **options)
    study = quartile.study(smollm, weights, tokens, products="float8_143", measure=divergence, **options)
    print(study)
    products = study.recommend(max_error=given.max_error)
    study.html(given.html)
    print(f"\nRecommended, in {given.html}: a divergence of {products.error:.4f} in {products.cycles:,} cycles")

    rounded = quartile.jit(smollm, products=products, **options)
    error = divergence(rounded(weights, tokens), jax.jit(smollm)(load_weights(folder, "float32"), tokens))
    assert rounded.last_report is not None
    print(f"A run, against JAX in float32: {error:.4f} in {rounded.last_report['cycles']['total']:,} cycles")


if __name__ == "__main__":
    main()
