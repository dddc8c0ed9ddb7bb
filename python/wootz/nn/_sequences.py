"""Attention and recurrent layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._algorithm import Arrays, as_array
from ._call import NARROW, call, draw, is_tensor, layer, movable, present, shape_of

ATTENTION = NARROW._replace(keeps_result=True)
ONE_STATE = NARROW._replace(results=2, shown=2)
TWO_STATES = NARROW._replace(results=3, shown=3)


def with_one_batch(x: Any, batches: tuple[int, ...], heads: int | None = None) -> Any:
    """`[batch, heads, rows, columns]`, for an array whose leading axes broadcast to `batches`."""
    x = as_array(x)
    own_heads, *matrix = (1, 1, 1, *x.shape)[-3:]
    last = (own_heads if heads is None else heads, *matrix)
    whole = x.expand(*batches, *last) if is_tensor(x) else spread(x, (*batches, *last))
    return whole.reshape(int(np.prod(batches)), *last)


def spread(x: Any, shape: tuple[int, ...]) -> Any:
    # NumPy's function hands CuPy's arrays to CuPy, but would take JAX's to the host.
    return (x.__array_namespace__() if hasattr(x, "at") else np).broadcast_to(x, shape)


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_offset: int = 0,
    seed: int | None = None,
) -> Any:
    """With `is_causal`, query `i` sees the keys up to `i + causal_offset`.

    A query that sees no key gives zeros. `seed` is as for `dropout`.
    """
    work = layer(
        "attention",
        mask=attn_mask is not None,
        causal=causal_offset if is_causal else None,
        score_scale=scale,
        dropout=dropout_p,
    )
    drawn = draw(query, seed) if dropout_p else None
    q, k, v = shapes = shape_of(query), shape_of(key), shape_of(value)
    if (
        len(q) == len(k) == len(v) == 4
        and q[0] == k[0] == v[0]
        and k[1] == v[1]
        and (enable_gqa or q[1] == k[1])
    ):
        return call(work, (query, key, value, *present(attn_mask)), ATTENTION, drawn)[0]

    if min(map(len, shapes)) < 2:
        raise ValueError("the query, the key and the value need at least two axes each")
    own = [(1, *shape)[-3] for shape in shapes]
    (shared,) = np.broadcast_shapes(*own[1:])
    (heads,) = own[:1] if enable_gqa else np.broadcast_shapes(own[0], shared)
    batches = np.broadcast_shapes(*(shape[:-3] for shape in shapes))
    given = ((query, heads), (key, shared), (value, shared))
    inputs = [with_one_batch(x, batches, count) for x, count in given]
    if attn_mask is not None:
        if np.broadcast_shapes(batches, shape_of(attn_mask)[:-3]) != batches:
            raise ValueError(f"a mask of shape {tuple(shape_of(attn_mask))} has too many batches")
        inputs.append(with_one_batch(attn_mask, batches))
    (y,) = call(work, tuple(inputs), ATTENTION, drawn)
    return y.reshape((*batches, *y.shape[1:])[-max(map(len, shapes)) :])


def recur(
    cell: str,
    x: Any,
    states: Sequence[Any],
    params: Sequence[Any],
    has_biases: bool,
    layers: int,
    dropout: float,
    bidirectional: bool,
    batch_first: bool,
    lengths: Any,
    reverse: bool,
    seed: int | None,
) -> Arrays:
    if reverse and bidirectional:
        raise ValueError("a layer cannot be both reversed and bidirectional")
    if len(shape_of(x)) != 3:
        raise ValueError(f"the input must have 3 axes, not {tuple(shape_of(x))}")
    work = layer(
        "recurrent",
        cell,
        bias=has_biases,
        layers=layers,
        dropout=dropout or None,
        direction="both" if bidirectional else "reverse" if reverse else "forward",
        lengths=lengths is not None,
        check_indices=True,
    )
    x = as_array(x).swapaxes(0, 1) if batch_first else x
    inputs = (x, *states, *present(movable(lengths, x)), *params)
    rules = TWO_STATES if cell == "lstm" else ONE_STATE
    y, *finals = call(work, inputs, rules, draw(x, seed) if dropout else None)
    return (y.swapaxes(0, 1) if batch_first else y, *finals)


def lstm(
    input: Any,
    hx: Sequence[Any],
    params: Sequence[Any],
    has_biases: bool = True,
    num_layers: int = 1,
    dropout: float = 0.0,
    train: bool = False,
    bidirectional: bool = False,
    batch_first: bool = False,
    *,
    lengths: Any = None,
    reverse: bool = False,
    seed: int | None = None,
) -> Arrays:
    """`(output, h_n, c_n)`, as `torch.lstm`. Past its length, a sequence gives zeros."""
    form = (has_biases, num_layers, dropout if train else 0.0, bidirectional, batch_first)
    return recur("lstm", input, hx, params, *form, lengths, reverse, seed)


def gru(
    input: Any,
    hx: Any,
    params: Sequence[Any],
    has_biases: bool = True,
    num_layers: int = 1,
    dropout: float = 0.0,
    train: bool = False,
    bidirectional: bool = False,
    batch_first: bool = False,
    *,
    lengths: Any = None,
    reverse: bool = False,
    seed: int | None = None,
) -> Arrays:
    """`(output, h_n)`, as `torch.gru`. Past its length, a sequence gives zeros."""
    form = (has_biases, num_layers, dropout if train else 0.0, bidirectional, batch_first)
    return recur("gru", input, (hx,), params, *form, lengths, reverse, seed)


def rnn_tanh(
    input: Any,
    hx: Any,
    params: Sequence[Any],
    has_biases: bool = True,
    num_layers: int = 1,
    dropout: float = 0.0,
    train: bool = False,
    bidirectional: bool = False,
    batch_first: bool = False,
    *,
    lengths: Any = None,
    reverse: bool = False,
    seed: int | None = None,
) -> Arrays:
    """`(output, h_n)`, as `torch.rnn_tanh`. Past its length, a sequence gives zeros."""
    form = (has_biases, num_layers, dropout if train else 0.0, bidirectional, batch_first)
    return recur("tanh", input, (hx,), params, *form, lengths, reverse, seed)


def rnn_relu(
    input: Any,
    hx: Any,
    params: Sequence[Any],
    has_biases: bool = True,
    num_layers: int = 1,
    dropout: float = 0.0,
    train: bool = False,
    bidirectional: bool = False,
    batch_first: bool = False,
    *,
    lengths: Any = None,
    reverse: bool = False,
    seed: int | None = None,
) -> Arrays:
    """`(output, h_n)`, as `torch.rnn_relu`. Past its length, a sequence gives zeros."""
    form = (has_biases, num_layers, dropout if train else 0.0, bidirectional, batch_first)
    return recur("relu", input, (hx,), params, *form, lengths, reverse, seed)
