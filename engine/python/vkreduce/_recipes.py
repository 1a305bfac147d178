"""How each of NumPy's reductions is made of one operator, for whole arrays and for Dask's alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from ._types import BARE_BFLOAT16, DType, HostArray, is_float, name_of

_BOOL, _UINT8, _INT64 = np.dtype(np.bool_), np.dtype(np.uint8), np.dtype(np.int64)
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@dataclass(frozen=True)
class Recipe:
    operator: str
    reads: DType
    writes: dict[str, DType]
    """By the names of slots."""
    p: float = 2.0
    finish: Callable[[list[HostArray]], HostArray] | None = None
    """Makes the results on the host, of what was written."""
    is_partial: bool = False
    """Whether that is the partial states, which are uint32 [results, words]."""


def _requested(dtype: DTypeLike | None, usual: DType) -> DType:
    """In this machine's byte order."""
    return usual if dtype is None else np.dtype(dtype).newbyteorder("=")


def floating(own: DType) -> DType:
    """As in NumPy, integers and bool are computed as float64."""
    return own if is_float(own) else _FLOAT64


def accumulating(operator: str, own: DType, dtype: DTypeLike | None) -> Recipe:
    """For sums and products, running ones too."""
    widest = own if is_float(own) else np.dtype(np.uint64) if own.kind == "u" else _INT64
    result = _requested(dtype, widest)
    reads = own if is_float(own) == is_float(result) else result
    if operator in ("CumSum", "CumProd") and _FLOAT64 in (own, result):
        reads = result
    multiplies_bool = operator in ("Prod", "CumProd") and reads == _BOOL
    return Recipe(operator, _UINT8 if multiplies_bool else reads, {"Output": result})


def mean(own: DType, dtype: DTypeLike | None) -> Recipe:
    result = _requested(dtype, floating(own))
    return Recipe("Average", own if is_float(result) else result, {"Output": result})


def extreme(operator: str, own: DType) -> Recipe:
    return Recipe(operator, own, {"Output": own})


def index(operator: str, own: DType) -> Recipe:
    return Recipe(operator, _UINT8 if own == _BOOL else own, {"Output": _INT64})


def logical(operator: str) -> Recipe:
    return Recipe(operator, _BOOL, {"Output": _BOOL})


def logsumexp(own: DType) -> Recipe:
    return Recipe("LogSumExp", floating(own), {"Output": floating(own)})


def _spread(
    is_squared: bool, ddof: float, exact: DType, result: DType, written: list[HostArray]
) -> HostArray:
    """From the states, whose fields docs/partials.md lists. The operator's inverse root would cost digits."""
    count, _pivot, _offset, squares, unit = written[0].view(exact).astype(np.float64).T
    with np.errstate(all="ignore"):
        in_units = squares / np.maximum(count - ddof, 0)
        return np.asarray(in_units * unit * unit if is_squared else np.sqrt(in_units) * unit, result)


def spread(own: DType, dtype: DTypeLike | None, ddof: float, is_squared: bool) -> Recipe:
    """For the standard deviation and the variance."""
    reads = floating(own)
    result = _requested(dtype, _FLOAT32 if reads == BARE_BFLOAT16 else reads)
    if not is_float(result):
        raise TypeError(f"a variance needs a float type, and not {name_of(result)}")
    exact = _FLOAT64 if _FLOAT64 in (reads, result) else _FLOAT32
    finish = partial(_spread, is_squared, ddof, exact, result)
    return Recipe(
        "AverageInvStdDev", reads, {"Output": exact, "InvStdDev": exact}, finish=finish, is_partial=True
    )


def _greatest_magnitude(written: list[HostArray]) -> HostArray:
    least, greatest = written
    # With no elements, both are the wrong infinity. Adding zero takes the sign off a zero.
    return np.asarray(np.maximum(np.maximum(-least, greatest), 0) + 0, least.dtype)


def norm(own: DType, ord: float | str | None, axis_count: int) -> Recipe:
    reads = floating(own)
    if ord is None or (ord == "fro" and axis_count == 2):
        return Recipe("L2", reads, {"Output": reads})
    if axis_count != 1:
        raise ValueError(
            f"`ord={ord!r}` needs one axis, and not {axis_count}: matrix norms are not supported"
        )
    if isinstance(ord, str) or not ord > 0:
        raise ValueError(f"`ord` is {ord!r}: use a number above 0, or infinity")
    if ord == math.inf:
        return Recipe("MinMax", reads, {"Output": reads, "Maximum": reads}, finish=_greatest_magnitude)
    return Recipe("Lp", reads, {"Output": reads}, p=ord)
