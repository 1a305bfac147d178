"""ONNX models, reductions, softmax and normalisations on any GPU through Vulkan, or on the CPU."""

from ._array import DeviceArray, to_device
from ._device import Device, devices
from ._model import Model, Port
from ._native import VERSION as _VERSION
from ._normalizations import group_norm, instance_norm, layer_norm, log_softmax, normalize, rms_norm, softmax
from ._reductions import all, any, argmax, argmin, logsumexp, max, mean, min, norm, prod, std, sum, var
from ._selections import cumprod, cumsum, histogram, topk

__version__ = _VERSION

__all__ = [
    "Device",
    "DeviceArray",
    "Model",
    "Port",
    "all",
    "any",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "devices",
    "group_norm",
    "histogram",
    "instance_norm",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "min",
    "norm",
    "normalize",
    "prod",
    "rms_norm",
    "softmax",
    "std",
    "sum",
    "to_device",
    "topk",
    "var",
]
