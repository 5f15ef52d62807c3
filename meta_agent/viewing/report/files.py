"""The files for a paper that go beside a report's page."""

from collections.abc import Sequence
from pathlib import Path

from checkpoints.files import write_file
from meta_agent.viewing.report import tables
from meta_agent.viewing.report.figures import PANELS, draw
from meta_agent.viewing.report.groups import Group
from meta_agent.viewing.report.summary import Summary
from meta_agent.viewing.table_files import write_csv, write_latex


def write_paper_files(folder: Path, groups: Sequence[Group], summaries: Sequence[Summary]) -> None:
    """Writes each figure as PDF and SVG, and each table as CSV and LaTeX. Other files stay."""
    folder.mkdir(exist_ok=True)
    for name, panel in PANELS.items():
        for file_type in ("pdf", "svg"):
            write_file(folder / f"{name}.{file_type}", draw(summaries, [panel], file_type))
    write_csv(folder / "curves.csv", tables.curve_table(summaries))
    for name, rows in {
        "success": tables.success_table(summaries),
        "goals": tables.goal_table(summaries),
        "runs": tables.run_table(summaries),
        "settings": tables.differing_settings(groups),
    }.items():
        write_csv(folder / f"{name}.csv", rows)
        write_latex(folder / f"{name}.tex", tables.for_reading(rows))
