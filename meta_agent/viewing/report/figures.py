"""Learning curves, drawn with matplotlib."""

import io
import itertools
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from meta_agent.viewing.report.summary import Summary


class Panel(NamedTuple):
    """Which columns of `progress.csv` a plot shows."""

    x: str
    y: str


PANELS = {
    "success-by-steps": Panel("step", "held"),
    "success-by-time": Panel("seconds", "held"),
    "length-by-steps": Panel("step", "steps"),
    "length-by-time": Panel("seconds", "steps"),
}
_AXIS_LABELS = {
    "step": "Practice steps",
    "seconds": "Training time (s)",
    "held": "Success rate",
    "steps": "Median steps of a success",
}
# These colours stay apart for readers with colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("solid", "dashed", "dotted", "dashdot")
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, which can be searched and edited
    "pdf.fonttype": 42,  # many publishers refuse matplotlib's default Type 3 fonts
    "text.parse_math": False,  # a dollar sign in a name is not the start of a formula
    "text.usetex": False,
}


def draw(summaries: Sequence[Summary], panels: Sequence[Panel], file_type: str) -> bytes:
    """One figure of these panels, two to a row, over a legend. `file_type` is `svg` or `pdf`."""
    columns = min(len(panels), 2)
    rows = len(panels) // columns
    styles = [{"color": colour, "linestyle": dashes} for dashes in _DASHES for colour in _COLOURS]
    styled = list(zip(summaries, itertools.cycle(styles)))
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(4.6 * columns, 3.0 * rows), layout="constrained")
        for axes, panel in zip(
            figure.subplots(rows, columns, squeeze=False).flat, panels, strict=True
        ):
            _plot(axes, panel, styled)
        _add_legend(figure, styled, panels)
        file = io.BytesIO()
        undated = {"Date" if file_type == "svg" else "CreationDate": None, "Creator": None}
        figure.savefig(file, format=file_type, bbox_inches="tight", metadata=undated)
    return file.getvalue()


def _plot(axes: Axes, panel: Panel, styled: Sequence[tuple[Summary, dict[str, Any]]]) -> None:
    for number, (summary, style) in enumerate(styled):
        if curve := summary.curve(*panel):
            # Marks are for real evaluations. A mean's points are mostly interpolated.
            marker = "o" if curve.band is None or len(curve.x) == 1 else ""
            axes.plot(curve.x, curve.mean, marker=marker, markersize=3, **style)
            if curve.band:
                name = f"band-{panel.y}-{panel.x}-{number}"
                axes.fill_between(
                    curve.x, *curve.band, color=style["color"], alpha=0.2, lw=0, gid=name
                )
    limits = (-0.03, 1.03) if panel.y == "held" else (0, None)
    axes.set(xlabel=_AXIS_LABELS[panel.x], ylabel=_AXIS_LABELS[panel.y], ylim=limits)
    if panel.x == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)


def _add_legend(
    figure: Figure, styled: Sequence[tuple[Summary, dict[str, Any]]], panels: Sequence[Panel]
) -> None:
    lines = [Line2D([], [], **style) for _, style in styled]
    place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": min(len(panels), 2)}
    legend = figure.legend(lines, ["name"] * len(lines), frameon=False, **place)
    # The names are set afterwards, since a legend may drop any that begins with an underscore.
    for text, (summary, _) in zip(legend.get_texts(), styled, strict=True):
        text.set_text(textwrap.fill(summary.label + _seeds_drawn(summary, panels), 55))


def _seeds_drawn(summary: Summary, panels: Sequence[Panel]) -> str:
    """What a legend adds to a group's name, so that no seed is missing from a mean unsaid."""
    curves = (summary.curve(*panel) for panel in panels)
    drawn, seeds = sorted({curve.seeds if curve else 0 for curve in curves}), len(summary.results)
    if drawn == [seeds]:
        return f" ({seeds} seeds)" if seeds > 1 else ""
    if drawn == [0]:
        return " (no points)"
    return f" ({' or '.join(map(str, drawn))} of {seeds} seeds)" if seeds > 1 else ""
