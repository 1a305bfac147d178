"""Writes the official ONNX cases of vkreduce's operators, as the pinned onnx package generates them."""

import json
import re
import shutil
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase
from onnx.reference import ReferenceEvaluator

FOLDER = Path(__file__).parent / "generated"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
NORMALIZATIONS = "Layer RMS Instance Group MeanVariance Lp"
OTHERS = "ArgMax ArgMin Softmax LogSoftmax Hardmax GlobalAveragePool GlobalMaxPool GlobalLpPool"
REDUCE_FAMILY = {
    *(f"Reduce{name}" for name in REDUCTIONS.split()),
    *(f"{name}Normalization" for name in NORMALIZATIONS.split()),
    *OTHERS.split(),
}
MORE_OPERATORS = """
Abs Neg Sign Ceil Floor Round Sqrt Reciprocal Exp Log Pow Mod Add Sub Mul Div Min Max Sum Mean Erf
Expm1 Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
Relu LeakyRelu PRelu Elu Selu Celu Gelu Sigmoid HardSigmoid HardSwish Swish Softplus Softsign Mish
ThresholdedRelu Shrink Clip BatchNormalization Dropout
Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor Not IsNaN IsInf Where Cast CastLike
BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitShift
Shape Size Constant ConstantOfShape Range Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Split
Expand Tile DepthToSpace SpaceToDepth Concat Pad Gather GatherElements GatherND Scatter ScatterElements
ScatterND Trilu OneHot EyeLike MatMul Gemm Einsum RNN GRU LSTM If
Conv ConvTranspose MaxPool AveragePool LpPool Resize Upsample GridSample NonZero CumSum CumProd TopK
Attention RotaryEmbedding QuantizeLinear DequantizeLinear DynamicQuantizeLinear MatMulInteger
"""
OPERATORS = REDUCE_FAMILY | set(MORE_OPERATORS.split())

# ONNX's numbers for the 13 element types.
TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}

# Cases of training; one whose branches hold a sequence; and the expanded ones of attention in half precision,
# whose expected values were rounded after every node, where fused work is rounded once.
LEFT_OUT = re.compile(r"test_training_|_training_mode|test_if_seq|test_attention_.*[fp]16.*_expanded")

# These expect the errors of a reference that rounds its scores and its weights to bfloat16. They are held to
# the same reference in float64 instead, at the same tolerance.
HELD_TO_FLOAT64 = {
    "test_attention_3d_causal_bf16",
    "test_attention_4d_attn_mask_causal_bf16",
    "test_attention_4d_causal_bf16",
    "test_attention_4d_causal_padded_kv_bf16",
    "test_attention_4d_padded_kv_bf16",
}


def has_only_our_operators(graph: onnx.GraphProto) -> bool:
    branches = [attribute.g for one in graph.node for attribute in one.attribute if attribute.HasField("g")]
    is_known = all(one.op_type in OPERATORS and not one.domain for one in graph.node)
    return is_known and all(map(has_only_our_operators, branches))


def is_ours(case: TestCase) -> bool:
    if case.model is None or LEFT_OUT.search(case.name):
        return False
    graph = case.model.graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return types <= TYPES and has_only_our_operators(graph)


def in_float64(case: TestCase) -> list[Any]:
    """A case's output, computed in float64 and rounded once. Its own must be too far from that to pass."""
    assert case.model is not None and case.data_sets is not None
    inputs, (stated,) = case.data_sets[0]
    dtype, names = np.asarray(stated).dtype, [port.name for port in case.model.graph.input]
    wide = [one.astype(np.float64) if one.dtype == dtype else one for one in map(np.asarray, inputs)]
    (exact,) = ReferenceEvaluator(case.model).run(None, dict(zip(names, wide, strict=True)))
    rounded = np.asarray(exact).astype(dtype)
    assert not np.allclose(np.asarray(stated, np.float64), rounded.astype(np.float64), case.rtol, case.atol)
    return [rounded]


def write(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    inputs, outputs = case.data_sets[0]
    expected = in_float64(case) if case.name in HELD_TO_FLOAT64 else outputs
    for kind, values in (("input", inputs), ("output", expected)):
        for index, value in enumerate(values):
            if not isinstance(value, onnx.TensorProto):
                value = onnx.numpy_helper.from_array(np.asarray(value))
            onnx.save_tensor(value, data / f"{kind}_{index}.pb")


def main() -> None:
    stamp, version = FOLDER / "version", f"{onnx.__version__} {zlib.crc32(Path(__file__).read_bytes())}"
    if stamp.exists() and stamp.read_text() == version:
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases()
    for case in filter(is_ours, cases):
        write(case, (FOLDER / "expanded" if "_expanded" in case.name else FOLDER) / case.name)
    stamp.write_text(version)


if __name__ == "__main__":
    main()
