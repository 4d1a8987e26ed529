"""VITA 49: context, timestamps and the 4-bit count. A packet is 100 samples and a frame 64."""

import itertools

import numpy as np
import pytest

import oracle
import wire

NAME, PER_PACKET, RATE = "ci16_be", 100, 1e6
PACKET_PS = 100 * 10**6
CONTEXT = wire.vita_context(NAME, RATE, 1e9)


def stream(n_packets, seed=0, **keywords):
    codes = wire.random_codes(NAME, n_packets * PER_PACKET, seed)
    return wire.values(NAME, codes), wire.vita_data(NAME, codes, PER_PACKET, RATE, **keywords)


def analyse(wirefft, packets, **keywords):
    return wirefft.analyse(packets, "--fft", 64, "--average", 10, **keywords)


def assert_signal(rows, x, lost=(), signal=0):
    missing = oracle.lost_mask(len(x) // PER_PACKET, PER_PACKET, lost)
    oracle.assert_rows(rows, x, 64, 10, missing=missing, signal=signal)


def test_a_literal_packet(wirefft):
    context = "40000009 00000005 08208000 00003B9A CA000000 000000F4 24000000 A00002CB 00000000"
    data = "1060000B 00000005 684EE180 0000003A 35294400" + "8007FF" * 8
    packets = [bytes.fromhex(context), bytes.fromhex(data)]
    (row,) = wirefft.analyse(packets, "--fft", 8, "--products", "complex", "-s", "fft.window=rect")
    np.testing.assert_allclose(row["complex"][0], np.eye(8)[4] * (-8 + 8j * 2047 / 2048), atol=1e-6)
    assert row["time_ns"] == 1750000000_250000000
    assert row["first_frequency_hz"][0] == 62.5e6 - 500e3
    assert wirefft.sidecar()["signals"] == [5]


@pytest.mark.parametrize("name", [*(f"ci{bits}_be" for bits in range(4, 17)), "ri12_be", "cf32_be"])
def test_every_width_with_padding_and_a_trailer(wirefft, name):
    """101 samples leave most widths with packets that end inside a byte."""
    codes = wire.random_codes(name, 101 * 200)
    packets = wire.vita_data(name, codes, 101, RATE, trailer=0x40040000)
    packets[20], packets[23] = packets[23], packets[20]
    del packets[150]
    rows = analyse(wirefft, [wire.vita_context(name, RATE), *packets])
    missing = oracle.lost_mask(200, 101, {150})
    oracle.assert_rows(rows, wire.values(name, codes), 64, 10, missing=missing)


def jitter(number, ps):
    return ps + int(np.random.default_rng(number).uniform(-0.4, 0.4) * PACKET_PS)


@pytest.mark.parametrize("clock", [None, jitter])
@pytest.mark.parametrize("count", [1, 8, 15, 16, 17, 32, 160])
def test_timestamps_tell_how_often_the_count_wrapped(wirefft, clock, count):
    x, packets = stream(400, clock=clock)
    rows = analyse(wirefft, [CONTEXT, *packets[:100], *packets[100 + count :]])
    assert_signal(rows, x, range(100, 100 + count))
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {})


def test_sixteen_lost_among_the_first_packets(wirefft):
    x, packets = stream(100)
    assert_signal(analyse(wirefft, [CONTEXT, *packets[:2], *packets[18:]]), x, range(2, 18))


def test_reordering_beyond_the_count(wirefft):
    _, packets = stream(300)
    clean = analyse(wirefft, [CONTEXT, *packets])
    order = np.argsort(np.arange(300) + np.random.default_rng(0).uniform(0, 40, 300))
    np.testing.assert_array_equal(analyse(wirefft, [CONTEXT, *(packets[i] for i in order)]), clean)


@pytest.mark.parametrize("stamp", [None, wire.T0 * 10**12])
def test_absent_or_frozen_timestamps_are_ignored(wirefft, stamp):
    x, packets = stream(3000, clock=lambda number, ps: stamp)
    packets[50], packets[53] = packets[53], packets[50]
    rows = analyse(wirefft, [CONTEXT, *packets[:100], *packets[107:]])
    assert_signal(rows, x, range(100, 107))
    assert (rows["time_ns"][0], wirefft.sidecar()["time_source"]) == (
        wire.ARRIVAL_NS + 1000,
        "arrival",
    )


def test_a_loss_that_nothing_can_measure_starts_a_segment(wirefft):
    x, packets = stream(300, clock=lambda number, ps: None)
    assert_signal(analyse(wirefft, [CONTEXT, *packets[:100], *packets[110:]]), x[:10000])
    assert_signal(wirefft.rows("out.1.npy"), x[11000:])


def test_a_small_step_of_a_jittery_clock_makes_no_gap(wirefft):
    def clock(number, ps):
        return jitter(number, ps) + (number >= 150) * 37 * PACKET_PS

    x, packets = stream(300, clock=clock)
    assert_signal(analyse(wirefft, [CONTEXT, *packets]), x)


def test_a_large_clock_step_starts_a_segment(wirefft):
    step = 5003 * PACKET_PS
    x, packets = stream(300, clock=lambda number, ps: ps - (number >= 150) * step)
    assert_signal(analyse(wirefft, [CONTEXT, *packets]), x[:15000])
    rows = wirefft.rows("out.1.npy")
    assert_signal(rows, x[15000:])
    assert rows["time_ns"][0] == (wire.sample_ps(15000, RATE) - step) // 1000


def test_drift_starts_a_segment_and_loses_nothing(wirefft):
    x, packets = stream(300, clock=lambda number, ps: ps + number * PACKET_PS // 100)
    analyse(wirefft, [CONTEXT, *packets], settings={"input.max_clock_error": "199.5 us"})
    assert_signal(wirefft.rows(), x[:20000])
    assert_signal(wirefft.rows("out.1.npy"), x[20000:])


@pytest.mark.parametrize("at", [5, 103])
def test_a_retune_in_mid_row(wirefft, at):
    x, packets = stream(300)
    retune = wire.vita_context(NAME, RATE, 2e9)
    # The last packet of the old tuning but one is overtaken by the retune.
    before = [*packets[: at - 2], packets[at - 1], retune, packets[at], packets[at - 2]]
    old = analyse(wirefft, [CONTEXT, *before, *packets[at + 1 :], retune])
    new = wirefft.rows("out.1.npy")
    assert_signal(old, x[: at * 100])
    assert_signal(new, x[at * 100 :])
    assert set(old["first_frequency_hz"][:, 0]) == {1e9 - 500e3}
    assert set(new["first_frequency_hz"][:, 0]) == {2e9 - 500e3}
    assert new["time_ns"][0] == wire.sample_ps(at * 100, RATE) // 1000


def test_a_retune_takes_effect_at_its_timestamp(wirefft):
    x, packets = stream(200)
    retune = wire.vita_context(NAME, RATE, 2e9, time_ps=wire.sample_ps(10500, RATE))
    assert_signal(analyse(wirefft, [CONTEXT, *packets[:100], retune, *packets[100:]]), x[:10500])
    assert_signal(wirefft.rows("out.1.npy"), x[10500:])


def test_a_fast_scan(wirefft):
    x, packets = stream(200)
    scan = []
    for hop in range(20):
        scan += [wire.vita_context(NAME, RATE, hop * 1e6), *packets[10 * hop : 10 * hop + 10]]
    analyse(wirefft, scan)
    assert len(wirefft.files()) == 20
    for hop, name in enumerate(wirefft.files()):
        assert_signal(wirefft.rows(name), x[1000 * hop : 1000 * hop + 1000])
        assert wirefft.sidecar(name)["first_frequency_hz"] == [hop * 1e6 - 500e3]


def test_a_change_of_rate_and_format(wirefft):
    x, packets = stream(100)
    codes = wire.random_codes("ri8", 40_000, 1)
    later = wire.vita_data("ri8", codes, 400, 4e6, first=100)
    assert_signal(analyse(wirefft, [CONTEXT, *packets, wire.vita_context("ri8", 4e6), *later]), x)
    assert_signal(wirefft.rows("out.1.npy"), wire.values("ri8", codes))
    assert wirefft.sidecar("out.1.npy")["sample_rate_hz"] == 4e6


def test_calibration_follows_the_reference_level(wirefft):
    x, packets = stream(200)
    levels = [wire.vita_context(NAME, RATE, reference=db) for db in (-20, 10)]
    packets = [levels[0], *packets[:100], levels[1], *packets[100:]]
    assert_signal(analyse(wirefft, packets), x)
    assert_signal(
        analyse(wirefft, packets, settings={"fft.calibration_db": "context"}), x[:10000] / 10
    )
    assert_signal(wirefft.rows("out.1.npy"), x[10000:] * 10**0.5)


def test_two_streams_align_by_timestamp_and_retune_together(wirefft):
    (x, first), (y, second) = stream(200, stream=1), stream(200, 1, stream=2)

    def tune(hz):
        return [wire.vita_context(NAME, RATE, hz * stream, stream=stream) for stream in (1, 2)]

    both = wire.in_turn(first, second)
    rows = analyse(wirefft, [*tune(1e9), *first[:20], *both[40:200], *tune(2e9), *both[200:]])
    assert_signal(rows, x[:10000])
    assert_signal(rows, y[:10000], range(20), signal=1)
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    assert_signal(wirefft.rows("out.1.npy"), y[10000:], signal=1)
    assert wirefft.sidecar("out.1.npy")["first_frequency_hz"] == [2e9 - 500e3, 4e9 - 500e3]


def test_packets_that_vary_in_size(wirefft):
    edges = np.cumsum([0, *np.random.default_rng(0).choice([40, 100, 130], 300)])
    codes = wire.random_codes(NAME, edges[-1])
    packets = [
        wire.vita_packet(1, n, wire.pack(NAME, codes[a:b]), time_ps=wire.sample_ps(int(a), RATE))
        for n, (a, b) in enumerate(itertools.pairwise(edges))
    ]
    packets[100], packets[102] = packets[102], packets[100]
    rows = analyse(wirefft, [CONTEXT, *packets[:200], *packets[216:]])
    missing = (np.arange(edges[-1]) >= edges[200]) & (np.arange(edges[-1]) < edges[216])
    oracle.assert_rows(rows, wire.values(NAME, codes), 64, 10, missing=missing)


def test_invalid_short_and_foreign_packets(wirefft):
    x, packets = stream(200, trailer=0)
    packets[90] = packets[90][:-4] + bytes.fromhex("40000000")
    packets[120] = packets[120][:-40]
    packets[30:30] = [wire.vita_packet(3, 0, bytes(400)), b"\xf0 not VITA at all", CONTEXT[:-4]]
    assert_signal(analyse(wirefft, [CONTEXT, *packets]), x, {90, 120})
    assert wirefft.dropped() == {"invalid": 1, "malformed": 2, "foreign": 2}


@pytest.mark.parametrize(
    ("stamp", "start_ns"),
    [
        (lambda n: (2, 2, 1434035218, n * PACKET_PS), 1750000000 * 10**9),
        (lambda n: (1, 1, wire.T0, 250_000 + n * 100), wire.T0 * 10**9 + 250_000_000),
        (lambda n: (0, 3, 0, 10**15 + n * 100), wire.ARRIVAL_NS + 1000),
    ],
)
def test_gps_and_sample_count_clocks(wirefft, stamp, start_ns):
    codes = wire.random_codes(NAME, 20_000)
    bodies = wire.payloads(NAME, codes, PER_PACKET)
    packets = [wire.vita_packet(0, n, body, stamp=stamp(n)) for n, body in enumerate(bodies)]
    rows = analyse(wirefft, [CONTEXT, *packets[:100], *packets[116:]])
    assert_signal(rows, wire.values(NAME, codes), range(100, 116))
    assert rows["time_ns"][0] == start_ns


def test_context_far_behind_the_data_still_gives_the_frequency(wirefft):
    x, packets = stream(5000)
    rows = analyse(
        wirefft, [*packets, CONTEXT], settings={"input.format": NAME, "input.sample_rate": RATE}
    )
    assert_signal(rows, x)
    assert rows["first_frequency_hz"][0, 0] == 1e9 - 500e3


@pytest.mark.parametrize(
    ("oui", "if_hz", "centre"),
    [(0xABCDEF, 250e3, 1e9 - 250e3), (0xABCDEF, 70e6, 1e9), (wire.DIFI_OUI, 250e3, 1e9)],
)
def test_if_reference_counts_only_within_the_band_and_outside_difi(wirefft, oui, if_hz, centre):
    context = wire.vita_context(NAME, RATE, 1e9, if_hz=if_hz, oui=oui)
    rows = analyse(wirefft, [context, *stream(10, oui=oui)[1]])
    assert rows["first_frequency_hz"][0, 0] == centre - 500e3


def test_set_keys_beat_the_packets_and_say_so_once(wirefft):
    codes = wire.random_codes("ci16_le", 400_000)
    packets = wire.vita_data("ci16_le", codes, PER_PACKET, RATE)
    settings = {"input.format": "ci16_le", "input.sample_rate": "2M", "input.frequency": "3G"}
    rows = analyse(wirefft, [CONTEXT, *packets[:100], CONTEXT, *packets[116:]], settings=settings)
    assert_signal(rows, wire.values("ci16_le", codes), range(100, 116))
    assert rows["first_frequency_hz"][0, 0] == 3e9 - 1e6
    assert [wirefft.log.count(f"{key} is") for key in settings] == [1, 1, 1]


@pytest.mark.parametrize(
    ("contexts", "words"),
    [
        ([], "input.sample_rate (--rate) and input.format"),
        ([wire.vita_context(NAME)], "set input.sample_rate"),
        ([wire.vita_context(0xC00003CF, RATE)], "polar samples"),
        ([wire.vita_context(0xA08003CF, RATE)], "runs of I"),
    ],
)
def test_samples_that_nothing_describes_are_refused(wirefft, contexts, words):
    assert words in wirefft.run(wirefft.capture([*contexts, *stream(100)[1]]), status=1)


def test_streams_of_different_rates_are_refused_until_one_is_chosen(wirefft):
    (x, first), (_, second) = stream(100), stream(100, stream=1)
    packets = [CONTEXT, wire.vita_context(NAME, 2e6, stream=1), *wire.in_turn(first, second)]
    assert "input.signals" in wirefft.run(wirefft.capture(packets), status=1)
    assert_signal(analyse(wirefft, packets, settings={"input.signals": 0}), x)


@pytest.mark.parametrize(
    ("bits", "field", "by_words"),
    [
        (12, 12, True),
        (10, 10, True),
        (14, 16, True),
        (12, 14, False),
        (24, 24, True),
        (8, 16, False),
    ],
)
@pytest.mark.parametrize("context_at", [0, 60])
def test_loosely_packed_payloads(wirefft, bits, field, by_words, context_at):
    """The bits between the items are all set."""
    codes = wire.random_codes(f"ci{bits}_be", 24_000)
    fields = codes.reshape(-1) % 2**bits << field - bits | 2 ** (field - bits) - 1
    if by_words:
        count = 32 // field
        fields = fields.reshape(-1, count) @ (1 << 32 - field * np.arange(1, count + 1))
        fields |= 2 ** (32 % field) - 1
    bodies = [
        wire.pack(f"ru{32 if by_words else field}_be", part) for part in np.split(fields, 100)
    ]
    packets = [
        wire.vita_packet(1, n, body, time_ps=wire.sample_ps(240 * n, RATE))
        for n, body in enumerate(bodies)
    ]
    word = (not by_words) << 31 | 1 << 29 | field - 1 << 6 | bits - 1
    packets.insert(context_at, wire.vita_context(word, RATE))
    data = wire.pcap(map(wire.ethernet, packets))
    wirefft.run("-", "-o", "out.npy", "--fft", 256, "--average", 10, stdin=data)
    oracle.assert_rows(wirefft.rows(), wire.values(f"ci{bits}_be", codes), 256, 10)


def test_the_inversion_flag_is_followed_unless_the_key_is_set(wirefft):
    codes = wire.random_codes(NAME, 60_000)
    x, enable, flag = wire.values(NAME, codes), 1 << 26, 1 << 14
    packets = [CONTEXT]
    for part, trailer in enumerate([enable | flag, enable, flag]):
        packets += wire.vita_data(
            NAME, codes[20_000 * part :][:20_000], 200, RATE, first=100 * part, trailer=trailer
        )
    wirefft.analyse(packets, "--fft", 256, "--average", 10)
    oracle.assert_rows(wirefft.rows(), x[:20_000].conj(), 256, 10)
    oracle.assert_rows(wirefft.rows("out.1.npy"), x[20_000:], 256, 10)
    rows = wirefft.analyse(
        packets, "--fft", 256, "--average", 10, settings={"input.inverted": False}
    )
    oracle.assert_rows(rows, x, 256, 10)
    assert "input.inverted is false and overrides" in wirefft.log


@pytest.mark.parametrize("name", ["in.vrt", "unnamed", "-"])
def test_files_of_bare_packets(wirefft, name):
    x, packets = stream(100)
    data = b"".join([*packets[:40], CONTEXT, *packets[40:]])
    wirefft.write(name.strip("-") or "unused", data)
    wirefft.run(name, "-o", "out.npy", "--fft", 256, "--average", 10, stdin=data)
    oracle.assert_rows(wirefft.rows(), x, 256, 10)


def test_link_frames_around_packets(wirefft):
    x, packets = stream(100)
    framed = [
        b"VRLP" + (len(packet) // 4 + 3).to_bytes(4) + packet + b"VEND"
        for packet in [CONTEXT, *packets]
    ]
    oracle.assert_rows(wirefft.analyse(framed, "--fft", 256, "--average", 10), x, 256, 10)


def test_little_endian_words_need_the_format(wirefft):
    codes = wire.random_codes("cf32_le", 20_000)
    packets = [wire.vita_context("cf32_be", RATE), *wire.vita_data("cf32_be", codes, 200, RATE)]
    swapped = [np.frombuffer(packet, "u4").byteswap().tobytes() for packet in packets]
    assert "input.format" in wirefft.run(wirefft.capture(swapped), status=1)
    rows = wirefft.analyse(swapped, "--fft", 256, "--average", 10, "--format", "cf32_le")
    oracle.assert_rows(rows, wire.values("cf32_le", codes), 256, 10)


def test_meters_are_never_samples(wirefft):
    x, packets = stream(100)
    meters = [
        packet[:4] + bytes.fromhex("00000700 00001c2d 534c8002") + packet[16:] for packet in packets
    ]
    rows = wirefft.analyse(
        wire.in_turn(packets, meters),
        "--fft",
        256,
        "--average",
        10,
        "--format",
        NAME,
        "--rate",
        RATE,
    )
    oracle.assert_rows(rows, x, 256, 10)
    assert (wirefft.sidecar()["signals"], wirefft.dropped()) == ([0], {"foreign": 100})
