"""Tutorial checkpoints as a run that can be tested and trained further."""

from collections.abc import Callable
from pathlib import Path

from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.config.settings import PRESETS
from meta_agent.config.values import configure, flatten
from meta_agent.control.weights import hidden_widths
from meta_agent.training.controllers import check_fit
from meta_agent.training.state import TrainingState
from meta_agent.tutorials.weights import find_file, read_actor, read_critic
from wrappers.features import Features
from wrappers.goals import GOALS


def import_tutorial(
    folder: Path, run: Run, preset: str, gravity: float, say: Callable[[str], None]
) -> None:
    """Takes every actor in the folder; and the critics, if the preset's are of the same kind."""
    if not folder.is_dir():
        raise CheckpointError(f"there is no folder {folder}")
    files = {name: file for name, goal in GOALS.items() if (file := find_file(folder, goal))}
    if not files:
        raise CheckpointError(f"{folder} has no actor_<goal> or policy_<goal>, as actor_microwave")
    run.check_unused()
    config = configure(PRESETS[preset] | {"goals": list(files), "gravity": gravity})
    features = Features(config.kitchen.observation)
    actors = {name: read_actor(file, GOALS[name], features) for name, file in files.items()}
    hidden = hidden_widths(next(iter(actors.values())))
    state = TrainingState.fresh(configure({"hidden": hidden}, config))
    for name, file in files.items():
        goal, taken = GOALS[name], [file.name]
        state.take_over(name, actors[name], str(file))
        if critic := find_file(folder, goal, ["critic"]):
            if config.sac.layer_norm:
                say(f"{name}: {critic.name} is left out; --preset classic keeps the critics.")
            else:
                target = find_file(folder, goal, ["critic_target"]) or critic
                weights, lagging = read_critic(critic, goal), read_critic(target, goal)
                for source, found in ((critic, weights), (target, lagging)):
                    check_fit(state.controllers[name], found, str(source))
                state.controllers[name].load_weights(weights, target=lagging)
                taken += dict.fromkeys((critic.name, target.name))
        say(f"{name}: imported {', '.join(taken)}.")
    with run.locked():
        run.describe(flatten(state.config))
        state.save(run.latest)
        state.policy_weights().save(run.best)
