"""ONNX Runtime's WebGPU provider, with its input on the device.

It has no timestamps, and only a readback waits for it. So a time is the host's, for several runs and one
readback, less that of one run and one readback.
"""

from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_webgpu
from models import has_model, model, random_input
from workloads import CALLS, Workload

# The runs of one workload are cut short to take about this long.
SECONDS = 0.3


@cache
def device() -> Any:
    ort.set_default_logger_severity(4)
    ort.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    return next(one for one in ort.get_ep_devices() if one.ep_name == onnxruntime_ep_webgpu.get_ep_name())


def session(serialized: bytes) -> Any:
    options = ort.SessionOptions()
    options.add_provider_for_devices([device()], {})
    return ort.InferenceSession(serialized, options, enable_fallback=0)


@cache
def fence() -> Any:
    """A tiny model, whose readback waits for all that was queued before it."""
    return session(model(Workload("fence", "ReduceSum", "float32", (4,), (0,), 0)))


def on_device(array: Any) -> Any:
    """The array as the output of a model, which is the one way onto this provider's device."""
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    x, y = (onnx.helper.make_tensor_value_info(name, kind, array.shape) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["x"], ["y"])], "upload", [x], [y])
    opsets = [onnx.helper.make_opsetid("", 18)]
    upload = session(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())
    binding = upload.io_binding()
    binding.bind_cpu_input("x", array)
    binding.bind_output("y", "webgpu")
    upload.run_with_iobinding(binding)
    return upload, binding, binding.get_outputs()[0]


def measure(workload: Workload) -> float | None:
    """None for what the provider has no kernel for."""
    if not has_model(workload) or workload.op == "GroupNormalization":
        return None
    return microseconds(model(workload), {"x": random_input(workload)})


def microseconds(serialized: bytes, feeds: dict[str, Any]) -> float:
    """The inputs start on the device, and the output "y" stays there."""
    runner = session(serialized)
    binding = runner.io_binding()
    uploads = {name: on_device(array) for name, array in feeds.items()}
    for name, (*_keep_alive, value) in uploads.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y", "webgpu")

    def seconds(runs: int) -> float:
        start = perf_counter()
        for _ in range(runs):
            runner.run_with_iobinding(binding)
        fence().run(None, {"x": np.zeros(4, np.float32)})
        return perf_counter() - start

    if (first := seconds(1)) > 5 * SECONDS:
        return first * 1e6
    one = seconds(1)
    if one > SECONDS:
        return one * 1e6
    runs = max(1, min(5 * CALLS, int(SECONDS / one)))
    return (min(seconds(runs + 1) for _ in range(2)) - min(one, seconds(1), seconds(1))) / runs * 1e6
