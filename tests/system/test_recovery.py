"""What was decided once is revisited: the protocol, a counter's wraps, and which signals lag."""

import struct
import time

import numpy as np
import pytest

import harness
import streams
import wire
from streams import BARE, COUNTER, ROWS, Signal, analyse, at, context, together, without, written

pytestmark = pytest.mark.rules

A, B = Signal(400), Signal(400, 1)
ALL = list(range(400))
SHORT = {**COUNTER, "input.header.counter.bits": 6}
GNURADIO = {**BARE, "input.protocol": "gnuradio"}


def numbered(signal):
    return [struct.pack("<Q", n + 1) + body for n, body in enumerate(signal.bare)]


def vdif_frames(count):
    return wire.vdif_data(8, np.full((count * 64, 1, 2), 128), 64, 64_000)


@pytest.mark.parametrize("lost", [33, 64, 70, 128, 200])
def test_a_signal_that_resumes_is_put_beside_the_others(wirefft, lost):
    """The capture's times say nothing here, so only the other signal can tell the wraps."""
    gap = range(100, 100 + lost)
    packets = wire.in_turn(A.counted(bits=6), without(B.counted(1, bits=6), gap))
    wirefft.analyse([packet for packet in packets if packet], *ROWS[2:], settings=SHORT)
    assert together(wirefft, A, B) == [n for n in ALL if n not in gap]


@pytest.mark.parametrize("late", [20, 40, 64])
def test_a_signal_that_starts_later_is_put_beside_the_others(wirefft, late):
    second = without(B.counted(1, 50, bits=6), range(late))
    analyse(wirefft, at(A.counted(0, 50, bits=6)), at(second), settings=SHORT)
    assert together(wirefft, A, B) == ALL[late:]


def test_signals_that_take_turns_in_long_bursts_are_not_taken_to_wrap(wirefft):
    pairs = [(A.counted(bits=6)[n : n + 40], B.counted(1, bits=6)[n : n + 40]) for n in ALL[::40]]
    analyse(wirefft, at([packet for a, b in pairs for packet in a + b]), settings=SHORT)
    assert together(wirefft, A, B) == ALL


@pytest.mark.parametrize("lost", [8, 14, 15, 16, 19, 32, 300])
def test_steady_arrival_tells_how_often_an_untimed_count_wrapped(wirefft, lost):
    gap = range(60, 60 + lost)
    analyse(wirefft, at(without(A.untimed_vita(), gap)), settings=BARE)
    assert streams.times(wirefft, A) == {n: n for n in ALL if n not in gap}
    assert not wirefft.dropped()


@pytest.mark.parametrize("lost", [14, 15])
def test_a_repeated_count_with_other_samples_starts_a_segment(wirefft, lost):
    packets = A.untimed_vita()
    wirefft.analyse(packets[:100] + packets[100 + lost :], *ROWS[2:], settings=BARE)
    assert [len(wirefft.rows(name)) for name in wirefft.files()] == [100, 300 - lost]
    assert written(wirefft, A) == ALL[:100] + ALL[100 + lost :]


@pytest.mark.parametrize("strays", [1, 20])
def test_a_stream_is_taken_after_frames_of_another_protocol(wirefft, url, port, strays):
    daemon = wirefft.start(url, *ROWS, settings={"input.max_gap": 0.3})
    harness.send(vdif_frames(strays), port)
    time.sleep(0.7)
    harness.send([context(), *A.vita()], port)
    daemon.stop()
    assert [n for n in written(wirefft, A) if n >= 0] == ALL


def test_a_capture_may_change_its_protocol_after_a_silence(wirefft):
    analyse(wirefft, at(vdif_frames(20)), at([context(), *A.vita()], 3000))
    assert [wirefft.sidecar(name)["format"] for name in wirefft.files()] == ["cv8", "ci16_be"]
    assert written(wirefft, A)[-400:] == ALL


@pytest.mark.parametrize("pause", [0, 0.7])
def test_a_greeting_does_not_choose_gnu_radios_header(wirefft, url, port, pause):
    daemon = wirefft.start(url, *ROWS, settings={**GNURADIO, "input.max_gap": 0.3})
    harness.send([b"hello\n"], port)
    time.sleep(pause)
    harness.send(numbered(A), port)
    daemon.stop()
    assert written(wirefft, A) == ALL


@pytest.mark.parametrize("restart", [400, 3000])
def test_a_flow_graph_may_restart_with_a_header(wirefft, restart):
    analyse(wirefft, at(B.bare), at(numbered(A), restart), settings=GNURADIO)
    assert written(wirefft, A) == [-1] * 400 + ALL
    assert written(wirefft, B) == ALL + [-1] * 400


def test_a_signal_that_lags_by_up_to_max_gap_is_waited_for(wirefft):
    a, b = Signal(1500), Signal(1500, 1)
    second = b.counted(1)
    analyse(wirefft, at(a.counted()), at(second[:100]), at(second[100:], 800), settings=COUNTER)
    assert together(wirefft, a, b) == list(range(1500))
    assert wirefft.files() == ["out.npy"]


def test_a_signal_that_lags_further_is_missing_until_it_is_in_step(wirefft):
    a, b = Signal(1600), Signal(1600, 1)
    second = b.counted(1)
    senders = at(second[:100]), at(second[100:500], 600), at(second[1000:], 1000)
    analyse(wirefft, at(a.counted()), *senders, settings={**COUNTER, "input.max_gap": 0.3})
    assert together(wirefft, a, b) == [*range(100), *range(1000, 1600)]
    assert written(wirefft, b, 1) == [*range(100), *range(1000, 1600)]
    assert written(wirefft, a) == list(range(1600))


@pytest.mark.parametrize("stepping", [0, 1])
def test_one_senders_clock_step_leaves_the_others_times_alone(wirefft, stepping):
    def clock(number, ps):
        return ps + (100 <= number < 250) * 10**13

    senders = [
        at([context(stream=n), *signal.vita(stream=n, clock=clock if n == stepping else None)], -1)
        for n, signal in enumerate((A, B))
    ]
    analyse(wirefft, *senders)
    assert streams.times(wirefft, (B, A)[stepping], 1 - stepping) == {n: n for n in ALL}
    assert set(together(wirefft, A, B)) >= {*range(100), *range(260, 400)}
    assert f"the clock of signal {stepping} is 10" in wirefft.log


@pytest.mark.parametrize(("apart", "lag"), [(0, 0), (1, 0), (5, 0), (30, 0), (0, 150)])
def test_retunes_close_together_lose_nothing(wirefft, apart, lag):
    senders = []
    for n, (signal, change) in enumerate([(A, 200), (B, 200 + apart)]):
        contexts = [(-1, context(stream=n), {}), (change - 0.5, context(2e9, change, stream=n), {})]
        arrivals = contexts + at(signal.vita(stream=n))
        senders.append([(t + n * lag * (t > 80), *rest) for t, *rest in arrivals])
    analyse(wirefft, *senders)
    assert together(wirefft, A, B) == ALL
    tuned = [row["first_frequency_hz"][1] > 1.5e9 for row in streams.all_rows(wirefft)]
    assert tuned == [n >= 200 + apart for n in ALL]


def test_ids_that_never_sent_samples_give_way(wirefft):
    strays = [(100 + n / 20, context(stream=100 + n), {}) for n in range(3000)]
    late = at([context(stream=1), *B.vita(stream=1)[300:]], 299)
    analyse(wirefft, at([context(), *A.vita()], -1), strays, late)
    assert together(wirefft, A, B)[-90:] == ALL[-90:]


@pytest.mark.parametrize("flags", [["--frequency", "1G,2G"], ["--products", "power,stokes"]])
def test_a_daemon_waits_for_the_signals_that_its_config_needs(wirefft, url, port, flags):
    daemon = wirefft.start(url, *ROWS, *flags, settings=COUNTER)
    harness.send(A.counted()[:200] + wire.in_turn(A.counted()[200:], B.counted(1)[200:]), port)
    assert "waiting for more signals" in daemon.stop()
    assert together(wirefft, A, B)[-180:] == ALL[-180:]


def test_too_many_signals_on_the_wire_are_no_usage_error(wirefft, url, port):
    daemon = wirefft.start(url, *ROWS, "--frequency", "1G,2G", settings=COUNTER)
    harness.send(wire.in_turn(*(A.counted(n)[:100] for n in range(3))), port)
    assert "input.frequency" in daemon.wait(status=1)


def test_a_late_signal_does_not_end_a_pipe(wirefft, url, port):
    wirefft.prefix = ["sh", "-c", 'exec "$@" >piped', "sh"]
    daemon = wirefft.start(url, *ROWS, "-o", "-", settings=COUNTER)
    harness.send(A.counted()[:200] + wire.in_turn(A.counted()[200:], B.counted(1)[200:]), port)
    assert "signal 1 is left out" in daemon.stop()
    assert written(wirefft, A) == ALL
    assert (wirefft.folder / "piped").read_bytes().endswith(wirefft.rows().tobytes())


def test_a_short_burst_does_not_wait_for_max_gap(wirefft, url, port):
    daemon = wirefft.start(url, *ROWS, settings={**BARE, "input.max_gap": 1000})
    harness.send(A.vita()[:5], port)
    harness.wait_for(lambda: daemon.status()["outputs"][0]["rows"] == 5, "the rows")
    daemon.stop()
    assert written(wirefft, A) == ALL[:5]


@pytest.mark.parametrize(("n_ports", "burst"), [(4, 32), (8, 50), (2, 100)])
def test_one_signal_over_several_ports_in_bursts(wirefft, n_ports, burst):
    order = sorted(ALL, key=lambda n: (n // (n_ports * burst), n % n_ports))
    packets = A.counted()
    arrivals = [(t, packets[n], {"port": 5000 + n % n_ports}) for t, n in enumerate(order)]
    analyse(wirefft, arrivals, settings=COUNTER)
    assert (written(wirefft, A), wirefft.dropped()) == (ALL, {})


def test_one_signal_over_several_sockets_in_bursts(wirefft, port):
    ports = [port]
    while len(ports) < 4:
        ports += {harness.free_port()} - set(ports)
    daemon = wirefft.start(*(f"udp://127.0.0.1:{each}" for each in ports), *ROWS, settings=COUNTER)
    with streams.sender() as out:
        for n in sorted(ALL, key=lambda n: (n // 128, n % 4)):
            out.sendto(A.counted()[n], ("127.0.0.1", ports[n % 4]))
    daemon.stop()
    assert written(wirefft, A) == ALL


@pytest.mark.parametrize("first", [0, 65_400])
def test_a_counter_that_wraps_to_one(wirefft, first):
    values = [n and (n - 1) % 65535 + 1 for n in range(first, first + 400)]
    packets = [wire.counter_packet(value, body) for value, body in zip(values, A.bare, strict=True)]
    settings = {**COUNTER, "input.header.counter.bits": 16, "input.header.counter.first": 1}
    analyse(wirefft, at(packets), settings=settings)
    assert streams.times(wirefft, A) == {n: n for n in ALL}


def test_a_signal_whose_short_counter_is_out_of_step_starts_no_endless_segments(wirefft):
    a, b = Signal(1500), Signal(1500, 1)
    settings = {**COUNTER, "input.header.counter.bits": 10, "input.max_gap": 0.3}
    analyse(
        wirefft, at(a.counted(bits=10)), at(b.counted(1, 650, 10)[:1300], 200), settings=settings
    )
    assert (written(wirefft, a), wirefft.files()) == (list(range(1500)), ["out.npy"])
