import json

import numpy as np
import pytest

from meta_agent.cli.tables import print_evaluation
from meta_agent.evaluation.commands import CommandTest, doable_in_turn
from meta_agent.evaluation.protocol import evaluate
from meta_agent.evaluation.results import CommandsEvaluation, CommandsResult
from wrappers.goals.starts import at_rest
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.kitchen.stock import borrowed_kitchen

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()


class Idle:
    def reset(self, goals, order="given"):
        pass

    def act(self, observation):
        return np.zeros(9)


def test_closing_does_not_count_because_the_door_starts_closed():
    starts = []
    result = evaluate(
        Idle(),
        ["close_slide"],
        episodes=4,
        max_steps=3,
        observer=lambda step, seen, _: step or starts.append(seen),
    )
    assert result.held == 0 and len(starts) == 4
    np.testing.assert_allclose(
        [seen[BUILT_IN["close_slide"].observed] for seen in starts], 0.37, 0.01
    )
    moved = np.std(starts, axis=0)
    assert (
        moved[SCENE.robot.arm.observed].min() > 0.005
        and moved[SCENE.parts["kettle"].observed].min() > 0.002
    )


def test_a_command_that_would_hold_already_is_refused():
    with pytest.raises(ValueError, match="open_slide could hold already after the goal before"):
        evaluate(Idle(), ["open_slide", "light_on", "open_slide"], episodes=1)


class FromRest(CommandTest):
    """Gives its goals as they come, with every part at rest."""

    def draw(self, goals, rng):
        return at_rest(SCENE), list(goals)


def haunted(names, haunt, limit, kind="given"):
    """Plays an episode in which `haunt` changes MuJoCo's data before each step."""
    with borrowed_kitchen(SCENE) as simulator:
        goals, test = [BUILT_IN[name] for name in names], FromRest(BUILT_IN, kind)
        data = simulator.kitchen.data
        return test.play(simulator, Idle(), goals, 0, limit, lambda step, *_: haunt(step, data))


def scripted(names, script, limit, kind="given"):
    """Plays with the parts moved by hand, to the positions that `script` has for each step."""

    def haunt(step, data):
        for name, position in script.get(step, {}).items():
            SCENE.parts[name].put(data.qpos, (position,))

    return haunted(names, haunt, limit, kind)


@pytest.mark.parametrize(("light", "done"), [(-0.1, (2, 2)), (-0.2, (2, None))])
def test_commands_count_in_turn_while_the_other_parts_stand(light, done):
    script = {1: {"slide_cabinet": 0.37}, 3: {"slide_cabinet": 0.0, "light_switch": light}}
    result = scripted(["open_slide", "close_slide"], script, 3)
    assert (result.done, result.held) == (done, None not in done)


@pytest.mark.parametrize(
    ("later", "steps"),
    [({"light_switch": -0.69}, 3), ({}, None), ({"light_switch": -0.69, "microwave": -0.5}, None)],
)
def test_goals_asked_for_at_once_are_listed_as_done_with_their_own_steps(later, steps):
    result = scripted(["light_on", "open_slide"], {1: {"slide_cabinet": 0.37}, 4: later}, 6, "best")
    assert result.turns() == [("open_slide", 2, True), ("light_on", steps, True)]


def given(goals, **options):
    """The commands of some episodes."""
    return {trial.goals for trial in evaluate(Idle(), goals, max_steps=1, **options).trials}


def test_the_best_order_always_asks_for_the_last_goal_on_a_part():
    asked = given(["open_slide", "light_on", "close_slide"], order="best", episodes=8)
    assert set(map(frozenset, asked)) == {frozenset(["light_on", "close_slide"])}


def test_a_random_subset_is_so_many_commands_drawn_from_all_the_goals():
    asked = given(["open_slide", "close_slide", "light_on"], order="random", subset=2, episodes=12)
    assert set(map(len, asked)) == {2} and len(set().union(*asked)) == 3


@pytest.mark.parametrize(
    ("limit", "steps", "label"), [(None, 200, "stock"), (280, 280, "modified")]
)
def test_a_command_has_200_steps_and_any_other_limit_is_labelled(limit, steps, label):
    result = evaluate(Idle(), ["open_slide"], episodes=1, max_steps=limit)
    assert result.trials[0].steps == steps and result.kitchen.startswith(label)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({1: {"slide_cabinet": 0.37}}, None),
        ({}, "not reached"),
        ({1: {"slide_cabinet": 0.37, "microwave": -0.5}}, "moved microwave"),
        ({1: {"microwave": -0.5}}, "moved microwave"),
    ],
)
def test_a_failure_has_its_cause(script, cause):
    assert scripted(["open_slide"], script, 3).cause == cause


def test_a_part_that_is_passing_through_its_target_is_not_still():
    def haunt(_, data):
        kettle = data.joint("kettle")
        kettle.qpos[:2], kettle.qvel[1] = (-0.23, 0.68), 1.2

    assert haunted(["kettle_back_left"], haunt, 1).cause == "not still"


def test_every_one_of_a_hundred_commands_moves_its_part():
    for commands in given(
        ["open_slide", "close_slide", "light_on", "light_off"], commands=100, episodes=3
    ):
        assert len(commands) == 100
        assert doable_in_turn(BUILT_IN[name] for name in commands) == [
            BUILT_IN[n] for n in commands
        ]


def test_commands_end_where_the_goals_leave_nothing_to_do():
    assert given(["open_slide"], commands=5, episodes=8) == {("open_slide",)}


def test_an_arrangement_has_one_goal_for_each_part_and_some_hold_already():
    to_do = []
    result = evaluate(
        Idle(),
        "full",
        arrange=True,
        episodes=6,
        max_steps=1,
        observer=lambda step, _, goals: step or to_do.append(goals),
    )
    assert result.usual_steps == 9 * 80
    for trial, goals in zip(result.trials, to_do, strict=True):
        assert len({BUILT_IN[name].part for name in trial.goals}) == len(trial.goals) == 9
        assert set(goals) == {name for name, steps, _ in trial.turns() if steps is None}
    assert 0 < sum(map(len, to_do)) < 6 * 9
    assert len({frozenset(trial.goals) for trial in result.trials}) == 6


TRIALS = [
    CommandsResult(("a", "b"), (10, 30), 40),
    CommandsResult(("a", "b"), (50, None), 250, "moved kettle"),
    CommandsResult(("b", "a"), (None,), 200, "not reached"),
    CommandsResult(("b", "a"), (None,), 200, "not reached"),
]


@pytest.mark.parametrize(("arrange", "length", "steps"), [(False, 0.75, 30), (True, 0.25, 40)])
def test_the_figures_count_commands_or_whole_arrangements(arrange, length, steps):
    figures = CommandsEvaluation(("a", "b"), TRIALS, SCENE, arrange=arrange).figures()
    assert (figures["success"], figures["length"], figures["steps"]) == (0.25, length, steps)
    assert figures["failed"] == {"b": 3}
    assert figures["causes"] == {"b": {"not reached": 2, "moved kettle": 1}}
    assert ("handovers" in figures) != arrange


def test_many_goals_get_their_worst_hand_overs_instead_of_a_grid(capsys):
    print_evaluation(CommandsEvaluation(tuple("abcdefghi"), TRIALS, SCENE), "given", handovers=True)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "b not reached 2" in lines
    assert "Commands done in a row, on average: 0.75, in 30 steps each." in lines
    first = lines.index("worst hand-overs failures attempts median steps") + 2
    assert lines[first:][:3] == ["reset then b 2 2 -", "a then b 1 2 30", "reset then a 0 2 30"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--commands 0", "--commands"),
        ("--commands 5 --arrange", "--commands can't be combined with --arrange"),
        ("--commands 5 --subset 2", "--commands can't be combined with --subset"),
        ("--arrange --order best", "--arrange can't be combined with --order"),
    ],
)
def test_a_test_that_cannot_be_played_is_refused(brigade, flags, message):
    status, _, error = brigade("test", *flags.split())
    assert status == 2 and message in error


@pytest.mark.parametrize(("flags", "length"), [("--commands 5", 2), ("--arrange", 1)])
def test_stock_goals_may_be_given_as_commands_or_as_an_arrangement(brigade, flags, length):
    goals = "--goals", "microwave", "slide_cabinet"
    status, out, _ = brigade("test", *goals, *flags.split(), "--episodes", 2, "--json")
    assert (status, json.loads(out)["success"], json.loads(out)["length"]) == (0, 1, length)
