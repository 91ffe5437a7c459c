"""Runs a pretrained transformers model from PyTorch on the tiles, and checks its answers against PyTorch.

    python -m quartile.examples.sentiment "A fine film" "Dull, and far too long"

It downloads distilbert/distilbert-base-uncased-finetuned-sst-2-english.
"""

import argparse

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import quartile

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sentences", nargs="+")
    sentences = parser.parse_args().sentences
    model = AutoModelForSequenceClassification.from_pretrained(MODEL)
    inputs = AutoTokenizer.from_pretrained(MODEL)(sentences, padding=True, truncation=True, return_tensors="pt")

    on_tiles = quartile.jit(model, device="c600", host="error")
    logits = on_tiles(**inputs).logits
    with torch.no_grad():
        torch.testing.assert_close(logits, model(**inputs).logits, atol=1e-4, rtol=1e-4)

    for sentence, chances in zip(sentences, logits.softmax(1), strict=True):
        print(f"{model.config.id2label[int(chances.argmax())]:8} {chances.max():.1%}  {sentence}")
    print(f"\nThe logits agree with PyTorch's.\n\n{on_tiles.last_report}")


if __name__ == "__main__":
    main()
