"""Spelled-out operators, in ONNX Runtime and in the command, against ONNX's reference evaluator."""

import numpy as np
import onnx
import pytest
from helpers import command, model, needs_the_command, profiled
from onnx.reference import ReferenceEvaluator

X, HALF = "float[B,T,C] x", "float16[B,T,C] x"
AFFINE, MASK = f"{X}, float[8] w, float[8] b", f"{X}, int64[B,T] mask"
CONSTANTS = {
    "last": "value_ints = [-1]",
    "third": "value_ints = [2]",
    "second": "value_ints = [1]",
    "two": "value_float = 2.0",
    "zero": "value_float = 0.0",
    "one": "value_float = 1.0",
    "three": "value_float = 3.0",
    "down": "value_float = -0.5",
    "eps": "value_float = 0.01",
    "least": "value_float = -inf",
}
CENTRE = "m = ReduceMean(x, last) d = Sub(x, m)"
ROOT = "v = ReduceMean(s, third) e = Add(v, eps) r = Sqrt(e)"
NORM = f"{CENTRE} s = Pow(d, two) {ROOT} n = Div(d, r)"
SUMMED = f"z = Add(x, q) {NORM.replace('(x,', '(z,')}"
TERMS = "p = ReduceMax(x, last) d = Sub(x, p) e = Exp(d) s = ReduceSum(e, third)"
WIDE = "u = Unsqueeze(mask, last) h = Shape(x) g = Expand(u, h) f = Cast<to=1>(g) p = Mul(x, f)"
NARROW = "g = Cast<to=1>(mask) f = Unsqueeze(g, third) p = Mul(f, x) t = ReduceSum<keepdims=0>(p, second)"
POOL = f"{WIDE} t = ReduceSum<keepdims=0>(p, second) c = ReduceSum<keepdims=0>(f, second) k = Clip(c, eps)"

AGAIN = " v = Unsqueeze(mask, last) i = Expand(v, h) j = Cast<to=1>(i) t ="

# Inputs, nodes, outputs, and how many operators that leaves.
FUSED = {
    "layer_norm": (AFFINE, f"{NORM} a = Mul(n, w) y = Add(a, b)", "y", 1),
    "other_order": (
        AFFINE,
        f"{CENTRE} s = Mul(d, d) {ROOT.replace('v, eps', 'eps, v')} i = Reciprocal(r) "
        "n = Mul(i, d) a = Mul(w, n) y = Add(b, a)",
        "y",
        1,
    ),
    "no_affine": (X, NORM, "n", 1),
    "bias_alone": (AFFINE, f"{NORM} y = Add(n, b)", "y", 1),
    "instance_norm": (f"{X}, float[B,T,1] w", f"{NORM} y = Mul(w, n)", "y", 1),
    "rms": (AFFINE, f"s = Mul(x, x) {ROOT} i = Div(one, r) n = Mul(x, i) y = Mul(n, w)", "y", 1),
    "rms_by_power": (X, "s = Pow(x, two) v = ReduceMean(s, last) i = Pow(v, down) y = Mul(i, x)", "y", 1),
    "rms_with_casts": (
        f"{HALF}, float16[8] w",
        f"f = Cast<to=1>(x) s = Pow(f, two) {ROOT} n = Div(f, r) h = Cast<to=10>(n) y = Mul(w, h)",
        "y",
        1,
    ),
    "residual": (f"{AFFINE}, float[B,T,C] q", f"{SUMMED} y = Mul(n, w)", "y", 1),
    "residual_is_wider": ("float[C] x, float[B,T,C] q", SUMMED, "n", 1),
    "sum_is_used": (
        f"{AFFINE}, float[B,T,C] q",
        f"{SUMMED.replace(' m =', ' k = ReduceMax(z) m =')} y = Mul(n, w)",
        "y z k",
        2,
    ),
    "residual_of_a_node": (
        f"{AFFINE}, float[T,C] q",
        "z = Add(q, x) y = LayerNormalization(z, w, b)",
        "y z",
        1,
    ),
    "chained_residuals": (
        f"{AFFINE}, float[B,T,C] q",
        f"{SUMMED} t = Add(n, z) y = LayerNormalization(t, w)",
        "y",
        2,
    ),
    "casts_around_a_node": (HALF, "f = Cast<to=1>(x) s = Softmax(f) y = Cast<to=10>(s)", "y", 1),
    "less_log_sum_exp": (X, "l = ReduceLogSumExp(x, last) y = Sub(x, l)", "y", 1),
    "mask_spelled_twice": (
        MASK,
        f"{POOL.replace('(f, second', '(j, second').replace(' t =', AGAIN)} y = Div(t, k)",
        "y",
        1,
    ),
    "integer_count": (
        MASK,
        f"{NARROW} c = ReduceSum<keepdims=0>(mask, second) u = Unsqueeze(c, last) "
        "k = Cast<to=1>(u) y = Div(t, k)",
        "y",
        1,
    ),
    "l2_of_magnitudes": (
        X,
        "a = Abs(x) s = Pow(a, two) t = ReduceSum(s, last) r = Sqrt(t) y = Div(x, r)",
        "y",
        1,
    ),
    "mean_is_used": (X, NORM, "n m", 2),
    "scale_and_mask": (f"{X}, float[B,1,C] q", "s = Div(x, three) a = Add(q, s) y = Softmax(a)", "y", 1),
    "mask_first": (f"{X}, float[C] q", "a = Add(q, x) y = LogSoftmax<axis=1>(a)", "y", 1),
    "boolean_mask": (f"{X}, bool[T,C] q", "s = Mul(two, x) a = Where(q, s, least) y = Softmax(a)", "y", 1),
    "softmax": (X, f"{TERMS} y = Div(e, s)", "y", 1),
    "log_softmax": (X, f"{TERMS} l = Log(s) y = Sub(d, l)", "y", 1),
    "pooling": (MASK, f"{POOL} y = Div(t, k)", "y", 1),
    "pooling_by_tokens": (MASK, f"{NARROW} c = ReduceSum(g, second) y = Div(t, c)", "y", 1),
    "one_weight": (
        f"{X}, float[B,1,1] q",
        "p = Mul(x, q) t = ReduceSum(p, second) c = ReduceSum(q, second) y = Div(t, c)",
        "y",
        1,
    ),
    "l2": (X, "n = ReduceL2(x, last) k = Clip(n, three) h = Shape(x) g = Expand(k, h) y = Div(x, g)", "y", 1),
    "l2_by_squares": (
        X,
        "s = Mul(x, x) t = ReduceSum(s, last) k = Max(t, three) r = Sqrt(k) y = Div(x, r)",
        "y",
        1,
    ),
    "pooling_and_l2": (MASK, f"{POOL} a = Div(t, k) n = ReduceL2(a, second) y = Div(a, n)", "y", 2),
}

# The same, and an operator that must be left.
LEFT = {
    "scale_widens": ("float[1,T,C] x, float[B,1,C] w", f"{NORM} y = Mul(w, n)", "y", "Mul"),
    "scale_widens_the_sum": (
        "float[1,T,C] x, float[T,C] q, float[B,1,C] w",
        f"{SUMMED} y = Mul(n, w)",
        "y z",
        "Mul",
    ),
    "cubes": (X, NORM.replace("two", "three").replace("Add(v, eps)", "Abs(v)"), "n", "Pow"),
    "other_axes": (X, NORM.replace("(x, last)", "(x, second)"), "n", "Sub"),
    "reversed": (X, NORM.replace("Sub(x, m)", "Sub(m, x)"), "n", "Sub"),
    "another_mean": (f"{X}, float[B,T,C] q", NORM.replace("Mean(x", "Mean(q"), "n", "Sub"),
    "upside_down": (X, NORM.replace("Div(d, r)", "Div(r, d)"), "n", "Div"),
    "deviation_is_used": (X, NORM, "n d", "Sub"),
    "root_is_used": (X, NORM, "n r", "Sqrt"),
    "norm_is_used_twice": (AFFINE, f"{NORM} y = Mul(n, w)", "y n", "Mul"),
    "scale_waits_for_sum": (f"{X}, float[B,T,C] q", f"{SUMMED} w = Tanh(z) y = Mul(n, w)", "y", "Add"),
    "dropped_axes": (
        "float[C,C] x",
        "s = Mul(x, x) v = ReduceMean<keepdims=0>(s, last) r = Sqrt(v) y = Div(x, r)",
        "y",
        "Div",
    ),
    "narrowing_cast": (
        X,
        f"h = Cast<to=10>(x) f = Cast<to=1>(h) s = Mul(f, f) {ROOT} y = Div(x, r)",
        "y",
        "Div",
    ),
    "scores_are_used": (X, "s = Mul(x, two) y = Softmax(s)", "y s", "Mul"),
    "other_weights": (
        f"{MASK}, float[B,T] q",
        f"{NARROW} c = ReduceSum(q, second) y = Div(t, c)",
        "y",
        "Div",
    ),
    "floor_of_zero": (
        f"{X}, float[B,T,C] q",
        "p = Mul(x, q) t = ReduceSum(p, second) c = ReduceSum(q, second) k = Max(c, zero) y = Div(t, k)",
        "y",
        "Max",
    ),
    "epsilon_is_added": (X, "n = ReduceL2(x, last) e = Add(n, eps) y = Div(x, e)", "y", "Div"),
}


def build(inputs, nodes, outputs):
    used = [name for name in CONSTANTS if name in nodes]
    constants = " ".join(f"{name} = Constant<{CONSTANTS[name]}>()" for name in used)
    graph = model(f"({inputs}) => ({outputs.replace(' ', ', ')}) {{ {constants} {nodes} }}")
    random, feeds = np.random.default_rng(1), {}
    for one in graph.graph.input:
        kind = one.type.tensor_type
        shape = [dim.dim_value or {"B": 2, "T": 5, "C": 8}[dim.dim_param] for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        values = random.normal(0.5, 1, shape)
        feeds[one.name] = (values if dtype.kind == "f" else values > 0).astype(dtype)
    return onnx.shape_inference.infer_shapes(graph), feeds


def compare(graph, feeds, outputs):
    for actual, expected in zip(outputs, ReferenceEvaluator(graph).run(None, feeds), strict=True):
        tolerance = 2e-3 if expected.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 10, strict=True)


@pytest.mark.parametrize("name", FUSED)
def test_a_pattern_becomes_one_operator(name, device):
    graph, feeds = build(*FUSED[name][:3])
    outputs, ours, others = profiled(graph.SerializeToString(), device, feeds)
    compare(graph, feeds, outputs)
    assert (ours, others) == (FUSED[name][3] if device == "cpu" else 1, [])


def test_one_weight_for_an_empty_axis(device):
    graph, feeds = build(*FUSED["one_weight"][:3])
    feeds["x"] = feeds["x"][:, :0]
    np.testing.assert_equal(profiled(graph.SerializeToString(), device, feeds)[0][0], np.zeros((2, 1, 8)))


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("name", LEFT)
def test_a_near_miss_or_a_shared_value_is_left(name, device):
    graph, feeds = build(*LEFT[name][:3])
    outputs, _, others = profiled(graph.SerializeToString(), device, feeds)
    compare(graph, feeds, outputs)
    assert LEFT[name][3] in others if device == "cpu" else others == []


@pytest.mark.filterwarnings("ignore:divide by zero")
@needs_the_command
@pytest.mark.parametrize("name", [*FUSED, *LEFT])
def test_the_command_fuses_too(name, tmp_path):
    graph, feeds = build(*(FUSED | LEFT)[name][:3])
    onnx.save(graph, tmp_path / "model.onnx")
    for key, value in feeds.items():
        np.save(tmp_path / key, value)
    files = [f"{key}.npy" for key in feeds]
    command("run", "model.onnx", *files, "-o", ".", "--device", "cpu", folder=tmp_path)
    compare(graph, feeds, [np.load(path) for path in sorted(tmp_path.glob("output_*.npy"))])
    inputs = [f"--input={file}" for file in files]
    explained = command("explain", "model.onnx", *inputs, "--device", "cpu", folder=tmp_path)
    steps = [line for line in explained.splitlines() if " -> " in line]
    maps = [step for step in steps if "Map(" in step]
    assert maps if name in LEFT else (len(steps), maps) == (FUSED[name][3], [])
