"""Serves the page on this machine alone, and keeps other users and other sites away from it."""

import contextlib
import mimetypes
import re
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ohhell_agents.core.agent import AgentError
from ohhell_env import OhHellError, Record
from ohhell_env.errors import in_range, missing_extra, quoted
from ohhell_env.files import parse_json

try:
    import uvicorn
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import HTMLResponse, JSONResponse, Response
    from starlette.routing import Mount, Route
    from starlette.staticfiles import StaticFiles
except ImportError:
    raise missing_extra("web", "the browser table") from None

ADDRESS, DEFAULT_PORT = "127.0.0.1", 8642
STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES, MAX_BODY_DEPTH = 65_536, 4

# Any port passes, so that an SSH tunnel works.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

App: TypeAlias = Starlette
Fields: TypeAlias = dict[str, Any]
Handler: TypeAlias = Callable[[Fields], Fields | Record]  # of a POST's body, or a GET's path


class StalePageError(OhHellError):
    """A request from a page that shows an earlier state of the game."""


def listen(port: int | None) -> socket.socket:
    """Takes the port, so that a busy one is reported before any slow work.

    0 picks a free one, and so does None if the usual one is busy.
    """
    if port is None:
        with contextlib.suppress(OhHellError):
            return listen(DEFAULT_PORT)
        return listen(0)
    try:
        return socket.create_server((ADDRESS, in_range("port", port, 0, 65535)))
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise OhHellError(
            f"cannot serve on port {port}: {reason}; give another --port, or 0 for any free one"
        ) from None


def serve(app: Starlette, listener: socket.socket) -> None:
    """Runs until Ctrl-C. It starts no browser, since every user can read that one's arguments."""
    with contextlib.suppress(KeyboardInterrupt), serving(app, listener) as address:
        print(f"The table is at {address} (Ctrl-C closes it)")
        print("Paste that address into your browser. It is the only key to the table.", flush=True)
        while True:
            time.sleep(60)


@contextlib.contextmanager
def serving(app: Starlette, listener: socket.socket) -> Iterator[str]:
    """Gives the address while a thread serves it, so that a stuck agent cannot block a Ctrl-C."""
    # An access log would hold the secret, and uvicorn's log_config closes every logging handler.
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    try:
        yield f"http://{ADDRESS}:{listener.getsockname()[1]}/{app.state.secret}/"
    finally:
        server.should_exit = True
        thread.join(3)


def application(handlers: Mapping[str, Handler]) -> Starlette:
    """The page, and a handler for each route such as "GET /table".

    Every path begins with a new secret. A cookie would not do: browsers send it to every port of a
    host, and so to other users' servers.
    """
    mimetypes.add_type("text/javascript", ".js")  # some Windows machines say text/plain
    page = StaticFiles(directory=STATIC, html=True)
    secret = secrets.token_hex(16)
    routes = [_route(*each) for each in {**handlers, "GET /open": lambda _: {}}.items()]
    app = Starlette(
        routes=[Mount(f"/{secret}/api", routes=routes), Mount(f"/{secret}", page)],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)],
        exception_handlers={
            OhHellError: lambda _, error: _refusal(400, str(error)),
            StalePageError: lambda _, error: _refusal(409, str(error), stale=True),
            AgentError: _agent_failed,
            ClientDisconnect: lambda *_: _refusal(400, "the request was cut short"),
        },
    )
    app.state.secret = secret
    return app


def _route(name: str, handle: Handler) -> Route:
    async def answer(request: Request) -> Response:  # async, so no two moves are made at once
        reply = handle(await _read_body(request) if method == "POST" else request.path_params)
        if isinstance(reply, Record):
            return Response(reply.to_json(), media_type="application/json")
        return JSONResponse(reply)

    method, path = name.split()
    return Route(path, answer, methods=[method])


async def _read_body(request: Request) -> Fields:
    # Another site's form can send text, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise OhHellError("the request must be sent as application/json")
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise OhHellError(f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    fields = parse_json(body.decode(errors="replace"), "request", MAX_BODY_DEPTH)
    if not isinstance(fields, dict):
        raise OhHellError("the request must be a JSON object")
    return fields


def _refusal(status: int, message: str, **details: object) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode(), **details}, status)


def _agent_failed(request: Request, error: Any) -> Response:
    """The reason may name the agent's cards, so the page is not told it."""
    print(error, file=sys.stderr)
    return _refusal(400, f"agent {quoted(error.agent)} failed, and the terminal says why")


async def _guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    host = request.headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return _refusal(403, f"the table answers only as {ADDRESS} or localhost")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return _refusal(403, "the table answers only its own page")
    given = request.scope["path"].removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(given.encode(), request.app.state.secret.encode()):
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse((STATIC / "closed.html").read_bytes(), 403, _HEADERS)
        return _refusal(403, "no table is open at this address", closed=True)
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response
