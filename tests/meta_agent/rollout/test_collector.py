import dataclasses

import numpy as np
import pytest

from meta_agent.config.values import configure
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.demonstrating import TeacherCollector
from meta_agent.training.learner import Learner
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Practise, Worker
from wrappers import GOALS
from wrappers.goals import Grasp

CROOKED = Grasp(
    yaw=-0.489,
    pitch=-0.29,
    roll=-0.235,
    side=-0.016,
    back=-0.123,
    height=-0.158,
    short=0.053,
    width=0.04,
    lead=0.093,
    follow=0.087,
    speed=1.047,
    stand_off=0.08,
    grip=0.02,
    slack=0.016,
)
"""It gets the kettle to its target, but by a curve."""
CONFIG = configure({"goals": ["microwave"], "hidden": 8, "batch_size": 4, "tidy": False})


@pytest.mark.parametrize(("chance", "shoved"), [(0, 0), (1, 3)])
def test_a_shove_replaces_three_actions_in_a_row_and_they_are_what_is_stored(chance, shoved):
    start, rng = EpisodeState(("microwave",)), np.random.default_rng(0)
    attempt = Collector(CONFIG, GOALS).attempt(start, lambda *_: np.zeros(9), rng, 35, chance)
    steps = np.flatnonzero(attempt.episode.actions.any(axis=1))
    assert len(steps) == shoved and (np.diff(steps) == 1).all()


@pytest.mark.parametrize("lesson", [True, False])
def test_a_lesson_finishes_the_goal_from_a_moment_of_the_failure(lesson):
    controllers = TrainingState.fresh(CONFIG, GOALS).controllers
    learner = Learner(CONFIG, GOALS, controllers)
    failed, *shown = (
        Worker(learner).do(Practise(EpisodeState(("microwave",)), 0, 10, lesson)).stored
    )
    assert not (failed.success or failed.demonstration) and len(shown) == lesson
    assert len(learner.buffers["microwave"]) == len(failed) + sum(map(len, shown))
    for episode in shown:
        assert episode.demonstration and GOALS["microwave"].reached(episode.observations[-1])
        assert episode.observations[0].tolist() in failed.observations.tolist()


def test_the_teacher_keeps_the_kettle_on_its_course_and_a_crooked_push_fails():
    config = configure({"goals": ["kettle"]})

    def successes(kettle):
        teacher, rng = TeacherCollector(config, GOALS.replacing([kettle])), np.random.default_rng(0)
        attempts = [teacher.attempt(EpisodeState(("kettle",)), rng) for _ in range(20)]
        return sum(attempt.episode.success for attempt in attempts)

    kettle = GOALS["kettle"]
    assert successes(kettle) >= 17
    assert successes(dataclasses.replace(kettle, grasp=CROOKED, course=0.15)) <= 10
