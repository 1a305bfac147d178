"""Arrays in the host's memory: taking them from other libraries, and finding their bytes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import _native
from ._descriptor import Span, View
from ._types import BARE_BFLOAT16, HostArray, name_of

# DLPack's numbers for the CPU's own memory, and for that which CUDA and ROCm share with it.
_HOST_DEVICES = (1, 3, 11, 13)


class _Exporter:
    """Hands NumPy another library's array, with bfloat16 in disguise."""

    def __init__(self, source: Any) -> None:
        self._source, self.is_bfloat16 = source, False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        self.is_bfloat16 = _native.disguise_bfloat16(capsule)
        return capsule


def _from_dlpack(source: Any, name: str) -> HostArray:
    device_type, _ = source.__dlpack_device__()
    if device_type not in _HOST_DEVICES:
        raise ValueError(f"{name} is on another library's device, {device_type!r}: move it to the CPU first")
    exporter = _Exporter(source)
    array = np.from_dlpack(exporter)
    return array.view(BARE_BFLOAT16) if exporter.is_bfloat16 else array


def as_host_array(source: Any, name: str) -> HostArray:
    """In the same memory, unless its bytes are swapped or its strides are not whole elements."""
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array: use its `filled()`, or its `data` with `where=~mask`")
    is_foreign = hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray)
    array = _from_dlpack(source, name) if is_foreign else np.asarray(source)
    try:
        name_of(array.dtype)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        return array.astype(array.dtype.newbyteorder("="))
    return array


def span_of(array: HostArray) -> Span:
    """From its lowest byte to its highest."""
    start, end = byte_bounds(array)
    return Span(start, end - start if array.size else 0, array)


def view_of(array: HostArray, span: Span) -> View:
    """Where its elements are in its span."""
    if array.flags.c_contiguous:
        return View(name_of(array.dtype), array.shape)
    strides = tuple(stride // array.itemsize for stride in array.strides)
    offset = (array.ctypes.data - span.address) // array.itemsize
    return View(name_of(array.dtype), array.shape, strides, offset)
