"""The page's one loop: it takes in what users have done, plays on, and draws."""

import queue
import time
from collections.abc import Callable

import viser

from meta_agent.live.panel import Panel
from meta_agent.live.view import View
from meta_agent.live.world import World

_FRAME = 1 / 30
_MOST_BEHIND = 0.25
"""The simulation makes up for at most so many seconds at once. On a computer that can't keep up,
it thus runs slowly and the page still answers."""
_PANEL_WIDTH = 420


class Page:
    """viser's threads only queue requests, so the world needs no locks."""

    def __init__(self, server: viser.ViserServer, world: World) -> None:
        self._server, self._world = server, world
        self._requests = queue.SimpleQueue[Callable[[], None]]()
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(_PANEL_WIDTH)
        self._view = View(server, world, self._requests.put)
        self._panel = Panel(server, world, self._requests.put)

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Plays in real time. It asks `until` after each frame."""
        last = time.monotonic()
        while not until():
            now = time.monotonic()
            for _ in range(self._requests.qsize()):
                self._requests.get()()
            self._world.advance(min(now - last, _MOST_BEHIND))
            with self._server.atomic():
                self._view.draw()
                self._panel.draw()
            last = now
            time.sleep(max(0.0, now + _FRAME - time.monotonic()))
