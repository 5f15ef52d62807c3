"""The runs of a report, and which of them are seeds of one experiment."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from brigade_errors import InputError
from checkpoints.files import DamagedError
from checkpoints.progress import Row, read_progress
from checkpoints.run import Run
from meta_agent.console import Say
from meta_agent.viewing.table_files import as_text, columns
from wrappers.goals import GoalSet
from wrappers.goals.goal_set import JOINERS

_MOST_SETTINGS_IN_A_LABEL = 3


@dataclass(frozen=True)
class RunRecord:
    """What a run's folder says of its training."""

    name: str
    """The run, as the user named it."""
    seed: int | None
    settings: dict[str, Any]
    """All but the seed, with the definitions of its declared goals. Empty if they were lost."""
    progress: list[Row]

    @classmethod
    def read(cls, name: str, say: Say) -> "RunRecord":
        """Damage to the settings or to the curves only leaves them out."""
        run, settings, progress = Run.open(name), {}, []
        try:
            settings = _settings(run)
        except DamagedError as error:
            say(f"Left out of the report: {error}")
        try:
            progress = read_progress(run.progress)
        except DamagedError as error:
            say(f"Left out of the report: {error}")
        return cls(name, settings.pop("seed", None), settings, progress)


@dataclass(frozen=True)
class Group:
    """Runs that differ only by seed."""

    label: str
    runs: Sequence[RunRecord]


def group_runs(
    runs: Sequence[RunRecord], named: Mapping[str, Sequence[RunRecord]], say: Say
) -> list[Group]:
    """The `named` groups, which are checked, and then those that `runs` fall into."""
    for label, members in named.items():
        if fault := _why_not_a_group(members):
            raise InputError(f"the runs of {label!r} can't be grouped: {fault}")
    found: list[list[RunRecord]] = []
    for run in runs:
        alike = [members for members in found if not differences([members[0], run])]
        home = next((members for members in alike if not _why_not_a_group([*members, run])), None)
        if home:
            home.append(run)
            continue
        if alike:
            say(f"{run.name} is shown apart: {_why_not_a_group([*alike[0], run])}.")
        found.append([run])
    varied = differences([members[0] for members in (*named.values(), *found)])
    short = [_label(members, varied) for members in found]
    labels = [
        label if short.count(label) == 1 else _label(members, [])
        for label, members in zip(short, found, strict=True)
    ]
    pairs = (*named.items(), *zip(labels, found, strict=True))
    return [Group(printable(label), members) for label, members in pairs]


def differences(runs: Sequence[RunRecord]) -> list[str]:
    """The settings on which these runs don't all agree, among those whose settings are known."""
    known = [run.settings for run in runs if run.settings]
    return [key for key in columns(known) if any(s.get(key) != known[0].get(key) for s in known)]


def printable(text: str) -> str:
    """A folder's name may hold control characters or stray bytes, which no document can."""
    spaced = (" " if c.isspace() else c for c in text)
    return "".join(c if c.isprintable() or c in JOINERS else "?" for c in spaced)


def _settings(run: Run) -> dict[str, Any]:
    settings: dict[str, Any] = run.settings() | {"offline": bool(run.epochs())}
    goal_set = GoalSet.from_table(run.goal_table(), run.folder)
    scene = goal_set.scene.with_gravity(None)
    if scene.model.changes or not scene.environment:  # a label can't tell two edits apart
        facts = repr((scene.model, scene.vary, scene.reset))
        settings["scene"] = f"{scene.label()}, {zlib.crc32(facts.encode()):08x}"
    for goal in map(goal_set.find, settings["goals"]):
        if not scene.is_built_in(goal.name):
            place = as_text(list(goal.target))
            settings[f"goal {goal.name}"] = f"{goal.part.name} to {place} within {goal.tolerance}"
    return settings


def _why_not_a_group(runs: Sequence[RunRecord]) -> str | None:
    first = runs[0]
    for run in runs:
        if not run.settings and len(runs) > 1:
            return f"the settings of {run.name} are lost"
        if names := differences([first, run]):
            both = (f"{name} ({_value(first, name)}, {_value(run, name)})" for name in names)
            return f"{first.name} and {run.name} differ in more than the seed: {'; '.join(both)}"
    seed, count = Counter(run.seed for run in runs).most_common(1)[0]
    repeats = " and ".join(run.name for run in runs if run.seed == seed)
    return f"{repeats} share seed {seed}, so they are not independent" if count > 1 else None


def _label(runs: Sequence[RunRecord], varied: Sequence[str]) -> str:
    """A single run goes by its name, and several by what sets them apart, if that is short."""
    first = runs[0]
    if len(runs) == 1:
        return first.name
    if 0 < len(varied) <= _MOST_SETTINGS_IN_A_LABEL:
        return ", ".join(f"{name} {_value(first, name)}" for name in varied)
    return f"{first.name} and {len(runs) - 1} more"


def _value(run: RunRecord, setting: str) -> str:
    return as_text(run.settings.get(setting)) or "None"
