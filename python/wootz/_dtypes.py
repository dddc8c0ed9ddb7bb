"""The names of element types that NumPy and saved graphs read differently."""

from typing import Any

# NumPy counts bytes in these, and wootz's short names count bits.
AMBIGUOUS = {"i8": ("int8", "int64"), "u8": ("uint8", "uint64")}


def unambiguous(dtype: Any) -> Any:
    """For graphs and quantisation. Functions with NumPy's arguments keep NumPy's meaning."""
    if isinstance(dtype, str) and dtype in AMBIGUOUS:
        narrow, wide = AMBIGUOUS[dtype]
        raise ValueError(f"the type {dtype!r} is ambiguous; write {narrow!r} or {wide!r}")
    return dtype
