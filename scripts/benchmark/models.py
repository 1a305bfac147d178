"""A workload as an ONNX model of one node."""

from typing import Any

import numpy as np
import onnx
from workloads import Workload


def has_model(workload: Workload) -> bool:
    """NumPy has no bfloat16, and ONNX has no operator for a mean with its deviation."""
    return workload.dtype != "bfloat16" and workload.op != "AverageInvStdDev"


def random_input(workload: Workload) -> Any:
    block = np.random.default_rng(0).uniform(-2, 2, 1 << 20).astype(workload.dtype)
    return np.resize(block, workload.shape)


def model(workload: Workload) -> bytes:
    op, axes, dtype = workload.op, workload.axes, np.dtype(workload.dtype)
    constants: list[Any] = [np.ones(shape, dtype) for shape in workload.affine_shapes]
    attributes: dict[str, Any] = {}
    if op.startswith("Reduce"):
        constants.append(np.array(axes, np.int64))
    elif op == "GroupNormalization":
        attributes["num_groups"] = workload.groups
    elif op not in ("GlobalAveragePool", "InstanceNormalization"):
        attributes["axis"] = axes[0]
    tensors = [onnx.numpy_helper.from_array(value, f"c{index}") for index, value in enumerate(constants)]
    node = onnx.helper.make_node(op, ["x", *(tensor.name for tensor in tensors)], ["y"], **attributes)
    x = onnx.helper.make_tensor_value_info("x", onnx.helper.np_dtype_to_tensor_dtype(dtype), workload.shape)
    graph = onnx.helper.make_graph([node], op, [x], [onnx.ValueInfoProto(name="y")], tensors)
    opsets = [onnx.helper.make_opsetid("", {"RMSNormalization": 23, "GroupNormalization": 21}.get(op, 18))]
    return bytes(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())
