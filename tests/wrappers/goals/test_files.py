import unicodedata

import numpy as np
import pytest

from wrappers import make_env
from wrappers.goals import GoalSet
from wrappers.goals.files import read_goal_file
from wrappers.goals.reward import SHAPINGS, potential
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene import Kinematics

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()
PARTS, FULL = SCENE.parts, BUILT_IN.only(SCENE.groups["full"])
CLEAN = """[goals.microwave_ajar]
joint = "microwave"
to = -0.4
within = 0.05
say = ["entrouvre le four à micro-ondes"]

[goals.kettle_in_the_middle]
body = "kettle"
to = [0.0, 0.55]

[goals.simmer]
joint = "knob_Joint_1"
to = -1
grasp = { pitch = 0.2 }
"""


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, encoding="utf-8"):
        (tmp_path / "goals.toml").write_bytes(text.encode(encoding))
        return read_goal_file(tmp_path / "goals.toml", BUILT_IN)

    return save_and_read


def at(goal, position, speed=0.0):
    qpos = SCENE.reset_pose.copy()
    goal.part.put(qpos, position)
    observation = SCENE.observe(qpos)
    observation[goal.part.observed_velocity.start] = speed
    return observation


def test_a_joint_and_a_target_are_enough(read):
    ajar, middle, simmer = read(CLEAN).values()
    assert (ajar.target, ajar.tolerance, ajar.part.site) == ((-0.4,), 0.05, "microhandle_site")
    assert (middle.target, middle.tolerance, middle.upright) == ((0.0, 0.55), 0.06, True)
    assert (simmer.tolerance, simmer.grasp.pitch, ajar.grasp) == (0.088, 0.2, None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("goals.microwave_ajar", "Goals.Microwave-Ajar"), "utf-8"),
        (CLEAN.replace('joint = "microwave"', 'JOINT = "Microwave"'), "utf-8"),
        (CLEAN.replace("knob_Joint_1", "knob_joint_1"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_goals(read, text, encoding):
    assert read(text, encoding).to_table() == read(CLEAN).to_table()


def test_the_stored_form_keeps_everything(read):
    table = read(CLEAN).to_table()
    assert GoalSet.from_table(table).to_table() == table


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('joint = "fridge"\nto = 1', "fridge is not a part of the kitchen; the parts are knob_"),
        ('joint = "robot:panda0_joint1"\nto = 1', "the robot's own joints"),
        ('joint = "panda0_joint1"\nto = 1', "the robot's own joints"),
        ('joint = "light_joint"\nto = -0.05', "only follows light_switch"),
        ('joint = "microwave"\nto = 0.5', "outside the range of microwave, -2.094 to 0"),
        ('body = "kettle"\nto = [0, -0.5]', "nothing for it to stand on"),
        ('body = "kettle"\nto = [-0.7, 0.8]', "it would be inside something"),
        ('body = "kettle"\nto = 0.3', "a target of 2 finite numbers"),
        ('joint = "microwave"\nto = "-0.4"', "a wrong `to`"),
        ('joint = "microwave"\nto = nan', "a wrong `to`"),
        ('joint = "microwave"\nto = -0.4\nwithin = 0', "a wrong `within`"),
        ('joint = "microwave"\nto = -0.4\nwithin = 0.5', "wider than the way"),
        ('joint = "microwave"\nto = -0.2\nwithin = 0.3', "wider than the way.* less than 0.2"),
        ('body = "kettle"\nto = [0, 0.55]\nwithin = 0.01', "a body needs at least 0.02"),
        ('joint = "microwave"\nto = -0.4\nwithn = 0.1', "'withn'; did you mean within"),
        ('joint = "microwave"\nto = -0.4\ngrasp = { yow = 1 }', "'grasp.yow'; did you mean yaw"),
        ('joint = "microwave"\nto = -0.4\ngrasp = { speed = 0 }', "a wrong `grasp.speed`"),
        ('joint = "microwave"\nto = -0.4\nhandle = "slide_site"', "handle .* microhandle_site"),
        ('joint = "microwave"', "needs the key `to`"),
        ("to = -0.4", "needs either `joint` or `body`"),
    ],
)
def test_a_goal_that_makes_no_sense_is_refused_by_name(read, body, cause):
    with pytest.raises(ValueError, match=f"goals.toml: the goal 'mine'.*{cause}"):
        read(f"[goals.mine]\n{body}")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("[goals.microwave]", "already called 'microwave'"),
        ("[goals.Slide_Cabinet]", "already called 'slide_cabinet'"),
        ("[goals.open_slide]", "already called 'open_slide'"),
        ('[goals."../up"]', "a name that could be a file's"),
        ("[goals.nul]", "a name that could be a file's"),
        ("[goals.full]", "a name that could be a file's"),
        ("[goal.mine]", "one table for each goal"),
        ("[goals]", "must be a table"),
        ("[goals.mine", "line 1"),
        ('[goals.mine]\njoint = "microwave"\nto = -1\n[goals.Mine]', "mine twice"),
    ],
)
def test_a_name_that_cannot_be_used_is_refused(read, header, cause):
    with pytest.raises(ValueError, match=cause):
        read(f'{header}\njoint = "microwave"\nto = -0.4')


def test_the_built_in_twenty_move_nine_parts_both_ways():
    assert len(FULL) == 20 and BUILT_IN.names("full") == tuple(FULL)
    assert {goal.part.name for goal in FULL.values()} == PARTS.keys() - {"left_hinge_cabinet"}
    assert all(goal.say for goal in FULL.values())


def test_a_declared_goal_is_done_only_once_its_part_is_still():
    goal = FULL["open_slide"]
    assert goal.is_done(at(goal, (0.34,), 0.14)) and not goal.is_settled(at(goal, (0.34,)))
    assert goal.reached(at(goal, (0.37,), 0.15)) and not goal.is_done(at(goal, (0.37,), 0.15))
    assert not goal.reached(at(goal, (0.33,))) and not goal.reached(at(goal, (0.41,)))


def test_the_kettle_must_stand_upright():
    goal = FULL["kettle_back_right"]
    there, height = at(goal, goal.target), goal.observed[-1] + 1
    held_up, tilted = there.copy(), there.copy()
    held_up[height] += 0.02
    tilted[height + 1 : height + 5] = np.cos(0.1), np.sin(0.1), 0, 0  # 11.5 degrees
    assert goal.is_done(there) and goal.name in FULL.reached(there)
    for observation in (held_up, tilted):
        assert not goal.is_done(observation) and goal.name not in FULL.reached(observation)


@pytest.mark.parametrize("shaping", SHAPINGS)
def test_shaping_works_for_a_target_at_the_reset_pose(shaping):
    goal = FULL["close_slide"]
    far, near = potential(
        shaping, np.array([at(goal, (0.37,)), at(goal, (0.1,))]), goal, Kinematics(SCENE)
    )
    assert 0 < far < near < 1


@pytest.mark.parametrize("physics", ["stock", "fast"])
def test_an_episode_starts_from_another_place_of_the_part_with_the_arm_moved(
    read, tmp_path, physics
):
    read(CLEAN)
    env = make_env("close_microwave", physics=physics, goal_file=tmp_path / "goals.toml")
    starts = np.array([env.reset(seed=seed)[1]["observation"] for seed in range(12)])
    doors = starts[:, PARTS["microwave"].observed].round(2).ravel()
    assert set(doors) == {-0.75, -0.4} and starts[:, :7].std(axis=0).min() > 0.01
    assert np.array_equal(env.reset(seed=3)[1]["observation"], starts[3])
    assert env.step(np.zeros(9))[1:3] == (0, False)


def test_a_knob_starts_with_its_burner_lit():
    env = make_env("front_left_off")
    env.reset(seed=0)
    knob, (burner, ratio) = env.unwrapped.data.joint("knob_Joint_2"), PARTS["knob_Joint_2"].follower
    assert (
        knob.qpos[0]
        == -0.88
        == pytest.approx(env.unwrapped.data.joint(burner.name).qpos[0] * ratio)
    )


@pytest.mark.parametrize("name", ["Tür_öffnen", "дверь", "दरवाज़ा", "ประตู", "開ける", "در\u200cباز"])  # noqa: RUF001
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_in_any_script_is_taken_however_its_accents_are_saved(read, name, form):
    text = f'[goals."{name}"]\njoint = "microwave"\nto = -0.4\nsay = " {name}\\n  {name}"\n'
    goals = read(unicodedata.normalize(form, text))
    goal = goals.find(unicodedata.normalize("NFD", name))
    assert (goal.name, goal.say) == (name.lower(), (f"{name} {name}",))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("[goals.tür]", "needs quotes"),
        (f'[goals."{"𠀀" * 60}"]', "could be a file's"),
        ('[goals.a]\nsay = ["open", " "]', "blank"),
        ('[goals.a]\nsay = "op\\u0000en"', "is not text"),
    ],
)
def test_words_that_could_not_be_stored_are_refused_as_the_file_is_read(read, table, cause):
    with pytest.raises(ValueError, match=cause):
        read(f'{table}\njoint = "microwave"\nto = -0.4\n')
