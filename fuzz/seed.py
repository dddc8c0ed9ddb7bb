"""Writes the fuzzers' first inputs to fuzz/corpus/, from our tests and ONNX's node tests."""

import hashlib
import json
import random
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test import loader

ROOT = Path(__file__).resolve().parent.parent
# Changing bytes seldom gives these, since a protocol buffer states its fields' lengths.
EXTREMES = [0, 1, -1, -7, 65, 2**31, 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]
VARIANTS = 6
LARGEST_BYTES = 3000
rng = random.Random(1)


def strings_of(test: str) -> list[str]:
    """The string literals of a Rust test."""
    source = (ROOT / "crates" / test).read_text()
    found = re.findall(r'r#"(.*?)"#|"((?:[^"\\]|\\.)*)"', source, re.DOTALL)
    plain = [raw or re.sub(r"\\\n\s*", "", text).replace("\\n", "\n") for raw, text in found]
    return [text for text in plain if len(text) > 3]


def with_extremes(texts: list[str]) -> Iterator[bytes]:
    for text in texts:
        yield text.encode()
        numbers = list(re.finditer(r"\d+", text))
        for number in rng.choices(numbers, k=min(2 * len(numbers), 40)) if numbers else []:
            yield f"{text[: number.start()]}{rng.choice(EXTREMES)}{text[number.end() :]}".encode()


def graphs() -> Iterator[str]:
    """Each node of the saved sample that reads no other, and the graphs in hipDNN's JSON."""
    whole = json.loads((ROOT / "crates/wootz/tests/api/graph/version_1.json").read_text())
    leaves = {leaf["id"]: leaf for leaf in whole["inputs"] + whole["constants"]}
    for node in whole["nodes"]:
        if all(value in leaves for value in node["inputs"]):
            inputs = [leaves[value] for value in sorted(set(node["inputs"]))]
            outputs = [{"name": f"y{value}", "id": value} for value in node["outputs"]]
            parts = {"inputs": inputs, "nodes": [node], "outputs": outputs}
            yield json.dumps({"format": whole["format"], "version": whole["version"], **parts})
    yield from (text for text in strings_of("wootz/tests/api/graph/hipdnn.rs") if "nodes" in text)


def spoil(graph: onnx.GraphProto) -> None:
    """Makes one number of an attribute, a shape or a constant extreme."""
    value = rng.choice(EXTREMES)
    attributes = [one for node in graph.node for one in node.attribute]
    lists = [one.ints for one in attributes] + [one.int64_data for one in graph.initializer]
    numbers = [one for one in attributes if one.type == one.INT]
    extents = [one for port in graph.input for one in port.type.tensor_type.shape.dim]
    if (filled := [one for one in lists if one]) and rng.random() < 0.6:
        chosen = rng.choice(filled)
        chosen[rng.randrange(len(chosen))] = value
    elif numbers and rng.random() < 0.7:
        rng.choice(numbers).i = value
    elif extents:
        rng.choice(extents).dim_value = rng.choice([0, 1, 2])


def models() -> Iterator[bytes]:
    """Inputs of int64, which are mostly shapes, axes and indices, become constants."""
    with warnings.catch_warnings(action="ignore"):
        cases = loader.load_model_tests(kind="node")
    for case in cases:
        if not case.model or not case.data_sets or case.model.ByteSize() > LARGEST_BYTES:
            continue
        graph = case.model.graph
        for port, data in zip(list(graph.input), case.data_sets[0][0], strict=False):
            if isinstance(data, np.ndarray) and data.dtype == np.int64 and data.size < 30:
                numbers = data.ravel().tolist()
                constant = onnx.helper.make_tensor(
                    port.name, onnx.TensorProto.INT64, data.shape, numbers
                )
                graph.initializer.append(constant)
                graph.input.remove(port)
        for variant in range(VARIANTS):
            model = onnx.load_from_string(case.model.SerializeToString())
            if variant:
                spoil(model.graph)
            yield model.SerializeToString()


def main() -> None:
    replayed = strings_of("wootz-cli/tests/command/replay.rs")
    einsums = ["ij,jk->ik\n2 3\n3 4", "...ii,i...\n5 2 2\n2 1", "ab,bc,cd,da\n2 3\n3 4\n4 5\n5 2"]
    commands = [text.removeprefix("benchdnn ") for text in replayed if "--" in text]
    drivers = [re.sub("^miopen ", "", text) for text in replayed if " -" in text]
    suites = [path.read_text()[:600] for path in sorted(ROOT.glob("bench/suites/*.tsv"))]
    for target, inputs in {
        "einsum": with_extremes(einsums),
        "benchdnn": with_extremes(commands),
        "miopen": with_extremes(drivers),
        "hiptensor": with_extremes([text for text in replayed if "Lengths" in text]),
        "suite": with_extremes(suites),
        "graph": with_extremes(list(graphs())),
        "onnx": models(),
        "tuning": with_extremes(["@tiles\t1\n", "wootz-tuning-2\ta\tb\tc\t0\r\n@\t3"]),
    }.items():
        folder = ROOT / "fuzz" / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for data in inputs:
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main()
