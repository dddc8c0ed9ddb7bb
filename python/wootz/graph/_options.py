"""How a graph is compiled, and the engines that may run it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from .. import _wootz

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `Graph.compile` and `wootz.onnx.load`.

    precision: that of the float32 products, as for `einsum`. With "f16" or "bf16" on a GPU, they
        and attention take that type, and what follows from them is stored in it.
    check_indices: whether a run refuses an index that is out of range, which waits for a GPU. By
        default it does if some input is on the host.
    plugins: folders whose libraries are all loaded as engines, besides those of WOOTZ_PLUGIN_PATH.
    engine: the one engine to offer the graph to. The built-in one, "wootz", takes what it leaves.
    knobs: engines' settings, as in `{"wootz.fuse": 0}`.
    """

    precision: str | None
    check_indices: bool | None
    plugins: StrPath | Sequence[StrPath]
    engine: str | None
    knobs: Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Knob:
    """A setting of an engine."""

    name: str
    value: str
    help: str


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Something that runs graphs, or parts of them. Higher ranks choose first."""

    name: str
    rank: int
    # None for the built-in one.
    path: Path | None
    knobs: tuple[Knob, ...]


def native(device: object, options: Options) -> _wootz.Options:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown keyword {min(unknown)!r}")
    plugins = options.get("plugins", ())
    return _wootz.Options(
        str(device),
        options.get("precision"),
        options.get("check_indices"),
        [plugins] if isinstance(plugins, str | os.PathLike) else list(plugins),
        options.get("engine"),
        [(name, str(value)) for name, value in options.get("knobs", {}).items()],
    )


def engines(plugins: StrPath | Sequence[StrPath] = ()) -> list[Engine]:
    """The built-in engine and those of the plugins, the highest rank first."""
    found = _wootz.engines(native("cpu", {"plugins": plugins}))
    return [
        Engine(
            name=name,
            rank=rank,
            path=path,
            knobs=tuple(Knob(name=key, value=value, help=text) for key, value, text in knobs),
        )
        for name, rank, path, knobs in found
    ]
