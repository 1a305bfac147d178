"""Which nodes the provider claims, and that no model gets worse by that."""

import numpy as np
import onnxruntime as ort
import pytest
from helpers import model, options, profiled

X = np.random.default_rng(0).normal(size=(3, 4, 4)).astype(np.float32)

# Each with the partitions that Vulkan takes, and what is left.
GRAPHS = {
    "a_path_leaves_and_comes_back": ("t = Tanh(x) d = Det(t) m = ReduceMax(t) y = Add(d, m)", 2, ["Det"]),
    "a_shape_depends_on_data": (
        "m = ArgMax<axis=2>(x) k = ReduceMax<keepdims=0>(m) f = Constant<value_int=-2>() "
        "o = Constant<value_int=1>() y = Range(f, k, o)",
        2,
        [],
    ),
    "a_size_comes_from_the_host": (
        "r = Relu(x) n = Unique(r) s = Shape(n) o = ConstantOfShape(s) y = Add(o, n)",
        2,
        ["Unique"],
    ),
    "a_partition_has_stages": (
        "r = Relu(x) n = NonZero(r) s = Shape(n) o = ConstantOfShape(s) c = Cast<to=1>(n) y = Add(o, c)",
        1,
        [],
    ),
}


def on_the_cpu_provider(source, feeds):
    return ort.InferenceSession(source, options()).run(None, feeds)


@pytest.mark.parametrize("name", GRAPHS)
def test_partitions(name, device):
    nodes, partitions, left = GRAPHS[name]
    source = model(f"(float[B,C,C] x) => (y) {{ {nodes} }}").SerializeToString()
    (y,), ours, others = profiled(source, device, {"x": X})
    np.testing.assert_allclose(y, on_the_cpu_provider(source, {"x": X})[0], rtol=1e-5, strict=True)
    assert device == "cpu" or (ours, others) == (partitions, left)


@pytest.mark.parametrize("dead", ["u = ReduceMax(x)", "u = Det(x) v = Softmax(u)", "u = Neg(y) v = Det(u)"])
def test_a_dead_node_stops_nothing(dead, device):
    source = model(f"(float[B,C,C] x) => (y) {{ y = Softmax(x) {dead} }}").SerializeToString()
    (y,), ours, _ = profiled(source, device, {"x": X}, takes_every_reduction=False)
    np.testing.assert_allclose(y, on_the_cpu_provider(source, {"x": X})[0], rtol=1e-5)
    assert ours > 0


@pytest.mark.parametrize(
    "after",
    [
        "y = Sqrt(t)",
        'e = Einsum<equation="i->i">(t) y = Sqrt(e)',
        "s1 = Constant<value_ints=[1, 1, 1]>() m = Reshape(t, s1) d = Det(m) y = Sqrt(d)",
    ],
)
def test_a_half_precision_sum_does_not_overflow_because_of_us(after, device):
    source = model(f"(float16[C] x) => (y) {{ s = Mul(x, x) t = ReduceSum(s) {after} }}").SerializeToString()
    (y,), _, _ = profiled(source, device, {"x": np.full(400, 30, np.float16)}, takes_every_reduction=False)
    np.testing.assert_equal(y, [600])
