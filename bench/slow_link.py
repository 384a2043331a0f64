"""A loopback HTTP/1.1 relay that delays every request and counts them."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Thread
from urllib.parse import urlsplit

from harness.process import LOOPBACK

_CHUNK = 1 << 20


class SlowLink:
    """Only the start of a request waits, as on a distant link with bandwidth to spare."""

    def __init__(self, upstream: str, seconds: float) -> None:
        self.url = ""
        self.requests = 0
        self._port = urlsplit(upstream).port
        self._seconds = seconds
        # asyncio holds tasks weakly, and would collect a connection that is only waiting.
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, client: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._relay(client, back))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _relay(self, client: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
        server, onward = await asyncio.open_connection(LOOPBACK, self._port, limit=_CHUNK)
        await asyncio.gather(self._requests(client, onward), _replies(server, back))

    async def _requests(self, client: asyncio.StreamReader, onward: asyncio.StreamWriter) -> None:
        with closing(onward), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await client.readuntil(b"\r\n\r\n")
                self.requests += 1
                await asyncio.sleep(self._seconds)
                onward.write(head)
                # S3 takes no body of unstated length, so no client sends one.
                length = re.search(rb"\r\ncontent-length: *(\d+)", head, re.IGNORECASE)
                left = int(length[1]) if length else 0
                while left:
                    chunk = await client.readexactly(min(left, _CHUNK))
                    left -= len(chunk)
                    onward.write(chunk)
                    await onward.drain()


async def _replies(server: asyncio.StreamReader, back: asyncio.StreamWriter) -> None:
    with closing(back), suppress(ConnectionError):
        while chunk := await server.read(_CHUNK):
            back.write(chunk)
            await back.drain()


@contextmanager
def slow_link(upstream: str, seconds: float) -> Iterator[SlowLink]:
    link = SlowLink(upstream, seconds)
    with asyncio.Runner() as runner:
        listener = runner.run(
            asyncio.start_server(link.accept, LOOPBACK, 0, limit=_CHUNK, backlog=1024)
        )
        link.url = f"http://{LOOPBACK}:{listener.sockets[0].getsockname()[1]}"
        loop = runner.get_loop()
        thread = Thread(target=loop.run_forever)
        thread.start()
        try:
            yield link
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            listener.close()
