"""Every command and interface that names goals, in a user's scene that is unlike the kitchen."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent import MetaAgent, Policy, evaluate, load_policy
from meta_agent.cli import main
from meta_agent.data.recordings import read_recordings
from meta_agent.envs.teaching import demonstrations
from meta_agent.evaluation.commands import CommandTest
from meta_agent.export.example import Chain, is_done
from meta_agent.teacher.arm import Arm
from meta_agent.teacher.survey import find_grasps
from wrappers import make_env
from wrappers.goals.starts import at_rest, moved
from wrappers.scene.geometry import Pose
from wrappers.scene_files import read_scene_file
from wrappers.simulators import MujocoSimulator

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = FIXTURES / "run-format-4"
"""A tiny run in the bench, whose arm has torque motors."""
UNTAUGHT = ["--no-teacher", "--hidden", 8, "--batch-size", 8, "--test-episodes", 1]
UNTAUGHT += ["--goals", "pull_out", "--workers", 1]
SECOND_DRAWER = """<body pos="0.3 -0.3 0.02"><joint name="Drawer" type="slide" axis="0 1 0"
    range="0 0.1" damping="5"/><geom size="0.01"/></body>"""


@pytest.fixture
def given_grasp(bench):
    """The bench with a grasp for `pull_out`, so that no test waits for a search."""
    grasp = "grasp = { pitch = -1.57, short = 0, width = 0.007, lead = 0.04, stand_off = 0.06 }"
    return lambda *edits, **variant: bench(
        ("0.08, within", f"0.08, {grasp}, within"), *edits, **variant
    )


def test_a_goal_is_learned_and_plays_in_a_users_own_loop_once_the_files_are_gone(bench, here):
    path = bench(variant="motors")
    flags = ["--goals", "pull_out", "--steps", "0", "--demonstrations", "40", "--workers", "1"]
    flags += ["--eval-episodes", "0", "--test-episodes", "0", "--run-dir", "run"]
    assert main(["train", "--scene", str(path), *flags]) == 0
    model, home = (
        mujoco.MjModel.from_xml_path(str(path.with_name("bench.xml"))),
        tomllib.loads(path.read_text())["robot"]["home"],
    )
    shutil.rmtree(path.parent)
    policy, data = load_policy("run"), mujoco.MjData(model)
    model.body("chest").pos[:2] += 0.015, -0.008
    data.qpos[8:14] = home
    policy.reset(["pull_out"])
    while not policy.done and data.time < 15:
        policy.control(model, data)
        mujoco.mj_step(model, data)
    assert policy.done and data.joint("drawer").qpos[0] == pytest.approx(0.08, abs=0.01)
    assert evaluate(policy, ["pull_out"], episodes=10).held >= 0.8
    assert main(["export", "run", "--out", "out"]) == 0
    played = subprocess.run([sys.executable, "out/example.py"], capture_output=True, text=True)
    assert played.returncode == 0, played.stdout + played.stderr


@pytest.mark.parametrize("variant", ["jaw", "five joints"])
def test_the_teacher_sets_a_body_down_on_another(bench, variant):
    goals = read_scene_file(bench(("block_aside", "# block_aside"), variant=variant))
    usual, *_ = find_grasps(goals, ["block_on_tray"], {}, workers=1)["block_on_tray"]
    assert usual.finding.success > 0.9 and not usual.enabling


def test_a_body_that_the_robot_still_holds_is_not_done(bench):
    goals = read_scene_file(bench())
    scene, goal = goals.scene, goals["block_aside"]
    test, qpos = CommandTest(goals, "given"), scene.reset_pose.copy()
    goal.part.put(qpos, goal.place)
    expected = at_rest(scene) | {"block": goal}
    assert test.is_done([goal], expected, scene.observe(qpos))
    arm = Arm(scene)
    on_top = Pose(np.add(goal.place, [0, 0, 0.025]), arm.gripper(arm.posture).rotation)
    qpos[scene.robot.arm.qpos] = arm.solve(on_top)
    assert goal.is_done(scene.observe(qpos))
    assert not test.is_done([goal], expected, scene.observe(qpos))


def test_a_run_keeps_its_scene_and_may_gain_its_goals(bench, brigade, here):
    flags = *UNTAUGHT, "--steps", 5, "--eval-episodes", 0, "--run-dir", "run"
    low = ('integrator="implicitfast"', 'integrator="implicitfast" gravity="0 0 -5"')
    assert brigade("train", "--scene", bench(low), *flags)[0] == 0
    assert Run("run").settings()["gravity"] == -5
    status, out, _ = brigade("test", "run", "--episodes", 1, "--max-steps", 2, "--json")
    assert status == 0 and "gravity" not in json.loads(out)["kitchen"]
    again = "train", "--resume", "--run-dir", "run", "--steps", 1, "--scene"
    for edit, what in ((('density="400', 'density="500'), "model"), (("0.1 }", "0.2 }"), "[vary]")):
        status, _, err = brigade(*again, bench(low, edit))
        assert status == 2 and f"its {what} is not the one that the run was trained with" in err
    status, _, err = brigade(*again, bench(low, ("to = 0.08", "to = 0.07")))
    assert status == 2 and "a name keeps its meaning" in err
    assert brigade(*again, bench(low, ("push_in", "shut")), "--goals", "pull_out", "shut")[0] == 0
    assert load_policy("run", checkpoint="latest").goals == ("pull_out", "shut")
    anew = "--no-teacher", "--steps", 1, "--eval-episodes", 0, "--test-episodes", 0, "--workers", 1
    assert brigade("train", "--init-from", "run", *anew, "--run-dir", "next")[0] == 0
    assert Run("next").settings()["goals"] == list(load_policy("run").goals)
    status, _, err = brigade("train", "--goals", "microwave", "--init-from", "pretrained", "run")
    assert status == 2 and "two scenes can't be mixed" in err


def test_a_goals_name_belongs_to_its_scene(bench):
    env = make_env("microwave", scene=bench(("pull_out", "microwave")))
    assert env.goal_set["microwave"].part.name == "drawer" and "kettle" not in env.goal_set


def test_goals_check_takes_a_scene_file_and_films_it(given_grasp, brigade, here, opengl):
    path = given_grasp(("\npush_in", "\n# push_in"), ("\nblock_", "\n# block_"))
    status, out, _ = brigade("goals", "check", path, "--video", "teacher.gif")
    assert status == 0 and f"brigade train --scene {path}" in out
    assert Path("teacher.gif").stat().st_size > 10_000


@pytest.mark.parametrize("variant", ["sliding", "tendon", "jaw"])
def test_a_first_scene_file_is_written_for_a_model(bench, brigade, here, variant):
    model = bench(variant=variant).with_name("bench.xml")
    assert brigade("scene", model, "--out", "new/first.toml")[0] == 0
    goals = read_scene_file("new/first.toml")
    assert goals.scene.gripper == "pinch" and list(goals) == ["open_drawer", "close_drawer"]
    assert [goal.target for goal in goals.values()] == [(0.085,), (0.0,)]
    gripper = MujocoSimulator(goals.scene).data.site("pinch")
    assert gripper.xmat[8] < -0.9 and gripper.xpos[2] > 0.1  # it points down, from above
    status, _, err = brigade("scene", model, "--out", "new/first.toml")
    assert status == 2 and "exists already" in err
    text = Path("new/first.toml").read_text()
    Path("new/first.toml").write_text(
        text.replace("\n# block", "\nblock").replace("# chest", "chest")
    )
    assert len(read_scene_file("new/first.toml")) == 4


@pytest.mark.parametrize(
    ("edit", "goals"),
    [
        (('<joint name="drawer" ', "<joint "), ["block_back", "block_aside"]),
        (('<body name="block" ', "<body "), ["open_drawer", "close_drawer"]),
        (
            ("<light", f"{SECOND_DRAWER}<light"),
            ["open_drawer_1", "close_drawer_1", "open_drawer_2", "close_drawer_2"],
        ),
    ],
)
def test_a_first_scene_file_is_accepted_whatever_the_names(bench, brigade, here, edit, goals):
    assert brigade("scene", bench(edit).with_name("bench.xml"))[0] == 0
    assert list(read_scene_file("scene.toml")) == goals


def test_the_example_is_a_plain_model_with_a_scene_file(brigade, here):
    assert brigade("scene", "--example", "table")[0] == 0
    goals = read_scene_file("table/scene.toml")
    assert len(goals) == 6 and len(goals.scene.robot.arm.names) == 7
    assert brigade("scene", "--example", "table")[0] == 2


@pytest.mark.parametrize("form", ["npz", "minari"])
def test_a_dataset_holds_the_layouts_replays_and_teaches(given_grasp, brigade, here, form):
    path, out = given_grasp(), "demos.npz" if form == "npz" else "demos-v0"
    flags = "--scene", path, "--goals", "pull_out", "--workers", 1
    assert (
        brigade("demos", "generate", *flags, "--episodes", 5, "--format", form, "--out", out)[0]
        == 0
    )
    goals = read_scene_file(path)
    episodes = read_recordings([out], goals)[0].episodes
    assert len({episode.observations[0, -1] for episode in episodes}) == 5
    if form == "npz":
        env, state = make_env("pull_out", scene=path), np.load(out)["simulator_state"][0]
        env.reset(options={"state": state})
        seen = [env.step(action)[4]["observation"] for action in episodes[0].actions]
        np.testing.assert_array_equal(np.float32(seen), episodes[0].observations[1:])
    status, text, _ = brigade("demos", "inspect", out, "--scene", path, "--json")
    assert status == 0 and json.loads(text)["goals"]["pull_out"]["replays"]
    status, _, err = brigade("demos", "inspect", out)
    assert status == 2 and "another scene" in err
    offline = "--offline", "--demos", out, "--epochs", 1, "--epoch-updates", 2, "--hidden", 8
    assert brigade("train", *flags, *offline, "--test-episodes", 0, "--eval-episodes", 0)[0] == 0


def test_a_lerobot_dataset_names_the_scenes_own_numbers(given_grasp, brigade, here, opengl):
    flags = "--goals", "pull_out", "--episodes", 1, "--cameras", "arm/top", "--size", 32
    scene = given_grasp(('"top"', '"arm/top"'), variant="tendon")
    assert brigade("demos", "generate", "--scene", scene, *flags, "--format", "lerobot")[0] == 0
    info = json.loads(Path("demos/meta/info.json").read_text())
    assert info["features"]["action"]["names"][-1] == "split" and info["robot_type"] == "bench"
    assert info["features"]["simulator.state"]["names"][-1] == "layout/chest.turn"
    assert "observation.images.arm_top" in info["features"]
    assert "kitchen" not in Path("demos/README.md").read_text().lower()


def test_the_studies_take_a_scene(bench, brigade, here):
    flags = "--scene", bench(), *UNTAUGHT
    sweep = "sweep", *flags, "--steps", 1, "--seeds", 1, "--eval-episodes", 0, "--run-dir", "sweep"
    assert brigade(*sweep)[0] == 0 and "of which 1 are finished" in brigade(*sweep)[2]
    assert (
        load_policy(next(Path("sweep/trials").iterdir()), checkpoint="latest").scene.name == "bench"
    )
    stages = "continual", *flags, "--steps-per-goal", 1, "--eval-episodes", 1, "--run-dir", "stages"
    assert brigade(*stages)[0] == 0 and "pull_out is finished" in brigade(*stages)[2]
    assert brigade("report", "stages", "--episodes", 1, "--out", "report")[0] == 0


def test_the_environments_take_a_scene(given_grasp):
    env = gym.make("meta_agent.envs:Brigade/Goal-v0", goal="pull_out", scene=given_grasp())
    assert demonstrations(env, 1)[-1].reward == 1 and env.action_space.shape == (8,)
    first = make_env("pull_out", scene=given_grasp())
    second = gym.make(gym.envs.registration.EnvSpec.from_json(first.spec.to_json()))
    np.testing.assert_array_equal(first.reset(seed=1)[0], second.reset(seed=1)[0])
    assert first.reset(seed=1)[1]["observation"][-1] != first.reset(seed=2)[1]["observation"][-1]


@pytest.mark.parametrize("own_env", [False, True])
def test_a_meta_agent_takes_a_scene(given_grasp, here, tiny, own_env):
    path = given_grasp()
    where = {"env": make_env("pull_out", scene=path)} if own_env else {"scene": path}
    meta = MetaAgent(goal_list=["pull_out"], max_episode_steps=20, **where, **tiny)
    meta.train(episodes=2)
    meta.save_models()
    assert meta.test() == [] and load_policy(meta.run_dir).goal_set["pull_out"].handle


def test_anyones_controllers_are_tested_in_a_scene(bench):
    policy = Policy.from_controllers({"pull_out": lambda _: np.zeros(8)}, scene=bench())
    result = evaluate(policy, ["pull_out"], episodes=1, max_steps=3)
    assert result.held == 0 and result.kitchen.startswith("modified bench")


def test_a_body_with_no_goals_is_in_place_wherever_it_starts(bench):
    far = '<body name="nut" pos="-0.5 0 0.01"><freejoint/><geom size="0.01"/></body>'
    path = bench(("<light", f"{far}<light"), ("[vary]", "[vary]\nnut = { shift = [0.3, 0.3, 0] }"))
    policy = Policy.from_controllers({"pull_out": lambda _: np.zeros(8)}, scene=path)
    test, simulator = CommandTest(policy.goal_set, "given"), MujocoSimulator(policy.scene)
    results = [test.play(simulator, policy, [policy.goal_set["pull_out"]], n, 2) for n in range(5)]
    assert {result.cause for result in results} == {"not reached"}


def test_an_export_acts_as_its_policy_in_any_layout(brigade, here):
    assert brigade("export", STORED, "--out", "out")[0] == 0
    policy, rng = load_policy(STORED), np.random.default_rng(0)
    scene, goal = policy.scene, policy.goal_set["block_on_tray"]
    for start in 10 * ["pull_out", "block_on_tray"]:
        arrangement = {"drawer": policy.goal_set["pull_out"]}
        arrangement |= {"block": goal} if start == goal.name else {}
        observation = moved(scene, scene.reset_state, arrangement, rng, arm=0.4).observation
        chain, inputs = Chain(here / "out", list(policy.goals)), np.float32([observation])
        for name, controller in chain.controllers.items():
            (action,), *_ = controller.run(None, {"observation": inputs})
            np.testing.assert_allclose(action, policy.controllers[name](observation), atol=1e-4)
        chain.act(observation)
        assert is_done(chain.known[goal.name], observation) == (start == goal.name)
