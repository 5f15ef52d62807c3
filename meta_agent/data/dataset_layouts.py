"""Where each format keeps a generated episode's parts. docs/datasets.md has them as tables.

One episode is in memory at a time.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from meta_agent.data import writing
from meta_agent.data.card import data_card, title
from meta_agent.data.formats.minari_writing import write_minari
from meta_agent.data.formats.tutorial import tutorial_arrays, write_joined
from meta_agent.data.generating import Plan
from meta_agent.data.spool import Spool, Spooled
from wrappers.kitchen.stock import ROBOT_TYPE


def write_dataset(
    spool: Spool, out: Path, form: writing.Format, note: Callable[[Path], None]
) -> None:
    """Writes the whole dataset, or nothing. It gives `note` each path as that appears."""
    plan, card = spool.plan, data_card(spool.plan, spool.attempts())
    paths = writing.dataset_paths(out, form, plan.goals)
    with writing.all_or_nothing(out, paths):
        if form == "npz":
            for path, goal in zip(paths, plan.goals, strict=True):
                _write_npz(spool, path, card, goal)
                note(path)
        elif form == "minari":
            longest = max(one.steps for one in spool.episodes())
            looks = plan.scene.gravity, plan.cameras, plan.size
            environment = writing.minari_environment(plan.scene, plan.goals, longest, *looks)
            arrays = (_for_minari(plan, one) for one in spool.episodes())
            write_minari(out, arrays, environment, title(plan), card)
            note(out)
        else:
            _write_lerobot(plan, spool.episodes(), out, card)
            note(out)


def _write_npz(spool: Spool, path: Path, card: str, name: str) -> None:
    plan, goal = spool.plan, spool.plan.goal_set[name]

    def parts() -> Iterator[dict[str, np.ndarray]]:
        for one in (one for one in spool.episodes() if one.goal == name):
            episode, states = one.load()
            yield tutorial_arrays([episode], goal.observed, goal.target) | {
                "simulator_state": states[:-1],
                "episode_steps": np.array([one.steps]),
                "episode_seed": np.array([one.seed]),
                "episode_instruction": np.array([one.instruction]),
                **{f"pixels/{camera}": _frames(one, camera)[:-1] for camera in plan.cameras},
            }

    write_joined(path, parts, {"card": card, "goal": name})


def _for_minari(plan: Plan, one: Spooled) -> dict[str, Any]:
    episode, states = one.load()
    arrays = writing.minari_arrays(episode, plan.goal_set, plan.goals)
    arrays |= {"infos/simulator_state": states, "@options/state": states[0]}
    arrays |= {"@goal": one.goal, "@seed": one.seed, "@instruction": one.instruction}
    # Minari keeps the infos of datasets that it combines, but not their episodes' attributes.
    facts = {"seed": one.seed, "instruction": one.instruction.encode()}
    arrays |= {f"infos/{name}": np.full(len(states), fact) for name, fact in facts.items()}
    if plan.cameras:
        arrays["observations/agent_pos"] = episode.observations[:, plan.scene.robot.observed]
    return arrays | {f"observations/pixels/{name}": _frames(one, name) for name in plan.cameras}


def _write_lerobot(plan: Plan, episodes: Iterator[Spooled], out: Path, card: str) -> None:
    from meta_agent.data.formats.lerobot import LeRobotEpisode, write_lerobot

    scene, own = plan.scene, plan.scene.robot.observed

    def converted(one: Spooled) -> LeRobotEpisode:
        episode, states = one.load()
        seen, last = episode.observations[:-1], np.arange(one.steps) == one.steps - 1
        columns = {
            "action": episode.actions,
            "observation.state": seen[:, own],
            # LeRobot's policies read every column under `observation`, so those hold no more than
            # a robot with cameras would know.
            objects: np.delete(seen, own, axis=1),
            "simulator.state": states[:-1],
            "simulator.seed": np.full(one.steps, one.seed),
            "goal": np.full(one.steps, one.goal),
            "next.reward": (last & one.success).astype(np.float32),
            "next.done": last,
            "next.success": last & one.success,
        }
        videos = {f"observation.images.{name}": one.pictures(name) for name in plan.cameras}
        facts = {"goal": one.goal, "success": one.success}
        return LeRobotEpisode(one.instruction, columns, videos, facts)

    objects = "simulator.objects" if plan.cameras else "observation.environment_state"
    observed = np.array(scene.observation_names)
    names = {
        "action": scene.robot.action_names,
        "observation.state": observed[own].tolist(),
        objects: np.delete(observed, own).tolist(),
        "simulator.state": [
            *scene.positions(observed),
            *scene.velocities(observed),
            *observed[scene.placed],
        ],
    }
    robot = ROBOT_TYPE if scene.environment else scene.name
    write_lerobot(out, map(converted, episodes), names, plan.fps, robot, card)


def _frames(one: Spooled, camera: str) -> np.ndarray:
    return np.load(one.pictures(camera), mmap_mode="r")
