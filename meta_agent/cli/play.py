"""`brigade play`."""

import contextlib
import webbrowser
from dataclasses import dataclass
from typing import Annotated

import tyro
from annotated_types import Interval

from brigade_errors import checked
from meta_agent.cli.options import parse
from meta_agent.config.extras import require


@dataclass(frozen=True)
class Play:
    """Watch a run's robot live in a browser, tell it what to do, and move things about."""

    run: tyro.conf.Positional[str] = "pretrained-full"
    """A run's folder, `pretrained`, or `pretrained-full`."""
    port: int | None = None
    """By default 8080, or the next that is free."""
    host: str = "127.0.0.1"
    """By default only this computer can reach the page. With 0.0.0.0 anyone on its network can see
    the scene and drive the robot, with no password."""
    browser: bool = True
    """Open the page in a browser, if there is a display."""
    checkpoint: str = "best"
    """Which of the run's checkpoints to play: best, latest, or an offline run's epoch."""


def main(arguments: list[str]) -> int:
    command = parse(Play, "play", arguments)
    checked("port", Annotated[int, Interval(ge=0, le=65535)] | None, command.port)
    require("play", "brigade play")
    from meta_agent.control.policy import Policy
    from meta_agent.control.weights import PolicyWeights
    from meta_agent.live.page import Page
    from meta_agent.live.server import address_of, serving
    from meta_agent.live.world import World
    from wrappers.rendering.opengl import has_display

    world = World(Policy(PolicyWeights.load(command.run, command.checkpoint)))
    with serving(command.host, command.port) as server:
        page, address = Page(server, world), address_of(server)
        print(f"The page is at {address} (Ctrl-C stops it)", flush=True)
        if command.browser and has_display():
            with contextlib.suppress(webbrowser.Error):
                webbrowser.open(address)
        page.run()
    return 0
