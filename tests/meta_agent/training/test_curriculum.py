import dataclasses

import pytest

from buffers import Outcome
from checkpoints.run import Run
from checkpoints.store import CheckpointStore
from meta_agent.config.values import configure
from meta_agent.control.planner import LearnedPlanner
from meta_agent.rollout.episodes import Attempt, EpisodeState
from meta_agent.training.callbacks import Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.state import EpisodeStore, TrainingState
from meta_agent.training.worker import JobResult
from wrappers import GOALS

NAMES = ("microwave", "kettle", "light switch")


def practising(state):
    """The schedule of a run that is past its imitation, and may begin 300 episodes."""
    state.config = configure({"episodes": 300}, state.config)
    return OnlineSchedule(Training(state, Run("unused"), activity="practising"))


def practise(random_episode, steps=5, **settings):
    """Plays a curriculum in which the kettle always fails after the microwave, and nothing else."""
    state = TrainingState(configure({"goals": NAMES, "walk": 0} | settings), GOALS, {})
    schedule, starts = practising(state), []
    while job := schedule.next_job(NAMES, False):
        now = job.start.state or GOALS.scene.reset_state
        start, goal = dataclasses.replace(job.start, state=now), job.start.active
        fails = (start.previous, goal) == ("microwave", "kettle")
        episode = random_episode(steps, Outcome.TIMEOUT if fails else Outcome.SUCCESS, goal=goal)
        onward = EpisodeState(() if fails else start.goals[1:], now, goal, steps=steps)
        schedule.absorb(JobResult(job, Attempt(episode, start, onward)))
        starts.append((start.previous, goal))
    return state, starts


def test_effort_goes_to_the_pair_that_fails(random_episode):
    shares = []
    for share in (0.0, 0.35):
        state, starts = practise(random_episode, 50, handover_starts=share, planned_share=0)
        assert state.progress.episodes == 300
        assert state.progress.retry_steps <= share * state.progress.steps + 50
        assert len(set(starts)) == 9  # every ordered pair, and each goal from the reset pose
        shares.append(starts.count(("microwave", "kettle")) / len(starts))
    assert shares[1] > 2.5 * shares[0]


def test_a_goal_that_fails_often_does_not_crowd_out_the_retries_of_another(random_episode):
    state = TrainingState(configure({"goals": NAMES}), GOALS, {})
    curriculum, state.progress.steps = Curriculum(state), 1000
    for goal in ["microwave"] + 500 * ["kettle"]:
        episode = random_episode(5, Outcome.TIMEOUT, goal=goal)
        start = EpisodeState((goal,), GOALS.scene.reset_state)
        curriculum.review(Attempt(episode, start, EpisodeState(())))
    assert len(state.failure_starts) == 31
    retried = [curriculum.practice(NAMES).active for _ in range(20)]
    assert (retried.count("microwave"), retried.count("kettle")) == (4, 16)


def test_a_goal_with_long_attempts_is_drawn_less_often():
    config = configure({"goals": NAMES, "chain_length": (1,), "planned_share": 0})
    state, lengths = TrainingState(config, GOALS, {}), dict(zip(NAMES, (20, 80, 20), strict=True))
    for goal, steps in lengths.items():
        state.costs.record(goal, None, (), steps, True)
    drawn = [Curriculum(state).practice(NAMES).active for _ in range(300)]
    steps = [drawn.count(goal) * length for goal, length in lengths.items()]
    assert max(steps) < 1.5 * min(steps)


def test_the_last_goal_to_lack_demonstrations_is_still_shown_after_the_others():
    state = TrainingState(configure({"goals": NAMES}), GOALS, {})
    curriculum, done = Curriculum(state), state.progress.goals
    done["microwave"].scripted = done["light switch"].scripted = 1000
    assert any("kettle" in curriculum.demonstration(NAMES).goals[1:] for _ in range(30))
    done["kettle"].scripted = 1000
    assert curriculum.demonstration(NAMES) is None


def test_the_planned_order_avoids_that_pair(random_episode):
    order = LearnedPlanner(practise(random_episode)[0].costs, GOALS).plan(NAMES)
    assert order.index("kettle") != order.index("microwave") + 1


def test_a_failure_costs_the_planner_a_long_attempt_and_counts_as_a_risk(random_episode):
    costs = practise(random_episode, planned_share=0)[0].costs
    steps, failure = costs.fit("kettle") @ costs.context("microwave", ["microwave"])
    assert steps == pytest.approx(100, abs=10) and failure > 0.7
    steps, failure = costs.fit("kettle") @ costs.context("light switch", ["light switch"])
    assert steps < 15 and failure < 0.3


@pytest.mark.parametrize(("repairing", "recorded"), [(False, ["kettle"]), (True, [])])
def test_a_repair_does_not_pass_for_a_quick_hand_over(random_episode, repairing, recorded):
    state = TrainingState(configure({"goals": NAMES}), GOALS, {})
    start = EpisodeState(("kettle",), previous="microwave", repairing=repairing)
    episode = random_episode(3, Outcome.SUCCESS, goal="kettle")
    Curriculum(state).review(Attempt(episode, start, EpisodeState(())))
    assert list(state.costs.sums) == recorded


def test_the_experience_writes_only_what_is_new_and_drops_only_what_no_buffer_holds(
    tmp_path, random_episode
):
    experience, store = EpisodeStore(), CheckpointStore(tmp_path)
    experience.unsaved.append(random_episode(3, demonstration=True))
    for length in (4, 5, 6, 7):
        experience.unsaved.append(random_episode(length))
        store.save({}, {}, experience.flush(store, capacity=10))
    assert [[len(e) for e in chunk] for chunk in experience.episodes(store)] == [[3], [6], [7], []]


def test_a_full_buffer_is_not_given_the_old_episodes_that_another_goal_keeps_on_disk(
    tmp_path, random_episode
):
    experience, store = EpisodeStore(), CheckpointStore(tmp_path)
    for length in (4, 5, 6, 7):
        experience.unsaved += random_episode(length, goal="kettle"), random_episode(1, goal="slide")
        store.save({}, {}, experience.flush(store, capacity=10))
    lengths = [[len(episode) for episode in chunk] for chunk in experience.episodes(store, 10)]
    assert lengths == [[1], [1], [6, 1], [7, 1], []]


def test_a_busy_worker_is_also_handed_episodes_from_the_reset_pose():
    schedule = practising(TrainingState(configure({"goals": NAMES}), GOALS, {}))
    for _ in range(20):
        assert schedule.next_job(["kettle"], False).start.active == "kettle"
    waiting = list(iter(lambda: schedule.next_job(NAMES, True), None))
    assert len(waiting) == len(NAMES) + 1
    assert all(job.start.state is None and len(job.start.goals) == 3 for job in waiting)


@pytest.mark.parametrize("chance", [0, 1])
def test_a_burner_can_take_over_with_its_knob_turned_too_far(random_episode, chance):
    goal_set = GOALS.replacing([dataclasses.replace(GOALS["top burner"], overshoot=chance)])
    config = configure({"goals": ["kettle", "top burner"]})
    schedule = practising(TrainingState(config, goal_set, {}))
    job = schedule.next_job(["kettle"], False)
    onward = EpisodeState(("top burner",), GOALS.scene.reset_state, "kettle", steps=5)
    episode = random_episode(5, Outcome.SUCCESS, goal="kettle")
    schedule.absorb(JobResult(job, Attempt(episode, job.start, onward)))
    *_, last = iter(lambda: schedule.next_job(["top burner"], True), None)
    knob = last.start.state.observation[GOALS["top burner"].observed][0]
    assert (knob < -1.2) == bool(chance)
