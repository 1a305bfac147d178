"""Published architectures with random weights, so that nothing is downloaded, and their export to ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Size = tuple[int, ...]

# Each with its batch sizes and, for text, its lengths.
SIZES: dict[str, list[Size]] = {
    "minilm": [(1, 32), (32, 128)],
    "bert": [(1, 128), (8, 512)],
    "resnet50": [(1,), (32,)],
    "mobilenet_v3": [(1,), (32,)],
}
PICTURE = (3, 224, 224)


def classifier(name: str) -> Any:
    import torch
    from torchvision import models

    model = models.resnet50() if name == "resnet50" else models.mobilenet_v3_large()
    # The statistics of one batch keep a deep random network's values from vanishing.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, *PICTURE))
    return model


def encoder(name: str, attention: str) -> Any:
    from transformers import BertConfig, BertModel

    small = BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    results: dict[str, Callable[[Any], Any]] = {
        "minilm": lambda output: output.last_hidden_state.mean(1),
        "bert": lambda output: output.pooler_output,
    }
    inner = BertModel(small if name == "minilm" else BertConfig())
    inner.set_attn_implementation(attention)
    inner.register_forward_hook(lambda _module, _inputs, output: results[name](output))
    return inner


def network(name: str, dtype: str, attention: str) -> Any:
    import torch

    torch.manual_seed(0)
    inner = encoder(name, attention) if name in {"minilm", "bert"} else classifier(name)
    return torch.nn.Sequential(inner).eval().to(getattr(torch, dtype))


def example(size: Size, dtype: str) -> Any:
    """Tokens for a batch with a length, and otherwise pictures."""
    random = np.random.default_rng(0)
    if len(size) == 2:
        return random.integers(1000, 30000, size)
    return random.standard_normal(size + PICTURE).astype(dtype)


def label(name: str, size: Size, dtype: str) -> str:
    return f"{name} {'x'.join(map(str, size))} {dtype}"


def path(folder: Path, name: str, size: Size, dtype: str) -> Path:
    return folder / f"{label(name, size, dtype).replace(' ', '-')}.onnx"


def export(folder: Path, name: str, size: Size, dtype: str) -> None:
    import torch

    torch.set_num_threads(1)
    # Exported "sdpa" attention holds IsNaN, which the WebGPU provider leaves to the CPU.
    torch.onnx.export(
        network(name, dtype, "eager"),
        (torch.from_numpy(example(size, dtype)),),
        path(folder, name, size, dtype),
        input_names=["x"],
        output_names=["y"],
        opset_version=18,
        external_data=False,
        verbose=False,
    )
