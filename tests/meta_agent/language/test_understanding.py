import dataclasses
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_agent import BrigadeError, load_policy
from meta_agent.language.understanding import LONGEST_SENTENCE, Interpreter
from wrappers.kitchen import built_in_goals

KITCHEN = built_in_goals()
BURNERS = "front_left", "front_right", "back_left", "back_right"


@pytest.fixture(scope="module")
def understand():
    return load_policy("pretrained-full").understand


def renamed(**names):
    """An interpreter for some kitchen goals under other names, with nothing to `say`."""
    goals = [dataclasses.replace(KITCHEN[old], name=new, say=()) for old, new in names.items()]
    return Interpreter(goals, "lab").understand


def test_the_sentences_that_it_was_tuned_on(pytestconfig):
    outcomes = runpy.run_path(pytestconfig.rootpath / "scripts/benchmarks/sentences.py")["outcomes"]
    found = dict(outcomes(pytestconfig.rootpath / "tests/fixtures/sentences.json"))
    assert len(found) > 300
    assert {text: outcome for text, outcome in found.items() if outcome != "right"} == {
        "On the back right burner, put the kettle.": "refused",
        "1. open microwave 2. turn on light 3. close microwave": "refused",
        "Step one, shut the hinged door. Step two, light the left front burner.": "refused",
    }


@pytest.mark.parametrize("run", ["pretrained", "pretrained-full"])
def test_each_goal_answers_to_its_name_and_its_own_sentences_also_among_others(run):
    policy = load_policy(run)
    for name in policy.goals:
        for text in (name, *policy.goal_set[name].say):
            assert policy.understand(text) == policy.understand(f"Please {text}.") == [name]


@pytest.mark.parametrize(
    ("sentence", "goals"),
    [
        ("open the microwave after you turn the light on", ["light_on", "open_microwave"]),
        ("before you close it, open the microwave", ["open_microwave", "close_microwave"]),
        ("turn the burners off", [f"{burner}_off" for burner in BURNERS]),
        (
            "all burners on except the front left and the back left",
            [f"{b}_on" for b in BURNERS[1::2]],
        ),
        ("turn on the front left and right burners", ["front_left_on", "front_right_on"]),
        (
            "open both cabinets, then shut them",
            ["open_slide", "open_hinge", "close_slide", "close_hinge"],
        ),
        ("open the sliding cabinet and close the other cabinet", ["open_slide", "close_hinge"]),
        ("turn off the front left and on the back right", ["front_left_off", "back_right_on"]),
        ("light on and open the microwave since it is dark", ["light_on", "open_microwave"]),
        ("the light is off and I want it on, then open the slide", ["light_on", "open_slide"]),
        ("the front left burner is on, make sure the light is on", ["light_on"]),
        (
            "open the slide, after turning the light on, then shut it",
            ["light_on", "open_slide", "close_slide"],
        ),
        ("open the microwave and turn on the light before", ["light_on", "open_microwave"]),
        ("left burners on, apart from the front left", ["back_left_on"]),
        ("grab the kettle on the front left and put it back right", ["kettle_back_right"]),
        ("It\u2019s dark.\nLIGHTS ON!", ["light_on"]),
    ],
)
def test_order_groups_and_pointers(understand, sentence, goals):
    assert understand(sentence) == goals


@pytest.mark.parametrize(
    ("sentence", "said"),
    [
        ("open the cabinet", "more than one thing; nearest: open_slide, open_hinge"),
        ("open the right cabinet", "no goal for"),
        ("turn the left burner back on", "nearest: front_left_on, back_left_on"),
        ("turn on one of the burners", "leaves a choice open"),
        ("don't open the microwave", "what not to do; nearest: open_microwave"),
        ("microwave open?", "question"),
        ("the light is on", "asks for nothing"),
        ("I opened the microwave and turned on the light", "is in no goal"),
        ("open the microwave, and turn off the burners that are on", "no goal for"),
        ("close the microwave and turn off the light we are done", "is in no goal"),
        ("turn off the front left burner when it is on", "a condition"),
        ("stop turning off the light", "what not to do"),
        ("undo opening the microwave", "no goal for"),
        ("nto open the microwave", "what not to do"),
        ("turn on the front left, sorry, front right burner", "what not to do"),
        ("turn on the front left, I mean the front right", "is in no goal"),
        ("open the microwave last, turn on the light", '"last" is in no goal'),
        ("move the kettle to the front right and then put it back", "leaves a choice open"),
        ("turn on the light and open the fridge", '"fridge" is in no goal'),
        ("put the plate on the front left burner", "no goal for"),
        ("put the front left burner on the kettle", "put the front left burner"),
        ("", "it can do: open_microwave, close_microwave, open_slide, close_slide and 16 more"),
        ("a" * (LONGEST_SENTENCE + 1), "at most 500 characters"),
        (None, "must be text"),
    ],
)
def test_a_refusal_says_why_and_what_it_could_do(understand, sentence, said):
    with pytest.raises(BrigadeError, match=said):
        understand(sentence)


def test_a_run_with_only_one_direction_does_not_take_the_other_for_it():
    understand = load_policy("pretrained").understand
    assert understand("open the microwave and the hinged cabinet") == ["microwave", "hinge cabinet"]
    for sentence in ("close the microwave", "turn on the kettle", "lights off", "leave the kettle"):
        with pytest.raises(BrigadeError):
            understand(sentence)


def test_a_users_own_words_go_before_english():
    understand = renamed(open_slide="OpenFirstHatch", open_hinge="open_second_hatch")
    assert understand("open the second hatch and then the first hatch") == [
        "open_second_hatch",
        "OpenFirstHatch",
    ]
    understand = renamed(
        open_slide="open_hatch_1", open_hinge="open_hatch_2", light_on="Tür öffnen"
    )
    assert understand("please open hatch two") == ["open_hatch_2"]
    assert understand("open the two hatches") == ["open_hatch_1", "open_hatch_2"]
    assert understand("tu\u0308r öffnen, then open hatch 1") == ["Tür öffnen", "open_hatch_1"]


@pytest.mark.parametrize(
    ("names", "sentence", "found"),
    [
        (("lever_1", "lever_2"), "set the lever to 2. then lever 1", ["lever_2", "lever_1"]),
        (("lever_90", "lever_-45"), "turn the lever to -90", None),
        (("lever_plus", "lever_minus"), "lever to plus, please", ["lever_plus"]),
        (("lever_to_a", "lever_to_b"), "move the lever", None),
        (("open_lever", "open_lever_fully"), "open the lever fully", ["open_lever_fully"]),
        (("lever_in_slot", "lever_up"), "put the lever on the slot", None),
        (("मेज़_खोलो", "मेज़_खाली"), "मेज़ खाली", ["मेज़_खाली"]),
        (("打开抽屉", "关上抽屉"), "打不开抽屉", None),
    ],
)
def test_names_of_any_kind_are_told_apart(names, sentence, found):
    understand = renamed(light_on=names[0], light_off=names[1])
    if found:
        assert understand(sentence) == found
    else:
        with pytest.raises(BrigadeError):
            understand(sentence)


PIECES = (
    "open it them and , after before except both the kettle light on off left burners is ? 2 first"
)


@given(st.text(max_size=40) | st.lists(st.sampled_from(PIECES.split()), max_size=9).map(" ".join))
def test_any_text_gives_goals_or_a_refusal(understand, text):
    try:
        goals = understand(text)
    except BrigadeError as error:
        assert "nearest: " in str(error) or "it can do: " in str(error)
    else:
        assert goals and set(goals) <= set(KITCHEN)
