"""The controls beside the scene: a text box, the queue, and a button for each goal."""

import functools
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import viser

from meta_agent.control.policy import Policy
from meta_agent.language.understanding import LONGEST_SENTENCE
from meta_agent.live.world import World
from wrappers.goals import Goal
from wrappers.scene.names import spelling

_HOLDS = "✓ "
_PAST, _AHEAD = 2, 3
"""The queue shows so many turns that are over, and so many commands that wait."""
_HELP = (
    "<b>Drag</b> a door, a knob or a loose thing, and the robot puts it back. Hold Shift to lift. "
    "Drag elsewhere to look around, and scroll to zoom."
)


class Panel:
    """Each tab has its own text box, and all share the rest. `defer` is as in `View`."""

    def __init__(
        self, server: viser.ViserServer, world: World, defer: Callable[[Callable[[], None]], None]
    ) -> None:
        self._world, self._defer, gui = world, defer, server.gui
        server.on_client_connect(self._add_text_box)
        self._reply = gui.add_html("", order=1)
        self._buttons = gui.add_button_group("Robot", ["Cancel"], order=2)
        self._buttons.on_click(self._press)
        self._rows: list[tuple[viser.GuiButtonGroupHandle, dict[str, str]]] = []
        goals = [world.policy.goal_set[name] for name in world.policy.goals]
        with gui.add_folder("Goals", order=4):
            for part in dict.fromkeys(goal.part for goal in goals):
                title, labels = row_of([goal for goal in goals if goal.part == part])
                row = gui.add_button_group(title, list(labels))
                row.on_click(functools.partial(self._ask, labels))
                self._rows.append((row, labels))
        with gui.add_folder("Queue", order=3):
            self._queue = gui.add_html("")
        gui.add_html(_box("note", _HELP, 3), order=5)
        self._example = (*goals[0].say, spelling(goals[0].name))[0]

    def draw(self) -> None:
        """viser sends only what has changed."""
        world, holding = self._world, self._world.holding()
        reply = world.reply or f'Type a command, such as "{self._example}", and press Enter.'
        self._reply.content = _box("status", escape(reply), 3)
        self._queue.content = _box("log", "".join(queue_of(world.policy)), _PAST + _AHEAD + 2)
        self._buttons.options = tuple(self._actions())
        for row, labels in self._rows:
            row.options = tuple(
                _HOLDS + text if goal in holding else text for text, goal in labels.items()
            )

    def _actions(self) -> dict[str, Callable[[], None]]:
        world = self._world
        return {
            "Cancel": world.cancel,
            "Go on" if world.paused else "Pause": world.toggle_pause,
            "Reset": world.reset,
            "New layout": world.new_layout,
        }

    async def _press(self, event: viser.GuiEvent[Any]) -> None:
        if action := self._actions().get(event.target.value):  # its label may just have changed
            self._defer(action)

    async def _ask(self, labels: dict[str, str], event: viser.GuiEvent[Any]) -> None:
        goal = labels[event.target.value.removeprefix(_HOLDS)]
        self._defer(functools.partial(self._world.ask, [goal]))

    def _add_text_box(self, client: viser.ClientHandle) -> None:
        """Enter arrives here as a line break in the text. A form would not do, since viser can drop
        the last letters that are typed just before one is submitted."""
        box = client.gui.add_text("Tell it", "", multiline=True, order=0)
        sent = None

        @box.on_update
        async def _(event: viser.GuiEvent[Any]) -> None:
            nonlocal sent
            if "\n" not in (text := box.value):
                sent = None if event.client else sent
                return
            box.value = ""  # type: ignore[misc]
            if not (sent and text.startswith(sent)):  # more may be typed before the box is emptied
                sent, sentence = text, text.strip()[: LONGEST_SENTENCE + 1]
                self._defer(functools.partial(self._world.tell, sentence))


def row_of(goals: Sequence[Goal]) -> tuple[str, dict[str, str]]:
    """A title for one part's goals, and a short label for each. The title takes the words that
    their names share."""
    names = {goal.name: spelling(goal.name).split() for goal in goals}
    shared = [word for word in names[goals[0].name] if all(word in n for n in names.values())]
    labels = {" ".join(w for w in words if w not in shared): n for n, words in names.items()}
    if shared and all(labels) and len(labels) == len(names):
        return " ".join(shared), labels
    return spelling(goals[0].part.name), {spelling(name): name for name in names}


def queue_of(policy: Policy) -> list[str]:
    """Lines of HTML: the latest turns, the active one, and the commands that wait."""
    turns, waiting, lines = policy.history[-_PAST - 1 :], policy.waiting, []
    for turn in turns:
        is_active = turn is turns[-1] and turn.goal == policy.active_goal
        note = "" if turn.event == "asked" else f"{turn.event}: {turn.reason}".removesuffix(": ")
        lines.append(_line("▶" if is_active else "", turn.goal, note, faded=not is_active))
        if is_active and turn.goal in waiting[:1]:
            del waiting[0]
    lines += [_line("…", name) for name in waiting[:_AHEAD]]
    if len(waiting) > _AHEAD:
        lines.append(_line("…", f"and {len(waiting) - _AHEAD} more"))
    return [*lines, _line("", "Nothing to do")] if policy.done else lines


def _box(role: str, html: str, lines: int) -> str:
    """Its height is fixed, so that the buttons below stay under the pointer."""
    style = f"height: {lines}lh; overflow: auto; overflow-wrap: anywhere; font-size: 0.85em"
    return f'<div role="{role}" style="margin: 0 0.8em 0.5em; {style}">{html}</div>'


def _line(mark: str, goal: str, note: str = "", faded: bool = False) -> str:
    return (
        f'<div style="opacity: {0.5 if faded else 1}">'
        f'<span style="display: inline-block; width: 1.3em">{mark}</span>{escape(goal)} '
        f'<i style="color: #c2410c">{escape(note)}</i></div>'
    )
