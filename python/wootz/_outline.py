"""An einsum as a list of small ones, in the order that its plan would take."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _wootz


class Step(NamedTuple):
    """Its terms have a letter for each axis, and no ellipsis."""

    terms: list[str]
    output: str
    dtype: str

    @property
    def subscripts(self) -> str:
        return f"{','.join(self.terms)}->{self.output}"

    def extents(self, shapes: Sequence[Sequence[Any]]) -> dict[str, Any]:
        """Each letter's, after broadcasting."""
        extents: dict[str, Any] = {}
        for term, shape in zip(self.terms, shapes, strict=True):
            extents |= {at: n for at, n in zip(term, shape, strict=True) if extents.get(at, 1) == 1}
        return extents


def parse(subscripts: str, dtype: str) -> Step:
    terms, output = subscripts.split("->")
    return Step(terms.split(","), output, dtype)


def contract(
    arguments: Sequence[Any],
    options: dict[str, Any],
    adopt: Callable[[Any], Any],
    describe: Callable[[Any], tuple[tuple[int, ...], Any]],
    compute: Callable[[Step, list[Any]], Any],
) -> Any:
    """`compute` does each step, on what `adopt` makes of the operands and on its own results."""
    values: dict[int, Any] = {}

    def take(operand: Any) -> tuple[tuple[int, ...], Any]:
        return describe(values.setdefault(len(values), adopt(operand)))

    steps = _wootz.outline(take, *arguments, **options)
    for place, (factors, subscripts, dtype) in enumerate(steps, len(values)):
        values[place] = compute(parse(subscripts, dtype), [values.pop(at) for at in factors])
    return values.popitem()[1]
