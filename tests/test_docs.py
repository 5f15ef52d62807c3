import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_readmes_python_example_runs_as_pasted(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    exec(code, {})
    commands = ["open_microwave", "kettle_back_left", "close_microwave"]
    assert capsys.readouterr().out == f"True {commands}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_source_files_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    for name in re.findall(r"`((?:meta_agent|wrappers|sac|buffers|scripts)/[\w/]+\.\w+)`", text):
        assert (ROOT / name).exists(), name


@pytest.mark.parametrize("page", ["docs/play.md", "docs/instructions.md", "docs/students.md"])
def test_the_examples_of_sentences_print_what_they_say(opengl, capsys, page):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    exec(code, {})
    assert f"# {capsys.readouterr().out}" in code


def test_the_examples_of_cameras_and_replay_run_as_pasted(opengl, brigade, here, capsys):
    assert brigade("demos", "generate", "--goals", "microwave", "--episodes", 1)[0] == 0
    page = (ROOT / "docs/datasets.md").read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(code, {})
    assert capsys.readouterr().out == "(96, 96, 3) (18,)\nTrue\n"


def test_the_tutorials_model_gives_a_scene_file_with_its_two_goals(brigade, here):
    from wrappers.scene_files import read_scene_file

    page = (ROOT / "docs/scenes.md").read_text("utf-8")
    (model,), (scene,) = (
        re.findall(f"```{kind}\n(.*?)```", page, re.S) for kind in ("xml", "toml")
    )
    assert brigade("scene", "--example", "my-scene")[0] == 0
    Path("my-scene/cupboard.xml").write_text(model)
    assert brigade("scene", "my-scene/cupboard.xml", "--out", "my-scene/cupboard.toml")[0] == 0
    assert list(read_scene_file("my-scene/cupboard.toml")) == ["open_door", "close_door"]
    Path("my-scene/reference.toml").write_text(scene)
    assert read_scene_file("my-scene/reference.toml")["block_on_blue"].target == (0.62, -0.1)
