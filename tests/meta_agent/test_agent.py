import gymnasium as gym
import numpy as np
import pytest
import torch

from meta_agent.agent import MetaAgent
from meta_agent.control.policy import load_policy
from meta_agent.data.formats.tutorial import write_tutorial
from wrappers import GOALS, FrankaObservationWrapper, make_env

pytestmark = pytest.mark.filterwarnings("ignore:.*share an object")
NAMES = ["microwave", "top burner"]


@pytest.fixture(scope="module")
def env():
    kitchen = gym.make("FrankaKitchen-v1", tasks_to_complete=NAMES, max_episode_steps=500)
    return FrankaObservationWrapper(kitchen)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checkpoints").mkdir()
    return tmp_path / "checkpoints"


def test_the_tutorial_script_trains_saves_and_loads(env, tiny, capsys):
    meta = MetaAgent(env, goal_list=NAMES, replay_buffer_size=1000, max_episode_steps=60, **tiny)
    meta.initialize_memory(augment_rewards=True, augment_data=True, augment_noise_ratio=0.2)
    meta.load_memory()
    assert (
        "no file in checkpoints/, so demonstrations by the scripted teacher"
        in capsys.readouterr().out
    )
    shown = {goal: len(buffer) for goal, buffer in meta.mem_dict.items()}
    assert min(shown.values()) > 0
    assert vars(meta.mem_dict["microwave"].augmentation) == {
        "state_noise": 0.2,
        "action_noise": 0.2,
        "reward_scale": 100,
        "gaussian": False,
    }
    meta.initialize_agents(
        gamma=0.99, tau=0.005, alpha=0.1, target_update_interval=2, fc1_dim=24, fc2_dim=12, lr=1e-4
    )
    for _ in range(2):
        meta.train(episodes=3, batch_size=8, summary_writer_name="my run")
    assert meta.run_dir.name.endswith("_my_run")
    assert all(
        len(meta.mem_dict[goal]) > shown[goal] and meta.agent_dict[goal].updates for goal in NAMES
    )
    meta.save_models()
    assert "checkpoints/meta_agent" in capsys.readouterr().out.replace("\\", "/")

    again = MetaAgent(env, NAMES, max_episode_steps=5)
    assert again.test() == []
    for goal in NAMES:
        np.testing.assert_equal(again.agent_dict[goal].weights(), meta.agent_dict[goal].weights())
    assert again.agent_dict["microwave"].settings.hidden == (24, 12)


def test_goals_saved_one_at_a_time_are_all_kept(env, tiny):
    for goal in NAMES:
        meta = MetaAgent(env, [goal], **tiny | {"eval_episodes": 0})
        meta.train(episodes=1)  # with no other call first
        meta.save_models()
    assert set(load_policy("checkpoints/meta_agent").goals) == set(NAMES)


def test_an_untrained_controller_is_not_tested(env):
    meta = MetaAgent(env, NAMES)
    meta.initialize_agents(hidden_size=8, learning_rate=0.01)
    assert (
        meta.agent_dict["microwave"].settings.hidden,
        meta.agent_dict["microwave"].settings.lr,
    ) == ((8, 8), 0.01)
    with pytest.raises(RuntimeError, match="microwave, top burner was never trained"):
        meta.test()


@pytest.mark.parametrize(
    "name", ["controller_top_burner_memory.npz", "human_memory_top_burner.npz"]
)
def test_memory_comes_from_either_tutorial_file(env, folder, random_episode, name):
    goal = GOALS["top burner"]
    write_tutorial(folder / name, [random_episode(7, goal=goal.name)], goal.observed, goal.target)
    meta = MetaAgent(env, ["top burner"])
    meta.load_memory()
    assert len(meta.mem_dict["top burner"]) == 7


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("actor_microwave", ("fc1", "fc2", "mu")),
        ("policy_microwave", ("linear1", "linear2", "mean_linear")),
    ],
)
def test_a_tutorial_actor_gives_the_same_actions_here(env, folder, file, names):
    layers = [torch.nn.Linear(*sizes) for sizes in ((61, 32), (32, 32), (32, 9))]
    torch.save(
        torch.nn.ModuleDict(dict(zip(names, layers, strict=True))).state_dict(), folder / file
    )
    meta = MetaAgent(env, ["microwave"])
    meta.initialize_agents()
    meta.save_models()
    policy, observation = load_policy("checkpoints/meta_agent"), env.reset(seed=0)[1]["observation"]
    policy.reset(["microwave"])
    state = torch.tensor([*observation, observation[31], -0.75], dtype=torch.float32)
    expected = layers[2](layers[1](layers[0](state).relu()).relu()).tanh()
    np.testing.assert_allclose(policy.act(observation), expected.detach(), atol=1e-5)


def test_test_returns_the_goals_reached_which_add_up_as_their_number(env):
    meta, total = MetaAgent(env, tasks=NAMES, init_from="pretrained"), 0
    starts = []
    for _ in range(2):
        total += (reached := meta.test())
        starts.append(env.unwrapped.np_random_seed)
        assert reached == NAMES and isinstance(reached, list)
    assert (total, starts) == (4, [10_000, 10_001])
    assert (np.float64(1) + reached, reached + 1, sum([reached, reached])) == (3, 3, 4)
    assert [*reached, "x"] == reached + ["x"] and ["x"] + reached == ["x", *reached]  # noqa: RUF005


@pytest.mark.parametrize("own_env", [True, False])
@pytest.mark.parametrize(("steps", "expected"), [(45, ["microwave", "kettle"]), (20, ["kettle"])])
def test_each_goal_has_its_own_steps_in_a_test(own_env, steps, expected):
    goals = ["microwave", "kettle"]
    env = make_env("kettle", max_steps=steps) if own_env else None
    assert MetaAgent(env, goals, max_episode_steps=steps, init_from="pretrained").test() == expected


def test_tutorial_weights_are_found_in_tmp_and_their_absence_says_where(env, folder):
    with pytest.raises(
        RuntimeError, match=r"actor_<goal> or policy_<goal> in checkpoints/ or tmp/"
    ):
        MetaAgent(env, ["microwave"]).test()
    layers = {"fc1": (61, 4), "fc2": (4, 4), "mu": (4, 9)}
    folder.with_name("tmp").mkdir()
    network = torch.nn.ModuleDict({name: torch.nn.Linear(*size) for name, size in layers.items()})
    torch.save(network.state_dict(), "tmp/actor_microwave")
    meta = MetaAgent(env, ["microwave"])
    meta.initialize_agents()
    assert meta.agent_dict["microwave"].settings.hidden == (4, 4)
