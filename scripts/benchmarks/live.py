"""The live page in the kitchen: how soon it is usable, its pace, and its memory over time."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import psutil
import viser
from playwright.sync_api import Browser, sync_playwright
from websockets.sync.client import connect
from websockets.typing import Origin, Subprotocol

from meta_agent.control.policy import load_policy
from meta_agent.live.page import Page
from meta_agent.live.server import address_of, serving
from meta_agent.live.world import World

_MINUTES, _SAMPLES = 30, 6
_FLAGS = [
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium that is on the PATH, headless, and drawing in software."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)


def start() -> dict[str, Any]:
    """The seconds from the command until an open browser shows a sentence as understood."""
    code = "import sys, meta_agent.cli as cli; sys.exit(cli.main())"
    command = [sys.executable, "-P", "-c", code, "play", "--port", "0", "--no-browser"]
    with chromium() as browser:
        tab, began = browser.new_page(), time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                tab.goto(next(w for w in process.stdout.readline().split() if w.startswith("http")))
                tab.get_by_role("status").wait_for()  # until then, the only box is viser's own
                tab.get_by_role("textbox").fill("open the microwave\n")
                tab.get_by_text("Understood").wait_for()
                return {"play_usable_seconds": round(time.monotonic() - began, 1)}
            finally:
                process.terminate()


def soak() -> dict[str, Any]:
    """Gives a sentence whenever the robot is idle, while a client takes all that the page sends."""
    world, rng, process = World(load_policy("pretrained-full")), random.Random(0), psutil.Process()
    sentences = [text for name in world.policy.goals for text in world.policy.goal_set[name].say]
    megabytes: list[int] = []

    def is_over() -> bool:
        if world.policy.done:
            world.tell(rng.choice(sentences))
        if time.monotonic() - began >= len(megabytes) * 60 * _MINUTES / _SAMPLES + 5:
            megabytes.append(process.memory_info().rss >> 20)
        return len(megabytes) > _SAMPLES

    with serving("127.0.0.1", 0) as server:
        page = Page(server, world)
        threading.Thread(target=_listen, args=[address_of(server)], daemon=True).start()
        began, used = time.monotonic(), sum(os.times()[:2])
        page.run(is_over)
        seconds = time.monotonic() - began
    return {
        "play_pace": round(world.data.time / seconds, 3),
        "play_cores": round((sum(os.times()[:2]) - used) / seconds, 2),
        "play_megabytes": megabytes,
        "play_turns": len(world.policy.history),
    }


def _listen(address: str) -> None:
    protocol = Subprotocol(f"viser-v{viser.__version__}")
    options: Any = {"origin": Origin(address), "subprotocols": [protocol], "max_size": None}
    with connect(address.replace("http", "ws"), proxy=None, **options) as connection:
        for _ in connection:
            pass
