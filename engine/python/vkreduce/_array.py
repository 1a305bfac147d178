"""Arrays that stay on a device."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._device import context_of
from ._host import as_host_array, span_of
from ._types import DType, HostArray, name_of, widened


class DeviceArray:
    """A dense array in a device's memory, which never changes. `to_device` makes one."""

    __slots__ = ("_buffer", "_context", "_dtype", "_shape")

    def __init__(
        self, context: _native.Context, buffer: _native.Buffer, dtype: DType, shape: tuple[int, ...]
    ) -> None:
        self._context, self._buffer, self._dtype, self._shape = context, buffer, dtype, shape

    @property
    def device(self) -> str:
        return self._context.selector

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def reshape(self, *shape: int | Sequence[int]) -> "DeviceArray":
        """The same elements in another shape. One extent may be -1."""
        # An array of no memory, for NumPy's rules and its errors.
        stand_in: Any = np.broadcast_to(np.False_, self._shape)
        return DeviceArray(self._context, self._buffer, self._dtype, stand_in.reshape(*shape).shape)

    def numpy(self) -> HostArray:
        """A copy on the host."""
        return widened(download(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError(f"an array on {self.device} cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError(f"an array on {self.device} cannot be compared: take its `numpy()`")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"an array on {self.device} cannot be pickled: take its `numpy()`")

    def __repr__(self) -> str:
        return f"DeviceArray({name_of(self._dtype)}, shape={self._shape}, device={self.device!r})"


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


HostArrayLike: TypeAlias = ArrayLike | SupportsDLPack
Array: TypeAlias = HostArray | DeviceArray


def as_array(source: HostArrayLike | DeviceArray, name: str) -> Array:
    """`name` is what messages call it."""
    return source if isinstance(source, DeviceArray) else as_host_array(source, name)


def download(array: DeviceArray) -> HostArray:
    copy = np.empty(array.shape, array.dtype)
    array._buffer.download(span_of(copy))
    return copy


def on_host(array: Array) -> HostArray:
    return download(array) if isinstance(array, DeviceArray) else array


def to_device(x: HostArrayLike | DeviceArray, device: str = "auto") -> DeviceArray:
    """A copy on "cpu", "vulkan", "vulkan:N" or "auto": a GPU, else the CPU.

    An array that is there already is not copied.
    """
    context, array = context_of(device), as_array(x, "the array")
    if isinstance(array, DeviceArray) and array._context is context:
        return array
    dense = np.asarray(on_host(array), order="C")
    return DeviceArray(context, context.upload(span_of(dense)), dense.dtype, dense.shape)
