"""Before a run begins: the teacher's grasps, the goals' conditions, and the enablers to train."""

import functools
import math
import time

from brigade_errors import SettingError, argument
from meta_agent.processes import process_count
from meta_agent.teacher.grasps import with_blockers, with_handles
from meta_agent.teacher.survey import find_grasps
from meta_agent.training.callbacks import Training
from wrappers.goals.conditions import Conditions


def prepare_teacher(training: Training) -> None:
    """Finds the grasps that the state lacks, and refuses a goal that the teacher can't do."""
    state, config = training.state, training.state.config
    state.adapt_goals()
    taught = list(filter(state.is_taught, config.goals))
    resting = [goal for goal in config.goals if goal not in state.learning]
    deadline = training.started + 60 * (config.limits.minutes or math.inf)

    def check() -> None:
        if training.interrupted.is_set():
            raise KeyboardInterrupt
        if time.monotonic() > deadline:
            raise SettingError(f"{argument('minutes')} ran out in the search for grasps; give more")

    workers, earlier = config.workers or process_count(), state.grasps
    find = functools.partial(find_grasps, workers=workers, say=training.say, check=check)
    state.grasps = find(state.goal_set, taught, earlier, among=resting)
    before = Conditions(state.goal_set)
    state.goal_set = with_blockers(state.goal_set, state.grasps, earlier)
    now = Conditions(state.goal_set)
    for name in taught:
        for need in (one for one in now.describe(name) if one not in before.describe(name)):
            training.say(f"{need}.")
    # A controller that has learned anything goes on seeing the handle that it has learned with.
    counts = state.progress.goals
    new = [name for name in taught if not (counts[name].updates or counts[name].imitation_updates)]
    state.goal_set = with_handles(state.goal_set, new, state.grasps)


def add_enablers(training: Training) -> list[str]:
    """As `prepare_teacher`, and it adds to the run the goals that move a part out of the way of its
    own goals, or back. It returns those."""
    state, added = training.state, list[str]()
    while True:  # an enabler may have conditions of its own
        prepare_teacher(training)
        needed = Conditions(state.goal_set).with_enablers(state.config.goals)
        if not (new := {goal: served for goal, served in needed.items() if served}):
            return added
        for goal, served in new.items():
            training.say(f"Training {goal} too, to move a part out of the way of {served} or back.")
            state.add_goal(goal)
        added += new
