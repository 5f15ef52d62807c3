"""A policy's one queue: the commands that remain, and the goals that must stay done."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence

from wrappers.goals import GoalSet


class Agenda:
    """Commands are done in turn, or the first of them all at once.

    A later goal on a part replaces an earlier one, so opening a door is no mishap against having
    closed it.
    """

    def __init__(self, goal_set: GoalSet) -> None:
        self._part = {name: goal.part.name for name, goal in goal_set.items()}
        self._uses = Counter[str]()
        """For each part, how many commands it has been given."""
        self._commands: dict[str, None] = {}
        """Each goal that has been asked for, in the order in which they are repaired."""
        self.due: list[str] = []
        """The goals that must be done before any later command is begun."""
        self._later = deque[str]()
        self.at_once: tuple[str, ...] = ()
        """The commands that must all hold at the end, until a later one has its turn."""
        self.has_started = False
        self._any_time: set[str] = set()
        """The commands that are done whenever they are reached, even before their turn."""
        self._ahead: set[str] = set()
        """Those of them that still wait among the later commands."""
        self._done: dict[str, str] = {}
        """For each part, the goal at which it was found or was last left."""
        self._left_at: dict[str, str] = {}
        """Where added steps have put the parts that had no goal to go back to. They are kept there
        once nothing is due."""
        self.owed: set[str] = set()
        """The goals that a planner's added step has undone. They are due until done again."""
        self.unconfirmed: set[str] = set()
        """The command that is done, and must still be so once all that is `owed` has been."""

    @property
    def commands_over(self) -> int:
        """How many have been done or dropped."""
        return self._uses.total() - (len(self.due) + len(self._later) - len(self.owed))

    @property
    def waiting(self) -> list[str]:
        """The commands that are not done yet."""
        return [*(name for name in self.due if name not in self.owed), *self._later]

    def add(self, commands: Sequence[str], at_once: bool = False) -> None:
        """Queues commands after those that wait. Only the first can be asked for `at_once`."""
        if at_once:
            commands = self.at_once = tuple({self._part[n]: n for n in commands}.values())
        self._uses.update(self._part[name] for name in commands)
        self._commands |= dict.fromkeys(commands)
        self._any_time = {name for name in self._any_time if self._uses[self._part[name]] == 1}
        self._ahead &= self._any_time
        (self.due if at_once else self._later).extend(commands)
        self._advance()

    def start_from(self, holding: Iterable[str]) -> None:
        """Counts the goals that hold at the start as done, so that their parts stay in place.

        A command whose part no such goal would keep in place counts whenever it is reached, in turn
        or not. That does not go for a part that has several commands.
        """
        self._done, self.has_started = {self._part[name]: name for name in holding}, True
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
            self._advance()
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
        self._advance()
        self.owed.discard(name)
        if not self.owed:
            self.unconfirmed.clear()

    def _advance(self) -> None:
        """Once nothing is due, it is the next command's turn."""
        if self.due:
            return
        self._done, self._left_at = self._left_at | self._done, {}
        if self._later:
            self.due, self.at_once = [self._later.popleft()], ()
            self._ahead.difference_update(self.due)
