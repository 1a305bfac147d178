"""Whole ONNX models."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from . import _native
from ._array import Array, DeviceArray, HostArrayLike, as_array, on_host
from ._descriptor import Span
from ._device import context_of
from ._place import Place
from ._types import HostArray, dtype_of, name_of


@dataclass(frozen=True)
class Port:
    """An input or an output, as the model declares it."""

    name: str
    dtype: str | None
    """Such as "float32", if the model states it."""
    shape: tuple[int | None, ...] | None
    """With None for an open extent, if the model states the rank."""
    has_default: bool
    """Whether it is an input that may be left out."""


def _port_of(port: "_native.Port") -> Port:
    shape = None if port["shape"] is None else tuple(port["shape"])
    return Port(port["name"], port["dtype"], shape, port["has_default"])


def _typed(numbers: Any, declared: str, label: str) -> HostArray:
    """Python's own numbers have no type. A float type rounds them, but any other must hold them exactly."""
    dtype = dtype_of(declared)
    if dtype.kind not in "iub":
        array = np.asarray(numbers)
        return array.astype(dtype) if dtype.kind == "f" and array.dtype.kind in "fiub" else array
    exact = np.array(numbers, object)
    with suppress(OverflowError, TypeError, ValueError):
        if np.array_equal(typed := exact.astype(dtype), exact):
            return typed
    raise ValueError(f"{label} has values that the model's {declared} cannot hold")


@dataclass
class Input:
    name: str
    dtype: str
    shape: tuple[int, ...]
    memory: _native.Buffer | Span
    values: bytes | None
    """If they decide shapes."""


class Model:
    """An ONNX model, with its weights on a device. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        device: str = "auto",
        *,
        precision: Literal["full", "half"] = "full",
    ) -> None:
        """`device` is "cpu", "vulkan", "vulkan:N" or "auto": a GPU, else the CPU.

        `precision="half"` lets float32 products round their factors to float16, where that is faster.
        """
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            path, contents = None, bytes(path_or_bytes)
        elif isinstance(path_or_bytes, str | os.PathLike):
            path = Path(path_or_bytes)
            contents = path.read_bytes()
        else:
            raise TypeError(
                f"a model is given as a path or as bytes, and not as a {type(path_or_bytes).__name__}"
            )
        self._context = context_of(device)
        self._model = _native.Model(self._context, contents, path, precision)
        self._ports = {port["name"]: port for port in self._model.inputs()}
        self._outputs = tuple(map(_port_of, self._model.outputs()))

    @property
    def device(self) -> str:
        """The one that was taken, such as "vulkan:0"."""
        return self._context.selector

    @property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(map(_port_of, self._ports.values()))

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    def _accept(self, name: str, source: HostArrayLike | DeviceArray) -> Array:
        """Dense, and of the declared type."""
        if name not in self._ports:
            raise ValueError(f"the model has no input {name!r}: its inputs are {', '.join(self._ports)}")
        label, declared = f"the input `{name}`", self._ports[name]["dtype"]
        if declared is not None and isinstance(source, int | float | list | tuple):
            source = _typed(source, declared, label)
        array = as_array(source, label)
        if declared not in (None, name_of(array.dtype)):
            raise TypeError(f"{label} is {name_of(array.dtype)}, but the model takes {declared}")
        return array if isinstance(array, DeviceArray) else np.asarray(array, order="C")

    @overload
    def run(
        self, inputs: Mapping[str, HostArrayLike | DeviceArray], *, keep_on_device: Literal[False] = False
    ) -> dict[str, HostArray]: ...

    @overload
    def run(
        self, inputs: Mapping[str, HostArrayLike | DeviceArray], *, keep_on_device: Literal[True]
    ) -> dict[str, DeviceArray]: ...

    def run(
        self, inputs: Mapping[str, HostArrayLike | DeviceArray], *, keep_on_device: bool = False
    ) -> Mapping[str, Array]:
        """Each output by its name, as a NumPy array or with `keep_on_device` as a `DeviceArray`."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"give the inputs as a dict with the keys {', '.join(self._ports)}")
        place, lent = Place(self._context, keeps_results=keep_on_device), []
        arrays = {name: self._accept(name, source) for name, source in inputs.items()}
        for name, array in arrays.items():
            view, memory = place.lend(array, f"the input `{name}`")
            values = on_host(array).tobytes() if self._ports[name]["decides_shapes"] else None
            lent.append(Input(name, view.dtype, array.shape, memory, values))
        prepared = self._model.prepare(lent)
        # Whoever gives the bfloat16 of `ml_dtypes` gets it back.
        given = {name_of(array.dtype): array.dtype for array in arrays.values()}
        results = [
            place.empty(given.get(dtype, dtype_of(dtype)), shape) for dtype, shape in prepared.outputs()
        ]
        prepared.run([one.memory for one in lent], [memory for _, memory in results])
        return {
            port.name: place.hand_over(array) for port, (array, _) in zip(self._outputs, results, strict=True)
        }
