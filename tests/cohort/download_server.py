"""A KiTS mirror on the loopback address that misbehaves on request.

A test imports the fixture `mirror`, which also sets KITSVIEW_MIRROR. To try the product by hand,
`python tests/cohort/download_server.py` prints an address and serves until Ctrl+C.
"""

import gzip
import hashlib
import json
import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nibabel
import numpy as np
import pytest

SHAPE = (8, 32, 32)
NUMBERS = {"kits19": [*range(210)], "kits23": [*range(300), *range(400, 589)]}
RECORDS = {"/kits19/kits.json": "kits19", "/kits23/kits23.json": "kits23"}


def nifti(array):
    affine = np.array([[0, 0, -1, 0], [0, -1, 0, 0], [-5, 0, 0, 0], [0, 0, 0, 1.0]])
    return gzip.compress(nibabel.Nifti1Image(array, affine).to_bytes(), 1, mtime=0)


@cache
def published(path):
    """Small synthetic files under the releases' names; None where there is no such file."""
    if path in RECORDS:
        rows = [
            {"case_id": f"case_{number:05d}", "age_at_nephrectomy": 40 + number % 40}
            for number in NUMBERS[RECORDS[path]]
        ]
        return json.dumps(rows).encode()
    if found := re.fullmatch(r"/(kits19|kits23)/case_(\d{5})/segmentation\.nii\.gz", path):
        mask = np.zeros(SHAPE, np.uint8)
        mask[2:6, 8:20, 4:14] = 1
        mask[3:5, 10:14, 6 : 8 + int(found[2]) % 5] = 2
        mask[3, 17, 10] = 3 if found[1] == "kits23" else 1
        return nifti(mask) if int(found[2]) in NUMBERS[found[1]] else None
    if found := re.fullmatch(r"/images/case_(\d{5})\.nii\.gz", path):
        return nifti(np.random.default_rng(int(found[1])).normal(40, 60, SHAPE).astype("f4"))
    return None


@dataclass
class Fault:
    """How one request for a file goes wrong."""

    status: int | None = None
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    """Sent in place of the file."""
    cut_after: int | None = None
    stall_after: int | None = None


@dataclass
class Request:
    path: str
    headers: dict
    time: float


class Mirror(ThreadingHTTPServer):
    """CTs are behind a redirect that carries their SHA-256, as at Hugging Face."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        """By path: content in place of the synthetic file, or None for a 404."""
        self.faults = defaultdict(list)
        """By path: what happens to its next requests, in turn."""
        self.requests = []
        self.ranges = self.if_range = self.checksums = self.lengths = True
        self.validator = "etag"
        """Or `weak`, `date` or `none`."""
        self.closing = threading.Event()

    def content(self, path):
        return self.files[path] if path in self.files else published(path)

    def requests_for(self, path):
        return [request for request in self.requests if request.path == path]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        server, path = self.server, self.path.removeprefix("/storage")
        content = server.content(path)
        if content is not None and self.path.startswith("/images/"):
            checksum = {"X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"'}
            headers = {"Location": f"/storage{path}", **(checksum if server.checksums else {})}
            return self.answer(302, headers)
        server.requests.append(Request(path, dict(self.headers), time.monotonic()))
        fault = server.faults[path].pop(0) if server.faults[path] else Fault()
        if fault.status or content is None:
            return self.answer(fault.status or 404, fault.headers, fault.body or b"")
        return self.send_file(content if fault.body is None else fault.body, fault)

    def send_file(self, content, fault):
        server = self.server
        tag = f'"{hashlib.sha3_256(content).hexdigest()}"'  # looks like a SHA-256, as GitHub's does
        headers = {
            "etag": {"ETag": tag},
            "weak": {"ETag": f"W/{tag}"},
            "date": {"Last-Modified": "Mon, 01 Jul 2019 00:00:00 GMT"},
            "none": {},
        }[server.validator]
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        unchanged = not server.if_range or self.headers.get("If-Range") in (None, *headers.values())
        if not (wanted and server.ranges and unchanged):
            return self.answer(200, headers | fault.headers, content, fault)
        start, size = int(wanted[1]), len(content)
        if start >= size:
            return self.answer(416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        return self.answer(206, headers | fault.headers, content[start:], fault)

    def answer(self, status, headers, body=b"", fault=None):
        fault = fault or Fault()
        length = {"Content-Length": len(body)} if self.server.lengths else {"Connection": "close"}
        self.send_response(status)
        for name, value in (length | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        stop = fault.cut_after if fault.stall_after is None else fault.stall_after
        self.wfile.write(body[:stop])
        if fault.stall_after is not None:
            self.server.closing.wait(60)
        self.close_connection |= stop is not None


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr("kitsview.cohort.download.transfer.PAUSE_SECONDS", (0.001,) * 4)
    with Mirror() as server:
        monkeypatch.setenv("KITSVIEW_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


if __name__ == "__main__":
    with Mirror() as running, suppress(KeyboardInterrupt):
        print(f"KITSVIEW_MIRROR={running.url}", flush=True)
        running.closing.wait()
