"""Results as an SVG bar chart, with one panel for each workload."""

from html import escape

from .results import Result
from .table import number

WIDTH, MARGIN, LABELS, LONGEST, LINE = 720, 20, 110, 510, 26
FONT = 'font-family="sans-serif" font-size="14"'


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(content)}</text>'


def render(results: list[Result]) -> str:
    shapes, y = [], MARGIN
    for result in results:
        shapes.append(text(MARGIN, y + 14, result.title.replace("`", ""), ' font-weight="bold"'))
        y += LINE
        bars = sorted([result.subject, *result.rivals], key=lambda figures: figures.seconds)
        for bar in bars:
            length = max(1, LONGEST * bar.seconds / bars[-1].seconds)
            colour = "#d9480f" if bar is result.subject else "#adb5bd"
            shapes += [
                text(LABELS - 10, y + 14, bar.name, ' text-anchor="end"'),
                f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="18" fill="{colour}"/>',
                text(LABELS + length + 8, y + 14, f"{number(bar.seconds)} s"),
            ]
            y += LINE
        y += LINE // 2
    note = f"Whole-process time; shorter is better. {results[0].machine}."
    shapes.append(text(MARGIN, y + 8, note, ' font-size="12" fill="#495057"'))
    size = f'width="{WIDTH}" height="{y + 8 + MARGIN}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {FONT}>',
            # Its own background keeps it readable on a dark page.
            f'<rect {size} rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
