"""The names of a model's joints and actuators, and finding what a user means by a name."""

import re
import unicodedata
from collections.abc import Iterable

import mujoco

from wrappers.scene.archive import SceneError

FREE, HINGE, SLIDE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{k}")) for k in ("FREE", "HINGE", "SLIDE")
)
_MOST_LISTED = 40


def joint_names(model: mujoco.MjModel) -> list[str]:
    """Each joint's name. A free joint that has none takes its body's, and any other gets one in
    brackets, which no goal can use."""
    names = [model.joint(number).name for number in range(model.njnt)]
    for number in (number for number, name in enumerate(names) if not name):
        body = model.body(model.jnt_bodyid[number]).name
        takes_body = model.jnt_type[number] == FREE and body and body not in names
        names[number] = body if takes_body else f"(joint {number})"
    return names


def actuator_names(model: mujoco.MjModel) -> list[str]:
    count = len(model.actuator_trnid)
    return [model.actuator(number).name or f"(actuator {number})" for number in range(count)]


def body_names(model: mujoco.MjModel) -> list[str]:
    """Each body's name, which may be empty."""
    return [model.body(number).name for number in range(model.nbody)]


def site_names(model: mujoco.MjModel) -> list[str]:
    return [model.site(number).name for number in range(model.nsite)]


def number_of(name: str, names: list[str], kind: str) -> int:
    """The number of one of the scene's joints, bodies, sites or actuators in some model."""
    if name not in names:
        raise SceneError(f"the model lacks the scene's {kind} {name!r}")
    return names.index(name)


def spelling(name: str) -> str:
    """What the ways of typing a name share: any case, with spaces, `_` or `-`, and with an accent
    as part of its letter or after it."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip().lower()


def plain(name: str) -> str:
    """The name with `_` in place of any sign, such as the `/` of an attached model's prefix."""
    return re.sub(r"[^\w-]", "_", name)


def matching(typed: str, names: Iterable[str]) -> str | None:
    """The name that is typed exactly, or failing that the one that is spelled like it."""
    names = list(dict.fromkeys(filter(None, names)))
    alike = [typed] if typed in names else [n for n in names if spelling(n) == spelling(typed)]
    if len(alike) > 1:
        raise SceneError(f"{typed!r} could be {' or '.join(alike)}; write one of those exactly")
    return alike[0] if alike else None


def listed(names: Iterable[str]) -> str:
    """Names that a user could have meant, for an error message."""
    usable = [name for name in names if name and not name.startswith("(")]
    more = len(usable) - _MOST_LISTED
    return (", ".join(usable[:_MOST_LISTED]) or "none") + f" and {more} more" * (more > 0)


def lineage(model: mujoco.MjModel, body: int) -> list[int]:
    """This body, and those above it but the world."""
    return [int(body), *lineage(model, model.body_parentid[body])] if body else []


def subtree(model: mujoco.MjModel, root: int) -> list[int]:
    """This body, and those beneath it."""
    return [body for body in range(model.nbody) if root in lineage(model, body)]
