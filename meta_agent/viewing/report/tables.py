"""A report's tables, as rows of plain values."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from meta_agent.evaluation.results import describe_weights
from meta_agent.viewing.report.figures import PANELS
from meta_agent.viewing.report.groups import Group, differences, printable
from meta_agent.viewing.report.summary import Summary
from meta_agent.viewing.table_files import Row, columns


def success_table(summaries: Sequence[Summary]) -> list[Row]:
    """A row for each group, on the whole chain of goals."""
    return [
        {"group": summary.label, "kitchen": summary.pooled["kitchen"], **summary.success()}
        for summary in summaries
    ]


def goal_table(summaries: Sequence[Summary]) -> list[Row]:
    """A row for each goal of each group."""
    return [
        {"goal": goal, "group": summary.label, **summary.success(goal)}
        for goal in columns([summary.pooled["goals"] for summary in summaries])
        for summary in summaries
        if goal in summary.pooled["goals"]
    ]


def robustness_table(summaries: Sequence[Summary]) -> list[Row]:
    """A row for each displacement of each group."""
    return [
        {"group": summary.label, "centimetres": distance, **displaced.success()}
        for summary in summaries
        for distance, displaced in summary.displaced.items()
    ]


def run_table(summaries: Sequence[Summary]) -> list[Row]:
    """A row for each run, which names the weights that were tested."""
    return [
        {
            "run": printable(run.name),
            "group": summary.label,
            "seed": run.seed,
            "success": round(result.held, 3),
            "steps": result.steps,
            "weights": result.weights and _weights(result.weights),
        }
        for summary in summaries
        for run, result in zip(summary.group.runs, summary.results, strict=True)
    ]


def differing_settings(groups: Sequence[Group]) -> list[Row]:
    """A row for each group, with a column for each setting on which the groups differ."""
    names = differences([group.runs[0] for group in groups])
    return [{"group": one.label} | {name: _setting(one, name) for name in names} for one in groups]


def shared_settings(groups: Sequence[Group]) -> list[Row]:
    """A row for each of the other settings."""
    known = next((group for group in groups if group.runs[0].settings), groups[0])
    varied = differences([group.runs[0] for group in groups])
    names = [name for name in known.runs[0].settings if name not in varied]
    return [{"setting": name, "value": _setting(known, name)} for name in names]


def curve_table(summaries: Sequence[Summary]) -> Iterator[Row]:
    """Every point of the figures, for those who draw their own."""
    for summary, figure in itertools.product(summaries, PANELS):
        if curve := summary.curve(*PANELS[figure]):
            lows, highs = curve.band or ([None] * len(curve.x),) * 2
            for x, mean, low, high in zip(curve.x, curve.mean, lows, highs, strict=True):
                point = {"seeds": curve.seeds, "x": x, "mean": mean, "low": low, "high": high}
                yield {
                    "group": summary.label,
                    "figure": figure,
                    **point,
                    "kitchen": summary.evaluated_in,
                }


def for_reading(rows: Sequence[Row]) -> list[dict[str, str]]:
    """The rows as a page or a paper shows them: in text, with an interval in one cell."""
    return [dict(_cells(row)) for row in rows]


def _cells(row: Row) -> Iterator[tuple[str, str]]:
    for name, value in row.items():
        if name == "low":
            yield "95% interval", f"{value:.3f} to {row['high']:.3f}"
        elif name == "success":
            yield name, f"{value:.3f}"
        elif value is None:
            yield name, ""
        elif name != "high":
            yield name, f"{value:g}" if isinstance(value, float) else str(value)


def _setting(group: Group, name: str) -> int | float | str | None:
    """Numbers stay numbers, so that a spreadsheet can sort by them."""
    settings = group.runs[0].settings
    if name not in settings or type(settings[name]) in (int, float):
        return settings.get(name)
    value = settings[name]  # goals' names hold spaces, so a list needs commas
    return printable(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def _weights(weights: dict[str, str | None]) -> str:
    """The save is named within its run, since the whole path would not fit a page."""
    save = "/".join(Path(weights["save"] or "").parts[-2:])
    return printable(describe_weights(weights | {"save": save}))
