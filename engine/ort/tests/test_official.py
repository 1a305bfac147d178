"""ONNX's own cases: those that conformance/generate.py writes, and any folders that the environment names."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import REDUCTION, options, profiled

GENERATED = Path(__file__).parents[3] / "conformance" / "generated"


# An If is ONNX Runtime's own, and a Dropout may be in training.
LEFT_TO_THE_HOST = {"If", "Dropout"}


def operators(case):
    return {node.op_type for node in onnx.load(case / "model.onnx").graph.node}


def has_a_reduction(case):
    return any(REDUCTION.search(name) for name in operators(case))


def has_only_live_reductions(case):
    """On the CPU the provider takes those, and what fuses into them."""
    graph = onnx.load(case / "model.onnx").graph
    read = {name for node in graph.node for name in node.input} | {port.name for port in graph.output}
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    return all(REDUCTION.search(node.op_type) and read & set(node.output) for node in nodes)


def cases_in(folder):
    """With VKREDUCE_TEST_QUICK, a quarter of a large folder. The Rust suites run them all."""
    found = [path.parent for path in sorted(folder.glob("*/model.onnx"))]
    return found[::4] if "VKREDUCE_TEST_QUICK" in os.environ and len(found) > 100 else found


def cases(generated, variable):
    """Each on Vulkan, and those with a reduction on the CPU too."""
    folders = [generated, *map(Path, filter(None, os.environ.get(variable, "").split(os.pathsep)))]
    found = [case for folder in folders for case in cases_in(folder)]
    pairs = [(case, "vulkan") for case in found] + [(case, "cpu") for case in found if has_a_reduction(case)]
    names = [f"{device}/{case.parent.name}/{case.name}" for case, device in pairs]
    return pytest.mark.parametrize(("case", "device"), pairs, ids=names, indirect=["device"])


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


def skip_if_not_loadable(case):
    """A generated case may be too new for the ONNX Runtime under test, whatever the provider."""
    if any(one.dtype.name == "bfloat16" for one in [*tensors(case, "input"), *tensors(case, "output")]):
        pytest.skip("ONNX Runtime's Python API has no arrays of bfloat16")
    if GENERATED in case.parents:
        try:
            ort.InferenceSession(case / "model.onnx", options())
        except Exception as error:
            if any(sign in str(error).lower() for sign in ("opset", "ir version", "unrecognized attribute")):
                pytest.skip(f"ONNX Runtime {ort.__version__} cannot load this opset")


@cases(GENERATED, "VKREDUCE_TEST_CASES")
def test_runs_on_our_provider_alone(case, device):
    skip_if_not_loadable(case)
    is_alone = has_only_live_reductions(case) if device == "cpu" else not operators(case) & LEFT_TO_THE_HOST
    session = vkreduce.session(case / "model.onnx", device, options(alone=is_alone))
    compare(case, session.run(None, feeds(case)))


@cases(GENERATED / "expanded", "VKREDUCE_TEST_EXPANDED")
def test_every_reduction_of_an_expanded_case_is_ours(case, device):
    skip_if_not_loadable(case)
    inputs = feeds(case)
    # No half-precision value passes between ONNX Runtime's nodes and ours.
    may_be_left = device == "cpu" and any(one.dtype == np.float16 for one in inputs.values())
    outputs, ours, _ = profiled(case / "model.onnx", device, inputs, takes_every_reduction=not may_be_left)
    compare(case, outputs)
    assert ours > 0 or may_be_left or not has_a_reduction(case)
