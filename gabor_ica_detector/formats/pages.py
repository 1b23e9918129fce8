"""Self-contained HTML pages. Plain text is escaped here, and nowhere else."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from html import escape

from gabor_ica_detector.formats.images import encode_image
from gabor_ica_detector.model.types import Array

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LINE_COLOURS = "#2a6fdb", "#d9730d"
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.2rem; margin-top: 2rem; }
p { margin: .4rem 0; }
.table { overflow-x: auto; margin-bottom: 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #8884; text-align: right; }
.text { text-align: left; }
.total tr:last-child { font-weight: bold; }
.tiles { display: flex; flex-wrap: wrap; align-items: start; gap: 1rem; margin-top: .8rem; }
figure { margin: 0; font-size: .85rem; display: table; }
figcaption { display: table-caption; caption-side: bottom; }
img, svg { display: block; max-width: calc(100vw - 2rem); }
svg { width: 224px; font-size: 11px; fill: currentColor; }
small { opacity: .7; }
"""


def page(title: str, sections: Iterable[str]) -> str:
    """Wrap pieces of HTML in a page that can load nothing and run nothing."""
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>",
            *sections,
            "</html>\n",
        ]
    )


def heading(text: str) -> str:
    """Start a section."""
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    """Make a paragraph."""
    return f"<p>{escape(text)}</p>"


def tiles(figures: Iterable[str]) -> str:
    """Lay pieces of HTML out side by side."""
    return f'<div class="tiles">{"".join(figures)}</div>'


def table(rows: Sequence[Sequence[str]], text_columns: int = 1, total: bool = False) -> str:
    """Make a table whose first row is its heading. With `total`, its last row is bold."""
    lines = []
    for index, row in enumerate(rows):
        tag = "td" if index else "th"
        cells = [
            f'<{tag} class="{"text" if column < text_columns else "number"}">{escape(cell)}</{tag}>'
            for column, cell in enumerate(row)
        ]
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return f'<div class="table{" total" if total else ""}"><table>{"".join(lines)}</table></div>'


def figure(pixels: Array, caption: str, detail: str = "", lossless: bool = False) -> str:
    """Embed a BGR picture with a caption."""
    kind = "png" if lossless else "jpeg"
    data = base64.b64encode(encode_image(pixels, f".{kind}")).decode()
    return (
        f'<figure><img src="data:image/{kind};base64,{data}" alt="{escape(caption)}">'
        f"<figcaption>{escape(caption)}<br><small>{escape(detail)}</small></figcaption></figure>"
    )


def chart(title: str, axis: str, lines: dict[str, tuple[Array, Array]]) -> str:
    """Plot two named lines of x and y values, each from 0 to 1."""
    parts, legend = [], []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = _on_chart(tick, tick)
        parts.append(f'<path d="M{x} 8V188M32 {y}H212" stroke="#8884"/>')
        parts.append(f'<text x="{x}" y="202" text-anchor="middle">{tick}</text>')
        parts.append(f'<text x="28" y="{y + 4}" text-anchor="end">{tick}</text>')
    for (name, line), colour in zip(lines.items(), _LINE_COLOURS, strict=True):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in map(_on_chart, *line))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        legend.append(f'<span style="color:{colour}">{escape(name)}</span>')
    parts.append(f'<text x="122" y="217" text-anchor="middle">{escape(axis)}</text>')
    return (
        f'<figure><svg viewBox="0 0 224 224" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg>"
        f"<figcaption><b>{escape(title)}</b><br>{' · '.join(legend)}</figcaption></figure>"
    )


def _on_chart(x: float, y: float) -> tuple[float, float]:
    return 32 + 180 * x, 188 - 180 * y
