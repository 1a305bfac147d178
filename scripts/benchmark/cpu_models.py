"""Whole models on the CPU back end beside ONNX Runtime's CPU provider, on all cores, as JSON for report.py.

It needs PyTorch, torchvision, transformers, ONNX Runtime and the wheel `vkreduce`.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime as ort
import vkreduce
from networks import Size, example, export, label, path
from turns import microseconds, session_options

DTYPE = "float32"
RUNS: list[tuple[str, Size]] = [
    ("minilm", (1, 32)),
    ("minilm", (32, 128)),
    ("resnet50", (1,)),
    ("resnet50", (32,)),
]
# Of the largest value. A deep random network makes much of a rounding.
TOLERANCE = 1e-3


def measure(folder: Path, name: str, size: Size) -> dict[str, float]:
    file, inputs = path(folder, name, size, DTYPE), {"x": example(name, size, DTYPE)}
    if not file.exists():
        export(folder, name, size, DTYPE)
    ours = vkreduce.Model(file, device="cpu")
    peer = ort.InferenceSession(file, session_options(len(os.sched_getaffinity(0))), ["CPUExecutionProvider"])
    expected = peer.run(None, inputs)[0]
    np.testing.assert_allclose(ours.run(inputs)["y"], expected, 0, TOLERANCE * np.abs(expected).max())
    return microseconds({"vkreduce": lambda: ours.run(inputs), "onnxruntime": lambda: peer.run(None, inputs)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--folder", type=Path, help="keeps the exported models, and reuses those that it has")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.folder or Path(temporary)).mkdir(parents=True, exist_ok=True)
        rows = {label(name, size, DTYPE): measure(folder, name, size) for name, size in RUNS}
    arguments.output.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
