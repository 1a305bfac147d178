"""Element types, as NumPy and as the plugin have them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = NDArray[Any]

# NumPy has no bfloat16, unless `ml_dtypes` adds one. This stands for any other, and users get float32.
BARE_BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)])

_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_NAMES = [*_FLOATS, *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)), "bool"]
# A dtype is slow to give its name.
_KNOWN: dict[DType, str] = {np.dtype(name): name for name in _NAMES if name != "bfloat16"}
_KNOWN[BARE_BFLOAT16] = "bfloat16"


def name_of(dtype: DType) -> str:
    name = _KNOWN.get(dtype) or dtype.name
    if name not in _NAMES:
        raise TypeError(f"the type {dtype} is not supported: use {', '.join(_NAMES)}")
    return name


def dtype_of(name: str) -> DType:
    return BARE_BFLOAT16 if name == "bfloat16" else np.dtype(name)


def is_float(dtype: DType) -> bool:
    return name_of(dtype) in _FLOATS


def widened(array: HostArray) -> HostArray:
    """The same values in a type that NumPy computes with."""
    if array.dtype != BARE_BFLOAT16:
        return array
    # A bfloat16 is the upper half of a float32.
    bits = array.view(np.uint16).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)
