"""Measures the CPU back end beside ONNX Runtime's CPU provider and NumPy, and writes JSON for report.py.

It needs the provider's wheel. Both providers run in this process, on the same arrays.
"""

import argparse
import json
import os
from collections.abc import Callable
from importlib.metadata import version
from itertools import cycle
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_vkreduce as provider
from models import has_model, model, random_input
from turns import microseconds, session_options
from workloads import EPSILON, Workload, add_arguments, bench, read


def bound(session: ort.InferenceSession, inputs: list[Any], output: Any) -> Callable[[], object]:
    """A run that allocates nothing, on the next of the inputs."""
    bindings = [session.io_binding() for _ in inputs]
    for binding, x in zip(bindings, inputs, strict=True):
        binding.bind_cpu_input("x", x)
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(output))
    rotation = cycle(bindings)
    return lambda: session.run_with_iobinding(next(rotation))


def numpy(workload: Workload, x: Any) -> Any:
    """The usual spelling of each operator, on one thread, without a normalisation's scale and bias."""
    op, axes = workload.op, workload.axes
    if op == "GroupNormalization":
        x, axes = x.reshape(x.shape[0], workload.groups, -1), (2,)
    if op in ("Softmax", "ReduceLogSumExp"):
        terms = np.exp(x - (peak := x.max(axes, keepdims=True)))
        total = terms.sum(axes, keepdims=True)
        return terms / total if op == "Softmax" else peak + np.log(total)
    if op.endswith("Normalization"):
        x = x if op == "RMSNormalization" else x - x.mean(axes, keepdims=True)
        return x / np.sqrt((x * x).mean(axes, keepdims=True) + EPSILON)
    if op == "ArgMax":
        return x.argmax(axes[0])
    if op == "ReduceL2":
        return np.sqrt((x * x).sum(axes))
    return {"ReduceSum": x.sum, "ReduceMax": x.max}.get(op, x.mean)(axes)


def measure(workload: Workload, threads: int) -> dict[str, float]:
    inputs, options = [random_input(workload) for _ in range(2)], session_options(threads)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    ours = provider.session(model(workload), "cpu", options)
    peer = ort.InferenceSession(model(workload), session_options(threads), ["CPUExecutionProvider"])
    output = peer.run(None, {"x": inputs[0]})[0].copy()
    times = microseconds(
        {"vkreduce": bound(ours, inputs, output), "onnxruntime": bound(peer, inputs, output)}
    )
    with np.errstate(all="ignore"):
        return times | microseconds({"numpy": lambda: numpy(workload, inputs[0])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    ort.set_default_logger_severity(3)
    workloads = [one for one in read(arguments) if has_model(one) and one.category != "small"]
    only = ",".join(workload.name for workload in workloads)
    # The command holds our results to float64, and names the device.
    checked = bench(arguments, "--device", "cpu", "--threads", str(arguments.threads), "--only", only)
    versions = {name: version(name) for name in ("onnxruntime", "numpy")}
    report = {"device": checked["device"], "versions": versions, "rows": []}
    for workload in workloads:
        times = measure(workload, arguments.threads)
        report["rows"].append({"name": workload.name, "us": times.pop("vkreduce"), "peers_us": times})
        arguments.output.write_text(json.dumps(report))


if __name__ == "__main__":
    main()
