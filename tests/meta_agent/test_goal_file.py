"""A goal file, wherever goals are named."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.cli import main
from meta_agent.config.settings import Config
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.export.example import Chain
from meta_agent.teacher.enabling import StartSearch
from wrappers import make_env

pytestmark = pytest.mark.usefixtures("here")

PAGE = (Path(__file__).parents[2] / "docs/goals.md").read_text("utf-8")
AJAR = re.findall(r"```toml\n(.*?)```", PAGE, re.S)[0]
SEQUENCE = "microwave_ajar", "close_microwave", "microwave_ajar"


@pytest.fixture(scope="module", autouse=True)
def searched_once():
    """A search for a grasp always gives the same answer, so these tests share the answers."""
    found, find = {}, StartSearch.usual_approach

    def remembered(search, hints):
        key = search.goal, search.goal.grasp, search.origin
        if key not in found:
            found[key] = find(search, hints)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StartSearch, "usual_approach", remembered)
        yield


@pytest.fixture
def file(here):
    (here / "mine.toml").write_text(AJAR)
    return "mine.toml"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The tutorial's goal and its opposite, after a little practice. The goal file is then gone."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.toml").write_text(AJAR)
    flags = "--demonstrations 12 --pretrain-updates 3000 --steps 4000 --workers 1"
    flags += " --eval-episodes 0 --test-episodes 0"
    paths = ["--goal-file", str(folder / "mine.toml"), "--run-dir", str(folder / "run")]
    assert main(["train", *paths, "--goals", *SEQUENCE, *flags.split()]) == 0
    (folder / "mine.toml").unlink()
    return folder / "run"


def test_a_sequence_with_repeats_is_learned_and_tested_without_the_file(trained, brigade):
    status, out, _ = brigade("test", trained, "--goals", *SEQUENCE, "--episodes", 10, "--json")
    figures = json.loads(out)
    assert status == 0 and figures["held"] >= 0.7 and figures["steps"] > 30
    assert figures["handovers"]["close_microwave"]["microwave_ajar"]["successes"] >= 7
    assert "2 close_microwave" in brigade("test", trained, "--episodes", 1)[1]


def test_a_resumed_run_keeps_its_grasps_and_its_goals_meaning(trained, brigade, file, contents):
    resume = "train", "--resume", "--run-dir", shutil.copytree(trained, "run"), "--steps", 30
    status, out, _ = brigade(*resume, "--workers", 2)
    assert status == 0 and "Finding grasps" not in out
    assert Run("run").settings()["gamma"] == Config().replay.gamma
    before = contents(Path("run"))
    Path(file).write_text(AJAR.replace("-0.4", "-0.3"))
    status, _, error = brigade(*resume, "--goal-file", file)
    assert status == 2 and "already called 'microwave_ajar'" in error
    assert contents(Path("run")) == before


def test_a_grasp_and_words_given_on_resume_take_effect(trained, brigade, file):
    resume = "train", "--resume", "--run-dir", shutil.copytree(trained, "run"), "--goal-file", file
    Path(file).write_text(AJAR + "grasp = { back = -0.3 }")
    assert "With the given grasp" in brigade(*resume, "--steps", 5)[2]
    Path(file).write_text(AJAR + 'say = "open it a little"')
    assert brigade(*resume, "--steps", 5)[0] == 0
    stored = load_policy("run", checkpoint="latest").goal_set
    assert stored["microwave_ajar"].say == ("open it a little",)


def test_words_given_with_init_from_take_effect(trained, brigade, file):
    Path(file).write_text(AJAR + 'say = "open it a little"')
    flags = "--init-from", trained, "--goal-file", file, "--no-teacher", "--run-dir", "run"
    assert (
        brigade("train", *flags, "--steps", 1, "--eval-episodes", 0, "--test-episodes", 0)[0] == 0
    )
    assert load_policy("run").goal_set["microwave_ajar"].say == ("open it a little",)


def test_meta_agent_takes_a_run_s_goals_with_its_controllers_and_tests_repeats(trained):
    meta = MetaAgent(goal_list=SEQUENCE, init_from=[str(trained)])
    assert list(SEQUENCE) in [meta.test() for _ in range(4)]


def test_the_default_test_leaves_out_a_goal_that_could_hold_already(brigade, file, tiny_flags):
    Path(file).write_text(AJAR + AJAR.replace("ajar", "wider").replace("-0.4", "-0.45"))
    flags = "--no-teacher", "--steps", 400, "--goal-steps", 5, "--run-dir", "run"
    flags += "--handover-starts", 0, "--eval-episodes", 0
    assert brigade("train", "--goal-file", file, *tiny_flags, *flags)[0] == 0
    status, out, error = brigade("test", "run", "--episodes", 1, "--max-steps", 2, "--json")
    assert (status, list(json.loads(out)["goals"])) == (0, ["microwave_ajar"])
    assert "microwave_wider is left out" in error


def test_the_export_acts_as_the_policy_does_and_its_example_runs(trained, brigade, beside_export):
    assert brigade("export", trained, "--out", "out")[0] == 0
    chain, policy = Chain(Path("out"), SEQUENCE), load_policy(trained, recovery=False)
    evaluate(beside_export(policy, chain), map(policy.goal_set.find, SEQUENCE), episodes=1)
    assert len(chain.goals) == 1
    command = [sys.executable, "out/example.py", "close_microwave"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(re.search(r"\['close_microwave'\] in (\d+) steps", printed)[1]) > 10


def test_a_goal_is_added_to_a_run_that_began_from_the_shipped_controllers(brigade, file):
    flags = (
        "--demonstrations 1 --pretrain-updates 10 --eval-episodes 0 --test-episodes 0 --steps 30"
    )
    common = "train", "--run-dir", "run", "--workers", 1, *flags.split()
    assert (
        brigade(*common, "--init-from", "pretrained", "--goals", "light_switch", "--n-step", 2)[0]
        == 0
    )
    assert brigade(*common, "--resume", "--goal-file", file)[0] == 0
    policy, settings = load_policy("run"), Run("run").settings()
    assert policy.goals == ("light switch", "microwave_ajar")
    assert evaluate(policy, ["light switch"], episodes=2).held == 1
    assert (settings["goal_steps"], settings["n_step"]) == (Config().chains.goal_steps, 2)


def test_meta_agent_takes_the_file_or_an_environment_made_from_it(file, tiny):
    assert MetaAgent(goal_file=file).goal_list == ["microwave_ajar"]
    meta = MetaAgent(make_env("microwave_ajar", goal_file=file), max_episode_steps=20, **tiny)
    meta.train(episodes=1)
    assert load_policy(meta.run_dir).goals == ("microwave_ajar",) and meta.test() == []


@pytest.mark.parametrize(("form", "out"), [("npz", "demos"), ("minari", "mine-v0")])
def test_demonstrations_keep_their_goal(brigade, file, tiny_flags, form, out):
    """`open_microwave` has the stock microwave's target, so only a name can tell them apart."""
    own = "--goal-file", file
    goals = "--goals", "microwave_ajar", "open_microwave"
    made = brigade(
        "demos", "generate", *own, *goals, "--episodes", 3, "--format", form, "--out", out
    )
    assert made[0] == 0
    assert brigade("demos", "convert", out, *own, "--out", "again")[0] == 0
    found = json.loads(brigade("demos", "inspect", "again", *own, "--json")[1])["goals"]
    assert {goal: (row["successes"], row["replays"]) for goal, row in found.items()} == {
        "microwave_ajar": (3, True),
        "open_microwave": (3, True),
    }
    status, _, error = brigade("demos", "inspect", out)
    assert status == 2 and "'microwave_ajar'" in error and "--goal-file" in error
    printed = brigade("train", *own, "--demos", out, *tiny_flags, "--steps", 5)[1]
    assert "microwave_ajar: 3 recorded demonstrations" in printed
    Path(file).write_text(AJAR.replace("-0.4", "-0.2"))
    assert brigade("train", *own, "--demos", out, *tiny_flags, "--steps", 5)[0] == 2


def test_offline_training_ranking_and_curation(brigade, file, tiny_flags):
    own = "--goal-file", file
    assert brigade("demos", "generate", *own, "--episodes", 10)[0] == 0
    flags = "--offline", "--epochs", 1, "--epoch-updates", 5, "--run-dir", "run"
    assert brigade("train", *own, "--demos", "demos", *flags, *tiny_flags)[0] == 0
    ranking = json.loads(brigade("rank", "run", "--demos", "demos", "--json")[1])
    assert ranking["goals"] == ["microwave_ajar"]
    assert len(json.loads(brigade("demos", "curate", "demos", *own, "--json")[1])["scores"]) == 10


def test_a_sweep_knows_a_trial_by_its_goals_too(brigade, file, tiny_flags):
    flags = "--no-teacher", "--eval-episodes", 0, "--test-episodes", 1, "--steps", 10, "--seeds", 1
    rows = []
    for text in (AJAR, AJAR.replace("-0.4", "-0.3")):
        Path(file).write_text(text)
        out = brigade("sweep", "--goal-file", file, *tiny_flags, *flags, "--run-dir", "s", "--json")
        rows += json.loads(out[1])["trials"]
    assert rows[0]["run"] != rows[1]["run"] and rows[1]["starts"] == {"arranged": 0}
    assert load_policy(Path("s", rows[1]["run"])).goal_set["microwave_ajar"].target == (-0.3,)
    assert Run(Path("s", rows[1]["run"])).settings()["gamma"] == Config().replay.gamma


def test_a_scenario(brigade, file, tiny_flags):
    flags = "--no-teacher", "--test-episodes", 1, "--steps-per-goal", 8, "--run-dir", "scenario"
    command = "continual", "--goal-file", file, *tiny_flags, *flags
    assert json.loads(brigade(*command, "--json")[1])["tests"] == ["microwave_ajar"]
    Path(file).write_text(AJAR.replace("-0.4", "-0.3"))
    assert brigade(*command)[0] == 2
    shared = "--method", "ewc", "--goals", "kettle", "microwave_ajar", "--run-dir", "shared"
    status, out, _ = brigade(*command, *shared, "--json")
    assert (status, json.loads(out)["tests"]) == (0, ["kettle", "microwave_ajar"])
