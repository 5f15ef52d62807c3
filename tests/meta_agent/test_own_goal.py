"""A goal beyond the stock seven, with a row like theirs, given as a value."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from meta_agent.agent import MetaAgent
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from meta_agent.teacher.demonstrating import TeacherCollector
from wrappers import GOALS

pytestmark = pytest.mark.usefixtures("here")


def like(stock, name, target, tolerance, settled):
    """A stock goal with another name and target. It keeps that goal's grasp."""
    return replace(GOALS[stock], name=name, target=(target,), tolerance=tolerance, settled=settled)


def test_an_eighth_goal_trains_saves_and_evaluates_beside_the_pretrained_seven(brigade):
    stock = load_policy("pretrained")
    before = evaluate(stock, "all", order="best", episodes=1)
    wide = like("slide cabinet", "slide wide", 0.3, 0.08, 0.05)

    meta = MetaAgent(
        None,
        [wide, "kettle"],
        init_from="pretrained",
        demonstrations=8,
        pretrain_updates=2500,
        eval_episodes=1,
        workers=1,
    )
    meta.train(episodes=0)
    meta.save_models()
    for folder in (meta.run_dir, "checkpoints/meta_agent"):
        own, ends = load_policy(folder), []
        result = evaluate(
            own, [wide.name], episodes=3, observer=lambda _, seen, __, ends=ends: ends.append(seen)
        )
        assert (
            result.held == 1 and abs(ends[-1][wide.observed] - wide.target) < wide.tolerance + 0.001
        )

    assert evaluate(stock, "all", order="best", episodes=1) == before and before.held == 1
    assert wide.name not in GOALS and wide.name not in stock.goal_set
    with pytest.raises(ValueError, match="not trained for"):
        stock.reset([wide.name])
    resume = "--resume", "--run-dir", meta.run_dir, "--steps", 40, "--test-episodes", 0
    assert brigade("train", *resume, "--workers", 2)[0] == 0
    figures = json.loads(
        brigade("test", meta.run_dir, "--order", "best", "--episodes", 1, "--json")[1]
    )
    assert set(figures["goals"]) == {wide.name, "kettle"}
    assert brigade("export", meta.run_dir, "--out", "out")[0] == 0
    assert (
        json.loads(Path("out/chain.json").read_text())["goals"][wide.name]["tolerance"]
        == wide.tolerance
    )


def test_a_goal_that_the_teacher_cannot_do_is_refused():
    far = like("microwave", "far", -2.0, 0.05, 0.02)
    with pytest.raises(ValueError, match="the goal 'far' can't be done"):
        MetaAgent(None, [far], workers=1).train()


def test_a_teacher_that_never_succeeds_says_so(tiny, capsys, monkeypatch):
    monkeypatch.setattr(TeacherCollector, "attempt", lambda *_: None)
    MetaAgent(None, ["microwave"], **tiny | {"eval_episodes": 0}).train(episodes=0)
    assert capsys.readouterr().out.count("microwave: the teacher never succeeds") == 1
