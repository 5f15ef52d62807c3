"""Edits to the losses and the networks, made in a copy of the package as a user would make them."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sac
from meta_agent.control.policy import load_policy
from sac import edits

TRAIN = """
import numpy as np, torch
from meta_agent import MetaAgent, load_policy
from wrappers import GOALS
from wrappers.goals.features import Features

meta = MetaAgent(None, ["kettle"], **{settings})
meta.train(episodes=1)
meta.save_models()
policy, agent = load_policy("checkpoints/meta_agent"), meta.agent_dict["kettle"]
policy.reset(["kettle"])
features = Features(GOALS.scene)
mean, _ = agent.average_actor(torch.tensor(features(features.centre, GOALS["kettle"])))
print("gap", np.abs(policy.act(features.centre) - mean.tanh().numpy()).max())
"""


@pytest.fixture
def train_with(here, tiny):
    def train(file, old, new):
        path = shutil.copytree(Path(sac.__file__).parent, here / "edited/sac") / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        done = subprocess.run(
            [sys.executable, "-c", TRAIN.format(settings=tiny | {"eval_episodes": 0})],
            env=os.environ | {"PYTHONPATH": str(here / "edited")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert "using the reference" in done.stdout
        assert float(done.stdout.split("gap")[1]) < 1e-6, (
            "the policy runs the actor that was trained"
        )
        return done.stdout

    return train


def test_the_digests_are_those_of_the_files():
    """If you changed sac/kernels.py and control/actors.py to match, update the digests."""
    assert (edits.GRADIENTS_NOW, edits.actor_digest()) == (
        edits.GRADIENTS_AS_COPIED,
        edits.ACTOR_AS_COPIED,
    )


def test_a_clamp_that_no_random_batch_would_show_takes_effect(train_with):
    line = "        losses = (self.critic("
    out = train_with(
        "losses.py", line, f"        print('clamped'); targets.clamp_(-99, 99)\n{line}"
    )
    assert out.count("clamped") >= 3
    assert load_policy("checkpoints/meta_agent").goals == ("kettle",)


def test_another_activation_is_what_is_tested_and_is_never_run_as_a_relu(train_with, brigade):
    train_with("networks.py", "nn.ReLU()", "nn.Tanh()")
    for command, cause in (("test", "put that edit back"), ("export", "edited actor")):
        status, _, error = brigade(command, "checkpoints/meta_agent")
        assert (status, cause in error) == (2, True)


@pytest.mark.parametrize("file", ["losses.py", "networks.py"])
@pytest.mark.parametrize(
    ("edit", "counts"),
    [
        (lambda text: text.replace("\ndef ", "\n# A note.\ndef ") + "# Another.\n", False),
        (lambda text: re.sub(r'"""(?=[A-Z])', '"""Mine. ', text), False),
        (lambda text: re.sub(r'(?sm)^ *""".*?"""\n', "", text), False),
        (lambda text: text.replace(" = ", "  =  ").replace("\n", "\r\n"), False),
        (lambda text: text.replace(" * ", " * 2 * ", 1), True),
        (lambda text: text + "SCALE = 2\n", True),
    ],
    ids=["comments", "docstrings", "no docstrings", "formatting", "a factor", "a line"],
)
def test_only_code_counts_as_an_edit(tmp_path, file, edit, counts):
    for name in ("edits.py", "losses.py", "networks.py"):
        shutil.copy(Path(sac.__file__).with_name(name), tmp_path)
    text = (tmp_path / file).read_text("utf-8")
    assert edit(text) != text
    (tmp_path / file).write_bytes(edit(text).encode())
    assert runpy.run_path(str(tmp_path / "edits.py"))["gradients_edited"]() == counts
