"""What a policy has been asked for: the commands that remain, and the goals that must stay done."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from wrappers.goals import GoalSet


class Agenda:
    """Commands are done in turn, or with `any_order` all at once.

    A later goal on a part replaces an earlier one, so opening a door is no mishap against having
    closed it.
    """

    def __init__(self, goal_set: GoalSet, commands: Sequence[str], any_order: bool) -> None:
        self._part = {name: goal.part.name for name, goal in goal_set.items()}
        self._any_order = any_order
        if any_order:
            commands = list({self._part[name]: name for name in commands}.values())
        self._commands, self.remaining = list(commands), list(commands)
        # As in the stock kitchen, a stock goal counts whenever it is reached, in turn or not.
        uses = Counter(self._part[name] for name in commands)
        self._any_time = {
            name
            for name in commands
            if uses[self._part[name]] == 1 and (any_order or not goal_set[name].precise)
        }
        self._done: dict[str, str] = {}

    def start_from(self, holding: Iterable[str]) -> None:
        """Counts the goals that hold at the start as done, so that their parts stay in place."""
        self._done = {self._part[name]: name for name in holding}

    def notice(self, reached: Collection[str]) -> None:
        """Ticks off the goals that count without having had their turn."""
        for name in self._any_time.intersection(reached):
            self.complete(name)

    def complete(self, name: str) -> None:
        """Ticks off a goal, which may have been a repair rather than a command."""
        self._done[self._part[name]] = name
        if name in (self.remaining if name in self._any_time else self.remaining[:1]):
            self.remaining.remove(name)

    def to_keep(self) -> list[str]:
        """The goals that should hold now. A part that is to be moved now has none."""
        moving = {self._part[name] for name in self.remaining[: None if self._any_order else 1]}
        kept = [name for part, name in self._done.items() if part not in moving]
        return [name for name in dict.fromkeys((*self._commands, *kept)) if name in kept]
