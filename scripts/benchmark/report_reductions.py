"""The tables and the chart of reductions, top-k and scans."""

from itertools import groupby
from operator import itemgetter
from statistics import geometric_mean, median

from figures import Row, lead, read, share, table, times
from svg import bar, grid_line, mark, picture, text
from workloads import Report

PEERS = {"eager": "eager", "compiled": "compiled", "cub": "CUB"}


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


def large(report: Report) -> list[Row]:
    return [row for row in report["rows"] if row["class"] != "small"]


def mean_share(rows: list[Row]) -> float:
    return geometric_mean(map(share, rows))


def mean_lead(rows: list[Row], *peers: str) -> str:
    return times(geometric_mean(lead(row, *peers) for row in rows))


def cells(row: Row, peers: list[str]) -> list[str]:
    leads = [times(lead(row, peer)) if peer in row["peers_us"] else "" for peer in peers]
    return [f"{share(row):.0%}", *leads]


def summary() -> str:
    report, shares = load("h100"), [share(row) for row in load("h100-random")["rows"]]
    rows, small = large(report), [row for row in report["rows"] if row["class"] == "small"]
    records = [row["record_us"] for row in report["rows"]]
    plain = geometric_mean(share(row, row["no_features_us"]) for row in rows)
    figures = {
        "read, copy (GB/s)": f"{report['read_gbps']:.0f}, {report['copy_gbps']:.0f}",
        "empty dispatch (us)": f"{report['empty_us']:.2f}",
        "30 large: share of the limit": f"{mean_share(rows):.1%}",
        "the same with no optional feature enabled": f"{plain:.1%}",
        "the lowest of the 30": f"{min(map(share, rows)):.0%}",
        "30 large: against PyTorch eager": mean_lead(rows, "eager"),
        "against the faster of eager and compiled": mean_lead(rows, "eager", "compiled"),
        "the lowest of the 30 against that": times(min(lead(row, "eager", "compiled") for row in rows)),
        "6 small: against PyTorch eager": mean_lead(small, "eager"),
        "6 small: against the faster of eager and compiled": mean_lead(small, "eager", "compiled"),
        "200 random: median, lowest": f"{median(shares):.1%}, {min(shares):.0%}",
        "recording (us a dispatch): median, highest": f"{median(records):.1f}, {max(records):.1f}",
    }
    return table(["", "H100"], figures.items())


def workloads() -> str:
    lines = ([row["name"], f"{row['us']:.1f}", *cells(row, list(PEERS))] for row in load("h100")["rows"])
    return table(["workload", "H100 us", "limit", *PEERS.values()], lines)


def fused() -> str:
    lines = []
    for name, (plain, *others) in groupby(load("h100-fused")["rows"], itemgetter("class")):
        forms = ", ".join(f"{row['name'].split('_')[1]} {share(row):.0%}" for row in others)
        lines.append([name, f"{share(plain):.0%}", forms])
    return table(["workload", "plain", "other forms"], lines)


def selections() -> str:
    rows, peers = list(read("h100-layers")["selections"].values()), ["ggml", "eager"]
    lines = [[row["name"], f"{row['us']:.1f}", *cells(row, peers)] for row in rows]
    means = ["**geometric mean**", "", "", *(mean_lead(rows, peer) for peer in peers)]
    return table(["workload", "H100 us", "limit", "ggml", "PyTorch"], [*lines, means])


def lengths() -> str:
    kinds = groupby(read("h100-lengths")["rows"], lambda row: row["name"].split("_")[0])
    heads = ["workload", "full, or even sequences", "a quarter of the length, or very uneven sequences"]
    return table(heads, ([name, *(f"{share(row):.0%}" for row in rows)] for name, rows in kinds))


def cpu() -> str:
    rows, peers = read("cpu-2")["rows"], ["onnxruntime", "numpy"]
    lines = [
        [row["name"], f"{row['us'] / 1e3:.1f}", *(times(lead(row, peer)) for peer in peers)] for row in rows
    ]
    means = ["**geometric mean**", "", *(mean_lead(rows, peer) for peer in peers)]
    return table(["workload", "ms", "ONNX Runtime", "NumPy"], [*lines, means])


def chart() -> str:
    """A bar for each large workload, with marks for PyTorch."""
    left, width, step, top = 170, 500, 17, 52
    rows = large(load("h100"))
    bottom = top + step * len(rows)
    parts = [text(8, 20, "Share of an H100's memory limit"), bar(240, 16, 24), text(270, 20, "vkreduce")]
    parts += [mark(360, 16, is_filled=True), text(370, 20, "PyTorch eager")]
    parts += [mark(490, 16, is_filled=False), text(500, 20, "torch.compile")]
    for percent in range(0, 101, 25):
        parts += grid_line(left + width * percent / 100, top, bottom, f"{percent}%")
    for line, row in enumerate(rows):
        y = top + step * line
        parts += [text(left - 8, y + 4, row["name"], "end"), bar(left, y, width * share(row))]
        for peer in ("compiled", "eager"):
            parts.append(mark(left + width * share(row, row["peers_us"][peer]), y, is_filled=peer == "eager"))
    return picture(left + width + 30, bottom + 20, parts)
