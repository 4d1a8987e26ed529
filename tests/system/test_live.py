"""Live sources, on loopback and between network namespaces."""

import itertools
import os
import pty
import signal
import socket
import subprocess
import time

import numpy as np
import pytest

import harness
import oracle
import wire
from harness import send, wait_for

CODES = wire.random_codes("ci16_be", 300 * 1000)
X = wire.values("ci16_be", CODES)
CONTEXT = wire.vita_context("ci16_be", 1e6, 1e9)
DATA = wire.vita_data("ci16_be", CODES, 1000, 1e6)
FLAGS = ["-o", "out.npy", "--fft", 256, "--average", 50]
COUNTER = {**wire.COUNTER_HEADER, "input.format": "ci16_be", "input.sample_rate": 1e6}
PATIENT = {"input.max_gap": "30 s"}


def rows_so_far(wirefft, name="out.npy"):
    if not (wirefft.folder / f"{name}.json").exists():
        return 0
    return len(np.load(wirefft.folder / name, mmap_mode="r"))


def skip_without_ipv6():
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind(("::1", 0))
    except OSError:
        pytest.skip("no IPv6 on loopback")


@pytest.mark.parametrize(("host", "how"), [("127.0.0.1", signal.SIGTERM), ("::1", signal.SIGINT)])
def test_a_signal_finishes_what_was_received(wirefft, port, host, how):
    if ":" in host:
        skip_without_ipv6()
    url = f"udp://[{host}]:{port}" if ":" in host else f"udp://{host}:{port}"
    daemon = wirefft.start(url, *FLAGS, settings={**PATIENT, "compute.latency": "5 s"})
    send([*DATA[:90], CONTEXT, *DATA[90:]], port, host)
    assert "300 placed; dropped: none" in daemon.stop(how)
    oracle.assert_rows(wirefft.rows(), X, 256, 50)


def test_live_libpcap(wirefft, port):
    if os.geteuid() != 0:
        pytest.skip("capturing needs root")
    settings = {**PATIENT, "input.filter": f"udp dst port {port}"}
    daemon = wirefft.start("pcap://lo", *FLAGS, settings=settings)
    send([CONTEXT, *DATA], port)
    assert "300 placed; dropped: none" in daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 256, 50)


def test_rows_appear_while_it_runs_and_survive_a_kill(wirefft, url, port):
    daemon = wirefft.start(url, *FLAGS, settings=PATIENT)
    send([CONTEXT, *DATA], port)
    wait_for(lambda: rows_so_far(wirefft) == 23, "every finished row")
    daemon.close()
    oracle.assert_rows(wirefft.rows(), X[: 23 * 50 * 256], 256, 50)
    assert wirefft.sidecar()["closed"] is False


def test_silence_ends_a_segment(wirefft, url, port):
    daemon = wirefft.start(url, *FLAGS, settings={"input.max_gap": "0.5 s"})
    send([CONTEXT, *DATA[:20]], port)
    wait_for(lambda: rows_so_far(wirefft) and wirefft.sidecar()["closed"], "the first file's end")
    send(DATA[20:40], port)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[:20_000], 256, 50)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[20_000:40_000], 256, 50)


def test_datagrams_of_any_size_in_small_blocks(wirefft, url, port):
    edges = np.cumsum([0, *np.random.default_rng(0).choice([1, 30, 2000, 16_000], 60)])
    packets = [
        wire.counter_packet(int(a), wire.pack("ci16_be", CODES[a:b]))
        for a, b in itertools.pairwise(edges)
    ]
    settings = {**COUNTER, **PATIENT, "input.header.counter.unit": "samples"}
    daemon = wirefft.start(url, *FLAGS, settings={**settings, "compute.block_size": "64KiB"})
    send(packets, port, pause_every=4)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[: edges[-1]], 256, 50)


def test_each_socket_is_a_signal(wirefft):
    ports = sorted({harness.free_port() for _ in range(8)})[:2]
    other = wire.random_codes("ci16_be", 300_000, 1)
    substreams = [wire.counter_data("ci16_be", codes, 1000) for codes in (CODES, other)]
    settings = {key: value for key, value in COUNTER.items() if "signal" not in key}
    settings |= {**PATIENT, "input.header.signal": "source"}
    daemon = wirefft.start(
        *(f"udp://127.0.0.1:{port}" for port in ports), *FLAGS, settings=settings
    )
    for at in range(0, 300, 20):
        for port, packets in zip(ports, substreams, strict=True):
            send(packets[at : at + 20], port, pause_every=20)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 256, 50)
    oracle.assert_rows(wirefft.rows(), wire.values("ci16_be", other), 256, 50, signal=1)


def test_one_signal_spread_over_sockets_with_one_idle(wirefft):
    ports = sorted({harness.free_port() for _ in range(8)})[:3]
    urls = [f"udp://127.0.0.1:{port}" for port in ports]
    daemon = wirefft.start(*urls, *FLAGS, settings={**PATIENT, "input.reorder": 4})
    for index, packet in enumerate([CONTEXT, *DATA]):
        send([packet], ports[index % 2], pause_every=index % 16 == 0)
    wait_for(lambda: rows_so_far(wirefft) == 23, "rows despite the idle socket")
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 256, 50)


@pytest.mark.parametrize("protocol", ["counter", "raw"])
def test_what_the_kernel_drops_is_counted_and_shifts_nothing(wirefft, url, port, protocol):
    bodies = wire.payloads("ci16_be", CODES, 1000)
    packets = bodies if protocol == "raw" else wire.counter_data("ci16_be", CODES, 1000)
    settings = {
        key: value for key, value in COUNTER.items() if protocol != "raw" or "header" not in key
    }
    settings |= {**PATIENT, "input.socket_buffer": "100KiB", "input.protocol": protocol}
    daemon = wirefft.start(url, *FLAGS, settings=settings)
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    send(packets[:290], port)
    daemon.process.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    send(packets[290:], port)
    assert "input.socket_buffer" in daemon.stop()

    kept = 290 - wirefft.dropped()["kernel"]
    if protocol == "raw":
        oracle.assert_rows(wirefft.rows(), X[: kept * 1000], 256, 50)
        oracle.assert_rows(wirefft.rows("out.1.npy"), X[290_000:], 256, 50)
    else:
        missing = oracle.lost_mask(300, 1000, range(kept, 290))
        oracle.assert_rows(wirefft.rows(), X, 256, 50, missing=missing)


def test_a_full_ring_drops_and_counts(wirefft, url, port):
    wirefft.break_engine("slow:30")
    settings = {**COUNTER, **PATIENT, "compute.backend": "cuda", "compute.streams": 1}
    settings |= {"compute.block_size": "64KiB", "compute.ring_size": "128KiB"}
    flags = ["-o", "out.npy", "--fft", 1000, "--average", 1]
    daemon = wirefft.start(url, *flags, settings=settings)
    send(wire.counter_data("ci16_be", CODES, 1000), port, pause_every=2)
    assert "compute.ring_size" in daemon.stop()

    rows, dropped = wirefft.rows(), wirefft.dropped()
    whole = np.flatnonzero(rows["frames"])
    assert dropped["ring"] > 0
    assert len(whole) + sum(dropped.values()) == 300
    oracle.assert_close(rows["power"][whole, 0], oracle.rows(X, 1000, 1)[0][whole])


@pytest.mark.parametrize(("age_s", "source"), [(1000, "epoch"), (-(10**6), "arrival")])
def test_a_live_epoch_allows_for_wraps_and_yields_to_the_clock(wirefft, url, port, age_s, source):
    epoch = int(time.time()) - age_s
    settings = {**COUNTER, "input.header.counter.offset": 6, "input.header.counter.bytes": 2}
    settings["input.epoch"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))
    daemon = wirefft.start(url, *FLAGS, settings=settings)
    now = time.time()
    first = abs(round((now - epoch) * 1000))
    send(wire.counter_data("ci16_be", CODES[:20_000], 1000, first=first), port)
    assert ("check input.epoch" in daemon.stop()) == (source == "arrival")
    assert wirefft.sidecar()["time_source"] == source
    start_ns = int(wirefft.rows()["time_ns"][0])
    if source == "epoch":
        assert start_ns == epoch * 10**9 + first * 10**6
    else:
        assert now <= start_ns / 1e9 <= time.time()


def test_packets_that_nothing_describes_stop_the_run(wirefft, url, port):
    daemon = wirefft.start(url, *FLAGS)
    send(DATA[:20], port)
    assert "set input.sample_rate" in daemon.wait(status=1)


def test_a_timed_run_without_packets_fails_and_a_stopped_one_does_not(wirefft, url):

    assert "no packets arrived" in wirefft.start(url, "--duration", "0.2").wait(status=1)
    daemon = wirefft.start(url)
    assert "Address already in use" in wirefft.run(
        url, settings={"compute.ring_size": "8M"}, status=1
    )
    assert "no packets arrived" in daemon.stop()


def test_a_signal_ends_a_pipe_that_stays_open(wirefft):
    command = wirefft.command("run", ["-", "--format", "ci16_be", "--rate", "1M", *FLAGS], None)
    with subprocess.Popen(command, cwd=wirefft.folder, stdin=subprocess.PIPE) as process:
        try:
            process.stdin.write(wire.pack("ci16_be", CODES[:256_000]))
            process.stdin.flush()
            wait_for(lambda: rows_so_far(wirefft) == 20, "rows from the open pipe")
        finally:
            process.terminate()
        assert process.wait(harness.TIMEOUT_S) == 0
    oracle.assert_rows(wirefft.rows(), X[:256_000], 256, 50)


def test_a_terminal_gets_a_progress_line(wirefft, url):
    ours, theirs = pty.openpty()
    command = wirefft.command("run", [url, "--duration", 1.2], {"compute.ring_size": "8M"})
    subprocess.run(command, stderr=theirs, timeout=harness.TIMEOUT_S, check=False)
    assert b"\r\x1b[Kwaiting for packets" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("group", "other"), [("239.1.2.3", "239.1.2.4"), ("[ff15::3]", "[ff15::4]")]
)
def test_multicast_takes_its_own_group_only(wirefft, network, group, other):
    wirefft.prefix = network.inside(network.near)
    settings = {**PATIENT, "input.interface": "wire0"}
    ours = wirefft.start(f"udp://{group}:4991", *FLAGS, settings=settings)
    theirs = wirefft.start(f"udp://{other}:4991", settings=settings)
    wirefft.prefix = network.inside(network.far)
    for address, packets in ((other, DATA[200:]), (group, DATA)):
        capture = wirefft.capture([CONTEXT, *packets])
        wirefft.call(
            "send", f"udp://{address}:4991", capture, "--speed", 0.01, "-s", "input.interface=wire0"
        )
    assert "100 placed; dropped: none" in theirs.stop()
    assert "300 placed; dropped: none" in ours.stop()
    oracle.assert_rows(wirefft.rows(), X, 256, 50)
