"""Published architectures with random weights, so that nothing is downloaded, and their export to ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Size = tuple[int, ...]

# Each with its batch sizes and lengths.
SIZES: dict[str, list[Size]] = {"minilm": [(1, 32), (32, 128)], "bert": [(1, 128), (8, 512)]}


def network(name: str, dtype: str, attention: str) -> Any:
    import torch
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    small = BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    results: dict[str, Callable[[Any], Any]] = {
        "minilm": lambda output: output.last_hidden_state.mean(1),
        "bert": lambda output: output.pooler_output,
    }
    inner = BertModel(small if name == "minilm" else BertConfig())
    inner.set_attn_implementation(attention)
    inner.register_forward_hook(lambda _module, _inputs, output: results[name](output))
    return torch.nn.Sequential(inner).eval().to(getattr(torch, dtype))


def example(size: Size) -> Any:
    return np.random.default_rng(0).integers(1000, 30000, size)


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
        (torch.from_numpy(example(size)),),
        path(folder, name, size, dtype),
        input_names=["x"],
        output_names=["y"],
        opset_version=18,
        external_data=False,
        verbose=False,
    )
