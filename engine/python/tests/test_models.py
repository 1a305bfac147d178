"""`Model`, against ONNX Runtime's CPU provider and NumPy."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
import vkreduce
from huggingface_hub import hf_hub_download

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)
X = np.float32([[1, -2, 3], [0, 5, -1]])


def model_of(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> graph {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def product():
    return model_of("(float[N, 3] x) => (float[N, 4] y) { y = MatMul(x, w) }", w=WEIGHTS)


def test_minilm(device):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model, theirs = vkreduce.Model(path, device), ort.InferenceSession(path)
    assert model.inputs[0] == vkreduce.Port("input_ids", "int64", (None, None), False)
    for shape in [(1, 7), (3, 20)]:
        ids = np.random.default_rng(0).integers(1000, 30000, shape)
        inputs = {"token_type_ids": 0 * ids, "input_ids": ids, "attention_mask": np.broadcast_to(1, shape)}
        expected = theirs.run(None, inputs)[0]
        np.testing.assert_allclose(model.run(inputs)["last_hidden_state"], expected, atol=1e-4, strict=True)


def test_any_array_is_an_input(device):
    model = vkreduce.Model(product().SerializeToString(), device)
    for x in [
        X,
        np.asfortranarray(X),
        X[::-1],
        X.astype(">f4"),
        X.tolist(),
        X[:0],
        vkreduce.to_device(X, device),
    ]:
        np.testing.assert_array_equal(
            model.run({"x": x})["y"], np.asarray(x, np.float32) @ WEIGHTS, strict=True
        )


def test_pythons_own_numbers_are_held_exactly():
    def run(declared, x):
        model = model_of(f"({declared}[N] x) => ({declared}[N] y) {{ y = Identity(x) }}")
        return vkreduce.Model(model.SerializeToString()).run({"x": x})["y"].tolist()

    for declared, x in [("int64", []), ("uint64", [2**64 - 1, 1]), ("bool", [1, 0]), ("float16", [1, 2.5])]:
        assert run(declared, x) == x
    for declared, x in [
        ("int32", [np.int64(2**32 + 5)]),
        ("uint8", [-1]),
        ("int8", [0.5]),
        ("bool", [2]),
        ("int8", ["a"]),
    ]:
        with pytest.raises(ValueError, match=f"`x` has values that the model's {declared} cannot hold"):
            run(declared, x)


def test_results_stay_on_the_device(device):
    model = vkreduce.Model(product().SerializeToString(), device)
    y = model.run({"x": X}, keep_on_device=True)["y"]
    assert (
        y.device == model.device
        and vkreduce.argmax(y, 1).numpy().tolist() == (X @ WEIGHTS).argmax(1).tolist()
    )


def test_shapes_from_values_and_from_data(device):
    text = (
        "(float[2, 3] x, int64[1] shape) => (int64[1, ?] y) { flat = Reshape(x, shape)\n y = NonZero(flat) }"
    )
    model = vkreduce.Model(model_of(text).SerializeToString(), device)
    for x, shape in [(X, [-1]), (X * (X > 0), vkreduce.to_device([6], device))]:
        np.testing.assert_array_equal(model.run({"x": x, "shape": shape})["y"], [np.flatnonzero(x)])


def test_defaults_scalars_and_bfloat16(device):
    text = "(bfloat16[2] x, bfloat16 w) => (bfloat16[2] y) { y = Mul(x, w) }"
    model = vkreduce.Model(model_of(text, w=np.array(2, ml_dtypes.bfloat16)).SerializeToString(), device)
    x = np.array([1.5, 3], ml_dtypes.bfloat16)
    assert model.inputs[1].has_default and model.run({"x": x})["y"].dtype == x.dtype
    assert model.run({"x": x})["y"].tolist() == [3, 6] and model.run({"x": x, "w": x[1]})["y"].tolist() == [
        4.5,
        9,
    ]


def test_external_data(device, tmp_path):
    path = tmp_path / "a model.onnx"
    onnx.save(product(), path, save_as_external_data=True, location="weights", size_threshold=0)
    np.testing.assert_array_equal(vkreduce.Model(path, device).run({"x": X})["y"], X @ WEIGHTS)
    with pytest.raises(ValueError, match="needs the model's path"):
        vkreduce.Model(path.read_bytes(), device)
    (tmp_path / "weights").unlink()
    with pytest.raises(ValueError, match="a model.onnx.*`weights` is not in the model's folder"):
        vkreduce.Model(str(path), device)


def test_eight_threads_run_one_model(device):
    model = vkreduce.Model(product().SerializeToString(), device)
    inputs = [np.full((1 + number % 5, 3), number, np.float32) for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: model.run({"x": x})["y"], inputs))
    assert all((y == x @ WEIGHTS).all() for x, y in zip(inputs, results, strict=True))


def test_errors_name_their_cause(device):
    contents = product().SerializeToString()
    model, elsewhere = vkreduce.Model(contents, device), "cpu" if device == "vulkan" else "vulkan"
    unknown = model_of("(float[2, 2] x) => (float y) { y = Det(x) }").SerializeToString()
    for call, error, words in [
        (
            lambda: model.run({"x": X.astype(np.float64)}),
            TypeError,
            "`x` is float64, but the model takes float32",
        ),
        (lambda: model.run({"x": X.T}), ValueError, r"`x`.*\[3, 2\]"),
        (lambda: model.run({"z": X}), ValueError, "no input 'z': its inputs are x"),
        (lambda: model.run({}), ValueError, "`x`"),
        (lambda: model.run(X), TypeError, "a dict with the keys x"),
        (lambda: model.run({"x": vkreduce.to_device(X, elsewhere)}), ValueError, f"`x` is on {elsewhere}"),
        (lambda: vkreduce.Model("missing.onnx", device), FileNotFoundError, "missing.onnx"),
        (lambda: vkreduce.Model(contents[:-20], device), ValueError, "ONNX"),
        (lambda: vkreduce.Model(product(), device), TypeError, "not as a ModelProto"),
        (lambda: vkreduce.Model(contents, "vulkan:9"), ValueError, "no device `vulkan:9`"),
        (lambda: vkreduce.Model(contents, device, precision="low"), ValueError, "low.*full"),
        (lambda: vkreduce.Model(unknown, device), NotImplementedError, "Det"),
    ]:
        with pytest.raises(error, match=words):
            call()
