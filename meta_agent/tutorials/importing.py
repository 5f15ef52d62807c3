"""Tutorial checkpoints as a run that can be tested and trained further."""

from pathlib import Path

from brigade_errors import argument
from checkpoints.files import CheckpointError
from checkpoints.run import Run
from meta_agent.config.values import configure, resolve
from meta_agent.console import Say
from meta_agent.control.weights import hidden_widths
from meta_agent.training.checkpointing import describe, save_state
from meta_agent.training.controllers import check_fit
from meta_agent.training.state import TrainingState
from meta_agent.tutorials import files as tutorial
from meta_agent.tutorials.files import CRITICS, FOLDERS, TARGET_CRITICS
from sac.agent import SAC
from wrappers.goals import Goal, GoalSet
from wrappers.goals.features import Features


def import_tutorial(
    folder: Path, goal_set: GoalSet, run: Run, preset: str, gravity: float, say: Say
) -> None:
    """Takes every actor in the folder; and the critics, if the preset's are of the same kind."""
    if not folder.is_dir():
        raise CheckpointError(f"there is no folder {folder}")
    places = [folder, *(folder / name for name in FOLDERS)]
    files = {n: file for n in goal_set if (file := tutorial.find_file(places, goal_set[n]))}
    if not files:
        raise CheckpointError(
            f"{folder} has no actor_<goal> or policy_<goal>, such as actor_microwave, and neither "
            f"has {' nor '.join(map(str, places[1:]))}"
        )
    run.check_unused()
    config = resolve(chosen := {"preset": preset, "goals": list(files), "gravity": gravity})
    features = Features(goal_set.scene, config.world.observation)
    actors = {name: tutorial.read_actor(files[name], goal_set[name], features) for name in files}
    hidden = hidden_widths(next(iter(actors.values())))
    state = TrainingState.fresh(configure({"hidden": hidden}, config), goal_set)
    state.chosen.update(chosen)
    for name, file in files.items():
        state.take_over(name, actors[name], str(file))
        news = _take_critics(state.controllers[name], goal_set[name], file.parent)
        say(f"{name}: imported {file}{news}.")
    with run.locked():
        describe(run, state)
        save_state(state, run.latest)
        state.policy_weights().write(run.best)


def _take_critics(controller: SAC, goal: Goal, folder: Path) -> str:
    """Loads the critics that lie beside an actor, and says what it did."""
    if not (critic := tutorial.find_file([folder], goal, CRITICS)):
        return "; there is no critic beside it"
    if controller.settings.layer_norm:
        return f"; {critic.name} is left out, and {argument('preset', 'classic')} would keep it"
    target = tutorial.find_file([folder], goal, TARGET_CRITICS)
    weights, lagging = (tutorial.read_critic(file, goal) for file in (critic, target or critic))
    for source, found in ((critic, weights), (target or critic, lagging)):
        check_fit(controller, found, str(source))
    controller.load_weights(weights, target=lagging)
    if target:
        return f", {critic.name} and {target.name}"
    return f" and {critic.name}, which is its own target since no file of one was found"
