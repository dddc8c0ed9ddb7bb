"""Cross-entropy and CTC. On a GPU, checking the indices waits for them."""

from typing import Any

import numpy as np

from .._algorithm import as_array
from ._call import Rules, call, layer, movable, present, shape_of, with_batch

CLASSES = Rules("wide", "wide")
CTC = CLASSES._replace(unread=slice(1))


def reduction_of(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The two older arguments win, as in PyTorch."""
    if size_average is None and reduce is None:
        return reduction
    return "none" if reduce is False else "sum" if size_average is False else "mean"


def class_loss(name: str, x: Any, target: Any, weight: Any, **options: Any) -> Any:
    if len(shape_of(x)) == 1:
        is_class = shape_of(target) == (1,) and shape_of(x) != (1,)
        target = target if is_class else with_batch(target)
        return class_loss(name, with_batch(x), target, weight, **options).reshape(())
    work = layer(name, weights=weight is not None, **options)
    return call(work, (x, target, *present(weight)), CLASSES)[0]


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    check_indices: bool = True,
) -> Any:
    """`target` holds classes, or probabilities in the shape of `input`."""
    reduction = reduction_of(size_average, reduce, reduction)
    options = {"ignore": ignore_index, "smoothing": label_smoothing, "check_indices": check_indices}
    return class_loss("cross_entropy", input, target, weight, reduction=reduction, **options)


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    *,
    check_indices: bool = True,
) -> Any:
    reduction = reduction_of(size_average, reduce, reduction)
    options = {"ignore": ignore_index, "check_indices": check_indices}
    return class_loss("nll_loss", input, target, weight, reduction=reduction, **options)


def in_rows(targets: Any, lengths: Any) -> Any:
    """Targets that were given end to end, with a row for each."""
    counts = np.array(as_array(lengths).tolist())
    if counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(targets):
        raise ValueError(f"target_lengths do not divide {len(targets)} targets among them")
    positions = (counts.cumsum() - counts)[:, None] + np.arange(counts.max(initial=0))
    return targets[np.minimum(positions, len(targets) - 1)]


def ctc_loss(
    log_probs: Any,
    targets: Any,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    check_indices: bool = True,
) -> Any:
    """Its gradient is the true one. PyTorch's has one more term, which `log_softmax` cancels."""
    lengths, is_single = (input_lengths, target_lengths), len(shape_of(log_probs)) == 2
    if is_single:
        log_probs, targets = as_array(log_probs)[:, None], as_array(targets).reshape(1, -1)
        lengths = (as_array(input_lengths).reshape(-1), as_array(target_lengths).reshape(-1))
    elif len(shape_of(targets)) == 1:
        targets = in_rows(as_array(targets), target_lengths)
    options = {"zero_infinity": zero_infinity, "check_indices": check_indices}
    work = layer("ctc_loss", blank, reduction=reduction, **options)
    (loss,) = call(work, (log_probs, *[movable(x, log_probs) for x in (targets, *lengths)]), CTC)
    return loss.reshape(()) if is_single else loss
