"""docs/loss-and-time.md, for packets with a counter. A packet is 100 samples and a frame 64."""

import numpy as np
import pytest

import oracle
import wire

pytestmark = pytest.mark.engine

NAME, PER_PACKET, SIZE = "ci16_be", 100, 64
BASE = {**wire.COUNTER_HEADER, "input.format": NAME, "input.sample_rate": 1e6, "fft.size": SIZE}


def stream(n_packets, seed=0, **keywords):
    codes = wire.random_codes(NAME, n_packets * PER_PACKET, seed)
    return wire.values(NAME, codes), wire.counter_data(NAME, codes, PER_PACKET, **keywords)


def analyse(wirefft, packets, *arguments, settings=None):
    arguments = arguments or ("--average", 10)
    return wirefft.analyse(packets, *arguments, settings={**BASE, **(settings or {})})


def without(packets, lost):
    return [packet for index, packet in enumerate(packets) if index not in lost]


def assert_signal(rows, x, lost=(), signal=0):
    missing = oracle.lost_mask(len(x) // PER_PACKET, PER_PACKET, lost)
    oracle.assert_rows(rows, x, SIZE, 10, missing=missing, signal=signal)


@pytest.mark.parametrize(
    "lost", [{1}, {7, 8, 150}, set(range(100, 130)), set(range(90, 390)), set(range(1, 399, 2))]
)
def test_loss_leaves_frames_out_and_shifts_nothing(wirefft, lost):
    x, packets = stream(400)
    assert_signal(analyse(wirefft, without(packets, lost)), x, lost)
    counters = wirefft.sidecar()["counters"]
    assert counters["samples_missing"] == len(lost) * PER_PACKET
    assert counters["packets"] == 400 - len(lost)
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {})


def test_reordering_and_duplicates_give_the_clean_result(wirefft):
    _, packets = stream(600, first=2**64 - 300)
    clean = analyse(wirefft, packets)
    rng = np.random.default_rng(1)
    order = np.argsort(np.arange(600) + rng.uniform(0, 50, 600))
    assert order[0] != 0
    shuffled = [packets[index] for index in order for _ in range(1 + (index % 7 == 0))]
    np.testing.assert_array_equal(analyse(wirefft, shuffled), clean)
    assert wirefft.dropped() == {"duplicate": 86}


@pytest.mark.parametrize(("delay", "dropped"), [(64, {}), (65, {"late": 1})])
def test_a_packet_is_awaited_for_reorder_packets(wirefft, delay, dropped):
    x, packets = stream(300)
    packets.insert(100 + delay, packets.pop(100))
    assert_signal(analyse(wirefft, packets), x, {100} if dropped else ())
    assert wirefft.dropped() == dropped


def test_a_burst_of_late_packets_is_no_restart(wirefft):
    x, packets = stream(400)
    rows = analyse(wirefft, packets[:100] + packets[120:300] + packets[100:120] + packets[300:])
    assert_signal(rows, x, range(100, 120))
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {"late": 20})


@pytest.mark.parametrize("at", [0, 1, 200, 400])
@pytest.mark.parametrize("count", [0, 5470, 2**63])
def test_one_stray_counter(wirefft, at, count):
    x, packets = stream(400, first=5000)
    packets.insert(at, wire.counter_packet(count, b"\x7f" * 4 * PER_PACKET))
    assert_signal(analyse(wirefft, packets), x)
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {"stray": 1})


@pytest.mark.parametrize("at", [0, 50, 200])
def test_short_and_foreign_packets_are_counted_and_skipped(wirefft, at):
    x, packets = stream(300)
    packets[at:at] = [
        packets[at][:-8],
        b"",
        b"hello",
        wire.counter_packet(at, bytes(400), signal=9),
    ]
    assert_signal(analyse(wirefft, packets), x)
    assert wirefft.dropped() == {"malformed": 3, "stray": 1}


@pytest.mark.parametrize(
    ("first", "second", "width", "reason"),
    [
        (10**12, 0, 8, "restarted"),
        (60000, 0, 2, "restarted"),
        (0, 0, 8, "restarted"),
        (0, 20000, 8, "max_gap"),
    ],
)
@pytest.mark.parametrize("length", [30, 205])
def test_a_restart_or_long_jump_starts_a_segment(wirefft, first, second, width, reason, length):
    x, before = stream(length, first=first)
    y, after = stream(150, seed=1, first=second)
    header = {"input.header.counter.offset": 8 - width, "input.header.counter.bytes": width}
    assert_signal(analyse(wirefft, before + after, settings=header), x)
    rows = wirefft.rows("out.1.npy")
    assert_signal(rows, y)
    assert (rows["segment"][0], rows["sample"][0]) == (1, 0)
    assert rows["time_ns"][0] == wire.ARRIVAL_NS + 1000 * length
    assert reason in wirefft.sidecar("out.1.npy")["segment_reason"]
    assert [wirefft.sidecar(name)["counters"]["packets"] for name in wirefft.files()] == [
        length,
        150,
    ]


@pytest.mark.parametrize(("gap", "files"), [(20, 1), (21, 2)])
def test_max_gap_parts_loss_from_a_new_segment(wirefft, gap, files):
    _, packets = stream(300)
    analyse(wirefft, packets[:100] + packets[100 + gap :], settings={"input.max_gap": "2 ms"})
    assert len(wirefft.files()) == files


def test_a_new_packet_size_starts_a_segment(wirefft):
    x, before = stream(100)
    codes = wire.random_codes(NAME, 10_000, 1)
    assert_signal(analyse(wirefft, before + wire.counter_data(NAME, codes, 250, first=100)), x)
    assert_signal(wirefft.rows("out.1.npy"), wire.values(NAME, codes))


@pytest.mark.parametrize(
    ("step", "header"),
    [
        (1, {"counter.offset": 7, "counter.bytes": 1}),
        (16, {"counter.shift": 4, "counter.bits": 7}),
        (100, {"counter.unit": "samples", "counter.offset": 6, "counter.bytes": 2}),
        (4, {"counter.unit": "samples", "counter.scale": 25}),
        (400, {"counter.unit": "bytes"}),
    ],
)
def test_counters_of_every_kind_wrap(wirefft, step, header):
    x, packets = stream(900, first=200 * step, step=step)
    lost = {55, 56, 57, 455, 456}
    packets = without(packets, lost)
    packets[300], packets[305] = packets[305], packets[300]
    settings = {f"input.header.{key}": value for key, value in header.items()}
    assert_signal(analyse(wirefft, packets, settings=settings), x, lost)


def test_samples_that_straddle_packets(wirefft):
    codes = wire.random_codes("ci12_be", 20_000)
    data = wire.pack("ci12_be", codes)
    packets = [wire.counter_packet(at // 200, data[at : at + 200]) for at in range(0, 60_000, 200)]
    rows = analyse(wirefft, without(packets, {0, 100}), settings={"input.format": "ci12_be"})
    missing = np.zeros(20_000, bool)
    missing[6666:6734] = True
    oracle.assert_rows(rows, wire.values("ci12_be", codes)[67:], SIZE, 10, missing=missing[67:])
    assert "whole number of samples" in wirefft.log


@pytest.mark.parametrize("name", ["cu8", "rf32_le"])
def test_reused_memory_never_shows_through_a_hole(wirefft, name):
    """Small blocks make both rings come round many times."""
    codes = wire.random_codes(name, 1500 * 2000)
    lost = set(np.random.default_rng(2).choice(np.arange(1, 1499), 150, replace=False))
    packets = without(wire.counter_data(name, codes, 2000), lost)
    settings = {"input.format": name, "fft.size": 4096, "compute.block_size": "64KiB"}
    settings |= {"input.reorder": 4, "outputs": '({ path = "power.npy"; average = 9; })'}
    rows = analyse(wirefft, packets, "--products", "complex", settings=settings)

    x, missing = wire.values(name, codes), oracle.lost_mask(1500, 2000, lost)
    oracle.assert_close(rows["complex"][:, 0], oracle.spectra(np.where(missing, 0, x), 4096))
    np.testing.assert_array_equal(rows["frames"][:, 0], ~oracle.frames(missing, 4096).any(axis=1))
    oracle.assert_rows(wirefft.rows("power.npy"), x, 4096, 9, missing=missing)


def test_a_gap_longer_than_the_sample_ring(wirefft):
    x, packets = stream(9000)
    lost = set(range(200, 8800))
    settings = {"compute.block_size": "64KiB", "input.reorder": 2}
    assert_signal(analyse(wirefft, without(packets, lost), settings=settings), x, lost)


def test_max_missing_admits_frames_and_rescales_them(wirefft):
    x, packets = stream(400)
    lost = {3, 50, 51, 52, 53, 54, 200, 202}
    settings = {"fft.size": 1000, "fft.max_missing": 0.2}
    rows = analyse(wirefft, without(packets, lost), "--average", 1, settings=settings)

    missing = oracle.lost_mask(400, PER_PACKET, lost)
    energy = np.hanning(1001)[:-1] ** 2
    expected, _ = oracle.rows(np.where(missing, 0, x), 1000, 1)
    expected *= (energy.sum() / (~oracle.frames(missing, 1000) @ energy))[:, None]
    expected[5] = np.nan
    oracle.assert_close(rows["power"][:, 0], expected)
    assert np.flatnonzero(rows["frames"] == 0).tolist() == [5]


def test_two_signals_lose_packets_apart(wirefft):
    (x, first), (y, second) = stream(300, signal=7), stream(300, seed=1, signal=3)
    packets = without(wire.in_turn(first, second), {0, 2, 201, 599})
    rows = analyse(wirefft, packets)
    assert wirefft.sidecar()["signals"] == [3, 7]
    assert_signal(rows, y, {100, 299}, signal=0)
    assert_signal(rows, x, {0, 1}, signal=1)
    assert wirefft.sidecar()["counters"]["samples_missing"] == 400


def test_a_silent_signal_holds_up_nothing(wirefft):
    (x, first), (y, second) = stream(6000), stream(6000, seed=1, signal=1)
    rows = analyse(wirefft, wire.in_turn(first[:100], second[:100]) + first[100:])
    assert_signal(rows, x)
    assert_signal(rows, y, range(100, 6000), signal=1)


def test_signals_that_begin_within_reorder_begin_together(wirefft):
    (x, first), (y, second) = stream(300), stream(300, seed=1, signal=1)
    rows = analyse(wirefft, first[:64] + wire.in_turn(first[64:], second[64:]))
    assert_signal(rows, x)
    assert_signal(rows, y, range(64), signal=1)


@pytest.mark.parametrize("reorder", [0, 64])
def test_a_new_signal_that_keeps_sending_starts_a_segment(wirefft, reorder):
    (x, first), (y, second) = stream(500), stream(500, seed=1, signal=1)
    packets = first[:200] + wire.in_turn(first[200:], second[200:])
    assert_signal(analyse(wirefft, packets, settings={"input.reorder": reorder}), x[:20800])
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    assert_signal(wirefft.rows("out.1.npy"), x[20800:])
    assert_signal(wirefft.rows("out.1.npy"), y[20800:], signal=1)
    assert wirefft.dropped() == {"late": 8}


def test_a_signal_that_returns_takes_nothing_from_the_other(wirefft):
    (x, first), (y, second) = stream(6000), stream(6000, seed=1, signal=1)
    packets = wire.in_turn(first[:100], second[:100]) + first[100:5597]
    packets += wire.in_turn(first[5597:], second[5597:])
    rows = analyse(wirefft, packets, settings={"input.max_gap": 0.3})
    assert_signal(rows, x)
    assert_signal(rows, y, range(100, 5597), signal=1)
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {})


def test_two_signals_restart_as_one(wirefft):
    substreams = [stream(150, seed, signal=seed % 2, first=9000 * (seed < 2)) for seed in range(4)]
    packets = [packets for _, packets in substreams]
    analyse(wirefft, wire.in_turn(*packets[:2]) + wire.in_turn(*packets[2:]))
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy", "out.1.npy"], {})
    for index, (x, _) in enumerate(substreams):
        assert_signal(wirefft.rows(wirefft.files()[index // 2]), x, signal=index % 2)


def test_signals_are_chosen_and_ordered(wirefft):
    substreams = [stream(100, seed, signal=seed) for seed in range(3)]
    packets = wire.in_turn(*(packets for _, packets in substreams))
    rows = analyse(wirefft, packets, settings={"input.signals": "2,5,0"})
    assert_signal(rows, substreams[2][0], signal=0)
    assert_signal(rows, substreams[0][0], range(100), signal=1)
    assert_signal(rows, substreams[0][0], signal=2)
    assert wirefft.dropped() == {"foreign": 100}


def test_signals_with_unrelated_counters_are_refused(wirefft):
    packets = wire.in_turn(stream(100)[1], stream(100, signal=1, first=10**9)[1])
    log = wirefft.run(wirefft.capture(packets), settings=BASE, status=1)
    assert "100000 s apart" in log
    assert "input.signals" in log


def test_time_from_an_epoch_is_exact_after_months(wirefft):
    first = 7 * 10**13 + 1
    _, packets = stream(100, first=first)
    settings = {"input.epoch": "2026-01-01T00:00:00Z", "input.sample_rate": "312.5 MHz"}
    rows = analyse(wirefft, packets, settings=settings)
    expected = [1767225600 * 10**9 + (first * 100 + int(n)) * 16 // 5 for n in rows["sample"]]
    assert rows["time_ns"].tolist() == expected
    assert wirefft.sidecar()["time_source"] == "epoch"


def test_duration_on_a_file_is_sample_time(wirefft):
    x, packets = stream(500)
    rows = analyse(wirefft, packets, "--average", 10, "--duration", "25.05ms")
    oracle.assert_rows(rows, x[:25050], SIZE, 10)


@pytest.mark.parametrize("keys", [{"outputs.duration": 1}, {"fft.align": "counter"}], ids=str)
def test_loss_is_blamed_where_frames_did_begin(wirefft, keys):
    _, packets = stream(100)
    settings = {**BASE, "fft.size": 1024, "outputs.average": 2, **keys}
    log = wirefft.run(wirefft.capture(packets[::2]), "-o", "null:", settings=settings, status=1)
    assert "fft.max_missing" in log.split("error:")[1]


def test_no_whole_frame_is_a_failure_that_says_why(wirefft):
    _, packets = stream(100)
    settings = {**BASE, "fft.size": 1024}
    assert "fft.max_missing" in wirefft.run(
        wirefft.capture(packets[::2]), settings=settings, status=1
    )
    assert "lower fft.size" in wirefft.run(
        wirefft.capture(packets[:5]), settings=settings, status=1
    )
    wrong_unit = stream(100, step=100)[1]
    assert "input.header" in wirefft.run(wirefft.capture(wrong_unit), settings=settings, status=1)


@pytest.mark.parametrize("seed", range(10))
def test_random_faults_with_random_settings(wirefft, seed):
    rng = np.random.default_rng(seed)
    name = str(rng.choice(["ci8", "ri10_be", "ci12_be", "cf32_le", "ru2_le"]))
    per_packet, size = 4 * int(rng.integers(16, 500)), 2 * int(rng.integers(4, 1500))
    hop, average = int(rng.integers(size // 4 + 1, 2 * size)), int(rng.integers(1, 80))
    signals = [
        wire.random_codes(name, 700 * per_packet, seed + 100 * i) for i in range(1 + seed % 3)
    ]
    lost = [set(rng.choice(np.arange(1, 699), 20)) for _ in signals]
    arrivals = [
        (index + rng.uniform(0, 30), packet)
        for signal, codes in enumerate(signals)
        for index, packet in enumerate(wire.counter_data(name, codes, per_packet, signal=signal))
        for _ in range(0 if index in lost[signal] else 1 + (rng.random() < 0.02))
    ]
    settings = {"input.format": name, "fft.size": size, "fft.hop": hop}
    settings["compute.block_size"] = int(rng.integers(2**16, 2**20))
    rows = analyse(
        wirefft, [p for _, p in sorted(arrivals)], "--average", average, settings=settings
    )
    for signal, codes in enumerate(signals):
        missing = oracle.lost_mask(700, per_packet, lost[signal])
        x = wire.values(name, codes)
        oracle.assert_rows(rows, x, size, average, hop=hop, missing=missing, signal=signal)
