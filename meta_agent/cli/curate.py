"""`brigade demos curate`."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from brigade_errors import SettingError
from meta_agent.cli import say_aside, show
from meta_agent.cli.options import goals_in, some_paths
from meta_agent.config.values import configure

_ABOUT = "Curated recordings"


@dataclass(frozen=True)
class Curate:
    """Rank episodes by how well they suit imitation, and find those that would hurt."""

    paths: tyro.conf.Positional[tuple[str, ...]]
    """As for `inspect`."""
    scene: Path | None = None
    """The scene file, if the recordings are not of the kitchen."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own."""
    method: Literal["loss", "controller"] | None = None
    """Cross-validated imitation loss, the default; or a controller trained by reinforcement."""
    keep: float | None = None
    """The share of each goal's episodes to keep; by default all that don't stand out as bad."""
    out: Path | None = None
    """Write those kept: an .npz file; a folder, for one a goal; or a new Minari dataset."""
    format: Literal["npz", "minari"] = "npz"
    """Tutorial files, or a Minari dataset."""
    save: Path | None = None
    """Train the controller, and save it in this new folder."""
    load: Path | None = None
    """Score with the controller saved in this folder."""
    seed: int = 0
    """For the split, and the controller's training."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> None:
        method = self._checked_method()
        from meta_agent.cli.study_tables import print_curation
        from meta_agent.data.recordings import read_recordings, shared_gravity
        from meta_agent.data.writing import destinations, write_episodes
        from meta_agent.processes import one_thread
        from meta_agent.studies.curation.curating import Curator

        if self.out:
            destinations(self.out, self.format)
        goal_set, declared = goals_in(self.goal_file, scene=self.scene)
        curator = Curator(goal_set, method, self.seed, self.keep)
        recordings = read_recordings(self.paths, goal_set, declared)
        episodes = [episode for recording in recordings for episode in recording.episodes]
        gravity = None
        if self.out:
            goals = list(dict.fromkeys(episode.goal for episode in episodes))
            destinations(self.out, self.format, goals)
            if self.format == "minari":
                gravity = shared_gravity(goal_set.scene, recordings)
            else:  # each goal's file must not mix gravities either
                for goal in goals:
                    shared_gravity(goal_set.scene, [one for one in recordings if goal in one.goals])
        with one_thread():
            curation = curator.curate(episodes, say_aside)
        findings = curation.findings(recordings) | {"method": method}
        written = []
        if self.out:
            kept = list(itertools.compress(episodes, curation.kept))
            written += write_episodes(
                kept, goal_set, self.out, self.format, _ABOUT, gravity=gravity
            )
        if self.save:
            curator.save(self.save)
            written.append(self.save)
        show(findings, self.json, print_curation)
        for path in () if self.json else written:
            print(f"Wrote {path}")

    def _checked_method(self) -> str:
        configure({"seed": self.seed})
        some_paths(self.paths)
        if (self.save or self.load) and self.method == "loss":
            raise SettingError("--save and --load are for the controller; leave out --method loss")
        if self.save and self.load:
            raise SettingError("--load trains nothing, so there is nothing to --save")
        if self.save and self.save.exists():
            raise SettingError(f"{self.save} exists already; move it, or choose another --save")
        if self.load:
            return str(self.load.resolve())
        return self.method or ("controller" if self.save else "loss")
