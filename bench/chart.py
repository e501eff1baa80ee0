#!/usr/bin/env python3
"""Draws the results of `run.py --json` as SVG: chart.py < results.json > chart.svg"""

import html
import json
import sys

LABELS, BARS, ROW = 180, 480, 22


def main() -> None:
    shapes, y = [], 0
    for job, costs in json.load(sys.stdin).items():
        seconds = {name: cost["cpu"] for name, cost in costs.items() if not name.startswith("with ")}
        y += ROW + 8
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{job}: CPU seconds, less is better</text>')
        for name, cpu in sorted(seconds.items(), key=lambda pair: pair[1]):
            y += ROW
            width = max(round(BARS * cpu / max(seconds.values())), 2)
            colour = "#d9480f" if name.startswith("wasmcrawl") else "#adb5bd"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{html.escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LABELS + width + 6}" y="{y}">{cpu:.2f}</text>',
            ]
    size = f'width="{LABELS + BARS + 60}" height="{y + 16}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
