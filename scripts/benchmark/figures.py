"""Reads the measurements in docs/data, and writes tables as Markdown."""

import json
from collections.abc import Iterable
from typing import Any

from workloads import ROOT

DOCS = ROOT / "docs"
Row = dict[str, Any]


def read(name: str) -> Any:
    return json.loads((DOCS / "data" / f"{name}.json").read_text())


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(heads), *map(list, rows)]
    lines.insert(1, ["---"] + ["--:"] * (len(lines[0]) - 1))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def share(row: Row, us: float | None = None) -> float:
    return float(row["limit_us"] / (us or row["us"]))


def lead(row: Row, *peers: str) -> float:
    return float(min(row["peers_us"][peer] for peer in peers) / row["us"])


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 0}f}x"
