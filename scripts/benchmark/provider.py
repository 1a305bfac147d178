"""Whole models from host memory to host memory, on our provider and its peers, as JSON for report.py.

It needs a GPU, PyTorch with CUDA, torchvision, transformers, our wheel and onnxruntime-ep-webgpu.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
from networks import OTHER_SIZES, SIZES, Size, example, export, label, network, path

Run = tuple[str, Size, str]
Figures = dict[str, float]

# A first result is timed in a new process, with the driver's own cache of shaders turned off. The second
# of ours finds the pipelines that the first has saved.
TIMED_FROM_THE_START = ["webgpu", "vkreduce", "vkreduce_cached"]
TIMED_ONLY_WARM = ["webgpu_captured", "vkreduce_no_features", "torch"]


def milliseconds(call: Callable[[], object]) -> float:
    """The median of up to 30 runs, after 0.3 s in which the GPU reaches its full clock."""
    times: list[float] = []
    warm = perf_counter() + 0.3
    while len(times) < 3 or len(times) < 30 and perf_counter() < warm + 0.7:
        start = perf_counter()
        call()
        if start > warm:
            times.append(perf_counter() - start)
    return median(times) * 1e3


def on_cuda(name: str, size: Size, dtype: str) -> Figures:
    import torch

    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    model = network(name, dtype, "sdpa").cuda().to(memory_format=torch.channels_last)
    host = torch.from_numpy(example(name, size, dtype))
    with torch.no_grad():
        eager, x = milliseconds(lambda: model(host.cuda()).cpu()), host.cuda()
        try:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                y = model(x)
        except RuntimeError:  # A model that waits for the device cannot be captured.
            return {"torch_eager": eager}
        replayed = milliseconds(lambda: (x.copy_(host), graph.replay(), y.cpu()))
    return {"torch_eager": eager, "torch_graph": replayed}


def session_on(provider: str, file: Path) -> Any:
    import onnxruntime as ort

    ort.set_default_logger_severity(4)
    if provider.startswith("vkreduce"):
        import onnxruntime_ep_vkreduce as vkreduce

        return vkreduce.session(file, "vulkan")
    options = ort.SessionOptions()
    if provider != "cpu":
        import onnxruntime_ep_webgpu as webgpu

        if all(one.ep_name != webgpu.get_ep_name() for one in ort.get_ep_devices()):
            ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
        device = next(one for one in ort.get_ep_devices() if one.ep_name == webgpu.get_ep_name())
        captures = {"enableGraphCapture": "1"} if provider == "webgpu_captured" else {}
        options.add_provider_for_devices([device], captures)
    return ort.InferenceSession(file, options, enable_fallback=0)


def captured(session: Any, x: Any, dtype: str) -> Callable[[], Any]:
    """A captured graph needs its tensors bound on the device."""
    binding, shape = session.io_binding(), session.get_outputs()[0].shape
    there = session.create_ortvalue_from_shape_and_type(x.shape, x.dtype.type, "webgpu")
    result = session.create_ortvalue_from_shape_and_type(shape, np.dtype(dtype).type, "webgpu")
    binding.bind_ortvalue_input("x", there)
    binding.bind_ortvalue_output("y", result)

    def run() -> Any:
        there.update_inplace(x)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    return run


def export_with_result(folder: Path, name: str, size: Size, dtype: str) -> None:
    """The CPU provider gives the result that the others are compared with."""
    file = path(folder, name, size, dtype)
    if file.with_suffix(".npy").exists():
        return
    export(folder, name, size, dtype)
    np.save(file.with_suffix(".npy"), session_on("cpu", file).run(None, {"x": example(name, size, dtype)})[0])


def on_onnxruntime(provider: str, folder: Path, name: str, size: Size, dtype: str) -> Figures:
    import onnxruntime  # noqa: F401 (its import is no part of a first result)

    file, x = path(folder, name, size, dtype), example(name, size, dtype)
    os.environ["VKREDUCE_CACHE_DIR"] = str(cache := file.with_suffix(".cache"))
    if provider == "vkreduce" and cache.exists():
        shutil.rmtree(cache)
    start, session = perf_counter(), session_on(provider, file)
    run = captured(session, x, dtype) if "captured" in provider else lambda: session.run(None, {"x": x})[0]
    result, first = run(), (perf_counter() - start) * 1e3
    expected = np.load(file.with_suffix(".npy")).astype(np.float64)
    figures = {f"{provider}_error": float(np.abs(result - expected).max() / np.abs(expected).max())}
    if provider in TIMED_FROM_THE_START:
        figures[f"{provider}_first"] = first
    return figures if provider == "vkreduce_cached" else figures | {provider: milliseconds(run)}


def measure(peer: str, folder: Path, runs: list[Run]) -> list[Figures]:
    if peer in TIMED_FROM_THE_START:
        os.environ["__GL_SHADER_DISK_CACHE"] = "0"
    if peer == "vkreduce_no_features":
        os.environ["VKREDUCE_RESTRICT"] = "features=0"
    rows: list[Figures] = []
    for run in runs:
        try:
            rows.append(on_cuda(*run) if peer == "torch" else on_onnxruntime(peer, folder, *run))
        except (
            Exception
        ) as error:  # One model that a peer cannot run must not lose the figures of the others.
            print(f"{peer} failed on {label(*run)}: {str(error)[:200]}", file=sys.stderr)
            rows.append({})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float16"])
    parser.add_argument("--models", nargs="+", default=list(SIZES), choices=[*SIZES, *OTHER_SIZES])
    parser.add_argument("--folder", type=Path, help="keeps the exported models, and reuses those that it has")
    arguments = parser.parse_args()
    # This lists the WebGPU provider where ONNX Runtime has discovered no GPU.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    sizes = SIZES | OTHER_SIZES
    runs = [
        (name, size, dtype) for dtype in arguments.dtypes for name in arguments.models for size in sizes[name]
    ]
    rows: dict[str, Figures] = {label(*run): {} for run in runs}
    # Each task has a process of its own.
    pool = ProcessPoolExecutor(None, get_context("spawn"), max_tasks_per_child=1)
    tasks = [(peer, [run]) for peer in TIMED_FROM_THE_START for run in runs] + [
        (peer, runs) for peer in TIMED_ONLY_WARM
    ]
    with pool, tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.folder or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for exported in [pool.submit(export_with_result, folder, *run) for run in runs]:
            exported.result()
        for peer, own in tasks:
            for run, figures in zip(own, pool.submit(measure, peer, folder, own).result(), strict=True):
                rows[label(*run)] |= figures
            arguments.output.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
