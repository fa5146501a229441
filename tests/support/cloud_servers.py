"""Loopback mocks of Google Cloud Storage, Azure Blob Storage, S3's listing and the Hub.

They keep their objects in a dict, since keys such as `a//b` fit no folder. Pages are short.
"""

import datetime
import gzip
import hashlib
import ipaddress
import json
import os
import re
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from .loopback import assert_on_loopback

PAGE = 3
_DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


class ObjectServer(ThreadingHTTPServer):
    """One bucket. `fault(request)` may return a status."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects = {}
        self.gzipped = set()  # the keys that have `Content-Encoding: gzip`
        self.uploads = {}
        self.requests = []
        self.fault = lambda request: None
        self.lock = threading.Lock()

    def handle_error(self, request, address):
        """Killed clients hang up."""

    def put_folder(self, folder, prefix):
        self.objects |= {f"{prefix}/{path.name}": path.read_bytes() for path in folder.iterdir()}

    def put_gzipped(self, key, content):
        self.objects[key] = gzip.compress(content, mtime=0)
        self.gzipped.add(key)

    def contents(self, prefix):
        """The files that are directly in a folder, as `jobs.contents` gives them."""
        keys = (key for key in list(self.objects) if key.rpartition("/")[0] == prefix)
        return {key.rpartition("/")[2]: self.objects[key] for key in keys}

    def etag(self, key):
        return hashlib.md5(self.objects[key]).hexdigest()

    def below(self, prefix, delimiter, after="", most=None):
        """Return a page of keys, its prefixes, and the token for the next page if there is one."""
        found = {}
        for key in self.objects:
            if key.startswith(prefix):
                name, slash, _ = key[len(prefix) :].partition(delimiter or "\0")
                found[prefix + name + slash] = bool(slash)
        names = sorted(name for name in found if name > after)
        page = names[: most or PAGE]
        keys, prefixes = ([name for name in page if found[name] == kind] for kind in (False, True))
        return keys, prefixes, page[-1] if len(names) > len(page) else ""


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *message):
        pass

    def serve(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append((self.command, self.path))
            fault = self.server.fault(self)
            status, body, headers = (fault, b"", {}) if fault else self.answer(unquote(url.path))
        if not isinstance(body, bytes):
            body, headers = (
                json.dumps(body).encode(),
                {"Content-Type": "application/json"} | headers,
            )
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def ranged(self, content, headers):
        asked = self.headers.get("x-ms-range") or self.headers.get("Range", "")
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", asked)):
            return 200, content, headers
        start, stop = int(asked[1]), min(len(content), int(asked[2] or len(content)) + 1)
        if start >= len(content):
            return 416, b"", {}
        span = {"Content-Range": f"bytes {start}-{stop - 1}/{len(content)}"}
        return 206, content[start:stop], headers | span

    def xml(self, text):
        return 200, text.encode(), {"Content-Type": "application/xml"}


class _Gcs(_Request):
    def answer(self, path):
        server, query = self.server, self.query
        if path.startswith("/upload"):
            return self.upload()
        if path.endswith("/b/bucket"):
            return 200, {"name": "bucket"}, {}
        if path.endswith("/b/bucket/o"):
            keys, prefixes, token = server.below(
                query.get("prefix", ""), query.get("delimiter"), query.get("pageToken", "")
            )
            page = {"kind": "storage#objects", "items": [*map(self.facts, keys)]}
            return 200, page | {"prefixes": prefixes, "nextPageToken": token or None}, {}
        if (key := path.partition("/b/bucket/o/")[2]) not in server.objects:
            return 404, b"", {}
        if self.command == "DELETE":
            del server.objects[key]
            return 204, b"", {}
        if query.get("alt") != "media":
            return 200, self.facts(key), {}
        if key not in server.gzipped:
            return self.ranged(server.objects[key], {})
        if "gzip" not in self.headers.get("Accept-Encoding", ""):
            return 200, gzip.decompress(server.objects[key]), {}
        if "whole" in key:
            return 200, server.objects[key], {"Content-Encoding": "gzip"}
        return self.ranged(server.objects[key], {"Content-Encoding": "gzip"})

    def facts(self, key):
        facts = {"bucket": "bucket", "name": key, "size": str(len(self.server.objects[key]))}
        encoding = {"contentEncoding": "gzip"} if key in self.server.gzipped else {}
        return facts | encoding | {"etag": self.server.etag(key), "generation": "1"}

    def upload(self):
        uploads, session = self.server.uploads, self.query.get("upload_id")
        if self.command == "DELETE":
            del uploads[session]
            return 499, b"", {}
        if session:
            key, content = uploads[session]
            content += self.body
            if self.headers["Content-Range"].endswith("*"):
                return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
            del uploads[session]
        elif self.query["uploadType"] == "resumable":
            uploads[session := os.urandom(4).hex()] = json.loads(self.body)["name"], bytearray()
            return 200, b"", {"Location": f"{self.server.url}/upload?upload_id={session}"}
        else:
            boundary = self.headers["Content-Type"].partition("boundary=")[2].strip('"')
            parts = (b"\n" + self.body).split(f"\n--{boundary}".encode())[1:3]
            facts, content = (part.partition(b"\n\n")[2] for part in parts)
            key = json.loads(facts)["name"]
        if self.query.get("ifGenerationMatch") == "0" and key in self.server.objects:
            return 412, b"", {}
        self.server.objects[key] = bytes(content)
        return 200, self.facts(key), {}


class _Azure(_Request):
    def answer(self, path):
        server, query = self.server, self.query
        key = path.removeprefix("/account/bucket")[1:]
        if query.get("comp") == "list":
            return self.list_blobs()
        if not key:
            return 200, b"", {}
        if self.command == "PUT":
            return self.upload(key)
        if key not in server.objects:
            return 404, b"", {"x-ms-error-code": "BlobNotFound"}
        if self.command == "DELETE":
            del server.objects[key]
            return 202, b"", {}
        headers = {"ETag": f'"{server.etag(key)}"', "Last-Modified": _DATE}
        headers |= {"x-ms-blob-type": "BlockBlob"}
        headers |= {"Content-Encoding": "gzip"} if key in server.gzipped else {}
        return self.ranged(server.objects[key], headers)

    def list_blobs(self):
        server, query = self.server, self.query
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter", "")
        keys, prefixes, token = server.below(prefix, delimiter, query.get("marker", ""))
        items = [f"<BlobPrefix><Name>{escape(each)}</Name></BlobPrefix>" for each in prefixes]
        items += [
            f"<Blob><Name>{escape(key)}</Name><Properties><Last-Modified>{_DATE}</Last-Modified>"
            f"<Etag>{server.etag(key)}</Etag><BlobType>BlockBlob</BlobType>"
            f"<Content-Length>{len(server.objects[key])}</Content-Length>"
            f"<Content-Encoding>{'gzip' * (key in server.gzipped)}</Content-Encoding>"
            "</Properties></Blob>"
            for key in keys
        ]
        return self.xml(
            f'<EnumerationResults ContainerName="bucket"><Prefix>{escape(prefix)}</Prefix>'
            f"<Delimiter>{delimiter}</Delimiter><Blobs>{''.join(items)}</Blobs>"
            f"<NextMarker>{escape(token)}</NextMarker></EnumerationResults>"
        )

    def upload(self, key):
        server, content = self.server, self.body
        if self.query.get("comp") == "block":
            server.uploads[self.query["blockid"]] = content
            return 201, b"", {}
        if self.headers.get("If-None-Match") and key in server.objects:
            return 409, b"", {"x-ms-error-code": "BlobAlreadyExists"}
        if self.query.get("comp") == "blocklist":
            blocks = re.findall("<Latest>(.*?)</Latest>", content.decode())
            content = b"".join(map(server.uploads.pop, blocks))
        server.objects[key] = content
        return 201, b"", {"ETag": f'"{server.etag(key)}"', "Last-Modified": _DATE}


class _S3(_Request):
    def answer(self, path):
        server, query = self.server, self.query
        if "list-type" in query:
            keys, prefixes, token = server.below(
                query["prefix"], query["delimiter"], query.get("continuation-token", "")
            )
            items = [
                f"<CommonPrefixes><Prefix>{each}</Prefix></CommonPrefixes>" for each in prefixes
            ]
            items += [
                f"<Contents><Key>{key}</Key><Size>{len(server.objects[key])}</Size>"
                f'<ETag>"{server.etag(key)}"</ETag></Contents>'
                for key in keys
            ]
            return self.xml(
                f"<ListBucketResult>{''.join(items)}<IsTruncated>{str(bool(token)).lower()}"
                f"</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
                "</ListBucketResult>"
            )
        if not (key := path.removeprefix("/bucket")[1:]):
            return 200, b"", {}
        if key not in server.objects:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>", {}
        return self.ranged(server.objects[key], {"ETag": f'"{server.etag(key)}"'})


class _Hub(_Request):
    """The dataset `ann/set`. `server.commits` has the objects of each commit, by its hash."""

    def answer(self, path):
        server = self.server
        if path.startswith("/api/"):
            now = time.monotonic()
            if now >= server.window_ends:
                server.window_ends, server.calls_left = now + server.window, server.calls_allowed
            if not server.calls_left:
                server.refused += 1
                return 429, b"", {"Retry-After": int(server.window_ends - now) + 1}
            server.calls_left -= 1
            server.calls += 1
        parts = re.fullmatch(r"(?:/api)?/datasets/ann/set(?:/([\w-]+)/(\w+)/?(.*))?", path)
        if not parts:
            return 404, b"", {"X-Error-Code": "RepoNotFound"}
        action, revision, name = parts.groups()
        head = f"{len(server.commits):040}"
        objects = server.objects if revision in (None, "main", head) else server.commits[revision]
        if action in (None, "revision"):
            return 200, {"id": "ann/set", "sha": head}, {}
        if action == "resolve" and name in objects:
            return self.ranged(objects[name], {})
        if action == "paths-info":
            name = dict(parse_qsl(self.body.decode()))["paths"]
            found = self.tree(objects, name.rpartition("/")[0])
            return 200, [each for each in found if each["path"] == name], {}
        if action == "tree" and (found := self.tree(objects, name)):
            return 200, found, {}
        return 404, b"", {"X-Error-Code": "EntryNotFound"}

    def tree(self, objects, folder):
        prefix, found = f"{folder}/".lstrip("/"), {}
        for key, content in objects.items():
            if key.startswith(prefix):
                name, slash, _ = key[len(prefix) :].partition("/")
                oid = hashlib.sha1(content).hexdigest()
                facts = {"type": "directory" if slash else "file", "size": len(content), "oid": oid}
                found[name] = facts | {"path": prefix + name}
        return list(found.values())


@contextmanager
def _serving(handler, tls=None):
    assert_on_loopback()
    with ObjectServer(handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def gcs_server(folder):
    """Serve `gs://bucket` over TLS, without which gcsfs would never try gRPC.

    aiohttp must not have been imported yet, since that is when it reads the certificates.
    """
    certificate = _write_certificate(folder / "certificate.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with _serving(_Gcs, tls) as server:
        os.environ["SSL_CERT_FILE"] = os.environ["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"] = certificate
        _configure("GCS", token="anon", endpoint_url=server.url)
        yield server


@contextmanager
def azure_server():
    """Serve `az://bucket`, which is also `abfss://bucket@account.dfs.core.windows.net`."""
    with _serving(_Azure) as server:
        os.environ["AZURE_STORAGE_CONNECTION_STRING"] = (
            f"AccountName=account;AccountKey=bWFkZS11cA==;BlobEndpoint={server.url}/account"
        )
        yield server


@contextmanager
def s3_key_server():
    """Serve `s3://bucket`, to be read only."""
    with _serving(_S3) as server:
        os.environ["AWS_ENDPOINT_URL"] = server.url
        yield server


@contextmanager
def hub_server():
    """Serve `hf://datasets/ann/set`, with 500 API calls in five minutes. `push` starts a commit."""
    with _serving(_Hub) as server:
        server.window, server.calls_allowed, server.window_ends = 300, 500, 0
        server.calls = server.refused = 0
        commits = server.commits = {}
        server.push = lambda: commits.update({f"{len(commits):040}": dict(server.objects)})
        _configure("HF", endpoint=server.url)
        yield server


def _configure(protocol, **options):
    """Give fsspec options for a protocol, in this process and in those that it starts."""
    import fsspec

    os.environ[f"FSSPEC_{protocol}"] = json.dumps(options)
    fsspec.config.set_conf_env(fsspec.config.conf)


def _write_certificate(path):
    """Write a key and a self-signed certificate for 127.0.0.1."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name.from_rfc4514_string("CN=mock"), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    return str(path)
