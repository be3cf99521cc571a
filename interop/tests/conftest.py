import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytest.register_assert_rewrite(
    "harness.maintainer", "harness.daily_tasks", "harness.iceberg", "scenarios.iceberg"
)

from harness.maintainer import Maintainer  # noqa: E402
from harness.servers import HOST  # noqa: E402


@pytest.fixture(scope="session")
def maintainer(tmp_path_factory):
    return Maintainer.find(tmp_path_factory.mktemp("bin"))


@pytest.fixture
def hook():
    """Takes what is posted to /alive, and never answers /dead."""
    events, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if self.path == "/dead":
                over.wait()
                return
            events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["event"])
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{HOST}:{server.server_port}", events
        over.set()
        server.shutdown()


def pytest_addoption(parser):
    parser.addoption(
        "--live-seconds",
        type=float,
        default=20,
        help="how long maintainers work beside a live Iceberg writer",
    )
