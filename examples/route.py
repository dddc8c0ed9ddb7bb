"""Runs an unchanged Hugging Face model on wootz, and says which of its calls that took.

Usage: python examples/route.py [--device cuda] [--model NAME] [--seeded]
Needs `pip install torch transformers`. The first run downloads the model.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import wootz.torch


def best_of(run: Callable[[], Any], rounds: int = 10) -> tuple[Any, float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = run().cpu()
        times.append(time.perf_counter() - start)
    return result, min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeded", action="store_true", help="a random GPT-2, with no download")
    options = parser.parse_args()
    torch.manual_seed(0)
    if options.seeded:
        model = transformers.GPT2Model(transformers.GPT2Config(n_layer=6))
    else:
        model = transformers.AutoModel.from_pretrained(options.model)
    model = model.eval().requires_grad_(False).to(options.device)
    tokens = torch.randint(model.config.vocab_size, (1, 128), device=options.device)

    theirs, their_time = best_of(lambda: model(tokens)[0])
    with wootz.torch.route():
        ours, our_time = best_of(lambda: model(tokens)[0])
    with wootz.torch.route() as report:
        model(tokens)
    print(report)
    error = float((ours - theirs).abs().max() / theirs.abs().max())
    print(f"{our_time * 1e3:.1f} ms against {their_time * 1e3:.1f}; they differ by {error:.1e}")
    if not error < 1e-4:
        raise SystemExit("the results disagree")


if __name__ == "__main__":
    main()
