import os
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

# The tests run side by side, so a thread pool in each would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# sigpyproc compiles its loops at their first use, which takes far longer than running them.
os.environ.setdefault("NUMBA_OPT", "0")
pytest.register_assert_rewrite("channelised", "harness", "oracle", "recorded", "streams")

import browser  # noqa: E402
import harness  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Adds the marks that follow from a test's fixtures and place. pyproject.toml lists them."""
    sampled = set()
    for item in items:
        if "page" in item.fixturenames:
            item.add_marker("peers")
        if {"port", "tcp", "soapy", "network"} & set(item.fixturenames):
            item.add_marker("live")
        elif item.path not in sampled and not {"peers", "long"} & {
            mark.name for mark in item.iter_markers()
        }:
            item.add_marker("sample")
            sampled.add(item.path)


@pytest.fixture
def wirefft(tmp_path):
    program = harness.Wirefft(tmp_path)
    yield program
    for daemon in program.daemons:
        daemon.close()
    for sender in program.senders:
        sender.kill()
        sender.wait()


@pytest.fixture
def corpus():
    if not harness.CORPUS.is_dir():
        pytest.skip("no corpus of real captures: set WIREFFT_CORPUS")
    return harness.CORPUS


@pytest.fixture
def port():
    return harness.free_port()


@pytest.fixture
def url(port):
    return f"udp://127.0.0.1:{port}"


@pytest.fixture
def ring():
    """A name for shm: that is this test's own."""
    name = f"wirefft-test-{uuid.uuid4().hex[:8]}"
    yield name
    for path in Path("/dev/shm").glob(f"*{name}*"):
        path.unlink()


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs of 1 MiB at disk/ in the test's folder."""
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", folder]
    if os.geteuid() != 0 or subprocess.run(command, check=False).returncode != 0:
        pytest.skip("mounting a tmpfs needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


class Network:
    """Two hosts, `near` (10.9.0.1) and `far` (10.9.0.2), in namespaces joined by a veth pair."""

    def __init__(self):
        self.near, self.far = (f"wirefft-{uuid.uuid4().hex[:8]}" for _ in range(2))

    def ip(self, host, words):
        subprocess.run(["ip", "-n", host, *words.split()], check=True, timeout=30)

    def connect(self):
        self.ip(self.near, f"link add wire0 type veth peer name wire0 netns {self.far}")
        for number, host in enumerate((self.near, self.far), 1):
            self.ip(host, f"address add 10.9.0.{number}/24 dev wire0")
            self.ip(host, f"address add fd09::{number}/64 dev wire0 nodad")
            self.ip(host, "link set wire0 mtu 9000 up")
        for host in (self.near, self.far):
            harness.wait_for(lambda host=host: self.is_up(host), "the link")

    def is_up(self, host):
        routes = subprocess.check_output(["ip", "-n", host, "-6", "route", "show", "table", "all"])
        return b"ff00::/8 dev wire0" in routes and b"linkdown" not in routes

    def inside(self, host):
        return ["ip", "netns", "exec", host]


@pytest.fixture
def network():
    hosts = Network()
    try:
        if os.geteuid() != 0:
            raise PermissionError
        subprocess.run(["ip", "netns", "add", hosts.near], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("network namespaces need root and iproute2")
    try:
        subprocess.run(["ip", "netns", "add", hosts.far], check=True)
        hosts.connect()
        yield hosts
    finally:
        for host in (hosts.near, hosts.far):
            subprocess.run(["ip", "netns", "delete", host], check=False)


@pytest.fixture
def http():
    return harness.free_port(socket.SOCK_STREAM)


@pytest.fixture
def page(tmp_path):
    with browser.open_browser(tmp_path) as opened:
        yield opened
