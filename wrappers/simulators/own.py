"""A user's own Gymnasium environment as the simulator. docs/environments.md is its manual.

A scene carries the function that makes the environment, pickled, so that workers can make their
own. A run never stores it.
"""

import contextlib
import functools
import inspect
import math
import numbers
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, get_args

import cloudpickle
import gymnasium as gym
import mujoco
import numpy as np

from brigade_errors import InputError, WrapperError, argument
from wrappers.scene import Scene, SceneError, State
from wrappers.scene.actions import OwnActions, Wrist
from wrappers.simulators.protocol import BlowUpError
from wrappers.simulators.states import stored_state

Named = Mapping[str, Any]
"""A state or an observation: `qpos` and `qvel` as the model has them, and each latch by name."""


class ArmPose(NamedTuple):
    """Where the arm is, or should go."""

    position: np.ndarray
    """Of the site or body that the scene file calls the `gripper`, in metres in the world."""
    rotation: np.ndarray
    """Its rotation matrix."""
    joints: np.ndarray
    """The arm's angles in that pose."""
    opening: float
    """The fingers, from 0 for shut to 1 for wide open."""


class Environment(Protocol):
    """What Brigade needs of a `gymnasium.Env` whose observations are `Named`.

    It may also have a `wrist` and a `workspace`, as in `OwnActions`.
    """

    action_space: gym.spaces.Box
    """From -1 to 1. An action of zeros holds the arm still."""
    dt: float
    """The simulated seconds of a step."""

    def reset(self, *, seed: int | None = None) -> tuple[Named, dict[str, Any]]: ...

    def step(self, action: np.ndarray) -> tuple[Named, float, bool, bool, dict[str, Any]]:
        """Only the observation counts. Brigade has its own rewards, and ends episodes itself."""

    def get_state(self) -> Named: ...

    def set_state(self, state: Named) -> None: ...

    def action_towards(self, now: ArmPose, target: ArmPose) -> np.ndarray:
        """For the teacher, the action that goes from one pose as straight as it can to another."""


MakeEnvironment = Callable[[], Any]
_PARAMETERS = {
    "step": ["action"],
    "get_state": [],
    "set_state": ["state"],
    "action_towards": ["now", "target"],
}
_MEMBERS = "action_space", "dt", "reset", *_PARAMETERS


def pickled(make: MakeEnvironment) -> bytes:
    """The form in which a scene carries the function that makes its environment."""
    if not callable(make):
        raise WrapperError(
            f"{argument('simulator')} must be a class, or a function that makes an environment, "
            f"so that each worker can have its own; it is a {type(make).__name__}"
        )
    try:
        return bytes(cloudpickle.dumps(make))
    except (pickle.PicklingError, TypeError) as error:
        raise WrapperError(f"the simulator can't be sent to the workers: {error}") from None


def facts_of(maker: bytes) -> tuple[OwnActions, float]:
    """An environment's actions, and the seconds of its step. It refuses one that lacks either."""
    env = _shared(maker)
    space, seconds = _member(env, "action_space"), _member(env, "dt")
    is_flat = isinstance(space, gym.spaces.Box) and len(space.shape) == 1
    if not (is_flat and (space.low == -1).all() and (space.high == 1).all()):
        raise _breach(f"its action_space must be a flat Box from -1 to 1, and is {space}")
    if not (isinstance(seconds, numbers.Real) and 0 < float(seconds) < math.inf):
        raise _breach(f"its dt must be the seconds of a step, and is {seconds!r}")
    if (wrist := _member(env, "wrist", "free")) not in get_args(Wrist):
        raise _breach(f"its wrist must be {' or '.join(get_args(Wrist))}, and is {wrist!r}")
    corners: Any = ()
    if (box := _member(env, "workspace", None)) is not None:
        box = _numbers(box, (2, 3), "its workspace")
        if not (box[0] < box[1]).all():
            raise _breach("its workspace must be the lowest x, y and z, and then the highest")
        corners = map(tuple, box.tolist())
    return OwnActions(space.shape[0], wrist, *corners), float(seconds)


def check_environment(scene: Scene) -> None:
    """Refuses an environment that is not this scene's, or that does not take up a state."""
    if facts_of(scene.simulator) != (scene.actions, scene.step_seconds):
        raise WrapperError(
            "the simulator has other actions, or another dt, than the one that the run was "
            "trained in"
        )
    with borrowed_environment(scene) as simulator:
        state = simulator.get_state()
        for part in (part for part in scene.parts.values() if part.limits):
            ends = np.clip(part.limits or (), -1.0, 1.0)
            far = ends[np.abs(ends - part.rest).argmax()]
            part.put(qpos := state.qpos.copy(), (far,))
            simulator.set_state(scene.posed(state, qpos))
            if not np.allclose(simulator.get_state().qpos, qpos, atol=1e-3):
                raise _breach(f"get_state() does not give back the {part.name} of set_state()")
        simulator.set_state(state)
        here = ArmPose(np.zeros(3), np.eye(3), state.qpos[scene.robot.arm.qpos], 1.0)
        simulator.step(action_towards(scene, here, here))


def action_towards(scene: Scene, now: ArmPose, target: ArmPose) -> np.ndarray:
    """`Environment.action_towards`, checked."""
    action = _member(_shared(_maker(scene)), "action_towards")(now, target)
    return scene.robot.checked_action(action, "the action of action_towards()").clip(-1.0, 1.0)


def flattened(scene: Scene, named: object, whose: str = "the observation") -> np.ndarray:
    """A `Named` state as one of the scene's own observations."""
    latches, keys = scene.model.latches, ["qpos", "qvel", *scene.model.latches]
    if not isinstance(named, Mapping):
        fault = f"must be a dictionary of {', '.join(keys)}, and is a {type(named).__name__}"
        raise _breach(f"{whose} {fault}")
    if missing := [key for key in keys if key not in named]:
        raise _breach(f"{whose} lacks {', '.join(missing)}")
    qpos = _numbers(named["qpos"], (scene.lean.nq - len(latches),), f"the qpos of {whose}")
    qvel = _numbers(named["qvel"], (scene.lean.nv - len(latches),), f"the qvel of {whose}")
    values = [_numbers(named[name], (), f"the {name} of {whose}") for name in latches]
    if odd := [name for name, value in zip(latches, values, strict=True) if value not in (0, 1)]:
        raise _breach(f"the {odd[0]} of {whose} must be 0 or 1, and is {named[odd[0]]}")
    return scene.observe(np.append(qpos, values), np.append(qvel, np.zeros(len(latches))))


class OwnSimulator:
    """A `Simulator` that is this environment, or else a new one."""

    def __init__(self, scene: Scene, env: Any = None) -> None:
        if scene.model.changes:
            raise WrapperError(
                f"the {scene.label()} can't be played: make such a change in your environment"
            )
        self.scene, self.env = scene, env or _made(_maker(scene))
        self.model = scene.model.lean()
        """A copy for kinematics, which is never stepped."""
        self.data = mujoco.MjData(self.model)
        self.reset(0)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> np.ndarray:
        """The robot is where the environment's own reset puts it, and the parts are at rest."""
        scene, robot = self.scene, self.scene.robot.joints
        self._observation = flattened(scene, _first(self.env.reset(seed=seed), 2, "reset"))
        state, qpos, qvel = self.get_state(), scene.reset_pose.copy(), np.zeros(scene.lean.nv)
        qpos[robot.qpos], qvel[robot.qvel] = state.qpos[robot.qpos], state.qvel[robot.qvel]
        state = scene.posed(state, qpos, qvel)
        self.set_state(stored_state(options, scene, state) or state)
        return self._observation.copy()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        stepped = self.env.step(action.clip(-1.0, 1.0).astype(self.env.action_space.dtype))
        observation = flattened(self.scene, _first(stepped, 5, "step"))
        if not np.isfinite(observation).all():
            raise BlowUpError("the simulation blew up")
        self._observation = observation
        return observation.copy(), False

    def get_state(self, *, exact: bool = False) -> State:
        scene = self.scene
        truth = flattened(scene, _member(self.env, "get_state")(), "the state")
        reading = self._observation.copy()
        return State(scene.positions(truth), scene.velocities(truth), reading, scene.layout)

    def set_state(self, state: State) -> None:
        latches = self.scene.model.latches
        qpos, values = np.split(state.qpos.copy(), [len(state.qpos) - len(latches)])
        named = {"qpos": qpos, "qvel": state.qvel[: len(state.qvel) - len(latches)].copy()}
        _member(self.env, "set_state")(named | dict(zip(latches, map(round, values), strict=True)))
        self._observation = state.observation.copy()


_idle: dict[bytes, list[Any]] = defaultdict(list)


@contextlib.contextmanager
def borrowed_environment(scene: Scene) -> Iterator[OwnSimulator]:
    """Lends an environment that nobody else steps meanwhile. They are kept between loans."""
    idle = _idle[_maker(scene)]
    simulator = OwnSimulator(scene, idle.pop() if idle else None)
    yield simulator
    idle.append(simulator.env)


def require_simulator(scene: Scene) -> None:
    """Refuses a scene that is played in a user's environment, if that has not been given."""
    if scene.actions and not scene.simulator:
        raise SceneError(
            f"the {scene.name} is played in an environment of your own, which a run does not "
            f"store; give it again as {argument('simulator')}. docs/environments.md lists the "
            "commands that take one"
        )


def _maker(scene: Scene) -> bytes:
    require_simulator(scene)
    return scene.simulator


def _made(maker: bytes) -> Any:
    _check_call(make := pickle.loads(maker), "it must be made with no arguments")
    env = make()
    if lacking := [name for name in _MEMBERS if _member(env, name, None) is None]:
        raise _breach(f"it lacks {', '.join(lacking)}")
    _check_call(env.reset, "it needs reset(seed=...)", seed=0)
    for name, given in _PARAMETERS.items():
        _check_call(_member(env, name), f"it needs {name}({', '.join(given)})", *given)
    return env


def _check_call(function: Any, rule: str, *arguments: object, **keywords: object) -> None:
    """Refuses a function that could not be called with these arguments."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise _breach(f"{rule} ({error})") from None


_shared = functools.lru_cache(maxsize=2)(_made)
"""An environment that is only asked about its actions, and never stepped."""


def _member(env: Any, name: str, default: Any = None) -> Any:
    """Gymnasium's wrappers pass on only the usual members, so this looks beneath them."""
    if isinstance(env, gym.Env) and env.has_wrapper_attr(name):
        return env.get_wrapper_attr(name)
    return getattr(env, name, default)


def _first(answer: object, count: int, method: str) -> object:
    if not (isinstance(answer, tuple) and len(answer) == count):
        raise _breach(f"{method}() must return {count} values, as in Gymnasium")
    return answer[0]


def _numbers(given: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    try:
        array = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise _breach(f"{what} must be numbers, and is {given!r}") from None
    if array.shape != shape:
        raise _breach(f"{what} must have the shape {shape}, and has {array.shape}")
    return array


def _breach(fault: str) -> InputError:
    return WrapperError(f"the simulator breaks the protocol of docs/environments.md: {fault}")
