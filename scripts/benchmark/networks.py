"""Published architectures with random weights, so that nothing is downloaded, and their export to ONNX."""

from pathlib import Path
from typing import Any

import numpy as np

Size = tuple[int, ...]

# Each with its batch sizes and, for text, its lengths.
SIZES: dict[str, list[Size]] = {
    "minilm": [(1, 32), (32, 128)],
    "bert": [(1, 128), (8, 512)],
    "vit": [(1,), (16,)],
    "whisper_encoder": [(1,)],
    "smollm2_prompt": [(1, 256)],
    "resnet50": [(1,), (32,)],
    "mobilenet_v3": [(1,), (32,)],
}
# No kernel and no threshold was tuned on these.
OTHER_SIZES: dict[str, list[Size]] = {
    "gpt2": [(4, 256)],
    "t5_encoder": [(4, 256)],
    "deberta": [(4, 256)],
    "wav2vec2": [(1,)],
    "segformer": [(8,)],
    "swin": [(8,)],
    "convnext": [(8,)],
    "efficientnet": [(8,)],
}
# With their names in torchvision.
CLASSIFIERS = {
    "resnet50": "resnet50",
    "mobilenet_v3": "mobilenet_v3_large",
    "swin": "swin_t",
    "convnext": "convnext_tiny",
    "efficientnet": "efficientnet_b0",
}
PICTURE = (3, 224, 224)
# Thirty seconds of speech in 80 bands, and ten seconds as samples.
SPEECH = {"whisper_encoder": (80, 3000), "wav2vec2": (160_000,)}


def classifier(name: str) -> Any:
    import torch
    from torchvision import models

    model = models.get_model(CLASSIFIERS[name])
    # The statistics of one batch keep a deep random network's values from vanishing.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, *PICTURE))
    return model


def transformer(name: str) -> Any:
    import transformers

    match name:
        case "minilm":
            return transformers.BertModel(
                transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
            )
        case "bert":
            return transformers.BertModel(transformers.BertConfig())
        case "vit":
            return transformers.ViTModel(transformers.ViTConfig())
        case "whisper_encoder":
            base = transformers.WhisperConfig(
                d_model=512,
                encoder_layers=6,
                encoder_attention_heads=8,
                encoder_ffn_dim=2048,
                decoder_layers=1,
                decoder_attention_heads=8,
            )
            return transformers.WhisperModel(base).encoder
        case "smollm2_prompt":
            smollm2 = transformers.LlamaConfig(
                vocab_size=49152,
                hidden_size=576,
                intermediate_size=1536,
                num_hidden_layers=30,
                num_attention_heads=9,
                num_key_value_heads=3,
                tie_word_embeddings=True,
            )
            return transformers.LlamaForCausalLM(smollm2)
        case "gpt2":
            return transformers.GPT2Model(transformers.GPT2Config(use_cache=False))
        case "t5_encoder":
            return transformers.T5EncoderModel(transformers.T5Config())
        case "deberta":
            base = transformers.DebertaV2Config(
                vocab_size=32000,
                hidden_size=768,
                num_hidden_layers=12,
                num_attention_heads=12,
                intermediate_size=3072,
                relative_attention=True,
                pos_att_type=["p2c", "c2p"],
                position_buckets=256,
            )
            return transformers.DebertaV2Model(base)
        case "wav2vec2":
            return transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())
        case "segformer":
            return transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig())
    raise ValueError(f"{name} is not a transformer")


def result(name: str, model: Any, x: Any) -> Any:
    """The one tensor that a user takes from the model."""
    match name:
        case "minilm" | "gpt2" | "t5_encoder" | "deberta":
            return model(x).last_hidden_state.mean(1)
        case "bert" | "vit":
            return model(x).pooler_output
        case "whisper_encoder":
            return model(x).last_hidden_state
        case "smollm2_prompt":
            return model(x, use_cache=False, logits_to_keep=1).logits
        case "wav2vec2" | "segformer":
            return model(x).logits
    return model(x)


def network(name: str, dtype: str, attention: str) -> Any:
    import torch

    torch.manual_seed(0)
    if name in CLASSIFIERS:
        model = classifier(name)
    else:
        model = transformer(name)
        # One that has no other kind keeps its eager attention.
        model.set_attn_implementation(attention if model._supports_sdpa else "eager")

    class Network(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            return result(name, self.model, x)

    return Network().eval().to(getattr(torch, dtype))


def example(name: str, size: Size, dtype: str) -> Any:
    """Tokens for a batch with a length, and otherwise pictures or speech."""
    random = np.random.default_rng(0)
    if len(size) == 2:
        return random.integers(1000, 30000, size)
    return random.standard_normal(size + SPEECH.get(name, PICTURE)).astype(dtype)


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
        (torch.from_numpy(example(name, size, dtype)),),
        path(folder, name, size, dtype),
        input_names=["x"],
        output_names=["y"],
        opset_version=18,
        external_data=False,
        verbose=False,
    )
