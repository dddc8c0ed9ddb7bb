"""`wootz.nn` gives PyTorch's values and gradients on PyTorch's own samples of its operators."""

import inspect
from typing import Any

import pytest

from layers import agree, torch
from wootz import nn

op_db = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db

ELSEWHERE = {
    "cat": "concat",
    **{name: name for name in ("softmax", "log_softmax", "tanh", "sigmoid")},
}
# These are random, or have another gradient: test_nn_torch.py has them.
APART = ("dropout", "ctc_loss")


def our_name(op: Any) -> str | None:
    prefix, _, name = op.name.rpartition(".")
    return name if prefix == "nn.functional" else ELSEWHERE.get(op.name)


OPS = [
    op
    for op in op_db
    if our_name(op) in nn.__all__
    and our_name(op) not in APART
    and op.variant_test_name != "bicubic"
]


def look_up(weight: Any, indices: Any, **options: Any) -> Any:
    """The samples put the table first."""
    return nn.embedding(indices, weight, **options)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_samples(op: Any) -> None:
    name = our_name(op) or ""
    ours, compared = getattr(nn, name), 0
    # The thousands of max-pools are every combination of a few options.
    step = 7 if name.startswith("max_pool") else 1
    torch.manual_seed(0)
    for sample in list(op.sample_inputs("cpu", torch.float64, requires_grad=True))[::step]:
        args = (sample.input, *sample.args)
        given = inspect.signature(ours).bind(*args, **sample.kwargs).arguments
        # The first is refused, as the manual says, and the second is random.
        if given.get("antialias") or given.get("dropout_p"):
            continue
        try:
            agree(look_up if name == "embedding" else ours, op.op, *args, **sample.kwargs)
        except Exception as error:
            error.add_note(sample.summary())
            raise
        compared += 1
    assert compared
