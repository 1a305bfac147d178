"""Measures the provider beside ONNX Runtime's CPU and WebGPU providers, and writes JSON for report.py.

It needs the wheel installed. Post-processing graphs need a GPU; whole models come from Hugging Face.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce

POOLING = """(float[128,512,768] x, float[128,512,1] mask) => (float[128,768] y) {
    p = Mul(x, mask) t = ReduceSum<keepdims=0>(p, one) c = ReduceSum<keepdims=0>(mask, one) k = Max(c, least)
    m = Div(t, k) n = ReduceL2(m, one) d = Max(n, least) y = Div(m, d) }"""
GRAPHS = {
    "masked pooling + L2": POOLING,
    "softmax + argmax": "(float[64,151936] x) => (int64[64,1] y) { s = Softmax(x) y = ArgMax<axis=1>(s) }",
    "argmax over classes": "(float[8,21,512,512] x) => (int64[8,1,512,512] y) { y = ArgMax<axis=1>(x) }",
}
REPOSITORIES = {"MiniLM": "Xenova/all-MiniLM-L6-v2", "Kokoro": "onnx-community/Kokoro-82M-v1.0-ONNX"}
RANDOM = np.random.default_rng(0)


def in_turns(calls: dict[str, Callable[[], object]], rounds: int, runs: int) -> dict[str, float]:
    """Median microseconds. The calls take turns, so that a busy spell of the machine slows them alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            # Until the last session's threads have stopped spinning.
            sleep(0.1)
            for _ in range(runs):
                start = perf_counter()
                call()
                times[name].append(perf_counter() - start)
    return {name: median(values[1:]) * 1e6 for name, values in times.items()}


def on_gpu(serialized: bytes, feeds: dict[str, Any], like: Any) -> Callable[[], object]:
    session = vkreduce.session(serialized, "vulkan")
    device = next(one for one in ort.get_ep_devices() if one.ep_metadata.get("kind") == "gpu")
    memory, binding = device.memory_info(ort.OrtDeviceMemoryType.DEFAULT), session.io_binding()

    def allocate(array: Any) -> Any:
        return ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype, memory_info=memory)

    for name, array in feeds.items():
        ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(array)], [there := allocate(array)])
        binding.bind_ortvalue_input(name, there)
    binding.bind_ortvalue_output("y", allocate(like))
    np.testing.assert_allclose(session.run(None, feeds)[0], like, rtol=1e-3, atol=1e-6)
    return lambda: session.run_with_iobinding(binding)


def post_processing(text: str) -> dict[str, float]:
    constants = "{ one = Constant<value_ints=[1]>() least = Constant<value_float=1e-9>()"
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> g {text.replace("{", constants)}'
    )
    shapes = {
        one.name: [dim.dim_value for dim in one.type.tensor_type.shape.dim] for one in model.graph.input
    }
    feeds = {name: 4 * RANDOM.random(shape, np.float32) ** 64 for name, shape in shapes.items()}
    serialized = model.SerializeToString()
    cpu = ort.InferenceSession(serialized, providers=["CPUExecutionProvider"])
    times = in_turns({"cpu_provider": lambda: cpu.run(None, feeds)}, 1, 5)
    times |= in_turns({"vulkan": on_gpu(serialized, feeds, cpu.run(None, feeds)[0])}, 1, 1000)
    if find_spec("onnxruntime_ep_webgpu"):
        import webgpu

        times["webgpu"] = webgpu.microseconds(serialized, feeds)
    return times


def whole(name: str, path: str, devices: list[str]) -> dict[str, float]:
    if name == "Kokoro":
        style, speed = RANDOM.normal(0, 0.1, (1, 256)).astype(np.float32), np.ones(1, np.float32)
        feeds = {"input_ids": RANDOM.integers(16, 100, (1, 20)), "style": style, "speed": speed}
    else:
        tokens = RANDOM.integers(1000, 30000, (4, 128))
        feeds = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": 0 * tokens}
    sessions = {device: vkreduce.session(path, device) for device in devices}
    sessions["cpu_provider"] = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    calls = {key: partial(session.run, None, feeds) for key, session in sessions.items()}
    return in_turns(dict(calls), 15, 1 if name == "Kokoro" else 7)


def downloaded(name: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(REPOSITORIES[name], "onnx/model.onnx"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("models", nargs="*", default=list(REPOSITORIES), help="MiniLM, Kokoro, or NAME=FILE")
    arguments = parser.parse_args()
    ort.set_default_logger_severity(3)
    ort.register_execution_provider_library(vkreduce.get_ep_name(), vkreduce.get_library_path())
    ours = {one.ep_metadata.get("kind"): one.ep_metadata.get("name") for one in ort.get_ep_devices()}
    report = {"cpu": ours["cpu"], "gpu": ours.get("gpu"), "onnxruntime": ort.__version__, "rows": {}}
    for name, text in GRAPHS.items() if "gpu" in ours else ():
        report["rows"][name] = post_processing(text)
    for name, _, path in (model.partition("=") for model in arguments.models):
        report["rows"][name] = whole(name, path or downloaded(name), ["cpu", "vulkan"][: 1 + ("gpu" in ours)])
    arguments.output.write_text(json.dumps(report))


if __name__ == "__main__":
    main()
