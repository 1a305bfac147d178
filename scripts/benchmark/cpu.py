"""Measures the CPU back end beside ONNX Runtime's CPU provider and NumPy, and writes JSON for report.py."""

import argparse
import json
import os
from collections.abc import Callable
from importlib.metadata import version
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import onnxruntime as ort
from models import has_model, model, random_input
from workloads import EPSILON, REPEATS, Workload, add_arguments, bench, read

# A peer's runs of one workload are cut short to take about this long.
SECONDS = 0.4


def microseconds(calls: list[Callable[[], object]], warm_up: bool) -> float:
    times: list[float] = []
    if warm_up:
        calls[0]()
    while len(times) < REPEATS and sum(times) < SECONDS:
        start = perf_counter()
        calls[(len(times) + 1) % len(calls)]()
        times.append(perf_counter() - start)
    return median(times) * 1e6


def onnx_runtime(workload: Workload, inputs: list[Any], threads: int) -> float:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model(workload), options, providers=["CPUExecutionProvider"])
    # The output is allocated once, as ours is.
    output = ort.OrtValue.ortvalue_from_numpy(session.run(None, {"x": inputs[0]})[0])

    def call(x: Any) -> Callable[[], object]:
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_ortvalue_output("y", output)
        return lambda: session.run_with_iobinding(binding)

    return microseconds([call(x) for x in inputs], warm_up=False)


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


def peers(workload: Workload, threads: int) -> dict[str, float]:
    inputs = [random_input(workload) for _ in range(2)]
    with np.errstate(all="ignore"):
        plain = microseconds([lambda: numpy(workload, inputs[0])], warm_up=False)
    return {"onnxruntime": onnx_runtime(workload, inputs, threads), "numpy": plain}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    ort.set_default_logger_severity(3)
    workloads = [one for one in read(arguments) if has_model(one) and one.category != "small"]
    only = ",".join(workload.name for workload in workloads)
    report = bench(arguments, "--device", "cpu", "--threads", str(arguments.threads), "--only", only)
    report["versions"] = {name: version(name) for name in ("onnxruntime", "numpy")}
    for row, workload in zip(report["rows"], workloads, strict=True):
        row["peers_us"] = peers(workload, arguments.threads)
        arguments.output.write_text(json.dumps(report))


if __name__ == "__main__":
    main()
