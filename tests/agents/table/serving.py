"""Ways to reach a table: by calling the app, through a real port, and by the real command."""

import asyncio
import contextlib
import re
import signal
import subprocess
import sys

import httpx

from ohhell_agents.table.server import listen, serving

OHHELL = [sys.executable, "-u", "-m", "ohhell_agents.cli"]


@contextlib.contextmanager
def served(app, port=0):
    """Gives the address of `app` while a thread serves it."""
    with listen(port) as listener, serving(app, listener) as url:
        yield url


class Client:
    """Sends requests to paths under the table's address, or under `home`."""

    def __init__(self, app, home=None):
        url = f"http://127.0.0.1:8642/{app.state.secret if home is None else home}"
        self._client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=url)

    def get(self, path, **options):
        return asyncio.run(self._client.get(path, **options))

    def post(self, path, **options):
        return asyncio.run(self._client.post(path, **options))


@contextlib.contextmanager
def running(*arguments):
    """The real command and its address. Ctrl-C stops it, and `farewell` is then its last output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*OHHELL, *map(str, arguments)], **pipes) as table:
        try:
            table.url = next(filter(None, map(re.compile(r"http://\S+").search, table.stdout)))[0]
            yield table
        finally:
            table.terminate() if sys.platform == "win32" else table.send_signal(signal.SIGINT)
            table.farewell = table.stdout.read()
