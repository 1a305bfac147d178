"""Generates text with a language model, as ONNX Runtime GenAI's builder exports it.

python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p fp16 -e webgpu -o smol
python generate_text.py smol "Why is the sky blue?"
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_ep_vkreduce as vkreduce


class Decoder:
    """One sequence of up to `room` tokens. Its cache stays on the GPU, and is updated in place."""

    def __init__(self, model: Path, head_size: int, room: int) -> None:
        self.session = vkreduce.session(model, "vulkan")
        self.binding = self.session.io_binding()
        # The mask is padded to the cache's room, so that all tokens have the same shapes.
        self.mask, self.length = np.zeros((1, room), np.int64), 0
        self.binding.bind_output("logits")
        for past in self.session.get_inputs():
            if past.name.startswith("past_key_values."):
                dtype = np.float16 if past.type == "tensor(float16)" else np.float32
                cache = vkreduce.empty((1, past.shape[1], room, head_size), dtype)
                self.binding.bind_ortvalue_input(past.name, cache)
                self.binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), cache)

    def logits_after(self, tokens: list[int]) -> Any:
        self.length += len(tokens)
        self.mask[0, : self.length] = 1
        self.binding.bind_cpu_input("input_ids", np.array([tokens]))
        self.binding.bind_cpu_input("attention_mask", self.mask)
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        return self.binding.get_outputs()[0].numpy()[0, -1]


def main() -> None:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    arguments = parser.parse_args()
    config = json.loads((arguments.folder / "genai_config.json").read_text())["model"]
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    chat = f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    prompt, answer = tokenizer.encode(chat).ids, list[int]()
    room = len(prompt) + arguments.tokens
    decoder = Decoder(arguments.folder / "model.onnx", config["decoder"]["head_size"], room)
    while len(answer) < arguments.tokens and config["eos_token_id"] not in answer:
        answer.append(int(decoder.logits_after(answer[-1:] or prompt).argmax()))
    print(tokenizer.decode(answer))


if __name__ == "__main__":
    main()
