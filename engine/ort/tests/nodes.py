"""Models of one node, against the CPU provider."""

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
from helpers import options

random = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int32)


def one_node(op_type, inputs, outputs, constants=(), domain="com.microsoft", **attributes):
    """A model and its feeds. `outputs` has the type of each, or None for one that is left out."""
    names = ["" if value is None else f"x{number}" for number, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    stored = [onnx.numpy_helper.from_array(given.pop(names[number]), names[number]) for number in constants]
    results = ["" if dtype is None else f"y{number}" for number, dtype in enumerate(outputs)]

    def port(name, dtype, shape=None):
        kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return onnx.helper.make_tensor_value_info(name, kind, shape)

    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op_type, names, results, domain=domain, **attributes)],
        "graph",
        [port(name, value.dtype, value.shape) for name, value in given.items()],
        [port(name, dtype) for name, dtype in zip(results, outputs, strict=True) if name],
        stored,
    )
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), given


def check(device, op_type, inputs, outputs=None, compared=lambda results: results, **others):
    dtype = next(value.dtype for value in inputs if value is not None and value.dtype.kind == "f")
    source, feeds = one_node(op_type, inputs, outputs or [dtype], **others)
    expected = compared(ort.InferenceSession(source, options()).run(None, feeds))
    actual = compared(vkreduce.session(source, device, options(alone=True)).run(None, feeds))
    for ours, theirs in zip(actual, expected, strict=True):
        share = 3e-3 if dtype == np.float16 else 1e-5
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max(), strict=True)
