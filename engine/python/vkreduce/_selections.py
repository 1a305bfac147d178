"""Scans, top-k and histograms. Each runs where its array is, or on `device`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import overload

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, DeviceArray, HostArrayLike, as_array, on_host
from ._descriptor import Descriptor
from ._operation import as_numpy_gives, axes_of, converted, count_of, one_axis, requested_type, run
from ._place import Place, placed
from ._recipes import accumulating
from ._types import HostArray, widened


def _scan(
    descriptor: Descriptor,
    x: HostArrayLike | DeviceArray,
    axis: int | None,
    dtype: DTypeLike | None,
    out: HostArray | None,
    device: str | None,
) -> Array:
    array = as_array(x, "the array")
    if axis is None:
        array = array.reshape(-1)
    recipe, place = (
        accumulating(descriptor.operator, array.dtype, requested_type(dtype, out)),
        Place.of([array], device),
    )
    inputs = {"Input": converted(array, recipe.reads)}
    (result,) = run(
        place, replace(descriptor, axes=axes_of(one_axis(axis), array.ndim)), inputs, recipe.writes
    )
    return as_numpy_gives(place.hand_over(result), out)


@placed
def cumsum(
    x: HostArrayLike | DeviceArray,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: HostArray | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: str | None = None,
) -> Array:
    """The running sum. `exclusive` leaves each result's own element out, and `reverse` starts at the end."""
    return _scan(
        Descriptor("CumSum", exclusive=bool(exclusive), reverse=bool(reverse)), x, axis, dtype, out, device
    )


@placed
def cumprod(
    x: HostArrayLike | DeviceArray,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: HostArray | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    device: str | None = None,
) -> Array:
    """The running product, with the options of `cumsum`."""
    return _scan(
        Descriptor("CumProd", exclusive=bool(exclusive), reverse=bool(reverse)), x, axis, dtype, out, device
    )


@overload
def topk(
    x: DeviceArray, k: int, axis: int = -1, *, largest: bool = True, device: str | None = None
) -> tuple[DeviceArray, DeviceArray]: ...


@overload
def topk(
    x: HostArrayLike, k: int, axis: int = -1, *, largest: bool = True, device: str | None = None
) -> tuple[HostArray, HostArray]: ...


def topk(
    x: HostArrayLike | DeviceArray, k: int, axis: int = -1, *, largest: bool = True, device: str | None = None
) -> tuple[Array, Array]:
    """The `k` best elements, best first, and their indices.

    NaN is the greatest, and the lower index wins a tie.
    """
    array = as_array(x, "the array")
    place, axes = Place.of([array], device), axes_of(one_axis(axis), array.ndim)
    descriptor = Descriptor("TopK", axes, k=count_of(k, "k"), smallest=not largest)
    values, indices = run(
        place, descriptor, {"Input": array}, {"Output": array.dtype, "Indices": np.dtype(np.int64)}
    )
    return place.hand_over(values), place.hand_over(indices)


def histogram(
    x: HostArrayLike | DeviceArray,
    bins: int = 10,
    range: tuple[float, float] | None = None,
    *,
    device: str | None = None,
) -> tuple[HostArray, HostArray]:
    """The counts in even bins, and their edges. Both are on the host, wherever the array is."""
    array = as_array(x, "the array")
    place, axes = replace(Place.of([array], device), keeps_results=False), axes_of(None, array.ndim)
    ends: Sequence[float] = ()
    if range is None and array.size > 0:
        slots = {"Output": array.dtype, "Maximum": array.dtype}
        ends = [
            widened(on_host(end)).item()
            for end in run(place, Descriptor("MinMax", axes), {"Input": array}, slots)
        ]
        range = (float(ends[0]), float(ends[1]))
    # NumPy's rules for the type of the edges, and for a range that is missing, empty or wrong.
    edges = np.histogram_bin_edges(widened(np.empty(0, array.dtype)), count_of(bins, "bins"), range)
    low, high = float(edges[0]), float(edges[-1])
    # A large integer may have been rounded inward, and elements are compared exactly.
    if ends and ends[0] < low:
        low = math.nextafter(low, -math.inf)
    if ends and ends[1] > high:
        high = math.nextafter(high, math.inf)
    descriptor = Descriptor("Histogram", axes, bins=len(edges) - 1, low=low, high=high)
    (counts,) = run(place, descriptor, {"Input": array}, {"Output": np.dtype(np.int64)})
    return on_host(counts), edges
