import pytest

from meta_agent.language.reader import Reader
from meta_agent.language.understanding import SentenceError

NAMES = "open drawer", "close drawer", "red on green", "green on red", "lamp on", "lamp off"


@pytest.fixture(scope="module")
def reader():
    return Reader.fit({name: [name] for name in NAMES})


@pytest.mark.parametrize(
    ("sentence", "goal"),
    [
        *((name, name) for name in NAMES),
        ("Please SHUT the drawers!", "close drawer"),
        ("put the green one on the red one", "green on red"),
        ("put out the lamp", "lamp off"),
    ],
)
def test_it_goes_by_stems_synonyms_and_the_order_of_words(reader, sentence, goal):
    assert reader.goals[reader.read(sentence)] == goal


@pytest.mark.parametrize(
    "sentence",
    [
        "",
        "open the fridge",
        "don't open the drawer",
        "do not open the drawer",
        "the drawer",
        "x" * 501,
        None,
    ],
)
def test_an_unclear_sentence_is_refused(reader, sentence):
    with pytest.raises(SentenceError):
        reader.read(sentence)


def test_even_a_reader_of_one_goal_refuses_a_sentence_without_its_words():
    with pytest.raises(SentenceError, match="does not clearly ask"):
        Reader.fit({"wave": ["wave"]}).read("please")


def test_goals_that_share_a_sentence_are_refused():
    with pytest.raises(SentenceError, match="one of a, b; give them other sentences"):
        Reader.fit({"a": ["open it"], "b": ["open it"], "c": ["shut it"]})
