"""Exports models from Hugging Face to ONNX, into the folder that it is given."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForImageClassification, WhisperModel


def networks() -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    """Each with its name and the shape of its input."""
    classifier = AutoModelForImageClassification.from_pretrained
    yield "resnet50", classifier("microsoft/resnet-50"), (2, 3, 224, 224)
    yield "vit", classifier("google/vit-base-patch16-224"), (1, 3, 224, 224)
    yield "whisper_encoder", WhisperModel.from_pretrained("openai/whisper-tiny").encoder, (1, 80, 3000)


def main() -> None:
    for name, network, shape in networks():
        network.register_forward_hook(lambda _module, _inputs, output: output[0])
        path, inputs = Path(sys.argv[1], f"{name}.onnx"), (torch.zeros(shape),)
        torch.onnx.export(network.float().eval(), inputs, path, input_names=["x"], external_data=False)


if __name__ == "__main__":
    main()
