"""Sessions of model files, whose weights ONNX Runtime maps where it can."""

import os
import sys

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import model, options
from onnx import numpy_helper
from onnxruntime_ep_vkreduce._references import with_references

SIDE = 192
X = np.random.default_rng(0).normal(size=(2, SIDE)).astype(np.float32)
W = np.random.default_rng(1).normal(size=(SIDE, SIDE)).astype(np.float32)
PRODUCT = X.astype(np.float64) @ W

pytestmark = pytest.mark.parametrize("device", ["vulkan"], indirect=True)


def weighted(body="y = MatMul(x, w)", inputs="", outputs="", **weights):
    result = model(f"(float[2,{SIDE}] x{inputs}) => (y{outputs}) {{ {body} }}")
    arrays = weights or {"w": W}
    result.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return result


def saved(source, file, **how):
    onnx.save(source, file, **how)
    return file


def is_mapped(session):
    """Only such a session has recorded which provider has each node."""
    try:
        return bool(session.get_provider_graph_assignment_info())
    except Exception as error:
        assert "record_ep_graph_assignment_info" in str(error)
        return False


def check(session, *expected, **feeds):
    for result, wanted in zip(session.run(None, {"x": X} | feeds), expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=1e-4)


def overwrite(file):
    with file.open("r+b") as opened:
        opened.write(bytes(file.stat().st_size))


def test_onnx_reads_the_same_model_through_the_references(device, tmp_path):
    source = weighted("s = Add(w, small) t = MatMul(x, s) y = MatMul(t, v)", w=W, small=X[0], v=W.T)
    source.doc_string, source.graph.initializer[0].doc_string = "of the model", "of a weight"
    onnx.helper.set_model_props(source, {"author": "a test"})
    rewritten = with_references(saved(source, tmp_path / "model.onnx"))
    assert len(rewritten) < 2000
    back = onnx.load_from_string(rewritten)
    onnx.load_external_data_for_model(back, str(tmp_path))
    for tensor in back.graph.initializer:
        tensor.ClearField("data_location")
    assert back == source


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = MatMul(x, w)", PRODUCT),
        # ONNX Runtime folds these itself, and so reads the weights where they lie.
        ("t = Transpose(w) s = Add(t, w) y = MatMul(x, s)", X.astype(np.float64) @ (W.T + W)),
        ("d = Cast<to=11>(w) f = Cast<to=1>(d) s = Max(w, f) y = MatMul(x, s)", PRODUCT),
        ("s = ReduceSum(w) y = Add(x, s)", X + W.sum(dtype=np.float64)),
    ],
    ids=["as they are", "transposed", "compared", "summed"],
)
def test_weights_at_every_alignment(device, tmp_path, body, expected, padding):
    source = weighted(body)
    source.producer_name = "p" * (1 + padding)
    session = vkreduce.session(saved(source, tmp_path / "model.onnx"), device)
    assert is_mapped(session)
    np.testing.assert_allclose(session.run(None, {"x": X})[0], expected, atol=1e-3)


@pytest.mark.parametrize("name", ["a model.onnx", "modèle.onnx", "model..onnx", "..model", "a\\b.onnx"])
def test_names_of_files(device, tmp_path, monkeypatch, name):
    if "\\" in name and os.name == "nt":
        pytest.skip("Windows takes it for a folder")
    (folder := tmp_path / name).mkdir()
    saved(weighted(), folder / name, format="protobuf")
    monkeypatch.chdir(folder)
    session = vkreduce.session(name, device)
    assert is_mapped(session)
    check(session, PRODUCT)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_folder_whose_name_is_not_unicode(device, tmp_path, monkeypatch):
    (folder := tmp_path / os.fsdecode(b"mod\xe8les")).mkdir()
    monkeypatch.chdir(folder)
    check(vkreduce.session(saved(weighted(), "model.onnx"), device), PRODUCT)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_from_another_folder(device, tmp_path, link):
    (tmp_path / "links").mkdir()
    link(saved(weighted(), tmp_path / "blob.onnx"), file := tmp_path / "links" / "model.onnx")
    session = vkreduce.session(file, device)
    assert is_mapped(session)
    check(session, PRODUCT)


def test_a_model_that_once_had_external_data(device, tmp_path):
    source = onnx.load(saved(weighted(), tmp_path / "first.onnx", save_as_external_data=True))
    assert source.graph.initializer[0].HasField("data_location")
    session = vkreduce.session(saved(source, tmp_path / "model.onnx"), device)
    assert is_mapped(session)
    check(session, PRODUCT)


def test_external_data_beside_a_link(device, tmp_path):
    source = weighted("s = Add(w, v) y = MatMul(x, s)", w=W, v=W)
    onnx.external_data_helper.set_external_data(source.graph.initializer[1], "v.bin")
    (folder := tmp_path / "links").mkdir()
    saved(source, folder / "model.onnx").rename(tmp_path / "blob")
    (folder / "model.onnx").symlink_to(tmp_path / "blob")
    check(vkreduce.session(folder / "model.onnx", device), 2 * PRODUCT)


IN_A_BRANCH = """yes = Constant<value_float=0.0>() sum = ReduceSum<keepdims=0>(x) c = Equal(sum, yes)
    y = If<then_branch = a () => (float[2,S] z) { z = Identity(x) },
           else_branch = b () => (float[2,S] z) { z = MatMul(x, w) }>(c)"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (weighted(), [PRODUCT]),
        (weighted(inputs=f", float[{SIDE},{SIDE}] w"), [PRODUCT]),
        (weighted(outputs=f", float[{SIDE},{SIDE}] w"), [PRODUCT, W]),
        (weighted("y = MatMul(x, w) v = Identity(w)", outputs=", v"), [PRODUCT, W]),
        (weighted(IN_A_BRANCH), [PRODUCT]),
    ],
    ids=["a constant", "an input's default", "an output", "folded into an output", "in a branch"],
)
def test_a_session_outlives_its_file(device, tmp_path, source, expected):
    session = vkreduce.session(file := saved(source, tmp_path / "model.onnx"), device)
    overwrite(file)
    check(session, *expected)


def test_weights_that_the_cpu_provider_reads_are_copied(device, tmp_path):
    # The operator is ours, but not for integers. An input gives its axes, so that it is not folded.
    source = weighted(
        "y = ReduceLogSum(w, axes)", inputs=", int64[1] axes", w=np.ones((SIDE, SIDE), np.int32)
    )
    assert vkreduce._runs_whole(file := saved(source, tmp_path / "model.onnx"))
    session = vkreduce.session(file, device)
    overwrite(file)
    check(session, np.full((SIDE, 1), int(np.log(SIDE))), axes=np.array([1]))


def shifted(weights):
    """A model whose weights lie further on in its file."""
    source = weighted(w=weights)
    source.producer_name = "another"
    return source


@pytest.mark.filterwarnings("ignore:.*already been configured with providers")
def test_other_providers_get_the_file_as_it_is_then(device, tmp_path):
    session = vkreduce.session(file := saved(weighted(), tmp_path / "model.onnx"), device)
    saved(shifted(2 * W), file)
    session.set_providers(["CPUExecutionProvider"])
    overwrite(file)
    check(session, 2 * PRODUCT)


def test_a_file_that_is_replaced_while_it_is_loaded(device, tmp_path, monkeypatch):
    def replaced_afterwards(file):
        rewritten = with_references(file)
        saved(shifted(2 * W), tmp_path / "new.onnx").replace(file)
        return rewritten

    monkeypatch.setattr(vkreduce._mapped, "with_references", replaced_afterwards)
    check(vkreduce.session(saved(weighted(), tmp_path / "model.onnx"), device), 2 * PRODUCT)


@pytest.mark.parametrize("given", [options, lambda: None], ids=["the caller's", "the session's"])
def test_options_do_not_remember_the_folder(device, tmp_path, given):
    own = given()
    session = vkreduce.session(saved(weighted(), tmp_path / "model.onnx"), device, own)
    (folder := tmp_path / "other").mkdir()
    other = saved(weighted(w=2 * W), folder / "model.onnx", save_as_external_data=True)
    check(ort.InferenceSession(other, own or session.get_session_options()), 2 * PRODUCT)


def test_options_that_come_from_the_model(device, tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_LOAD_CONFIG_FROM_MODEL", "1")
    check(vkreduce.session(saved(weighted(), tmp_path / "model.onnx"), device), PRODUCT)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "NO_SUCHFILE"), (b"", "graph"), (weighted().SerializeToString()[:-99], "INVALID_PROTOBUF")],
    ids=["missing", "empty", "cut off"],
)
def test_a_bad_file_is_refused(device, tmp_path, content, cause):
    file = tmp_path / "model.onnx"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(Exception, match=cause):
        vkreduce.session(file, device)


@pytest.mark.parametrize("rows", [SIDE - 1, SIDE + 1])
def test_weights_of_the_wrong_length_are_refused(device, tmp_path, rows):
    source = weighted()
    source.graph.initializer[0].raw_data = bytes(4 * rows * SIDE)
    with pytest.raises(Exception, match="size"):
        vkreduce.session(saved(source, tmp_path / "model.onnx"), device)
