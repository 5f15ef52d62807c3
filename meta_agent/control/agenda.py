"""A policy's one queue: the commands that remain, and the goals that must stay done."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence

from wrappers.goals import GoalSet


class Agenda:
    """Commands are done in turn, or with `any_order` all at once.

    A later goal on a part replaces an earlier one, so opening a door is no mishap against having
    closed it.
    """

    def __init__(self, goal_set: GoalSet, commands: Sequence[str], any_order: bool) -> None:
        self._part = {name: goal.part.name for name, goal in goal_set.items()}
        if any_order:
            commands = list({self._part[name]: name for name in commands}.values())
        self._uses = Counter(self._part[name] for name in commands)
        self._commands = list(dict.fromkeys(commands))
        self.due = list(commands if any_order else commands[:1])
        """The goals that must be done before any later command is begun."""
        self._later = deque(commands[len(self.due) :])
        self.at_once = tuple(commands if any_order else ())
        """The commands, if they must all hold at the end."""
        self._any_time: set[str] = set()
        self._ahead: set[str] = set()
        """Those of the later commands that count at any time."""
        self._done: dict[str, str] = {}
        self._left_at: dict[str, str] = {}
        """Where added steps have put the parts that had no goal to go back to. They are kept there
        once nothing is due."""
        self.owed: set[str] = set()
        """The goals that a planner's added step has undone. They are due until done again."""
        self.unconfirmed: set[str] = set()
        """The command that is done, and must still be so once all that is `owed` has been."""

    @property
    def commands_left(self) -> int:
        return len(self.due) + len(self._later) - len(self.owed)

    def start_from(self, holding: Iterable[str]) -> None:
        """Counts the goals that hold at the start as done, so that their parts stay in place.

        A command whose part no such goal would keep in place counts whenever it is reached, in turn
        or not. That does not go for a part that has several commands.
        """
        self._done = {self._part[name]: name for name in holding}
        self._any_time = {
            name
            for name in self._commands
            if self._uses[self._part[name]] == 1
            and (self.at_once or self._part[name] not in self._done)
        }
        self._ahead = self._any_time.intersection(self._later)

    def notice(self, reached: Collection[str]) -> None:
        """Ticks off the goals that count without having had their turn."""
        for name in self._any_time.intersection(reached):
            self._tick_off(name)
            self._done[self._part[name]] = name

    def complete(self, name: str) -> None:
        """Takes in a finished goal: a command, a repair, or a step that the planner added."""
        part = self._part[name]
        if part not in (*self._done, *self._moving):
            self._left_at[part] = name
            return
        before, self._done[part] = self._done.get(part, name), name
        if before != name and part not in self._moving:
            self.due.append(before)
            self.owed.add(before)
        self._tick_off(name)

    def give_up(self, name: str) -> None:
        """Drops a goal that was tried in vain. Unless it was an added step, its part is left
        wherever it is."""
        if name in self.due:
            self._done.pop(self._part[name], None)
        self.drop(name)

    def drop(self, name: str) -> None:
        """Forgets a goal. Any other goal that holds on its part is still kept."""
        if self._done.get(self._part[name]) == name:
            del self._done[self._part[name]]
        self._tick_off(name)
        self._any_time.discard(name)

    def to_keep(self) -> list[str]:
        """The goals that should hold now. A part that is to be moved now has none."""
        moving = self._moving
        kept = [name for part, name in self._done.items() if part not in moving]
        return [name for name in dict.fromkeys((*self._commands, *kept)) if name in kept]

    @property
    def _moving(self) -> set[str]:
        return {self._part[name] for name in self.due}

    def _tick_off(self, name: str) -> None:
        if name in self.due:
            self.due.remove(name)
            self.unconfirmed |= {name} - self.owed
        if name in self._ahead:
            self._ahead.remove(name)
            self._later.remove(name)
        if not self.due:
            self._done, self._left_at = self._left_at | self._done, {}
        if self._later and not self.due:
            self.due.append(self._later.popleft())
            self._ahead.difference_update(self.due)
        self.owed.discard(name)
        if not self.owed:
            self.unconfirmed.clear()
