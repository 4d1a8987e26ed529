"""Who can read the spectra: the TCP port and the shared-memory ring."""

import socket
import stat
from pathlib import Path

import pytest

import harness

RAW = ["--format", "ci8", "--rate", "1M", "--fft", 64]


@pytest.fixture
def tcp_port():
    return harness.free_port(socket.SOCK_STREAM)


def ask(port, host, route="/status"):
    return harness.request(port, route, headers={"Host": host})


def test_a_port_alone_listens_on_loopback(wirefft, url, tcp_port):
    wirefft.start(url, settings={"control.http": f":{tcp_port}"})
    assert ask(tcp_port, "localhost")[0] == 200
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.2", tcp_port)) != 0


@pytest.mark.parametrize("address", ["", "127.0.0.1", "localhost"])
def test_loopback_refuses_a_name_that_a_web_page_could_own(wirefft, url, tcp_port, address):
    daemon = wirefft.start(url, settings={"control.http": f"{address}:{tcp_port}"})
    for host in ("127.0.0.1", f"10.1.2.3:{tcp_port}", "[::1]:80", "LocalHost.", "localhost:8080"):
        assert ask(tcp_port, host)[0] == 200, host
    for host in ("a.example", "localhost.a.example", "127.0.0.1.a.example:80", "[a.example]", ""):
        for route in ("/", "/status", "/metrics", "/spectrum", "/health", "/none"):
            status, body = ask(tcp_port, host, route)
            assert (status, "control.hosts" in body) == (403, True), (host, route)
    assert harness.request(daemon.socket, "/status", headers={"Host": "a.example"})[0] == 200


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
def test_listed_names_are_answered(wirefft, url, tcp_port, address):
    hosts = "[proxy.example, b.example:8443]"
    wirefft.start(url, settings={"control.http": f"{address}:{tcp_port}", "control.hosts": hosts})
    names = ("Proxy.example:443", "b.example", "localhost", "a.proxy.example")
    assert [ask(tcp_port, name)[0] for name in names] == [200, 200, 200, 403]


def test_a_public_port_answers_to_any_name(wirefft, url, tcp_port):
    wirefft.start(url, settings={"control.http": f"0.0.0.0:{tcp_port}"})
    assert ask(tcp_port, "spectra.example")[0] == 200


@pytest.mark.parametrize("name", ["https://a.example", "*.example", "a.example,b.example"])
def test_what_is_no_host_name_is_refused(wirefft, url, name):
    assert "control.hosts" in wirefft.call("check", url, settings={"control.hosts": name}, status=2)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(("umask", "wanted"), [(0o000, 0o660), (0o022, 0o640), (0o077, 0o600)])
def test_a_ring_is_for_its_owner_and_group(wirefft, ring, umask, wanted):
    wirefft.run("-", *RAW, "-o", f"shm:{ring}", stdin=bytes(4096), umask=umask)
    assert mode(f"/dev/shm/{ring}") == wanted


def test_an_open_ring_from_an_earlier_run_is_closed_before_any_row(wirefft, ring, url):
    wirefft.run("-", *RAW, "-o", f"shm:{ring}", stdin=bytes(4096))
    Path(f"/dev/shm/{ring}").chmod(0o644)
    daemon = wirefft.start(url, "-o", f"shm:{ring}")
    assert [mode(path) & 0o007 for path in Path("/dev/shm").glob(f"*{ring}*")] == [0, 0]
    held = [str(fd.readlink()) for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir()]
    assert [mode(path) & 0o007 for path in held if path.startswith("/dev/shm/")] == [0, 0, 0]
