"""The report as one self-contained HTML page, and the files for a paper beside it. Whatever a user
typed is escaped."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from checkpoints.files import write_file
from meta_agent.evaluation.results import START
from meta_agent.viewing.report import tables
from meta_agent.viewing.report.figures import PANELS, ROBUSTNESS, Panel, draw
from meta_agent.viewing.report.groups import Group
from meta_agent.viewing.report.summary import Summary
from meta_agent.viewing.table_files import columns, write_csv, write_latex

_DISPLACEMENT = "success-by-displacement"
_OF_ROBUSTNESS = f"{_DISPLACEMENT}.pdf", f"{_DISPLACEMENT}.svg", "robustness.csv", "robustness.tex"


def render_page(
    groups: Sequence[Group], summaries: Sequence[Summary], order: str, remarks: Sequence[str]
) -> str:
    """`remarks` say what the reader should know before trusting the figures."""
    curves = _inline(summaries, list(PANELS.values()))
    displaced = [summary for summary in summaries if summary.displaced]
    robustness = _inline(summaries, [ROBUSTNESS]) if displaced else ""
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    page.globals |= {"tables": tables, "columns": columns, "start": START}
    facts = {"groups": groups, "summaries": summaries, "order": order, "remarks": remarks}
    return str(page.render(facts, curves=curves, robustness=robustness))


def _inline(summaries: Sequence[Summary], panels: Sequence[Panel]) -> str:
    picture = draw(summaries, panels, "svg").decode()
    return picture[picture.index("<svg") :]


def write_paper_files(folder: Path, groups: Sequence[Group], summaries: Sequence[Summary]) -> None:
    """Writes each figure as PDF and SVG, and each table as CSV and LaTeX. Other files stay."""
    folder.mkdir(exist_ok=True)
    robustness = tables.robustness_table(summaries)
    panels = PANELS | ({_DISPLACEMENT: ROBUSTNESS} if robustness else {})
    for name in () if robustness else _OF_ROBUSTNESS:  # an earlier report's
        (folder / name).unlink(missing_ok=True)
    for name, panel in panels.items():
        for file_type in ("pdf", "svg"):
            write_file(folder / f"{name}.{file_type}", draw(summaries, [panel], file_type))
    write_csv(folder / "curves.csv", list(tables.curve_table(summaries)))
    for name, rows in {
        "success": tables.success_table(summaries),
        "goals": tables.goal_table(summaries),
        "runs": tables.run_table(summaries),
        "settings": tables.differing_settings(groups),
        **({"robustness": robustness} if robustness else {}),
    }.items():
        write_csv(folder / f"{name}.csv", rows)
        write_latex(folder / f"{name}.tex", tables.for_reading(rows))
