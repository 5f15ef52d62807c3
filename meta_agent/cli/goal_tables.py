"""What `brigade goals` prints."""

from collections.abc import Iterable
from typing import Any

from meta_agent.cli.tables import new_table, print_whole


def print_goals(goals: dict[str, Any], parts: dict[str, Any]) -> None:
    """The built-in goals by group, and then the parts."""
    titles = {
        "all": "The stock goals, `all`. Each starts from the stock reset:",
        "full": "The two-way goals, `full`. Each starts from the other places of its part:",
    }
    for group, title in titles.items():
        table = new_table("goal", "part", "to", "within")
        for name, goal in goals.items():
            if goal["group"] == group:
                cells = goal["part"], _numbers(goal["to"]), f"{goal['within']:g}"
                table.add_row(name.replace(" ", "_"), *cells)
        print(title)
        print_whole(table)
    table = new_table("part", "key", "range", "at rest", "unit")
    for name, part in parts.items():
        limits = _numbers(part["range"], " to ") if part["range"] else "x, y on the worktop"
        table.add_row(name, part["kind"], limits, _numbers(part["rest"]), part["unit"])
    print("The parts that a goal file can move:")
    print_whole(table)


def print_check(findings: dict[str, Any]) -> None:
    """The teacher's success from each origin of each goal, and with the worst obstacle."""
    table = new_table("goal", "from", "success", "mean steps", "with the worst obstacle")
    for name, found in findings.items():
        for start in (one for one in found["starts"] if not one["obstacle"]):
            blocked = [s for s in found["starts"] if s["obstacle"] and s["from"] == start["from"]]
            worst = min(blocked, key=lambda one: one["success"], default=None)
            cells = _numbers(start["from"]), f"{start['success']:.0%}", f"{start['steps']:.0f}"
            table.add_row(name, *cells, _obstacle(worst) if worst else "-")
    print("The scripted teacher, in the fast kitchen:")
    print_whole(table)


def _obstacle(start: dict[str, Any]) -> str:
    obstacle = start["obstacle"]
    return f"{start['success']:.0%}, {obstacle['part']} at {_numbers(obstacle['at'])}"


def _numbers(values: Iterable[float], between: str = ", ") -> str:
    return between.join(f"{value:g}" for value in values)
