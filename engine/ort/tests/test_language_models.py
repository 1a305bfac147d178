"""SmolLM2 with its real weights, as scripts/export-smollm writes it, against the CPU provider."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from helpers import options, profiled

EXAMPLE = Path(__file__).parents[1] / "examples" / "generate_text.py"

# "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
PROMPT = [1, 4093, 198, 4898, 314, 260, 6376, 4461, 47, 2, 198, 1, 520, 9531, 198]
TOKENS = 32

pytestmark = [
    pytest.mark.skipif("VKREDUCE_TEST_SMOLLM" not in os.environ, reason="see scripts/export-smollm"),
    pytest.mark.parametrize("device", ["vulkan"], indirect=True),
    pytest.mark.parametrize("precision", ["fp16", "int4"]),
]


def folder_of(precision):
    return Path(os.environ["VKREDUCE_TEST_SMOLLM"]) / precision


def first_feeds():
    empty = np.zeros((1, 3, 0, 64), np.float16)
    feeds = {f"past_key_values.{layer}.{kind}": empty for layer in range(30) for kind in ("key", "value")}
    return feeds | {"input_ids": np.array([PROMPT]), "attention_mask": np.ones((1, len(PROMPT)), np.int64)}


def reference_session(path):
    """The export lets the CPU provider round activations to 8 bits, which would be the larger error."""
    model = onnx.load(path)
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return ort.InferenceSession(model.SerializeToString(), options())


def test_the_logits_of_32_tokens(precision, device):
    path = folder_of(precision) / "model.onnx"
    ours = runpy.run_path(str(EXAMPLE))["Decoder"](path, 64, len(PROMPT) + TOKENS)
    theirs, feeds, worst = reference_session(path), first_feeds(), 0
    pasts = [one.name.replace("present", "past_key_values") for one in theirs.get_outputs()[1:]]
    for _ in range(1 + TOKENS):
        logits, *presents = theirs.run(None, feeds)
        expected = logits[0, -1].astype(np.float64)
        actual = ours.logits_after(feeds["input_ids"][0].tolist())
        worst = max(worst, np.abs(actual - expected).max() / np.abs(expected).max())
        mask = np.ones((1, feeds["attention_mask"].size + 1), np.int64)
        feeds = dict(zip(pasts, presents, strict=True))
        feeds |= {"input_ids": np.array([[expected.argmax()]]), "attention_mask": mask}
    print(f"the worst error is {worst:.2g} of the largest logit")
    # Both sides keep float16 between some nodes, and not between the same ones.
    assert worst < 1e-2


def test_it_is_one_partition(precision, device):
    _, operators, others = profiled(folder_of(precision) / "model.onnx", device, first_feeds())
    assert (operators, others) == (1, [])


def test_the_example(precision, device):
    line = [sys.executable, EXAMPLE, folder_of(precision), "What is the capital of France?", "--tokens", "9"]
    assert "Paris" in subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout
