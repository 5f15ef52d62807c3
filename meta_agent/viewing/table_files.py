"""Tables as CSV and as LaTeX. In both, what a user typed stays text."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from checkpoints.files import write_file

Row = dict[str, Any]

_LATEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "#$%&_{}"}
    # After the end of a row, LaTeX would take these two for options of that line break.
    | {sign: f"{{{sign}}}" for sign in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",  # two in a row would become a dash
    }
)


def as_text(value: Any) -> str:
    """A setting's value as it would be typed after its flag."""
    return " ".join(map(as_text, value)) if isinstance(value, list) else str(value)


def columns(rows: Sequence[Row]) -> list[str]:
    """Every column that some row has, in the order in which they first appear."""
    return list(dict.fromkeys(name for row in rows for name in row))


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Replaces the file in one step. None is written as an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns(rows))
    writer.writeheader()
    writer.writerows({name: _csv_cell(value) for name, value in row.items()} for row in rows)
    write_file(path, text.getvalue().encode())


def write_latex(path: Path, rows: Sequence[dict[str, str]]) -> None:
    """Writes a `tabular` of these texts, for a document that uses the `booktabs` package."""
    names = columns(rows)
    header, *body = (
        " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"
        for cells in (names, *([row.get(name, "") for name in names] for row in rows))
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(names) - 1)}}}"
    lines = (begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}")
    write_file(path, "".join(f"{line}\n" for line in lines).encode())


def _csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula is marked as text."""
    if not isinstance(value, str | list):
        return value
    text = as_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
