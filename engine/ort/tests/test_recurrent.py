"""RNN, GRU and LSTM with the options that the official cases lack, against the CPU provider."""

import numpy as np
import onnx
import pytest
from helpers import profiled
from nodes import check, floats, ints, one_node

pytestmark = pytest.mark.parametrize("device", ["vulkan"], indirect=True)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, WIDTH, HIDDEN = 6, 3, 5, 7


def inputs_of(op_type, directions, lengths=None, dtype=np.float32):
    sums = GATES[op_type] * HIDDEN
    shapes = [(sums, WIDTH), (sums, HIDDEN), (2 * sums,), (BATCH, HIDDEN)]
    shapes += [(BATCH, HIDDEN), (3 * HIDDEN,)] if op_type == "LSTM" else []
    others = [floats(directions, *shape, dtype=dtype) / 2 for shape in shapes]
    return [floats(STEPS, BATCH, WIDTH, dtype=dtype), *others[:3], lengths, *others[3:]]


def check_all_outputs(device, op_type, inputs, **attributes):
    outputs = [inputs[0].dtype] * (3 if op_type == "LSTM" else 2)
    check(device, op_type, inputs, outputs, domain="", constants=[1, 2, 3], hidden_size=HIDDEN, **attributes)


@pytest.mark.parametrize("op_type", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, ints(6, 0, 2)], ids=["whole", "with_lengths"])
def test_directions(op_type, direction, lengths, device):
    inputs = inputs_of(op_type, 2 if direction == "bidirectional" else 1, lengths)
    check_all_outputs(device, op_type, inputs, direction=direction)


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"clip": 0.5}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5, "activations": ["Tanh", "Sigmoid"]}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"clip": 0.5, "activations": ["Sigmoid", "Relu", "Sigmoid"]}),
    ],
)
def test_options(op_type, attributes, device):
    check_all_outputs(device, op_type, inputs_of(op_type, 1), **attributes)


def test_half_precision(device):
    check_all_outputs(device, "LSTM", inputs_of("LSTM", 1, dtype=np.float16))


@pytest.mark.parametrize("activations", [["Tanh", "Relu"], ["Softsign", "Softsign"]])
def test_other_activations_are_left_to_the_host(activations, device):
    attributes = {"hidden_size": HIDDEN, "direction": "bidirectional", "activations": activations}
    source, feeds = one_node("RNN", inputs_of("RNN", 2), [np.float32], domain="", **attributes)
    assert profiled(source, device, feeds)[2] == ["RNN"]


def test_an_open_length_is_left_to_the_host(device):
    source, feeds = one_node("GRU", inputs_of("GRU", 1), [np.float32], domain="", hidden_size=HIDDEN)
    model = onnx.load_from_string(source)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "steps"
    assert profiled(model.SerializeToString(), device, feeds)[2] == ["GRU"]
