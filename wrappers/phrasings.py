"""The sentences by which a goal is asked for: in datasets, and in the instruction test."""

from wrappers.goals import Goal, GoalError
from wrappers.kitchen import built_in_goals, built_in_phrasings


def seen_phrasings(goal: Goal) -> tuple[str, ...]:
    """Those that datasets draw on. A goal that has nothing to `say` is asked for by its name."""
    if _is_built_in(goal) and goal.say in ((), usual := built_in_goals()[goal.name].say):
        return (*usual, *built_in_phrasings("seen")[goal.name])
    return goal.say or (goal.name.replace("_", " "),)


def unseen_phrasings(goal: Goal) -> tuple[str, ...]:
    """Those that no dataset has. Only the built-in goals have any."""
    held_out = built_in_phrasings("unseen")[goal.name] if _is_built_in(goal) else ()
    if found := tuple(text for text in held_out if text not in goal.say):
        return found
    raise GoalError(f"{goal.name} has no unseen phrasings; only the built-in goals have")


def _is_built_in(goal: Goal) -> bool:
    return bool(goal.part.site) and built_in_goals().get(goal.name) == goal
