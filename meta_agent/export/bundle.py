"""The exported folder: a controller for each goal, chain.json, and an example that plays them."""

import json
import tempfile
from pathlib import Path

from checkpoints.files import CheckpointError
from meta_agent.control.chain import LINGER
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.weights import PolicyWeights, actor_layers
from meta_agent.export.graph import controller_graph
from wrappers.goals import GOALS, RESTING, THRESHOLD


def export(repertoire: PolicyWeights, folder: Path) -> None:
    """Makes the folder, all at once. It must not hold anything yet."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CheckpointError(f"{folder} exists already; move it, or choose another --out")
    files, goals = {"example.py": Path(__file__).with_name("example.py").read_bytes()}, {}
    for name in repertoire.controllers:
        goal, file = GOALS[name], f"{name.replace(' ', '_')}.onnx"
        layers = actor_layers(repertoire.weights_for(name))
        files[file] = controller_graph(goal, repertoire.observation, layers).SerializeToString()
        goals[name] = {
            "file": file,
            "observed": list(range(goal.observed.start, goal.observed.stop)),
            "target": goal.target,
            "settled": goal.settled,
            "drifting": goal.drifting,
        }
    chain = {
        "format_version": 1,
        "goals": goals,
        "best_order": HandoverCosts(repertoire.costs).quickest_order(list(goals)),
        "threshold": THRESHOLD,
        "resting": RESTING,
        "linger": LINGER,
        "carry_action": repertoire.carry_action,
        "gravity": repertoire.gravity,
    }
    files["chain.json"] = json.dumps(chain, indent=1).encode()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as temporary:
        (partial := Path(temporary, "export")).mkdir()
        for file, content in files.items():
            (partial / file).write_bytes(content)
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)
