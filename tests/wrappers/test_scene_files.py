"""Scene files: what is refused, what is read alike, and what a stored scene holds."""

import io
import json
import os
import shutil
import zipfile

import numpy as np
import pytest

from wrappers.goals import GoalSet
from wrappers.goals.starts import at_rest, moved, overlap_in
from wrappers.known import known_goals
from wrappers.scene import SceneError, archive
from wrappers.scene_files import read_scene_file

HOME = "[0.0, 0.2, 1.5, 1.44, 0.0, 0.0]"
LIGHT = '<light pos="0 0 2"/>'
MOCAP = f'{LIGHT}<body name="puppet" mocap="true"/>'
WELD = '<equality><weld body1="puppet" body2="hand"/></equality></mujoco>'
WALLED_IN = '<body pos="0.3 0.24 0.03"><geom type="box" size="0.15 0.1 0.03"/></body>'
MESH = '<mesh name="mark" file="mark.obj"/>'
DRIVE = '<actuator>\n    <position name="right_servo"'
NUT = '<body name="nut" pos="-0.4 0 {z}"><freejoint/><geom type="box" size=".01 .01 .01"/></body>'
SERVOS = [f'<position name="{n}_servo" joint="{n}" kp="80"/>' for n in ("pan", "elbow", "roll")]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([('"bench.xml"', '"nowhere.xml"')], "nowhere.xml: No such file"),
        ([('"bench.xml"', '"no_such_package:a.xml"')], "the package no_such_package"),
        ([("</worldbody>", "")], "does not compile"),
        ([('type="sphere"', 'type="ball"')], "does not compile"),
        ([('file="mark.obj"', 'file="gone.obj"')], "meshes/gone.obj"),
        ([('gripper = "pinch"', 'gripper = "pinc"')], "the sites are pinch; the bodies are chest"),
        ([('gripper = "pinch"', 'gripper = "elbow"')], "no site or body"),
        ([('gripper = "pinch"', 'gripper = "forearm"')], "an arm needs at least 5"),
        ([('gripper = "pinch"', 'gripper = "block"')], "free or ball joint"),
        ([('gripper = "pinch"', 'griper = "pinch"')], "gripper"),
        ([('joint = "drawer", to = 0.08', 'joint = "door", to = 0.08')], "the parts are drawer"),
        ([('joint = "drawer", to = 0.08', 'joint = "pan", to = 0.08')], "the robot's own"),
        ([('body = "block", to', 'body = "brick", to')], "free bodies: block"),
        ([('in = "tray"', 'in = "box"')], "the bodies are world, chest, tray"),
        ([("chest = {", "box = {")], "the bodies are chest, tray"),
        ([("chest = {", "tray = {")], "vary a free body, or a fixed one"),
        ([(servo, "") for servo in SERVOS], "pan has no actuator"),
        ([(SERVOS[0], '<velocity joint="pan"/>')], "sets a velocity"),
        ([('<include file="hands/sliding_drive.xml"/>', "")], "the fingers need an actuator"),
        ([(LIGHT, MOCAP), ("</mujoco>", WELD)], "welded to a mocap body"),
        ([(HOME, "[0.0, 0.2]")], "`home` has 2 numbers, and needs one for each of the arm's 6"),
        ([(HOME, "[0, 11, 86, 82, 0, 0]")], "angles are in radians"),
        ([(HOME, "[0.0, 1.2, 1.5, 0.4, 0.0, 0.0]")], "touches floor"),
        (
            [('<joint name="drawer" ', "<joint "), ('joint = "drawer"', 'body = "tray"')],
            "the joint of tray has no name",
        ),
        ([(LIGHT, LIGHT + WALLED_IN)], "no episode can start in any layout of [vary]"),
        ([("[0.01, 0.01, 0.0]", "[0.1, 0.1, 0]")], "shifts block by up to 0.1, but a body with"),
        ([('integrator="implicitfast"', ""), ('kp="80"', 'kp="1e9"')], "physics is unstable"),
        ([("turn = 3.14", "turn = 180")], "vary.block.turn"),
        ([("to = 0.08", "to = 0.5")], "outside the range of drawer, 0 to 0.1"),
        ([("[0.3, -0.17]", "[0.3, -0.17, 0.2]")], "it comes to rest at z = 0.015"),
        ([(LIGHT, LIGHT + "<body/>" * 500)], "the limit is 500"),
        ([("[goals]", "[goal]")], "goals"),
    ],
)
def test_a_scene_that_makes_no_sense_exits_2_with_the_cause(bench, brigade, here, edits, cause):
    status, out, err = brigade("train", "--scene", bench(*edits))
    assert status == 2 and cause in err and err.count("\n") == 1, err
    assert not out and not (here / "runs").exists()


def test_a_goal_out_of_reach_is_refused_before_any_practice(bench, brigade, here):
    far = bench(("[0.3, -0.17]", "[1.5, 0.0]"))
    status, out, err = brigade("train", "--scene", far, "--goals", "block_aside", "--workers", 1)
    assert status == 2 and "'block_aside' can't be done" in err and "out of the arm's reach" in err
    assert "practising" not in out and not (here / "runs").exists()


def test_files_past_the_limit_are_refused(bench, monkeypatch):
    monkeypatch.setattr(archive, "MOST_BYTES", 3000)
    with pytest.raises(SceneError, match="thin its meshes"):
        read_scene_file(bench())


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"bench.xml"', "'.\\bench.xml'").encode(),
        lambda text: text.replace('"pinch"', '"Pinch"').replace("chest =", "CHEST =").encode(),
        lambda text: text.replace('"drawer"', '" Drawer"').replace("[goals]", "[Goals]").encode(),
        lambda text: text.replace("0.0,", "0,").encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_scene(bench, saved):
    clean = read_scene_file(path := bench())
    path.write_bytes(saved(path.read_text()))
    assert read_scene_file(path).to_table() == clean.to_table()


def test_a_name_is_matched_exactly_before_in_any_case(bench):
    twin = '<body name="Chest" pos="-0.5 0 0"/><body name="block"'
    edits = ('<body name="block"', twin), ("chest = {", "Chest = { turn = 1 }\nchest = {")
    assert list(read_scene_file(bench(*edits)).scene.varied_bodies) == ["Chest", "chest"]


def test_the_home_is_the_keyframe_of_that_name_by_default(bench):
    qpos = "0  0.32 -0.05 0.015 1 0 0 0  0.1 0.3 1.4 1.4 0 0  0 0"
    key = f'<keyframe><key name="home" qpos="{qpos}"/></keyframe></mujoco>'
    scene = read_scene_file(bench(("</mujoco>", key), (f"home = {HOME}", ""))).scene
    assert scene.reset_pose[scene.robot.arm.qpos].tolist() == [0.1, 0.3, 1.4, 1.4, 0, 0]


@pytest.mark.parametrize("place", ["other/mark.obj", "../../beside/mark.obj", "absolute"])
def test_a_stored_scene_is_whole_once_its_files_are_gone(bench, tmp_path, place):
    """A second mesh has the same file name as the first, and is three times as large."""
    place = str(tmp_path / "elsewhere/mark.obj") if place == "absolute" else place
    path = bench(("</asset>", f'<mesh name="large" file="{place}"/></asset>'))
    (mesh := (path.parent / "meshes" / place).resolve()).parent.mkdir()
    mesh.write_text((path.parent / "meshes/mark.obj").read_text().replace("0.02", "0.06"))
    table = json.loads(json.dumps(read_scene_file(path).store(tmp_path / "run")))
    mesh.unlink()
    shutil.rmtree(path.parent)
    model = GoalSet.from_table(table, tmp_path / "run").scene.model.compile()
    small, large = abs(model.mesh_vert).reshape(2, -1).max(axis=1)
    assert large == pytest.approx(3 * small, rel=1e-3)
    assert str(tmp_path) not in json.dumps(table)


def test_an_edited_mesh_is_read_anew(bench):
    before = read_scene_file(bench()).scene.model.compile().mesh_vert
    after = read_scene_file(bench(("v 0.02 0 0", "v 0.09 0 0"))).scene.model.compile().mesh_vert
    assert abs(after).max() > 2 * abs(before).max()


def test_a_strangers_archive_writes_nothing(bench, here, contents):
    table = read_scene_file(bench()).store(run := here / "deep/run")
    (stored,) = run.glob("scene/*.zip")
    with zipfile.ZipFile(content := io.BytesIO(stored.read_bytes()), "a") as zipped:
        for name in ("../../escaped.txt", os.fspath(here / "escaped.txt")):
            zipped.writestr(name, "gotcha")
    stored.write_bytes(content.getvalue())
    with pytest.raises(SceneError, match="are damaged"):
        GoalSet.from_table(table, run)
    table["scene"]["model"]["checksum"] = checksum = archive.checksum(content.getvalue())
    stored.rename(stored.with_stem(checksum))
    before = contents(here)
    assert GoalSet.from_table(table, run).scene.model.compile().njnt == 10
    assert contents(here) == before
    table["scene"]["model"]["checksum"] = "../../other"
    with pytest.raises(SceneError, match="its checksum is"):
        GoalSet.from_table(table, run)


@pytest.mark.parametrize(
    ("edits", "moves"),
    [
        (
            [
                ('meshdir="meshes"', 'meshdir="meshes" strippath="true"'),
                ('"mark.obj"', '"a/mark.obj"'),
            ],
            {},
        ),
        (
            [('meshdir="meshes"', ""), (MESH, ""), (DRIVE, f"<asset>{MESH}</asset>{DRIVE}")],
            {"meshes/mark.obj": "hands/mark.obj"},
        ),
        ([('"bench.xml"', '"Bench.XML"')], {"bench.xml": "Bench.XML"}),
    ],
)
def test_a_model_is_stored_wherever_mujoco_finds_its_files(bench, edits, moves):
    path = bench(*edits)
    for old, new in moves.items():
        (path.parent / old).rename(path.parent / new)
    model = read_scene_file(path).scene.model
    shutil.rmtree(path.parent)
    assert model.compile().nmesh == 1


def starts_of(path, count=40):
    scene, rng = read_scene_file(path).scene, np.random.default_rng(0)
    return scene, [moved(scene, scene.reset_state, at_rest(scene), rng) for _ in range(count)]


def test_a_body_with_no_goals_starts_anywhere_in_its_range(bench):
    clutter = NUT.format(z=0.01)
    vary = "[vary]\nnut = { shift = [0.2, 0.2, 0] }"
    scene, starts = starts_of(bench((LIGHT, LIGHT + clutter), ("[vary]", vary)))
    assert np.ptp([start.observation[scene.parts["nut"].observed][0] for start in starts]) > 0.3


def test_no_body_starts_in_mid_air_when_its_shelf_moves(bench):
    shelf = '<body name="shelf" pos="-0.4 0 0.05"><geom type="box" size="0.03 0.03 0.05"/></body>'
    nut = NUT.format(z=0.11)
    vary = "[vary]\nshelf = { shift = [0.1, 0, 0] }"
    scene, starts = starts_of(bench((LIGHT, LIGHT + shelf + nut), ("[vary]", vary)))
    shifts = [
        start.observation[scene.observation_names.index("layout/shelf.x")] for start in starts
    ]
    assert 0.02 < np.abs(shifts).max() < 0.04


def test_a_rope_on_the_floor_is_no_overlap(bench):
    rope = """<flexcomp name="rope" type="grid" dim="1" count="3 1 1" spacing="0.05 1 1"
        radius="0.01" pos="-0.4 0 0.009"><edge equality="true"/></flexcomp>"""
    scene, starts = starts_of(bench((LIGHT, LIGHT + rope)), 2)
    assert len(starts) == 2 and overlap_in(scene, scene.reset_state) is None


def test_a_file_of_another_kind_is_told_where_it_belongs(bench, brigade):
    status, _, err = brigade("train", "--scene", (path := bench()).with_name("bench.xml"))
    assert status == 2 and "is a model; `brigade scene" in err
    status, _, err = brigade("train", "--goal-file", path)
    assert status == 2 and "is a scene file; give it as --scene" in err
    with pytest.raises(SceneError, match="`scene` must be the path of a scene file"):
        known_goals(scene=read_scene_file(path).scene)
