"""A viser server that keeps to this computer."""

import contextlib
import io
import ipaddress
import socket
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import viser

from brigade_errors import SettingError, argument

_USUAL_PORT = 8080


class _Server(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser would open a public tunnel for any page that asked, with or without its button."""


@contextlib.contextmanager
def serving(host: str, port: int | None) -> Iterator[viser.ViserServer]:
    """Without a `port`, it takes the usual one or the next that is free."""
    try:  # viser itself would move to another port unasked, and would hang on a wrong host
        family, *_, address = socket.getaddrinfo(host, port or 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        place = " ".join([argument("host", host), *([argument("port", port)] if port else [])])
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise SettingError(f"can't serve the page at {place}: {cause}") from None
    with contextlib.redirect_stdout(io.StringIO()):  # viser prints a banner
        server = _Server(str(address[0]), _USUAL_PORT if port is None else port, "Brigade", False)
    try:
        _refuse_other_sites(server._websock_server, ipaddress.ip_address(address[0]).is_loopback)
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        yield server
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()


def address_of(server: viser.ViserServer) -> str:
    """Where a browser on this computer finds the page."""
    host = ipaddress.ip_address(server.get_host())
    name = "localhost" if host.is_unspecified else f"[{host}]" if host.version == 6 else host
    return f"http://{name}:{server.get_port()}"


def _refuse_other_sites(sockets: Any, on_loopback: bool) -> None:
    """A browser lets any site connect to a websocket on loopback. Such a site could read the scene
    and drive the robot, so it is cut off before anything is sent. viser has no public way to."""

    @sockets.on_client_connect
    async def _(client: Any) -> None:
        connection = sockets._live_connections[client.client_id]
        if not is_own_page(connection.request.headers, on_loopback):
            connection.transport.abort()
            await connection.wait_closed()


def is_own_page(headers: Any, on_loopback: bool) -> bool:
    """Whether a request comes from a page of this server. On loopback the server must also be
    called by a loopback name, since a site can point its own name at that address."""
    origin = urlsplit(headers.get("Origin", ""))
    is_local = origin.hostname == "localhost"
    with contextlib.suppress(ValueError):
        is_local = ipaddress.ip_address(origin.hostname or "").is_loopback
    return origin.netloc == headers.get("Host") and (is_local or not on_loopback)
