"""Times ggml's Vulkan back end on single layers, top-k and scans. It prints microseconds as JSON.

A call's time comes from the host's least of 5 for graphs of 60 and of 20 calls, over rotated inputs.
Sums are float32. ggml reads its mode from the environment when it starts, so each mode needs a process.
"""

import argparse
import ctypes
import json
import math
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

Pointer = ctypes.c_void_p
Call = Callable[[], Pointer]

# ggml's numbers, and the offset of `view_src` in its tensor, as of llama.cpp 9222.
KINDS = {"float32": 0, "float16": 1}
FLOAT32_SUMS = 10
VIEW_SOURCE = 232

OPERATORS = {"MatMul", "Attention", "Conv", "TopK", "CumSum"}
ROTATED_BYTES = 1 << 28
NOISE = np.random.default_rng(0).standard_normal(1 << 22, np.float32)


class Parameters(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("buffer", Pointer), ("no_alloc", ctypes.c_bool)]


class Library:
    def __init__(self, folder: Path) -> None:
        self.base, self.vulkan = (
            ctypes.CDLL(str(folder / f"libggml-{name}.so.0"), ctypes.RTLD_GLOBAL)
            for name in ("base", "vulkan")
        )
        self.backend = self("backend_vk_init", 0)

    def __call__(self, name: str, *arguments: Any) -> Pointer:
        function = getattr(self.vulkan if "vk" in name else self.base, f"ggml_{name}")
        function.restype = Pointer
        types: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_float}
        return Pointer(function(*(types.get(type(one), lambda same: same)(one) for one in arguments)))


class Subject:
    """One workload, with several copies of its inputs."""

    def __init__(self, ggml: Library, workload: dict[str, Any]) -> None:
        self.ggml, self.workload = ggml, workload
        self.context = ggml("init", Parameters(1 << 26, None, True))
        self.inputs: list[tuple[Pointer, int, str, Any]] = []
        self.calls = [self.new_call()]
        size = sum(count * np.dtype(dtype).itemsize for _, count, dtype, _ in self.inputs)
        self.calls += [self.new_call() for _ in range(max(1, min(19, ROTATED_BYTES // size)))]
        self.buffer = ggml("backend_alloc_ctx_tensors", self.context, ggml.backend)
        for tensor, count, dtype, values in self.inputs:
            data = np.resize(values.ravel()[:count].astype(dtype), count)
            ggml("backend_tensor_set", tensor, Pointer(data.ctypes.data), 0, data.nbytes)

    def new_input(self, dtype: str, *extents: int, values: Any = NOISE) -> Pointer:
        tensor = self.ggml("new_tensor_4d", self.context, KINDS[dtype], *(*extents, 1, 1)[:4])
        self.inputs.append((tensor, math.prod(extents), dtype, values))
        return tensor

    def new_call(self) -> Call:
        w, new = self.workload, self.new_input
        if w["op"] == "MatMul":
            # Its kernels for a few rows take those in float32.
            left = new(w["dtype"] if w["m"] > 8 else "float32", w["k"], w["m"])
            return self.with_float32_sums("mul_mat", new(w["dtype"], w["k"], w["n"]), left)
        if w["op"] == "Conv":
            # It takes only float32 pictures, in planes.
            x, size = new("float32", *w["shape"][::-1]), w["size"]
            filters = new(w["dtype"], size, size, w["shape"][1] // w["groups"], w["filters"])
            name = "conv_2d_direct" if w["groups"] == 1 else "conv_2d_dw_direct"
            window = [w["stride"], w["stride"], size // 2, size // 2, 1, 1]
            return lambda: self.ggml(name, self.context, filters, x, *window)
        if w["op"] == "TopK":
            # It gives only the indices, and in no order.
            x = new(w["dtype"], *w["shape"][::-1])
            return lambda: self.ggml("top_k", self.context, x, w["k"])
        if w["op"] == "CumSum":
            x = new(w["dtype"], *w["shape"][::-1])
            if w["axis"] == 1:
                return lambda: self.ggml("cumsum", self.context, x)
            return lambda: self.transposed(self.ggml("cumsum", self.context, self.transposed(x)))
        queries = new("float32", w["width"], w["queries"], w["heads"], w["batch"])
        keys, values = (new("float16", w["width"], w["keys"], w["kv_heads"], w["batch"]) for _ in range(2))
        mask = None
        if w["causal"]:
            hidden = np.triu(np.full((w["queries"], w["keys"]), -np.inf, np.float32), 1)
            mask = new("float16", w["keys"], w["queries"], values=hidden)
        return self.with_float32_sums("flash_attn_ext", queries, keys, values, mask, 0.125, 0.0, 0.0)

    def transposed(self, matrix: Pointer) -> Pointer:
        """Its scan goes only along rows."""
        return self.ggml("cont", self.context, self.ggml("transpose", self.context, matrix))

    def with_float32_sums(self, name: str, *arguments: Any) -> Call:
        def call() -> Pointer:
            result = self.ggml(name, self.context, *arguments)
            self.ggml(f"{name}_set_prec", result, FLOAT32_SUMS)
            return result

        return call

    def seconds(self, count: int) -> float:
        ggml, shared = self.ggml, None
        graph = ggml("new_graph", self.context)
        for number in range(count):
            result = self.calls[number % len(self.calls)]()
            # All calls write one tensor, so ggml puts a barrier between them.
            shared = shared or ggml("dup_tensor", self.context, result)
            Pointer.from_address((result.value or 0) + VIEW_SOURCE).value = shared.value
            ggml("build_forward_expand", graph, shared)
            ggml("build_forward_expand", graph, result)
        allocator = ggml("gallocr_new", ggml("backend_get_default_buffer_type", ggml.backend))
        ggml("gallocr_alloc_graph", allocator, graph)
        times = []
        for _ in range(6):
            start = perf_counter()
            ggml("backend_graph_compute", ggml.backend, graph)
            times.append(perf_counter() - start)
        ggml("gallocr_free", allocator)
        return min(times[1:])

    def microseconds(self) -> float:
        each = (self.seconds(60) - self.seconds(20)) / 40
        self.ggml("backend_buffer_free", self.buffer)
        self.ggml("free", self.context)
        return round(each * 1e6, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, help="the folder of libggml-base and libggml-vulkan")
    parser.add_argument("workloads", type=Path)
    arguments = parser.parse_args()
    ggml, workloads = Library(arguments.libraries), json.loads(arguments.workloads.read_text())
    known = [one for one in workloads if one["op"] in OPERATORS and "bits" not in one]
    print(json.dumps({one["name"]: Subject(ggml, one).microseconds() for one in known}))


if __name__ == "__main__":
    main()
