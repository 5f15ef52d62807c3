"""Help, output streams, paths and settings files."""

import os
import re
import subprocess
import sys

import pytest

from checkpoints.run import Run
from meta_agent.cli import main
from meta_agent.config.values import configure, flatten

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("command", ["train", "sweep", "continual"])
def test_help_fits_two_screens_and_the_full_one_has_every_flag(command, brigade):
    status, short, _ = brigade(command, "--help")
    lines = short.splitlines()
    assert status == 0 and len(lines) <= 48 and max(map(len, lines)) <= 80
    assert lines[0].startswith(f"brigade {command} --goals") and "{" not in short
    flags = re.findall(r"^  --(?:no-)?([\w-]+)", brigade(command, "--help-all")[1], re.M)
    assert {name.replace("_", "-") for name in flatten(configure({}))} | {"run-dir"} < set(flags)


@pytest.mark.parametrize(
    "code",
    [
        "from meta_agent.cli import main; raise SystemExit(main({flags}))",
        "import meta_agent as m; m.MetaAgent(None, ['kettle'], **{tiny}).train(3, None, 'é')",
    ],
)
@pytest.mark.parametrize("closed", [True, False])
def test_a_closed_pipe_or_a_narrow_encoding_costs_no_save(
    code, closed, here, tiny, tiny_flags, latest
):
    flags = ["train", *tiny_flags, "--goals", "kettle", "--episodes", "3", "--test-episodes", "1"]
    flags += ["--eval-episodes", "0", "--run-dir", "runs/é"]
    code = code.format(flags=flags, tiny=tiny | {"eval_episodes": 0})
    reader, writer = os.pipe()
    if closed:
        os.close(reader)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-c", code], stdout=writer, stderr=subprocess.PIPE, env=environment
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert latest(*here.glob("runs/*é")).facts["totals"]["episodes"] == 3


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
def test_a_result_that_does_not_fit_on_the_disk_is_a_failure(monkeypatch, capsys):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdout", full)
        assert main(["test", "--goals", "kettle", "--episodes", "1", "--json"]) == 1
    assert "No space left" in capsys.readouterr().err


def test_every_path_option_reads_a_tilde_as_the_home_folder(here, brigade, tiny_flags, monkeypatch):
    (here / "mine.toml").write_text('run_dir = "~/run"')
    (here / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    tiny = " ".join([*tiny_flags, "--eval-episodes", "0"])
    for command in (
        "demos generate --goals kettle --episodes 5 --out ~/a.npz",
        "demos convert ~/a.npz --out ~/b.npz",
        "demos curate ~/a.npz --out ~/c.npz",
        f"train --goals kettle --steps 0 --demos ~/a.npz --config ~/mine.toml {tiny}",
        "export ~/run --out ~/exported",
        "report ~/run --episodes 1 --out ~/page.html",
    ):
        assert brigade(*command.split())[0] == 0, command
    assert {"b.npz", "c.npz", "run", "exported", "page.html"} <= {
        path.name for path in here.iterdir()
    }
    assert not any(here.glob("elsewhere/*"))
    assert "no run at ~nobody-at-all" in brigade("test", "~nobody-at-all")[2]


def test_a_file_may_use_capitals_and_set_the_preset_and_the_folder(here, brigade, tiny_flags):
    text = 'Preset = "classic"\nRun-Dir = "first"\nGOALS = ["Kettle"]\n[Limits]\nSteps = 0\n'
    (here / "mine.toml").write_text(text)
    common = "train", "--config", "mine.toml", *tiny_flags, "--no-teacher", "--eval-episodes", 0
    assert (
        brigade(*common)[0]
        == brigade(*common, "--preset", "default", "--run-dir", "second")[0]
        == 0
    )
    assert [Run(name).settings()["observation"] for name in ("first", "second")] == ["raw", "full"]


@pytest.mark.parametrize("command", ["train", "sweep", "continual"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gird]\nhidden = [8, 16]", "[gird] would be read as fixed"),
        ("[sweep.grid]\nhidden = [8, 16]", "[grid] would be read as fixed"),
        ("lr = 0.1\nLR = 0.2", "sets lr twice"),
        ('preset = "modern"', "must be default or classic"),
        ("test_episodes = 1_000_000_000", "from 0 to 1000000"),
        (f"hidden = {[16384] * 99}", "GB of memory"),
    ],
)
def test_what_would_be_misread_or_could_not_fit_is_refused(command, text, cause, here, brigade):
    (here / "mine.toml").write_text(text)
    budget = "--steps-per-goal" if command == "continual" else "--steps"
    status, _, err = brigade(command, "--goals", "kettle", budget, 1, "--config", "mine.toml")
    assert (status, cause in err) == (2, True) and len(list(here.iterdir())) == 1
