"""fft.align = "counter": frames and rows start at multiples of the sender's count."""

import numpy as np
import pytest

import harness
import oracle
import wire

pytestmark = pytest.mark.engine

CODES = wire.random_codes("ci8", 100 * 200)
X = wire.values("ci8", CODES)
EPOCH = {"input.epoch": "2026-01-01T00:00:00Z"}
EPOCH_NS = 1_767_225_600 * 10**9


@pytest.mark.parametrize("offset", [0, 37, -1000, 10**12])
@pytest.mark.parametrize(("unit", "step"), [("packets", 1), ("samples", 200), ("bytes", 400)])
def test_rows_start_at_multiples_of_their_length(wirefft, unit, step, offset):
    settings = wire.counter_settings(
        "ci8", 1e6, fft_size=64, fft_hop=48, fft_align="counter", fft_offset=offset
    )
    settings |= {"input.header.counter.unit": unit, **EPOCH}
    rows = wirefft.analyse(
        wire.counter_data("ci8", CODES, 200, first=777 * step, step=step),
        "--average",
        5,
        settings=settings,
    )

    first_count = 777 * 200
    skipped = (offset - first_count) % (5 * 48)
    oracle.assert_rows(rows, X[skipped:], 64, 5, hop=48)
    assert rows["time_ns"][0] == EPOCH_NS + 1000 * (first_count + skipped)
    assert rows["sample"][0] == skipped - (offset - first_count) % 48


def vita(first):
    packets = wire.vita_data("ci8", CODES, 200, 3e6)
    return [wire.vita_context("ci8", 3e6, 1e9), *packets[first:]], {}


def vdif(first):
    return wire.vdif_data(8, CODES[:, None] + 128, 200, 3_000_000)[first:], {}


def counter(first):
    packets = wire.counter_data("ci8", CODES, 200, first=10**9)
    return packets[first:], wire.counter_settings("ci8", 3e6) | EPOCH


@pytest.mark.parametrize("make", [vita, vdif, counter])
def test_runs_that_start_at_different_packets_agree(wirefft, make):
    runs = []
    for first in (0, 13, 29):
        packets, settings = make(first)
        settings |= {"fft.align": "counter", "fft.taps": 2}
        runs.append(wirefft.analyse(packets, "--fft", 70, "--average", 7, settings=settings))
    for later in runs[1:]:
        assert 20 < len(later) < len(runs[0])
        np.testing.assert_array_equal(later["time_ns"], runs[0]["time_ns"][-len(later) :])
        np.testing.assert_allclose(later["power"], runs[0]["power"][-len(later) :], rtol=1e-6)


def test_packets_with_nothing_to_align_to_are_refused(wirefft):
    packets = [
        wire.vita_packet(1, n, body) for n, body in enumerate(wire.payloads("ci8", CODES, 200))
    ]
    settings = {"fft.align": "counter", "input.format": "ci8", "input.sample_rate": 1e6}
    assert "neither a count" in wirefft.run(wirefft.capture(packets), settings=settings, status=2)


def test_a_reload_keeps_to_the_count(wirefft, url, port):
    config = """fft = {{ size = {}; align = "counter"; offset = 3; }};
        outputs = ({{ path = "out.npy"; average = 3; }});"""
    wirefft.write("c.conf", config.format(64))
    daemon = wirefft.start(
        url,
        "-c",
        "c.conf",
        settings=wire.counter_settings(
            "ci8", 1e6, input_max_gap=60, input_start_time="1970-01-01T00:00:01Z"
        ),
    )
    packets = wire.counter_data("ci8", CODES, 200, first=5000)
    harness.send(packets[:80], port)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 80, "the packets")
    wirefft.write("c.conf", config.format(50))
    wirefft.call("reload", "--socket", daemon.socket)
    harness.send(packets[80:], port)
    daemon.stop()

    rows = wirefft.rows("out.1.npy")
    count = rows["time_ns"][0] // 1000
    assert (count - 3) % 150 == 0
    oracle.assert_rows(rows, X[count - 10**6 :], 50, 3)


def test_two_hosts_started_at_different_times_write_the_same_rows(wirefft, network):
    """One multicast stream: `far` sends it, and hears it itself."""
    group, interface = "udp://239.9.1.1:4991", {"input.interface": "wire0"}
    settings = {**interface, "fft.align": "counter", "fft.size": 500, "fft.taps": 4}
    wirefft.prefix = network.inside(network.far)
    early = wirefft.start(group, "-o", "early.npy", "--average", 7, settings=settings)
    wirefft.keep_sending(group, "--rate", "300k", *harness.as_flags(interface))
    early.wait_for_health(200)
    wirefft.prefix = network.inside(network.near)
    late = wirefft.start(group, "-o", "late.npy", "--average", 7, settings=settings)
    harness.wait_for(lambda: late.status()["outputs"][0]["rows"] > 50, "rows")
    late.stop()
    early.stop()

    first, second = wirefft.rows("early.npy"), wirefft.rows("late.npy")[:-1]
    (at,) = np.flatnonzero(first["time_ns"] == second["time_ns"][0])
    assert at > 0
    np.testing.assert_array_equal(second["frames"], 7)
    np.testing.assert_array_equal(second["time_ns"], first["time_ns"][at : at + len(second)])
    np.testing.assert_allclose(second["power"], first["power"][at : at + len(second)], rtol=2e-7)
