"""One self-contained HTML page about one run, or several side by side."""

import html
import io
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from checkpoints.files import DamagedError
from checkpoints.progress import Row, read_progress
from checkpoints.run import Run
from meta_agent.evaluation.results import START, Evaluation, describe_weights
from wrappers.stock import GRAVITY

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 } svg { max-width: 100%; height: auto }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child { text-align: left } small { color: #555 } .weak { background: #fde3d3 }
.differs { background: #fff6d6 } h3, th, td { overflow-wrap: break-word }
"""


@dataclass(frozen=True)
class Entry:
    """A run, as the user named it, and its test."""

    name: str
    result: Evaluation
    trained_at: float
    settings: dict[str, Any]
    progress: list[Row]
    faults: list[str]
    """What could not be read of the run."""

    @classmethod
    def of(cls, name: str, result: Evaluation, trained_at: float) -> "Entry":
        """Reads the run's settings and curves. Damage to either only leaves it out."""
        run, settings, progress, faults = Run.open(name), {}, [], []
        try:
            settings = run.settings()
        except DamagedError as error:
            faults.append(str(error))
        try:
            progress = read_progress(run.progress)
        except DamagedError as error:
            faults.append(str(error))
        return cls(name, result, trained_at, settings, progress, faults)

    @property
    def label(self) -> str:
        name = html.escape(self.name)
        if self.trained_at == GRAVITY:
            return name
        return f"{name} (trained at gravity {self.trained_at:g}, tested at {self.result.gravity:g})"


def render_report(entries: Sequence[Entry], order: str) -> str:
    """Whatever a user typed is escaped, and none of it enters the plots."""
    labels = [
        f'<span style="color:{colour}">&#9632;</span> {entry.label}'
        for entry, colour in zip(entries, itertools.cycle(_COLOURS))
    ]
    figures = [entry.result.figures() for entry in entries]
    parts = [
        f"<h1>Brigade report</h1><h2>Success</h2><p>Best checkpoints, unseen seeds, {order} order."
        " Each cell has the success rate, its 95% interval, and the median steps.</p>",
        _success(labels, figures),
        *(
            f'<p class="weak">{html.escape(fault)}</p>'
            for fault in dict.fromkeys(fault for entry in entries for fault in entry.faults)
        ),
        "<h2>Learning curves</h2><p>The evaluations made during training.</p>",
        _curves(entries),
        "<h2>Hand-overs</h2><p>From row to column: successes of attempts, and median steps.</p>",
        *(
            f"<h3>{label} <small>{found['kitchen']}</small></h3>{_handovers(found)}"
            for label, found in zip(labels, figures, strict=True)
        ),
        "<h2>Settings</h2>",
        _settings(labels, [entry.settings for entry in entries]),
    ]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,"><title>Brigade report</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'


def _table(header: Iterable[str], rows: Iterable[tuple[str, Iterable[str]]]) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in ("", *header))
    body = "".join(f"<tr><th>{name}</th>{''.join(cells)}</tr>\n" for name, cells in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"


def _success(labels: list[str], figures: list[dict[str, Any]]) -> str:
    def cell(tally: dict[str, Any] | None) -> str:
        if tally is None:
            return "<td>-</td>"
        low, high = tally["interval"]
        steps = f", {tally['steps']:g} steps" if tally["steps"] else ""
        return f"<td>{tally['success']:.1%} <small>({low:.1%} to {high:.1%}){steps}</small></td>"

    goals = dict.fromkeys(goal for found in figures for goal in found["goals"])
    rows = [("whole chain", [cell(found | {"success": found["held"]}) for found in figures])]
    rows += [(goal, [cell(found["goals"].get(goal)) for found in figures]) for goal in goals]
    rows += [("tested on", [f"<td>{f['episodes']} episodes, {f['kitchen']}</td>" for f in figures])]
    rows += [("weights", [_weights(found["weights"]) for found in figures])]
    return _table(labels, rows)


def _weights(weights: dict[str, str | None]) -> str:
    mark = ' class="weak"' if weights["fallback"] else ""
    return f"<td{mark}><small>{html.escape(describe_weights(weights))}</small></td>"


def _handovers(figures: dict[str, Any]) -> str:
    def cell(tally: dict[str, Any] | None) -> str:
        if tally is None:
            return "<td>-</td>"
        won, steps = tally["successes"], f"{tally['steps']:g}" if tally["steps"] else "-"
        mark = ' class="weak"' if won < tally["attempts"] else ""
        return f"<td{mark}>{won}/{tally['attempts']} <small>{steps}</small></td>"

    goals, table = list(figures["goals"]), figures["handovers"]
    starts = [start for start in (START, *goals) if start in table]
    return _table(goals, ((start, [cell(table[start].get(g)) for g in goals]) for start in starts))


def _settings(labels: list[str], settings: list[dict[str, Any]]) -> str:
    rows = []
    for name in dict.fromkeys(name for values in settings for name in values):
        values = [found.get(name) for found in settings]
        texts = [", ".join(map(str, v)) if isinstance(v, list) else str(v) for v in values]
        mark = ' class="differs"' if len(set(texts)) > 1 else ""
        rows.append((html.escape(name), [f"<td{mark}>{html.escape(text)}</td>" for text in texts]))
    return _table(labels, rows)


def _curves(entries: Sequence[Entry]) -> str:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = dict(zip(("held", "steps"), figure.subplots(1, 2), strict=True))
    for entry, colour in zip(entries, itertools.cycle(_COLOURS)):
        rows = [row for row in entry.progress if row["kitchen"] == entry.result.kitchen]
        for name, panel in panels.items():
            points = [(float(r["step"]), float(r[name])) for r in rows if r.get(name)]
            panel.plot(*zip(*points, strict=True), marker="o", markersize=3, color=colour)
    panels["held"].set(ylabel="all goals held", ylim=(-0.03, 1.03))
    panels["steps"].set(ylabel="median steps", ylim=(0, None))
    for panel in panels.values():
        panel.set(xlabel="practice steps")
        panel.grid(alpha=0.3)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]
