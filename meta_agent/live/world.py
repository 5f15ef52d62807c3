"""A policy in its scene's own physics, with all that a user can do to the two."""

import re

import mujoco
import numpy as np

from brigade_errors import BrigadeError, InputError
from meta_agent.control.policy import Policy
from meta_agent.live.dragging import Drag, Ray
from wrappers.goals.starts import draw_start, moved
from wrappers.kitchen import with_layouts
from wrappers.scene import Part
from wrappers.scene.layout import lay_out
from wrappers.simulators import BlowUpError
from wrappers.simulators.states import check_stable, write_state

_STOPPING = re.compile(
    r"\W*(please )?(stop|cancel|halt|abort)(\W+(it|that|all|everything|now|please))*\W*", re.I
)


class World:
    """It belongs to one thread, and knows nothing of the page."""

    def __init__(self, policy: Policy, seed: int | None = None) -> None:
        if policy.scene.actions:
            raise InputError(
                "this run was trained in an environment of your own, which the page can't step; "
                "watch it with `brigade test --watch --simulator FILE.py:NAME`"
            )
        self.policy, self.scene = policy, with_layouts(policy.scene)
        self.model = self.scene.model.lean()
        self.data = mujoco.MjData(self.model)
        self.paused = False
        self.reply = ""
        """What came of the user's last request, or what has gone wrong since."""
        self._rng = np.random.default_rng(seed)
        self._start = self.scene.reset_state
        self._drags: dict[Part, Drag] = {}
        self.reset()

    def advance(self, seconds: float) -> None:
        """Plays on for so long. A simulation that blows up starts again."""
        model, data = self.model, self.data
        self._owed += 0.0 if self.paused else seconds
        try:
            while self._owed > 0:
                self.policy.control(model, data)
                for drag in self._drags.values():
                    drag.pull()
                mujoco.mj_step(model, data)
                check_stable(data, data.qpos)
                self._owed -= model.opt.timestep
        except BlowUpError:
            self.reset()
            self.reply = "The simulation blew up, so the scene has been reset."

    def holding(self) -> set[str]:
        """The goals that hold now."""
        observation = self.scene.observe(self.data.qpos, layout=self._start.layout)
        return self.policy.goal_set.reached(observation)

    def tell(self, sentence: str) -> None:
        """Queues what a sentence asks for, or replies why not. "Stop" cancels."""
        try:
            self.ask(self.policy.understand(sentence))
        except BrigadeError as error:
            self.reply = f"Not done: {error}."
            if _STOPPING.fullmatch(sentence):
                self.cancel()

    def ask(self, goals: list[str]) -> None:
        self.policy.add(goals)
        self.reply = f"Understood: {', then '.join(goals)}."

    def cancel(self) -> None:
        self.policy.cancel()
        self.reply = "Cancelled."

    def toggle_pause(self) -> None:
        self.paused = not self.paused

    def reset(self) -> None:
        """Goes back to the start of this layout, with no commands."""
        self._drags.clear()
        lay_out(self.model, self._start.layout)
        write_state(self.model, self.data, self._rng, self._start)
        self.policy.reset()
        self.reply, self._owed = "", 0.0

    def new_layout(self) -> None:
        """Starts again as a test of commands does, in the scene's [vary] ranges and with the parts
        at random places."""
        goal_set = self.policy.goal_set
        try:
            places = draw_start(goal_set, map(goal_set.find, self.policy.goals), [], self._rng)
            self._start = moved(self.scene, self.scene.reset_state, places, self._rng)
        except BrigadeError as error:
            self.reply = f"Not done: {error}."
        else:
            self.reset()

    def grab(self, part: Part, point: np.ndarray) -> None:
        """Takes hold of a part at this point. Each tab may hold one."""
        self._drags[part] = Drag(self.model, self.data, part, point)

    def drag(self, part: Part, ray: Ray, lifting: bool) -> None:
        if part in self._drags:
            self._drags[part].aim(ray, lifting)

    def release(self, part: Part) -> None:
        self._drags.pop(part, None)
        self.data.qfrc_applied[part.joint.qvel] = 0.0
