from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from meta_agent.evaluation.playing import Candidate
from wrappers import make_env
from wrappers.goals.starts import moved
from wrappers.kitchen import kitchen_scene
from wrappers.kitchen.stock import borrowed_kitchen
from wrappers.simulators import BlowUpError, MujocoSimulator

SCENE = kitchen_scene()


@pytest.fixture(scope="module")
def kitchens():
    return {physics: make_env("microwave", physics=physics) for physics in ("stock", "fast")}


def play(env, actions):
    return np.array([env.step(action)[4]["observation"] for action in actions])


ACTIONS = np.random.default_rng(0).uniform(-1, 1, (15, 9))


def test_its_constants_and_noise_are_the_stock_kitchens(kitchens):
    robot = kitchens["stock"].unwrapped.robot_env
    np.testing.assert_allclose(SCENE.reset_pose, robot.init_qpos, atol=1e-6)
    assert np.array_equal(SCENE.robot.servo_range.T, robot.robot_pos_bound[:9])
    stock, fast = (env.reset(seed=5)[1]["observation"] for env in kitchens.values())
    np.testing.assert_allclose(fast, stock, atol=1e-6)


def test_the_arm_moves_as_in_the_stock_kitchen(kitchens):
    paths = []
    for env in kitchens.values():
        env.reset(seed=1)
        paths.append(play(env, ACTIONS)[:, :7])
    assert np.abs(paths[0] - SCENE.reset_pose[:7]).max() > 0.2
    np.testing.assert_allclose(*paths, atol=0.02)


@pytest.mark.parametrize("physics", ["stock", "fast"])
def test_a_restored_state_goes_on_as_the_original_did(kitchens, physics):
    env = kitchens[physics]
    actions = np.repeat(np.random.default_rng(3).uniform(-1, 1, (12, 9)), 5, axis=0)
    for saved_at in (0, 25):
        env.reset(seed=2)
        play(env, actions[:saved_at])
        state, original = env.save_state(), play(env, actions[saved_at:])
        for _ in range(2):
            env.restore_state(state)
            np.testing.assert_array_equal(play(env, actions[saved_at:]), original)


def test_a_blow_up_is_noticed(kitchens, here):  # MuJoCo writes a log file
    env = kitchens["fast"]
    env.reset(seed=0)
    assert not env.step(np.zeros(9))[3]
    env.unwrapped.data.qvel[0] = np.inf
    features, _, _, truncated, _ = env.step(np.zeros(9))
    assert truncated and np.isfinite(features).all()
    with borrowed_kitchen(SCENE) as stock:
        for simulator, data in (
            (stock, stock.kitchen.data),
            (env.unwrapped.simulator, env.unwrapped.data),
        ):
            simulator.reset(0)
            simulator.step(np.zeros(9))
            data.qvel[0] = np.inf
            with pytest.raises(BlowUpError):
                simulator.step(np.zeros(9))
            simulator.reset(0)
            assert np.isfinite(simulator.step(np.zeros(9))[0]).all()


def test_a_disturbance_moves_the_start_and_overrides_three_actions():
    rng = np.random.default_rng(0)
    with borrowed_kitchen(SCENE) as simulator:
        simulator.reset(0)
        simulator.set_state(moved(SCENE, simulator.get_state(), {}, rng))
        observation = simulator.get_state().observation
        np.testing.assert_allclose(observation[:7], simulator.kitchen.data.qpos[:7], atol=0.0011)
    assert 0.02 < np.abs(observation[:7] - SCENE.reset_pose[:7]).max() < 0.11
    assert 0 < np.abs(observation[32:34] - SCENE.reset_pose[23:25]).max() < 0.021
    still = Candidate(SimpleNamespace(act=lambda _: np.zeros(9)), SCENE, [], None, rng)
    assert sum(still(observation).any() for _ in range(85)) == 3


def test_a_sliding_kettle_ends_where_it_does_in_the_stock_kitchen(kitchens):
    ends = []
    for env in kitchens.values():
        env.reset(seed=1)
        env.unwrapped.data.joint("kettle").qvel[[1, 5]] = 1.0, 6.0
        play(env, np.zeros((3, 9)))
        ends.append(env.unwrapped.data.joint("kettle").qpos.copy())
    assert ends[0][1] > SCENE.reset_pose[24] + 0.02
    np.testing.assert_allclose(*ends, atol=5e-4)


PUSH = np.array([-0.3, 1, 0.5, 0.5, 0, 0, 0, 1, 1])


def pushing_a_door():
    """Yields the practice physics before each step, as the wrist runs into the open cabinet."""
    simulator, qpos = MujocoSimulator(SCENE, fast=True), SCENE.reset_pose.copy()
    qpos[SCENE.robot.arm.qpos] = -1.31, -1.07, 1.25, -2.49, -0.04, 2.1, 1.4
    SCENE.parts["right_hinge_cabinet"].put(qpos, (1.45,))
    simulator.reset(0)
    simulator.set_state(SCENE.posed(simulator.get_state(), qpos))
    for _ in range(10):
        yield simulator
        simulator.step(PUSH)


def wrist_contacts(simulator):
    model, contact = simulator.model, simulator.data.contact
    on_wrist = model.geom_bodyid[contact.geom] == model.body("panda0_link7").id
    return contact.dist[on_wrist.any(axis=1)].tolist()


def test_it_takes_all_the_substeps_while_the_arm_touches_something():
    substeps = {False: set(), True: set()}
    for simulator in pushing_a_door():
        touching, before = bool(wrist_contacts(simulator)), simulator.get_state(exact=True)
        simulator.step(PUSH)
        substeps[touching].add(round(SCENE.step_seconds / simulator.model.opt.timestep))
        simulator.set_state(before)
    assert substeps == {False: {10}, True: {40}}


def test_a_restored_state_has_the_contacts_that_decide_its_substeps():
    other = MujocoSimulator(SCENE, fast=True)
    for simulator in pushing_a_door():
        other.set_state(simulator.get_state(exact=True))
        assert wrist_contacts(other) == wrist_contacts(simulator)


def test_the_links_whose_collisions_it_skips_never_touch_the_scenery():
    model = SCENE.model.lean()
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    touched = set()
    for _ in range(2000):
        data.qpos[SCENE.robot.arm.qpos] = rng.uniform(*SCENE.robot.arm_range)
        mujoco.mj_fwdPosition(model, data)
        for pair in model.geom_bodyid[data.contact.geom]:
            if not model.body_weldid[pair].all():  # one of the two is fixed to the world
                touched.update(model.body(body).name for body in pair)
    assert "panda0_link6" in touched
    assert SCENE.out_of_reach and touched.isdisjoint(SCENE.out_of_reach)
