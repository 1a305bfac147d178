"""A reduction in pieces, through partial states."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from . import _native
from ._array import on_host
from ._descriptor import Descriptor, View
from ._device import context_of
from ._host import as_host_array, span_of
from ._operation import converted, run
from ._place import Place
from ._recipes import Recipe
from ._types import DType, HostArray, name_of


@dataclass(frozen=True)
class States:
    """What is known of some results after a stretch of their elements."""

    shape: tuple[int, ...]
    """That of the results, with 1 for each reduced axis."""
    count: int
    """The elements of each that have been seen."""
    words: HostArray | None
    """None before any."""


@dataclass(frozen=True)
class Reduction:
    recipe: Recipe
    axes: tuple[int, ...]

    def _descriptor(self) -> Descriptor:
        return Descriptor(self.recipe.operator, self.axes, keep_dims=True, p=self.recipe.p)

    def _whole_shape(self, states: States) -> tuple[int, ...]:
        """That of an array with as many elements. Their spread over the reduced axes is of no account."""
        return tuple(
            states.count if (axis,) == self.axes[:1] else extent for axis, extent in enumerate(states.shape)
        )

    def _whole(self, states: States) -> Descriptor:
        views = {slot: View(name_of(dtype)) for slot, dtype in self.recipe.writes.items()}
        views["Input"] = View(name_of(self.recipe.reads), self._whole_shape(states))
        return replace(self._descriptor(), views=views)

    def start(self, piece: object, device: str) -> States:
        array = as_host_array(piece, "a chunk")
        shape = tuple(1 if axis in self.axes else extent for axis, extent in enumerate(array.shape))
        count = math.prod(array.shape[axis] for axis in self.axes)
        if count == 0:
            return States(shape, 0, None)
        inputs = {"Input": converted(array, self.recipe.reads)}
        place = Place(context_of(device), keeps_results=False)
        (words,) = run(place, replace(self._descriptor(), partial=True), inputs, self.recipe.writes)
        return States(shape, count, on_host(words))

    def merge(self, pieces: Iterable[States]) -> States:
        """The pieces are in the order of their elements. None is changed: a task may be run again."""
        merged, *rest = pieces
        for piece in rest:
            if merged.words is None:
                merged = piece
            elif piece.words is not None:
                words, offset = merged.words.copy(), merged.count
                merged = States(merged.shape, offset + piece.count, words)
                _native.merge_states(self._whole(merged), span_of(words), span_of(piece.words), offset)
        return merged

    def _written(self, states: States) -> list[HostArray]:
        if states.words is None:
            nothing = {"Input": np.empty(self._whole_shape(states), self.recipe.reads)}
            place = Place(context_of("cpu"), keeps_results=False)
            descriptor = replace(self._descriptor(), partial=self.recipe.is_partial)
            return list(map(on_host, run(place, descriptor, nothing, self.recipe.writes)))
        if self.recipe.is_partial:
            return [states.words]
        written = {slot: np.empty(states.shape, dtype) for slot, dtype in self.recipe.writes.items()}
        spans = {slot: span_of(array) for slot, array in written.items()}
        _native.finish_states(self._whole(states), span_of(states.words), spans)
        return list(written.values())

    def finish(self, states: States) -> HostArray:
        """With 1 for each reduced axis."""
        written = self._written(states)
        return written[0] if self.recipe.finish is None else self.recipe.finish(written).reshape(states.shape)

    def result_type(self, rank: int) -> DType:
        """Of an array with so many axes."""
        return self.finish(self.start(np.zeros((1,) * rank, self.recipe.reads), "cpu")).dtype
