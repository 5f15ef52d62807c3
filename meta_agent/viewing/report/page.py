"""The report as one self-contained HTML page, and the files for a paper beside it. Whatever a user
typed is escaped."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from checkpoints.files import write_file
from meta_agent.evaluation.results import START
from meta_agent.viewing.report import tables
from meta_agent.viewing.report.figures import PANELS, draw
from meta_agent.viewing.report.groups import Group
from meta_agent.viewing.report.summary import Summary
from meta_agent.viewing.table_files import Row, columns, write_csv, write_latex

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
svg { max-width: 100%; height: auto } summary { cursor: pointer; margin: .5em 0 }
th, td { padding: .3em .7em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child { text-align: left } small { color: #555 } .weak { background: #fde3d3 }
h3, th, td { overflow-wrap: break-word }
"""


def render_page(
    groups: Sequence[Group], summaries: Sequence[Summary], order: str, remarks: Sequence[str]
) -> str:
    """`remarks` say what the reader should know before trusting the figures."""
    curves = draw(summaries, list(PANELS.values()), "svg").decode()
    varied = tables.differing_settings(groups)
    parts = [
        "<h1>Brigade report</h1>",
        *(f'<p class="weak">{escape(remark)}</p>' for remark in remarks),
        f"<h2>Success</h2><p>Unseen seeds, {order} order. Runs that differ only"
        " by seed form a group. Steps are the median over the successes.</p>",
        _table(tables.success_table(summaries)),
        _folded("By goal", tables.goal_table(summaries)),
        _folded("By run, with the weights that were tested", tables.run_table(summaries)),
        "<h2>Learning curves</h2><p>The evaluations made during training. A line is the mean over"
        " a group's seeds, and a band is its 95% interval.</p>",
        curves[curves.index("<svg") :],
        "<h2>Settings</h2>",
        _table(varied) if len(columns(varied)) > 1 else "",
        _folded("Settings that all the runs share", tables.shared_settings(groups)),
        "<h2>Hand-overs</h2><p>From row to column: successes of attempts, and median steps.</p>",
        *map(_handovers, summaries),
    ]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,"><title>Brigade report</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'


def _folded(title: str, rows: Sequence[Row]) -> str:
    return f"<details><summary>{title}</summary>{_table(rows)}</details>" if rows else ""


def _table(rows: Sequence[Row]) -> str:
    texts = tables.for_reading(rows)
    first, *names = columns(texts)
    body = [(row[first], [f"<td>{escape(row[name])}</td>" for name in names]) for row in texts]
    return _grid([first, *names], body)


def _handovers(summary: Summary) -> str:
    def cell(tally: dict[str, Any] | None) -> str:
        if tally is None:
            return "<td>-</td>"
        won, steps = tally["successes"], f"{tally['steps']:g}" if tally["steps"] else "-"
        mark = ' class="weak"' if won < tally["attempts"] else ""
        return f"<td{mark}>{won}/{tally['attempts']} <small>{steps}</small></td>"

    goals, found = list(summary.pooled["goals"]), summary.pooled["handovers"]
    starts = [start for start in (START, *goals) if start in found]
    rows = [(start, [cell(found[start].get(goal)) for goal in goals]) for start in starts]
    title = f"<h3>{escape(summary.label)} <small>{summary.pooled['kitchen']}</small></h3>"
    return title + _grid(["", *goals], rows)


def _grid(header: Sequence[str], rows: Sequence[tuple[str, Sequence[str]]]) -> str:
    """The header and each row's name are text. The cells are HTML already."""
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr><th>{escape(name)}</th>{''.join(cells)}</tr>\n" for name, cells in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"


def write_paper_files(folder: Path, groups: Sequence[Group], summaries: Sequence[Summary]) -> None:
    """Writes each figure as PDF and SVG, and each table as CSV and LaTeX. Other files stay."""
    folder.mkdir(exist_ok=True)
    for name, panel in PANELS.items():
        for file_type in ("pdf", "svg"):
            write_file(folder / f"{name}.{file_type}", draw(summaries, [panel], file_type))
    write_csv(folder / "curves.csv", list(tables.curve_table(summaries)))
    for name, rows in {
        "success": tables.success_table(summaries),
        "goals": tables.goal_table(summaries),
        "runs": tables.run_table(summaries),
        "settings": tables.differing_settings(groups),
    }.items():
        write_csv(folder / f"{name}.csv", rows)
        write_latex(folder / f"{name}.tex", tables.for_reading(rows))
