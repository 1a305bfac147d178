"""Real models from Hugging Face, against the CPU provider and float64 NumPy."""

import os
import re

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import c_example, command, needs_the_command, options, profiled
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def sentences(batch, length):
    random = np.random.default_rng(length)
    mask = (np.arange(length) < random.integers(1, length + 1, (batch, 1))).astype(np.int64)
    return {
        "input_ids": random.integers(1000, 30000, mask.shape),
        "attention_mask": mask,
        "token_type_ids": 0 * mask,
    }


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def check_minilm(path, feeds, result):
    expected = ort.InferenceSession(path, options()).run(None, feeds)[0]
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4, strict=True)


def test_minilm(minilm, device):
    session = vkreduce.session(minilm, device, options(alone=device == "vulkan"))
    for feeds in (sentences(*shape) for shape in [(1, 7), (3, 33), (3, 33), (2, 128), (5, 1), (1, 7)]):
        check_minilm(minilm, feeds, session.run(None, feeds)[0])
    _, operators, others = profiled(minilm, device, sentences(2, 9))
    if device == "vulkan":
        assert (operators, others) == (1, [])
    else:
        # 13 layer norms and 6 softmaxes, with nothing left of the norms' chains.
        assert operators == 13 + 6 and not {"Pow", "Sqrt"} & set(others)


@pytest.mark.parametrize("device", ["vulkan"], indirect=True)
def test_quantized_minilm(minilm, device):
    path, feeds = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), sentences(2, 19)
    (ours,), operators, others = profiled(path, device, feeds)
    theirs, unquantized = (ort.InferenceSession(one, options()).run(None, feeds)[0] for one in (path, minilm))
    assert (operators, others) == (1, [])
    # One activation that rounds the other way changes all that follows by about as much as quantising does.
    assert np.linalg.norm(ours - unquantized) < 1.1 * np.linalg.norm(theirs - unquantized)
    assert np.linalg.norm(ours - theirs) < np.linalg.norm(theirs - unquantized)


@needs_the_command
@pytest.mark.parametrize("shape", [(1, 7), (3, 33)])
def test_minilm_from_the_command(shape, minilm, device, tmp_path):
    feeds = sentences(*shape)
    np.savez(tmp_path / "in.npz", **feeds)
    files = [f"{name}={tmp_path}/in.npz:{name}" for name in feeds]
    command("run", minilm, *files, "-o", tmp_path, "--device", device, "--validate")
    check_minilm(minilm, feeds, np.load(tmp_path / "output_0.npy"))


@needs_the_command
def test_minilm_takes_at_most_80_dispatches(minilm):
    plan = command("explain", minilm, "--shape", "2,9", "--device", "vulkan")
    assert 0 < int(re.search(r"^dispatches: (\d+)$", plan, re.MULTILINE)[1]) <= 80


@needs_the_command
def test_minilm_from_c_in_the_hosts_own_command_buffer(minilm, tmp_path):
    run = c_example("model", tmp_path)
    for tokens in ([101, 7592, 2088, 102], [101, *range(2000, 2031), 102]):
        printed = run(minilm, *map(str, tokens))
        ids = np.array([tokens])
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        check_minilm(minilm, feeds, np.array(printed.split(), np.float32).reshape(1, len(tokens), -1))


@pytest.mark.skipif("VKREDUCE_TEST_KOKORO" not in os.environ, reason="it is 325 MB: set VKREDUCE_TEST_KOKORO")
def test_kokoro(device):
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    path, random = hf_hub_download(repository, "onnx/model.onnx"), np.random.default_rng(0)
    style = random.normal(0, 0.1, (1, 256)).astype(np.float32)
    feeds = {"input_ids": random.integers(16, 100, (1, 12)), "style": style, "speed": np.ones(1, np.float32)}
    # The vocoder integrates a phase, so that even the CPU provider's samples change with its optimisation
    # level. What can be compared is the pitch and the features that go into it.
    graph = onnx.load(path)
    names = ["/encoder/F0_proj/Conv_output_0", "/decoder/decoder/generator/LeakyRelu_output_0"]
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    (audio, *inner), operators, others = profiled(graph.SerializeToString(), device, feeds)
    samples, *expected = ort.InferenceSession(graph.SerializeToString(), options()).run(None, feeds)
    # 65 instance norms, 31 layer norms, 12 softmaxes and a sum. ONNX Runtime moves a Transpose into the
    # middle of one instance norm first, which leaves that as its two means.
    assert device == "vulkan" or operators == 65 + 31 + 12 + 1 + 1
    assert device == "cpu" or set(others) == {"LSTM", "STFT"}
    assert audio.shape == samples.shape and np.isfinite(audio).all()
    for ours, theirs in zip(inner, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


@needs_the_command
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_the_command_on_an_embedding_table(axes, device, tmp_path):
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    name, output = "embeddings.word_embeddings.weight", tmp_path / "norms.npy"
    arguments = ["--axes", ",".join(map(str, axes)), "-o", output, "--device", device, "--validate"]
    command("reduce", "l2", f"{path}:{name}", *arguments)
    expected = np.sqrt(np.square(load_file(path)[name].astype(np.float64)).sum(axes))
    np.testing.assert_allclose(np.load(output), expected, rtol=2e-7)
