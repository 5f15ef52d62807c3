"""Damage, failure and clutter: what is said, and what still works."""

import json
import shutil

import pytest

from checkpoints.progress import read_progress
from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.control.policy import load_policy
from meta_agent.training import launch

pytestmark = pytest.mark.usefixtures("here")
RESUME = "train", "--resume", "--run-dir", "run"
TEST = "test", "run", "--episodes", 1, "--max-steps", 2


def test_an_older_save_is_named_on_the_terminal_in_json_and_in_the_report(
    run, brigade, spoil, here
):
    newest = json.loads(brigade(*TEST, "--json")[1])["weights"]
    assert newest["fallback"] is None and newest["digest"] == load_policy(run).provenance["digest"]
    spoil(run / "best")
    _, out, err = brigade(*TEST, "--json")
    older = json.loads(out)["weights"]
    assert "is damaged" in older["fallback"] and "is damaged" in err
    assert older["digest"] != newest["digest"] and older["save"] < newest["save"]
    assert brigade("report", "run", "--episodes", 1)[0] == 0
    for text in (brigade(*TEST)[1], (here / "report.html").read_text()):
        assert older["digest"] in text and "an older save" in text


@pytest.mark.parametrize("damage", [lambda path: path.write_text("{"), lambda path: path.unlink()])
def test_weights_outlive_the_config_file(run, brigade, damage, tiny_flags):
    settings = Run(run).settings()
    damage(run / "config.json")
    new = "train", "--init-from", "run", "--goals", "kettle", "--steps", 0, *tiny_flags
    for command in (
        TEST,
        ("export", "run"),
        ("report", "run", "--episodes", 1),
        (*new, "--eval-episodes", 0),
    ):
        assert brigade(*command)[0] == 0, command
    status, _, err = brigade(*RESUME)
    assert status == 0 and "settings saved in `latest`" in err and Run(run).settings() == settings


def test_latest_can_be_tested_without_its_experience(run):
    shutil.rmtree(run / "latest/chunks")
    assert load_policy(run, checkpoint="latest").provenance["fallback"] is None


def test_a_table_that_a_spreadsheet_saved_is_read_and_goes_on(run, brigade):
    path, before = run / "progress.csv", read_progress(run / "progress.csv")
    lines = path.read_text().replace(",", ";").replace(".", ",").splitlines()
    path.write_text(
        "".join(f"{line};note\r\n" for line in lines) + ";;\r\n", "utf-8-sig", newline=""
    )
    assert brigade(*RESUME)[0] == 0
    *kept, added = read_progress(path)
    assert kept == [row | {"note": "note"} for row in before] and int(added["episode"]) == 6


def test_a_table_that_is_no_table_is_set_aside(run, brigade):
    (run / "progress.csv").write_bytes(b"\xff\x00 my notes")
    status, out, _ = brigade("report", "run", "--episodes", 1)
    assert status == 0 and "Left out of the report" in out
    assert brigade(*RESUME)[0] == 0 and len(read_progress(run / "progress.csv")) == 1
    assert [path.read_bytes() for path in run.glob("progress-*")] == [b"\xff\x00 my notes"]


def test_stray_files_are_never_deleted(run, brigade):
    names = (
        "latest/2024",
        "latest/chunks/mine.safetensors",
        "tensorboard/events.out.tfevents.1.host.7",
    )
    strays = [run / name for name in names] + [save / "notes.txt" for save in run.glob("*/00*")]
    for path in strays:
        path.write_text("mine")
    for _ in range(2):
        status, out, err = brigade(*RESUME)
        assert (status, err) == (0, "") and "damaged" not in out
    assert [path.read_text() for path in strays] == ["mine"] * len(strays)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("resuming", [True, False])
def test_the_advice_after_a_divergence_works(resuming, run, brigade, tiny_flags):
    if not resuming:
        shutil.rmtree(run)
    start = (
        RESUME
        if resuming
        else ("train", *tiny_flags, "--goals", "kettle", "--steps", 30, "--run-dir", "run")
    )
    status, out, err = brigade(*start, "--reward-scale", 1e38)
    assert status == 1 and "not finite" in err and "--reward-scale" in out
    assert brigade(*err.split("brigade ")[-1].split())[0] == 0
    assert Run(run).settings()["reward_scale"] == 1


def test_no_advice_names_what_is_not_there(run, brigade, spoil, monkeypatch):
    shutil.rmtree(run / "best")
    spoil(run / "latest", every=True)
    status, _, err = brigade(*RESUME)
    assert status == 2 and "start a new run" in err and "--init-from" not in err

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(launch, "starting_state", interrupted)
    status, _, err = brigade("train", "--goals", "kettle")
    assert status == 130 and "nothing to resume" in err and "--run-dir" not in err


def test_a_folder_named_pretrained_is_not_passed_over_in_silence(run):
    run.rename("pretrained")
    with pytest.warns(UserWarning, match=r"write \./pretrained"):
        assert len(load_policy("pretrained").goals) == 7
    assert len(load_policy("./pretrained").goals) == 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_failed_settings_go_back_to_the_presets_and_leave_a_scripts_run_too(
    brigade, tiny, tiny_flags
):
    flags = "--preset", "classic", "--goals", "kettle", "--steps", 30, "--run-dir", "classic"
    assert "--reward-scale 100." in brigade("train", *tiny_flags, *flags, "--reward-scale", 1e38)[1]
    assert Run("classic").settings()["gamma"] == 0.99
    meta = MetaAgent(None, ["kettle"], reward_scale=1e38, **tiny)
    with pytest.raises(FloatingPointError):
        meta.train(episodes=2)
    assert brigade("train", "--resume", "--run-dir", meta.run_dir)[0] == 0


def test_advice_on_damage_names_only_what_is_whole(run, brigade, spoil):
    spoil(run / "best", every=True)
    assert "`latest` checkpoint is whole" in brigade("test", "run")[2]
    spoil(run / "latest", every=True)
    assert "--init-from" not in brigade(*RESUME)[2] and "`latest`" not in brigade("test", "run")[2]
