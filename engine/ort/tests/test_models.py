"""Real models from Hugging Face, against the CPU provider and float64 NumPy."""

import os
import subprocess

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import options, profiled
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


def test_minilm(device):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ours, theirs = vkreduce.session(path, device, options()), ort.InferenceSession(path, options())
    for feeds in (sentences(*shape) for shape in [(1, 7), (3, 33), (3, 33), (2, 128), (5, 1), (1, 7)]):
        np.testing.assert_allclose(ours.run(None, feeds)[0], theirs.run(None, feeds)[0], rtol=0, atol=1e-4)
    _, operators, others = profiled(path, device, sentences(2, 9))
    # 13 layer norms and 6 softmaxes, with nothing left of the norms' chains.
    assert operators == 13 + 6 and not {"Pow", "Sqrt"} & set(others)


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
    (audio, *inner), operators, _ = profiled(graph.SerializeToString(), device, feeds)
    samples, *expected = ort.InferenceSession(graph.SerializeToString(), options()).run(None, feeds)
    # 65 instance norms, 31 layer norms, 12 softmaxes and a sum. ONNX Runtime moves a Transpose into the
    # middle of one instance norm first, which leaves that as its two means.
    assert operators == 65 + 31 + 12 + 1 + 1
    assert audio.shape == samples.shape and np.isfinite(audio).all()
    for ours, theirs in zip(inner, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.skipif("VKREDUCE_COMMAND" not in os.environ, reason="VKREDUCE_COMMAND does not name the command")
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_the_command_on_an_embedding_table(axes, device, tmp_path):
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    name, output = "embeddings.word_embeddings.weight", tmp_path / "norms.npy"
    arguments = ["--axes", ",".join(map(str, axes)), "-o", output, "--device", device, "--validate"]
    subprocess.run([os.environ["VKREDUCE_COMMAND"], "reduce", "l2", f"{path}:{name}", *arguments], check=True)
    expected = np.sqrt(np.square(load_file(path)[name].astype(np.float64)).sum(axes))
    np.testing.assert_allclose(np.load(output), expected, rtol=2e-7)
