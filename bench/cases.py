"""Suites, their cases, and what is measured for one case."""

import csv
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

SUITE_FOLDER = Path(__file__).parent / "suites"
ITEM_SIZES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}
EPSILONS = {"f16": 2.0**-10, "bf16": 2.0**-7, "f32": 2.0**-23, "f64": 2.0**-52}
ARRAY_TYPES = [
    f"{kind}{bits}" for kind in "uif" for bits in (8, 16, 32, 64) if (kind, bits) != ("f", 8)
]
ARRAY_ALGORITHMS = {
    "reduce",
    "argmax",
    "scan",
    "select",
    "sort",
    "sort-by-key",
    "argsort",
    "top-k",
    "histogram",
}
# Each layer's settings that have no default.
LAYERS = {
    "convolution": ["c", "size", "k", "kernel"],
    "attention": ["queries", "width"],
    **{name: ["c", "size", "kernel"] for name in ("max-pool", "average-pool")},
    **{name: ["c", "size"] for name in ("batch-norm", "group-norm")},
    **{name: ["c"] for name in ("layer-norm", "rms-norm", "softmax", "log-softmax")},
}

# Below this many operations the cost of a call matters, and peers get more spellings.
SMALL_OPERATIONS = 2e8


class BenchError(Exception):
    """Bad input, or a missing part that the run cannot do without."""


class DisagreementError(Exception):
    """Two contenders gave different results."""


@dataclass(frozen=True)
class Case:
    """An explicit einsum of one or two packed row-major arrays."""

    name: str
    inputs: tuple[str, ...]
    output: str
    extents: dict[str, int]
    # How many elements each operand starts after an aligned address.
    offset: int = 0

    @property
    def subscripts(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    @property
    def summed(self) -> str:
        letters = dict.fromkeys("".join(self.inputs))
        return "".join(letter for letter in letters if letter not in self.output)

    @property
    def is_small(self) -> bool:
        return len(self.inputs) == 2 and 2 * self.size(self.output + self.summed) < SMALL_OPERATIONS

    def shape(self, letters: str) -> tuple[int, ...]:
        return tuple(self.extents[letter] for letter in letters)

    def size(self, letters: str) -> int:
        return math.prod(self.shape(letters))

    def bytes_moved(self, dtype: str) -> int:
        return sum(map(self.size, (*self.inputs, self.output))) * ITEM_SIZES[dtype]

    def tolerance(self, dtype: str) -> float:
        """How far two correct results may differ, for inputs uniform in [-1, 1).

        It is a small share of a typical element, so a misplaced or unwritten one shows.
        """
        root = math.sqrt(self.size(self.summed))
        accumulator = "f32" if dtype == "bf16" else dtype
        return root * (4 * EPSILONS[dtype] + 2 * EPSILONS[accumulator] * root)

    def describe(self) -> dict[str, object]:
        return {"einsum": self.subscripts, "extents": self.extents}


@dataclass(frozen=True)
class NamedCase:
    """An array algorithm or a layer with its settings, which `wootz bench` takes too."""

    name: str
    algorithm: str
    dtype: str
    settings: dict[str, str]

    def count(self, name: str, default: int = 0) -> int:
        """A whole number, or a power as in 2^20."""
        base, _, power = self.settings.get(name, str(default)).partition("^")
        return int(int(base) ** int(power or 1))

    def describe(self) -> dict[str, object]:
        return {"algorithm": self.algorithm, "dtype": self.dtype, "settings": self.settings}


class ArrayCase(NamedCase):
    """An array algorithm."""

    @property
    def is_comparable(self) -> bool:
        """Whether NumPy or PyTorch could do the like."""
        # wootz counts an index from the start of all segments, and they from that of a row.
        indexes_segments = self.algorithm.startswith("arg") and "segment" in self.settings
        has_no_like = indexes_segments or {"into", "values", "lengths"} & {*self.settings}
        return self.algorithm in ARRAY_ALGORITHMS and not has_no_like

    @property
    def shape(self) -> tuple[int, ...]:
        """Equal segments are rows to a library that has no segments."""
        n, row, column = (
            self.count("n"),
            self.count("row") or self.count("segment"),
            self.count("column"),
        )
        return (n // row, row) if row else (column, n // column) if column else (n,)

    @property
    def axis(self) -> int:
        return 0 if "column" in self.settings else -1

    @property
    def k(self) -> int:
        return self.count("k", 1)

    @property
    def bins(self) -> int:
        return self.count("bins", 256)

    @property
    def bounds(self) -> tuple[int, int]:
        """A histogram's range, which encloses all of the data."""
        width = self.count("distinct") or (2 if self.dtype[0] == "f" else 2 ** int(self.dtype[1:]))
        low = 0 if self.dtype[0] == "u" else -(width // 2)
        return low, low + width

    def tolerance(self, dtype: str) -> float:
        """None, since floating-point sums run on small whole numbers."""
        return 0


class LayerCase(NamedCase):
    """A layer of a neural network, or its gradient."""

    @property
    def is_comparable(self) -> bool:
        return True

    @property
    def direction(self) -> str:
        return self.settings.get("pass", "forward")

    @property
    def is_native(self) -> bool:
        """Whether it has no spelling in the manner of `torch.nn.functional`."""
        return self.settings.get("packed") == "yes" or self.dtype not in EPSILONS

    @property
    def is_channels_last(self) -> bool:
        return "size" in self.settings and self.settings.get("layout") != "channels-first"

    def spatial(self, name: str, default: int = 0) -> tuple[int, ...]:
        """A setting, once for each spatial axis."""
        return (self.count(name, default),) * self.count("axes", 2)

    def tolerance(self, dtype: str) -> float:
        """How far two correct results may differ, as a share of their largest element."""
        return {"f32": 1e-3, "f64": 1e-10}.get(self.dtype, 8 * EPSILONS.get(self.dtype, 0))


AnyCase = Case | ArrayCase | LayerCase


def made_odd(case: AnyCase) -> AnyCase:
    """With each even extent over 8 one less, where no other setting must divide it."""

    def odd(extent: int) -> int:
        return extent - (extent > 8 and extent % 2 == 0)

    if isinstance(case, Case):
        return replace(case, extents={name: odd(one) for name, one in case.extents.items()})
    names = {"n", "c", "k", "size", "queries", "keys"} & {*case.settings}
    names -= {"c", "k"} if "groups" in case.settings else set()
    names -= {"n"} if {"row", "column", "segment"} & {*case.settings} else set()
    return replace(case, settings=case.settings | {one: str(odd(case.count(one))) for one in names})


@dataclass(frozen=True, order=True)
class Timing:
    """A contender's best time for one call, and how the call was written."""

    seconds: float
    spelling: str


@dataclass
class Row:
    """One case in one type. A contender that has no way to do the case has no timing."""

    case: AnyCase
    dtype: str
    timings: dict[str, Timing] = field(default_factory=dict)
    copy_seconds: float | None = None

    def record(self, contender: str, timing: Timing) -> None:
        self.timings[contender] = min(timing, self.timings.get(contender, timing))


def load_suite(name: str) -> list[AnyCase]:
    """The cases of a suite in `suites/`, or of the tab-separated file at that path."""
    bundled = SUITE_FOLDER / f"{name}.tsv"
    path = bundled if bundled.is_file() else Path(name)
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise BenchError(f"cannot read suite {name}: {error}") from error
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter="\t")]
    header = [cell.lower() for cell in rows[0]] if rows else []
    cells = [dict(zip(header, row, strict=False)) for row in rows[1:]]
    if {"name", "einsum", "extents"} <= set(header):
        return [parse_case(path, row) for row in cells]
    if {"name", "algorithm", "dtype", "settings"} <= set(header):
        return [
            (parse_layer_case if row.get("algorithm") in LAYERS else parse_array_case)(path, row)
            for row in cells
        ]
    raise BenchError(
        f"{path} needs the tab-separated columns name, einsum and extents, "
        "or name, algorithm, dtype and settings"
    )


def parse_settings(row: dict[str, str]) -> dict[str, str]:
    return dict(pair.split("=") for pair in row["settings"].replace(" ", "").split(","))


def parse_layer_case(path: Path, row: dict[str, str]) -> LayerCase:
    required = LAYERS[row["algorithm"]]
    try:
        case = LayerCase(row["name"], row["algorithm"], row["dtype"], parse_settings(row))
        convolves = case.algorithm == "convolution"
        is_quantized = convolves and case.direction == "forward" and case.dtype in ("u8", "i8")
        valid = (
            (case.dtype in EPSILONS or is_quantized)
            and case.direction
            in ("forward", *(("data", "weights") if convolves else ("backward",)))
            and min(case.count("n", 1), *map(case.count, required)) > 0
        )
    except (KeyError, ValueError):
        valid = False
    if not valid:
        raise BenchError(
            f"{path}: {list(row.values())} is not a layer with a type and a pass that it has, "
            f"and with positive settings {', '.join(required)}"
        )
    return case


def parse_array_case(path: Path, row: dict[str, str]) -> ArrayCase:
    try:
        case = ArrayCase(row["name"], row["algorithm"], row["dtype"], parse_settings(row))
        valid = (
            case.dtype in ARRAY_TYPES
            and (math.prod(case.shape) == case.count("n") or "lengths" in case.settings)
            and min(case.k, case.bins, *case.shape) > 0
            and (case.algorithm != "top-k" or case.k <= case.shape[case.axis])
        )
    except (KeyError, ValueError):
        valid = False
    if not valid:
        raise BenchError(
            f"{path}: {list(row.values())} is not an algorithm on one of {', '.join(ARRAY_TYPES)}, "
            "with positive settings that fit its n"
        )
    return case


def parse_case(path: Path, row: dict[str, str]) -> Case:
    try:
        left, output = row["einsum"].replace(" ", "").split("->")
        pairs = (pair.split("=") for pair in row["extents"].split(","))
        extents = {letter.strip(): int(extent) for letter, extent in pairs}
        case = Case(row["name"], tuple(left.split(",")), output, extents)
        valid = (
            len(case.inputs) <= 2
            and set(output) <= set(left)
            and all(len(set(letters)) == len(letters) for letters in (*case.inputs, output))
            and min(case.shape(output + case.summed)) > 0
        )
    except (KeyError, ValueError):
        valid = False
    if not valid:
        raise BenchError(
            f"{path}: {list(row.values())} is not an explicit einsum of one or two arrays, "
            "without diagonals and with a positive extent for each letter"
        )
    return case
