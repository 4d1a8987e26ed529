"""Trouble in one part, or around the daemon, that must not spread to the rest."""

import contextlib
import fcntl
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import harness
import oracle
import streams
import wire
from recorded import DATA, FLAGS, X


def test_a_full_disk_costs_only_the_events_lines(wirefft, url, port):
    (wirefft.folder / "events.jsonl").symlink_to("/dev/full")
    x = wire.noise(400 * streams.SIZE, 1e-6)
    for packet in range(50, 350, 50):
        x[packet * streams.SIZE :][: 4 * streams.SIZE] += wire.tone(4 * streams.SIZE, 0.25)
    settings = {
        "detect.path": "events.jsonl",
        "detect.threshold_db": -20,
        "detect.integration": "1 ms",
        "snapshot.path": "iq",
        "snapshot.before": "1 ms",
        "snapshot.after": "5 ms",
        "snapshot.holdoff": 0,
    }
    daemon = wirefft.start(url, "--fft", streams.SIZE, settings=streams.COUNTER | settings)
    harness.send(
        wire.counter_data(streams.NAME, wire.codes_of(streams.NAME, x), streams.SIZE),
        port,
        pause_every=2,
    )
    harness.wait_for(
        lambda: "wirefft_events_unwritten_total 6" in daemon.get("/metrics")[1], "events"
    )
    assert "wirefft_events_total 6" in daemon.get("/metrics")[1]
    assert daemon.get("/health")[0] == 503
    harness.wait_for(lambda: len(wirefft.files("iq*.sigmf-meta")) > 1, "snapshots")
    assert "No space left" in daemon.log


def test_a_log_that_nobody_reads_stops_nothing(wirefft, url, port):
    http = harness.free_port(socket.SOCK_STREAM)
    ours, theirs = os.pipe()
    os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
    settings = {"control.http": f":{http}", "compute.ring_size": "64MiB"}
    command = wirefft.command("run", [url, "-o", "null:"], settings)

    def placed():
        with contextlib.suppress(OSError):
            harness.send([streams.context(), *streams.Signal(100).vita()], port)
            return json.loads(harness.request(http, "/status")[1])["counters"]["packets"]

    with subprocess.Popen(command, stderr=theirs, env=wirefft.env) as daemon:
        os.close(theirs)
        try:
            harness.wait_for(placed, "an answer")
        finally:
            daemon.terminate()
            with open(ours, "rb") as log:
                text = log.read()
    assert daemon.returncode == 0
    assert b"listening on" in text


def test_slow_clients_give_way_to_a_scrape(wirefft, url):
    http = harness.free_port(socket.SOCK_STREAM)
    wirefft.start(url, settings={"control.http": f":{http}"})
    with contextlib.ExitStack() as stack:
        slow = [
            stack.enter_context(socket.create_connection(("127.0.0.1", http))) for _ in range(80)
        ]
        scrape = stack.enter_context(socket.create_connection(("127.0.0.1", http)))
        scrape.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")

        def answer():
            for client in slow:
                with contextlib.suppress(OSError):
                    client.send(b"G")
            with contextlib.suppress(BlockingIOError):
                return scrape.recv(99, socket.MSG_DONTWAIT)

        assert b" 200 " in harness.wait_for(answer, "the metrics")


def test_pipes_that_do_not_block(wirefft):
    (their_in, feed), (drain, their_out) = os.pipe(), os.pipe()
    os.set_blocking(their_in, False)
    os.set_blocking(their_out, False)
    flags = ["-", "--format", "cs16", "--rate", 1, "-o", "-", "--fft", 256, "--average", 1]
    command = wirefft.command("run", flags, {"fft.hop": 8})
    with subprocess.Popen(command, stdin=their_in, stdout=their_out, env=wirefft.env) as run:
        os.close(their_in)
        os.close(their_out)
        with open(feed, "wb", buffering=0) as pipe:
            for part in (DATA[:2000], DATA[2000:60_000]):
                time.sleep(0.3)
                pipe.write(part)
        time.sleep(0.3)
        with open(drain, "rb") as pipe:
            np.lib.format.read_magic(pipe)
            row_type = np.lib.format.read_array_header_1_0(pipe)[2]
            rows = np.frombuffer(pipe.read(), row_type)
    assert run.returncode == 0
    oracle.assert_rows(rows, X[:15_000], 256, 1, hop=8)


SIGNAL = streams.Signal(20)


def tagged(frame, tags):
    return frame[:12] + b"\x81\0\0\7" * tags + frame[12:]


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        (0, "not port 5000"),
        (1, "not port 5000"),
        (2, "udp port 4991"),
        (1, "vlan 7 and udp port 4991"),
    ],
)
@pytest.mark.parametrize("size", [200, 1000])
def test_tags_and_fragments_do_not_change_what_a_filter_takes(wirefft, tags, words, size):
    frames = []
    for n, (ours, other) in enumerate(
        zip(SIGNAL.counted(), streams.Signal(20, 1).counted(1), strict=True)
    ):
        frames += wire.fragments(ours, 2 * n, size=size)
        frames += wire.fragments(other, 2 * n + 1, size=size, port=5000)
    wirefft.write("in.pcap", wire.pcap([tagged(frame, tags) for frame in frames]))
    wirefft.run("in.pcap", *streams.ROWS, settings=streams.COUNTER | {"input.filter": words})
    oracle.assert_close(wirefft.rows()["power"].reshape(20, -1), SIGNAL.power)
    assert not wirefft.dropped()


@pytest.mark.parametrize("words", ["inbound and udp port 4991", "ifindex 1"])
def test_a_live_filter_that_only_the_kernel_can_judge(wirefft, network, words):
    network.ip(network.near, "link set lo up mtu 1500")
    wirefft.prefix = network.inside(network.near)
    daemon = wirefft.start("pcap://lo", *FLAGS, settings={"input.filter": words})
    wirefft.call("send", "udp://127.0.0.1:4991", "--payload", 4096, "--packets", 50)
    daemon.stop()
    assert wirefft.sidecar()["counters"]["packets"] == 50


def test_wrong_checksums_are_no_overflow(wirefft, network):
    network.ip(network.near, "link set lo up")
    wirefft.prefix = network.inside(network.near)
    daemon = wirefft.start("udp://127.0.0.1:4991", settings=streams.COUNTER)
    script = (
        "import socket, struct\n"
        "out = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)\n"
        "for n in range(40):\n"
        "    head = struct.pack('>4HQ4x', 9, 4991, 532, n % 2, n)\n"
        "    out.sendto(head + bytes(512), ('127.0.0.1', 0))\n"
    )
    subprocess.run([*wirefft.prefix, sys.executable, "-c", script], check=True, timeout=30)
    harness.wait_for(lambda: daemon.status()["counters"]["dropped"]["checksum"] == 20, "drops")
    assert daemon.status()["counters"]["dropped"]["kernel"] == 0
    assert "checksum" in daemon.stop()


@pytest.mark.parametrize("settings", [{}, {"input.filter": "udp port 4991"}])
def test_pcapng_interfaces_of_several_link_types(wirefft, settings):
    heads = {1: bytes(12) + b"\x08\0", 101: b"", 113: bytes(14) + b"\x08\0", 0: b"\0\0\0\2"}
    frames = [list(heads.values())[n % 4] + wire.udp_ip(p) for n, p in enumerate(SIGNAL.counted())]
    wirefft.write("in.pcapng", wire.pcapng(frames, links=list(heads)))
    wirefft.run("in.pcapng", *streams.ROWS, settings=streams.COUNTER | settings)
    oracle.assert_close(wirefft.rows()["power"][:, 0], SIGNAL.power)
