#!/usr/bin/env python3
"""Draws the manual's pictures from a recording of examples/latency/server.c.

usage: draw.py RECORDING FOLDER
"""
import html
import json
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

WIDTH, ROW, LETTER = 900, 18, 7


@dataclass
class Box:
    name: str
    depth: int
    begin: float
    end: float


def ptsb(*arguments: str) -> str:
    return subprocess.check_output(["ptsb", *arguments], text=True)


def flames(recording: str) -> list[Box]:
    boxes: dict[tuple[str, ...], Box] = {}
    passed = 0
    for line in ptsb("export", recording, "--format", "folded").splitlines():
        stack, weight = line.rsplit(" ", 1)
        names = stack.split(";")
        for depth, name in enumerate(names):
            box = boxes.setdefault(tuple(names[: depth + 1]), Box(name, -depth, passed, 0))
            box.end = passed + int(weight)
        passed += int(weight)
    return list(boxes.values())


def timeline(recording: str) -> list[Box]:
    """The calls from shortly before the table is rebuilt to the end."""
    lines = ptsb("calls", recording, "--function", "main", "--depth", "4", "--json").splitlines()
    calls = [
        Box(call["function"], call["depth"], call["time"], call["time"] + call["duration"])
        for call in map(json.loads, lines)
        if call["type"] == "call"
    ]
    begin = next(call.begin for call in calls if call.name == "rebuild_table") - 20_000
    return [
        Box(call.name, call.depth, max(call.begin, begin), call.end)
        for call in calls
        if call.end > begin
    ]


def svg(boxes: list[Box], caption: str) -> str:
    begin, end = min(box.begin for box in boxes), max(box.end for box in boxes)
    scale = WIDTH / (end - begin)
    boxes = [box for box in boxes if (box.end - box.begin) * scale >= 1]
    top = min(box.depth for box in boxes)
    height = (max(box.depth for box in boxes) - top + 2) * ROW + 4
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
        ' font-family="monospace" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="3" y="{height - 6}">{caption.format(end - begin)}</text>',
    ]
    for box in boxes:
        x, y = (box.begin - begin) * scale, (box.depth - top) * ROW
        width = (box.end - box.begin) * scale
        green = 130 + zlib.crc32(box.name.encode()) % 100
        parts.append(
            f'<rect x="{x:.1f}" y="{y}" width="{width - 0.4:.1f}" height="{ROW - 1}"'
            f' fill="#f8{green:02x}68"/>'
        )
        if (letters := int(width / LETTER) - 1) >= 4:
            label = html.escape(box.name[:letters])
            parts.append(f'<text x="{x + 3:.1f}" y="{y + 13}">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main(recording: str, folder: str) -> None:
    Path(folder, "flame-graph.svg").write_text(svg(flames(recording), "{:,.0f} instructions"))
    Path(folder, "timeline.svg").write_text(svg(timeline(recording), "time, {:,.0f} ns in all"))


if __name__ == "__main__":
    main(*sys.argv[1:])
