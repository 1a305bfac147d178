"""ONNX's own cases: those that conformance/generate.py writes, and any folders that the environment names."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import options, profiled

GENERATED = Path(__file__).parents[3] / "conformance" / "generated"


def cases(generated, variable):
    folders = [generated, *map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))]
    found = [path.parent for folder in folders for path in sorted(folder.glob("*/model.onnx"))]
    return pytest.mark.parametrize("case", found, ids=lambda case: f"{case.parent.name}/{case.name}")


def tensors(case, kind):
    paths = sorted(case.glob(f"test_data_set_0/{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def feeds(case):
    graph = onnx.load(case / "model.onnx").graph
    names = [one.name for one in graph.input if one.name not in {tensor.name for tensor in graph.initializer}]
    return dict(zip(names, tensors(case, "input"), strict=True))


def compare(case, outputs):
    stated = case / "data.json"
    tolerance = json.loads(stated.read_text()) if stated.exists() else {"rtol": 1e-3, "atol": 1e-7}
    for actual, expected in zip(outputs, tensors(case, "output"), strict=True):
        np.testing.assert_allclose(actual, expected, **tolerance, strict=True)


def skip_if_too_new(case):
    """A generated case may be too new for the ONNX Runtime under test, whatever the provider."""
    if GENERATED in case.parents:
        try:
            ort.InferenceSession(case / "model.onnx", options())
        except Exception as error:
            if "opset" in str(error).lower() or "IR version" in str(error):
                pytest.skip(f"ONNX Runtime {ort.__version__} cannot load this opset")


@cases(GENERATED, "VKREDUCE_TEST_CASES")
def test_runs_on_our_provider_alone(case, device):
    skip_if_too_new(case)
    compare(case, vkreduce.session(case / "model.onnx", device, options(alone=True)).run(None, feeds(case)))


@cases(GENERATED / "expanded", "VKREDUCE_TEST_EXPANDED")
def test_every_reduction_of_an_expanded_case_is_ours(case, device):
    skip_if_too_new(case)
    outputs, ours, _ = profiled(case / "model.onnx", device, feeds(case))
    compare(case, outputs)
    assert ours > 0
