"""`Policy.control` in a plain MuJoCo loop, with the robot's base and the microwave moved."""

import dataclasses

import mujoco
import numpy as np
import pytest

from brigade_errors import BrigadeError
from meta_agent.control.policy import Policy, load_policy
from meta_agent.control.weights import PolicyWeights
from wrappers.kitchen import kitchen_scene
from wrappers.scene.layout import layout_of
from wrappers.scene.model import in_package

SCENE = kitchen_scene()
COMMANDS = {
    "open_microwave": ("microwave", -0.75, 0.075),
    "light_on": ("light_switch", -0.69, 0.069),
    "close_microwave": ("microwave", 0.0, 0.075),
    "open_slide": ("slide_cabinet", 0.37, 0.037),
}
"""Each one's joint, target and tolerance."""
ALL_BUT_CTRL = int(mujoco.mjtState.mjSTATE_INTEGRATION) & ~int(mujoco.mjtState.mjSTATE_CTRL)


def kitchen(edit=lambda spec: spec):
    """The moved kitchen's model, as `edit` leaves it, and its data at the reset."""
    spec = mujoco.MjSpec.from_file(str(in_package(SCENE.model.file)))
    spec.compiler.discardvisual = True
    for key in list(spec.keys):  # an edit may change the number of joints
        spec.delete(key)
    spec.body("panda0_link0").pos += [0.04, -0.04, 0.03]
    spec.body("microwave").pos += [-0.03, 0.03, 0.0]
    model = edit(spec).compile()
    data = mujoco.MjData(model)
    for name, joint in SCENE.joints.items():
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name) >= 0:
            data.joint(name).qpos = SCENE.reset_pose[joint.qpos]
    mujoco.mj_forward(model, data)
    return model, data


def behind_a_pendulum(spec):
    """A model whose first body, joint and actuator are not the scene's."""
    world = mujoco.MjSpec.from_string("""
        <mujoco>
          <worldbody>
            <body name="bob" pos="5 5 1">
              <joint name="swing" axis="0 1 0"/>
              <geom size="0.05" pos="0.2 0 0"/>
            </body>
          </worldbody>
          <actuator><motor name="swing" joint="swing"/></actuator>
        </mujoco>""")
    world.compiler.discardvisual, world.option.timestep = True, spec.option.timestep
    world.attach(spec, prefix="", frame=world.worldbody.add_frame())
    return world


def all_but_ctrl(model, data):
    state = np.empty(mujoco.mj_stateSize(model, ALL_BUT_CTRL))
    mujoco.mj_getState(model, data, state, ALL_BUT_CTRL)
    return state.tobytes(), data.xpos.tobytes(), model.body_pos.tobytes(), model.opt.timestep


def run(policy, model, data, commands):
    """Plays until the policy is done, and gives the commands that were seen to hold in turn."""
    policy.reset(commands)
    held, deadline = [], data.time + 10 * len(commands)
    while not policy.done and data.time < deadline:
        before = all_but_ctrl(model, data)
        policy.control(model, data)
        assert all_but_ctrl(model, data) == before
        mujoco.mj_step(model, data)
        for name in commands[len(held) :][:1]:
            joint, target, tolerance = COMMANDS[name]
            held += [name] if abs(data.joint(joint).qpos[0] - target) < tolerance else []
    assert policy.done
    return held


@pytest.fixture
def policy():
    return load_policy("pretrained-full")


def test_it_does_its_commands_by_writing_only_ctrl_and_then_holds_the_arm_still(policy):
    model, data = kitchen()
    assert run(policy, model, data, list(COMMANDS)) == list(COMMANDS)
    assert [turn.goal for turn in policy.history if turn.event == "asked"] == list(COMMANDS)
    assert "given up" not in {turn.event for turn in policy.history}
    gripper = [data.site(SCENE.gripper).xpos.copy()]
    for _ in range(3):
        for _ in range(round(1 / model.opt.timestep)):
            policy.control(model, data)
            mujoco.mj_step(model, data)
        gripper.append(data.site(SCENE.gripper).xpos.copy())
    assert policy.done
    assert np.linalg.norm(gripper[-1] - gripper[0]) < 0.01
    assert np.linalg.norm(gripper[-1] - gripper[-2]) < 0.001
    for joint, target, tolerance in list(COMMANDS.values())[1:]:
        assert data.joint(joint).qpos[0] == pytest.approx(target, abs=tolerance)
    assert run(policy, model, data, ["open_microwave"]) == ["open_microwave"]


def test_it_acts_as_a_policy_whose_scene_has_the_bodies_in_those_places(policy):
    model, data = kitchen()
    weights, seen = PolicyWeights.load("pretrained-full"), SCENE.reset_state.observation
    moved = weights.goal_set.in_scene(weights.scene.laid_out(layout_of(model)))
    there = Policy(dataclasses.replace(weights, goal_set=moved))

    def targets(one):
        one.reset(["open_microwave"])
        return SCENE.robot.targets(seen, one.act(seen))

    stock = targets(policy)
    policy.reset(["open_microwave"])
    policy.control(model, data)
    np.testing.assert_allclose(data.ctrl, targets(there), atol=1e-6)
    assert np.abs(data.ctrl - stock).max() > 0.005
    np.testing.assert_array_equal(targets(policy), stock)  # `act` is in its own scene again


@pytest.mark.parametrize("timestep", [0.002, 0.005])
def test_it_keeps_its_rate_by_the_clock_also_after_that_is_set_back(timestep):
    (model, data), times = kitchen(), []
    model.opt.timestep = timestep
    policy = Policy.from_controllers({"light_on": lambda _: times.append(data.time) or np.zeros(9)})

    def advance(seconds):
        for _ in range(round(seconds / timestep)):
            policy.control(model, data)
            policy.control(model, data)  # no time has passed, so this does nothing
            mujoco.mj_step(model, data)

    data.time = 100.0
    policy.reset(["light_on"])
    advance(0.2)
    data.time = 0.0
    advance(0.1)
    policy.reset(["light_on"])
    advance(0.1)
    assert times == pytest.approx([100, 100.08, 100.16, 0, 0.08, 0.1, 0.18])


@pytest.mark.filterwarnings("ignore:Attach")  # MuJoCo remarks on how the model is put together
def test_it_finds_the_scene_by_name_in_a_model_that_has_more(policy):
    model, data = kitchen(behind_a_pendulum)
    assert (model.body("bob").id, model.joint("swing").id, model.actuator("swing").id) == (1, 0, 0)
    data.actuator("swing").ctrl = 0.01
    commands = ["open_microwave", "light_on"]
    assert run(policy, model, data, commands) == commands
    assert data.actuator("swing").ctrl == 0.01
    assert run(policy, *kitchen(), ["light_on"]) == ["light_on"]  # and then in another model


@pytest.mark.parametrize(
    ("kind", "name"), [("joint", "slide_cabinet"), ("actuator", SCENE.robot.servos[3].name)]
)
def test_a_model_that_lacks_something_is_refused_by_its_name(policy, kind, name):
    def without(spec):
        spec.delete(getattr(spec, kind)(name))
        return spec

    model, data = kitchen(without)
    policy.reset(["light_on"])
    with pytest.raises(BrigadeError, match=f"lacks the scene's {kind} '{name}'"):
        policy.control(model, data)
    assert not data.ctrl.any()


def test_it_must_be_given_commands_first(policy):
    model, data = kitchen()
    with pytest.raises(BrigadeError, match=r"call reset\(goals\)"):
        policy.control(model, data)
