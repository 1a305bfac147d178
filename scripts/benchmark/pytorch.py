"""PyTorch on CUDA, eager and compiled, replayed as a CUDA graph so that Python's overhead does not count."""

from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from torch.nn import functional
from workloads import CALLS, EPSILON, REPEATS, Workload

Function = Callable[..., Any]


def function(workload: Workload) -> Function:
    axes, trailing = workload.axes, workload.shape[workload.axes[0] :]

    def statistics(x: Any) -> Any:
        variance, mean = torch.var_mean(x, axes, correction=0)
        return mean, torch.rsqrt(variance + EPSILON)

    functions: dict[str, Function] = {
        "ReduceSum": lambda x: x.sum(axes),
        "ReduceMean": lambda x: x.mean(axes),
        "GlobalAveragePool": lambda x: x.mean(axes),
        "ReduceMax": lambda x: x.amax(axes),
        "ReduceL2": lambda x: torch.linalg.vector_norm(x, dim=axes),
        "ReduceLogSumExp": lambda x: x.logsumexp(axes),
        "ArgMax": lambda x: x.argmax(axes[0]),
        "TopK": lambda x: x.topk(workload.k, axes[0]),
        "CumSum": lambda x: x.cumsum(axes[0]),
        "AverageInvStdDev": statistics,
        "Softmax": lambda x: x.softmax(axes[0]),
        "LogSoftmax": lambda x: x.log_softmax(axes[0]),
        "LayerNormalization": lambda x, w, b: functional.layer_norm(x, trailing, w, b, EPSILON),
        "RMSNormalization": lambda x, w: functional.rms_norm(x, trailing, w, EPSILON),
        "GroupNormalization": lambda x, w, b: functional.group_norm(x, workload.groups, w, b, EPSILON),
        "InstanceNormalization": lambda x, w, b: functional.instance_norm(x, weight=w, bias=b, eps=EPSILON),
    }
    return functions[workload.op]


def random(workload: Workload, shape: tuple[int, ...]) -> Any:
    return torch.empty(shape, dtype=getattr(torch, workload.dtype), device="cuda").uniform_(-2, 2)


def microseconds(call: Function, arguments: list[list[Any]]) -> float:
    graph = torch.cuda.CUDAGraph()
    call(*arguments[0])
    with torch.cuda.graph(graph):
        for index in range(CALLS):
            call(*arguments[index % len(arguments)])
    times = []
    for _ in range(REPEATS + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1000 / CALLS)
    return float(median(times[1:]))


def compiled(workload: Workload) -> Function:
    torch.compiler.reset()
    result: Function = torch.compile(function(workload), dynamic=False, fullgraph=True)
    return result


def precompile(workload: Workload) -> None:
    """Fills the compiler's cache on disk. Several processes can do this at once; timing they cannot."""
    compiled(workload)(*(random(workload, shape) for shape in [workload.shape, *workload.affine_shapes]))


def arguments_of(workload: Workload) -> list[list[Any]]:
    affine = [random(workload, shape) for shape in workload.affine_shapes]
    return [[random(workload, workload.shape), *affine] for _ in range(workload.copies)]


def measure(workload: Workload) -> dict[str, float]:
    arguments = arguments_of(workload)
    calls = {"eager": function(workload), "compiled": compiled(workload)}
    return {name: microseconds(call, arguments) for name, call in calls.items()}


def copy_gbps() -> float:
    a, b = (torch.rand(1 << 28, device="cuda") for _ in range(2))
    return float(2 * a.nbytes / microseconds(torch.Tensor.copy_, [[a, b], [b, a]]) / 1e3)
