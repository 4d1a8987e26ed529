"""Home-made headers and sample layouts."""

import struct
import subprocess
import time
import zlib

import numpy as np
import pytest

import harness
import oracle
import wire

NAME, PER, RATE = "ci16_le", 100, 10_000
CODES = wire.random_codes(NAME, 400 * PER)
X = wire.values(NAME, CODES)
BODIES = wire.payloads(NAME, CODES, PER)
ROWS = ["--fft", 64, "--average", 5]
COUNTER = "counter = { offset = 0; bytes = 4; };"


def board(header, **more):
    keys = {"format": NAME, "sample_rate": RATE, "header": f"{{ {header} }}", **more}
    return {f"input.{key}": value for key, value in keys.items()}


def counted(bodies, first=0):
    return [struct.pack(">I", first + n) + body for n, body in enumerate(bodies)]


def with_crc(packet):
    return packet + struct.pack("<I", zlib.crc32(packet))


def test_a_trailer_is_left_out_and_other_packets_are_foreign(wirefft):
    packets = [
        with_crc(struct.pack(">IQB", n, 0xFEDCBA9876543210, 0x35) + body)
        for n, body in enumerate(BODIES)
    ]
    status = packets[7][:12] + b"\x45" + packets[0][13:]
    packets[9:9] = [status, b"alive", b""]
    match = "{ offset = 4; bytes = 8; value = 0xFEDCBA9876543210L; }, "
    match += "{ offset = 12; bytes = 1; shift = 4; value = 3; }"
    settings = board(f"bytes = 13; trailer = 4; match = ({match}); {COUNTER}")
    oracle.assert_rows(wirefft.analyse(packets, *ROWS, settings=settings), X, 64, 5)
    assert wirefft.dropped() == {"foreign": 3}
    assert (
        wirefft.sidecar()["config"]["input"]["header"]["match"][0]["value"] == "0xFEDCBA9876543210"
    )

    settings["input.header.match.1.value"] = 5
    assert "input.header.match" in wirefft.run("in.pcap", settings=settings, status=1)


@pytest.mark.parametrize(
    ("unit", "divisor", "first_tick"),
    [("samples", 125, 2**32 - 1_000_003), ("packets", 12_345, 2**32 - 99_999), ("bytes", 3, 1)],
)
def test_ticks_of_a_faster_clock_place_samples_across_a_wrap(wirefft, unit, divisor, first_tick):
    step = divisor * {"samples": PER, "packets": 1, "bytes": 4 * PER}[unit]
    jitter = np.random.default_rng(0).integers(0, divisor // 3 + 1, 400) * (np.arange(400) > 0)
    packets = [
        struct.pack(">I", (first_tick + n * step + jitter[n]) % 2**32) + body
        for n, body in enumerate(BODIES)
    ]
    packets[30], packets[33] = packets[33], packets[30]
    del packets[78:83]
    header = f'bytes = 4; counter = {{ bytes = 4; unit = "{unit}"; divisor = {divisor}; }};'
    rows = wirefft.analyse(packets, *ROWS, settings=board(header, epoch="2020-01-01T00:00:00Z"))
    oracle.assert_rows(rows, X, 64, 5, missing=oracle.lost_mask(400, PER, range(78, 83)))
    assert rows["time_ns"][0] == 1577836800 * 10**9 + round(first_tick * PER * 10**9 / step / RATE)


def test_ticks_since_1970_give_the_time_to_the_nanosecond(wirefft):
    tick = wire.T0 * 196_000_000 + 1_234_567
    packets = [struct.pack(">Q", tick + 10 * PER * n) + body for n, body in enumerate(BODIES)]
    header = 'bytes = 8; counter = { bytes = 8; unit = "samples"; divisor = 10; };'
    settings = board(header, sample_rate="19.6M", epoch="1970-01-01T00:00:00Z")
    rows = wirefft.analyse(packets, *ROWS, settings=settings)
    assert rows["time_ns"][0] == wire.T0 * 10**9 + round(1_234_567 / 0.196)


def split_count(sample, rate):
    """The second in which a sample lies, and how far into it. Twice `rate` is a whole number."""
    second = (2 * sample + 1) // int(2 * rate)
    second -= (second * int(2 * rate) + 1) // 2 > sample
    return second, sample - (second * int(2 * rate) + 1) // 2


@pytest.mark.parametrize(
    ("rate", "unit", "per_unit", "first", "divisor"),
    [
        (RATE, "packets", PER, 0, 1),
        (RATE, "packets", PER, 1, 1),
        (9_765.5, "samples", 1, 0, 1),
        (9_765.5, "samples", 1, 0, 1024),
    ],
)
def test_a_counter_that_restarts_each_second(wirefft, rate, unit, per_unit, first, divisor):
    start = ((wire.T0 + 1) * int(2 * rate) + 1) // 2 + 37 * PER
    packets = []
    for n, body in enumerate(BODIES):
        second, sample = split_count(start + n * PER, rate)
        ticks = sample // per_unit * divisor + second % 2 * (divisor // 2)
        packets.append(struct.pack("<II", second, first + ticks) + body)
    packets[60], packets[66] = packets[66], packets[60]
    del packets[160:165]
    header = f"""bytes = 8; seconds = {{ bytes = 4; order = "little"; }}; counter = {{ offset = 4;
        bytes = 4; order = "little"; unit = "{unit}"; first = {first}; divisor = {divisor}; }};"""
    rows = wirefft.analyse(packets, *ROWS, settings=board(header, sample_rate=rate))
    oracle.assert_rows(rows, X, 64, 5, missing=oracle.lost_mask(400, PER, range(160, 165)))
    assert rows["time_ns"][0] == (4 * start * 10**9 // int(2 * rate) + 1) // 2
    assert (wirefft.files(), wirefft.sidecar()["time_source"]) == (["out.npy"], "packets")


def test_seconds_count_from_the_epoch_and_show_a_wrong_rate(wirefft):
    packets = [struct.pack(">HH", 5 + n // 100, n % 100) + body for n, body in enumerate(BODIES)]
    header = "bytes = 4; seconds = { bytes = 2; }; counter = { offset = 2; bytes = 2; };"
    rows = wirefft.analyse(packets, *ROWS, settings=board(header, epoch="2020-01-01T00:00:00Z"))
    assert (rows["time_ns"][0], wirefft.sidecar()["time_source"]) == (1577836805 * 10**9, "epoch")
    wirefft.analyse(packets, *ROWS, settings=board(header, sample_rate=RATE + 500))
    assert "holds only 10000 samples" in wirefft.log


def test_narrow_seconds_wrap_despite_a_late_packet(wirefft):
    stamps = [struct.pack(">BH", (255 + n // 100) % 256, n % 100) for n in range(len(BODIES))]
    packets = [stamp + body for stamp, body in zip(stamps, BODIES, strict=True)]
    packets[99:101] = packets[100], packets[99]
    header = "bytes = 3; seconds = { bytes = 1; }; counter = { offset = 1; bytes = 2; };"
    rows = wirefft.analyse(packets, *ROWS, settings=board(header, epoch="2020-01-01T00:00:00Z"))
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {})
    assert rows["time_ns"][0] == (1577836800 + 255) * 10**9
    assert wirefft.sidecar()["counters"]["packets"] == len(packets)


def test_seconds_since_a_board_started_give_way_to_arrival(wirefft, url, port):
    header = "bytes = 4; seconds = { bytes = 2; }; counter = { offset = 2; bytes = 2; };"
    daemon = wirefft.start(url, "-o", "out.npy", *ROWS, settings=board(header))
    harness.send([struct.pack(">HH", 77, n) + body for n, body in enumerate(BODIES[:99])], port)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 99, "the packets")
    assert "the arrival time is used" in daemon.stop()
    assert abs(wirefft.rows()["time_ns"][0] - time.time_ns()) < 100e9


@pytest.mark.engine
@pytest.mark.parametrize(
    ("word", "bits", "shift"),
    [
        ("ri16_le", 14, 0),
        ("ci16_be", 14, 2),
        ("cu16_le", 12, 1),
        ("ri32_be", 18, 5),
        ("cu8", 6, 0),
        ("co8", 5, 3),
        ("ri12_be", 10, 1),
        ("ci24_le", 20, 4),
    ],
)
def test_only_the_valid_bits_of_a_word_count(wirefft, word, bits, shift):
    inner = f"{word[:2]}{bits}"
    codes = wire.random_codes(inner, 4096)
    field = (2**bits - 1) << shift
    flags = wire.random_codes(word.replace("i", "u"), 4096, seed=1) & ~field
    wirefft.write("in.bin", wire.pack(word.replace("i", "u"), codes << shift & field | flags))
    settings = {"input.valid_bits": bits, "input.valid_shift": shift}
    flags = ["--format", word, "--rate", 1, "--fft", 512, "--average", 4]
    wirefft.run("in.bin", "-o", "out.npy", *flags, settings=settings)
    oracle.assert_rows(wirefft.rows(), wire.values(inner, codes), 512, 4)


@pytest.mark.engine
@pytest.mark.parametrize("name", ["co4_be", "ro2_le", "co8", "ro16_be"])
def test_offset_binary_has_a_code_for_zero(wirefft, name):
    codes = wire.random_codes(name, 4096)
    wirefft.write("in.bin", wire.pack(name, codes))
    wirefft.run("in.bin", "-o", "out.npy", "--format", name, "--rate", 1, "--fft", 512)
    oracle.assert_rows(wirefft.rows(), wire.values(name, codes), 512, 1)


def weave(signals, run, iq_run):
    """Components in the order of the wire: signals take turns, and then I and Q are parted."""
    turns = np.stack([codes.reshape(-1, run, 2) for codes in signals], axis=1)
    return turns.reshape(-1, iq_run, 2).transpose(0, 2, 1)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("name", "n_signals", "run", "iq_run"),
    [(NAME, 4, 64, 2), (NAME, 4, 1, 4), (NAME, 3, 64, 2), ("ci8", 1, 1, 32), ("cf32_le", 2, 1, 8)],
)
def test_runs_of_i_and_q_count_from_zero_across_packets(wirefft, name, n_signals, run, iq_run):
    codes = [wire.random_codes(name, 64 * 200, seed) for seed in range(n_signals)]
    data = wire.pack(name, weave(codes, run, iq_run))
    packets = [
        struct.pack("<I", n + 1) + at.to_bytes(6, "little") + data[at : at + 1456]
        for n, at in enumerate(range(0, len(data), 1456))
    ]
    keys = {"preset": "dca1000", "format": name, "sample_rate": RATE, "iq_run": iq_run}
    keys |= {"interleave": n_signals, "interleave_run": run}
    settings = {"fft.align": "counter", **{f"input.{key}": value for key, value in keys.items()}}
    rows = wirefft.analyse(packets[3:], "--fft", 64, "--average", 1, settings=settings)
    skipped = -(-3 * 1456 * 200 // len(data))
    for signal, own in enumerate(codes):
        oracle.assert_rows(rows, wire.values(name, own)[64 * skipped :], 64, 1, signal=signal)
    assert "warning" not in wirefft.log


@pytest.mark.engine
def test_a_q_that_is_not_finite_spoils_only_its_own_sample(wirefft):
    codes = wire.random_codes("cf32_le", 1024)
    codes[70, 1] = np.nan
    wirefft.write("in.bin", wire.pack("cf32_le", weave([codes], 1, 128)))
    flags = ["--format", "cf32_le", "--rate", 1, "--fft", 32, "-s", "input.iq_run=128"]
    wirefft.run("in.bin", "-o", "out.npy", *flags)
    x = np.nan_to_num(wire.values("cf32_le", codes))
    oracle.assert_rows(wirefft.rows(), x, 32, 1, missing=np.arange(1024) == 70)
    assert wirefft.sidecar()["counters"]["samples_missing"] == 1


@pytest.mark.engine
@pytest.mark.parametrize("name", [NAME, "ri8"])
@pytest.mark.parametrize("more", [{}, {"fft.detrend": "constant"}, {"fft.taps": 3}])
def test_each_signal_may_be_inverted(wirefft, name, more):
    codes = wire.random_codes(name, 2 * 4096) // 2 + 30
    wirefft.write("in.bin", wire.pack(name, codes))

    def analyse(inverted):
        settings = {"input.interleave": 2, "input.inverted": inverted, **more}
        flags = ["--format", name, "--rate", 8, "--frequency", 100, "--products", "complex"]
        wirefft.run("in.bin", "-o", "out.npy", "--force", "--fft", 512, *flags, settings=settings)
        return wirefft.rows()

    upright, mixed = analyse(False), analyse("[false, true]")
    mirrored = upright["complex"][:, 1, ::-1].conj()
    oracle.assert_close(mixed["complex"][:, 0], upright["complex"][:, 0])
    oracle.assert_close(mixed["complex"][:, 1], np.roll(mirrored, name == NAME, axis=1))
    assert list(mixed["first_frequency_hz"][0]) == [96 if name == NAME else 100, 96]
    assert wirefft.sidecar()["inverted"] == [False, True]


def test_a_snapshot_of_such_samples_gives_the_same_spectra(wirefft):
    settings = board(f"bytes = 4; {COUNTER}", valid_bits=12, valid_shift=3, iq_run=4, interleave=2)
    settings |= {"input.inverted": "[true, false]", "detect.threshold_db": -90}
    settings |= {"snapshot.path": "iq", "snapshot.before": 0, "snapshot.after": 1}
    rows = wirefft.analyse(counted(BODIES), *ROWS, settings=settings)
    wirefft.run("iq.sigmf-data", "-o", "again.npy", *ROWS)
    oracle.assert_close(wirefft.rows("again.npy")["power"][:31], rows["power"][:31])
    assert wirefft.sidecar("again.npy")["inverted"] == [True, False]


FIELDS = """bytes = 12; counter = { bytes = 4; }; signal = { offset = 4; bytes = 1; }; fields = (
    { name = "azimuth"; offset = 5; bytes = 2; order = "little"; },
    { name = "gain"; offset = 7; bytes = 5; shift = 4; bits = 33; } );"""


@pytest.mark.engine
@pytest.mark.parametrize("average", [1, 7, 300])
def test_rows_hold_the_fields_of_their_first_packet(wirefft, average):
    azimuth, gain = (np.arange(400) * 7 + [[0], [1]]), 2**32 + np.arange(400) // 90
    packets = [
        struct.pack(">IB", n, id)
        + struct.pack("<H", azimuth[id, n])
        + int(gain[n] << 4 | 9).to_bytes(5, "big")
        + body
        for n, body in enumerate(BODIES)
        for id in (0, 1)
        if id or n not in (4, 192)
    ]
    packets[100:110] = packets[100:110][::-1]
    settings = {**board(FIELDS), "compute.block_size": "64KiB"}
    flags = ["--fft", 64, "--average", average, "-o", "each{signal}.npy"]
    rows = wirefft.analyse(packets, *flags, settings=settings)
    first = rows["sample"] // PER
    is_lost = np.isin(first, (4, 192))[:, None] & [True, False]
    assert is_lost.any()
    assert rows["azimuth"].dtype == np.int64
    np.testing.assert_array_equal(rows["azimuth"], np.where(is_lost, -1, azimuth.T[first]))
    np.testing.assert_array_equal(rows["gain"], np.where(is_lost, -1, gain[first, None]))
    np.testing.assert_array_equal(wirefft.rows("each1.npy")["azimuth"], rows["azimuth"][:, 1:])
    oracle.assert_rows(rows, X, 64, average, signal=1)


MARKED = [b"\xa5" + struct.pack(">H", n) + body for n, body in enumerate(BODIES)]
MATCHED = "bytes = 3; counter = { offset = 1; bytes = 2; }; match = ({ bytes = 1; value = 0xA5; });"


@pytest.mark.parametrize("source", ["in.bin", "-"])
@pytest.mark.parametrize(
    ("damage", "lost", "dropped"),
    [
        ({}, [], {}),
        ({50: MARKED[50][:-77]}, [50], {"malformed": 1}),
        ({50: MARKED[50][:99] + MARKED[51][200:], 51: b""}, [50, 51], {"malformed": 1}),
        # One of these false headers lies in step with the packets that follow.
        (
            {50: MARKED[50][:99] + b"\xa5\xa5\0\0" * 250 + MARKED[50][99:]},
            [50],
            {"malformed": 1, "stray": 1},
        ),
        ({50: bytes(403 * 2) + MARKED[50]}, [], {"foreign": 2}),
        ({n: bytes(403) for n in range(50, 70)}, range(50, 70), {"foreign": 20}),
        ({0: BODIES[9][:123] + MARKED[0], 399: MARKED[399] + MARKED[0][:40]}, [], {"malformed": 2}),
    ],
)
def test_packets_back_to_back_are_found_again_after_damage(wirefft, source, damage, lost, dropped):
    data = b"".join(damage.get(n, packet) for n, packet in enumerate(MARKED))
    wirefft.write("in.bin", data)
    settings = board(MATCHED, packet_bytes=403)
    wirefft.run(source, "-o", "out.npy", *ROWS, settings=settings, stdin=data)
    oracle.assert_rows(wirefft.rows(), X, 64, 5, missing=oracle.lost_mask(400, PER, lost))
    assert wirefft.dropped() == dropped


def test_packets_back_to_back_need_their_length_and_can_be_sliced(wirefft):
    wirefft.write("in.bin", b"".join(counted(BODIES * 20)))
    settings = board(f"bytes = 4; {COUNTER}")
    assert "input.packet_bytes" in wirefft.run("in.bin", settings=settings, status=2)
    settings |= {"input.packet_bytes": 404, "input.readers": 3}
    for part in range(3):
        flags = ["-o", f"part{part}.npy", *ROWS, "--slice", f"{part}/3"]
        wirefft.run("in.bin", *flags, settings=settings)
    wirefft.call("join", *wirefft.files("part*.npy"), "-o", "out.npy")
    oracle.assert_rows(wirefft.rows(), np.tile(X, 20), 64, 5)


def test_a_wrong_packet_length_gives_no_spectrum(wirefft):
    wirefft.write("in.bin", b"".join(MARKED))
    log = wirefft.run("in.bin", settings=board(MATCHED, packet_bytes=407), status=1)
    assert "input.packet_bytes is wrong" in log


PRESETS = {
    "chdr": (
        NAME,
        lambda n: struct.pack("<HHHBBQ", 3, 416, n, 0xE0, 0, 10**12 + 125 * PER * n),
        {"input.header.counter.divisor": 125},
    ),
    "netsdr": (NAME, lambda n: struct.pack("<HH", 0x8404, (65_400 + n) % 65_535 + 1), {}),
    "rtp": ("ci16_be", lambda n: struct.pack(">BBHII", 0x80, 113, n, PER * n + 9, 7074), {}),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_reads_its_sender_and_is_a_config(wirefft, preset):
    name, header, more = PRESETS[preset]
    packets = [header(n) + body for n, body in enumerate(wire.payloads(name, CODES, PER))]
    packets[20] = bytes(16)
    missing = oracle.lost_mask(400, PER, [20])
    rows = wirefft.analyse(
        packets, *ROWS, "--rate", RATE, settings={**more, "input.preset": preset}
    )
    oracle.assert_rows(rows, X, 64, 5, missing=missing)
    assert wirefft.dropped() == {"foreign": 1}

    assert f"\n{preset} " in "\n" + wirefft.call("presets")
    config = wirefft.write("c.conf", wirefft.call("presets", preset))
    again = wirefft.analyse(packets, *ROWS, "--rate", RATE, "-c", config, settings=more)
    assert again.tobytes() == rows.tobytes()


def test_set_keys_beat_the_preset_wherever_they_stand(wirefft):
    codes = wire.random_codes("ci24_le", 240 * 100)
    bodies = wire.payloads("ci24_le", codes, 240)
    packets = [struct.pack("<HH", 0x85A4, n) + body for n, body in enumerate(bodies)]
    own = 'format = "ci24_le"; preset = "NetSDR"; sample_rate = 1;'
    for text, settings in [
        (own, {"input.header.match.0.value": "0xA4"}),
        ("header = { match = (); }; " + own, {}),
        (own.replace("NetSDR", "rtp"), {"input.preset": "netsdr", "input.header.match": "()"}),
    ]:
        config = wirefft.write("c.conf", f"input = {{ {text} }};")
        rows = wirefft.analyse(packets, *ROWS, "-c", config, settings=settings)
        oracle.assert_rows(rows, wire.values("ci24_le", codes), 64, 5)


def test_send_writes_what_run_reads(wirefft, url):
    header = """bytes = 16; trailer = 3; match = ({ bytes = 2; value = 0xDEC0; });
        seconds = { offset = 4; bytes = 4; }; fields = ({ name = "n"; offset = 2; bytes = 2; });
        counter = { offset = 8; bytes = 4; unit = "samples"; divisor = 25; };"""
    settings = board(header, sample_rate="256k", valid_bits=12, valid_shift=2, iq_run=2)
    daemon = wirefft.start(url, "-o", "out.npy", "--fft", 256, settings=settings)
    wirefft.call("send", url, "--duration", 1.2, "--payload", 1024, settings=settings)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 1200, "the packets")
    assert "dropped: none" in daemon.stop()
    rows = wirefft.rows()
    assert set(rows["power"][:, 0].argmax(axis=1)) == {128 + 32}
    np.testing.assert_array_equal(rows["n"][:, 0], rows["sample"] // 256)


@pytest.mark.parametrize(
    ("header", "more", "words"),
    [
        ("seconds = { offset = 6; bytes = 4; };", {}, "header.seconds.offset: the field ends"),
        ("match = ({ offset = 8; bytes = 1; value = 1; });", {}, "header.match.offset: the field"),
        ("match = ({ bytes = 1; value = 256; });", {}, "header.match.value: 0x100 does not fit"),
        ("match = ({ bytes = 1; });", {}, "header.match.value: must be set"),
        ("match = { bytes = 1; value = 1; };", {}, "header.match takes a list of groups"),
        ('fields = ({ name = "a"; offset = 7; bytes = 2; });', {}, "header.fields.offset"),
        ('fields = ({ name = "power"; bytes = 2; });', {}, "already have a field"),
        ('fields = ({ name = "a"; bytes = 1; }, { name = "a"; bytes = 2; });', {}, "already"),
        ("fields = ({ name = \"a'), ('b\"; bytes = 2; });", {}, "header.fields.name"),
        ("fields = (" + ", ".join(["{}"] * 17) + ");", {}, "more than 16"),
        ("time = { bytes = 4; rate = 1; };", {}, "set input.record_samples"),
        ("time = { bytes = 4; };", {"record_samples": 64}, "header.time.rate: must be set"),
        ("trailer = 92;", {"packet_bytes": 100}, "input.packet_bytes: leaves no samples"),
        ("", {"valid_bits": 17}, "input.valid_bits: 17 bits"),
        ("", {"valid_bits": 14, "valid_shift": 3}, "input.valid_bits: 14 bits from bit 3"),
        ("", {"valid_bits": 14, "format": "cf32_le"}, "input.valid_bits: is for integers"),
        ("", {"iq_run": 2, "format": "ri8"}, "input.iq_run: real samples"),
        ("", {"inverted": "[true, false]", "signals": "0,1,2"}, "input.inverted: 2 values"),
        ("", {"preset": "rpt"}, 'did you mean "rtp"'),
        ("", {"preset": "../config/difi"}, "input.preset"),
    ],
)
def test_a_key_that_cannot_be_right_is_named(wirefft, header, more, words):
    settings = board(f"bytes = 8; {COUNTER} {header}", **more)
    assert words in wirefft.run(wirefft.capture(counted(BODIES)), settings=settings, status=2)


def test_frames_with_an_ethertype_of_their_own_are_refused_by_that_name(wirefft):
    frames = [bytes(12) + b"\x88\xb5" + packet for packet in counted(BODIES)]
    wirefft.write("in.pcap", wire.pcap([*frames, wire.ethernet(b"mdns", port=5353)]))
    words = "400 frames have an EtherType of their own, 0x88B5"
    assert words in wirefft.run("in.pcap", status=1)
    assert words in wirefft.run("in.pcap", settings=board(f"bytes = 4; {COUNTER}"), status=1)
    assert words in wirefft.call("inspect", "in.pcap")
    assert words in wirefft.call("inspect", "in.pcap", "--config", status=1)


def test_a_pipe_s_last_packet_is_not_held_for_the_next(wirefft):
    settings = board(MATCHED, packet_bytes=403)
    command = wirefft.command("run", ["-", "-o", "out.npy", "--fft", PER, "--average", 1], settings)
    with subprocess.Popen(command, cwd=wirefft.folder, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"".join(MARKED))
        harness.wait_for(lambda: wirefft.files() and len(wirefft.rows()) == 400, "the last row")
