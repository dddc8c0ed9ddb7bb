"""Embeds sentences with all-MiniLM-L6-v2, and ranks them against a query.

Usage: python examples/rank.py [--device cuda] [QUERY [SENTENCE ...]]
Needs `pip install huggingface_hub tokenizers`. The first run downloads the model, of 90 MB.
"""

import argparse
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import wootz

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256
QUERY = "How do I keep a blade from going blunt?"
SENTENCES = [
    "The night train to Vienna leaves from platform four.",
    "Bread rises faster in a warm kitchen.",
    "Hone your knife on a steel before each use, and it stays sharp.",
    "Crucible steel was traded from southern India for centuries.",
]


def embed(model: wootz.onnx.Model, tokenizer: Any, texts: list[str]) -> Any:
    """One unit vector for each text: the mean of its tokens' vectors."""
    encodings = tokenizer.encode_batch(texts)
    mask = np.array([one.attention_mask for one in encodings])
    inputs = {
        "input_ids": [one.ids for one in encodings],
        "token_type_ids": [one.type_ids for one in encodings],
        "attention_mask": mask,
    }
    tokens = model.run(inputs)["last_hidden_state"]
    sums = wootz.einsum("btc,bt->bc", tokens, mask.astype(np.float32))
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST)
    # Each new shape is compiled, so a server rounds its lengths up to a few.
    tokenizer.enable_padding(pad_to_multiple_of=16)
    model = wootz.onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options.device)

    vectors = embed(model, tokenizer, [options.query, *options.sentences])
    scores, order = wootz.topk(vectors[1:] @ vectors[0], len(options.sentences))
    for score, at in zip(scores, order, strict=True):
        print(f"{score:6.3f}  {options.sentences[at]}")


if __name__ == "__main__":
    main()
