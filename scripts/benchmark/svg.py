"""The few shapes that the charts are made of."""

OURS, THEIRS = "#8ec1e8", "#b3400f"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, length: float) -> str:
    return f'<rect x="{x}" y="{y - 6}" width="{length:.1f}" height="12" fill="{OURS}"/>'


def mark(x: float, y: float, is_filled: bool) -> str:
    fill = THEIRS if is_filled else "#fff"
    return f'<circle cx="{x:.1f}" cy="{y}" r="3.5" fill="{fill}" stroke="{THEIRS}" stroke-width="1.5"/>'


def grid_line(x: float, top: float, bottom: float, label: str) -> list[str]:
    return [f'<path d="M{x} {top - 10}V{bottom - 6}" stroke="#ddd"/>', text(x, bottom + 10, label, "middle")]


def picture(width: float, height: float, parts: list[str]) -> str:
    size = f'width="{width}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
