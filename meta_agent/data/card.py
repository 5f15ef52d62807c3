"""The data card, which says how a generated dataset was made."""

from collections import Counter
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from meta_agent.config.settings import Randomisation
from meta_agent.data.generating import Plan
from meta_agent.data.spool import Spooled
from wrappers.kitchen.stock import CREDIT


def title(plan: Plan) -> str:
    kind = "A learned policy's" if plan.weights else "Scripted"
    place = "Franka kitchen" if plan.scene.environment else plan.scene.name
    return f"{kind} demonstrations in the {place}, at gravity {plan.scene.gravity:g}"


def settings_of(plan: Plan) -> dict[str, Any]:
    """The plan in plain values. The policy is known by the digest of its weights."""
    names = "seed", "noise", "chain_length", "keep_failures", "jitter", "vary_looks", "vary"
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
    scene, place = plan.scene, f"MuJoCo {metadata.version('mujoco')}"
    if scene.environment:
        version = metadata.version("gymnasium-robotics")
        place = f"Gymnasium-Robotics {version}'s `{scene.environment}`"
    template = Path(__file__).with_suffix(".md").read_text("utf-8")
    return template.format(
        title=title(plan),
        tags="franka-kitchen, simulation" if scene.environment else "mujoco, simulation",
        place=place,
        scene=scene.label(*Randomisation(vary=plan.vary).differences()),
        credit=CREDIT if scene.environment else "The dataset does not include the scene's model.",
        seconds=plan.scene.step_seconds,
        fps=plan.fps,
        brigade=metadata.version("brigade-rl"),
        player="a run's learned controllers" if plan.weights else "the scripted teacher",
        failures="kept, and marked" if plan.keep_failures else "left out",
        goals="\n".join(
            f"| `{goal}` | {count} | {steps[goal] / count:.0f} | {failures[goal]} |"
            for goal, count in sorted(successes.items())
        ),
        settings="\n".join(f"| {name} | `{value}` |" for name, value in settings_of(plan).items()),
    )
