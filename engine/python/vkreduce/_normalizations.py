"""Softmax and the normalisations. Each runs where its array is, or on `device`."""

from typing import Any

from ._array import Array, DeviceArray, HostArrayLike, as_array
from ._descriptor import Descriptor
from ._operation import Axis, axes_of, converted, count_of, mask_of, run
from ._place import Place, placed
from ._recipes import floating
from ._types import DType, dtype_of, is_float


def _at_least_float32(array: Array) -> DType:
    return array.dtype if array.dtype.itemsize > 2 else dtype_of("float32")


def _normalize(descriptor: Descriptor, array: Array, device: str | None, **others: Any) -> Array:
    """`others` has arrays or None, by the names of their slots."""
    inputs = {"Input": converted(array, floating(array.dtype))}
    for slot, source in others.items():
        if source is not None:
            other = as_array(source, f"the {slot.lower()}")
            # Python's own numbers are float64, and would have all be computed so.
            is_plain = isinstance(source, int | float | list | tuple)
            takes_the_inputs_type = slot != "Mask" and (is_plain or not is_float(other.dtype))
            wanted = _at_least_float32(inputs["Input"]) if takes_the_inputs_type else other.dtype
            inputs[slot] = converted(other, wanted)
    place = Place.of(inputs.values(), device)
    (result,) = run(place, descriptor, inputs, {"Output": inputs["Input"].dtype})
    return place.hand_over(result)


@placed
def softmax(
    x: HostArrayLike | DeviceArray,
    axis: Axis = -1,
    *,
    scale: float | None = None,
    where: HostArrayLike | DeviceArray = True,
    device: str | None = None,
) -> Array:
    """exp(x) / sum(exp(x)), of x times `scale`. What `where` leaves out gives 0, or NaN if that is all."""
    array = as_array(x, "the array")
    descriptor = Descriptor("Softmax", axes_of(axis, array.ndim), scale=scale)
    return _normalize(descriptor, array, device, **mask_of(where))


@placed
def log_softmax(
    x: HostArrayLike | DeviceArray,
    axis: Axis = -1,
    *,
    scale: float | None = None,
    where: HostArrayLike | DeviceArray = True,
    device: str | None = None,
) -> Array:
    """The logarithm of `softmax`."""
    array = as_array(x, "the array")
    descriptor = Descriptor("LogSoftmax", axes_of(axis, array.ndim), scale=scale)
    return _normalize(descriptor, array, device, **mask_of(where))


@placed
def layer_norm(
    x: HostArrayLike | DeviceArray,
    weight: HostArrayLike | DeviceArray | None = None,
    bias: HostArrayLike | DeviceArray | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    device: str | None = None,
) -> Array:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over exactly the axes that are named."""
    array = as_array(x, "the array")
    descriptor = Descriptor("LayerNormalization", axes_of(axis, array.ndim), epsilon=eps)
    return _normalize(descriptor, array, device, Scale=weight, Bias=bias)


@placed
def rms_norm(
    x: HostArrayLike | DeviceArray,
    weight: HostArrayLike | DeviceArray | None = None,
    bias: HostArrayLike | DeviceArray | None = None,
    *,
    axis: Axis = -1,
    eps: float = 1e-5,
    device: str | None = None,
) -> Array:
    """x / sqrt(mean(x * x) + eps) * weight + bias."""
    array = as_array(x, "the array")
    descriptor = Descriptor("RMSNormalization", axes_of(axis, array.ndim), epsilon=eps)
    return _normalize(descriptor, array, device, Scale=weight, Bias=bias)


@placed
def instance_norm(
    x: HostArrayLike | DeviceArray,
    weight: HostArrayLike | DeviceArray | None = None,
    bias: HostArrayLike | DeviceArray | None = None,
    *,
    eps: float = 1e-5,
    device: str | None = None,
) -> Array:
    """`layer_norm` of each channel of [N, C, ...], with a weight and a bias of [C]."""
    array = as_array(x, "the array")
    descriptor = Descriptor("InstanceNormalization", epsilon=eps)
    return _normalize(descriptor, array, device, Scale=weight, Bias=bias)


@placed
def group_norm(
    x: HostArrayLike | DeviceArray,
    groups: int,
    weight: HostArrayLike | DeviceArray | None = None,
    bias: HostArrayLike | DeviceArray | None = None,
    *,
    eps: float = 1e-5,
    device: str | None = None,
) -> Array:
    """`layer_norm` of each group of the channels of [N, C, ...], with a weight and a bias of [C]."""
    array = as_array(x, "the array")
    descriptor = Descriptor("GroupNormalization", groups=count_of(groups, "groups"), epsilon=eps)
    return _normalize(descriptor, array, device, Scale=weight, Bias=bias)


@placed
def normalize(
    x: HostArrayLike | DeviceArray,
    axis: Axis = -1,
    *,
    p: int = 2,
    eps: float = 1e-12,
    device: str | None = None,
) -> Array:
    """x / max(norm, eps), with the norm of order 1 or 2."""
    array = as_array(x, "the array")
    return _normalize(
        Descriptor("LpNormalization", axes_of(axis, array.ndim), p=p, epsilon=eps), array, device
    )
