"""How often `Policy.understand` is right, on sentences that it was not tuned on."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meta_agent.language.understanding import Interpreter, SentenceError
from wrappers.example import copy_example
from wrappers.kitchen import built_in_goals
from wrappers.scene_files import read_scene_file

HELD_OUT = Path(__file__).with_name("held_out_sentences.json")
_STRONGBOX = Path(__file__).parents[1] / "examples/strongbox/scene.toml"


def outcomes(file: Path) -> Iterator[tuple[str, str]]:
    """Each sentence, and whether it was got `right`, was `refused` in error, or was `misread`."""
    kitchen, labelled = built_in_goals(), json.loads(file.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        goal_sets = {
            "kitchen": kitchen.only(kitchen.names("full")),
            "example": read_scene_file(copy_example(Path(folder, "example"))),
            "strongbox": read_scene_file(_STRONGBOX),
        }
    for scene, goals in goal_sets.items():
        interpreter = Interpreter(list(goals.values()), goals.scene.name)
        for row in labelled[scene]:
            try:
                found = interpreter.understand(row["text"])
            except SentenceError:
                found = []
            arranged = sorted if row.get("any_order") else list
            is_right = arranged(found) == arranged(row["goals"])
            yield row["text"], "right" if is_right else "misread" if found else "refused"


def held_out() -> dict[str, Any]:
    found = [outcome for _, outcome in outcomes(HELD_OUT)]
    return {f"sentences_{one}": found.count(one) for one in ("right", "refused", "misread")}
