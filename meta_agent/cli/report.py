"""`brigade report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from brigade_errors import SettingError
from meta_agent.cli.options import parse
from meta_agent.config.extras import require


@dataclass(frozen=True)
class Report:
    """Test runs, and write one HTML page with their curves, success, hand-overs and settings."""

    runs: tyro.conf.Positional[tuple[str, ...]] = ("pretrained",)
    """Runs' folders, or `pretrained`."""
    out: Path = Path("report.html")
    """The page."""
    episodes: int = 50
    """Test episodes for each run."""
    order: Literal["given", "random", "best"] = "random"
    """The order of the goals in those episodes."""


def main(arguments: list[str]) -> int:
    command = parse(Report, "report", arguments)
    require("viz", "brigade report")
    from checkpoints.files import write_file
    from meta_agent import evaluate, load_policy
    from meta_agent.evaluation.protocol import default_goals
    from meta_agent.viewing.report import Entry, render_report
    from wrappers.stock import GRAVITY

    if command.out.is_dir() or not command.out.parent.is_dir():
        raise SettingError(f"--out must name a file in a folder that exists, not {command.out}")
    policies = {name: load_policy(name) for name in command.runs}
    entries = []
    for name, policy in policies.items():
        print(f"Testing {name}")
        goals = default_goals(policy, command.order, print)
        for gravity in dict.fromkeys((GRAVITY, policy.gravity)):
            result = evaluate(
                policy,
                goals,
                order=command.order,
                episodes=command.episodes,
                gravity=gravity,
            )
            entries.append(Entry.of(name, result, policy.gravity))
    for fault in dict.fromkeys(fault for entry in entries for fault in entry.faults):
        print(f"Left out of the report: {fault}")
    write_file(command.out, render_report(entries, command.order).encode(errors="replace"))
    print(f"Wrote {command.out}")
    return 0
