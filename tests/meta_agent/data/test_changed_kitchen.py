"""What is made from a run that was trained in a kitchen with a moved microwave."""

import csv
import threading
import time
from pathlib import Path

import minari
import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent.config.values import resolve
from meta_agent.training.launch import train_run
from meta_agent.viewing.report.groups import RunRecord, group_runs
from meta_agent.viewing.video import Camera
from wrappers import GOALS
from wrappers.kitchen.stock import StockSimulator
from wrappers.rendering.renderer import Renderer

pytestmark = pytest.mark.usefixtures("here")
LABEL = "modified kitchen (microwave moved)"


def moved_by(metres):
    layout = GOALS.scene.layout.copy()
    layout[GOALS.scene.model.lean().body("microwave").id, 1] += metres
    return GOALS.scene.laid_out(layout)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs that differ only by their kitchens and their seeds, by name."""
    folder = tmp_path_factory.mktemp("kitchens")
    settings = {"goals": ["microwave"], "init_from": ["pretrained"], "teacher": False}
    settings |= {"steps": 0, "eval_episodes": 0, "test_episodes": 0, "workers": 1}
    shifts = {"moved": 0.03, "alike": 0.03, "further": 0.04, "stock": 0.0}
    for seed, (name, metres) in enumerate(shifts.items()):
        config, goal_set = resolve(settings | {"seed": seed}), GOALS.in_scene(moved_by(metres))
        train_run(config, goal_set, Run(folder / name), threading.Event(), time.monotonic())
    return {name: folder / name for name in shifts}


def test_its_dataset_is_from_that_kitchen_and_has_no_spec_of_the_stock_one(opengl, brigade, runs):
    flags = (
        "--episodes",
        1,
        "--workers",
        1,
        "--cameras",
        "front",
        "--size",
        64,
        "--format",
        "minari",
    )
    assert brigade("demos", "generate", "--policy", runs["moved"], *flags)[0] == 0
    dataset = minari.MinariDataset("demos/data")
    assert dataset.env_spec is None and LABEL in Path("demos/README.md").read_text()
    episode, (about,) = dataset[0], dataset.storage.get_episode_metadata([0])
    seen, picture = episode.observations["observation"], episode.observations["pixels"]["front"][0]
    for scene, is_own in ((moved_by(0.03), True), (GOALS.scene, False)):
        simulator = StockSimulator(scene)
        simulator.reset(about["seed"], about["options"])
        replayed = np.float32([simulator.step(action)[0] for action in episode.actions])
        assert np.array_equal(replayed, seen[1:]) == is_own
        drawn = Renderer(scene, 64, 64).render(seen[0]).astype(int)
        assert (np.abs(drawn - picture).mean() < 0.1) == is_own


def test_its_video_shows_that_kitchen_and_says_so(opengl, brigade, runs, monkeypatch):
    def frame(camera, observation, lines):
        shown.append((observation, lines, usual(camera, observation, lines)))
        return shown[-1][-1]

    shown, usual = [], Camera.frame
    monkeypatch.setattr(Camera, "frame", frame)
    flags = "--episodes", 1, "--max-steps", 1, "--size", 128, "--video", "robot.gif"
    status, out, _ = brigade("test", runs["moved"], *flags)
    observation, lines, picture = shown[0]
    assert status == 0 and "microwave moved" in out and "microwave moved" in lines[0]
    for scene, is_own in ((moved_by(0.03), True), (GOALS.scene, False)):
        with Camera(scene, (128, 128), smooth=True) as camera:
            assert np.array_equal(usual(camera, observation, lines), picture) == is_own


def test_a_report_tests_it_there_and_groups_it_only_with_runs_of_that_kitchen(brigade, runs):
    groups = group_runs(
        [RunRecord.read(str(run), pytest.fail) for run in runs.values()], {}, pytest.fail
    )
    found = [[Path(run.name).name for run in group.runs] for group in groups]
    assert found == [["moved", "alike"], ["further"], ["stock"]]
    assert brigade("report", runs["moved"], runs["stock"], "--episodes", 1)[0] == 0
    rows = csv.DictReader(Path("report-files/success.csv").read_text().splitlines())
    assert [row["kitchen"] for row in rows] == [LABEL, "stock kitchen"]
    assert LABEL in Path("report.html").read_text("utf-8")
    status, _, error = brigade("report", "--group", "both", runs["moved"], runs["stock"])
    assert status == 2 and "differ in more than the seed: scene" in " ".join(error.split())
