"""The chart of bench/breadth: a row for each job, and a mark for each of its costs, on a logarithmic scale."""

from math import log10

LEFT, DECADE, ROW, TOP = 200, 130, 14, 44
LOWEST_NS, DECADES = 10, 4
COLOURS = {"millrace, tidy": "#0072b2", "millrace, worst untidy": "#56b4e9", "Vector, tidy": "#d55e00"}


def mark(x: float, y: float, series: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y}" r="4" fill="{COLOURS[series]}"/>'


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + 4}" text-anchor="{anchor}">{words}</text>'


def chart(rows: dict[str, list[float | None]]) -> str:
    """A row's nanoseconds are in the order of COLOURS."""
    right, bottom = LEFT + DECADES * DECADE, TOP + ROW * len(rows)
    parts = [text(8, 12, "CPU time for an event")]
    for n, series in enumerate(COLOURS):
        if any(costs[n] for costs in rows.values()):
            parts += [mark(LEFT + 170 * n, 12, series), text(LEFT + 170 * n + 9, 12, series)]
    for n, label in enumerate(["10 ns", "100 ns", "1 µs", "10 µs", "100 µs"]):
        x = LEFT + n * DECADE
        parts += [f'<path d="M{x} {TOP - 7}V{bottom}" stroke="#bbb"/>', text(x, TOP - 15, label, "middle")]
    for n, (name, costs) in enumerate(rows.items()):
        y = TOP + n * ROW
        parts += [f'<path d="M{LEFT} {y}H{right}" stroke="#eee"/>', text(LEFT - 8, y, name, "end")]
        for series, ns in reversed(list(zip(COLOURS, costs, strict=True))):
            parts += [mark(LEFT + DECADE * log10(ns / LOWEST_NS), y, series)] if ns else []
    size = f'width="{right + 30}" height="{bottom + 4}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
