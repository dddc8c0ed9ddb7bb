"""The package's public names and signatures, against `api/python.txt`."""

import dataclasses
import importlib
import inspect
import os
import typing
from pathlib import Path

import pytest

SNAPSHOT = Path(__file__).parents[2] / "api" / "python.txt"
MODULES = ["wootz", "wootz.dask", "wootz.graph", "wootz.nn", "wootz.onnx", "wootz.torch"]
ADVICE = (
    "api/python.txt differs. A removed or changed line breaks users. If you only added to the "
    "interface, run `UPDATE_API=1 pytest python/tests/test_api.py` and commit the file."
)


def signature(function):
    """Without annotations, which no call depends on. A TypedDict's keys stand for `**options`."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            keys = typing.get_args(parameter.annotation)[0].__annotations__
            parameters += [inspect.Parameter(k, parameter.KEYWORD_ONLY, default=...) for k in keys]
        else:
            parameters.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def describe_class(path, kind):
    yield f"class {path}"
    bases = [base for base in kind.__mro__ if base.__module__.startswith("wootz")]
    members = {name: member for base in bases[::-1] for name, member in vars(base).items()}
    fields = {name for base in bases for name in inspect.get_annotations(base)}
    for name in sorted(members.keys() | fields):
        is_method = name not in fields and inspect.isroutine(getattr(kind, name, None))
        if not name.startswith("_"):
            yield f"{path}.{name}{signature(getattr(kind, name)) if is_method else ''}"
        elif name in ("__init__", "__call__"):
            # A class that is made from a native object has no constructor for users.
            if "native" not in (text := signature(members[name])):
                yield f"{path}.{name}{text}"
        elif name.startswith(("__new__", "__annotate")) or dataclasses.is_dataclass(kind):
            continue  # These come and go with the versions of Python and PyO3.
        elif name.endswith("__") and is_method:
            yield f"{path}.{name}"


def describe(module):
    names = {*module.__all__, *(["Backend"] if module.__name__ == "wootz.onnx" else [])}
    for name in sorted(names):
        path, member = f"{module.__name__}.{name}", getattr(module, name)
        if inspect.isclass(member):
            yield from describe_class(path, member)
        else:
            yield path + (signature(member) if callable(member) else "")


@pytest.fixture
def modules():
    for library in ("dask.array", "onnx", "torch"):
        pytest.importorskip(library)
    return [importlib.import_module(name) for name in MODULES]


def test_the_interface_is_as_recorded(modules):
    lines = [line for module in modules for line in describe(module)]
    if os.environ.get("UPDATE_API"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in lines))
    assert lines == SNAPSHOT.read_text().splitlines(), ADVICE


def test_no_helper_has_a_public_name(modules):
    for module in modules:
        public = {name for name in vars(module) if not name.startswith("_")}
        strays = {f"{module.__name__}.{name}" for name in public - {*module.__all__}}
        assert strays <= {*MODULES}
