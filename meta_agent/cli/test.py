"""`brigade test`."""

import contextlib
import dataclasses
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from brigade_errors import SettingError, checked
from meta_agent.cli import say_aside
from meta_agent.cli.options import environment_in, parse
from meta_agent.config.settings import Layouts
from meta_agent.config.values import configure

_FOR_THE_POLICY = "checkpoint", "recovery", "added_steps"
_FOR_THE_TEST = "order", "episodes", "seed", "subset", "commands", "arrange", "disturb"
_INSTRUCTING = "instructions", "layouts", "phrasings", "blind"
_RANDOMISING = "vary", "any_heading", "vary_physics", "delay"


@dataclass(frozen=True)
class Test:
    """Play a run's goals in turn, within one episode in its own scene, and report success."""

    run: tyro.conf.Positional[str] = "pretrained"
    """A run's folder, `pretrained`, `pretrained-full`, or `pretrained-pixels`."""
    goals: tuple[str, ...] = ()
    """By default, all that the run was trained for. Any but the stock goals may repeat."""
    order: Literal["given", "random", "best"] = "given"
    """As given; shuffled for each episode; or chosen by the policy."""
    episodes: int = 20
    """How many to play."""
    seed: int = 10_000
    """The first episode's seed. Training never uses those from 10,000 up."""
    subset: int | None = None
    """Play only so many goals in each episode."""
    commands: int | None = None
    """Give so many random commands in each episode, with no reset."""
    arrange: bool = False
    """Ask for a random goal on each part, all at once."""
    instructions: bool = False
    """Give five random commands in words, each only once the one before is done. A student always
    gets this test."""
    layouts: Layouts | None = None
    """For --instructions. By default they vary, if the scene has ranges."""
    phrasings: Literal["seen", "unseen"] = "seen"
    """For --instructions: the sentences that datasets have, or others that are held out."""
    blind: bool = False
    """For a student: make its pictures blank."""
    disturb: bool = False
    """Move the start (arm by up to 0.1 rad a joint, bodies by 2 cm), and shove the arm once."""
    vary: float | None = None
    """A factor on the scene's [vary] ranges. By default it is 1, but the kitchen stays as it is."""
    any_heading: bool = False
    """Start free bodies at any heading."""
    vary_physics: float = 1.0
    """Multiply or divide each part's damping and friction, or its mass, by up to so much."""
    delay: int = 0
    """Steps by which actions arrive late."""
    recovery: bool = True
    """Repair goals that come undone, free a controller that is stuck, and give up in the end."""
    added_steps: bool = True
    """Let the planner move a part out of the way, and back."""
    simulator: str | None = None
    """FILE.py:NAME, your own Gymnasium environment, if the run was trained in one."""
    checkpoint: str = "best"
    """Which of the run's checkpoints to play: best, latest, or an offline run's epoch."""
    max_steps: int | None = None
    """By default 280 for an episode of stock goals, or else 200 for each goal. Figures are labelled
    if it is changed."""
    gravity: float | None = None
    """By default the scene's own; a run trained at another is tested at that as well."""
    video: Path | None = None
    """Write the first episode to this .mp4 or .gif file, captioned."""
    watch: bool = False
    """Show the episodes in a window."""
    size: tuple[int, ...] = ()
    """The width and the height of the video or window. By default 640 480, or 400 300 for a gif."""
    camera: str | None = None
    """The view for the video or window: front (the default), side, wrist or one of the model's."""
    shadows: bool = False
    """Draw shadows in the video or window, which is slow without a graphics card."""
    json: bool = False
    """Print one JSON object and nothing else."""


def main(arguments: list[str]) -> int:
    command = parse(Test, "test", arguments)
    look = command.size, command.camera, command.shadows
    if look != (Test.size, Test.camera, Test.shadows) and not (command.video or command.watch):
        raise SettingError("--size, --camera and --shadows need --video or --watch")
    from meta_agent.cli.tables import print_evaluation, print_plan
    from meta_agent.control.policy import load_policy
    from meta_agent.control.student import Student
    from meta_agent.evaluation.protocol import choose_test, default_goals, evaluate, kind_of_test
    from meta_agent.evaluation.results import describe_test
    from wrappers.kitchen.stock import Gravity

    policy = load_policy(command.run, **{name: getattr(command, name) for name in _FOR_THE_POLICY})
    if isinstance(policy, Student):
        command = dataclasses.replace(command, instructions=True)
    asked = command.order, command.subset, command.commands, command.arrange, command.instructions
    kind = kind_of_test(*asked)
    goals = command.goals or default_goals(policy, kind, say_aside)
    options = {name: getattr(command, name) for name in _FOR_THE_TEST + _RANDOMISING + _INSTRUCTING}
    options["simulator"] = environment_in(command.simulator)
    play = functools.partial(evaluate, policy, goals, **options, max_steps=command.max_steps)
    gravity = policy.gravity if command.gravity is None else command.gravity
    with contextlib.ExitStack() as stack:
        observer = None
        if command.video or command.watch:
            from meta_agent.rollout.randomising import randomised_scene, vary_for
            from meta_agent.viewing.viewer import viewer

            tested = [policy.goal_set[name] for name in dict.fromkeys(policy.names(goals))]
            usual = choose_test(policy.goal_set, tested, kind, command.subset).usual_steps(tested)
            changed = None if command.max_steps == usual else command.max_steps
            scene = policy.scene.with_gravity(checked("gravity", Gravity, gravity))
            chosen = {name: options[name] for name in _RANDOMISING}
            if command.instructions and command.vary is None:
                chosen["vary"] = vary_for(scene, command.layouts)
            settings = configure(chosen).randomisation
            where = describe_test(scene, changed, command.disturb, settings)
            shown = randomised_scene(policy.scene, settings)
            watching = viewer(policy, shown, where, command.video, command.watch, *look)
            observer = stack.enter_context(watching)
        results = [play(gravity=gravity, observer=observer)]
    if command.gravity is None and gravity != policy.scene.own_gravity:
        results.insert(0, play())
    if command.json:
        figures = results[0].figures() | {"trained_at_gravity": policy.gravity}
        if len(results) > 1:
            figures["at_training_gravity"] = results[1].figures()
        print(json.dumps(figures))
        return 0
    if policy.gravity != policy.scene.own_gravity:
        print(f"This run was trained at gravity {policy.gravity:g}.")
    for result in results:
        print_evaluation(result, command.order, handovers=True)
        if result.histories:
            print_plan(result)
    if command.video:
        print(f"Wrote {command.video}")
    return 0
