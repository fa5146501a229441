"""A loopback server for a folder, as a web site and as S3 buckets. It counts, delays and fails."""

import os
import re
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

_COMPLETED = b'<Result><ETag>"whole"</ETag></Result>'


class FileServer(ThreadingHTTPServer):
    """`fault(request)` may return a status, "reset" or "short"."""

    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Request)
        self.folder = Path(folder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay = 0
        self.ranges = True
        self.headers = {}  # added to each file and refusal
        self.fault = lambda request: None
        self.sent = []  # the size of each piece of a file
        self.requests = []
        self.uploads = {}
        self.writing = threading.Lock()

    def handle_error(self, request, address):
        """Clients hang up on what they do not need."""


@contextmanager
def file_server(folder):
    with FileServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _etag(path):
    return f'"{path.stat().st_mtime_ns:x}-{path.stat().st_size:x}"'


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *message):
        pass

    def serve(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.file = self.server.folder / unquote(url.path).lstrip("/")
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        time.sleep(self.server.delay)
        self.fault = self.server.fault(self)
        if self.fault == "reset":
            self.close_connection = True
        elif isinstance(self.fault, int):
            self.refuse(self.fault)
        elif self.command not in ("GET", "HEAD"):
            with self.server.writing:
                self.change()
        elif "list-type" in self.query:
            self.list_keys()
        elif self.file.is_file():
            self.send_file()
        elif self.file.is_dir() and url.path.endswith("/"):
            names = [quote(path.name) + "/" * path.is_dir() for path in self.file.iterdir()]
            page = "".join(f'<a href="{name}">{name}</a>' for name in names)
            self.answer(200, page.encode(), {"Content-Type": "text/html"})
        else:
            self.refuse(404)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self, status, body=b"", headers=None, size=None):
        self.send_response(status)
        for name, value in {"Content-Length": size or len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.fault == "short":
            body, self.close_connection = body[: len(body) // 2], True
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self, status):
        code = {403: "AccessDenied", 404: "NoSuchKey", 412: "PreconditionFailed"}.get(
            status, status
        )
        body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
        self.answer(status, body.encode(), self.server.headers)

    def send_file(self):
        size, modified = self.file.stat().st_size, self.date_time_string(self.file.stat().st_mtime)
        headers = {"ETag": _etag(self.file), "Last-Modified": modified, **self.server.headers}
        if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
            return self.refuse(412)
        if self.command == "HEAD":
            return self.answer(200, b"", headers, size)
        status, start, stop = 200, 0, size
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and self.server.ranges:
            status, start, stop = 206, int(asked[1]), min(size, int(asked[2] or size) + 1)
            if start >= size:
                return self.refuse(416)
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        with open(self.file, "rb") as file:
            file.seek(start)
            self.server.sent.append(stop - start)
            return self.answer(status, file.read(stop - start), headers)

    def list_keys(self):
        folder = self.query.get("prefix", "").rpartition("/")[0]
        items = []
        for path in sorted((self.file / folder).glob("*")):
            key = path.relative_to(self.file).as_posix()
            if path.is_dir():
                items.append(f"<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>")
                continue
            with suppress(FileNotFoundError):
                facts = f"<Size>{path.stat().st_size}</Size><ETag>{_etag(path)}</ETag>"
                items.append(f"<Contents><Key>{key}</Key>{facts}</Contents>")
        self.answer(200, f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode())

    def change(self):
        uploads, upload = self.server.uploads, self.query.get("uploadId")
        if "uploads" in self.query:
            uploads[upload := os.urandom(4).hex()] = {}
            return self.answer(200, f"<Result><UploadId>{upload}</UploadId></Result>".encode())
        if self.command == "DELETE":
            uploads.pop(upload) if upload else self.file.unlink(missing_ok=True)
            return self.answer(204)
        if upload and self.command == "PUT":
            uploads[upload][int(self.query["partNumber"])] = self.body
            return self.answer(200, headers={"ETag": '"part"'})
        if self.headers.get("If-None-Match") and self.file.exists():
            return self.refuse(412)
        parts = uploads[upload] if upload else {1: self.body}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        (draft := self.server.folder / ".draft").write_bytes(
            b"".join(map(parts.get, sorted(parts)))
        )
        shutil.move(draft, self.file)
        return self.answer(200, _COMPLETED if upload else b"", {"ETag": _etag(self.file)})
