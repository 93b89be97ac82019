"""Drawing a tree as SVG, from left to right."""

from html import escape
from typing import NamedTuple

_WIDTH, _GAP, _LINE, _MARGIN = 230, 50, 26, 4


class Box(NamedTuple):
    label: str
    share: float
    """How thick the line to it is, from 0 to 1."""
    highlighted: bool
    children: list["Box"]


def draw(root: Box) -> str:
    shapes: list[str] = []
    leaves = right_edge = 0

    def place(box: Box, x: int) -> float:
        """Draw a box and all below it, and return the height of its middle."""
        nonlocal leaves, right_edge
        start, end = x + _WIDTH, x + _WIDTH + _GAP
        heights = [place(child, end) for child in box.children]
        leaves, right_edge = leaves + (not heights), max(right_edge, start)
        y = (heights[0] + heights[-1]) / 2 if heights else (leaves - 0.5) * _LINE
        for child, height in zip(box.children, heights, strict=True):
            curve = f"M{start} {y}C{end} {y} {start} {height} {end} {height}"
            stroke = f'stroke="{_ink(child)}" stroke-width="{1 + 7 * child.share:.1f}"'
            shapes.append(f'<path d="{curve}" fill="none" {stroke}/>')
        shapes.append(
            f'<rect x="{x}" y="{y - 10}" width="{_WIDTH}" height="20" rx="4" fill="white" '
            f'stroke="{_ink(box)}"/><text x="{x + 6}" y="{y + 4}">{escape(box.label)}</text>'
        )
        return y

    place(root, _MARGIN)
    size = f'width="{right_edge + _MARGIN}" height="{leaves * _LINE}"'
    font = 'font-family="sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{"".join(shapes)}</svg>'


def _ink(box: Box) -> str:
    return "#d9480f" if box.highlighted else "#868e96"
