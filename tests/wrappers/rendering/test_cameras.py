import copy
import functools
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

from brigade_errors import InputError, WrapperError
from meta_agent.agent import MetaAgent
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS, FlattenCameras, make_env
from wrappers.kitchen import kitchen_scene
from wrappers.rendering import opengl as opengl_module
from wrappers.rendering import renderer as rendering

SCENE = kitchen_scene()
MAKERS = {
    "make_env": lambda **options: make_env("microwave", **options),
    "Goal": lambda **options: gym.make("meta_agent.envs:Brigade/Goal-v0", goal="kettle", **options),
    "Chain": lambda **options: gym.make("meta_agent.envs:Brigade/Chain-v0", goals="all", **options),
}


@pytest.fixture
def renderer(opengl):
    return shared_renderer()


@functools.cache
def shared_renderer():
    return rendering.Renderer(SCENE, 128, 128)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_environment_shows_its_cameras_and_the_robots_own_numbers(opengl, make):
    env = make(cameras=["wrist", "side"], size=(48, 32), physics="fast", render_mode="rgb_array")
    first, _ = env.reset(seed=0)
    shown, *_, info = env.step(np.ones(9))
    assert shown in env.observation_space and set(shown) == {"pixels", "agent_pos"}
    assert {name: one.shape for name, one in shown["pixels"].items()} == {
        "wrist": (32, 48, 3),
        "side": (32, 48, 3),
    }
    np.testing.assert_array_equal(shown["agent_pos"], np.float32(info["observation"][:18]))
    np.testing.assert_array_equal(env.render(), shown["pixels"]["wrist"])
    assert all((first["pixels"][name] != one).any() for name, one in shown["pixels"].items())
    env.close()


@pytest.mark.filterwarnings("ignore:.*(unwrapped|alternative render modes)")
def test_make_env_with_cameras_passes_the_checker_and_can_be_copied_and_rebuilt(opengl):
    env = make_env("kettle", cameras="front", size=32, physics="fast", render_mode="rgb_array")
    check_env(env, skip_render_check=True)
    for other in (copy.deepcopy(env), gym.make(env.spec)):
        np.testing.assert_equal(other.reset(seed=1)[0], env.reset(seed=1)[0])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems spawn by default")
def test_a_fork_after_drawing_is_told_to_spawn_rather_than_hang(opengl):
    code = (
        "import gymnasium as gym, numpy as np; from wrappers import make_env;"
        "cameras = np.array(['front', 'wrist']);"
        "make = lambda: make_env('kettle', cameras=cameras, size=16, physics='fast');"
        "make().reset(); gym.vector.AsyncVectorEnv([make], context='fork').reset()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=90)
    assert 'context="spawn"' in done.stderr


def test_make_env_renders_without_cameras(opengl):
    env = make_env("microwave", render_mode="rgb_array")
    features, _ = env.reset(seed=0)
    assert (features.shape, env.render().shape) == ((95,), (360, 480, 3))
    assert (env.render_mode, env.metadata["render_fps"]) == ("rgb_array", 12.5)


def test_fewer_triangles_show_nearly_the_same_picture(renderer, monkeypatch):
    seen, quick = SCENE.observe(SCENE.reset_pose), renderer
    monkeypatch.setattr(rendering, "simplify", lambda model, side: None)
    whole = rendering.Renderer(SCENE, 128, 128)
    assert quick._model.mesh_facenum.sum() < whole._model.mesh_facenum.sum() / 8
    for camera in SCENE.cameras:
        difference = quick.render(seen, camera).astype(int) - whole.render(seen, camera)
        assert (np.abs(difference) > 60).mean() < 0.05


def test_a_renderer_that_is_dropped_unclosed_leaves_the_others_alone(renderer):
    seen = SCENE.observe(SCENE.reset_pose)
    dropped, kept = rendering.Renderer(SCENE, 32, 32), renderer
    before = kept.render(seen)
    del dropped
    np.testing.assert_array_equal(kept.render(seen), before)
    rendering.Renderer(SCENE, 32, 32).close()
    np.testing.assert_array_equal(kept.render(seen), before)


@pytest.mark.parametrize("camera", ["front", "side"])
def test_a_view_of_the_scene_shows_every_stock_goal(renderer, camera):
    before = renderer.render(SCENE.observe(SCENE.reset_pose), camera)
    for goal in GOALS.values():
        goal.part.put(qpos := SCENE.reset_pose.copy(), goal.place)
        assert (renderer.render(SCENE.observe(qpos), camera) != before).any(axis=2).sum() > 5


def test_evaluate_shows_a_policy_only_what_its_cameras_see(opengl):
    class Still:
        def reset(self, goals, order):
            self.shown = []

        def act(self, observation):
            self.shown.append(observation)
            return np.zeros(9)

    policy, look = Still(), {"cameras": ["front"], "size": 32}
    assert evaluate(policy, ["kettle"], episodes=1, max_steps=2, **look).held == 0
    np.testing.assert_equal(policy.shown[0], make_env("kettle", **look).reset(seed=10_000)[0])


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cameras": ["top"]}, "unknown camera 'top'; the cameras are front, side, wrist"),
        ({"cameras": 2}, "unknown camera 2"),
        ({"size": 0}, "size must be from 16 to 4096"),
        ({"size": (32, 32, 32)}, "a width and a height"),
    ],
)
def test_a_wrong_camera_or_size_is_named(make, options, cause):
    with pytest.raises(InputError, match=cause):
        make(physics="fast", **options)


def test_what_reads_state_refuses_cameras(tiny):
    with pytest.raises(InputError, match="without cameras"):
        evaluate(load_policy(), ["kettle"], cameras=["front"])
    with pytest.raises(WrapperError, match="without cameras"):
        MetaAgent(make_env("kettle", cameras=["front"]), ["kettle"], **tiny).train(1)


@pytest.mark.parametrize(
    ("physics", "state", "cause"),
    [
        ("fast", np.zeros(58), "59 finite numbers"),
        ("stock", np.zeros(30), "59 finite numbers"),
        ("stock", "text", "59 finite numbers"),
    ],
)
def test_a_state_that_cannot_be_replayed_is_refused(physics, state, cause):
    with pytest.raises(InputError, match=cause):
        make_env("kettle", physics=physics).reset(options={"state": state})


def test_training_and_generating_without_cameras_load_no_opengl(tiny_flags, tmp_path):
    code = (
        "import sys; from wrappers.rendering import opengl as gl; gl._works = gl._on_thread = None;"
        "from meta_agent.cli import main;"
        "sys.exit(main() or main('demos generate --goals kettle --episodes 1 --workers 1'.split()))"
    )
    command = [sys.executable, "-c", code, "train", "--goals", "kettle", "--steps", "5"]
    done = subprocess.run([*command, *tiny_flags], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


BESIDE_OTHERS = """
import gc, threading
from concurrent.futures import ThreadPoolExecutor
import gymnasium as gym, numpy as np
from wrappers import make_env

def look(env):
    return env.reset(seed=0)[0]["pixels"]["front"]

theirs = gym.make("FrankaKitchen-v1", render_mode="rgb_array", width=32, height=32).unwrapped
theirs.reset(seed=0)
stock = theirs.render().copy()
envs = [make_env("kettle", physics="fast", cameras="front", size=32) for _ in range(3)]
first = look(envs[0])
assert first.std() > 10 and np.array_equal(theirs.render(), stock)
with ThreadPoolExecutor(3) as threads:
    assert all(np.array_equal(one, first) for one in threads.map(look, envs))
    threads.submit(envs.pop().close).result()
    envs.pop()
    threads.submit(gc.collect).result()
assert np.array_equal(theirs.render(), stock)
theirs.close()
assert np.array_equal(look(envs[0]), first)
"""


@pytest.mark.parametrize("backend", ["osmesa", "egl"])
def test_drawing_leaves_other_renderers_alone_and_works_from_any_thread(backend):
    if not opengl_module._works(backend):
        pytest.skip(f"no {backend}")
    variables = os.environ | {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": backend}
    command = [sys.executable, "-c", BESIDE_OTHERS]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr


def test_stable_baselines3_learns_from_flattened_cameras(opengl):
    env = FlattenCameras(make_env("kettle", physics="fast", cameras=["front", "wrist"], size=40))
    assert set(env.reset(seed=0)[0]) == {"pixels_front", "pixels_wrist", "agent_pos"}
    model = PPO("MultiInputPolicy", env, n_steps=4, batch_size=4, n_epochs=1).learn(4)
    assert "NatureCNN" in repr(model.policy.features_extractor.extractors["pixels_wrist"])
    with pytest.raises(WrapperError, match="made with cameras"):
        FlattenCameras(make_env("kettle", physics="fast"))
