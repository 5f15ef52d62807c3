"""The environments have the rules that Brigade's own controllers practise and are tested under."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest

from brigade_errors import BrigadeError
from meta_agent.config.settings import Config
from meta_agent.control.policy import Policy, load_policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.envs import demonstrations
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene import Kinematics

SCENE, BUILT_IN, RECIPE = kitchen_scene(), built_in_goals(), Config()


def make(kind, **options):
    return gym.make(f"Brigade/{kind}-v0", **{"physics": "fast"} | options)


def play(env, choose, seed=0):
    """Each step of an episode, in which `choose` turns the last `info` into an action."""
    info, steps = env.reset(seed=seed)[1], []
    while not steps or not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(choose(info)))
        info = steps[-1][4]
    return steps


def starts(env, count):
    return np.array([env.reset(seed=seed)[1]["observation"] for seed in range(count)])


@pytest.fixture(scope="module")
def ours():
    controllers = load_policy().controllers
    return lambda info, goal=None: controllers[goal or info["goal"]](info["observation"])


def test_success_pays_one_a_mishap_costs_the_penalty_and_time_truncates(ours):
    env = make("Goal", goal="microwave")
    for choose, ending in [
        (ours, (1.0, True, False)),
        (lambda info: ours(info, "kettle"), (-RECIPE.chains.failure_penalty, True, False)),
        (holding_up, (0.0, False, True)),
    ]:
        *before, last = play(env, choose)
        assert last[1:4] == ending and last[4]["is_success"] == (ending[0] == 1)
        assert not any(step[1] for step in before)
    assert len(before) + 1 == RECIPE.chains.goal_steps
    assert (
        GOALS["microwave"].distance(play(env, ours)[-1][4]["observation"])
        < GOALS["microwave"].settled
    )


def holding_up(info):
    """An action that keeps the arm near its reset pose."""
    joints = SCENE.robot.joints
    return np.clip(
        10 * (SCENE.reset_pose[joints.qpos] - info["observation"][joints.observed]), -1, 1
    )


def idle(_):
    return np.zeros(9)


def alone(kind, goal, **options):
    """An environment of this one goal."""
    return make(kind, **{"goal": goal} if kind == "Goal" else {"goals": [goal]}, **options)


def test_a_chain_has_the_recipe_s_penalty_and_steps_for_a_goal(ours):
    env = make("Chain", goals=["microwave", "kettle"], order="given")
    out_of_turn = play(env, lambda info: ours(info, "kettle"))[-1]
    assert out_of_turn[1:4] == (-RECIPE.chains.failure_penalty, True, False)
    steps = play(env, lambda info: ours(info) if info["goal"] == "microwave" else holding_up(info))
    (paid,) = np.flatnonzero([step[1] for step in steps])
    # The carried action is the next goal's first step, and is played in the call that pays.
    assert len(steps) - paid == RECIPE.chains.goal_steps and steps[-1][1:4] == (0, False, True)


@pytest.mark.parametrize("max_steps", [None, 7])
def test_a_chain_s_episode_has_the_recipe_s_steps_unless_told_otherwise(max_steps):
    steps = play(alone("Chain", "light_on", goal_steps=10**6, max_steps=max_steps), holding_up)
    assert len(steps) == (max_steps or RECIPE.world.max_steps) and steps[-1][3]


@pytest.mark.parametrize("kind", ["Goal", "Chain"])
@pytest.mark.parametrize(
    ("name", "run"), [("open_slide", "pretrained-full"), ("slide cabinet", "pretrained")]
)
def test_a_goal_pays_once_its_part_is_left_as_its_row_asks(kind, name, run):
    goal, kinematics, act = BUILT_IN[name], Kinematics(SCENE), load_policy(run).controllers[name]
    if RECIPE.chains.let_go is not None:
        goal = goal.letting_go(RECIPE.chains.let_go)
    steps = play(alone(kind, name), lambda info: act(info["observation"]))
    seen = [step[4]["observation"] for step in steps]
    assert [step[1] for step in steps] == [goal.has_left(one, kinematics) for one in seen]
    assert steps[-1][1:3] == (1, True)
    # It has to go on after the part has settled just if it lets go.
    assert any(map(goal.is_settled, seen[:-1])) == bool(goal.clear)


def test_starts_are_moved_and_a_declared_goal_starts_from_its_part_s_other_places(here):
    assert (
        starts(make("Goal", goal="kettle"), 8)[:, SCENE.robot.arm.observed].std(axis=0).min() > 0.02
    )
    (here / "mine.toml").write_text('[goals.ajar]\njoint = "microwave"\nto = -0.4')
    seen = starts(make("Goal", goal="ajar", goal_file="mine.toml"), 10)
    assert set(seen[:, BUILT_IN["open_microwave"].observed].round(2).ravel()) == {0.0, -0.75}


def test_among_other_goals_some_episodes_start_at_a_hand_over():
    seen = starts(make("Goal", goal="kettle", among=["kettle", "microwave"]), 8)
    assert {frozenset(GOALS.reached(one)) for one in seen} == {
        frozenset(),
        frozenset(["microwave"]),
    }


def test_a_chain_pays_for_each_goal_names_the_active_one_and_carries_the_action(ours, monkeypatch):
    env, played = make("Chain", goals=["kettle", "microwave"], order="given"), []
    kitchen = env.unwrapped._collector.simulator
    step = kitchen.step
    monkeypatch.setattr(kitchen, "step", lambda action: played.append(action) or step(action))
    steps = play(env, ours)
    first, last = np.flatnonzero([step[1] for step in steps])
    assert last == len(steps) - 1 and steps[-1][4]["is_success"] and not steps[first][2]
    assert [steps[n][0][-2:].tolist() for n in (first - 1, first)] == [[1, 0], [0, 1]]
    assert len(played) == len(steps) + 1
    np.testing.assert_array_equal(played[first], played[first + 1])
    shown = env.unwrapped.features(steps[first][4]["observation"], "microwave")
    np.testing.assert_array_equal(shown, steps[first][0])


def test_a_chain_s_order_is_random_unless_given():
    env = make("Chain", goals=["kettle", "microwave"])
    assert {env.reset(seed=seed)[1]["goal"] for seed in range(8)} == {"kettle", "microwave"}


def test_options_in_a_given_order_play_the_episode_of_a_test():
    goals = ["kettle", "light switch", "microwave"]
    env = make("Options", goals=goals, physics="stock")
    steps = play(env, lambda info: info["action_mask"].argmax(), seed=10_000)
    assert [step[1:4] for step in steps] == [(1, False, False)] * 2 + [(1, True, False)]
    assert [step[4]["action_mask"].tolist() for step in steps[:2]] == [[0, 1, 1], [0, 0, 1]]
    assert steps[1][0][-9:].tolist() == [1, 1, 0, 1, 1, 1, 0, 1, 0]
    tested = evaluate(load_policy(), goals, episodes=1)
    assert sum(step[4]["steps"] for step in steps) == tested.steps


def test_options_dont_follow_the_layout_in_which_their_policy_played_before():
    fresh, used = load_policy(), load_policy()
    evaluate(used, ["microwave"], episodes=1, vary=2, max_steps=1)
    ends = [
        play(make("Options", run=one, max_steps=5), lambda _: 0)[-1][0] for one in (fresh, used)
    ]
    np.testing.assert_array_equal(*ends)


def test_an_option_that_fails_ends_and_costs_its_steps():
    stuck = Policy.from_controllers({"kettle": idle})
    most = RECIPE.chains.goal_steps
    steps = play(make("Options", run=stuck, max_steps=most + 20, step_cost=0.5), lambda _: 0)
    assert [(*step[1:4], step[4]["steps"]) for step in steps] == [
        (-most / 2, False, False, most),
        (-10, False, True, 20),
    ]


@pytest.mark.parametrize("recovery", [True, False])
def test_options_keep_a_policy_s_choice_of_detours(recovery):
    lent = []
    controllers = {
        "microwave": lambda _: np.zeros(9),
        "kettle": lambda _: lent.append(1) or np.zeros(9),
    }
    env = make("Options", run=Policy.from_controllers(controllers, recovery=recovery))
    env.reset(seed=0)
    env.step(0)
    assert bool(lent) == recovery


def test_options_have_the_stock_gravity_unless_told_otherwise():
    weights = PolicyWeights.load("pretrained")
    light = Policy(dataclasses.replace(weights, goal_set=weights.goal_set.at_gravity(-1.0)))
    assert light.gravity == -1.0
    envs = make("Options"), make("Options", run=light), make("Options", gravity=-1.0)
    for env in envs:
        env.reset(seed=0)
    stock, same, other = (env.step(0)[0].tolist() for env in envs)
    assert stock == same != other


def test_options_over_goals_that_share_parts_want_one_on_each_part_and_not_all_hold():
    goals = ["open_slide", "close_slide", "light_on"]
    env = make("Options", run=Policy.from_controllers(dict.fromkeys(goals, np.sin)))
    flags = np.array([env.reset(seed=seed)[0][-9:] for seed in range(10)]).reshape(10, 3, 3)
    holding, wanted = flags[:, 0], flags[:, 1]
    assert set(map(tuple, wanted)) == {(1, 0, 1), (0, 1, 1)}
    assert (wanted > holding).any(axis=1).all()


@pytest.mark.parametrize(
    ("kind", "options", "goals"),
    [("Goal", {"goal": "close_slide"}, 1), ("Chain", {"goals": ["kettle", "microwave"]}, 2)],
)
def test_demonstrations_are_successes_as_the_user_s_wrappers_show_them(kind, options, goals):
    env = gym.wrappers.TransformReward(make(kind, **options), lambda reward: 10 * reward)
    steps = demonstrations(env, 3)
    assert sum(step.reward for step in steps) == 30 * goals
    assert sum(step.terminated for step in steps) == 3 and steps[-1].terminated
    assert all(step.action in env.action_space for step in steps)
    np.testing.assert_array_equal(steps[0].next_observation, steps[1].observation)
    np.testing.assert_array_equal(steps[-1].action, demonstrations(env, 3)[-1].action)


def test_a_chain_that_is_cut_short_is_kept_as_far_as_its_last_goal():
    env = make("Chain", goals=["kettle", "microwave"], order="given", max_steps=30)
    last = demonstrations(env, 1)[-1]
    assert (last.reward, last.terminated, last.truncated) == (1, False, True)


def test_demonstrations_that_cannot_be_made_say_why():
    with pytest.raises(BrigadeError, match="too short"):
        demonstrations(make("Goal", goal="microwave", max_steps=2), 1)
    with pytest.raises(BrigadeError, match="needs one Brigade/Goal-v0"):
        demonstrations(make("Options"), 1)
