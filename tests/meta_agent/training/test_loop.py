"""The loop's decisions: when to stop, what to keep, and what its callbacks see."""

import csv

import pytest

from checkpoints.progress import read_progress
from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.config.settings import VALIDATION_SEED
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.results import EpisodeResult
from meta_agent.training import selection
from meta_agent.training.callbacks import Callback
from meta_agent.training.loop import Trainer
from meta_agent.training.worker import Worker
from wrappers.kitchen.stock import StockSimulator
from wrappers.simulators import MujocoSimulator

pytestmark = pytest.mark.usefixtures("here")


class Recorder(Callback):
    def __init__(self):
        self.moments, self.evaluations = [], []

    def on_start(self, training):
        self.moments.append("start")

    def on_job(self, training):
        self.moments.append(training.activity)

    def on_evaluation(self, training):
        self.moments.append("evaluation")
        self.evaluations.append((training.evaluation.weights["digest"], training.is_best))

    def on_end(self, training):
        self.moments.append("end")


@pytest.fixture
def evaluations_take(monkeypatch):
    """Makes evaluations come quickly, each with the next of these step counts; None fails."""

    def script(*counts):
        waiting, rounds = iter(counts), []

        def test(_worker, _weights, goals, seed):
            """A tuple gives the rounds of one evaluation, and its last count repeats."""
            if seed == VALIDATION_SEED:
                rounds[:] = count if isinstance(count := next(waiting), tuple) else [count]
            if (steps := rounds[min(seed - VALIDATION_SEED, len(rounds) - 1)]) is None:
                return EpisodeResult(tuple(goals), {}, frozenset(), 280)
            return EpisodeResult(tuple(goals), dict.fromkeys(goals, steps), frozenset(goals), steps)

        monkeypatch.setattr(Worker, "test", test)
        monkeypatch.setattr(selection, "_FIRST_GAP", 30)

    return script


@pytest.mark.parametrize(
    "counts",
    [
        (50, 50, 38),
        (50, 50, 37, 36),
        (50, 50, None, 50, 50),
        (50, 50, (50, 50, 50, 50, None), 50),
    ],
)
def test_it_stops_once_it_gains_little_pace_and_five_rounds_have_no_failure(
    counts, evaluations_take, tiny, capsys
):
    evaluations_take(*counts)
    meta = MetaAgent(None, ["kettle"], **tiny, imitation_fade=1)
    meta.train(callbacks=(recorder := Recorder()))
    assert len(recorder.evaluations) == len(counts)
    assert "(100% of 5 in all)" in (out := capsys.readouterr().out)
    assert "Stopped: it is reliable" in out


def test_it_does_not_stop_before_the_imitation_term_has_half_faded(evaluations_take, tiny):
    evaluations_take(*[50] * 50)
    meta = MetaAgent(None, ["kettle"], **tiny, imitation_fade=80)
    meta.train()
    assert 40 <= meta.agent_dict["kettle"].updates < 80


def test_learning_beside_the_attempts_repeats_from_its_seed_and_loses_no_update(tiny, latest):
    digests = []
    for workers in (2, 2, 1):
        meta = MetaAgent(
            None, ["kettle"], **tiny | {"workers": workers, "eval_episodes": 0}, steps=300
        )
        meta.train()
        facts = latest(meta.run_dir).facts
        assert facts["totals"]["updates"] == facts["policy"]["networks"]["kettle"]["updates"] > 40
        digests.append(load_policy(meta.run_dir, checkpoint="latest").provenance["digest"])
    assert digests[0] == digests[1] != digests[2]


def test_eval_every_fixes_the_spacing_of_evaluations(evaluations_take, tiny):
    evaluations_take(*[50] * 20)
    meta = MetaAgent(None, ["kettle"], **tiny, steps=300, eval_every=100)
    meta.train()
    steps = [int(row["step"]) for row in read_progress(meta.run_dir / "progress.csv")]
    assert [step // 100 for step in steps] == [0, 1, 2, 3]


@pytest.mark.parametrize("settings", [{"early_stop": False, "steps": 200}, {"steps": 200}])
def test_a_budget_of_steps_is_used_up_however_well_it_goes(
    settings, evaluations_take, tiny, latest
):
    evaluations_take(*[50] * 20)
    meta = MetaAgent(None, ["kettle"], **tiny, **settings)
    meta.train()
    assert latest(meta.run_dir).facts["totals"]["steps"] == 200


def test_best_is_by_success_and_then_by_speed_and_that_outlasts_a_command(evaluations_take, tiny):
    evaluations_take(None, 90, None, 40, 40, 70, 70)
    meta, recorder = MetaAgent(None, ["kettle"], **tiny, imitation_fade=1), Recorder()
    for _ in range(2):
        meta.train(callbacks=recorder)
    digests, chosen = zip(*recorder.evaluations, strict=True)
    assert chosen == (True, True, False, True, True, False, False) and len(set(digests)) == 7
    assert load_policy(meta.run_dir).provenance["digest"] == digests[4]
    assert load_policy(meta.run_dir, checkpoint="latest").provenance["digest"] == digests[-1]
    with (meta.run_dir / "progress.csv").open() as file:
        assert tuple(row["weights"] for row in csv.DictReader(file)) == digests


@pytest.mark.parametrize("workers", [1, 2])
def test_a_callback_sees_each_stage_can_take_the_policy_and_can_stop(tiny, workers):
    class Stopping(Recorder):
        def on_job(self, training):
            super().on_job(training)
            if training.episodes >= 3:
                self.moments.append(training.policy().goals)
                training.stop()

    meta = MetaAgent(None, ["microwave", "kettle"], **tiny | {"workers": workers})
    meta.train(callbacks=[recorder := Stopping()])
    assert list(dict.fromkeys(recorder.moments)) == [
        *("start", "demonstrating", "imitating", "evaluation", "practising"),
        *(("microwave", "kettle"), "end"),
    ]
    assert recorder.moments[-2] == "evaluation"
    # Besides those three, each worker may have one under way, and three may be waiting for one.
    assert 3 <= Run(meta.run_dir).latest.load().facts["totals"]["episodes"] <= 3 + 2 + 3


def test_practice_the_choice_of_best_and_the_test_have_seeds_of_their_own(
    brigade, tiny_flags, monkeypatch
):
    seeds = {MujocoSimulator: [], StockSimulator: []}
    for kind, used in seeds.items():

        def reset(simulator, seed=None, used=used, original=kind.reset):
            used.append(seed)
            return original(simulator, seed)

        monkeypatch.setattr(kind, "reset", reset)
    flags = "--goals", "microwave", "--episodes", 20, "--eval-episodes", 2, "--test-episodes", 2
    assert brigade("train", *tiny_flags, *flags)[0] == 0
    practised = [seed for seed in seeds[MujocoSimulator] if seed is not None]
    assert len(practised) >= 20 and max(practised) < 9000
    assert seeds[StockSimulator] == [9000, 9001, 9000, 9001, 10_000, 10_001]


def test_whatever_changes_the_weights_is_evaluated_and_nothing_else(run, brigade, tiny_flags):
    resume = "train", "--resume", "--run-dir", "new"
    brigade("train", *tiny_flags, "--goals", "kettle", "--steps", 0, "--run-dir", "new")
    assert "held" not in brigade(*resume)[1]
    out = brigade(*resume, "--pretrain-updates", 30)[1]
    assert f"weights {load_policy('new', checkpoint='latest').provenance['digest']}" in out
    brigade(*resume, "--steps", 30, "--eval-episodes", 0)
    assert "step 30: " in brigade(*resume, "--steps", 0, "--eval-episodes", 1)[1]


@pytest.mark.parametrize(
    "flags",
    [
        ("--updates-per-step", 10**7),
        ("--pretrain-updates", 10**9),
        ("--no-teacher", "--no-tidy", "--goal-steps", 10**9, "--max-steps", 10**9),
    ],
)
def test_minutes_cut_short_a_job_that_would_take_hours(flags, brigade, tiny_flags, latest):
    common = "--goals", "hinge_cabinet", "--minutes", 0.07, "--eval-episodes", 0, "--run-dir", "run"
    status, out, _ = brigade("train", *tiny_flags, *common, *flags)
    assert status == 0 and "the time is up" in out
    done = latest("run").facts["goals"]["hinge cabinet"]
    counts = latest("run").facts["policy"]["networks"]["hinge cabinet"]
    assert [done[name] for name in ("updates", "imitation_updates")] == [
        counts[name] for name in ("updates", "imitation_updates")
    ]


def test_untrained_weights_never_become_best(tiny):
    class AtOnce(Callback):
        def on_job(self, training):
            training.stop()

    meta = MetaAgent(None, ["kettle"], **tiny)
    meta.train(callbacks=AtOnce())
    assert Run(meta.run_dir).latest.exists() and not Run(meta.run_dir).best.exists()


def test_a_resumed_run_keeps_time_to_evaluate_and_says_if_it_could_not(run, brigade, monkeypatch):
    flags = "--resume", "--run-dir", run, "--eval-episodes", 20
    left = []
    monkeypatch.setattr(
        Trainer, "_seconds_left", lambda self: left.append(self._schedule.closing_seconds()) or 9
    )
    monkeypatch.setattr(Trainer, "_may_play", lambda _: False)
    said = brigade("train", *flags, "--test-episodes", 5)[1]
    assert (
        "was cut short; `best` is unchanged" in said and "final test was skipped: the time" in said
    )
    assert left[0] > 4


def test_init_from_gives_a_script_the_sources_network_sizes(run):
    meta = MetaAgent(None, ["kettle"], init_from=run)
    meta.initialize_agents()
    assert meta.agent_dict["kettle"].settings.hidden == (16, 16)
