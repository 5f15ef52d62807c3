"""Learning curves and robustness, drawn with matplotlib."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from meta_agent.viewing.fonts import runs
from meta_agent.viewing.report.summary import Summary

Panel = tuple[str, str]
"""The columns of `progress.csv` that a plot shows: across, and up."""
PANELS = {
    "success-by-steps": ("step", "held"),
    "success-by-time": ("seconds", "held"),
    "length-by-steps": ("step", "steps"),
    "length-by-time": ("seconds", "steps"),
}
ROBUSTNESS = "displacement", "held"
_AXIS_LABELS = {
    "displacement": "Greatest displacement (cm)",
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
    families = list(mpl.rcParams["font.family"])
    for font in dict.fromkeys(font for summary in summaries for font, _ in runs(summary.label)):
        font_manager.fontManager.addfont(font)  # matplotlib's own list may be older than the font
        families.append(font_manager.get_font(font).family_name)
    with mpl.rc_context(_STYLE | {"font.family": families}):
        figure = Figure(figsize=(4.6 * columns, 3.0 * rows), layout="constrained")
        plots = figure.subplots(rows, columns, squeeze=False).flat
        for axes, (x, y) in zip(plots, panels, strict=True):
            _plot(axes, x, y, summaries)
        _add_legend(figure, summaries, panels)
        file = io.BytesIO()
        undated = {"Date" if file_type == "svg" else "CreationDate": None, "Creator": None}
        figure.savefig(file, format=file_type, bbox_inches="tight", metadata=undated)
    return file.getvalue()


def _line(number: int) -> dict[str, Any]:
    """How the group in this place is drawn."""
    turn, colour = divmod(number, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}


def _plot(axes: Axes, x: str, y: str, summaries: Sequence[Summary]) -> None:
    for number, summary in enumerate(summaries):
        if curve := summary.curve(x, y):
            # Marks are for real evaluations. A mean's points are mostly interpolated.
            marker = "o" if curve.band is None or len(curve.x) == 1 or x == ROBUSTNESS[0] else ""
            (line,) = axes.plot(curve.x, curve.mean, marker=marker, markersize=3, **_line(number))
            if curve.band:
                name, colour = f"band-{y}-{x}-{number}", line.get_color()
                axes.fill_between(curve.x, *curve.band, color=colour, alpha=0.2, lw=0, gid=name)
    limits = (-0.03, 1.03) if y == "held" else (0, None)
    axes.set(xlabel=_AXIS_LABELS[x], ylabel=_AXIS_LABELS[y], ylim=limits)
    if x == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)


def _add_legend(figure: Figure, summaries: Sequence[Summary], panels: Sequence[Panel]) -> None:
    lines = [Line2D([], [], **_line(number)) for number in range(len(summaries))]
    place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": min(len(panels), 2)}
    legend = figure.legend(lines, ["name"] * len(lines), frameon=False, **place)
    # The names are set afterwards, since a legend may drop any that begins with an underscore.
    for text, summary in zip(legend.get_texts(), summaries, strict=True):
        name = summary.label + _seeds_drawn(summary, panels)
        if ROBUSTNESS not in panels and (varied := summary.randomisation.differences()):
            name += f", evaluated with {', '.join(varied)}"
        text.set_text(textwrap.fill(name, 55))


def _seeds_drawn(summary: Summary, panels: Sequence[Panel]) -> str:
    """What a legend adds to a group's name, so that no seed is missing from a mean unsaid."""
    curves = (summary.curve(*panel) for panel in panels)
    drawn, seeds = sorted({curve.seeds if curve else 0 for curve in curves}), len(summary.results)
    if drawn == [seeds]:
        return f" ({seeds} seeds)" if seeds > 1 else ""
    if drawn == [0]:
        return " (no points)"
    return f" ({' or '.join(map(str, drawn))} of {seeds} seeds)" if seeds > 1 else ""
