"""The layers with PyTorch's autocast, autograd and generators."""

from typing import Any

import torch

from .._algorithm import Arrays, cached
from .._libraries import to_numpy
from .._wootz import Layer, Packs
from ..nn._call import Rules
from ._operators import for_device, is_traced, layer, seeded_layer, words_of

# A GPU generator's offset moves in these steps.
OFFSET_STEP = 4

for_gradient = cached(Layer.for_gradient)
gradient = cached(Layer.gradient)


def call(work: Layer, inputs: Arrays, rules: Rules, seed: Any, packs: Packs | None) -> Arrays:
    if torch._C._is_any_autocast_enabled():
        inputs = autocast(inputs, rules)
    if torch.is_grad_enabled():
        for x in inputs:
            if getattr(x, "requires_grad", False):
                tensors = [as_tensor(x, inputs[0]) for x in inputs]
                return Recorded.apply(work, rules, seed, packs, *tensors)  # type: ignore[no-any-return]
    return run(work, inputs, (None, *inputs[-2:]) if rules.updates else None, seed, packs)


def run(
    work: Layer, inputs: Arrays, out: Arrays | None, seed: Any, packs: Packs | None = None
) -> Arrays:
    """As `Layer.run`, but through an operator if PyTorch is watching."""
    if not is_traced():
        seed = seed if seed is None or type(seed) is tuple else words_of(seed)
        return for_device(work, inputs[0]).run(inputs, out, seed, packs)
    text, tensors = work.to_json(), [as_tensor(x, inputs[0]) for x in inputs]
    if type(seed) is tuple:
        seed = torch.tensor([(word + 2**63) % 2**64 - 2**63 for word in seed], device="cpu")
    outputs = layer(text, tensors) if seed is None else seeded_layer(text, tensors, seed)
    pairs = zip(out or [None] * len(outputs), outputs, strict=True)
    return tuple([new if given is None else given.copy_(new) for given, new in pairs])


def as_tensor(x: Any, like: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return x
    try:
        # NumPy's types for Python's numbers, as in a call that records nothing.
        return torch.as_tensor(x if hasattr(x, "__dlpack__") else to_numpy(x), device=like.device)
    except RuntimeError as error:
        raise TypeError(f"{type(x)} is not an array: {error}") from error


def autocast(inputs: Arrays, rules: Rules) -> Arrays:
    first = inputs[0]
    cast, device = rules.on_cpu if first.is_cpu else rules.on_gpu, first.device.type
    if cast is None or not first.is_floating_point() or not torch.is_autocast_enabled(device):
        return inputs
    dtype = torch.get_autocast_dtype(device) if cast == "narrow" else torch.float32
    castable = (torch.float32, torch.float16, torch.bfloat16)
    return tuple([x.to(dtype) if getattr(x, "dtype", None) in castable else x for x in inputs])


def draw(like: Any) -> Any:
    """Advances the default generator of the tensor's device, without waiting for a GPU."""
    if is_traced():
        # Numbers would be constants of the traced program.
        return torch.randint(2**62, (2,), device="cpu")
    if not like.is_cuda:
        return int(torch.empty((), dtype=torch.int64, device="cpu").random_()), 0
    generator = torch.cuda.default_generators[like.get_device()]
    offset = generator.get_offset()
    generator.set_offset(offset + OFFSET_STEP)
    return generator.initial_seed(), offset


def stand_in(x: Any) -> Any:
    """A tensor's shape and type, without its memory."""
    return x.new_empty_strided(x.shape, (0,) * x.ndim)


class Recorded(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, work: Layer, rules: Rules, seed: Any, packs: Packs | None, *inputs: Any
    ) -> Arrays:
        if rules.updates:
            outputs = run(for_gradient(work), inputs, (None, None, None, *inputs[-2:]), None)[:-2]
        else:
            outputs = run(for_gradient(work), inputs, None, seed, packs)
        kept = list(inputs)
        kept[rules.unread] = map(stand_in, inputs[rules.unread])
        ctx.save_for_backward(*kept, *outputs[0 if rules.keeps_result else rules.results :])
        ctx.call = work, rules.results, seed
        return outputs[: rules.shown]

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *pulls: Any) -> Arrays:
        (work, results, seed), needs = ctx.call, ctx.needs_input_grad
        wanted = tuple([at for at, is_needed in enumerate(needs[4:]) if is_needed])
        inputs = (*ctx.saved_tensors, *pulls[:results])
        gradients = iter(run(gradient(work, wanted), inputs, None, seed))
        return tuple([next(gradients) if is_needed else None for is_needed in needs])


class Rows(torch.autograd.Function):  # type: ignore[misc]
    """An embedding's table, whose gradient is divided by each row's uses, or is made sparse."""

    @staticmethod
    def forward(ctx: Any, table: Any, indices: Any, *options: Any) -> Any:
        ctx.save_for_backward(as_tensor(indices, table))
        ctx.options = options
        return table.view_as(table)

    @staticmethod
    def backward(ctx: Any, pull: Any) -> Arrays:
        padding, is_scaled, is_sparse = ctx.options
        used = ctx.saved_tensors[0].flatten().long()
        if is_scaled:
            pull = pull / used.bincount(minlength=len(pull)).clamp(min=1)[:, None]
        if is_sparse:
            used = (used if padding is None else used[used != padding]).unique()
            pull = torch.sparse_coo_tensor(
                used[None], pull[used], pull.shape, check_invariants=False
            )
        return pull, None, None, None, None
