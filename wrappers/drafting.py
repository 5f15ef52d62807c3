"""A first scene file for a model, for a newcomer to edit."""

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from wrappers.scene import Model, Part, SceneError
from wrappers.scene.guessing import guess_gripper, guess_home
from wrappers.scene.measuring import measure_scene
from wrappers.scene.names import body_names, joint_names, lineage
from wrappers.scene_files import find_gripper

_SHARE = 0.85
"""A joint is opened this share of the way to its further limit, and at most `_FURTHEST`."""
_FURTHEST = {"rad": 1.3, "m": 0.3}
_TEMPLATE = """\
model = {model}

[robot]
# A site between the fingers, or the hand's body. The rest of the robot is found from it.
gripper = {gripper}
# Where the arm starts: {arm}.
home = {home}

[vary]
# How far a body may be moved to either side for each episode, in metres and radians.
{vary}

[goals]
# Rename these, change their targets, and delete those that you don't want.
{goals}
"""


def draft_scene_file(name: str, folder: Path, gripper: str | None = None) -> str:
    """The text of a scene file in this folder, with two goals for each joint of the model."""
    model = Model.read(name, Path())
    try:
        gripper = find_gripper(model, gripper) if gripper else guess_gripper(model.lean())
        home = guess_home(model.lean(), gripper)
        scene = measure_scene(model, gripper, tuple(home))
    except SceneError as error:
        raise SceneError(f"{name}: {error}") from None
    named = [part for part in scene.parts.values() if not part.name.startswith("(")]
    if not named:
        raise SceneError(f"{name}: what can move has no name; name its joint, or its free body")
    words = _words(named)
    joints = [part for part in named if not part.is_free_body]
    bodies = [part for part in named if part.is_free_body]
    goals = [line for part in joints for line in _joint_goals(part, words[part])]
    moves = (line for part in bodies for line in _body_goals(part, words[part]))
    goals += [f"# {line}" if joints else line for line in moves]
    if unnamed := len(scene.parts) - len(named):
        goals.append(
            f"# Joints or free bodies that need a name before they can have goals: {unnamed}."
        )
    lean, shift = scene.lean, round(0.02 * scene.size, 3)
    moving = (lean.jnt_bodyid[joint_names(lean).index(name)] for name in scene.parts)
    roots = [lineage(lean, body)[-1] for body in moving]
    free = [part.body for part in bodies]
    varied = (body_names(lean)[r] for r in roots if not lean.body_jntnum[r])
    vary = f"{{ shift = [{shift}, {shift}, 0.0], turn = 0.1 }}"
    path = (
        Path(os.path.relpath(Path(name).expanduser(), folder)).as_posix() if model.files else name
    )
    return _TEMPLATE.format(
        model=_text(path),
        gripper=_text(gripper),
        arm=", ".join(map(_key, scene.robot.arm.names)),
        home=home,
        vary="\n".join(f"# {_key(n)} = {vary}" for n in dict.fromkeys([*varied, *free]) if n),
        goals="\n".join(goals),
    )


def _words(parts: list[Part]) -> dict[Part, str]:
    """What each part is called in its goals' names. Those that would be alike are numbered."""
    words = ["_".join(re.findall(r"[^\W_]+", part.name.lower()))[:50] or "part" for part in parts]
    return {
        part: word if words.count(word) == 1 else f"{word}_{words[:number].count(word) + 1}"
        for number, (part, word) in enumerate(zip(parts, words, strict=True))
    }


def _joint_goals(part: Part, word: str) -> Iterator[str]:
    assert part.limits
    (rest,) = part.rest
    way = _SHARE * max((limit - rest for limit in part.limits[::-1]), key=abs)
    far = rest + math.copysign(min(abs(way), _FURTHEST[part.unit]), way)
    within = min(part.tolerance, abs(far - rest) / 8)
    for verb, place in (("open", far), ("close", min(max(rest, part.limits[0]), part.limits[1]))):
        row = f"joint = {_text(part.name)}, to = {float(f'{place:.4g}')}, within = {within:.2g}"
        yield f"{_key(f'{verb}_{word}')} = {{ {row} }}"


def _body_goals(part: Part, word: str) -> Iterator[str]:
    x, y, _ = part.rest
    within = round(0.04 * part.size, 3)
    for where, to in (("back", [x, y]), ("aside", [x, y + 4 * within])):
        row = f"body = {_text(part.body or part.name)}, to = {[round(v, 3) for v in to]}"
        yield f"{_key(f'{word}_{where}')} = {{ {row}, within = {within} }}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _text(name)


def _text(value: str) -> str:
    """A JSON string is a TOML string too."""
    return json.dumps(value, ensure_ascii=False)
