"""`brigade demos generate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from brigade_errors import SettingError, checked
from meta_agent.cli import fail
from meta_agent.cli.options import goals_in
from meta_agent.config.settings import Jitter, Layouts
from meta_agent.config.values import GOALS_REQUIRED, configure
from sac.settings import NonNegative, PositiveCount, Share

if TYPE_CHECKING:
    from meta_agent.data.generating import Plan

_MOST_EPISODES = 100_000
"""With more, a file would have too many rows for Brigade to read."""


@dataclass(frozen=True)
class Generate:
    """Write a dataset of a trained policy, in the scene it was trained in, or of the teacher."""

    goals: tuple[str, ...] = ()
    """With several, they are played in random chains, so that hand-overs are among the starts."""
    scene: Path | None = None
    """A scene file: your own model, with its goals. --goals defaults to them."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own. --goals defaults to them."""
    policy: str | None = None
    """A run's folder, or `pretrained`, to play in place of the teacher. --goals defaults to
    the run's goals."""
    out: Path = Path("demos")
    """An .npz file; a folder, for one .npz a goal; or the new dataset's folder."""
    format: Literal["npz", "minari", "lerobot"] = "npz"
    """Tutorial files, a Minari dataset, or a LeRobot v3.0 dataset."""
    episodes: int = 30
    """Successful episodes of each goal."""
    cameras: tuple[str, ...] = ()
    """Any of front, side, wrist and the model's own."""
    size: tuple[int, ...] = (128,)
    """Of the pictures, in pixels: a square's side, or a width and a height."""
    noise: float | None = None
    """The standard deviation of noise on the actions. By default 0.1 for the teacher, else 0."""
    jitter: float = 0.0
    """For each episode, move and turn each camera by up to so many metres and radians."""
    vary_looks: float = 0.0
    """For each episode, change the lights and the colours by up to this share, from 0 to 1."""
    layouts: Layouts | None = None
    """By default those of your own scene vary, and the kitchen's is fixed."""
    chain_length: int | None = None
    """The most goals in a chain. With 1, no episode starts at a hand-over."""
    keep_failures: bool = False
    """Add the failed attempts, marked as such."""
    seed: int = 0
    """For the starts, the orders and the noise."""
    gravity: float | None = None
    """By default the scene's own. The tutorials record at -1."""
    workers: int | None = None
    """Processes; by default one for each core. Any number gives the same dataset."""
    resume: bool = False
    """Go on with an --out that was interrupted. Give the same flags again."""

    def run(self) -> int:
        from meta_agent.data.card import title
        from meta_agent.data.dataset import generate_dataset
        from meta_agent.processes import process_count, stop_requests

        plan = self._plan()
        checked("episodes", Annotated[int, Interval(ge=1, le=_MOST_EPISODES)], self.episodes)
        if not self.cameras and (self.jitter or self.vary_looks or self.size != Generate.size):
            raise SettingError("--size, --jitter and --vary-looks need --cameras")
        workers = checked("workers", PositiveCount | None, self.workers) or process_count()
        with stop_requests() as stop:
            written, episodes = generate_dataset(
                plan,
                self.episodes,
                self.out,
                self.format,
                resume=self.resume,
                workers=workers,
                stopping=stop.is_set,
            )
        if written:
            print(f"{title(plan)}:", *written, sep="\n  ")
        if episodes >= self.episodes:
            return 0
        if not episodes:
            return fail("interrupted", 130)
        so_far = f"{episodes} of {self.episodes} episodes of each goal"
        return fail(f"interrupted with {so_far}; go on with --resume", 130)

    def _plan(self) -> "Plan":
        from meta_agent.control.policy import Policy
        from meta_agent.control.weights import PolicyWeights
        from meta_agent.data.generating import Plan
        from meta_agent.rollout.randomising import randomised_scene, vary_for
        from wrappers.rendering.screen import checked_cameras, checked_size

        weights = None if self.policy is None else PolicyWeights.load(self.policy)
        of_run = [weights.goal_set] if weights else []
        goal_set, usual = goals_in(self.goal_file, *of_run, scene=self.scene)
        policy = weights and Policy(weights)
        if not (named := self.goals or usual or (policy and policy.goals)):
            raise SettingError(GOALS_REQUIRED)
        goals = goal_set.names(policy.names(named) if policy else named)
        gravity = goal_set.scene.own_gravity if self.gravity is None else self.gravity
        vary = vary_for(goal_set.scene, self.layouts) if self.layouts else None
        config = configure({"seed": self.seed, "gravity": gravity, "vary": vary})
        scene = goal_set.scene.with_gravity(config.world.gravity)
        noise = self.noise if self.noise is not None else 0.0 if policy else Plan.noise
        return Plan(
            goal_set.in_scene(randomised_scene(scene, config.randomisation)),
            goals,
            config.seed,
            weights,
            noise=checked("noise", NonNegative, noise),
            chain_length=checked("chain_length", PositiveCount | None, self.chain_length),
            keep_failures=self.keep_failures,
            cameras=checked_cameras(goal_set.scene, self.cameras),
            size=checked_size(self.size),
            jitter=checked("jitter", Jitter, self.jitter),
            vary_looks=checked("vary_looks", Share, self.vary_looks),
            vary=vary,
        )
