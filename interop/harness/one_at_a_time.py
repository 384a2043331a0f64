"""A relay to the catalog that lets one creation of a table through at a time.

Unity Catalog 0.8.0 can accept two simultaneous creations of one name. It then stores both, and
answers 500 for that name. Behind this relay clients still race, and the server picks one winner.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from urllib.parse import urlsplit

from harness.process import LOOPBACK


@contextmanager
def creating_one_at_a_time(catalog_url: str) -> Iterator[str]:
    """Give the URL to use in place of `catalog_url`."""
    creation = Lock()

    class Relay(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            creates = self.command == "POST" and urlsplit(self.path).path.endswith("/tables")
            server = HTTPConnection(urlsplit(catalog_url).netloc, timeout=60)
            with creation if creates else nullcontext():
                server.request(self.command, self.path, body, dict(self.headers))
                reply = server.getresponse()
                content = reply.read()
            server.close()
            self.send_response_only(reply.status)
            self.send_header("Content-Type", reply.getheader("Content-Type", "text/plain"))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = relay

    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as relay:
        Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{relay.server_port}"
        finally:
            relay.shutdown()
