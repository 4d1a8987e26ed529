"""Triggered records."""

import struct
import time

import numpy as np
import pytest

import oracle
import wire
from harness import send, wait_for

NAME, RATE, CLOCK_HZ = "ri16_le", 50_000_000, 50_000_000
START_NS = wire.T0 * 10**9
COUNTER = "counter = { bytes = 4; };"
TIME = 'time = { offset = 4; bytes = 8; rate = "50 MHz"; };'
SIGNAL = "signal = { offset = 12; bytes = 1; };"


class Shots:
    """Records at irregular times, some of them minutes apart."""

    def __init__(self, count=40, record=600, per_packet=200, seed=0):
        self.record, self.per_record = record, record // per_packet
        codes = wire.random_codes(NAME, count * record, seed)
        self.x = wire.values(NAME, codes).reshape(count, record)
        self.bodies = wire.payloads(NAME, codes, per_packet)
        waits = np.random.default_rng(7).choice([10**5, 3 * 10**7, 10**10], count)
        self.ticks = 12_345 + np.cumsum(waits)
        self.ns = 20 * self.ticks

    def packets(self, signal=0, first=0, runs_on=False):
        return [
            struct.pack(
                ">IQB",
                first + n,
                self.ticks[n // self.per_record] + runs_on * (n % self.per_record) * len(body) // 2,
                signal,
            )
            + body
            for n, body in enumerate(self.bodies)
        ]

    def settings(self, header, **more):
        keys = {"format": NAME, "sample_rate": RATE, "record_samples": self.record, **more}
        keys["header"] = f"{{ bytes = 13; {header} }}"
        return {f"input.{key}": value for key, value in keys.items()}

    def analyse(self, wirefft, header, *flags, order=None, packets=None, more=None, **keys):
        """Runs on a capture in which each packet arrives a millisecond after its trigger."""
        packets = packets or self.packets()
        order = range(len(packets)) if order is None else order
        times = [
            int(START_NS + 10**6 + self.ns[n // self.per_record] + n % self.per_record)
            for n in order
        ]
        wirefft.write(
            "in.pcap", wire.pcap([wire.ethernet(packets[n]) for n in order], times_ns=times)
        )
        settings = {**self.settings(header, **keys), **(more or {})}
        wirefft.log = wirefft.run("in.pcap", "-o", "out.npy", "--force", *flags, settings=settings)
        return wirefft.rows()

    def power(self, size=None, hop=None):
        """[record, frame, bin]"""
        return np.array([oracle.rows(x, size or self.record, 1, hop=hop)[0] for x in self.x])


@pytest.mark.engine
def test_each_record_is_a_row_dated_by_its_arrival(wirefft):
    shots = Shots()
    rows = shots.analyse(wirefft, COUNTER, order=range(1, 120))
    oracle.assert_close(rows["power"][:, 0], shots.power()[1:, 0])
    np.testing.assert_array_equal(rows["time_ns"], START_NS + 10**6 + shots.ns[1:])
    np.testing.assert_array_equal(rows["sample"], 600 * np.arange(39))
    assert (wirefft.files(), wirefft.sidecar()["time_source"]) == (["out.npy"], "arrival")
    assert wirefft.sidecar()["counters"]["samples_missing"] == 0


@pytest.mark.parametrize("runs_on", [False, True])
@pytest.mark.parametrize(
    ("keys", "first_ns", "source"),
    [
        ({"epoch": "2020-01-01T00:00:00Z"}, 1577836800 * 10**9 + Shots().ns[0], "epoch"),
        ({"start_time": "2020-01-01T00:00:00Z"}, 1577836800 * 10**9, "start_time"),
        ({}, START_NS + 10**6 + Shots().ns[0], "arrival"),
    ],
)
def test_the_header_dates_a_record_even_if_its_first_packet_is_lost(
    wirefft, runs_on, keys, first_ns, source
):
    shots = Shots()
    order = [n for n in range(120) if n not in (30, 61, 90, 91, 92)]
    order[40:46] = order[40:46][::-1]
    packets = shots.packets(runs_on=runs_on)
    rows = shots.analyse(wirefft, COUNTER + TIME, order=order, packets=packets, **keys)
    is_whole = ~np.isin(np.arange(40), [10, 20, 30])
    np.testing.assert_array_equal(rows["frames"][:, 0], is_whole)
    oracle.assert_close(rows["power"][is_whole, 0], shots.power()[is_whole, 0])
    expected = first_ns + shots.ns - shots.ns[0]
    expected[30] = expected[29] + 20 * 600
    np.testing.assert_array_equal(rows["time_ns"], expected)
    assert wirefft.sidecar()["time_source"] == source


def test_arrival_tells_how_often_a_short_time_wrapped_while_idle(wirefft):
    shots = Shots()
    rows = shots.analyse(wirefft, COUNTER + 'time = { offset = 8; bytes = 4; rate = "50M"; };')
    np.testing.assert_array_equal(rows["time_ns"], START_NS + 10**6 + shots.ns)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("size", "hop", "average"),
    [(256, 256, None), (256, 100, None), (128, 128, 3), (200, 200, 7), (512, 512, 2), (8, 590, 5)],
)
def test_frames_begin_with_the_record_and_never_span_two(wirefft, size, hop, average):
    shots = Shots(count=400)
    flags = ["--fft", size, *(["--average", average] if average else [])]
    more = {"fft.hop": hop, "compute.block_size": "64KiB"}
    rows = shots.analyse(wirefft, COUNTER + TIME, *flags, more=more, epoch="1970-01-01T00:00:00Z")
    power = shots.power(size, hop)
    per_record = power.shape[1]
    firsts = np.arange(0, 400 * per_record, average or per_record)
    parts = np.split(power.reshape(-1, power.shape[2]), firsts[1:])
    oracle.assert_close(rows["power"][:, 0], [part.mean(axis=0) for part in parts])
    record, frame = divmod(firsts, per_record)
    np.testing.assert_array_equal(rows["sample"], 600 * record + hop * frame)
    np.testing.assert_array_equal(rows["time_ns"], shots.ns[record] + 20 * hop * frame)


@pytest.mark.engine
def test_a_record_of_odd_length_is_padded_and_outputs_keep_their_own_frames(wirefft):
    shots = Shots(record=333, per_packet=333)
    outputs = """({ path = "taps.npy"; products = ["complex"]; fft = { size = 64; taps = 3; }; },
        { path = "fine.npy"; products = ["complex"]; fft = { size = 2048; length = 333; }; })"""
    rows = shots.analyse(wirefft, COUNTER, "--products", "complex", more={"outputs": outputs})
    weighted = shots.x * oracle.prototype(333, 1)
    oracle.assert_close(rows["complex"][:, 0], np.fft.rfft(weighted, 334))
    oracle.assert_close(wirefft.rows("fine.npy")["complex"][:, 0], np.fft.rfft(weighted, 2048))
    expected = np.concatenate([oracle.channelise(x, 64, 3)[0] for x in shots.x])
    oracle.assert_close(wirefft.rows("taps.npy")["complex"][:, 0], expected)


def test_rows_of_several_records_can_be_aligned_to_the_counter(wirefft):
    shots = Shots()
    flags = ["--fft", 256, "--average", 8, "-s", "fft.align=counter"]
    rows = shots.analyse(wirefft, COUNTER, *flags, order=range(4, 120))
    oracle.assert_close(rows["power"][:, 0], shots.power(256)[4:].reshape(9, 8, -1).mean(axis=1))


def test_time_stands_in_for_the_counter(wirefft):
    both = [Shots(count=200, per_packet=600, seed=seed) for seed in (0, 1)]
    packets = wire.in_turn(both[0].packets(), both[1].packets(signal=1))
    order = [n for n in range(400) if n not in (21, 50, 51)]
    order[200:207] = order[200:207][::-1]
    order[300:300] = [290]
    settings = both[0].settings(TIME + SIGNAL, epoch="1970-01-01T00:00:00Z")
    rows = wirefft.analyse([packets[n] for n in order], settings=settings)
    np.testing.assert_array_equal(rows["time_ns"], np.delete(both[0].ns, 25))
    expected = np.stack([shots.power()[:, 0] for shots in both], axis=1)
    expected[10, 1] = np.nan
    oracle.assert_close(rows["power"], np.delete(expected, 25, axis=0))
    assert wirefft.dropped() == {"duplicate": 1}

    settings["input.record_samples"] = 300
    assert "a packet holds 600 samples" in wirefft.run("in.pcap", settings=settings, status=1)


def test_start_duration_and_rotation_go_by_the_records_times(wirefft):
    shots = Shots()
    start = np.datetime64(int(shots.ns[9]) + 1, "ns")
    outputs = f"""({{ path = "scan.npy"; start = "{start}Z"; duration = "10 min"; }},
        {{ path = "first.npy"; duration = "5 min"; }},
        {{ path = "turn.npy"; rotate = "1 min"; }})"""
    shots.analyse(wirefft, COUNTER + TIME, more={"outputs": outputs}, epoch="1970-01-01T00:00:00Z")
    is_scanned = (shots.ns > shots.ns[9]) & (shots.ns <= shots.ns[9] + 600e9)
    np.testing.assert_array_equal(wirefft.rows("scan.npy")["time_ns"], shots.ns[is_scanned])
    np.testing.assert_array_equal(
        wirefft.rows("first.npy")["time_ns"], shots.ns[shots.ns < shots.ns[0] + 300e9]
    )
    turns = np.split(shots.ns, np.flatnonzero(np.diff(shots.ns) > 60e9) + 1)
    assert [list(wirefft.rows(name)["time_ns"]) for name in wirefft.files("turn*.npy")] == [
        list(turn) for turn in turns
    ]


def test_a_file_of_bare_records(wirefft):
    shots = Shots()
    flags = ["--format", NAME, "--rate", RATE, "--fft", 512, "-s", "input.record_samples=600"]
    wirefft.run(wirefft.write("in.bin", b"".join(shots.bodies)), "-o", "out.npy", *flags)
    oracle.assert_close(wirefft.rows()["power"], shots.power(512))
    np.testing.assert_array_equal(wirefft.rows()["time_ns"], 20 * 600 * np.arange(40))


def wait_for_rows(daemon, count):
    wait_for(lambda: daemon.status()["outputs"][0]["rows"] == count, f"{count} rows")


@pytest.mark.engine
@pytest.mark.parametrize(("header", "per_packet"), [(COUNTER, 200), (COUNTER, 600), (TIME, 600)])
def test_each_shot_is_out_before_the_next_and_idle_time_is_healthy(
    wirefft, url, port, header, per_packet
):
    shots = Shots(count=4, per_packet=per_packet)
    settings = shots.settings(header, max_gap="100 ms")
    daemon = wirefft.start(url, "-o", "out.npy", settings=settings)
    sent_ns = []
    for shot in range(4):
        sent_ns.append(time.time_ns())
        send(shots.packets()[shot * shots.per_record :][: shots.per_record], port)
        wait_for_rows(daemon, shot + 1)
        time.sleep(2.5 * (shot == 1))
        assert daemon.get("/health") == (200, "ok\n")
    assert daemon.status()["measured_rate_hz"] is None
    assert "warning" not in daemon.stop().replace("warning: the socket", "")
    rows = wirefft.rows()
    oracle.assert_close(rows["power"], shots.power())
    if header == TIME:
        np.testing.assert_array_equal(np.diff(rows["time_ns"]), np.diff(shots.ns))
    else:
        assert np.all(
            (rows["time_ns"] > np.array(sent_ns) - 10**6)
            & (rows["time_ns"] < [*sent_ns[1:], time.time_ns()])
        )


def test_loss_a_silent_signal_and_a_restart_hold_up_no_shot(wirefft, url, port):
    shots = Shots(count=8)
    settings = shots.settings(COUNTER + SIGNAL, max_gap="200 ms")
    daemon = wirefft.start(url, "-o", "out.npy", settings=settings)
    one, other = shots.packets(first=3000), shots.packets(signal=1, first=3000)
    send(one[:3] + other[:3], port)
    wait_for_rows(daemon, 1)
    send([one[3], one[5], *other[3:6]], port)
    wait_for_rows(daemon, 2)
    send([one[6], other[6]], port)
    time.sleep(1)
    send([*one[7:9], *other[7:9]], port)
    wait_for_rows(daemon, 3)
    send(one[9:12], port)
    wait_for_rows(daemon, 4)
    send(shots.packets()[12:15] + shots.packets(signal=1)[12:15], port)
    wait_for_rows(daemon, 5)
    assert "dropped: none" in daemon.stop()
    assert wirefft.rows()["frames"].tolist() == [[1, 1], [0, 1], [1, 1], [1, 0]]
    oracle.assert_close(wirefft.rows("out.1.npy")["power"][:, 1], shots.power()[4])


@pytest.mark.parametrize(("up_s", "first_s"), [(0.5, 0), (3, 4), (600, 0)])
def test_records_are_dated_anew_when_the_board_restarts(wirefft, up_s, first_s):
    """Its time has 32 bits of microseconds, and it is away for 10 s."""
    since_boot = [up_s * (n + 1) / 100 for n in range(100)], [first_s + n / 50 for n in range(100)]
    true_s = since_boot[0] + [up_s + 10 + s - first_s for s in since_boot[1]]
    times = [START_NS + 1000 * round(s * 1e6) for s in true_s]
    bodies = iter(Shots(200, 200).bodies)
    packets = [
        wire.ethernet(struct.pack(">II5x", n, round(s * 1e6)) + next(bodies))
        for run in since_boot
        for n, s in enumerate(run)
    ]
    wirefft.write("in.pcap", wire.pcap(packets, times_ns=times))
    header = COUNTER + 'time = { offset = 4; bytes = 4; rate = "1 MHz"; };'
    wirefft.run("in.pcap", "-o", "out.npy", settings=Shots(1, 200).settings(header))
    assert [time for name in wirefft.files() for time in wirefft.rows(name)["time_ns"]] == times


def test_a_signal_that_joins_just_before_a_pause_displaces_no_other(wirefft, url, port):
    shots = Shots(count=30, record=200)
    daemon = wirefft.start(url, "-o", "out.npy", settings=shots.settings(COUNTER + SIGNAL))
    one, other = shots.packets(), shots.packets(signal=1)
    send(one[:10], port)
    wait_for_rows(daemon, 10)
    send(wire.in_turn(one[10:18], other[10:18]), port)
    time.sleep(0.3)
    send(wire.in_turn(one[18:], other[18:]), port)
    wait_for_rows(daemon, 30)
    assert "dropped: 8 late" in daemon.stop()
    assert [wirefft.sidecar(name)["signals"] for name in wirefft.files()] == [[0], [0, 1]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fft", 1024], "fft.size: a frame of 1024 samples is longer than input.record_samples"),
        (["--fft", 1024, "-s", "fft.length=601"], "fft.length: a frame of 601"),
        (["-s", "fft.taps=2"], "fft.taps: a frame of 1200"),
        (["-o", "out.npy", "--integration", "1s"], "outputs.integration: triggered records"),
        (["-o", "out.fil"], "input.record_samples: out.fil is a filterbank"),
        (["-o", "out.npy", "--slice", "0/2"], "input.record_samples: --slice"),
        (["-s", "snapshot.path=iq"], "input.record_samples: a snapshot"),
        (["-s", "input.header.seconds.bytes=4"], "input.header.seconds.bytes"),
    ],
)
def test_what_records_cannot_do_is_refused_by_name(wirefft, flags, words):
    shots = Shots()
    source = wirefft.capture(shots.packets())
    assert words in wirefft.run(source, *flags, settings=shots.settings(COUNTER), status=2)


@pytest.mark.parametrize("header", [COUNTER, COUNTER + TIME])
def test_shots_that_do_not_begin_with_the_records_draw_a_warning_that_leads_to_the_cure(
    wirefft, header
):
    shots = Shots()
    packets = shots.packets(first=1)
    shots.analyse(wirefft, header, packets=packets)
    assert "pauses 200 samples into each record" in wirefft.log
    rows = shots.analyse(wirefft, header.replace("4;", "4; first = 1;", 1), packets=packets)
    assert "warning" not in wirefft.log
    np.testing.assert_allclose(rows["power"][:, 0], shots.power()[:, 0], rtol=1e-3, atol=1e-9)


def test_events_have_their_records_times_and_hang_counts_idle_time(wirefft):
    shots = Shots(count=80)
    x = wire.noise(80 * 600, 1e-3) + wire.tone(80 * 600, 0.2, 0.3) * (
        np.arange(80 * 600) // 6000 == 2
    )
    shots.bodies = wire.payloads(NAME, wire.codes_of(NAME, x), 200)
    shots.analyse(
        wirefft, COUNTER, more={"detect.path": "whole.jsonl", "detect.max_duration": "1 h"}
    )
    times = wirefft.rows()["time_ns"][20:30]
    (event,) = wirefft.events("whole.jsonl")
    assert event["time_ns"] == times[0]
    assert event["duration_s"] == pytest.approx((times[-1] - times[0]) / 1e9 + 600 / RATE)
    shots.analyse(wirefft, COUNTER, more={"detect.path": "parts.jsonl", "detect.hang": "1s"})
    firsts = times[np.diff(times, prepend=0) > 10**9]
    assert 1 < len(firsts) < 10
    assert [event["time_ns"] for event in wirefft.events("parts.jsonl")] == list(firsts)
