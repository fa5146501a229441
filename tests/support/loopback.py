"""Keeps Ray and cloud clients, which contact outside addresses by default, on this machine."""

import functools
import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .material import ROOT, missing

MADE_UP_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "made-up",
    "AWS_SECRET_ACCESS_KEY": "made-up",
    "AWS_DEFAULT_REGION": "us-east-1",
}

_INSIDE = "STREAMTOK_TEST_LOOPBACK"
_LEFT_OUTSIDE = (
    *("AWS_", "AZURE_", "GCSFS_", "GOOGLE_", "HF_", "STORAGE_EMULATOR_"),
    *("RAY_", "FSSPEC_", "PYTEST_"),
)
_WITH_LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def on_loopback_only(*packages):
    """Make a test run itself again, in a network namespace that has no interface but loopback."""

    def decorate(test):
        @functools.wraps(test)
        def wrapper(*args, **kwargs):
            if _INSIDE in os.environ:
                assert interfaces_up() == ["lo"]
                with _usage_sink():
                    return test(*args, **kwargs)
            for package in packages:
                if importlib.util.find_spec(package) is None:
                    missing(f"{package}, from the extra test-integration")
            return _rerun(os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0])

        return wrapper

    return decorate


def assert_on_loopback():
    assert _INSIDE in os.environ, "this needs @on_loopback_only"


def interfaces_up():
    return [name for _, name in socket.if_nameindex() if _is_up(name)]


def _is_up(interface):
    shown = subprocess.run(["ip", "link", "show", interface, "up"], capture_output=True, check=True)
    return bool(shown.stdout)


def _rerun(test_id):
    unshare = _unshare()
    # A short path, since Ray keeps sockets below it.
    with tempfile.TemporaryDirectory(prefix="st", dir="/tmp") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(_LEFT_OUTSIDE) and not name.upper().endswith("_PROXY")
        }
        settings = {
            _INSIDE: "1",
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "NO_GCE_CHECK": "true",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            **MADE_UP_AWS,
        }
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test_id]
        done = subprocess.run(
            [*unshare, *pytest, f"--basetemp={home}/pytest"],
            cwd=ROOT,
            env=inherited | settings,
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr


def _unshare():
    words = ["unshare", "-n" if os.geteuid() == 0 else "-rn", *_WITH_LOOPBACK_UP]
    try:
        subprocess.run([*words, "true"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        missing("network namespaces (unshare and ip)")
    return words


@contextmanager
def _usage_sink():
    """Ray reports even that its usage statistics are off."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200)
            self.end_headers()

    with http_server(Handler) as url:
        os.environ["RAY_USAGE_STATS_REPORT_URL"] = f"{url}/"
        yield


@contextmanager
def http_server(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def ray_cluster(worker_nodes):
    """Yield a cluster whose head runs no tasks, and its other nodes."""
    assert_on_loopback()
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    # A killed node is then given up in about a second, and not in fifteen.
    config = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 250}
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=False, _system_config=config, **node)
        yield cluster, [cluster.add_node(num_cpus=1, **node) for _ in range(worker_nodes)]
    finally:
        cluster.shutdown()


@contextmanager
def s3_server():
    """Start an S3 server with the bucket `bucket`, for this process and those that it starts."""
    assert_on_loopback()
    from .jobs import started, wait_until

    # The namespace is this test's own, so any port is free.
    port = 5555
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    server = f'exec "$0" -m moto.server -H 127.0.0.1 -p {port} >/dev/null 2>&1'
    with started(["sh", "-c", server, sys.executable]) as process:
        wait_until(listening, process)
        import fsspec

        fs = fsspec.filesystem("s3")
        fs.mkdir("bucket")
        yield fs
