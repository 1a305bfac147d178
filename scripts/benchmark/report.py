"""Draws the charts and fills the tables of docs/, from the measurements in docs/data."""

import json
import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from statistics import geometric_mean, median
from typing import Any

from svg import bar, grid_line, mark, picture, text
from workloads import ROOT, Report

DOCS = ROOT / "docs"
CARDS = ("h100", "h200")
PEERS = {"eager": "eager", "compiled": "compiled", "cub": "CUB", "webgpu": "WebGPU"}
Row = dict[str, Any]


def read(name: str) -> Any:
    return json.loads((DOCS / "data" / f"{name}.json").read_text())


def load(name: str) -> Report:
    """A report whose limits come from the best rates that anyone reached in its run."""
    report: Report = read(name)
    empty, rates = report["empty_us"], [report["read_gbps"], report["copy_gbps"]]
    rates[1] = max(rates[1], report.get("pytorch_copy_gbps", 0))
    for row in report["rows"]:
        if row["name"] == "sum_all_1g" or row["normalizes"] and row["class"] != "small":
            best = min([row["us"], *(us for peer, us in row.get("peers_us", {}).items() if peer != "webgpu")])
            rates[row["normalizes"]] = max(rates[row["normalizes"]], row["bytes"] / (best - empty) / 1e3)
    for row in report["rows"]:
        row["limit_us"] = empty + row["bytes"] / rates[row["normalizes"]] / 1e3
    return report | {"read_gbps": rates[0], "copy_gbps": rates[1]}


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(heads), *map(list, rows)]
    lines.insert(1, ["---"] + ["--:"] * (len(lines[0]) - 1))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def transposed(columns: dict[str, dict[str, str]]) -> str:
    labels = next(iter(columns.values()))
    return table(["", *columns], ([label, *(one[label] for one in columns.values())] for label in labels))


def share(row: Row, us: float | None = None) -> float:
    return float(row["limit_us"] / (us or row["us"]))


def lead(row: Row, *peers: str) -> float:
    return float(min(row["peers_us"][peer] for peer in peers) / row["us"])


def times(row: Row, peer: str) -> str:
    if peer not in row["peers_us"]:
        return ""
    return f"{lead(row, peer):.{2 if lead(row, peer) < 10 else 0}f}x"


def large(report: Report) -> list[Row]:
    return [row for row in report["rows"] if row["class"] != "small"]


def summary(card: str) -> dict[str, str]:
    report, random = load(card), load(f"{card}-random")["rows"]
    rows, shares = large(report), [share(row) for row in random]
    small = [row for row in report["rows"] if row["class"] == "small"]
    records = [row["record_us"] for row in report["rows"]]

    def mean_lead(rows: list[Row], *peers: str) -> str:
        return f"{geometric_mean(lead(row, *peers) for row in rows):.2f}x"

    plain = geometric_mean(share(row, row["no_features_us"]) for row in rows)
    return {
        "read, copy (GB/s)": f"{report['read_gbps']:.0f}, {report['copy_gbps']:.0f}",
        "empty dispatch (us)": f"{report['empty_us']:.2f}",
        "30 large: share of the limit": f"{geometric_mean(map(share, rows)):.1%}",
        "the same with no optional feature enabled": f"{plain:.1%}",
        "the lowest of the 30": f"{min(map(share, rows)):.0%}",
        "30 large: against PyTorch eager": mean_lead(rows, "eager"),
        "against the faster of eager and compiled": mean_lead(rows, "eager", "compiled"),
        "the lowest of the 30 against that": f"{min(lead(row, 'eager', 'compiled') for row in rows):.2f}x",
        "6 small: against eager, compiled": f"{mean_lead(small, 'eager')}, {mean_lead(small, 'compiled')}",
        "200 random: median, lowest": f"{median(shares):.0%}, {min(shares):.0%}",
        "random ones under 45%": str(sum(one < 0.45 for one in shares)),
        "recording (us a dispatch): median, highest": f"{median(records):.1f}, {max(records):.1f}",
    }


def workloads() -> str:
    heads, columns = ["workload"], []
    for card in CARDS:
        rows = load(card)["rows"]
        peers = [peer for peer in PEERS if any(peer in row["peers_us"] for row in rows)]
        heads += [f"{card.upper()} us", "limit", *(PEERS[peer] for peer in peers)]
        columns.append(
            [[f"{row['us']:.1f}", f"{share(row):.0%}", *(times(row, peer) for peer in peers)] for row in rows]
        )
    return table(heads, ([row["name"], *a, *b] for row, a, b in zip(rows, *columns, strict=True)))


def fused() -> str:
    heads = ["workload"]
    lines: dict[str, list[str]] = {}
    for card in CARDS:
        heads += [f"{card.upper()} plain", "other forms"]
        for name, (plain, *others) in groupby(load(f"{card}-fused")["rows"], itemgetter("class")):
            forms = ", ".join(f"{row['name'].split('_')[1]} {share(row):.0%}" for row in others)
            lines.setdefault(name, [name]).extend([f"{share(plain):.0%}", forms])
    return table(heads, lines.values())


def cpu() -> str:
    reports = [load("cpu-2"), load("cpu-16")]
    peers = ("onnxruntime", "numpy")

    def cells(row: Row) -> list[str]:
        return [f"{row['us'] / 1e3:.1f}", f"{share(row):.0%}", *(times(row, peer) for peer in peers)]

    def means(rows: list[Row]) -> list[str]:
        leads = (f"{geometric_mean(lead(row, peer) for row in rows):.2f}x" for peer in peers)
        return ["", f"{geometric_mean(map(share, rows)):.0%}", *leads]

    two, sixteen = (report["rows"] for report in reports)
    lines = [[a["name"], *cells(a), *cells(b)] for a, b in zip(two, sixteen, strict=True)]
    lines.append(["**geometric mean**", *means(two), *means(sixteen)])
    rates = [f"{one['read_gbps']:.0f}, {one['copy_gbps']:.0f}" for one in reports]
    lines.append(["read, copy (GB/s)", "", rates[0], "", "", "", rates[1], "", ""])
    heads = ["limit", "ONNX Runtime", "NumPy"]
    return table(["workload", "2 threads, ms", *heads, "16 threads, ms", *heads], lines)


def whole_models() -> str:
    def cells(ms: dict[str, float]) -> list[str]:
        peers = [min(ms["webgpu"], ms["webgpu_captured"]), ms["torch_eager"], ms["torch_graph"]]
        leads = [f"{peer / ms['vkreduce']:.2f}x" for peer in peers]
        return [f"{ms['vkreduce']:.2f}", *leads, f"{ms['vkreduce_error']:.0e}", f"{ms['webgpu_error']:.0e}"]

    heads = ["model", "H100 ms", "WebGPU", "PyTorch eager", "CUDA graph", "our error", "WebGPU's"]
    return table(heads, ([name, *cells(ms)] for name, ms in read("h100-models").items()))


def layers(group: str) -> str:
    def leads(row: Row) -> list[float]:
        # On cooperative matrices ggml rounds float32 factors, so there its plain mode is the only peer.
        modes = ["ggml_plain", *(["ggml_khr", "ggml_nvidia"] if row["dtype"] == "float16" else [])]
        return [min(row[mode] for mode in modes) / row["us"], row["ggml_plain"] / row["plain_us"]]

    def cells(row: Row) -> list[str]:
        best, plain = (f"{lead:.2f}x" for lead in leads(row)) if "ggml_plain" in row else ("", "")
        return [f"{row['us']:.1f}", f"{share(row):.0%}", best, f"{row['plain_us']:.1f}", plain]

    rows = read("h100-layers")[group]
    compared = [leads(row) for row in rows.values() if "ggml_plain" in row]
    best, plain = (f"{geometric_mean(column):.2f}x" for column in zip(*compared, strict=True))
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
    """A bar for each large workload on each card, with marks for PyTorch."""
    left, width, gap, step, top = 170, 300, 40, 17, 62
    panels = [(load(card), left + index * (width + gap)) for index, card in enumerate(CARDS)]
    names = [row["name"] for row in large(panels[0][0])]
    bottom = top + step * len(names)

    parts = [text(8, 20, "Share of the memory limit"), bar(200, 16, 24), text(230, 20, "vkreduce")]
    parts += [mark(320, 16, is_filled=True), text(330, 20, "PyTorch eager")]
    parts += [mark(450, 16, is_filled=False), text(460, 20, "torch.compile")]
    parts += [text(left - 8, top + step * line + 4, name, "end") for line, name in enumerate(names)]
    for report, x in panels:
        parts.append(text(x, top - 18, report["device"]))
        for percent in range(0, 101, 25):
            parts += grid_line(x + width * percent / 100, top, bottom, f"{percent}%")
        for line, row in enumerate(large(report)):
            y = top + step * line
            parts.append(bar(x, y, width * share(row)))
            for peer in ("compiled", "eager"):
                parts.append(
                    mark(x + width * share(row, row["peers_us"][peer]), y, is_filled=peer == "eager")
                )
    return picture(left + 2 * (width + gap) - 14, bottom + 20, parts)


def models_chart() -> str:
    """A bar for our speed on each model, in units of PyTorch's, with marks for the peers."""
    left, unit, step, top, most = 190, 220, 17, 52, 2.5
    models = read("h100-models")
    bottom = top + step * len(models)
    parts = [text(8, 20, "Speed on an H100, longer is faster"), bar(240, 16, 24), text(270, 20, "vkreduce")]
    parts += [mark(350, 16, is_filled=True), text(360, 20, "PyTorch on CUDA, in its faster mode")]
    parts += [mark(600, 16, is_filled=False), text(610, 20, "ONNX Runtime on WebGPU")]
    for half in range(int(2 * most) + 1):
        parts += grid_line(left + unit * half / 2, top, bottom, f"{half / 2:g}x")
    for line, (name, ms) in enumerate(models.items()):
        y, pytorch = top + step * line, min(ms["torch_eager"], ms["torch_graph"])
        webgpu = min(ms["webgpu"], ms["webgpu_captured"])
        parts += [text(left - 8, y + 4, name, "end"), bar(left, y, unit * pytorch / ms["vkreduce"])]
        parts += [
            mark(left + unit, y, is_filled=True),
            mark(left + unit * pytorch / webgpu, y, is_filled=False),
        ]
    return picture(left + unit * most + 40, bottom + 20, parts)


def main() -> None:
    cards = transposed({card.upper(): summary(card) for card in CARDS})
    tables = {"summary": cards, "workloads": workloads(), "fused": fused()}
    tables |= {"cpu": cpu(), "models": whole_models(), "layers": layers("layers")}
    tables |= {"spatial": layers("spatial")}
    tables |= {"random_products": random_products(), "decoding": decoding()}
    page, block = (
        DOCS / "performance.md",
        re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL),
    )
    page.write_text(block.sub(lambda found: f"{found[1]}{tables[found[2]]}\n{found[3]}", page.read_text()))
    (DOCS / "performance.svg").write_text(chart())
    (DOCS / "models.svg").write_text(models_chart())


if __name__ == "__main__":
    main()
