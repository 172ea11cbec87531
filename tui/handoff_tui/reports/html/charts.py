"""The report's charts, as inline SVG."""

import math
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from handoff_trace.results.comparison import interval_of
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.html.markup import Markup, tag
from handoff_tui.wording import fraction

Named = Sequence[tuple[str, RunSummary]]
# The width of a character in the pictures' monospaced 12px font.
CHAR_WIDTH = 7.3
_PLOT, _ROW, _HEIGHT, _LEFT, _TOP = 300, 28, 220, 44, 14
_SHARES = (0, 0.25, 0.5, 0.75, 1)


def picture(caption: str, width: float, height: float, *shapes: Markup) -> Markup:
    box = f"0 0 {width:.0f} {height:.0f}"
    drawing = tag("svg", *shapes, viewBox=box, width=width, height=height, role="img", aria_label=caption)
    return tag("figure", tag("figcaption", caption), drawing, class_="scrolls")


def accuracy_bars(runs: Named) -> Markup:
    graded = [(label, run, share) for label, run in runs if (share := _share(run)) is not None]
    if not graded:
        return Markup()
    left, bottom = max(cell_len(label) for label, _, _ in graded) * CHAR_WIDTH + 12, _ROW * len(graded)
    shapes = []
    for share in _SHARES:
        x = left + share * _PLOT
        shapes.append(tag("line", x1=x, x2=x, y1=0, y2=bottom, class_="grid"))
        shapes.append(tag("text", f"{share:.0%}", x=x, y=bottom + 16, text_anchor="middle", class_="quiet"))
    for place, (label, run, share) in enumerate(graded):
        y = (place + 0.5) * _ROW
        shapes.append(tag("text", label, x=left - 8, y=y + 4, text_anchor="end"))
        shapes.append(tag("rect", x=left, y=y - 8, width=share * _PLOT, height=16, class_="bar"))
        shapes.append(tag("text", fraction(run.fields_correct, run.fields_total), x=left + _PLOT + 8, y=y + 4))
        if interval := interval_of(run):
            low, high = left + interval.low * _PLOT, left + interval.high * _PLOT
            shapes.append(tag("path", d=f"M{low:.1f} {y - 4}v8m0 -4H{high:.1f}m0 -4v8", class_="whisker"))
    return picture("Fields right, with 95% intervals", left + _PLOT + 90, bottom + 24, *shapes)


def accuracy_against_tokens(runs: Named) -> Markup:
    points = [
        (label, run.usage.tokens / len(run.outcomes), share)
        for label, run in runs
        if (share := _share(run)) is not None and run.usage.tokens is not None
    ]
    unknown = [label for label, run in runs if run.graded and run.usage.tokens is None]
    missing = tag("p", f"Not plotted against tokens, which are unknown: {', '.join(unknown)}.", class_="quiet")
    if not points:
        return missing if unknown else Markup()
    most = _round_up(max(tokens for _, tokens, _ in points))
    shapes = list(_axes(most))
    # The names stand in a column at the right, in the order of their points, so that none covers another.
    label_y = -math.inf
    for label, tokens, share in sorted(points, key=lambda point: -point[2]):
        x, y = _LEFT + tokens / most * _PLOT, _TOP + (1 - share) * _HEIGHT
        label_y = max(y, label_y + 15)
        shapes.append(tag("path", d=f"M{x:.1f} {y:.1f}H{_LEFT + _PLOT}l14 {label_y - y:.1f}", class_="leader"))
        shapes.append(tag("circle", tag("title", f"{label}: {share:.0%}, {tokens:,.0f} tokens"), cx=x, cy=y, r=5))
        shapes.append(tag("text", label, x=_LEFT + _PLOT + 18, y=label_y + 4))
    width = _LEFT + _PLOT + 24 + max(cell_len(label) for label, _, _ in points) * CHAR_WIDTH
    chart = picture("Fields right against tokens per task", width, max(_TOP + _HEIGHT + 24, label_y + 12), *shapes)
    return tag("div", chart, *([missing] if unknown else []))


def _share(run: RunSummary) -> float | None:
    return (run.fields_correct or 0) / run.fields_total if run.fields_total else None


def _round_up(value: float) -> float:
    """The end of an axis, so that its quarters are whole numbers."""
    step: int = 4 * 10 ** max(math.floor(math.log10(max(value, 1) / 4)), 0)
    return math.ceil(max(value, 1) / step) * step


def _axes(most: float) -> Iterator[Markup]:
    for share in _SHARES:
        x, y = _LEFT + share * _PLOT, _TOP + (1 - share) * _HEIGHT
        yield tag("line", x1=_LEFT, x2=_LEFT + _PLOT, y1=y, y2=y, class_="grid")
        yield tag("text", f"{share:.0%}", x=_LEFT - 8, y=y + 4, text_anchor="end", class_="quiet")
        yield tag("text", f"{share * most:,.0f}", x=x, y=_TOP + _HEIGHT + 18, text_anchor="middle", class_="quiet")
