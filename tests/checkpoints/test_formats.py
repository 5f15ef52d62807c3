"""Runs written by earlier releases open whole. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent import load_policy
from meta_agent.training.journal import Journal

FIXTURES = Path(__file__).parents[1] / "fixtures"


def experience(folder):
    run, journal = Run(folder), Journal()
    journal.chunks = run.latest.load().facts["journal"]
    return sum(len(episode) for chunk in journal.episodes(run.latest) for episode in chunk)


@pytest.mark.parametrize("name", ["run-format-1"])
def test_a_stored_run_acts_as_it_did_and_resumes(name, tmp_path, brigade, latest):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    for checkpoint in ("best", "latest"):
        policy = load_policy(run, checkpoint=checkpoint)
        policy.reset(["kettle"])
        action = policy.act(np.array(expected["observation"]))
        np.testing.assert_allclose(action, expected[checkpoint], atol=1e-5)
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 30, "--no-lessons")[0] == 0
    assert latest(run).facts["totals"]["steps"] == expected["steps"] + 30
    assert experience(run) == expected["experience"] + 30
