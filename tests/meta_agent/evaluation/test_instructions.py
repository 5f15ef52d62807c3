import json

import gymnasium as gym
import numpy as np
import pytest

from brigade_errors import InputError
from meta_agent import evaluate, load_policy
from meta_agent.evaluation.results import CommandsEvaluation, CommandsResult
from wrappers import make_env
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.phrasings import seen_phrasings, unseen_phrasings

ENV = "meta_agent.envs:Brigade/Instructions-v0"
BLANK = {"cameras": ["wrist"], "size": (32, 16), "blind": True}


class Expert:
    """It is handed the true state on the side, and hears sentences through `hears`."""

    def __init__(self, hears=lambda sentence: sentence):
        self.policy, self.hears, self.shown = load_policy("pretrained-full"), hears, []

    def observe(self, step, state, goals):
        self.state = state

    def reset(self):
        self.policy.reset()
        self.sentence = None

    def act(self, observation):
        self.shown.append(observation)
        if observation["task"] != self.sentence:
            self.sentence = observation["task"]
            self.policy.add(self.policy.understand(self.hears(self.sentence)))
        return self.policy.act(self.state)

    def test(self, **options):
        return evaluate(self, instructions=True, observer=self.observe, **BLANK, **options)


class Answers:
    def __init__(self, answer):
        self.answer, self.asked = answer, []

    def reset(self):
        pass

    def act(self, observation):
        self.asked.append(observation["task"])
        return self.answer


def test_an_expert_follows_unseen_sentences_and_the_environment_plays_the_same_episode():
    result = (expert := Expert()).test(episodes=1, seed=10_003, phrasings="unseen")
    assert result.length == 5 and "ranges x1" in result.kitchen
    assert all(one.keys() == {"pixels", "agent_pos", "task"} for one in expert.shown)
    assert expert.shown[0]["pixels"]["wrist"].shape == (16, 32, 3)

    env, rewards, over = gym.make(ENV, phrasings="unseen", **BLANK), [], False
    observation, info = env.reset(seed=10_003)
    expert.reset()
    while not over:
        assert observation["task"] == env.get_wrapper_attr("task_description")
        assert observation["task"] in unseen_phrasings(built_in_goals()[info["goal"]])
        expert.state = info["observation"]
        observation, reward, over, truncated, info = env.step(expert.act(observation))
        assert observation in env.observation_space and not truncated
        rewards.append(reward)
    assert info["is_success"] and info["length"] == 5
    assert (np.flatnonzero(rewards) + 1).tolist() == np.cumsum(result.trials[0].done).tolist()


def test_a_policy_that_ignores_the_sentence_fails():
    assert Expert(lambda _: "open the hinged cabinet").test(episodes=3).length < 0.5


def test_an_episode_depends_on_its_seed_alone():
    def last(goals, **options):
        evaluate(idle := Answers(np.zeros(9)), goals, instructions=True, max_steps=1, **options)
        return idle.asked[-1]

    goals = list(built_in_goals().names("full"))
    assert last(goals, episodes=4, seed=7) == last(goals[::-1], episodes=1, seed=10)
    assert len({last(goals, episodes=1, seed=seed) for seed in range(4)}) > 1


def test_a_chunk_is_played_whole_unless_the_sentence_changes():
    evaluate(idle := Answers(np.zeros((8, 9))), instructions=True, episodes=1, max_steps=20)
    assert len(idle.asked) == 3

    class Padding(Expert):
        """It plays each command in a second kitchen, and answers with that and much more."""

        def act(self, observation):
            if not self.shown:
                self.state, actions, reward = self.twin.reset(seed=10_000)[1]["observation"], [], 0
                while not reward:
                    actions.append(super().act(observation))
                    _, reward, _, _, info = self.twin.step(actions[-1])
                    self.state = info["observation"]
                self.steps = len(actions)
                return np.vstack((actions, np.zeros((500, 9))))
            self.asked_again = observation["task"] != self.sentence
            return np.zeros((500, 9))

    (padding := Padding()).twin = gym.make(ENV, **BLANK)
    assert padding.test(episodes=1).trials[0].done == (padding.steps, None) and padding.asked_again


@pytest.mark.parametrize(
    "answer", [np.zeros(8), np.zeros((4, 8)), np.zeros((0, 9)), np.zeros((1, 2, 9)), None]
)
def test_an_answer_of_the_wrong_shape_is_refused(answer):
    with pytest.raises(InputError, match="must be 9 finite numbers"):
        evaluate(Answers(answer), instructions=True, episodes=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cameras": ["ceiling"]}, "unknown camera 'ceiling'"),
        ({"layouts": "fixed", "vary": 2}, "can't be combined"),
        ({"arrange": True}, "can't be combined"),
        ({"phrasings": "new"}, "seen or unseen"),
        ({"instructions": False, "blind": True}, "need instructions"),
    ],
)
def test_wrong_arguments_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(Answers(None), **{"instructions": True} | options)


def test_a_users_scene_is_asked_by_its_goals_names(bench):
    env = gym.make(ENV, scene=(scene := bench()), layouts="fixed", **BLANK)
    observation, info = env.reset(seed=0)
    assert observation["task"] == info["goal"].replace("_", " ")
    with pytest.raises(InputError, match="has no unseen phrasings"):
        gym.make(ENV, scene=scene, phrasings="unseen")
    with pytest.raises(InputError, match="at least one camera"):
        gym.make(ENV, scene=scene, cameras=[])


def test_shares_in_a_row_and_their_intervals():
    trials = [
        CommandsResult(("a",) * 3, done, 0) for done in [(None,), (5, None), (5, 5, 5), (5, 5, 5)]
    ]
    figures = CommandsEvaluation(("a",), trials, kitchen_scene(), instructions="seen").figures()
    assert (figures["length"], figures["in_a_row"]) == (1.75, [0.75, 0.5, 0.5])
    assert figures["in_a_row_intervals"][1] == [0.15, 0.85]


def test_each_built_in_goal_has_twelve_phrasings_that_mean_it_and_four_are_in_no_dataset():
    seen = {text for goal in built_in_goals().values() for text in seen_phrasings(goal)}
    for policy in map(load_policy, ("pretrained", "pretrained-full")):
        for goal in map(policy.goal_set.find, policy.goals):
            texts = {*seen_phrasings(goal), *unseen_phrasings(goal)}
            assert len(texts) == 12 and len(texts - seen) == 4
            assert {text: policy.understand(text) for text in texts} == {
                text: [goal.name] for text in texts
            }


def test_the_command_prints_the_length_and_the_shares(brigade):
    flags = "--instructions", "--layouts", "fixed", "--commands", 2, "--episodes", 1, "--json"
    figures = json.loads(brigade("test", "pretrained-full", *flags)[1])
    assert (figures["length"], figures["in_a_row"]) == (2, [1, 1])
    assert figures["kitchen"] == "stock kitchen"


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (lambda: make_env("light_on"), 280),
        (lambda: gym.make("meta_agent.envs:Brigade/Goal-v0", goal="light_on"), 140),
        (lambda: gym.make(ENV, goals=["light_on"], **BLANK), 1000),
    ],
)
def test_environments_have_what_lerobots_loop_reads(make, steps):
    envs = gym.vector.SyncVectorEnv([make])
    envs.reset(seed=0)
    assert envs.call("task") == envs.call("task_description")
    assert envs.call("_max_episode_steps") == (steps,)
    assert envs.call("task_description")[0] in seen_phrasings(built_in_goals()["light_on"])
