import dataclasses
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from meta_agent.config.distillation import Distillation
from meta_agent.control.policy import Policy
from meta_agent.control.student import Student, StudentWeights, forward
from meta_agent.control.weights import PolicyWeights
from meta_agent.distilling import collecting
from meta_agent.distilling.collecting import Collector, Job, Steps
from meta_agent.distilling.learner import Learner, Memory
from meta_agent.distilling.muon import orthogonalised
from meta_agent.distilling.network import Network
from meta_agent.evaluation.protocol import evaluate
from meta_agent.language.reader import Reader
from meta_agent.rollout.loop import play

GOALS = "light_on", "light_off", "open_slide", "close_slide"
SETTINGS = Distillation(GOALS, ("front", "wrist"), (24, 16), blind=True, width=32)


@pytest.fixture(scope="module")
def expert():
    return dataclasses.replace(PolicyWeights.load("pretrained-full"), carry_action=False)


def new_learner(expert):
    torch.manual_seed(0)
    return Learner(Network(expert.scene, SETTINGS), "cpu")


def collect(expert, share, number=0):
    """One episode's labelled steps, and what was really played."""
    rollouts = []
    with mock.patch.object(collecting, "play", lambda *given: rollouts.append(play(*given))):
        job = Job(number, 1, new_learner(expert).averaged(), share)
        return Collector(expert, SETTINGS).collect(job), *rollouts


@pytest.fixture(scope="module")
def shown(expert):
    return collect(expert, 1.0)


def test_labels_are_the_whole_policys_which_lets_go_after_the_sentence_changes(expert, shown):
    collected, rollout = shown
    steps, policy = collected.steps, Policy(expert, recovery=False, added_steps=False)
    active = steps.cue[:, :-1].argmax(axis=1)
    policy.reset([GOALS[number] for number in active[np.diff(active, prepend=-1) != 0]])
    whole = np.array([policy.act(observation) for observation in rollout.observations[:-1]])
    is_due, letting_go = steps.hand_over == 1, steps.cue[:, -1] == 0
    assert (collected.done, collected.failed, is_due.sum()) == (3, 0, 2)
    assert letting_go.sum() > 8 and letting_go[is_due].all()
    # The student hands over one step later, since it decides that along with its action.
    np.testing.assert_allclose(steps.action[~is_due], whole[~is_due], atol=1e-5)
    np.testing.assert_allclose(rollout.actions, steps.action, atol=1e-6)


def test_once_weaned_the_student_drives_and_each_job_has_another_layout(expert, shown):
    collected, rollout = collect(expert, 0.0, number=1)
    network, steps = new_learner(expert).averaged(), collected.steps
    own = [forward(network, *given)[0] for given in zip(*steps[:3], strict=True)]
    np.testing.assert_allclose(rollout.actions, own)
    assert collected.failed == 1 and np.abs(steps.action - own).mean() > 0.2
    assert (rollout.observations[0][59:62] != shown[1].observations[0][59:62]).all()


def test_the_averaged_student_comes_to_act_as_it_was_shown(expert, shown):
    learner, steps = new_learner(expert), shown[0].steps

    def error():
        network = learner.averaged()
        actions = [forward(network, *given)[0] for given in zip(*steps[:3], strict=True)]
        return np.abs(actions - steps.action).mean()

    before = error()
    for _ in range(160):
        learner.update(steps)
    assert error() < before / 3


def test_a_restored_learner_goes_on_as_if_it_had_not_stopped(expert, shown):
    first, second, steps = new_learner(expert), new_learner(expert), shown[0].steps
    for _ in range(3):
        first.update(steps)
    second.restore(first.to_stored() | {"network": first.averaged()}, first.updates)
    assert first.update(steps) == second.update(steps)
    np.testing.assert_equal(first.averaged(), second.averaged())


def test_the_network_is_the_same_in_torch_and_in_numpy(expert, shown):
    network, steps, rng = Network(expert.scene, SETTINGS), shown[0].steps, np.random.default_rng(0)
    given = rng.integers(256, size=steps.pictures.shape, dtype=np.uint8), steps.joints, steps.cue
    with torch.no_grad():
        network.hand_over.bias -= network(*map(torch.tensor, given)).hand_over.mean()
        expected = network(*map(torch.tensor, given))
    arrays = {name: one.numpy() for name, one in network.state_dict().items()}
    actions, hand_overs = zip(
        *(forward(arrays, *one) for one in zip(*given, strict=True)), strict=True
    )
    np.testing.assert_allclose(actions, expected.action, atol=1e-4)
    assert list(hand_overs) == (expected.hand_over > 0).tolist()


def test_the_memory_keeps_the_latest_steps_that_fit():
    memory = Memory(10 * 6 * 8)
    for first in range(0, 28, 4):
        memory.add(Steps(*[np.arange(first, first + 4, dtype=np.int64)] * 6))
    drawn = memory.sample(500, np.random.default_rng(0))
    assert len(memory) == 10 and set(drawn.action) == set(range(18, 28))
    np.testing.assert_array_equal(drawn.pictures, drawn.action)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_an_update_is_made_nearly_orthogonal_and_keeps_its_directions(shape):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = u.T @ orthogonalised(u * torch.logspace(0, 1.5, 8) @ v) @ v.T
    np.testing.assert_allclose(found.diag(), 1, atol=0.35)
    np.testing.assert_allclose(found - found.diag().diag(), 0, atol=1e-3)


def test_a_student_is_not_asked_for_commands_that_need_added_steps(with_conditions):
    """Each added step would bring a command more time."""
    goals = with_conditions()
    settings = dataclasses.replace(SETTINGS, goals=tuple(goals))
    network = Learner(Network(goals.scene, settings), "cpu").averaged()
    reader = Reader.fit({name: [name] for name in goals})
    student = Student(StudentWeights(goals, reader, settings.cameras, (24, 16), True, network))
    other = SimpleNamespace(reset=student.reset, act=student.act)
    test = {"instructions": True, "episodes": 6, "max_steps": 1, "cameras": settings.cameras}
    own = evaluate(student, **test)
    usual = evaluate(other, **test, scene=goals, size=(24, 16), blind=True)
    assert own.instructions == "seen phrasings, blank pictures, no added steps"
    assert {trial.steps for trial in own.trials} == {1} < {trial.steps for trial in usual.trials}
