"""Time comes from the packets where they tell it, and the host's clock changes no result."""

import re
import signal
import time

import numpy as np
import pytest

import harness
import streams
import wire
from streams import BARE, COUNTER, ROWS, SIZE, Signal, analyse, at, context, times, written

pytestmark = pytest.mark.rules

A, B = Signal(300), Signal(300, 1)
ALL = list(range(300))
PACKET_PS = 1000 * streams.PACKET_NS
DAY = 86_400_000  # in packets
EPOCH = {**COUNTER, "input.epoch": "2025-06-15T15:06:40Z"}
NEXT_DAY = {"input.start_time": "2025-06-16T15:06:40Z"}


def restamped(tsi, seconds, **keywords):
    stamps = [divmod(wire.sample_ps(n * SIZE, streams.RATE), 10**12) for n in ALL]
    return [
        wire.vita_packet(1, n, body, stamp=(tsi, 2, whole + seconds, ps), **keywords)
        for n, (body, (whole, ps)) in enumerate(zip(A.bare, stamps, strict=True))
    ]


@pytest.mark.parametrize(
    ("burst", "pause"), [(30, 30), (30, 16), (100, 1), (2, 90), (1, 3), (150, 1500)]
)
def test_pauses_between_timed_bursts_are_kept(wirefft, burst, pause):
    packets = A.vita(clock=lambda n, ps: ps + n // burst * pause * PACKET_PS)
    wirefft.analyse([context(), *packets], *ROWS[2:])
    expected = {n: n + n // burst * pause for n in ALL}
    # Nothing confirms the pause before a last burst of one packet.
    assert times(wirefft, A) in (expected, {n: expected[n] for n in ALL[: -(burst == 1) or None]})


def test_exact_timestamps_that_step_back_start_a_segment(wirefft):
    packets = A.vita(clock=lambda n, ps: ps - (n >= 150) * PACKET_PS // 4)
    wirefft.analyse([context(), *packets], *ROWS[2:])
    assert times(wirefft, A) == {n: n - (n >= 150) / 4 for n in ALL}


def test_a_coarse_clock_that_catches_up_makes_no_gap(wirefft):
    """Each packet's timestamp loses a tenth of a sample, until a whole millisecond is due."""
    packets = A.vita(clock=lambda n, ps: (ps + n * PACKET_PS // 200) // PACKET_PS * PACKET_PS)
    wirefft.analyse([wire.vita_context(streams.NAME, streams.RATE / 1.005), *packets], *ROWS[2:])
    assert (written(wirefft, A), len(wirefft.rows())) == (ALL, 300)


def test_silence_in_a_capture_starts_a_segment(wirefft):
    packets = A.vita(clock=lambda n, ps: ps - n // 100 * 100 * PACKET_PS)
    analyse(wirefft, at([context()], -1), *(at(packets[n : n + 100], 20 * n) for n in ALL[::100]))
    assert [len(wirefft.rows(name)) for name in wirefft.files()] == [100] * 3
    assert "silent" in wirefft.sidecar("out.1.npy")["segment_reason"]


def test_packets_longer_than_max_gap_are_no_silence(wirefft):
    arrivals = [(2000 * n, packet, {}) for n, packet in enumerate(A.counted()[:20])]
    analyse(wirefft, arrivals, settings={**COUNTER, "input.sample_rate": SIZE // 2})
    assert (written(wirefft, A), wirefft.files()) == (ALL[:20], ["out.npy"])


@pytest.mark.parametrize("restart", [300, 700, 9000])
@pytest.mark.parametrize("host_ahead", [0, DAY])
def test_a_restart_in_a_capture_is_not_dated_from_the_epoch(wirefft, restart, host_ahead):
    analyse(
        wirefft, at(A.counted(), host_ahead), at(B.counted(), host_ahead + restart), settings=EPOCH
    )
    assert [wirefft.sidecar(name)["time_source"] for name in wirefft.files()] == [
        "epoch",
        "arrival",
    ]
    assert times(wirefft, B)[0] == host_ahead + restart


def test_the_epoch_holds_across_an_outage_and_a_wrap(wirefft):
    settings = {**EPOCH, "input.header.counter.bits": 12}
    analyse(
        wirefft, at(A.counted(), DAY), at(B.counted(0, 9000, 12), DAY + 9000), settings=settings
    )
    assert times(wirefft, B)[0] == 9000


def test_start_time_holds_across_a_retune_and_an_outage(wirefft):
    packets = A.vita(clock=lambda n, ps: ps + (n >= 200) * 5000 * PACKET_PS)
    contexts = [(-1, context(), {}), (99.5, context(2e9, 100), {})]
    analyse(wirefft, contexts, at(packets[:200]), at(packets[200:], 5200), settings=NEXT_DAY)
    assert times(wirefft, A) == {n: DAY + n + (n >= 200) * 5000 for n in ALL}
    assert {wirefft.sidecar(name)["time_source"] for name in wirefft.files()} == {"start_time"}


def test_start_time_ends_where_the_clock_breaks(wirefft):
    analyse(wirefft, at(A.counted(0, 5000)), at(B.counted(), 300), settings={**COUNTER, **NEXT_DAY})
    assert (times(wirefft, A)[0], times(wirefft, B)[0]) == (DAY, 300)


def test_start_time_now_dates_a_pipe(wirefft):
    before = time.time_ns()
    wirefft.run("-", *ROWS, settings={**BARE, "input.start_time": "now"}, stdin=b"".join(A.bare))
    assert before <= wirefft.rows()["time_ns"][0] <= time.time_ns()
    assert wirefft.sidecar()["config"]["input"]["start_time"] == "now"


@pytest.mark.parametrize("name", ["out.csv", "out-%H%M.npy"])
def test_an_undated_pipe_cannot_name_or_date_by_the_time_of_day(wirefft, name):
    text = wirefft.run("-", "-o", name, *ROWS[2:], settings=BARE, stdin=b"".join(A.bare), status=2)
    assert "input.start_time" in text
    assert not wirefft.files("out*")


@pytest.mark.parametrize(("ahead", "kept"), [(0, 0), (27, 0), (29, 0), (37, 0), (100, 100)])
def test_leap_seconds_that_arrival_shows_are_taken_off(wirefft, ahead, kept):
    analyse(wirefft, at(restamped(1, ahead)), settings=BARE)
    assert times(wirefft, A)[0] == 1000 * kept


@pytest.mark.parametrize(("seconds", "source"), [(900 - wire.T0, "arrival"), (0, "packets")])
def test_seconds_of_another_epoch_are_not_taken_for_posix(wirefft, seconds, source):
    packets = streams.without(restamped(3, seconds, oui=0xABCDEF), range(100, 116))
    analyse(wirefft, at([packet for packet in packets if packet], 7), settings=BARE)
    first = 7 * (source == "arrival")
    assert times(wirefft, A) == {n: first + n for n in ALL if not 100 <= n < 116}
    assert wirefft.sidecar()["time_source"] == source


def test_each_signals_timestamp_adjustment_is_added(wirefft):
    contexts = [context(stream=n, adjustment_fs=-(2 + n) * 10**12) for n in range(2)]
    analyse(wirefft, at(contexts, -2), at(A.vita()), at(B.vita(stream=1)))
    assert times(wirefft, A) == {n: n - 2 for n in ALL}
    assert times(wirefft, B, 1) == {n: n - 3 for n in ALL}


@pytest.mark.parametrize("seconds", [-3600, 60])
def test_a_step_of_the_hosts_clock_changes_nothing(wirefft, port, seconds):
    other = next(each for each in iter(harness.free_port, None) if each != port)
    wirefft.break_libc("clock:step")
    step = np.memmap(wirefft.folder / "step", np.int64, "w+", shape=2)
    urls = [f"udp://127.0.0.1:{each}" for each in (port, other)]
    daemon = wirefft.start(*urls, *ROWS, settings={**COUNTER, "input.max_gap": 2})
    with streams.sender() as out:
        for part in (slice(150), slice(150, None)):
            streams.send_in_turn(
                (out, ("127.0.0.1", port), A.counted()[part]),
                (out, ("127.0.0.1", other), B.counted(1)[part]),
            )
            step[:] = step[0] or time.time_ns(), seconds
    harness.wait_for(lambda: wirefft.files("*.json") and wirefft.sidecar()["closed"], "the silence")
    daemon.stop()
    assert (streams.together(wirefft, A, B), wirefft.files()) == (ALL, ["out.npy"])


def test_overload_is_not_called_silence(wirefft, url, port):
    settings = {**COUNTER, "input.max_gap": 0.3, "input.socket_buffer": "32KiB"}
    daemon = wirefft.start(url, *ROWS, settings=settings)
    packets = Signal(900).counted()
    harness.send(packets[:100], port, pause_every=4)
    daemon.process.send_signal(signal.SIGSTOP)
    harness.send(packets[100:800], port)
    time.sleep(0.5)
    daemon.process.send_signal(signal.SIGCONT)
    harness.wait_for(lambda: daemon.status()["counters"]["dropped"]["kernel"], "the drops")
    harness.send(packets[800:], port, pause_every=4)
    daemon.stop()
    assert "this host dropped" in wirefft.sidecar(wirefft.files()[-1])["segment_reason"]


def test_a_wrong_sample_rate_is_measured_and_named(wirefft, url):
    daemon = wirefft.start(url, "-o", "out.npy", "--rate", "512k", settings={"input.max_gap": 10})
    wirefft.keep_sending(url)
    harness.wait_for(lambda: "samples arrive at" in daemon.log, "the warning")
    assert daemon.status()["measured_rate_hz"] == pytest.approx(256e3, rel=0.1)
    metric = re.search(
        r"^wirefft_measured_rate_hertz (.*)", daemon.get("/metrics")[1], re.MULTILINE
    )
    assert float(metric[1]) == pytest.approx(256e3, rel=0.1)
    assert re.search("taken to be at 512 kS/s.*input.sample_rate", daemon.stop())
    assert wirefft.sidecar()["measured_rate_hz"] == pytest.approx(256e3, rel=0.1)


def test_rows_that_a_little_loss_empties_name_max_missing(wirefft):
    packets = streams.without(Signal(1000).counted(), range(20, 1000, 40))
    source = streams.capture(wirefft, at(packets))
    assert (
        "raise fft.max_missing"
        in wirefft.run(
            source, "-o", "out.npy", "--fft", 64 * SIZE, settings=COUNTER, status=1
        ).split("error:")[0]
    )


def test_a_long_first_row_is_healthy_only_while_every_signal_arrives(wirefft, url):
    flags = ["-o", "out.npy", "--average", 100_000]
    daemon = wirefft.start(url, *flags, settings={"input.signals": "0"})
    sender = wirefft.keep_sending(url)
    harness.wait_for(lambda: daemon.get("/health")[0] == 200, "health")
    assert daemon.status()["outputs"][0]["rows"] == 0
    daemon.close()
    daemon = wirefft.start(url, *flags, "--force", settings={"input.signals": "0,1"})
    daemon.wait_for_health(503, "no row yet")
    sender.kill()
