"""Two ways to reach a table: through a real port, and by calling the app."""

import asyncio
import contextlib
import threading

import httpx

from ohhell_agents.table.server import address, listen, server_of


@contextlib.contextmanager
def served(app, port=0):
    """Gives the address of `app` while a thread serves it."""
    with listen(port) as listener:
        url, server = address(app, listener), server_of(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


class Client:
    """Sends requests to paths under the table's address, or under `home`."""

    def __init__(self, app, home=None):
        url = f"http://127.0.0.1:8642/{app.state.secret if home is None else home}"
        self._client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=url)

    def get(self, path, **options):
        return asyncio.run(self._client.get(path, **options))

    def post(self, path, **options):
        return asyncio.run(self._client.post(path, **options))
