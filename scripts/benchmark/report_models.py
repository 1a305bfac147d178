"""The tables and the chart of whole models, and of the layers that they are made of."""

from math import ceil
from statistics import geometric_mean, median

from figures import Row, read, share, table, times
from svg import bar, grid_line, mark, picture, text

WEBGPU = ("webgpu", "webgpu_captured")
PYTORCH = ("torch_eager", "torch_graph")


def fastest(ms: Row, modes: tuple[str, ...]) -> float | None:
    """None where the peer could run the model in no mode."""
    return min((ms[mode] for mode in modes if mode in ms), default=None)


def ratio(theirs: float | None, ours: float) -> float | None:
    return None if theirs is None else theirs / ours


def ratio_cells(ratios: list[float | None]) -> list[str]:
    return ["" if one is None else times(one) for one in ratios]


def mean_cells(lines: list[list[float | None]]) -> list[str]:
    return [times(geometric_mean(filter(None, column))) for column in zip(*lines, strict=True)]


def whole_models(file: str) -> str:
    def leads(ms: Row) -> list[float | None]:
        return [ratio(fastest(ms, peer), ms["vkreduce"]) for peer in (PYTORCH, WEBGPU)]

    def cells(ms: Row) -> list[str]:
        errors = [f"{ms[key]:.0e}" if key in ms else "" for key in ("vkreduce_error", "webgpu_error")]
        return [
            f"{ms['vkreduce']:.2f}",
            *ratio_cells(leads(ms)),
            f"{ms['vkreduce_no_features']:.2f}",
            *errors,
        ]

    models = read(file)
    heads = ["model", "H100 ms", "PyTorch", "WebGPU", "with no feature, ms", "our error", "WebGPU's"]
    means = ["**geometric mean**", "", *mean_cells([leads(ms) for ms in models.values()]), "", "", ""]
    return table(heads, [*([name, *cells(ms)] for name, ms in models.items()), means])


def first_results() -> str:
    models = read("h100-models").values()
    lines = []
    for name, key in {"with no cache": "vkreduce_first", "with ours": "vkreduce_cached_first"}.items():
        own = [ms[key] for ms in models]
        leads = [ms["webgpu_first"] / ms[key] for ms in models]
        spread = [geometric_mean(leads), min(leads), max(leads)]
        lines.append([name, f"{min(own):.0f} to {max(own):.0f}", *map(times, spread)])
    return table(["", "H100 ms", "against WebGPU", "the lowest", "the highest"], lines)


def on_the_cpu() -> str:
    def cells(us: Row) -> list[str]:
        return [f"{us['vkreduce'] / 1e3:.1f}", times(us["onnxruntime"] / us["vkreduce"])]

    lines = ([name, *cells(us)] for name, us in read("cpu-2-models").items())
    return table(["model", "ms", "ONNX Runtime"], lines)


def layers(group: str) -> str:
    def leads(row: Row) -> list[float]:
        # On cooperative matrices ggml rounds float32 factors, so there its plain mode is the only peer.
        modes = ["ggml_plain", *(["ggml_khr", "ggml_nvidia"] if row["dtype"] == "float16" else [])]
        return [min(row[mode] for mode in modes) / row["us"], row["ggml_plain"] / row["plain_us"]]

    def cells(row: Row) -> list[str]:
        best, plain = map(times, leads(row)) if "ggml_plain" in row else ("", "")
        return [f"{row['us']:.1f}", f"{share(row):.0%}", best, f"{row['plain_us']:.1f}", plain]

    rows = read("h100-layers")[group]
    compared = [leads(row) for row in rows.values() if "ggml_plain" in row]
    best, plain = (times(geometric_mean(column)) for column in zip(*compared, strict=True))
    lines = [[name, *cells(row)] for name, row in rows.items()]
    heads = ["workload", "H100 us", "limit", "ggml's best", "with no matrices, us", "ggml's plain"]
    return table(heads, [*lines, ["**geometric mean**", "", "", best, "", plain]])


def random_products() -> str:
    ratios = [row["us"] / row["whole_us"] for row in read("h100-layers")["random"]]
    cells = [str(len(ratios)), f"{median(ratios):.2f}", f"{max(ratios):.2f}"]
    return table(["products", "median", "highest"], [cells])


def decoding() -> str:
    rates = read("h100-decoding")
    names = {"padded_mask": "vkreduce, padded mask", "growing_mask": "vkreduce, growing mask"}
    names |= {"llama_cpp": "llama.cpp 9222 on Vulkan"}
    return table(["", "H100 tokens a second"], ([name, f"{rates[key]:.0f}"] for key, name in names.items()))


def chart() -> str:
    """A bar for our speed on each model, in units of PyTorch's, with marks for the peers."""
    left, width, step, top = 210, 550, 17, 52
    speeds = {}
    for name, ms in read("h100-models").items():
        pytorch, webgpu = fastest(ms, PYTORCH), fastest(ms, WEBGPU)
        assert pytorch and webgpu, f"a peer lacks {name}"
        speeds[name] = (pytorch / ms["vkreduce"], pytorch / webgpu)
    halves = ceil(2 * max(ours for ours, _ in speeds.values()))
    unit, bottom = 2 * width / halves, top + step * len(speeds)

    parts = [text(8, 20, "Speed on an H100, longer is faster"), bar(240, 16, 24), text(270, 20, "vkreduce")]
    parts += [mark(350, 16, is_filled=True), text(360, 20, "PyTorch on CUDA, in its faster mode")]
    parts += [mark(600, 16, is_filled=False), text(610, 20, "ONNX Runtime on WebGPU")]
    for half in range(halves + 1):
        parts += grid_line(round(left + unit * half / 2), top, bottom, f"{half / 2:g}x")
    for line, (name, (ours, webgpu)) in enumerate(speeds.items()):
        y = top + step * line
        parts += [text(left - 8, y + 4, name, "end"), bar(left, y, unit * ours)]
        parts += [mark(left + unit, y, is_filled=True), mark(left + unit * webgpu, y, is_filled=False)]
    return picture(left + width + 40, bottom + 20, parts)
