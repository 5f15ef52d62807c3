"""`brigade report`."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from brigade_errors import SettingError
from meta_agent.cli.options import environment_in, parse
from meta_agent.config.extras import require
from meta_agent.config.values import configure
from meta_agent.console import Say

if TYPE_CHECKING:
    from meta_agent.evaluation.results import Evaluation
    from meta_agent.viewing.report.groups import Group
    from meta_agent.viewing.report.summary import Summary


@dataclass(frozen=True)
class Report:
    """Test runs, and write a page about them, with figures and tables for a paper beside it.

    Runs that differ only by seed form a group, which is shown as a mean with its interval.
    """

    runs: tyro.conf.Positional[tuple[str, ...]] = ()
    """Runs' folders, sweeps' folders, or `pretrained`, which is the default."""
    group: Annotated[
        list[list[str]], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="NAME RUN [RUN ...]")
    ] = field(default_factory=list)
    """A name for the legends, then the runs that it stands for. Give it once for each group."""
    out: Path = Path("report.html")
    """The page. The figures and tables for `report.html` go into `report-files`."""
    episodes: int = 50
    """Test episodes for each run."""
    order: Literal["given", "random", "best"] = "random"
    """The order of the goals in those episodes."""
    vary: tuple[float, ...] = (0.0, 1.0, 2.0)
    """Factors on the scene's [vary] ranges, at which to test for the figure of robustness. Give
    none to leave that out."""
    simulator: str | None = None
    """FILE.py:NAME, your own Gymnasium environment, if the runs were trained in one."""


def main(arguments: list[str]) -> int:
    command = parse(Report, "report", arguments)
    for factor in command.vary:
        configure({"vary": factor})
    require("viz", "brigade report")
    from checkpoints.files import write_file
    from meta_agent.viewing.report.groups import printable
    from meta_agent.viewing.report.page import render_page, write_paper_files

    if command.out.is_dir() or not command.out.parent.is_dir():
        raise SettingError(f"--out must name a file in a folder that exists, not {command.out}")
    folder = command.out.with_name(f"{command.out.stem}-files")
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is in the way of the report's files; choose another --out")
    remarks: list[str] = []

    def remark(text: str) -> None:
        if printable(text) not in remarks:
            remarks.append(printable(text))
            print(remarks[-1])

    groups = _groups(command, remark)
    summaries = _test(groups, command, remark)
    write_file(command.out, render_page(groups, summaries, command.order, remarks).encode())
    write_paper_files(folder, groups, summaries)
    print(f"Wrote {command.out}, and its figures and tables in {folder}")
    return 0


def _groups(command: Report, remark: Say) -> "list[Group]":
    from checkpoints.run import Run
    from meta_agent.studies.sweep.running import runs_in
    from meta_agent.viewing.report.groups import RunRecord, group_runs

    def records(names: Sequence[str]) -> list[RunRecord]:
        runs = [run for name in names for run in runs_in(name, remark)]
        by_folder = {Run.open(run).folder.resolve(): run for run in runs}
        return [RunRecord.read(run, remark) for run in by_folder.values()]

    named: dict[str, list[RunRecord]] = {}
    for words in command.group:
        if len(words) < 2:
            raise SettingError("--group takes a name and then its runs, as in --group ours a b c")
        if words[0] in named:
            raise SettingError(f"--group {words[0]!r} is given twice; give its runs together")
        named[words[0]] = records(words[1:])
    others = command.runs if command.runs or named else ("pretrained",)
    return group_runs(records(others), named, remark)


def _test(groups: "Sequence[Group]", command: Report, remark: Say) -> "list[Summary]":
    """Tests every run in its scene at the scene's gravity, and at its own if that is another."""
    from checkpoints.run import Run
    from meta_agent.config.settings import TEST_SEED
    from meta_agent.evaluation.protocol import default_goals, evaluate
    from meta_agent.studies.sweep.trial import load_best_or_latest
    from meta_agent.viewing.report.summary import Summary
    from wrappers.goals import GoalError
    from wrappers.kitchen import with_layouts

    policies = {run.name: load_best_or_latest(run.name) for group in groups for run in group.runs}
    for name, policy in policies.items():
        if not Run.open(name).best.exists():
            remark(f"{name} has no best checkpoint, so its latest is tested.")
        if policy.provenance and policy.provenance["fallback"]:
            remark(f"{name} is tested with an older save, since {policy.provenance['fallback']}")
    summaries, simulator = [], environment_in(command.simulator)
    test = partial(evaluate, order=command.order, episodes=command.episodes, simulator=simulator)

    def summed_up(group: "Group", play: "Callable[..., Evaluation]", vary: float | None) -> Summary:
        """Each seed gets episodes of its own, since the interval takes them as independent."""
        seeds = [policies[run.name] for run in group.runs]
        firsts = itertools.count(TEST_SEED, command.episodes)
        results = [play(one, seed=next(firsts), vary=vary) for one in seeds]
        return Summary(group, results, seeds[0].gravity)

    for group in groups:
        print(f"Testing {group.label}")
        seeds = [policies[run.name] for run in group.runs]
        goals = default_goals(seeds[0], command.order, remark)
        for gravity in dict.fromkeys((seeds[0].scene.own_gravity, seeds[0].gravity)):
            play = partial(summed_up, group, partial(test, goals=goals, gravity=gravity))
            usual, displaced = play(None), {}
            scene = with_layouts(seeds[0].scene)
            most = max((max(variation.shift) for variation in scene.vary.values()), default=0.0)
            for factor in sorted(set(command.vary)) if most else ():
                is_usual = factor == 1 and not scene.environment
                try:
                    displaced[round(100 * most * factor, 3)] = usual if is_usual else play(factor)
                except GoalError as error:
                    remark(f"{group.label} is not tested with --vary {factor:g}: {error}")
            summaries.append(replace(usual, displaced=displaced))
    return summaries
