"""Getting the teacher ready for a run's goals, before anything is written or practised."""

import math
import time

from brigade_errors import SettingError, argument
from meta_agent.teacher.grasps import stock_grasp
from meta_agent.teacher.survey import find_grasps
from meta_agent.training.callbacks import Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.resources import process_count


def prepare_teacher(training: Training) -> None:
    """Finds the grasps that the state lacks, and refuses a goal that the teacher can't do."""
    state, config = training.state, training.state.config
    taught = list(filter(Curriculum(state).is_taught, config.goals))
    for goal in map(state.goal_set.find, taught):
        if not goal.precise:
            stock_grasp(goal)
    deadline = training.started + 60 * (config.limits.minutes or math.inf)

    def check() -> None:
        if training.interrupted.is_set():
            raise KeyboardInterrupt
        if time.monotonic() > deadline:
            raise SettingError(f"{argument('minutes')} ran out in the search for grasps; give more")

    workers, gravity = config.workers or process_count(), config.kitchen.gravity
    state.grasps = find_grasps(
        state.goal_set,
        taught,
        state.grasps,
        gravity,
        workers=workers,
        say=training.say,
        check=check,
    )
