"""Holds a job just before its commit, by serving it a table on disk as if from GCS."""

import json
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote, urlsplit

from harness.maintainer import Maintainer
from harness.servers import BUCKET, HOST


class _Server(ThreadingHTTPServer):
    def __init__(self, root: Path) -> None:
        super().__init__((HOST, 0), _Handler)
        self.root = root
        self.arrived, self.released = threading.Event(), threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def log_message(self, *_: object) -> None:
        pass

    def _reply(self, status: int, body: bytes = b"{}", **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def _target(self) -> tuple[Path | None, dict[str, str]]:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        key = unquote(url.path.partition("/o/")[2]) or query.get("name")
        return self.server.root / key if key else None, query

    def _key(self, path: Path) -> str:
        return path.relative_to(self.server.root).as_posix()

    def _resource(self, path: Path) -> dict[str, str]:
        stat = path.stat()
        updated = datetime.fromtimestamp(stat.st_mtime, UTC).isoformat()
        return {"name": self._key(path), "size": str(stat.st_size), "updated": updated}

    def do_GET(self) -> None:
        path, query = self._target()
        if path is None:
            found = sorted((self.server.root / query["prefix"]).glob("*"))
            items = [self._resource(p) for p in found if p.is_file()]
            folders = [self._key(p) + "/" for p in found if p.is_dir()]
            self._reply(200, json.dumps({"items": items, "prefixes": folders}).encode())
        elif not path.is_file():
            self._reply(404)
        elif query["alt"] != "media":
            self._reply(200, json.dumps(self._resource(path)).encode())
        elif span := re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", "")):
            data = path.read_bytes()
            start = int(span[1]) if span[1] else max(0, len(data) - int(span[2]))
            part = data[start : int(span[2]) + 1 if span[1] else None]
            where = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
            self._reply(206, part, Content_Range=where)
        else:
            self._reply(200, path.read_bytes())

    def do_POST(self) -> None:
        path, query = self._target()
        assert path, "only uploads in one request are served"
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        media = body.split(f"\r\n--{self.headers.get_boundary()}".encode())[1]
        if path.parent.name == "_delta_log":
            self.server.arrived.set()
            self.server.released.wait()
        if query.get("ifGenerationMatch") == "0" and path.exists():
            return self._reply(412)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(media.partition(b"\r\n\r\n")[2])
        return self._reply(200)

    def do_DELETE(self) -> None:
        path, _ = self._target()
        assert path
        path.unlink(missing_ok=True)
        self._reply(200)


@contextmanager
def held_at_commit(maintainer: Maintainer, table: Path, *args: str) -> Iterator[None]:
    """Runs the block once a job has written its files. The job must then go on and succeed."""
    with _Server(table.parent) as server, ThreadPoolExecutor() as threads:
        threads.submit(server.serve_forever)
        try:
            with patch.dict(os.environ, STORAGE_EMULATOR_HOST=f"{HOST}:{server.server_port}"):
                job = threads.submit(maintainer.run, f"gs://{BUCKET}/{table.name}", *args)
                job.add_done_callback(lambda _: server.arrived.set())
                server.arrived.wait()
            assert not job.done(), f"the job ended without a commit: {job.exception()}"
            yield
            server.released.set()
            job.result()
        finally:
            server.released.set()
            server.shutdown()
