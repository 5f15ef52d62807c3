"""`brigade play` as a user meets it, in a process of its own and a headless Chromium."""

import os
import runpy
import shutil
import signal
import socket
from urllib.parse import urlsplit

import psutil
import pytest
import viser
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from meta_agent.live.server import address_of, serving

PATIENCE = 120_000


@pytest.fixture
def browser(pytestconfig):
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("no chromium on the PATH")
    expect.set_options(timeout=PATIENCE)
    live = runpy.run_path(pytestconfig.rootpath / "scripts/benchmarks/live.py")
    with live["chromium"]() as opened:
        context = opened.new_context(viewport={"width": 800, "height": 700})
        context.set_default_timeout(PATIENCE)
        yield context


def test_a_sentence_is_done_another_is_cancelled_and_no_other_host_is_asked(launch, browser):
    process, asked = launch("play", "--port", 0, "--no-browser"), []
    address = next(word for word in process.stdout.readline().split() if word.startswith("http"))
    browser.on("request", lambda request: asked.append(request.url))
    tab = browser.new_page()
    tab.on("websocket", lambda websocket: asked.append(websocket.url))
    tab.goto(address)
    box, reply, queue = map(tab.get_by_role, ("textbox", "status", "log"))

    expect(reply).to_contain_text("Type a command")  # until then, the only box is viser's own
    box.fill("switch the lamp on")
    box.press("Enter")
    expect(reply).to_have_text("Understood: light_on.")
    expect(tab.get_by_role("button", name="✓ on")).to_be_visible()

    tab.get_by_role("button", name="Pause").dispatch_event("click")
    expect(tab.get_by_role("button", name="Go on")).to_be_visible()
    box.fill("open the microwave\n")
    expect(queue).to_contain_text("open_microwave")
    tab.get_by_role("button", name="Cancel").dispatch_event("click")
    expect(queue).to_contain_text("open_microwave cancelled")

    box.fill("<img src=x onerror=alert(1)> " * 1000 + "\n")
    expect(reply).to_contain_text("at most 500 characters")
    tab.reload()
    expect(queue).to_contain_text("open_microwave cancelled")
    expect(box).to_have_value("")
    tab.close()

    remote = [url for url in asked if not url.startswith(("blob:", "data:"))]
    assert {urlsplit(url)[:2] for url in remote} == {
        (scheme, urlsplit(address).netloc) for scheme in ("http", "ws")
    }
    assert {one.laddr.ip for one in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[1] == "brigade: interrupted\n"
    assert process.returncode == 130


def test_only_the_pages_own_origin_is_served_and_nothing_is_shared():
    def first_message(origin, name="127.0.0.1"):
        with socket.create_connection(("127.0.0.1", port := server.get_port())) as connection:
            options = {"origin": origin, "subprotocols": [f"viser-v{viser.__version__}"]}
            with connect(f"ws://{name}:{port}", sock=connection, **options) as websocket:
                return websocket.recv(timeout=30)

    with serving("127.0.0.1", 0) as server:
        assert first_message(address_of(server))
        with pytest.raises(ConnectionClosed):
            first_message("http://elsewhere.test")
        with pytest.raises(ConnectionClosed):
            first_message(f"http://elsewhere.test:{server.get_port()}", "elsewhere.test")
        assert type(server).request_share_url is not viser.ViserServer.request_share_url


def test_a_port_in_use_or_out_of_range_is_refused(brigade):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, said = brigade("play", "--port", port := taken.getsockname()[1])
    assert status == 2 and f"--port {port}: address already in use" in said
    assert "--port must be from 0 to 65535" in brigade("play", "--port", 70_000)[2]
