"""NumPy's reductions.

Each runs where its array is, or on `device`. `where` broadcasts to the array, and what it leaves out never
reaches a result. The names here hide Python's own `sum`, `max` and so on.
"""

from typing import TypeAlias

from numpy.typing import DTypeLike

from . import _recipes
from ._array import Array, DeviceArray, HostArrayLike, as_array, on_host
from ._descriptor import Descriptor
from ._operation import (
    Axis,
    as_numpy_gives,
    axes_of,
    converted,
    keeps_axes,
    mask_of,
    one_axis,
    requested_type,
    run,
)
from ._place import Place, placed
from ._recipes import Recipe
from ._types import HostArray, widened

Where: TypeAlias = HostArrayLike | DeviceArray


def _reduce(
    recipe: Recipe,
    array: Array,
    axis: Axis,
    keepdims: bool,
    out: HostArray | None,
    where: Where,
    device: str | None,
) -> Array:
    inputs = {"Input": converted(array, recipe.reads), **mask_of(where)}
    place, axes, keepdims = Place.of(inputs.values(), device), axes_of(axis, array.ndim), keeps_axes(keepdims)
    descriptor = Descriptor(recipe.operator, axes, keep_dims=keepdims, partial=recipe.is_partial, p=recipe.p)
    written = run(place, descriptor, inputs, recipe.writes)
    result = written[0]
    if recipe.finish is not None:
        shape = [1 if axis in axes else extent for axis, extent in enumerate(array.shape)]
        result = recipe.finish([widened(on_host(one)) for one in written]).reshape(shape)
        result = result if keepdims else result.squeeze(axes)
    return as_numpy_gives(place.hand_over(result), out)


@placed
def sum(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The sum. That of integers or bool has 64 bits."""
    array = as_array(x, "the array")
    return _reduce(
        _recipes.accumulating("Sum", array.dtype, requested_type(dtype, out)),
        array,
        axis,
        keepdims,
        out,
        where,
        device,
    )


@placed
def prod(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The product. That of integers or bool has 64 bits."""
    array = as_array(x, "the array")
    return _reduce(
        _recipes.accumulating("Prod", array.dtype, requested_type(dtype, out)),
        array,
        axis,
        keepdims,
        out,
        where,
        device,
    )


@placed
def mean(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The mean. That of integers or bool is float64."""
    array = as_array(x, "the array")
    return _reduce(
        _recipes.mean(array.dtype, requested_type(dtype, out)), array, axis, keepdims, out, where, device
    )


@placed
def var(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The variance, with the divisor `count - ddof`."""
    array = as_array(x, "the array")
    return _reduce(
        _recipes.spread(array.dtype, requested_type(dtype, out), ddof, is_squared=True),
        array,
        axis,
        keepdims,
        out,
        where,
        device,
    )


@placed
def std(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The square root of `var`."""
    array = as_array(x, "the array")
    return _reduce(
        _recipes.spread(array.dtype, requested_type(dtype, out), ddof, is_squared=False),
        array,
        axis,
        keepdims,
        out,
        where,
        device,
    )


@placed
def max(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The greatest element. That of none is the type's least value."""
    array = as_array(x, "the array")
    return _reduce(_recipes.extreme("Max", array.dtype), array, axis, keepdims, out, where, device)


@placed
def min(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """The least element. That of none is the type's greatest value."""
    array = as_array(x, "the array")
    return _reduce(_recipes.extreme("Min", array.dtype), array, axis, keepdims, out, where, device)


@placed
def argmax(
    x: HostArrayLike | DeviceArray,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    device: str | None = None,
) -> Array:
    """The index of the first NaN, or else of the first greatest element."""
    array = as_array(x, "the array")
    return _reduce(_recipes.index("ArgMax", array.dtype), array, one_axis(axis), keepdims, out, True, device)


@placed
def argmin(
    x: HostArrayLike | DeviceArray,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    device: str | None = None,
) -> Array:
    """The index of the first NaN, or else of the first least element."""
    array = as_array(x, "the array")
    return _reduce(_recipes.index("ArgMin", array.dtype), array, one_axis(axis), keepdims, out, True, device)


@placed
def any(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """Whether any element is true."""
    array = as_array(x, "the array")
    return _reduce(_recipes.logical("Or"), array, axis, keepdims, out, where, device)


@placed
def all(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """Whether all elements are true."""
    array = as_array(x, "the array")
    return _reduce(_recipes.logical("And"), array, axis, keepdims, out, where, device)


@placed
def logsumexp(
    x: HostArrayLike | DeviceArray,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    out: HostArray | None = None,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """log(sum(exp(x))), which does not overflow on the way."""
    array = as_array(x, "the array")
    return _reduce(_recipes.logsumexp(array.dtype), array, axis, keepdims, out, where, device)


@placed
def norm(
    x: HostArrayLike | DeviceArray,
    ord: float | str | None = None,
    axis: Axis = None,
    keepdims: bool = False,
    *,
    where: Where = True,
    device: str | None = None,
) -> Array:
    """As `numpy.linalg.norm`: the Euclidean norm over any axes, or that of an order above 0 along one."""
    array = as_array(x, "the array")
    recipe = _recipes.norm(array.dtype, ord, len(axes_of(axis, array.ndim)))
    return _reduce(recipe, array, axis, keepdims, None, where, device)
