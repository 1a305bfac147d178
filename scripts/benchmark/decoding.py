"""Tokens a second of a float16 model of SmolLM2-135M's shape, through our provider and in llama.cpp.

The weights are random. As in llama-bench, 128 tokens are decoded from an empty cache, and the logits of each
reach the host. It needs our wheel, onnx, and the gguf package.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import onnx
import onnxruntime_ep_vkreduce as vkreduce

LAYERS, HIDDEN, INNER, HEADS, KEY_HEADS, WIDTH, VOCABULARY, CONTEXT = 30, 576, 1536, 9, 3, 64, 49152, 8192
TOKENS, ROOM, REPEATS = 128, 256, 5
NOISE = (np.random.default_rng(0).standard_normal(1_000_003) * 0.02).astype(np.float16)
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


def matrix(*shape: int) -> Any:
    return np.resize(NOISE, shape)


class Graph:
    """The nodes that ONNX Runtime GenAI's builder writes for this model."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op_type: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
        outputs = outputs or [f"v{len(self.nodes)}"]
        domain = "com.microsoft" if op_type.startswith(("Skip", "Group")) else ""
        self.nodes.append(onnx.helper.make_node(op_type, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def product(self, x: str, depth: int, columns: int) -> str:
        return self.add("MatMul", x, self.constant(matrix(depth, columns)))

    def norm(self, residual: str, x: str) -> tuple[str, str]:
        outputs, scale = [f"{x}.normal", "", "", f"{x}.sum"], self.constant(np.ones(HIDDEN, np.float16))
        return self.add("SkipSimplifiedLayerNormalization", residual, x, scale, outputs=outputs), outputs[3]

    def decoder(self) -> None:
        one, int32 = self.constant(np.array([1])), onnx.TensorProto.INT32
        last = self.add("Sub", self.add("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(np.array(1)))
        shared = [self.add("Cast", last, to=int32), self.add("Cast", total, to=int32)]
        shared += [self.constant(matrix(CONTEXT, WIDTH // 2)) for _ in range(2)]
        table = self.constant(matrix(HIDDEN, VOCABULARY))
        residual = self.add("Gather", self.add("Transpose", table), "input_ids")
        x = self.add("SimplifiedLayerNormalization", residual, self.constant(np.ones(HIDDEN, np.float16)))
        for caches in zip(CACHES[::2], CACHES[1::2], strict=True):
            packed = self.product(x, HIDDEN, (HEADS + 2 * KEY_HEADS) * WIDTH)
            inputs = [packed, "", "", *(f"past_key_values.{name}" for name in caches), *shared]
            outputs = [f"{packed}.attended", *(f"present.{name}" for name in caches)]
            attended = self.add(
                "GroupQueryAttention",
                *inputs,
                outputs=outputs,
                num_heads=HEADS,
                kv_num_heads=KEY_HEADS,
                do_rotary=1,
            )
            x, residual = self.norm(residual, self.product(attended, HIDDEN, HIDDEN))
            gate, up = self.product(x, HIDDEN, INNER), self.product(x, HIDDEN, INNER)
            active = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
            x, residual = self.norm(residual, self.product(active, INNER, HIDDEN))
        self.add("MatMul", x, table, outputs=["logits"])


def onnx_model() -> bytes:
    graph, port, half = Graph(), onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT16
    graph.decoder()
    inputs = [
        port(name, onnx.TensorProto.INT64, [1, f"{name}_length"]) for name in ("input_ids", "attention_mask")
    ]
    inputs += [port(f"past_key_values.{name}", half, [1, KEY_HEADS, "past", WIDTH]) for name in CACHES]
    outputs = [
        port("logits", half, None),
        *(port(f"present.{name}", half, [1, KEY_HEADS, "present", WIDTH]) for name in CACHES),
    ]
    whole = onnx.helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.constants)
    opsets = [onnx.helper.make_opsetid("", 22), onnx.helper.make_opsetid("com.microsoft", 1)]
    return bytes(onnx.helper.make_model(whole, opset_imports=opsets, ir_version=10).SerializeToString())


def ours(session: Any, pads_the_mask: bool) -> float:
    binding, logits = session.io_binding(), np.empty((1, 1, VOCABULARY), np.float16)
    binding.bind_output("logits", "cpu", 0, logits.dtype, logits.shape, logits.ctypes.data)
    for name in CACHES:
        cache = vkreduce.empty((1, KEY_HEADS, ROOM, WIDTH), np.float16)
        binding.bind_ortvalue_input(f"past_key_values.{name}", cache)
        binding.bind_ortvalue_output(f"present.{name}", cache)
    rates = []
    for _ in range(1 + REPEATS):
        start, mask = perf_counter(), np.zeros((1, ROOM), np.int64)
        for position in range(TOKENS):
            mask[0, position] = 1
            binding.bind_cpu_input("input_ids", np.array([[position]]))
            binding.bind_cpu_input("attention_mask", mask if pads_the_mask else mask[:, : position + 1])
            session.run_with_iobinding(binding)
        rates.append(TOKENS / (perf_counter() - start))
    assert np.isfinite(logits).all() and logits.any()
    return median(rates[1:])


def write_gguf(path: Path) -> None:
    from gguf import GGUFWriter

    writer, ones = GGUFWriter(path, "llama"), np.ones(HIDDEN, np.float32)
    sizes = {"context_length": CONTEXT, "embedding_length": HIDDEN, "block_count": LAYERS}
    sizes |= {"feed_forward_length": INNER, "vocab_size": VOCABULARY, "rope.dimension_count": WIDTH}
    for key, size in (sizes | {"attention.head_count": HEADS, "attention.head_count_kv": KEY_HEADS}).items():
        writer.add_uint32(f"llama.{key}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")
    writer.add_tensor("token_embd.weight", matrix(VOCABULARY, HIDDEN))
    writer.add_tensor("output_norm.weight", ones)
    rows = {"attn_q": HIDDEN, "attn_k": KEY_HEADS * WIDTH, "attn_v": KEY_HEADS * WIDTH, "attn_output": HIDDEN}
    layer = {
        name: matrix(count, HIDDEN) for name, count in (rows | {"ffn_gate": INNER, "ffn_up": INNER}).items()
    }
    layer |= {"ffn_down": matrix(HIDDEN, INNER), "attn_norm": ones, "ffn_norm": ones}
    for number in range(LAYERS):
        for name, weights in layer.items():
            writer.add_tensor(f"blk.{number}.{name}.weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(program: str) -> float:
    """The faster of its two kinds of attention."""
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(path := Path(folder) / "model.gguf")
        line = [program, "-m", str(path), "-p", "0", "-n", str(TOKENS), "-fa", "0,1", "-o", "json"]
        runs = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
    assert all("Vulkan" in run["backends"] for run in runs)
    return max(float(median(run["samples_ts"])) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--llama-bench", required=True, help="that of conda-forge's llama.cpp 9222")
    arguments = parser.parse_args()
    session = vkreduce.session(onnx_model(), "vulkan")
    rates = {"padded_mask": ours(session, True), "growing_mask": ours(session, False)}
    arguments.output.write_text(json.dumps(rates))
    arguments.output.write_text(json.dumps(rates | {"llama_cpp": llama_cpp(arguments.llama_bench)}))


if __name__ == "__main__":
    main()
