import numpy as np
import pytest

from meta_agent import evaluate
from meta_agent.evaluation.commands import play_commands
from wrappers.arrangements import AT_REST
from wrappers.goal_files import FULL
from wrappers.parts import PARTS
from wrappers.scene import SCENE
from wrappers.stock import borrowed_kitchen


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
    np.testing.assert_allclose([seen[FULL["close_slide"].observed] for seen in starts], 0.37, 0.01)
    moved = np.std(starts, axis=0)
    assert moved[SCENE.arm].min() > 0.005 and moved[PARTS["kettle"].observed].min() > 0.002


def test_a_command_that_would_hold_already_is_refused():
    with pytest.raises(ValueError, match="open_slide could hold already after the goal before"):
        evaluate(Idle(), ["open_slide", "light_on", "open_slide"], episodes=1)


def scripted(stages, script, limit):
    """Plays with the parts moved by hand, to the positions that `script` has for each step."""
    with borrowed_kitchen() as env:
        env.reset(seed=0)

        def act(step, _):
            for name, position in script.get(step, {}).items():
                PARTS[name].put(env.unwrapped.data.qpos, (position,))
            return np.zeros(9)

        stages = [[FULL[name] for name in stage] for stage in stages]
        return play_commands(env, act, AT_REST, stages, limit, np.random.default_rng(0))[0]


@pytest.mark.parametrize(("light", "done"), [(-0.1, (2, 2)), (-0.2, (2, None))])
def test_commands_count_in_turn_while_the_other_parts_stand(light, done):
    script = {1: {"slide_cabinet": 0.37}, 3: {"slide_cabinet": 0.0, "light_switch": light}}
    result = scripted([["open_slide"], ["close_slide"]], script, 3)
    assert (result.done, result.held) == (done, None not in done)


@pytest.mark.parametrize(
    ("later", "steps"),
    [({"light_switch": -0.69}, 3), ({}, None), ({"light_switch": -0.69, "microwave": -0.5}, None)],
)
def test_goals_asked_for_at_once_are_listed_as_done_with_their_own_steps(later, steps):
    result = scripted([["light_on", "open_slide"]], {1: {"slide_cabinet": 0.37}, 4: later}, 6)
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
