import ast
import runpy
import sys

import pytest


@pytest.fixture
def example(pytestconfig, monkeypatch, capsys):
    """Runs an example with one test episode. Gives its variables, and the figures it printed."""

    def run(name, size):
        path = str(pytestconfig.rootpath / f"scripts/examples/{name}.py")
        monkeypatch.setattr(sys, "argv", [path, str(size), "1"])
        return runpy.run_path(path), ast.literal_eval(capsys.readouterr().out.splitlines()[-1])

    return run


def test_the_dqn_s_choices_do_all_seven_goals(example):
    found, printed = example("dqn_options", 20)
    assert found["model"].num_timesteps == 20 and printed["held"] == 1 and printed["steps"] > 90


@pytest.mark.parametrize("name", ["sac_goals", "flat_chain"])
def test_another_library_s_learner_is_trained_and_tested_on_a_chain(example, name):
    found, printed = example(name, 1)
    assert found["policy"].goals == ("microwave", "kettle") and found["result"].episodes == 1
    assert list(printed) == ["held", "steps", "microwave", "kettle"]
