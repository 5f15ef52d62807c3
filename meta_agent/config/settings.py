"""Every training setting. Each is also a flag, and its docstring is that flag's help."""

from dataclasses import dataclass, field
from typing import Literal

from sac.settings import SACSettings

Observation = Literal["full", "raw", "no-joint-velocities", "no-joint-positions", "no-joints"]
Reward = Literal["sparse", "manhattan", "exp-manhattan", "euclidean", "exp-euclidean", "huber"]


@dataclass(frozen=True)
class Limits:
    """When to stop. Limits count from the start of this command, also when resuming."""

    minutes: float | None = None
    """Wall-clock time for the whole command, final test included."""
    steps: int | None = None
    """Practice steps, over all goals. The run then uses them all."""
    episodes: int | None = None
    """Practice episodes, each a chain of goals. The run then uses them all."""
    early_stop: bool = True
    """Stop once the robot is reliable and no longer getting quicker."""


@dataclass(frozen=True)
class KitchenSettings:
    """The world, and what the controllers see of it."""

    observation: Observation = "full"
    """`full` adds gripper-to-handle features; `raw` is the 59 numbers, achieved and desired.
    The others are `full` without the robot's joint velocities, positions, or both."""
    reward: Reward = "sparse"
    """`sparse` pays for success alone. The others add a potential, by that distance from gripper
    to handle and from object to target."""
    physics: Literal["fast", "stock"] = "fast"
    """The simulation to practise in. Tests always use the stock one."""
    gravity: float = -9.81
    """In m/s². Any other value applies to tests too, and their figures say so."""
    max_steps: int = 280
    """The length of a practice episode. Tests allow the stock 280."""


@dataclass(frozen=True)
class ChainSettings:
    """How goals follow one another in practice."""

    chain_length: tuple[int, ...] = (7,)
    """Goals an episode, at most all of them; with several numbers, one is drawn each time."""
    carry_action: bool = True
    """A controller's first action is the last action of the one before."""
    reset_between_goals: bool = False
    """Start every goal from the reset pose, so that no hand-over is practised."""
    goal_steps: int = 80
    """Steps after which an attempt at one goal runs out of time."""
    handover_starts: float = 0.35
    """The largest share of steps spent retrying from stored states where a goal was failed."""
    planned_share: float = 0.2
    """The share of chains that follow the quickest known order rather than a random one."""
    disturb: float = 0.25
    """The chance that an attempt is shoved. Above 0, most episodes also start a little moved."""
    tidy: bool = True
    """Undoing a goal, completing another out of turn, or knocking the kettle is a failure."""
    failure_penalty: float = 0.25
    """What such a failure costs, where success pays 1."""


@dataclass(frozen=True)
class TeachingSettings:
    """Demonstrations."""

    demos: tuple[str, ...] = ()
    """Tutorial .npz files, folders, or Minari datasets (a folder, its .hdf5, or a local id).
    The teacher is off for the goals that they cover."""
    teacher: bool = True
    """Let the scripted teacher demonstrate."""
    demonstrations: int = 20
    """The teacher's demonstrations of each goal, for each goal in the run."""
    teacher_noise: float = 0.1
    """The standard deviation of the noise on the teacher's actions."""
    lessons: bool = True
    """After a failed attempt, the teacher shows how to finish from a moment in it."""
    pretrain_updates: int = 4000
    """Imitation updates of each controller before it practises."""


@dataclass(frozen=True)
class ReplaySettings:
    """What each update is made from."""

    buffer_size: int = 100_000
    """Transitions kept for each goal, besides its demonstrations."""
    batch_size: int = 128
    """Transitions an update."""
    updates_per_step: float = 0.4
    """Critic updates for each practice step."""
    gamma: float = 0.97
    """The discount. Only success pays, so this is what makes a controller hurry."""
    n_step: int = 3
    """Rewards summed in a target before the critics' estimate takes over."""
    demo_share: tuple[float, ...] | None = (0.25,)
    """The demonstrations' share of a batch. Several numbers are a schedule, spread evenly over
    --imitation-fade updates. None samples all transitions alike."""
    state_noise: float = 0.0
    """Augmentation: the half-width of uniform noise on sampled states."""
    action_noise: float = 0.0
    """Augmentation: likewise on sampled actions."""
    reward_scale: float = 1.0
    """Augmentation: a factor on sampled rewards."""


@dataclass(frozen=True)
class OfflineSettings:
    """These apply with --offline."""

    epochs: int | None = None
    """Epochs to train. With None it trains for --minutes, or without that for 10 epochs."""
    epoch_updates: int = 2000
    """Updates of each controller in an epoch."""
    offline_imitation: float = 2.0
    """The weight that holds the actor near the successful episodes' actions. It does not fade."""


@dataclass(frozen=True)
class Config:
    """A run's settings."""

    goals: tuple[str, ...] = ()
    """Any of microwave, kettle, bottom_burner, top_burner, light_switch, slide_cabinet and
    hinge_cabinet; or all."""
    seed: int = 0
    """With one worker, the same seed gives the same weights."""
    init_from: tuple[str, ...] = ()
    """Runs (or `pretrained`) whose controllers this one starts from; the first with a goal wins."""
    workers: int | None = None
    """Processes to spread the goals over. None is one a core, at most one a goal."""
    device: Literal["cpu", "cuda", "auto"] = "cpu"
    """Where the networks learn. `auto` takes CUDA if it is there."""
    update: Literal["fast", "reference"] = "fast"
    """Hand-written CPU gradients, or plain autograd. CUDA always uses autograd."""
    eval_episodes: int = 20
    """Episodes in each evaluation during training, which choose the best checkpoint.
    With 0 the best is simply the latest, and training does not stop by itself."""
    test_episodes: int = 50
    """Episodes in the final test, on unseen seeds."""
    limits: Limits = field(default_factory=Limits)
    kitchen: KitchenSettings = field(default_factory=KitchenSettings)
    chains: ChainSettings = field(default_factory=ChainSettings)
    teaching: TeachingSettings = field(default_factory=TeachingSettings)
    replay: ReplaySettings = field(default_factory=ReplaySettings)
    sac: SACSettings = field(default_factory=SACSettings)
    offline_training: OfflineSettings = field(default_factory=OfflineSettings)


SCENARIO_DEFAULTS = {"eval_episodes": 10, "test_episodes": 20}
"""`brigade continual` tests often, and many of its episodes run the whole 280 steps."""

PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    # Textbook SAC, as the tutorials have it.
    "classic": {
        "observation": "raw",
        "physics": "stock",
        "max_steps": 500,
        "goal_steps": 500,
        "chain_length": (1, 2),
        "handover_starts": 0.0,
        "planned_share": 0.0,
        "disturb": 0.0,
        "tidy": False,
        "lessons": False,
        "pretrain_updates": 0,
        "buffer_size": 1_000_000,
        "batch_size": 64,
        "updates_per_step": 1.0,
        "gamma": 0.99,
        "n_step": 1,
        "demo_share": None,
        "state_noise": 0.1,
        "action_noise": 0.1,
        "reward_scale": 100.0,
        "hidden": (512, 512),
        "layer_norm": False,
        "lr": 1e-4,
        "tau": 0.005,
        "target_update_interval": 2,
        "actor_update_interval": 1,
        "alpha": 0.1,
        "entropy_backup": True,
        "imitation_weight": 0.0,
        "averaging": 1.0,
    },
}
