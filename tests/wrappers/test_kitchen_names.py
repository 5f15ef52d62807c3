"""Only the kitchen's own folder, the tutorials' interface and the migrations name the kitchen."""

import ast
import re
from pathlib import Path

import pytest

from wrappers.kitchen import built_in_goals
from wrappers.scene.names import spelling

ROOT = Path(__file__).parents[2]
PACKAGES = ("buffers", "checkpoints", "meta_agent", "sac", "wrappers")
MAY_NAME = ("wrappers/kitchen/", "meta_agent/tutorials/", "checkpoints/migrations.py")


def named_in(source):
    """The line and the name, for each string literal that names one and is not a docstring."""
    goals = built_in_goals()
    handles = (part.site for part in goals.scene.parts.values())
    names = "|".join(map(spelling, (*goals, *goals.scene.joints, *handles, "panda0")))
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [
        (node.lineno, found[0])
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
        if (found := re.search(rf"\b({names})\b", spelling(node.value)))
    ]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ('x = {"knob_Joint_2": 1}', ["knob joint 2"]),
        ('f(f"{x} panda0_link7")', ["panda0"]),
        ('x = "try --goals light_on"', ["light on"]),
        ('x = 1  # kettle\n"""The kettle."""', []),
    ],
)
def test_a_name_is_found_in_any_literal_but_a_docstring(source, names):
    assert [name for _, name in named_in(source)] == names


def test_no_other_source_names_a_joint_a_link_or_a_goal():
    paths = [ROOT / "brigade_errors.py", *(p for n in PACKAGES for p in (ROOT / n).rglob("*.py"))]
    found = [
        f"{file}:{line}: {name}"
        for path in paths
        if not (file := path.relative_to(ROOT).as_posix()).startswith(MAY_NAME)
        for line, name in named_in(path.read_text("utf-8"))
    ]
    assert len(paths) > 100 and not found, "\n".join(found)
