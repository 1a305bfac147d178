"""Runs one operator on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import index as operator_index
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from . import _native
from ._array import Array, DeviceArray, as_array
from ._descriptor import Descriptor, View
from ._place import Place
from ._types import DType, HostArray, name_of, widened

Axis: TypeAlias = int | Sequence[int] | None

_input_types = cache(_native.input_types)


def axes_of(axis: Axis, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def one_axis(axis: int | None) -> int | None:
    """Refuses several."""
    return None if axis is None else operator_index(axis)


def count_of(number: int, name: str) -> int:
    """One that the descriptor has room for."""
    if not hasattr(number, "__index__"):
        raise TypeError(f"`{name}` must be a whole number, and is {number!r}")
    if not 0 <= operator_index(number) < 2**32:
        raise ValueError(f"`{name}` is {number}: it must be at least 0, and under 2^32")
    return operator_index(number)


def keeps_axes(keepdims: object) -> bool:
    """Refuses the `dtype` that NumPy has in its place."""
    if not isinstance(keepdims, int | np.bool_):
        raise TypeError(f"`keepdims` is {keepdims!r}: give a bool, and any `dtype` by its name")
    return bool(keepdims)


def requested_type(dtype: DTypeLike | None, out: HostArray | None) -> DTypeLike | None:
    """As in NumPy, an `out` of floats says what to compute in."""
    return out.dtype if dtype is None and isinstance(out, np.ndarray) and out.dtype.kind == "f" else dtype


def converted(array: Array, dtype: DType) -> Array:
    """In the type that an operator reads. Only the host converts, as NumPy would."""
    if array.dtype == dtype:
        return array
    if isinstance(array, DeviceArray):
        raise TypeError(
            f"this call needs {name_of(dtype)}, and the array on {array.device} is {name_of(array.dtype)}: "
            "convert it before `to_device`"
        )
    return widened(array).astype(dtype, copy=False)


def mask_of(where: Any) -> dict[str, Array]:
    """The slot for NumPy's `where`, if that leaves anything out."""
    if where is True or where is None:
        return {}
    mask = as_array(where, "`where`")
    if mask.dtype != np.bool_:
        raise TypeError(f"`where` must be of bool, and is of {name_of(mask.dtype)}")
    return {"Mask": mask}


def run(
    place: Place, descriptor: Descriptor, inputs: Mapping[str, Array], outputs: Mapping[str, DType]
) -> list[Array]:
    """Both mappings go by the names of slots. The results are in the order of `outputs`, not handed over."""
    operator, input_type = descriptor.operator, name_of(inputs["Input"].dtype)
    if input_type not in _input_types(operator):
        raise TypeError(f"{operator} does not take {input_type}: use {', '.join(_input_types(operator))}")
    views, memories = {slot: View(name_of(dtype)) for slot, dtype in outputs.items()}, {}
    for slot, array in inputs.items():
        views[slot], memories[slot] = place.lend(array, f"the {slot.lower()}")
    operation, results = _native.Operation(place.context, replace(descriptor, views=views)), []
    # Partial states take the place of all outputs.
    written: Mapping[str, DType] = {"Output": np.dtype(np.uint32)} if descriptor.partial else outputs
    for slot, dtype in written.items():
        result, memories[slot] = place.empty(dtype, operation.shape(slot))
        results.append(result)
    operation.run(memories)
    return results


def as_numpy_gives(result: Array, out: HostArray | None) -> Array:
    """In `out` if there is one, and otherwise a scalar in place of a host's array with no axes."""
    if out is None:
        return result if isinstance(result, DeviceArray) or result.ndim else result[()]
    if not isinstance(out, np.ndarray):
        raise TypeError(f"`out` must be a NumPy array, and is a {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"`out` has the shape {out.shape}, but the result has {result.shape}")
    np.copyto(out, np.asarray(result))
    return out
