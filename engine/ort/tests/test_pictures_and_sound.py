"""Networks of convolutions, with real weights and wholly on Vulkan, against the CPU provider."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_vkreduce as vkreduce
import pytest
from helpers import EXAMPLES, c_example, command, needs_the_command, options
from huggingface_hub import hf_hub_download

EXPORTED = {"resnet50": (2, 3, 224, 224), "vit": (1, 3, 224, 224), "whisper_encoder": (1, 80, 3000)}


def assert_close(ours, path, feeds, share):
    theirs = ort.InferenceSession(path, options()).run(None, feeds)[0]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max(), strict=True)


@pytest.mark.skipif("VKREDUCE_TEST_EXPORTED" not in os.environ, reason="scripts/export-models gives them")
@pytest.mark.parametrize("name", EXPORTED)
def test_exported(name):
    path = Path(os.environ["VKREDUCE_TEST_EXPORTED"], f"{name}.onnx")
    feeds = {"x": np.random.default_rng(0).uniform(-1, 1, EXPORTED[name]).astype(np.float32)}
    assert_close(vkreduce.session(path, "vulkan", options(alone=True)).run(None, feeds)[0], path, feeds, 1e-4)


@pytest.fixture(scope="module")
def piper():
    return hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def phonemes(count, noise=0.0):
    """The scales are those of the sound's noise, of the durations, and of their noise."""
    return {
        "input": np.random.default_rng(count).integers(14, 60, (1, count)),
        "input_lengths": np.array([count]),
        "scales": np.array([noise, 1, noise], np.float32),
    }


def test_piper(piper):
    session = vkreduce.session(piper, "vulkan", options(alone=True))
    for feeds in (phonemes(11), phonemes(6)):
        assert_close(session.run(None, feeds)[0], piper, feeds, 1e-3)


@needs_the_command
def test_piper_from_the_command_in_stages(piper, device, tmp_path):
    np.savez(tmp_path / "in.npz", **phonemes(11))
    files = [f"{name}={tmp_path}/in.npz:{name}" for name in phonemes(11)]
    command("run", piper, *files, "-o", tmp_path, "--device", device, "--validate")
    assert_close(np.load(tmp_path / "output_0.npy"), piper, phonemes(11), 1e-3)


def pictures(data):
    """Those of a PPM file, each as [1, 3, H, W]."""
    start = 0
    while header := re.compile(rb"P6 (\d+) (\d+) 255\n").match(data, start):
        width, height = map(int, header.groups())
        start = header.end() + 3 * width * height
        yield (
            np.frombuffer(data[header.end() : start], np.uint8)
            .reshape(1, height, width, 3)
            .transpose(0, 3, 1, 2)
        )


@needs_the_command
def test_the_example_for_games(tmp_path):
    path, frames = tmp_path / "upscale.onnx", tmp_path / "frames.ppm"
    subprocess.run([sys.executable, EXAMPLES / "upscale_model.py", path], check=True)
    # The validation layer would print what it finds.
    assert c_example("upscale", tmp_path)(path, frames, "--validate") == ""
    found, session = list(pictures(frames.read_bytes())), ort.InferenceSession(path, options())
    assert len({rendered.tobytes() for rendered in found[::2]}) == 100
    for rendered, upscaled in zip(found[::2], found[1::2], strict=True):
        (expected,) = session.run(None, {"rendered": (rendered / 127.5 - 1).astype(np.float32)})
        assert upscaled.shape == (1, 3, 180, 320)
        assert np.abs(upscaled - np.clip(127.5 * (expected + 1), 0, 255)).max() < 0.501
