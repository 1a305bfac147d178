"""Exports architectures that vkreduce was not tuned on, small and with random weights, into a folder.

Each comes from both of PyTorch's exporters, as a test case that holds PyTorch's own result.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers

TEXT = {
    "vocab_size": 1000,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
PATCHES = {key: value for key, value in TEXT.items() if key != "vocab_size"} | {
    "image_size": 64,
    "patch_size": 16,
}
GROUPED = TEXT | {"num_key_value_heads": 2, "head_dim": 16, "use_cache": False, "pad_token_id": 0}
BATCH = 2
TOO_HARD_FOR_DYNAMO = {"t5", "swin", "xlnet"}


def text() -> dict[str, torch.Tensor]:
    # Every token sees some key, even through a window. Where one sees none, an export differs from PyTorch.
    lengths = torch.tensor([[12], [10]])
    return {
        "input_ids": torch.randint(5, 1000, (BATCH, 12)),
        "attention_mask": (torch.arange(12) < lengths).long(),
    }


def translation() -> dict[str, torch.Tensor]:
    return text() | {"decoder_input_ids": torch.randint(5, 1000, (BATCH, 5))}


def pictures() -> dict[str, torch.Tensor]:
    return {"pixel_values": torch.randn(BATCH, 3, 64, 64)}


def sound() -> dict[str, torch.Tensor]:
    return {"input_values": torch.randn(BATCH, 4000)}


@dataclass
class Architecture:
    """A class of transformers, and the arguments of its configuration."""

    model: str
    inputs: Callable[[], dict[str, torch.Tensor]]
    settings: dict[str, Any]


ARCHITECTURES = {
    "gpt2": Architecture("GPT2LMHeadModel", text, TEXT | {"use_cache": False}),
    "t5": Architecture(
        "T5ForConditionalGeneration",
        translation,
        {
            "vocab_size": 1000,
            "d_model": 64,
            "d_kv": 16,
            "d_ff": 128,
            "num_layers": 2,
            "num_heads": 4,
            "use_cache": False,
        },
    ),
    "mpnet": Architecture("MPNetModel", text, TEXT),
    "deberta": Architecture(
        "DebertaV2Model",
        text,
        TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8},
    ),
    "modernbert": Architecture("ModernBertModel", text, TEXT | {"pad_token_id": 0, "local_attention": 4}),
    "gemma2": Architecture("Gemma2ForCausalLM", text, GROUPED | {"sliding_window": 4}),
    "qwen3": Architecture("Qwen3ForCausalLM", text, GROUPED),
    "swin": Architecture(
        "SwinModel",
        pictures,
        {"image_size": 64, "embed_dim": 32, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4},
    ),
    "dinov2": Architecture("Dinov2Model", pictures, PATCHES | {"image_size": 96}),
    "clip": Architecture("CLIPVisionModel", pictures, PATCHES),
    "convnext": Architecture(
        "ConvNextV2Model", pictures, {"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 2, 1]}
    ),
    "segformer": Architecture(
        "SegformerForSemanticSegmentation", pictures, {"depths": [1, 1, 1, 1], "decoder_hidden_size": 32}
    ),
    "mobilevit": Architecture(
        "MobileViTModel",
        pictures,
        {
            "image_size": 64,
            "hidden_sizes": [32, 48, 64],
            "neck_hidden_sizes": [8, 16, 24, 32, 40, 48, 64],
            "initializer_range": 0.2,
        },
    ),
    "sam": Architecture(
        "SamVisionModel",
        pictures,
        PATCHES
        | {
            "patch_size": 8,
            "mlp_dim": 128,
            "output_channels": 32,
            "window_size": 3,
            "global_attn_indexes": [1],
            "initializer_range": 0.02,
        },
    ),
    "bart": Architecture(
        "BartModel",
        translation,
        {
            "vocab_size": 1000,
            "d_model": 64,
            "encoder_layers": 2,
            "decoder_layers": 2,
            "encoder_ffn_dim": 128,
            "decoder_ffn_dim": 128,
            "use_cache": False,
        },
    ),
    "gptj": Architecture("GPTJModel", text, TEXT | {"rotary_dim": 8, "use_cache": False}),
    "bloom": Architecture("BloomModel", text, TEXT | {"use_cache": False}),
    "xlnet": Architecture(
        "XLNetModel", text, {"vocab_size": 1000, "d_model": 64, "n_layer": 2, "n_head": 4, "d_inner": 128}
    ),
    "mamba": Architecture("MambaModel", text, TEXT | {"use_cache": False}),
    "efficientnet": Architecture(
        "EfficientNetModel",
        pictures,
        {"width_coefficient": 0.25, "depth_coefficient": 0.3, "hidden_dim": 320, "initializer_range": 0.4},
    ),
    "yolos": Architecture(
        "YolosForObjectDetection", pictures, PATCHES | {"image_size": [96, 128], "num_detection_tokens": 10}
    ),
    "depth_anything": Architecture(
        "DepthAnythingForDepthEstimation",
        pictures,
        {
            "backbone_config": PATCHES
            | {
                "model_type": "dinov2",
                "num_hidden_layers": 4,
                "out_indices": [1, 2, 3, 4],
                "reshape_hidden_states": False,
            },
            "patch_size": 16,
            "reassemble_hidden_size": 64,
            "initializer_range": 0.1,
        },
    ),
    "swin2sr": Architecture(
        "Swin2SRForImageSuperResolution", pictures, {"embed_dim": 16, "depths": [2], "num_heads": [2]}
    ),
    "wav2vec2": Architecture(
        "Wav2Vec2ForCTC",
        sound,
        TEXT | {"conv_dim": [32] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4},
    ),
}


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Takes a model's inputs in order, and gives its first output."""

    def __init__(self, inner: Any, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.inner(**dict(zip(self.names, inputs, strict=True)))[0]


class Recurrent(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.layers = layers(16, 24, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, steps: torch.Tensor) -> Any:
        return self.layers(steps)[0]


def network(name: str) -> tuple[Any, dict[str, torch.Tensor]]:
    torch.manual_seed(0)
    if name in {"lstm", "gru"}:
        return Recurrent(getattr(torch.nn, name.upper())).eval(), {"steps": torch.randn(BATCH, 9, 16)}
    architecture = ARCHITECTURES[name]
    model, inputs = getattr(transformers, architecture.model), architecture.inputs()
    return FirstOutput(model(model.config_class(**architecture.settings)), list(inputs)).eval(), inputs


def export(name: str, exporter: str, case: Path) -> None:
    model, inputs = network(name)
    data = case / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        result = model(*inputs.values())
    for kind, tensors in {"input": inputs.values(), "output": [result]}.items():
        for number, tensor in enumerate(tensors):
            onnx.save_tensor(onnx.numpy_helper.from_array(tensor.numpy()), data / f"{kind}_{number}.pb")
    (case / "data.json").write_text(json.dumps({"rtol": 0, "atol": 1e-4 * result.abs().max().item()}))
    by_exporter: dict[str, dict[str, Any]] = {
        "dynamo": {"dynamo": True, "external_data": False, "verbose": False},
        "torchscript": {"dynamo": False, "opset_version": 17, "dynamic_axes": {name: [0] for name in inputs}},
    }
    torch.onnx.export(
        model, tuple(inputs.values()), case / "model.onnx", input_names=list(inputs), **by_exporter[exporter]
    )


def main() -> None:
    for name in [*ARCHITECTURES, "lstm", "gru"]:
        for exporter in ["torchscript"] if name in TOO_HARD_FOR_DYNAMO else ["dynamo", "torchscript"]:
            export(name, exporter, Path(sys.argv[1], f"{name}_{exporter}"))


if __name__ == "__main__":
    main()
