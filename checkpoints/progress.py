"""A run's `progress.csv`, which has a row for each evaluation. Users open and save it too."""

import csv
import io
from pathlib import Path

from checkpoints.files import DamagedError, write_file

FIGURES = ("step", "episode", "seconds", "episodes", "finished", "held", "in_order", "steps")
COLUMNS = (*FIGURES, "kitchen", "weights")
Row = dict[str, str]


def read_progress(path: Path) -> list[Row]:
    """The rows, with any columns that the user added. A file that is not there has none."""
    if not path.exists():
        return []
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        delimiter = csv.Sniffer().sniff(lines[0], ",;\t").delimiter
        found = csv.DictReader(lines, delimiter=delimiter, restval="")
        return [_cleaned(row) for row in found if any(row.values())]
    except (csv.Error, LookupError, ValueError):
        raise DamagedError(f"{path} is not a table of evaluations any more") from None


def write_progress(path: Path, rows: list[Row]) -> None:
    """Replaces the file in one step."""
    text = io.StringIO()
    columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows(rows)
    write_file(path, text.getvalue().encode())


def _cleaned(cells: Row) -> Row:
    """A row without padding or decimal commas. It fails if a column or a number is wrong."""
    row = {name.strip(): cell.strip() for name, cell in cells.items() if name}
    for name in FIGURES:
        row[name] = row[name].replace(",", ".")
        float(row[name] or 0)
    return row | {"step": str(int(row["step"])), "kitchen": row["kitchen"]}
