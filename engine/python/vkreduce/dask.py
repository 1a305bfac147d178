"""Reductions of Dask arrays. Each chunk is reduced on its worker's device, and only partial states travel.

Without `device`, a worker takes the one that its Dask configuration has as `vkreduce.device`, or else "auto".
The names here hide Python's own `sum`, `max` and so on.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

try:
    import dask.array as da
    from dask import config
    from dask.core import flatten
except ImportError as error:
    raise ImportError("vkreduce.dask needs Dask: pip install 'vkreduce[dask]'") from error

from . import _recipes
from ._operation import Axis, axes_of, keeps_axes, one_axis
from ._recipes import Recipe
from ._states import Reduction
from ._types import DType, name_of

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "logsumexp",
    "max",
    "mean",
    "min",
    "norm",
    "prod",
    "std",
    "sum",
    "var",
]


# Dask calls each of these three once with no data, and `computing_meta`, to learn the type of its results.
def _start(
    reduction: Reduction, device: str | None, chunk: Any, computing_meta: bool = False, **_: Any
) -> Any:
    return (
        chunk if computing_meta else reduction.start(chunk, device or config.get("vkreduce.device", "auto"))
    )


def _merge(reduction: Reduction, pieces: Any, computing_meta: bool = False, **_: Any) -> Any:
    return pieces if computing_meta else reduction.merge(flatten([pieces]))


def _finish(reduction: Reduction, pieces: Any, keepdims: bool, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return pieces
    results = reduction.finish(reduction.merge(flatten([pieces])))
    return results if keepdims else results.squeeze(reduction.axes)[()]


def _type_of(x: da.Array) -> DType:
    if not isinstance(x, da.Array):
        raise TypeError(f"vkreduce.dask takes a Dask array, and not a {type(x).__name__}")
    dtype: DType = x.dtype.newbyteorder("=")
    name_of(dtype)
    return dtype


def _reduce(recipe: Recipe, x: da.Array, axis: Axis, keepdims: bool, device: str | None) -> da.Array:
    _type_of(x)
    reduction = Reduction(recipe, axes_of(axis, x.ndim))
    dtype, keepdims = reduction.result_type(x.ndim), keeps_axes(keepdims)
    return da.reduction(
        x,
        chunk=partial(_start, reduction, device),
        combine=partial(_merge, reduction),
        aggregate=partial(_finish, reduction),
        axis=reduction.axes,
        keepdims=keepdims,
        dtype=dtype,
        name=f"vkreduce-{recipe.operator}",
        concatenate=False,
        meta=np.empty((0,) * (x.ndim if keepdims else x.ndim - len(reduction.axes)), dtype),
    )


def _find(recipe: Recipe, x: da.Array, axis: int | None, keepdims: bool, device: str | None) -> da.Array:
    if one_axis(axis) is not None or x.ndim == 1:
        return _reduce(recipe, x, axis, keepdims, device)
    if np.isnan(x.size):
        raise ValueError(
            "an index into the whole array needs the sizes of its chunks: call `compute_chunk_sizes()`"
        )
    # An index counts through the whole array, so each chunk must be one stretch of it.
    return _reduce(recipe, x.ravel(), 0, True, device).reshape((1,) * x.ndim if keepdims else ())


def sum(
    x: da.Array,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.sum`."""
    return _reduce(_recipes.accumulating("Sum", _type_of(x), dtype), x, axis, keepdims, device)


def prod(
    x: da.Array,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.prod`."""
    return _reduce(_recipes.accumulating("Prod", _type_of(x), dtype), x, axis, keepdims, device)


def mean(
    x: da.Array,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.mean`."""
    return _reduce(_recipes.mean(_type_of(x), dtype), x, axis, keepdims, device)


def var(
    x: da.Array,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.var`."""
    return _reduce(_recipes.spread(_type_of(x), dtype, ddof, is_squared=True), x, axis, keepdims, device)


def std(
    x: da.Array,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.std`."""
    return _reduce(_recipes.spread(_type_of(x), dtype, ddof, is_squared=False), x, axis, keepdims, device)


def max(x: da.Array, axis: Axis = None, keepdims: bool = False, *, device: str | None = None) -> da.Array:
    """As `vkreduce.max`."""
    return _reduce(_recipes.extreme("Max", _type_of(x)), x, axis, keepdims, device)


def min(x: da.Array, axis: Axis = None, keepdims: bool = False, *, device: str | None = None) -> da.Array:
    """As `vkreduce.min`."""
    return _reduce(_recipes.extreme("Min", _type_of(x)), x, axis, keepdims, device)


def argmax(
    x: da.Array, axis: int | None = None, keepdims: bool = False, *, device: str | None = None
) -> da.Array:
    """As `vkreduce.argmax`."""
    return _find(_recipes.index("ArgMax", _type_of(x)), x, axis, keepdims, device)


def argmin(
    x: da.Array, axis: int | None = None, keepdims: bool = False, *, device: str | None = None
) -> da.Array:
    """As `vkreduce.argmin`."""
    return _find(_recipes.index("ArgMin", _type_of(x)), x, axis, keepdims, device)


def any(x: da.Array, axis: Axis = None, keepdims: bool = False, *, device: str | None = None) -> da.Array:
    """As `vkreduce.any`."""
    return _reduce(_recipes.logical("Or"), x, axis, keepdims, device)


def all(x: da.Array, axis: Axis = None, keepdims: bool = False, *, device: str | None = None) -> da.Array:
    """As `vkreduce.all`."""
    return _reduce(_recipes.logical("And"), x, axis, keepdims, device)


def logsumexp(
    x: da.Array, axis: Axis = None, keepdims: bool = False, *, device: str | None = None
) -> da.Array:
    """As `vkreduce.logsumexp`."""
    return _reduce(_recipes.logsumexp(_type_of(x)), x, axis, keepdims, device)


def norm(
    x: da.Array,
    ord: float | str | None = None,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    device: str | None = None,
) -> da.Array:
    """As `vkreduce.norm`."""
    return _reduce(_recipes.norm(_type_of(x), ord, len(axes_of(axis, x.ndim))), x, axis, keepdims, device)
