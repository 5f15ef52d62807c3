"""A test's result as tables."""

from typing import Any

from rich import box
from rich.table import Table

from meta_agent.evaluation.results import START, Evaluation, describe_weights
from meta_agent.viewing.console import plain_console
from wrappers.stock import GRAVITY


def print_evaluation(result: Evaluation, order: str, *, handovers: bool) -> None:
    """Success by goal and for the chain; with `handovers`, also by ordered pair of goals."""
    console, figures = plain_console(), result.figures()
    episodes = f"{result.episodes} episode{'s' * (result.episodes > 1)}"
    console.print(f"{episodes} in the {result.kitchen}, {order} order:")
    if result.weights:
        console.print(f"Weights {describe_weights(result.weights)}", soft_wrap=True)
    table = new_table("goal", "success", "95% interval", "median steps")
    for goal, tally in figures["goals"].items():
        table.add_row(goal, *_cells(tally))
    table.add_section()
    table.add_row("whole chain", *_cells(figures | {"success": result.held}))
    console.print(table)
    if len(result.goals) == 1:
        return
    console.print(
        f"Each goal reached: {result.finished:.1%}. Held in order: {result.in_order:.1%}.\n"
    )
    if handovers:
        console.print("Hand-overs, from row to column: successes of attempts, and median steps.")
        numbers = {goal: str(number) for number, goal in enumerate(result.goals, 1)}
        table = new_table("", *numbers.values())
        for previous in (START, *result.goals):
            row, label = figures["handovers"].get(previous, {}), numbers.get(previous, " ")
            table.add_row(f"{label} {previous}", *(_pair(row.get(goal)) for goal in result.goals))
        print_whole(table)


def print_inspection(findings: dict[str, Any]) -> None:
    """Recordings by goal, and for each file whether it replays."""
    console, columns = plain_console(), ("episodes", "successes", "shortest", "median", "longest")
    table = new_table("goal", *columns)
    for goal, counts in findings["goals"].items():
        table.add_row(goal, *(f"{counts[name]:,g}" for name in columns))
    console.print(table)
    for file in findings["files"]:
        if not file["episodes"]:
            verdict = "no episode reaches a goal."
        elif file["gravity"] is None:
            verdict = "warning: its actions replay at neither stock gravity nor -1."
        elif file["gravity"] == GRAVITY:
            verdict = "its actions replay in the stock kitchen."
        else:
            verdict = (
                f"recorded at gravity {file['gravity']:g}, so its actions don't replay in the "
                "stock kitchen. `brigade train --demos` re-derives them by tracking the "
                f"joint paths; or train with --gravity {file['gravity']:g}."
            )
        console.print(f"{file['path']}: {verdict}", soft_wrap=True)


def print_whole(table: Table) -> None:
    """Prints a table at its natural width: a narrow terminal would cut its figures short."""
    console = plain_console()
    console.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table)


def new_table(first: str, *others: str) -> Table:
    table = Table(first, box=box.SIMPLE, pad_edge=False)
    for name in others:
        table.add_column(name, justify="right")
    return table


def _cells(tally: dict[str, Any]) -> tuple[str, str, str]:
    low, high = tally["interval"]
    return f"{tally['success']:.1%}", f"{low:.1%} to {high:.1%}", _steps(tally)


def _pair(tally: dict[str, Any] | None) -> str:
    if tally is None:
        return "-"
    return f"{tally['successes']}/{tally['attempts']}\n{_steps(tally)}"


def _steps(tally: dict[str, Any]) -> str:
    return "-" if tally["steps"] is None else f"{tally['steps']:g}"
