"""Tests, goals and recordings as tables."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table

from meta_agent.console import plain_console
from meta_agent.evaluation.results import START, CommandsEvaluation, Evaluation, describe_weights

_MOST_GOALS_IN_A_GRID, _WORST_SHOWN, _TURNS_SHOWN = 8, 10, 20


def print_evaluation(result: Evaluation, order: str, *, handovers: bool) -> None:
    """Success by goal and for the chain; with `handovers`, also by ordered pair of goals."""
    console, figures, asked = plain_console(), result.figures(), f"{order} order"
    if isinstance(result, CommandsEvaluation):
        asked = "random arrangements" if result.arrange else "random commands"
        asked = f"instructions in {result.instructions}" if result.instructions else asked
    episodes = f"{result.episodes} episode{'s' * (result.episodes > 1)}"
    console.print(f"{episodes} in the {result.kitchen}, {asked}:")
    if result.weights:
        console.print(f"Weights {describe_weights(result.weights)}", soft_wrap=True)
    table = new_table("goal", "success", "95% interval", "median steps")
    for goal, tally in figures.get("goals", {}).items():
        table.add_row(goal, *_cells(tally))
    table.add_section()
    table.add_row("whole chain", *_cells(result.whole_chain()))
    console.print(table)
    if isinstance(result, CommandsEvaluation):
        _print_commands(result, figures)
    elif len(result.goals) > 1:
        reached = f"Each goal reached: {result.finished:.1%}."
        console.print(f"{reached} Held in order: {result.in_order:.1%}.\n")
    if handovers and len(result.goals) > 1 and "handovers" in figures:
        if len(result.goals) > _MOST_GOALS_IN_A_GRID:
            _print_worst_handovers(figures["handovers"])
        else:
            _print_handovers(result.goals, figures["handovers"])


def print_plan(result: Evaluation) -> None:
    """The first episode's goals as they were begun, and all that nobody had asked for."""
    console, history = plain_console(), result.histories[0]
    turns = [f"{t.goal} ({t.event}: {t.reason})" if t.reason else t.goal for t in history]
    if len(turns) > _TURNS_SHOWN:
        turns[_TURNS_SHOWN:] = [f"and {len(turns) - _TURNS_SHOWN} more"]
    console.print(f"The first episode: {', '.join(turns) or 'nothing to do'}.")
    figures = result.figures()
    for event, counts in figures["unasked"].items():
        listed = ", ".join(f"{goal} ({count})" for goal, count in counts.items())
        console.print(f"{event.capitalize()}, in all: {listed}.")
    for goal, reasons in figures["dropped"].items():
        console.print(f"Why {goal} was dropped: {'; '.join(reasons)}.")


def _print_commands(result: CommandsEvaluation, figures: dict[str, Any]) -> None:
    console, causes = plain_console(), figures["causes"]
    if result.instructions:
        table = new_table("done in a row", "episodes", "95% interval")
        rows = zip(result.in_a_row, figures["in_a_row_intervals"], strict=True)
        for count, (share, (low, high)) in enumerate(rows, 1):
            table.add_row(str(count), f"{share:.1%}", f"{low:.1%} to {high:.1%}")
        console.print(table)
    if not result.arrange:
        pace = f", in {result.steps:g} steps each" if result.steps else ""
        console.print(f"Commands done in a row, on average: {result.length:.2f}{pace}.\n")
    table = new_table("failed goal", "cause", "episodes")
    for goal, counts in causes.items():
        for cause, count in counts.items():
            table.add_row(goal, cause, str(count))
    if causes:
        console.print(table)


def _print_handovers(goals: Sequence[str], tallies: dict[str, dict[str, Any]]) -> None:
    heading = "Hand-overs, from row to column: successes of attempts, and median steps."
    plain_console().print(heading)
    numbers = {goal: str(number) for number, goal in enumerate(goals, 1)}
    table = new_table("", *numbers.values())
    for previous in (START, *goals):
        row, label = tallies.get(previous, {}), numbers.get(previous, " ")
        table.add_row(f"{label} {previous}", *(_pair(row.get(goal)) for goal in goals))
    print_whole(table)


def _print_worst_handovers(tallies: dict[str, dict[str, Any]]) -> None:
    """Those with the most failures, and among equals the slowest."""
    rows = [
        (tally["attempts"] - tally["successes"], tally["steps"] or math.inf, previous, goal)
        for previous, row in tallies.items()
        for goal, tally in row.items()
    ]
    table = new_table("worst hand-overs", "failures", "attempts", "median steps")
    for failures, _, previous, goal in sorted(rows, reverse=True)[:_WORST_SHOWN]:
        tally = tallies[previous][goal]
        cells = str(failures), str(tally["attempts"]), _steps(tally)
        table.add_row(f"{previous} then {goal}", *cells)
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
        elif file["replays"]:
            verdict = "its actions replay in the scene's own physics."
        else:
            verdict = (
                f"recorded at gravity {file['gravity']:g}, so its actions don't replay at the "
                "scene's own. `brigade train --demos` re-derives them by tracking the "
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


def print_goals(listing: dict[str, Any]) -> None:
    """The built-in goals by group, and then the parts."""
    titles = {
        "all": "The stock goals, `all`. Each starts from the stock reset:",
        "full": "The two-way goals, `full`. Each starts from the other places of its part:",
    }
    for group, title in titles.items():
        table = new_table("goal", "part", "to", "within")
        for name, goal in listing["goals"].items():
            if goal["group"] == group:
                cells = goal["part"], _numbers(goal["to"]), f"{goal['within']:g}"
                table.add_row(name.replace(" ", "_"), *cells)
        print(title)
        print_whole(table)
    table = new_table("part", "key", "range", "at rest", "unit")
    for name, part in listing["parts"].items():
        limits = _numbers(part["range"], " to ") if part["range"] else "x, y on the worktop"
        table.add_row(name, part["kind"], limits, _numbers(part["rest"]), part["unit"])
    print("The parts that a goal file can move:")
    print_whole(table)


def print_check(findings: dict[str, Any]) -> None:
    """The teacher's success from each origin of each goal, and with the worst obstacle."""
    table = new_table("goal", "from", "success", "mean steps", "with the worst obstacle")
    for name, found in findings["goals"].items():
        for start in (one for one in found["starts"] if not one["obstacle"]):
            blocked = [s for s in found["starts"] if s["obstacle"] and s["from"] == start["from"]]
            worst = min(blocked, key=lambda one: one["success"], default=None)
            cells = _numbers(start["from"]), f"{start['success']:.0%}", f"{start['steps']:.0f}"
            table.add_row(name, *cells, _obstacle(worst) if worst else "-")
    print("The scripted teacher, in the physics of practice:")
    print_whole(table)
    goals = findings["goals"]
    for name, found in goals.items():
        for need in found["needs"]:
            print(f"{need}.")
        for other in (one for one in found["excludes"] if one > name or one not in goals):
            print(f"{name} and {other} can't hold together: each is in the other's way.")


def _obstacle(start: dict[str, Any]) -> str:
    obstacle = start["obstacle"]
    return f"{start['success']:.0%}, {obstacle['part']} at {_numbers(obstacle['at'])}"


def _numbers(values: Iterable[float], between: str = ", ") -> str:
    return between.join(f"{value:g}" for value in values)
