"""`brigade rank`."""

from dataclasses import dataclass

import tyro

from brigade_errors import SettingError, checked
from meta_agent.cli import say_aside, show
from meta_agent.cli.options import parse
from meta_agent.config.settings import ReplaySettings
from meta_agent.config.values import configure
from sac.settings import NonNegative


@dataclass(frozen=True)
class Rank:
    """Estimate each checkpoint's discounted return from recordings, without a simulator."""

    runs: tyro.conf.Positional[tuple[str, ...]]
    """Runs' folders, or `pretrained`. An offline run's epochs are ranked one by one."""
    demos: tuple[str, ...]
    """Tutorial .npz files, folders, or Minari datasets, recorded at the runs' gravity."""
    goals: tuple[str, ...] = ()
    """By default, those that the recordings and all the runs have."""
    gamma: float = ReplaySettings.gamma
    """The discount; by default that of training."""
    caution: float | None = None
    """How much fitted Q evaluation marks a policy down for actions unlike any recorded; by default
    0.15. Use 0 if the recordings come from policies as varied as those ranked."""
    json: bool = False
    """Print one JSON object and nothing else."""


def main(arguments: list[str]) -> int:
    command = parse(Rank, "rank", arguments)
    if not (command.runs and command.demos):
        raise SettingError("name at least one run and one recording: brigade rank RUN --demos PATH")
    configure({"gamma": command.gamma})
    checked("caution", NonNegative | None, command.caution)
    from meta_agent.cli.study_tables import print_ranking
    from meta_agent.studies.offline.estimators import CAUTION
    from meta_agent.studies.offline.ranking import rank

    caution = CAUTION if command.caution is None else command.caution
    results = rank(command.runs, command.demos, command.goals, command.gamma, caution, say_aside)
    show(results, command.json, print_ranking)
    return 0
