"""Trains a small CNN and a small transformer twice: through `wootz.nn`, and through PyTorch.

python examples/train.py [--steps 100] [--device cuda]
"""

import argparse
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import wootz

Tensors = dict[str, Any]
CLASSES, SIDE = 4, 12
WORDS, LENGTH, WIDTH, HEADS = 16, 12, 32, 4
BATCH = 16


class Task(NamedTuple):
    shapes: dict[str, tuple[int, ...]]
    batch: Callable[[], tuple[Any, Any]]
    # Takes `wootz.nn` or `torch.nn.functional`, the weights and a batch's inputs.
    logits: Callable[[Any, Tensors, Any], Any]


def stripes() -> tuple[Any, Any]:
    """Noisy images, whose class is the direction of their stripes."""
    labels = torch.randint(CLASSES, (BATCH,))
    angles, axis = (labels * math.pi / CLASSES).view(-1, 1, 1, 1), torch.arange(SIDE)
    waves = angles.cos() * axis + angles.sin() * axis[:, None] + 6 * torch.rand(BATCH, 1, 1, 1)
    images = waves.sin() + 0.5 * torch.randn(BATCH, 3, SIDE, SIDE)
    return images.contiguous(memory_format=torch.channels_last), labels


def cnn(nn: Any, w: Tensors, images: Any) -> Any:
    x = nn.conv2d(images, w["first"], padding=1)
    x = nn.max_pool2d(nn.relu(nn.batch_norm(x, None, None, 1 + w["gain"], training=True)), 2)
    x = nn.silu(nn.conv2d(x, w["second"], w["bias"], stride=2, padding=1))
    return nn.linear(nn.adaptive_avg_pool2d(x, 1).flatten(1), w["head"])


def counting() -> tuple[Any, Any]:
    """Sequences that go up in steps of 1 to 3, and the word after each word."""
    starts, steps = torch.randint(WORDS, (BATCH, 1)), torch.randint(1, 4, (BATCH, 1))
    words = (starts + steps * torch.arange(LENGTH + 1)) % WORDS
    return words[:, :-1], words[:, 1:].flatten()


def transformer(nn: Any, w: Tensors, words: Any) -> Any:
    x = nn.embedding(words, w["words"]) + w["places"]
    mixed = nn.linear(nn.layer_norm(x, [WIDTH], 1 + w["gain"], w["bias"]), w["qkv"])
    q, k, v = mixed.view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
    seen = nn.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + nn.linear(seen.transpose(1, 2).flatten(2), w["out"])
    x = x + nn.linear(nn.gelu(nn.linear(nn.rms_norm(x, [WIDTH]), w["up"])), w["down"])
    return nn.linear(x, w["head"]).flatten(0, 1)


TASKS = {
    "cnn": Task(
        {
            "first": (8, 3, 3, 3),
            "gain": (8,),
            "second": (16, 8, 3, 3),
            "bias": (16,),
            "head": (CLASSES, 16),
        },
        stripes,
        cnn,
    ),
    "transformer": Task(
        {
            "words": (WORDS, WIDTH),
            "places": (LENGTH, WIDTH),
            "gain": (WIDTH,),
            "bias": (WIDTH,),
            "qkv": (3 * WIDTH, WIDTH),
            "out": (WIDTH, WIDTH),
            "up": (2 * WIDTH, WIDTH),
            "down": (WIDTH, 2 * WIDTH),
            "head": (WORDS, WIDTH),
        },
        counting,
        transformer,
    ),
}


def train(nn: Any, task: Task, steps: int, device: str = "cpu") -> list[float]:
    """The loss at each step, from the same weights and batches each time."""
    torch.manual_seed(0)
    weights = {
        name: (0.1 * torch.randn(shape)).to(device).requires_grad_()
        for name, shape in task.shapes.items()
    }
    optimizer, losses = torch.optim.SGD(weights.values(), lr=0.1, momentum=0.9), []
    for _ in range(steps):
        inputs, labels = (tensor.to(device) for tensor in task.batch())
        loss = nn.cross_entropy(task.logits(nn, weights, inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for name, task in TASKS.items():
        ours, theirs = (
            train(nn, task, options.steps, options.device) for nn in (wootz.nn, torch.nn.functional)
        )
        print(f"{name}\n step     wootz   PyTorch")
        for step in range(0, options.steps, max(options.steps // 10, 1)):
            print(f"{step:5} {ours[step]:9.5f} {theirs[step]:9.5f}")


if __name__ == "__main__":
    main()
