"""A worker process: it answers the trainer's requests on its standard streams until they close."""

import os
import pickle
import signal
import sys
import traceback

import numpy as np

from meta_agent.config.settings import Config
from meta_agent.processes import leave_with_parent
from meta_agent.teacher.grasps import Grasps
from meta_agent.training.controllers import make_controllers, name_controllers
from meta_agent.training.learner import Learner
from meta_agent.training.worker import Worker
from wrappers.goals import GoalSet

States = dict[str, dict[str, np.ndarray]]


class RemoteWorker(Worker):
    """A worker with copies of its controllers, which it sends back when asked."""

    def __init__(
        self,
        config: Config,
        goal_set: GoalSet,
        grasps: Grasps,
        table: dict[str, str],
        states: States,
        overlap: bool,
    ) -> None:
        self._controllers = make_controllers(config, goal_set, table)
        for name, state in states.items():
            self._controllers[name].load_state(state)
        learner = Learner.with_empty_buffers(config, goal_set, table, self._controllers)
        super().__init__(learner, None, grasps, overlap=overlap)

    def states(self) -> States:
        self.finish_updates()
        names = name_controllers(self._controllers).values()
        return {name: self._controllers[name].state() for name in names}


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not reach the pipe
    leave_with_parent()
    worker = None
    while True:
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)
        try:
            if method == "start":
                worker, answer = RemoteWorker(*arguments), None
            else:
                answer = getattr(worker, method)(*arguments)
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            answer = error
        try:
            pickle.dump(answer, answers)
            answers.flush()
        except OSError:
            os._exit(0)


if __name__ == "__main__":
    main()
