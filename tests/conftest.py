import copy
import dataclasses
import functools
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fast_simplification
import mujoco
import numpy as np
import pytest
from hypothesis import settings

from brigade_errors import InputError
from buffers import Episode, Outcome
from checkpoints.run import Run
from meta_agent.cli import main
from meta_agent.processes import one_thread
from sac import networks  # noqa: F401  (once it is loaded, the check runs the kernels)
from sac.agreement import fast_matches_reference
from sac.settings import SACSettings
from wrappers.goals.goal import Blocker
from wrappers.goals.starts import origins
from wrappers.rendering import renderer
from wrappers.rendering.opengl import backend
from wrappers.scene_files import read_scene_file

settings.register_profile("brigade", deadline=None, max_examples=60, derandomize=True)
settings.load_profile("brigade")

TINY = {
    "demonstrations": 1,
    "pretrain_updates": 10,
    "hidden": (16, 16),
    "batch_size": 16,
    "updates_per_step": 0.2,
    "goal_steps": 25,
    "eval_episodes": 1,
    "test_episodes": 0,
    "workers": 1,
}


@pytest.fixture(autouse=True, scope="session")
def single_threaded():
    with one_thread():
        assert fast_matches_reference(SACSettings())  # compiling would upset tests with time limits
        yield


@pytest.fixture(autouse=True, scope="session")
def models_loaded_once():
    """The stock kitchen takes most of a second to compile, so tests get copies of one model.

    Likewise the model that is drawn is compiled once, and each of its meshes is simplified once.
    """
    compiled = functools.cache(mujoco.MjModel.from_xml_path)
    drawable = functools.lru_cache(maxsize=1)(renderer.drawable_model)
    simplify, simplified = fast_simplification.simplify, {}

    def simplify_once(points, faces, target_count):
        key = hash((points.tobytes(), faces.tobytes(), target_count))
        if key not in simplified:
            simplified[key] = simplify(points, faces, target_count=target_count)
        return simplified[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(renderer, "drawable_model", lambda scene: copy.copy(drawable(scene)))
        patch.setattr(fast_simplification, "simplify", simplify_once)
        patch.setattr(mujoco.MjModel, "from_xml_path", lambda path: copy.copy(compiled(path)))
        yield


@pytest.fixture
def opengl():
    """Skips the test on a machine that can't draw. In CI that is a failure."""
    try:
        backend()
    except InputError:
        if os.environ.get("CI"):
            raise
        pytest.skip("no OpenGL")


@pytest.fixture
def tiny():
    """Settings under which a run takes a second or two, and learns nothing."""
    return dict(TINY)


@pytest.fixture(scope="session")
def tiny_flags():
    flags = []
    for name, value in TINY.items():
        flags += [f"--{name.replace('_', '-')}", *map(str, np.atleast_1d(value))]
    return flags


@pytest.fixture
def brigade(capsys):
    """Runs the command in this process, and gives (status, stdout, stderr)."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit_:
            status = exit_.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def launch():
    """Starts the command in a process of its own."""
    started = []

    def start(*arguments):
        code = "import sys; from meta_agent.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        pipe = subprocess.PIPE
        started.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, tiny_flags):
    """A finished two-goal run. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("small") / "run"
    arguments = ["--goals", "microwave", "kettle", "--episodes", "3", "--run-dir", str(folder)]
    assert main(["train", *tiny_flags, *arguments]) == 0
    return folder


@pytest.fixture
def contents():
    """A folder's files and their checksums."""
    return lambda folder: {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.fixture
def latest():
    return lambda folder: Run(folder).latest.load()


@pytest.fixture
def random_episode():
    def make(length, outcome=Outcome.SUCCESS, seed=0, goal="microwave", demonstration=False):
        rng = np.random.default_rng([seed, length])
        observations, actions = rng.normal(size=(length + 1, 59)), rng.uniform(-1, 1, (length, 9))
        return Episode(goal, observations, actions, outcome, demonstration)

    return make


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory, which is also the home folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


@pytest.fixture
def run(small_run, tmp_path):
    """A copy of the small run."""
    return shutil.copytree(small_run, tmp_path / "run")


@pytest.fixture
def spoil():
    """Damages the newest save of a checkpoint, or with `every` all of them."""

    def damage(checkpoint, every=False):
        saves = sorted(checkpoint.glob("0*/arrays.safetensors"))
        for path in saves if every else saves[-1:]:
            path.write_bytes(b"cut")

    return damage


@pytest.fixture
def frozen():
    """Settings under which the pretrained controllers practise, and all but keep their weights."""
    small = {"teacher": False, "batch_size": 8, "lr": 1e-9, "updates_per_step": 0.05}
    return small | {"init_from": ["pretrained"], "eval_episodes": 0, "disturb": 0, "workers": 1}


@pytest.fixture
def beside_export():
    """Makes a policy that checks, at every step, that an exported chain acts as it does."""

    class Both:
        def __init__(self, policy, chain):
            self.policy, self.chain, self.reset = policy, chain, policy.reset

        def act(self, observation):
            action = self.policy.act(observation)
            np.testing.assert_allclose(self.chain.act(observation), action, atol=1e-4)
            return action

    return Both


BENCH = Path(__file__).with_name("fixtures") / "bench"
BENCH_VARIANTS = {
    "sliding": [],
    "tendon": [("sliding_drive", "tendon_drive")],
    "jaw": [("hands/sliding", "hands/jaw")],
    "motors": [
        ("<position", "<motor"),
        ('kp="80"', 'gear="2" ctrlrange="-5 5"'),
        ('kp="300" ctrlrange="-0.03 0"', 'ctrlrange="-8 8"'),
        ('kp="300" ctrlrange="0 0.03"', 'ctrlrange="-8 8"'),
    ],
    "five joints": [
        ('<joint name="tilt" axis="1 0 0"/>', ""),
        ('<position name="tilt_servo" joint="tilt" kp="80"/>', ""),
        ("1.44, 0.0,", "1.44,"),
    ],
}


@pytest.fixture
def bench(tmp_path):
    """Gives the scene file of a new copy of the bench: a variant, with some texts replaced."""
    numbers = itertools.count()

    def make(*edits, variant="sliding"):
        folder = shutil.copytree(BENCH, tmp_path / f"bench{next(numbers)}")
        for old, new in (*BENCH_VARIANTS[variant], *edits):
            files = [path for path in folder.rglob("*.*") if old in path.read_text("utf-8")]
            assert files, f"the bench has no {old!r}"
            for path in files:
                path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        return folder / "scene.toml"

    return make


STRONGBOX = Path(__file__).parents[1] / "scripts/examples/strongbox"


@pytest.fixture(scope="session")
def strongbox():
    """The strongbox's folder."""
    return STRONGBOX


@pytest.fixture(scope="session")
def with_conditions():
    """Gives the strongbox's goals, with the blockers that the teacher finds or with these.

    For each goal they are the goals whose places are in its way, wherever it starts from.
    """
    goals = read_scene_file(STRONGBOX / "scene.toml")
    found = {name: ["shoot_bolt"] for name in ("open_lid", "close_lid")}
    found |= {name: ["shoot_bolt", "close_lid"] for name in ("dial_up", "dial_down")}
    found |= {"shoot_bolt": ["open_lid"]}

    def blocked(goal, by):
        pairs = itertools.product(origins(goals, goal), map(goals.find, by))
        blockers = (Blocker(start.place, one.part.name, one.place) for start, one in pairs)
        return dataclasses.replace(goal, blockers=tuple(blockers))

    return lambda table=found: goals.replacing(blocked(goals[n], by) for n, by in table.items())
