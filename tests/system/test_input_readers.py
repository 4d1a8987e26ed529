"""Results are the same for any `input.readers`, and packets of any size make use of the ring."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

import harness
import oracle
import wire

FLAGS = ["-o", "out.npy", "--fft", 256, "--average", 50, "--force"]
COUNTER = {**wire.counter_settings("ci16_be", 1e6), "input.max_gap": "30 s"}
UDP_SEGMENT = 103


def stop(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)


def start_stopped(wirefft, url, settings):
    """What is sent next waits in the socket, which is what makes readers share the work."""
    daemon = wirefft.start(url, *FLAGS, settings=settings)
    if "its kernel buffer is only" in daemon.log:
        pytest.skip("a socket buffer of 16 MiB needs root, or a larger net.core.rmem_max")
    stop(daemon)
    return daemon


def finish(daemon):
    daemon.process.send_signal(signal.SIGCONT)
    return daemon.stop()


@pytest.mark.parametrize("readers", [1, 2, 7])
@pytest.mark.parametrize("per_packet", [64, 1000])
def test_a_backlog_is_read_in_its_order(wirefft, port, url, readers, per_packet):
    """With no room for reordering, one packet out of place would be lost."""
    codes = wire.random_codes("ci16_be", 1500 * per_packet)
    daemon = start_stopped(wirefft, url, {**COUNTER, "input.readers": readers, "input.reorder": 0})
    harness.send(wire.counter_data("ci16_be", codes, per_packet), port, pause_every=0)
    assert "1500 placed; dropped: none" in finish(daemon)
    oracle.assert_rows(wirefft.rows(), wire.values("ci16_be", codes), 256, 50)


@pytest.mark.parametrize(("gro", "reorder"), [(True, 0), (False, 0), (False, 64)])
def test_bundles_and_lone_packets_are_read_alike(wirefft, port, url, gro, reorder):
    """Without GRO the kernel splits each bundle into datagrams that have one timestamp."""
    codes = wire.random_codes("ci16_be", 3000 * 250)
    packets = wire.counter_data("ci16_be", codes, 250)
    settings = {**COUNTER, "input.readers": 4, "input.reorder": reorder, "input.gro": gro}
    daemon = start_stopped(wirefft, url, settings)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as out:
        out.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(packets[0]))
        for first in range(0, len(packets), 100):
            out.sendto(b"".join(packets[first : first + 40]), ("127.0.0.1", port))
            for packet in packets[first + 40 : first + 100]:
                out.sendto(packet, ("127.0.0.1", port))
    assert "3000 placed; dropped: none" in finish(daemon)
    oracle.assert_rows(wirefft.rows(), wire.values("ci16_be", codes), 256, 50)


def pin_ring(wirefft, url):
    """A daemon whose 8 MiB ring is never emptied, because the engine never ends a job."""
    wirefft.break_engine("hang:1")
    settings = {
        **COUNTER,
        "compute.backend": "cuda",
        "compute.ring_size": "8MiB",
        "compute.block_size": "1MiB",
    }
    return wirefft.start(url, *FLAGS, settings=settings)


def assert_ring_holds(daemon, port, n_packets):
    def is_read():
        lines = Path("/proc/net/udp").read_text().splitlines()
        return all(
            line.split()[4].endswith(":00000000") for line in lines if f":{port:04X} " in line
        )

    harness.wait_for(is_read, "the socket to be read")
    counters = daemon.status()["counters"]
    assert not any(counters["dropped"].values()), f"of {n_packets} packets"


def test_small_packets_can_fill_the_ring(wirefft, port, url):
    codes = wire.random_codes("ci16_be", 20_000 * 61)
    daemon = pin_ring(wirefft, url)
    harness.send(wire.counter_data("ci16_be", codes, 61), port)
    assert_ring_holds(daemon, port, 20_000)


def test_a_large_message_does_not_spread_the_small_ones(wirefft, port, url):
    packets = wire.counter_data("ci16_be", wire.random_codes("ci16_be", 2000 * 365), 365)
    daemon = pin_ring(wirefft, url)
    for first in range(0, len(packets), 500):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as out:
            out.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(packets[0]))
            out.sendto(b"".join(packets[first : first + 44]), ("127.0.0.1", port))
        harness.send(packets[first + 44 : first + 500], port)
    assert_ring_holds(daemon, port, 2000)


def test_idle_readers_sleep(wirefft, url):
    daemon = wirefft.start(url, *FLAGS, settings={**COUNTER, "input.readers": 5})
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    readers = [task for task in tasks if "reader" in (task / "comm").read_text()]
    assert len(readers) == 4

    def count_switches():
        return [(task / "schedstat").read_text().split()[2] for task in readers]

    harness.wait_for(lambda: all(") S" in (t / "stat").read_text() for t in readers), "sleep")
    before = count_switches()
    for _ in range(20):
        daemon.status()
    assert count_switches() == before


def damaged_vdif():
    codes = np.random.default_rng(3).integers(0, 4, (600 * 32_000, 1, 1))
    frames = wire.vdif_data(2, codes, 32_000, 32_000_000)
    frames[100] = frames[100][:5000]
    frames[400:402] = [bytes(777)]
    return b"".join(frames) + frames[0][:99]


def vita_file():
    codes = wire.random_codes("ci16_be", 1_200_000)
    data = wire.vita_data("ci16_be", codes, 1000, 1e6)
    return b"".join([wire.vita_context("ci16_be", 1e6, 1e9), *data[:700], *data[703:]])


@pytest.mark.parametrize(
    ("name", "make", "flags"),
    [
        ("in.bin", lambda: np.random.default_rng(1).bytes(5_000_003), "--format ci8 --rate 1M"),
        ("in.bin", lambda: np.random.default_rng(1).bytes(5_000_003), "--format ri10_be --rate 1M"),
        ("in.vdif", damaged_vdif, ""),
        ("in.vrt", vita_file, ""),
    ],
    ids=["ci8", "ri10", "vdif", "vita49"],
)
def test_a_file_gives_the_same_rows_with_any_readers(wirefft, name, make, flags):
    wirefft.write(name, make())
    results = []
    for readers, block in ((1, "16MiB"), (2, "1MiB"), (8, "16MiB"), (5, "256KiB")):
        settings = {"input.readers": readers, "compute.block_size": block}
        wirefft.run(name, *FLAGS, *flags.split(), settings=settings)
        results.append((wirefft.rows(), wirefft.dropped()))
    rows, dropped = results[0]
    assert len(rows) > 90
    for other, other_dropped in results[1:]:
        assert other_dropped == dropped
        np.testing.assert_array_equal(other["time_ns"], rows["time_ns"])
        np.testing.assert_array_equal(other["frames"], rows["frames"])
        np.testing.assert_allclose(other["power"], rows["power"], rtol=1e-6)
