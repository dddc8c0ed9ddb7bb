"""PyTorch's autocast, autograd and generators. This module alone imports it."""

from typing import Any

import torch

from .._algorithm import Arrays, cached
from .._wootz import Layer, Packs
from ._call import Rules, Seed

# A GPU generator's offset moves in these steps.
OFFSET_STEP = 4

for_gradient = cached(Layer.for_gradient)
gradient = cached(Layer.gradient)


def prepare(inputs: Arrays, rules: Rules) -> tuple[Arrays, bool]:
    """The inputs as autocast wants them, and whether autograd must record the call."""
    if torch._C._is_any_autocast_enabled():
        inputs = autocast(inputs, rules)
    if torch.is_grad_enabled():
        for x in inputs:
            if getattr(x, "requires_grad", False):
                return tuple([as_tensor(x, inputs[0]) for x in inputs]), True
    return inputs, False


def as_tensor(x: Any, like: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return x
    try:
        return torch.as_tensor(x, device=like.device)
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


def draw(like: Any) -> Seed:
    """Advances the default generator of the tensor's device, without waiting for a GPU."""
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
        ctx: Any, work: Layer, rules: Rules, seed: Seed | None, packs: Packs | None, *inputs: Any
    ) -> Arrays:
        if rules.updates:
            outputs = for_gradient(work).run(inputs, (None, None, None, *inputs[-2:]))[:-2]
        else:
            outputs = for_gradient(work).run(inputs, None, seed, packs)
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
        gradients = iter(gradient(work, wanted).run(inputs, None, seed))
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
