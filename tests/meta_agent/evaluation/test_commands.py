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
    with pytest.raises(ValueError, match="open_slide could hold already after open_slide"):
        evaluate(Idle(), ["open_slide", "light_on", "open_slide"], episodes=1)


@pytest.mark.parametrize(("light", "done"), [(-0.1, (2, 2)), (-0.2, (2,))])
def test_commands_count_in_turn_while_the_other_parts_stand(light, done):
    """The parts are moved by hand: the slide opens, and shuts again as the light is knocked."""
    script = {1: {"slide_cabinet": 0.37}, 3: {"slide_cabinet": 0.0, "light_switch": light}}
    stages = [[FULL["open_slide"]], [FULL["close_slide"]]]
    with borrowed_kitchen() as env:
        env.reset(seed=0)

        def act(step, _):
            for name, position in script.get(step, {}).items():
                PARTS[name].put(env.unwrapped.data.qpos, (position,))
            return np.zeros(9)

        result, _ = play_commands(env, act, AT_REST, stages, 3, np.random.default_rng(0))
    assert (result.done, result.held) == (done, len(done) == 2)
