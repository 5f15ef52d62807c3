import importlib
import pkgutil

import numpy as np
import pytest

from brigade_errors import BrigadeError, SettingError
from meta_agent.agent import MetaAgent
from meta_agent.config.values import configure, flatten
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.studies.continual import Scenario, Task, run_scenario
from wrappers import make_env

KETTLE = Scenario([Task("kettle", 5)])


def test_every_error_of_ours_has_the_one_base():
    errors = set()
    for package in map(
        importlib.import_module, ("buffers", "checkpoints", "meta_agent", "sac", "wrappers")
    ):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            members = vars(importlib.import_module(found.name)).values()
            own = (one for one in members if isinstance(one, type) and one.__module__ == found.name)
            errors |= {one for one in own if issubclass(one, Exception)}
    assert len(errors) >= 8 and all(issubclass(error, BrigadeError) for error in errors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MetaAgent(None, ["kettle"], gamma=1.5), "gamma must be above 0 and at most 1"),
        (lambda: MetaAgent(None, ["kettle"], 0), "replay_buffer_size must be at least 1"),
        (lambda: MetaAgent(None, ["kettle"], tidy=1), "tidy must be true or false"),
        (lambda: MetaAgent(None, ["kettle"], seed=True), "seed must be a whole number"),
        (lambda: MetaAgent(None, ["kettle"], hidden=[]), "hidden must be one number or more"),
        (lambda: MetaAgent(None, ["kettle"], test_episodes=10**9), "from 0 to 1000000"),
        (lambda: MetaAgent(None, ["kettle"], hidden=[16384] * 99).train(), "lower hidden or"),
        (lambda: MetaAgent(None, ["kettle"]).train(callbacks=[print]), "subclass of meta_agent"),
        (lambda: evaluate(load_policy(), "all", max_steps=0), "max_steps must be from 1"),
        (lambda: evaluate(load_policy(), "all", episodes=2.5), "episodes must be a whole number"),
        (lambda: evaluate(load_policy(), "all", order="any"), "order must be given or random"),
        (lambda: make_env("kettle", gravity=9.81), "gravity must be from -30 to 0"),
        (lambda: make_env("kettle", gravity=np.nan), "gravity must be a finite number"),
        (lambda: make_env("kettle", max_steps=0), "max_steps must be at least 1"),
        (lambda: make_env("kettle", physics="quick"), "physics must be stock or fast"),
        (lambda: make_env("kettle", physics="fast", observation="x"), "observation must be full"),
        (lambda: make_env(["kettle"]), "unknown goal"),
        (lambda: Scenario([Task("kettle", 0)]), "steps must be at least 1"),
        (lambda: run_scenario(KETTLE, "ewc", "run", minutes=1), "minutes does not apply"),
        (lambda: run_scenario(KETTLE, "ewc", "run", observation="raw"), "method='separate'"),
    ],
)
def test_python_callers_hear_of_arguments_and_not_of_flags(call, message, here):
    with pytest.raises(BrigadeError, match=message) as caught:
        call()
    assert isinstance(caught.value, ValueError) and "--" not in str(caught.value)
    assert not list(here.iterdir())


def test_settings_take_values_as_numpy_and_pathlib_hand_them_over(tmp_path):
    given = {"seed": np.int64(3), "steps": 1e4, "lr": np.float64(1), "hidden": np.array([8, 4])}
    given |= {"demos": tmp_path, "tidy": np.False_, "demo_share": 0.5}
    found = flatten(configure(given))
    expected = [3, 10_000, 1.0, (8, 4), (str(tmp_path),), False, (0.5,)]
    assert repr([found[name] for name in given]) == repr(expected)


def test_every_number_but_the_target_entropy_has_a_lower_limit():
    for name, default in flatten(configure({})).items():
        if name != "target_entropy" and not isinstance(default, bool | str):
            with pytest.raises(SettingError, match=name):
                configure({name: -99})
