import csv
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree as ET

import pytest

from checkpoints.files import write_document
from checkpoints.progress import write_progress
from checkpoints.run import Run
from meta_agent.evaluation.results import EpisodeResult, Evaluation
from meta_agent.viewing.report.figures import PANELS, draw
from meta_agent.viewing.report.groups import Group, RunRecord, group_runs
from meta_agent.viewing.report.summary import Summary
from meta_agent.viewing.table_files import write_latex
from wrappers import GOALS
from wrappers.goals import Goal, GoalError


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text, self.unfolded = [], [], [], "", ""
        self.folded = False
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.folded |= tag == "details"
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        self.ids += [value for name, value in attributes if name == "id"]

    def handle_endtag(self, tag):
        self.folded &= tag != "details"

    def handle_data(self, data):
        self.text += data
        self.unfolded += "" if self.folded else data


def rows(*points):
    """Rows of `progress.csv` for (step, held) pairs, at 100 steps a second."""
    return [
        {"step": str(step), "seconds": str(step / 100), "held": str(held), "steps": "40"}
        | {"kitchen": "stock kitchen"}
        for step, held in points
    ]


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def copy(small_run, here, monkeypatch):
    """Copies the small run, and rewrites what it says of its training. Its tests are cut short."""
    monkeypatch.setattr("meta_agent.evaluation.stock.MAX_STEPS", 3)

    def make(name, seed, **settings):
        run = Run(shutil.copytree(small_run, here / name))
        run.describe(run.settings() | {"seed": seed} | settings, [], run.goal_table())
        write_progress(run.progress, rows((0, 0.1 * seed), (1000 + seed, 0.5 + 0.1 * seed)))
        return name

    return make


@pytest.fixture
def undrawn(monkeypatch):
    """Reports get blank figures, since drawing takes most of their time."""
    monkeypatch.setattr("meta_agent.viewing.report.page.draw", lambda *_: b"<svg></svg>")


def record(name, seed, progress=(), **settings):
    return RunRecord(name, seed, {"lr": 0.1} | settings, list(progress))


def evaluation(successes, episodes=10):
    won = EpisodeResult(("kettle",), {"kettle": 20}, frozenset({"kettle"}), 20)
    lost = EpisodeResult(("kettle",), {}, frozenset(), 280)
    return Evaluation(("kettle",), [won] * successes + [lost] * (episodes - successes), GOALS.scene)


def test_two_settings_with_three_seeds_each_are_two_bands(brigade, copy, here):
    runs = [copy(f"{lr}-{seed}", seed, lr=lr) for seed in range(3) for lr in (0.001, 0.002)]
    assert brigade("report", *runs, "--episodes", 1)[0] == 0
    page, files = Page(here / "report.html"), here / "report-files"
    for x in ("step", "seconds"):
        assert sum(name.startswith(f"band-held-{x}-") for name in page.ids) == 2
    assert "lr 0.001 (3 seeds)" in page.text and "lr 0.002 (3 seeds)" in page.text
    assert "batch_size" in page.text and "batch_size" not in page.unfolded
    assert [(row["group"], row["seeds"]) for row in table(files / "success.csv")] == [
        ("lr 0.001", "3"),
        ("lr 0.002", "3"),
    ]
    assert table(files / "settings.csv")[1] == {"group": "lr 0.002", "lr": "0.002"}
    assert sorted(row["run"] for row in table(files / "runs.csv")) == sorted(runs)
    first = table(files / "curves.csv")[0]
    assert (float(first["mean"]), float(first["high"])) == pytest.approx((0.1, 0.3484), abs=1e-4)
    assert (files / "success-by-time.pdf").read_bytes().startswith(b"%PDF")


def test_a_band_is_students_interval_and_a_seed_that_stopped_keeps_its_value():
    runs = [
        record("a", 0, rows((0, 0.0), (100, 0.4))),
        record("b", 1, rows((0, 0.0), (200, 0.5), (400, 0.5))),
        record("c", 2, rows((50, 0.6), (400, 0.6))),
    ]
    curve = Summary(Group("g", runs), [evaluation(5)] * 3).curve("step", "held")
    assert curve.x.tolist() == [50, 100, 200, 400]
    assert curve.mean == pytest.approx([0.925 / 3, 1.25 / 3, 0.5, 0.5])
    assert [side[-1] for side in curve.band] == pytest.approx([0.2516, 0.7484], abs=1e-4)
    assert curve.band[0][0] == 0


def test_success_is_the_mean_of_the_seeds_and_hand_overs_are_pooled():
    group = Group("g", [record("a", 0), record("b", 1), record("c", 2)])
    summary = Summary(group, [evaluation(400, 1000), evaluation(500, 1000), evaluation(600, 1000)])
    expected = {"seeds": 3, "attempts": 3000, "success": 0.5, "low": 0.252, "high": 0.748}
    assert summary.success() == summary.success("kettle") == expected | {"steps": 20}
    assert summary.pooled["handovers"]["reset"]["kettle"]["successes"] == 1500
    assert summary.curve("step", "held") is None


def test_a_legend_says_how_many_seeds_are_in_a_curve():
    never = [row | {"steps": ""} for row in rows((0, 0.0), (100, 0.0))]
    runs = [record("a", 0, rows((0, 0.5), (100, 1.0))), record("b", 1, never), record("c", 2)]
    summary = Summary(Group("g", runs), [evaluation(5)] * 3)
    assert b"g (2 of 3 seeds)" in draw([summary], [PANELS["success-by-steps"]], "svg")
    assert b"g (1 of 3 seeds)" in draw([summary], [PANELS["length-by-steps"]], "svg")


def test_each_seed_is_tested_once_and_on_episodes_of_its_own(brigade, copy, undrawn, monkeypatch):
    firsts = []

    def evaluate(policy, goals, *, seed, **options):
        firsts.append(seed)
        return evaluation(5)

    monkeypatch.setattr("meta_agent.evaluation.protocol.evaluate", evaluate)
    assert brigade("report", copy("a", 0), copy("b", 1), "./a/", "--episodes", 10, "--vary")[0] == 0
    assert firsts == [10_000, 10_010]
    assert "Robustness" not in Path("report.html").read_text("utf-8")


def test_robustness_is_success_against_the_greatest_displacement(brigade, copy, monkeypatch):
    def evaluate(policy, goals, *, vary, **options):
        if vary == 9:
            raise GoalError("no episode can start")
        return evaluation({None: 9, 0: 10, 2: 3}[vary])

    monkeypatch.setattr("meta_agent.evaluation.protocol.evaluate", evaluate)
    status, out, _ = brigade("report", copy("a", 0), "--vary", 2, 0, 9)
    assert status == 0 and "not tested with --vary 9: no episode can start" in out
    with Path("report-files/robustness.csv").open(encoding="utf-8-sig") as file:
        rows = [(float(row["centimetres"]), float(row["success"])) for row in csv.DictReader(file)]
    assert rows == [(0, 1.0), (10, 0.3)]
    assert "Greatest displacement (cm)" in Path("report.html").read_text("utf-8")
    assert Path("report-files/success-by-displacement.pdf").is_file()
    monkeypatch.setattr("meta_agent.viewing.report.page.draw", lambda *_: b"<svg></svg>")
    assert brigade("report", "a", "--vary")[0] == 0
    assert not [*Path("report-files").glob("robustness.*"), *Path().glob("*/*displacement*")]


def test_curves_say_how_their_evaluations_were_randomised(brigade, copy):
    run, label = Run(copy("late", 0, delay=1)), "modified kitchen (delay 1)"
    write_progress(run.progress, [*rows((0, 0.9)), rows((50, 0.4))[0] | {"kitchen": label}])
    assert brigade("report", "late", "--episodes", 1, "--vary")[0] == 0
    assert "evaluated with delay 1" in Page(Path("report.html")).text
    first = table(Path("report-files/curves.csv"))[0]
    assert (float(first["mean"]), first["kitchen"]) == (0.4, label)


def test_a_repeated_seed_is_not_counted_as_another():
    said = []
    groups = group_runs([record("a", 0), record("b", 1), record("again", 0)], {}, said.append)
    assert [[run.name for run in group.runs] for group in groups] == [["a", "b"], ["again"]]
    assert said == ["again is shown apart: a and again share seed 0, so they are not independent."]


def test_runs_that_define_a_goal_differently_are_not_seeds_of_each_other(copy):
    for seed, target in enumerate((0.1, 0.2)):
        run = Run(copy(f"run{seed}", seed, goals=["mine"]))
        goal = Goal.usual("mine", GOALS["slide cabinet"].part, (target,), 0.03)
        run.describe(run.settings(), [], GOALS.including(goal).to_table())
    assert (
        len(group_runs([RunRecord.read("run0", print), RunRecord.read("run1", print)], {}, print))
        == 2
    )


def test_a_run_that_lacks_a_newer_setting_is_grouped_with_its_default(copy):
    old = Run(copy("old", 0))
    settings = {name: value for name, value in old.settings().items() if name != "eval_every"}
    old.describe(settings, [], old.goal_table())
    assert (
        len(
            group_runs(
                [RunRecord.read("old", print), RunRecord.read(copy("new", 1), print)], {}, print
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ours a other", "a and other differ in more than the seed: gamma (0.9, 0.5)"),
        ("ours a again", "a and again share seed 0"),
        ("ours", "a name and then its runs"),
        ("ours a --group ours other", "given twice"),
        ("ours a missing", "there is no run at missing"),
    ],
)
def test_runs_that_cannot_be_grouped_are_refused_before_any_test(brigade, copy, here, words, cause):
    copy("a", 0, gamma=0.9), copy("again", 0, gamma=0.9), copy("other", 1, gamma=0.5)
    status, out, err = brigade("report", "--group", *words.split())
    assert status == 2 and cause in " ".join(err.split()) and "Testing" not in out
    assert not list(here.glob("report*"))


def test_a_sweep_stands_for_its_finished_trials(brigade, copy, undrawn, here):
    for seed in range(3):
        copy(f"sweep/trials/{seed}", seed)
    write_document(here / "sweep/sweep.json", {})
    status, _, err = brigade("report", "sweep")
    assert status == 2 and "no finished trial" in err
    for seed in range(2):
        write_document(here / f"sweep/trials/{seed}/trial.json", {})
    shutil.rmtree(here / "sweep/trials/1/best")
    assert brigade("report", "sweep", "--episodes", 1, "--out", "paper.html")[0] == 0
    assert [row["seed"] for row in table(here / "paper-files/runs.csv")] == ["0", "1"]
    text = Page(here / "paper.html").unfolded
    assert "that trial is not finished" in text and "its latest is tested" in text


def test_the_page_is_self_contained_and_names_stay_text_in_every_format(brigade, copy, here):
    name = "<script>$x^$ &amp; é" if sys.platform != "win32" else "&amp; é"
    groups = "--group", "=1+1", copy("a", 1), "--group", "_b\x07", copy("b", 2)
    assert brigade("report", copy(name, 0), "pretrained", *groups, "--episodes", 1)[0] == 0
    page, files = Page(here / "report.html"), here / "report-files"
    assert name in page.text and "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "hinge cabinet" in page.text
    legend = set(ET.parse(files / "success-by-steps.svg").getroot().itertext())
    assert {"=1+1", "_b?", name, "pretrained"} <= legend
    labels = [row["group"] for row in table(files / "success.csv")]
    assert labels == ["'=1+1", "_b?", name, "pretrained"]
    assert "\n\\_b? & stock kitchen & 1 & " in (files / "success.tex").read_text("utf-8")


def test_latex_gets_no_command_from_a_name(tmp_path):
    write_latex(tmp_path / "t.tex", [{"a_b": r"[1]\input{x} 5% & $y^2$ --z", "n": "3"}])
    assert (tmp_path / "t.tex").read_text().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & n \\",
        r"\midrule",
        r"{[}1]\textbackslash{}input\{x\} 5\% \& \$y\textasciicircum{}2\$ -{}-{}z & 3 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_a_file_in_the_way_is_kept(brigade, here):
    (here / "report-files").write_text("mine")
    status, _, err = brigade("report")
    assert status == 2 and "in the way" in err and (here / "report-files").read_text() == "mine"
