"""Where a call runs, and the way of its arrays there and back."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

import numpy as np

from . import _native
from ._array import Array, DeviceArray, HostArrayLike, on_host, to_device
from ._descriptor import Span, View
from ._device import context_of
from ._host import span_of, view_of
from ._types import DType, HostArray, name_of, widened


@dataclass(frozen=True)
class Place:
    context: _native.Context
    keeps_results: bool
    """Whether they stay on the device."""

    @staticmethod
    def of(arrays: Iterable[Array], device: str | None) -> "Place":
        """`device`, or else that of the first array that is on one, or else the CPU."""
        first = next((array for array in arrays if isinstance(array, DeviceArray)), None)
        own = "cpu" if first is None else first.device
        return Place(context_of(own if device is None else device), keeps_results=first is not None)

    def lend(self, array: Array, name: str) -> tuple[View, _native.Buffer | Span]:
        """Its view and its memory there. The CPU works on the host's arrays in place."""
        if isinstance(array, DeviceArray):
            if array.device != self.context.selector:
                raise ValueError(
                    f"{name} is on {array.device}, but the work runs on {self.context.selector}: "
                    "move it with `to_device`"
                )
            if array._context is not self.context:
                raise ValueError(f"{name} was made before a fork, and works only in the parent process")
            return View(name_of(array.dtype), array.shape), array._buffer
        span = span_of(array)
        if self.context.is_cpu:
            return view_of(array, span), span
        if span.bytes > array.nbytes:
            # It has gaps, which are not worth their upload.
            return self.lend(array.copy(order="K"), name)
        return view_of(array, span), self.context.upload(span)

    def empty(self, dtype: DType, shape: Sequence[int]) -> tuple[Array, _native.Buffer | Span]:
        """An array for a result, and its memory."""
        if self.context.is_cpu and not self.keeps_results:
            array = np.empty(shape, dtype)
            return array, span_of(array)
        buffer = self.context.allocate(math.prod(shape) * dtype.itemsize)
        return DeviceArray(self.context, buffer, dtype, tuple(shape)), buffer

    def hand_over(self, result: Array) -> Array:
        """A result where the user gets it."""
        return to_device(result, self.context.selector) if self.keeps_results else widened(on_host(result))


Options = ParamSpec("Options")


class Function(Protocol[Options]):
    """A function whose result is where its array is."""

    @overload
    def __call__(self, x: DeviceArray, /, *args: Options.args, **kwargs: Options.kwargs) -> DeviceArray: ...

    @overload
    def __call__(self, x: HostArrayLike, /, *args: Options.args, **kwargs: Options.kwargs) -> HostArray: ...


def placed(function: Callable[Concatenate[Any, Options], Array]) -> Function[Options]:
    """Says so to a type checker, and changes nothing."""
    return cast(Function[Options], function)
