"""The data card, which says how a generated dataset was made."""

from collections import Counter
from collections.abc import Iterable
from importlib import metadata
from typing import Any

from meta_agent.data.generating import Plan
from meta_agent.data.spool import Spooled

_CARD = """\
---
task_categories: [robotics]
tags: [franka-kitchen, simulation]
---

# {title}

Brigade {brigade} generated these episodes with `brigade demos generate`, in Gymnasium-Robotics
{robotics}'s `FrankaKitchen-v1`: the {scene}. No person took part: {player} played them.

An episode is one attempt at one goal, with a row for each step of {seconds:g} seconds.
(LeRobot needs a whole `fps`, so its timestamps count {fps} steps as a second.)
It starts near the reset pose, or where the goal before it left the robot.
Failed attempts are {failures}.

| Goal | Successes | Their mean steps | Failed attempts |
|---|---|---|---|
{goals}

| Setting | Value |
|---|---|
{settings}

`noise` is the standard deviation of the noise on the actions, which are stored as they were played.
For each episode, `jitter` moves and turns each camera by up to so many metres and radians.

Each instruction is drawn from its goal's `say` list. Those of Brigade's own goals are
model-labelled. The first simulator state, the seed and the actions replay an episode exactly, with
this version of MuJoCo on the same kind of processor. Brigade's `docs/datasets.md` shows how.

The kitchen was made by Abhishek Gupta, Vikash Kumar, Corey Lynch, Sergey Levine and Karol Hausman
for [Relay Policy Learning](https://arxiv.org/abs/1910.11956).
"""


def title(plan: Plan) -> str:
    kind = "A learned policy's" if plan.weights else "Scripted"
    return f"{kind} demonstrations in the Franka kitchen, at gravity {plan.scene.gravity:g}"


def settings_of(plan: Plan) -> dict[str, Any]:
    """The plan in plain values. The policy is known by the digest of its weights."""
    names = "seed", "noise", "chain_length", "keep_failures", "jitter"
    return {
        "goals": ", ".join(plan.goals),
        "policy": plan.weights.digest if plan.weights else "scripted teacher",
        "cameras": ", ".join(plan.cameras) or "none",
        "size": "{} by {}".format(*plan.size),
        "gravity": plan.scene.gravity,
        **{name: getattr(plan, name) for name in names},
        "mujoco": metadata.version("mujoco"),
    }


def data_card(plan: Plan, attempts: Iterable[Spooled]) -> str:
    """In Markdown, with the header that the Hugging Face Hub reads."""
    successes, steps, failures = Counter[str](), Counter[str](), Counter[str]()
    for attempt in attempts:
        (successes if attempt.success else failures)[attempt.goal] += 1
        steps[attempt.goal] += attempt.steps * attempt.success
    return _CARD.format(
        title=title(plan),
        scene=plan.scene.label(),
        seconds=plan.scene.step_seconds,
        fps=plan.fps,
        brigade=metadata.version("brigade-rl"),
        robotics=metadata.version("gymnasium-robotics"),
        player="a run's learned controllers" if plan.weights else "the scripted teacher",
        failures="kept, and marked" if plan.keep_failures else "left out",
        goals="\n".join(
            f"| `{goal}` | {count} | {steps[goal] / count:.0f} | {failures[goal]} |"
            for goal, count in sorted(successes.items())
        ),
        settings="\n".join(f"| {name} | `{value}` |" for name, value in settings_of(plan).items()),
    )
