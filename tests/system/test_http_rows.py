"""The output http:, its reader in Python, and commands over HTTP."""

import io
import json
import queue
import socket
import threading

import numpy as np
import pytest

import harness
import oracle
import wire
import wirefft as library
from harness import send, wait_for

CODES = wire.random_codes("ci16_be", 300_000)
X = wire.values("ci16_be", CODES)
PACKETS = [wire.vita_context("ci16_be", 1e6), *wire.vita_data("ci16_be", CODES, 1000, 1e6)]
CONFIG = """input = { max_gap = 60; }; fft = { size = 500; };
    outputs = ({ path = "http:spectra"; average = 4; }, { path = "out.npy"; average = 4; });"""


def start(wirefft, url, http, config=CONFIG):
    settings = {"control.http": f":{http}"}
    return wirefft.start(url, "-c", wirefft.write("c.conf", config), settings=settings)


def subscribe(address, status=200):
    """Returns the body's file, once the daemon has answered."""
    with socket.socket(socket.AF_INET if isinstance(address, int) else socket.AF_UNIX) as client:
        client.settimeout(30)
        client.connect(("127.0.0.1", address) if isinstance(address, int) else address)
        client.sendall(b"GET /rows/spectra HTTP/1.1\r\nHost: localhost\r\n\r\n")
        reply = client.makefile("rb")
    assert int(reply.readline().split()[1]) == status
    while reply.readline().strip():
        pass
    return reply


def read_all(reply):
    with reply:
        return np.concatenate([rows.array for rows in library.read_pipe(io.BytesIO(reply.read()))])


def wait_for_rows(daemon, count):
    wait_for(lambda: daemon.status()["outputs"][0]["rows"] == count, f"{count} rows")


@pytest.mark.engine
def test_readers_get_the_rows_from_the_next_one_on(wirefft, url, port, http):
    daemon = start(wirefft, url, http)
    early = subscribe(http)
    send(PACKETS[:101], port)
    wait_for_rows(daemon, 50)
    late = subscribe(daemon.socket)
    send(PACKETS[101:], port)
    wait_for_rows(daemon, 150)
    daemon.stop()
    oracle.assert_rows(read_all(early), X, 500, 4)
    np.testing.assert_array_equal(read_all(late), wirefft.rows()[50:])


def test_a_stalled_reader_loses_only_its_own_rows(wirefft, url, port, http):
    config = CONFIG.replace(
        '"http:spectra"; average = 4;',
        '"http:spectra"; products = ["complex"]; fft = { size = 65536; length = 8; hop = 2000; };',
    )
    daemon = start(wirefft, url, http, config)
    stalled, eager = subscribe(http), library.read_pipe(subscribe(http))
    count = 0
    for until in (101, 151, 201, 251, 301):
        send(PACKETS[1 + 2 * count if count else 0 : until], port)
        while count < until // 2:
            rows = next(eager)
            np.testing.assert_array_equal(rows["sample"], 2000 * (count + np.arange(len(rows))))
            count += len(rows)
    assert daemon.get("/health")[0] == 200
    taken = []
    for rows in library.read_pipe(stalled):
        taken += list(rows["sample"])
        frames = X[rows["sample"][:, None] + np.arange(8)] * oracle.prototype(8, 1)
        oracle.assert_close(
            rows["complex"][:, 0], np.fft.fftshift(np.fft.fft(frames, 65536), axes=1)
        )
        if taken[-1] == 2000 * 149:
            break
    assert len(taken) < 150
    assert f"wirefft_http_rows_missed_total {150 - len(taken)}\n" in daemon.get("/metrics")[1]
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 500, 4)


def test_read_url_waits_and_follows_a_new_row_type_and_a_restart(wirefft, url, http):
    seen = queue.Queue()

    def read():
        try:
            for rows in library.read_url(f"http://127.0.0.1:{http}/rows/spectra", timeout=30):
                seen.put(rows.bins)
        except ValueError as error:
            seen.put(str(error))

    threading.Thread(target=read, daemon=True).start()
    wirefft.keep_sending(url)
    daemon = start(wirefft, url, http)
    assert seen.get(timeout=30) == 500
    wirefft.write("c.conf", CONFIG.replace("500", "64"))
    wirefft.call("reload", "--socket", daemon.socket)
    wait_for(lambda: 64 in iter(lambda: seen.get(timeout=30), 0), "rows of the new type")
    daemon.close()
    daemon = start(wirefft, url, http, CONFIG.replace("500", "128"))
    wait_for(lambda: 128 in iter(lambda: seen.get(timeout=30), 0), "rows of the new run")
    assert next(library.read_url("/rows/spectra", socket_path=daemon.socket)).bins == 128
    wirefft.write("c.conf", CONFIG.replace("spectra", "other"))
    wirefft.call("reload", "--socket", daemon.socket)
    assert "try /rows/other" in next(
        item for item in iter(lambda: seen.get(timeout=30), 0) if item != 128
    )


def test_read_url_gives_up_after_its_timeout(http):
    with pytest.raises(ConnectionError, match="no rows from"):
        next(library.read_url(f"http://127.0.0.1:{http}/rows/spectra", timeout=0.1))


def test_readers_are_limited_and_those_that_left_make_room(wirefft, url, http):
    daemon = start(wirefft, url, http)
    readers = [subscribe(http) for _ in range(32)]
    assert daemon.get("/rows/spectra") == (503, "this output has 32 readers, which is the most\n")
    readers.pop().close()
    wait_for(lambda: harness.request(http, "/rows/spectra", "HEAD")[0] == 200, "room")
    daemon.stop()
    for reader in readers:
        with reader:
            assert reader.read() == b""


def test_http_outputs_need_a_server_and_a_name_and_are_no_scans(wirefft, url, http):
    assert "neither is set" in wirefft.run(url, "-o", "http:spectra", status=2)
    assert "is not http:NAME" in wirefft.run(url, "-o", "http://example.org/rows", status=2)
    daemon = start(wirefft, url, http)
    assert "cannot be started" in wirefft.call(
        "start", "http:more", "--socket", daemon.socket, status=2
    )


def test_commands_that_only_read_take_an_http_address(wirefft, url, http):
    start(wirefft, url, http)
    address = ["--socket", f"http://localhost:{http}/"]
    assert (
        json.loads(wirefft.call("status", "--json", *address))["outputs"][0]["path"]
        == "http:spectra"
    )
    assert "wirefft_packets_total 0" in wirefft.call("metrics", *address)
    assert "http:spectra" in wirefft.call("top", "--once", *address)
    assert "is read-only" in wirefft.call("reload", *address, status=2)
    assert "nor http://" in wirefft.call("status", "--socket", "https://localhost:1", status=2)
