"""Every training setting. Their defaults are the one recipe, for every goal, command and study.

Each is also a flag, whose help is its docstring. Its annotation gives its range, which
`meta_agent.config.values` has pydantic check.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval, MinLen

from sac.settings import Count, NonNegative, Positive, PositiveCount, Rate, SACSettings, Share, Size

Preset = Literal["default", "classic"]
"""Each but the default is a file of settings beside this one."""
Observation = Literal["full", "raw", "no-joint-velocities", "no-joint-positions", "no-joints"]
Reward = Literal["sparse", "manhattan", "exp-manhattan", "euclidean", "exp-euclidean", "huber"]
Device = Literal["cpu", "cuda", "auto"]
Layouts = Literal["fixed", "varied"]
Jitter = Annotated[float, Interval(ge=0, le=0.5)]
MOST_TEST_EPISODES = 1_000_000
TEST_SEED = 10_000
"""Episode seeds from here up are for final figures; nothing in training uses them."""
VALIDATION_SEED = 9_000
"""Seeds from here choose the best checkpoint, and practice uses those below."""


@dataclass(frozen=True)
class Limits:
    """When to stop. Limits count from the start of this command, also when resuming."""

    minutes: Positive | None = None
    """Wall-clock time for the whole command, final test included."""
    steps: Count | None = None
    """Practice steps, over all goals. The run then uses them all."""
    episodes: Count | None = None
    """Practice episodes, each a chain of goals. The run then uses them all."""
    early_stop: bool = True
    """Stop once the robot is reliable, and getting quicker only slowly."""


@dataclass(frozen=True)
class WorldSettings:
    """The world, and what the controllers see of it."""

    observation: Observation = "full"
    """`full` adds gripper-to-handle features; `raw` is the observation, achieved and desired.
    The others are `full` without the robot's joint velocities, positions, or both."""
    reward: Reward = "sparse"
    """`sparse` pays for success alone. The others add a potential, by that distance from gripper
    to handle and from object to target."""
    physics: Literal["fast", "stock"] = "fast"
    """The simulation to practise in: a cheaper one, or the scene's own, which tests always use."""
    gravity: Annotated[float, Interval(ge=-30, le=0)] = -9.81
    """In m/s², or by default what a scene's own model has. Any other value applies to tests too,
    and their figures say so."""
    max_steps: PositiveCount = 1000
    """The length of a practice episode. Tests have limits of their own."""


@dataclass(frozen=True)
class Randomisation:
    """What varies: the starts with each episode, and the rest with each attempt."""

    vary: Annotated[float, Interval(ge=0, le=10)] | None = None
    """A factor on the scene's [vary] ranges. By default it is 1, but the kitchen stays as it is."""
    any_heading: bool = False
    """Free bodies start at any heading, and need not be left square."""
    vary_physics: Annotated[float, Interval(ge=1, le=10)] = 1.0
    """Each joint's damping and friction, and each free body's mass, are multiplied or divided by up
    to so much."""
    delay: Annotated[int, Interval(ge=0, le=10)] = 0
    """Steps by which actions arrive late. Practice draws from 0 up to so many for each attempt."""

    def differences(self) -> list[str]:
        """What a figure's label says of these settings."""
        labels = {
            "vary": f"ranges x{self.vary or 0:g}",
            "any_heading": "any heading",
            "vary_physics": f"physics x{self.vary_physics:g}",
            "delay": f"delay {self.delay}",
        }
        usual = vars(NO_RANDOMISATION)
        return [labels[name] for name, value in vars(self).items() if value != usual[name]]


NO_RANDOMISATION = Randomisation()


@dataclass(frozen=True)
class ChainSettings:
    """How goals follow one another in practice."""

    chain_length: Annotated[tuple[PositiveCount, ...], MinLen(1)] = (7,)
    """The most goals in a practice episode. Of several numbers, one is drawn each time."""
    carry_action: bool = True
    """A controller's first action is the last action of the one before."""
    let_go: bool | None = None
    """Whether controllers go on until the gripper is clear and the arm at home. By default the
    stock goals' don't, and the others' do if the teacher shows them how."""
    walk: Share = 0.5
    """The chance that an episode goes on from where an earlier one ended, if a goal can."""
    reset_between_goals: bool = False
    """Start every goal from the reset pose, so that no hand-over is practised."""
    goal_steps: PositiveCount = 140
    """Steps after which an attempt at one goal runs out of time."""
    handover_starts: Share = 0.35
    """The largest share of steps spent retrying from stored states where a goal was failed."""
    planned_share: Share = 0.2
    """The share of chains that follow the quickest known order rather than a random one."""
    disturb: Share = 0.25
    """The chance that an attempt is shoved. Above 0, most episodes also start a little moved."""
    tidy: bool = True
    """Undoing a goal, completing another out of turn, or knocking a part astray fails."""
    failure_penalty: NonNegative = 0.25
    """What a failure under --tidy costs, where success pays 1."""


@dataclass(frozen=True)
class TeachingSettings:
    """Demonstrations."""

    demos: tuple[str, ...] = ()
    """Tutorial .npz files, folders, or Minari datasets (a folder, its .hdf5, or a local id).
    The teacher is off for the goals that they cover."""
    teacher: bool = True
    """Let the scripted teacher demonstrate."""
    demonstrations: Count = 10
    """Scripted demonstrations of each goal, for each of up to five kinds of start."""
    teacher_noise: NonNegative = 0.1
    """The standard deviation of the noise on the teacher's actions."""
    lessons: bool = True
    """After a failed attempt, the teacher shows how to finish from a moment in it."""
    pretrain_updates: Count = 2500
    """Imitation updates of each controller before it practises."""


@dataclass(frozen=True)
class ReplaySettings:
    """What each update is made from."""

    buffer_size: Annotated[int, Interval(ge=1, le=2**62)] = 100_000
    """Transitions kept for each goal, besides its demonstrations."""
    batch_size: Size = 128
    """Transitions in each update's batch."""
    updates_per_step: Positive = 0.25
    """Critic updates for each practice step."""
    gamma: Rate = 0.97
    """The discount. Only success pays, so this is what makes a controller hurry."""
    n_step: Annotated[int, Interval(ge=1, le=1000)] = 5
    """Rewards summed in a target before the critics' estimate takes over."""
    demo_share: Annotated[tuple[Share, ...], MinLen(1)] | None = (0.25,)
    """The demonstrations' share of a batch. Several numbers are a schedule, spread evenly over
    --imitation-fade updates. None samples all transitions alike."""
    state_noise: NonNegative = 0.0
    """Augmentation: the size of the noise on sampled states."""
    action_noise: NonNegative = 0.0
    """Augmentation: the same for sampled actions."""
    augmentation: Literal["uniform", "gaussian"] = "uniform"
    """With `uniform` those sizes are half-widths. With `gaussian`, as in the tutorials, each is a
    standard deviation as a share of the batch's mean absolute value."""
    reward_scale: Positive = 1.0
    """Augmentation: a factor on sampled rewards."""


@dataclass(frozen=True)
class OfflineSettings:
    """These apply with --offline."""

    epochs: PositiveCount | None = None
    """Epochs to train. With None it trains for --minutes, or without that for 10 epochs."""
    epoch_updates: PositiveCount = 2000
    """Updates of each controller in an epoch."""
    offline_imitation: NonNegative = 2.0
    """The weight that holds the actor near the successful episodes' actions. It does not fade."""


@dataclass(frozen=True)
class Config:
    """A run's settings."""

    goals: tuple[str, ...] = ()
    """Any that `brigade goals` lists, or that --scene or --goal-file declares. In the kitchen,
    `all` stands for the seven stock goals, and `full` for the twenty that go both ways."""
    preset: Preset = "default"
    """`classic` is textbook SAC as the tutorials have it, for comparison."""
    seed: Count = 0
    """With one worker, the same seed gives the same weights."""
    init_from: tuple[str, ...] = ()
    """Runs whose controllers this one starts from, such as `pretrained` or `pretrained-full`.
    The first with a goal wins."""
    workers: PositiveCount | None = None
    """Cores to use: a process for each, or for each two if there are two a goal. By default all,
    as memory allows."""
    device: Device = "cpu"
    """Where the networks learn. `auto` takes CUDA only for networks from about 512 by 512 up."""
    update: Literal["fast", "reference"] = "fast"
    """Compiled CPU gradients, or plain autograd. CUDA always uses autograd."""
    eval_episodes: Annotated[int, Interval(ge=0, le=1000)] = 20
    """Episodes in each evaluation during training. A close call for `best`, or a stop, gets more.
    With 0 the best is simply the latest, and training does not stop by itself."""
    eval_every: PositiveCount | None = None
    """Practice steps between evaluations. By default they take about a tenth of the time."""
    test_episodes: Annotated[int, Interval(ge=0, le=MOST_TEST_EPISODES)] = 50
    """Episodes in the final test, on unseen seeds."""
    limits: Limits = field(default_factory=Limits)
    world: WorldSettings = field(default_factory=WorldSettings)
    randomisation: Randomisation = NO_RANDOMISATION
    chains: ChainSettings = field(default_factory=ChainSettings)
    teaching: TeachingSettings = field(default_factory=TeachingSettings)
    replay: ReplaySettings = field(default_factory=ReplaySettings)
    sac: SACSettings = field(default_factory=SACSettings)
    offline_training: OfflineSettings = field(default_factory=OfflineSettings)
