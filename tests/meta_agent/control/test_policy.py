import dataclasses
import itertools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from meta_agent.control.handover import most_lingering
from meta_agent.control.policy import Policy, load_policy
from meta_agent.control.recovery import BACKING_OFF, FIRST_PATIENCE, Recovery
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS, make_env
from wrappers.goals import features
from wrappers.kitchen import built_in_goals, kitchen_scene


def scene(*done):
    observation = kitchen_scene().reset_state.observation
    for goal in done:
        observation[GOALS[goal].observed] = GOALS[goal].target
    return observation


def test_it_hands_over_with_the_last_action_and_then_its_own():
    policy = load_policy()
    policy.reset(["microwave", "kettle"])
    last = policy.act(scene())
    assert np.array_equal(policy.act(scene("microwave")), last)
    assert policy.active_goal == "kettle"
    assert not np.array_equal(policy.act(scene("microwave")), last)
    assert not policy.act(scene("microwave", "kettle")).any()
    assert policy.active_goal is None


@pytest.mark.parametrize(("recovery", "active"), [(True, "microwave"), (False, "kettle")])
def test_a_goal_that_comes_undone_is_repaired_first(recovery, active):
    policy = load_policy(recovery=recovery)
    policy.reset(["microwave", "kettle"])
    for observation in (scene(), scene("microwave"), scene("microwave"), scene()):
        policy.act(observation)
    assert policy.active_goal == active


@pytest.mark.parametrize("recovery", [True, False])
def test_a_stuck_controller_is_relieved_for_a_few_steps(recovery):
    policy = load_policy(recovery=recovery)
    policy.reset(["microwave", "kettle"])
    actions = [tuple(policy.act(scene())) for _ in range(FIRST_PATIENCE + 20)]
    assert len(list(itertools.groupby(actions))) == (3 if recovery else 1)
    assert actions[0] == actions[-1]


@pytest.mark.parametrize("order", ["random", "best"])
def test_the_pretrained_policy_does_all_seven(order):
    assert evaluate(load_policy(), "all", order=order, episodes=10).held >= 0.9


def test_loading_and_testing_import_neither_torch_nor_the_teacher():
    code = (
        "import sys; from meta_agent.cli import main; "
        "assert main(['test', '--goals', 'kettle', '--episodes', '1']) == 0; "
        "assert not {'torch', 'meta_agent.teacher'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_wrong_observation_is_refused():
    policy = load_policy()
    policy.reset(["kettle"])
    with pytest.raises(ValueError, match="59"):
        policy.act(np.zeros(61))


def test_a_controller_that_undoes_a_goal_twice_starts_with_a_detour_the_third_time():
    policy, alone = load_policy(), load_policy(recovery=False)
    policy.reset(["microwave", "kettle"])
    alone.reset(["kettle"])
    own, direct = alone.act(scene("microwave")), []
    for _ in range(3):
        policy.act(scene())  # the microwave is shut, at first and then again
        policy.act(scene("microwave"))  # the hand-over, with the carried action
        assert policy.active_goal == "kettle"
        direct.append(np.array_equal(policy.act(scene("microwave")), own))
    assert direct == [True, True, False]


def test_a_sliding_kettle_is_not_left_until_it_rests():
    policy, sliding = load_policy(), scene("kettle")
    sliding[GOALS["kettle"].part.observed_velocity] = 0.2
    policy.reset(["kettle", "microwave"])
    policy.act(sliding)
    assert policy.active_goal == "kettle"
    policy.act(scene("kettle"))
    assert policy.active_goal == "microwave"


def test_weights_for_other_inputs_are_refused(monkeypatch):
    monkeypatch.setattr(features, "DERIVED", ("renamed", *features.DERIVED[1:]))
    with pytest.raises(ValueError, match="trained on other inputs"):
        load_policy()


def test_a_controller_is_given_its_inputs_by_name_in_whatever_order_they_are_listed():
    weights, seen = PolicyWeights.load("pretrained"), scene("kettle")
    network, first = weights.controllers["microwave"], "actor.layers.0.weight"
    flipped = dataclasses.replace(
        network,
        inputs=network.inputs[::-1],
        weights=network.weights | {first: network.weights[first][:, ::-1]},
    )
    other = dataclasses.replace(weights, controllers=weights.controllers | {"microwave": flipped})
    usual, same = (Policy(one).controllers["microwave"](seen) for one in (weights, other))
    np.testing.assert_allclose(same, usual, atol=1e-5)


def test_a_goal_at_the_edge_of_its_tolerance_is_left_only_after_some_steps():
    policy, edge, active = load_policy(), scene(), []
    edge[GOALS["microwave"].observed] = -0.46
    policy.reset(["microwave", "kettle"])
    policy.act(scene())
    for _ in range(most := most_lingering(GOALS["microwave"])):
        policy.act(edge)
        active.append(policy.active_goal)
    assert most > 1 and active == ["microwave"] * (most - 1) + ["kettle"]


def test_with_nothing_to_do_it_holds_the_hand_still():
    policy, env, hand = load_policy(), make_env("kettle"), []
    observation = env.reset(seed=0)[1]["observation"]
    policy.reset(["light switch"])
    for _ in range(150):
        action = policy.act(observation)
        if policy.done:
            hand.append(env.unwrapped.data.site(policy.scene.gripper).xpos.copy())
        observation = env.step(action)[4]["observation"]
    assert len(hand) > 100 and np.linalg.norm(np.array(hand[30:]) - hand[0], axis=1).max() < 0.01


def test_goals_that_hold_already_take_no_step():
    policy = load_policy("pretrained-full")
    policy.reset(["close_microwave", "light_off", "close_hinge", "open_slide"])
    np.testing.assert_array_equal(policy.act(scene()), policy.controllers["open_slide"](scene()))


def test_a_step_runs_as_many_lines_with_ten_thousand_commands_waiting():
    policy, lines = load_policy("pretrained-full"), []

    def count(*_):
        lines[-1] += 1
        return count

    for commands in (100, 10_000):
        policy.reset(["open_microwave", "close_microwave"] * (commands // 2))
        policy.act(scene())
        lines.append(0)
        sys.settrace(count)
        policy.act(scene())
        sys.settrace(None)
    assert lines[0] == lines[1] > 0


@pytest.mark.parametrize(
    "ask",
    [
        lambda policy: policy.reset(["open_mikrowave"]),
        lambda policy: evaluate(policy, ["open_mikrowave"]),
        lambda policy: gym.make(
            "meta_agent.envs:Brigade/Options-v0", run=policy, goals=["open_mikrowave"]
        ),
    ],
)
def test_an_error_lists_the_goals_that_this_policy_has(ask):
    policy = load_policy("pretrained-full")
    with pytest.raises(ValueError, match="did you mean open_microwave") as caught:
        ask(policy)
    assert f"goals are {', '.join(policy.goals)}" in str(caught.value)


@pytest.mark.parametrize(("radians_a_step", "relieved"), [(0.06, False), (0.03, True)])
def test_a_controller_on_a_long_way_round_is_not_taken_to_be_stuck(radians_a_step, relieved):
    goal, arm = GOALS["microwave"], GOALS.scene.robot.arm.observed
    recovery, turns = Recovery(GOALS.only(["microwave", "kettle"])), set()
    for step in range(2 * FIRST_PATIENCE):
        observation = GOALS.scene.reset_state.observation
        observation[arm[0]] += radians_a_step * step
        turns.add(recovery.whose_turn(goal, observation, (), False))
    assert ("kettle" in turns) == relieved


@pytest.mark.parametrize(("pushed_to", "relieved"), [(-1.0, False), (-1.1, True)])
def test_a_controller_that_pushes_its_door_the_wrong_way_is_relieved_at_once(pushed_to, relieved):
    goals = built_in_goals().only(["close_microwave", "light_on"])
    goal, recovery = goals["close_microwave"], Recovery(goals)
    for door in (-0.75, pushed_to):
        goal.part.put(qpos := GOALS.scene.reset_pose.copy(), (door,))
        turn = recovery.whose_turn(goal, GOALS.scene.observe(qpos), (), False)
    assert (turn == "light_on") == relieved


@pytest.mark.parametrize(
    ("start", "shoved_to", "in_hand", "lent_for"),
    [
        (0.35, 0.32, False, BACKING_OFF),
        (0.35, 0.34, False, 0),
        (0.35, 0.32, True, 0),  # a body that is carried may go a way round
        (0.75, 0.72, False, 0),  # it is still in its place
    ],
)
def test_a_controller_that_shoves_its_body_away_backs_off(start, shoved_to, in_hand, lent_for):
    goals = built_in_goals().only(["kettle_back_left", "light_on"])
    goal, recovery, turns = goals["kettle_back_left"], Recovery(goals), []
    for y in [start] + [shoved_to] * FIRST_PATIENCE:
        goal.part.put(qpos := GOALS.scene.reset_pose.copy(), (-0.23, y))
        seen = GOALS.scene.observe(qpos)
        turns.append(recovery.whose_turn(goal, seen, goals.reached(seen), in_hand))
    assert turns[1 : 2 + lent_for] == ["light_on"] * lent_for + [goal.name]


def test_a_carried_body_is_lent_only_to_its_own_controllers():
    goals = built_in_goals().only(["kettle_back_left", "light_on", "kettle_back_right"])
    recovery, seen = Recovery(goals), GOALS.scene.reset_state
    turns = {
        recovery.whose_turn(goals["kettle_back_left"], seen.observation, (), True)
        for _ in range(200)
    }
    assert turns == {"kettle_back_left", "kettle_back_right"}
