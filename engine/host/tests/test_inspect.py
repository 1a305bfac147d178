"""`vkreduce inspect`, on files that NumPy, ONNX and safetensors have written."""

import json
import os
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.skipif(
    "VKREDUCE_COMMAND" not in os.environ, reason="VKREDUCE_COMMAND does not name the command"
)

RANDOM = np.random.default_rng(5)
TENSORS = {
    "long": RANDOM.normal(3, 1, (1500, 1001)).astype(np.float32),
    "flawed": np.float16([[1, np.nan, np.inf], [-np.inf, -2, np.nan]]),
    "only NaN": np.float32([np.nan]),
    "huge": np.float64([1e300, -1e305, 1e305]),
    "tiny": np.float64([3e-300, 4e-300]),
    "ids": np.int64([2**63 - 1, -(2**63) + 1, 7]),
    "unsigned": np.uint64([2**64 - 1, 2**64 - 2]),
    "flags": np.array([True, False, True]),
    "scalar": np.array(2.5, np.float32),
    "empty": np.zeros((0, 3), np.float32),
    "bfloat16": np.array([1e30, -3], ml_dtypes.bfloat16),
}
NARROW = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
    "int4",
    "uint4",
]


def run(*arguments):
    return subprocess.run(
        [os.environ["VKREDUCE_COMMAND"], "inspect", *arguments], capture_output=True, text=True
    )


def inspect(path, status=0):
    done = run(path, "--json")
    assert done.returncode == status, done.stderr
    return {row["name"]: row for row in json.loads(done.stdout)["tensors"]}


def check(rows, tensors):
    assert rows.keys() == tensors.keys()
    for name, array in tensors.items():
        row, wide = rows[name], array.astype(np.float64).astype(np.longdouble)
        finite = wide[np.isfinite(wide)]
        assert array.dtype.name.replace("_", "").startswith(row["dtype"]) and row["shape"] == list(
            array.shape
        )
        assert (row["nan"], row["inf"]) == (np.isnan(wide).sum(), np.isinf(wide).sum()), name
        assert row["norm"] == pytest.approx(float(np.sqrt(np.square(finite).sum())), rel=1e-12, abs=0), name
        if finite.size == 0:
            assert row["min"] is row["max"] is row["mean"] is None
            continue
        ends = array if array.dtype.kind in "iu" else finite.astype(np.float64)
        assert (row["min"], row["max"]) == (ends.min().item(), ends.max().item()), name
        assert row["mean"] == pytest.approx(
            float(finite.mean()), rel=0, abs=1e-12 * float(np.abs(finite).max())
        ), name


def every_code(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(16 if "4" in name[:6] else 256, dtype=np.uint8).view(dtype)


def test_safetensors(tmp_path):
    tensors = TENSORS | {name: every_code(name)[3:] for name in ["float8_e4m3fn", "float8_e5m2"]}
    save_file(tensors, tmp_path / "a.safetensors", metadata={"format": "pt"})
    check(inspect(tmp_path / "a.safetensors"), tensors)
    check(inspect(f"{tmp_path}/a.safetensors:ids"), {"ids": TENSORS["ids"]})


def test_a_real_checkpoint():
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    check(inspect(path), load_file(path))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, tmp_path):
    tensors = TENSORS | {"fortran": TENSORS["long"][:9].T, "swapped": TENSORS["flawed"].astype(">f8")}
    others = {
        "words": np.array(["a", "b"]),
        "objects": np.array([{}]),
        "records": np.zeros(2, "i4,f4,f4,f4,f4"),
    }
    with open(tmp_path / "A.NPZ", "wb") as file:
        save(file, **tensors, **others)
    rows = inspect(tmp_path / "A.NPZ")
    assert (rows["words"]["dtype"], rows["words"]["shape"]) == ("<U1", [2])
    assert [rows.pop(name)["nan"] for name in others] == [None] * 3
    check(rows, tensors)


def model_of(nodes=(), tensors=None, **more):
    initializers = [numpy_helper.from_array(array, name) for name, array in (tensors or {}).items()]
    return helper.make_model(helper.make_graph(nodes, "graph", [], [], initializers, **more))


@pytest.mark.parametrize("is_external", [False, True])
def test_onnx(is_external, tmp_path):
    tensors = TENSORS | {
        f"{name} {code}": np.array([one] * 3) for name in NARROW for code, one in enumerate(every_code(name))
    }
    onnx.save(
        model_of(tensors=tensors), tmp_path / "a.onnx", save_as_external_data=is_external, size_threshold=1
    )
    check(inspect(tmp_path / "a.onnx"), tensors)


def test_tensors_in_nodes(tmp_path):
    three, indices = np.float32([1, 2, 3]), numpy_helper.from_array(np.int64([0, 4, 5]))
    branch = model_of([helper.make_node("Constant", [], ["inner"], value_ints=[4, 5])], {"own": three}).graph
    nodes = [
        helper.make_node(
            "Constant", [], ["typed"], value=helper.make_tensor("", onnx.TensorProto.FLOAT16, [3], three)
        ),
        helper.make_node("Constant", [], ["plain"], value_float=0.5),
        helper.make_node("ConstantOfShape", ["inner"], ["fill"], value=numpy_helper.from_array(three[:1])),
        helper.make_node("Loop", [], [], body=branch),
    ]
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(three, "sparse"), indices, [2, 3])
    onnx.save(model_of(nodes, sparse_initializer=[sparse]), tmp_path / "a.onnx")
    expected = {
        "typed": np.float16(three),
        "plain": np.array(0.5, np.float32),
        "fill.value": three[:1],
        "own": three,
    }
    check(
        inspect(tmp_path / "a.onnx"),
        expected | {"inner": np.int64([4, 5]), "sparse": np.float32([[1, 0, 0], [0, 2, 3]])},
    )


def test_the_table(tmp_path):
    np.savez(tmp_path / "a.npz", **{"flawed": TENSORS["flawed"], "bell\a": np.float32([1 / 3, 2e-9])})
    assert [line.split() for line in run(tmp_path / "a.npz").stdout.splitlines()] == [
        ["name", "type", "shape", "min", "max", "mean", "norm", "nan", "inf"],
        ["flawed", "float16", "[2,", "3]", "-2.0", "1.0", "-0.5", "2.2361", "2", "2"],
        ["bell?", "float32", "[2]", "2e-9", "0.33333", "0.16667", "0.33333", "0", "0"],
        ["tensors:", "2;", "with", "NaN", "or", "infinity:", "1"],
    ]


def test_a_broken_tensor_hides_no_other(tmp_path):
    tensors = {"long": TENSORS["long"], "ids": TENSORS["ids"]}
    onnx.save(model_of(tensors=tensors), tmp_path / "a.onnx", save_as_external_data=True, location="data")
    (tmp_path / "data").write_bytes(b"short")
    rows = inspect(tmp_path / "a.onnx", status=1)
    assert "cut off" in rows.pop("long")["error"]
    check(rows, {"ids": TENSORS["ids"]})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.onnx", "not an ONNX model"),
        ("a.npz", "broken"),
        ("a.safetensors", "broken"),
        ("a.pt", "use .safetensors"),
    ],
)
def test_a_broken_file(name, words, tmp_path):
    (tmp_path / name).write_bytes(b"\xff" * 100)
    done = run(tmp_path / name)
    assert done.returncode == 1 and name in done.stderr and words in done.stderr
