"""A proxy to MinIO that holds commits back, so that a process can be ended in mid-work."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness.servers import HOST, endpoint

COMMIT = re.compile(r"/_delta_log/\d{20}\.json")


class Hold(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.arrived, self._decided = threading.Event(), threading.Event()
        self._forward_held = False

    def end(self, *, forward_held: bool) -> None:
        """Lets later commits through, and forwards or drops those that are held."""
        self._forward_held = forward_held
        self._decided.set()

    def admits_commit(self) -> bool:
        if self._decided.is_set():
            return True
        self.arrived.set()
        self._decided.wait()
        return self._forward_held


class _Handler(BaseHTTPRequestHandler):
    server: Hold
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client may have been killed
            super().handle()

    def _forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "PUT" and COMMIT.search(self.path) and not self.server.admits_commit():
            self.close_connection = True
            return
        with closing(HTTPConnection(urlsplit(endpoint("MINIO")).netloc, timeout=60)) as minio:
            # This keeps the Host header, which the client has signed.
            minio.request(self.command, self.path, body, dict(self.headers))
            reply = minio.getresponse()
            content = reply.read()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if reply.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _forward  # noqa: N815


@contextmanager
def holding() -> Iterator[Hold]:
    with Hold() as hold:
        threading.Thread(target=hold.serve_forever, daemon=True).start()
        try:
            yield hold
        finally:
            hold.end(forward_held=False)
            hold.shutdown()
