import numpy as np
import pytest
import torch
from torch import nn

from checkpoints.run import Run
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.training.checkpointing import restore_state
from wrappers import GOALS, make_env

CRITICS = {
    "linear1 linear2 output1 linear4 linear5 output2": ("linear3", "linear6"),
    "linear1 linear2 output1 linear3 linear4 output2": (),
    "fc1 fc2 q fc3 fc4 q2": (),
}


def save(path, names, inputs, outputs, unused=()):
    """Writes networks of three layers as the tutorials do, and returns them as functions."""
    sizes = [(inputs, 16), (16, 16), (16, outputs)] * 2
    layers = {name: nn.Linear(*size) for name, size in zip(names.split(), sizes, strict=False)}
    torch.save(
        nn.ModuleDict(layers | {name: nn.Linear(16, 16) for name in unused}).state_dict(), path
    )
    threes = np.array(list(layers.values())).reshape(-1, 3)
    return [
        nn.Sequential(a, nn.ReLU(), b, nn.ReLU(), c).requires_grad_(False) for a, b, c in threes
    ]


@pytest.mark.parametrize("preset", ["default", "classic"])
def test_an_imported_actor_gives_its_originals_actions(tmp_path, brigade, preset):
    (actor,) = save(tmp_path / "actor_top_burner", "fc1 fc2 mu", 63, 9)
    status, output, _ = brigade(
        "import", tmp_path, "--run-dir", tmp_path / "run", "--preset", preset
    )
    assert (status, "gravity -1" in output) == (0, True)
    policy, env = (
        load_policy(tmp_path / "run"),
        make_env("top burner", observation="raw", physics="fast"),
    )
    policy.reset(["top burner"])
    state, info = env.reset(seed=0)
    for _ in range(10):
        action = policy.act(info["observation"])
        np.testing.assert_allclose(action, actor(torch.tensor(state)).tanh(), atol=1e-4)
        state, *_, info = env.step(action)


@pytest.mark.parametrize(("names", "unused"), CRITICS.items())
def test_the_classic_preset_keeps_critics_of_every_layout(tmp_path, brigade, names, unused):
    save(tmp_path / "policy_microwave", "linear1 linear2 mean_linear", 61, 9)
    originals = [
        save(tmp_path / f"{kind}_microwave", names, 70, 1, unused)
        for kind in ("critic", "critic_target")
    ]
    assert brigade("import", tmp_path, "--run-dir", tmp_path / "run", "--preset", "classic")[0] == 0
    run, inputs = Run(tmp_path / "run"), torch.linspace(-1, 1, 70)
    agent = restore_state(configure(run.settings()), GOALS, run.latest.load()).controllers[
        "microwave"
    ]
    for ours, twins in zip((agent.critic, agent.target_critic), originals, strict=True):
        expected = torch.cat([twin(inputs) for twin in twins])
        np.testing.assert_allclose(ours(inputs[:61], inputs[61:]).detach(), expected, atol=1e-6)


def test_an_imported_run_is_tested_at_both_gravities_and_trains_on(
    tmp_path, brigade, tiny_flags, latest
):
    save(tmp_path / "actor_microwave", "fc1 fc2 mu", 61, 9)
    run = tmp_path / "run"
    brigade("import", tmp_path, "--run-dir", run)
    output = brigade("test", run, "--episodes", 1)[1]
    assert "stock kitchen" in output and "modified kitchen (gravity -1)" in output
    assert brigade("train", "--resume", "--run-dir", run, *tiny_flags, "--steps", 50)[0] == 0
    assert latest(run).facts["goals"]["microwave"]["updates"] > 0


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "has no actor_<goal>"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: torch.save(nn.Linear(2, 2), path), "not a tutorial actor"),
        (lambda path: save(path, "fc1 fc2 mu", 73, 9), "fc1 has shape (16, 73)"),
    ],
)
def test_wrong_checkpoints_exit_2_and_make_no_run(tmp_path, brigade, write, cause):
    write(tmp_path / "actor_microwave")
    status, _, error = brigade("import", tmp_path, "--run-dir", tmp_path / "run")
    assert (status, cause in error, (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("target", "news"), [("critc_target", "and critc_target_"), (None, "own target")]
)
def test_files_are_found_in_tmp_and_a_missing_target_critic_is_mentioned(
    here, brigade, target, news
):
    (here / "tmp").mkdir()
    save("tmp/actor_microwave", "fc1 fc2 mu", 61, 9)
    for kind in filter(None, ("critic", target)):
        save(f"tmp/{kind}_microwave", "fc1 fc2 q fc3 fc4 q2", 70, 1)
    status, out, _ = brigade("import", ".", "--preset", "classic", "--run-dir", "run")
    assert status == 0 and news in out
    settings = Run("run").settings()
    assert (settings["augmentation"], settings["reset_between_goals"]) == ("gaussian", True)
