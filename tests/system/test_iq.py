"""The product `iq`, and the outputs that hold bare samples."""

import json
import socket
import struct
import subprocess
import threading
import time

import numpy as np
import pytest
import scipy.signal

import harness
import oracle
import wire

pytestmark = pytest.mark.engine

RATE = 10**6
CODES = [wire.random_codes("ci16_be", 100_000, seed) for seed in range(2)]
X = np.array([wire.values("ci16_be", own) for own in CODES])
LOST = [(0, 10), (1, 10), (1, 50), (1, 51)]
PACKETS = wire.counter_signals("ci16_be", CODES, 500, lost=LOST)
GAPS = [[[5000, 500]], [[5000, 500], [25_000, 1000]]]
SILENCED = np.where([oracle.lost_mask(200, 500, own) for own in ([10], [10, 50, 51])], 0, X)
SETTINGS = wire.counter_settings(
    "ci16_be", RATE, input_frequency="1G", input_start_time="2026-03-01T12:00:00Z"
)


def run(wirefft, output, *flags, status=0, **keys):
    settings = SETTINGS | {f"outputs.{key}": value for key, value in keys.items()}
    return wirefft.run(
        wirefft.capture(PACKETS), "-o", output, *flags, settings=settings, status=status
    )


def decode(data, name, signals=1):
    """Returns [signal, sample], in units of full scale."""
    is_complex, kind, bits, big = wire.parse_format(name)
    codes = np.frombuffer(data, f"{'>' if big else '<'}{kind}{bits // 8}")
    return wire.values(name, codes.reshape(-1, 1 + is_complex)).reshape(-1, signals).T


def read(wirefft, path, name, signals=1):
    return decode((wirefft.folder / path).read_bytes(), name, signals)


def quantise(x, bits, gain_db=0):
    """Returns the values, and how many were clipped."""
    half = 2 ** (bits - 1)
    parts = np.rint(np.stack([x.real, x.imag]) * half * 10 ** (gain_db / 20))
    kept = np.clip(parts, -half, half - 1)
    return (kept[0] + 1j * kept[1]) / half, int((kept != parts).sum())


@pytest.mark.parametrize(
    ("suffix", "name", "bits"),
    [("cf32", "cf32_le", 24), ("cs16", "ci16_le", 16), ("cs8", "ci8", 8), ("cu8", "cu8", 8)],
)
def test_bare_files_keep_time_through_gaps(wirefft, suffix, name, bits):
    assert f"out.{suffix}, 100000 samples" in run(wirefft, f"out.{suffix}")
    expected, clipped = quantise(SILENCED, bits)
    np.testing.assert_array_equal(read(wirefft, f"out.{suffix}", name, 2), expected)
    about = wirefft.sidecar(f"out.{suffix}")
    assert (about["format"], about["gaps"], about["clipped_values"]) == (name, GAPS, clipped)
    assert (about["closed"], about["rows"], about["products"]) == (True, 100_000, ["iq"])
    assert about["start_time"] == "2026-03-01T12:00:00Z"


@pytest.mark.parametrize("name", ["ci8", "cu8", "ci16_le", "cf32_le"])
def test_a_copy_in_the_same_format_has_the_same_bytes(wirefft, name):
    data = wire.pack(name, wire.random_codes(name, 300_001))
    flags = ["--format", name, "--rate", "1M", "-s", f"outputs.format={name}"]
    wirefft.run(wirefft.write("in.raw", data), "-o", "out.sigmf-data", *flags)
    assert (wirefft.folder / "out.sigmf-data").read_bytes() == data


@pytest.mark.parametrize("key", ["valid_bits=14", "swap_iq=true", "iq_run=4", "interleave=2"])
def test_samples_are_the_same_in_the_format_that_they_came_in(wirefft, key):
    source = wirefft.write("in.cs16", wire.pack("ci16_le", CODES[0]))
    wirefft.run(source, "--rate", "1M", "-o", "out.cs16", "-o", "out.cf32", "-s", f"input.{key}")
    np.testing.assert_array_equal(
        read(wirefft, "out.cs16", "ci16_le"), read(wirefft, "out.cf32", "cf32_le")
    )


def test_integers_are_rounded_after_the_gain_and_clip(wirefft):
    run(wirefft, "out{signal}.cs8", gain_db=20 * np.log10(2), rotate="30 ms")
    for signal in range(2):
        names = wirefft.files(f"out{signal}*.cs8")
        assert len(names) == 4
        for index, name in enumerate(names):
            expected, clipped = quantise(2 * SILENCED[signal, 30_000 * index :][:30_000], 8)
            np.testing.assert_array_equal(read(wirefft, name, "ci8")[0], expected)
            about = wirefft.sidecar(name)
            assert (about["clipped_values"], about["scale"]) == (clipped, pytest.approx(1 / 256))
            assert about["gaps"] == [[] if index else GAPS[signal]]
            assert np.datetime64(about["start_time"][:-1]) == np.datetime64(
                f"2026-03-01T12:00:00.0{3 * index}"
            )


def test_real_samples_stay_real(wirefft):
    codes = wire.random_codes("ri4_le", 10_000)
    flags = [
        wirefft.write("in.raw", wire.pack("ri4_le", codes)),
        "--format",
        "ri4_le",
        "--rate",
        "1M",
    ]
    wirefft.run(*flags, "-o", "out.sigmf-data")
    np.testing.assert_array_equal(
        read(wirefft, "out.sigmf-data", "rf32_le")[0], wire.values("ri4_le", codes)
    )
    assert meta_of(wirefft)["global"]["core:datatype"] == "rf32_le"
    assert "the input is real; tune it" in wirefft.run(*flags, "-o", "out.cs16", status=2)


def meta_of(wirefft, name="out"):
    return json.loads((wirefft.folder / f"{name}.sigmf-meta").read_text())


@pytest.mark.filterwarnings("error")
@pytest.mark.peers
@pytest.mark.parametrize("name", ["cf32_le", "ci16_le", "ci16_be"])
def test_the_sigmf_package_validates_and_reads_a_recording(wirefft, name):
    sigmf = pytest.importorskip("sigmf")
    run(wirefft, "out.sigmf-data", format=name)
    recording = sigmf.fromfile(str(wirefft.folder / "out.sigmf-meta"))
    recording.validate()
    np.testing.assert_array_equal(recording.read_samples().reshape(-1, 2).T, SILENCED)
    assert [
        (gap["core:sample_start"], gap["core:sample_count"], gap["wirefft:channels"])
        for gap in recording.get_annotations()
    ] == [(5000, 500, [0, 1]), (25_000, 1000, [1])]
    assert recording.get_captures()[0]["core:frequency"] == 1e9


def test_a_tuned_recording_reads_back_at_its_frequency_and_time(wirefft):
    run(wirefft, "ch{signal}.sigmf-data", "--tune", "1.0001G,999.8M", "--decimate", 8)
    wirefft.run("ch1.sigmf-meta", "-o", "out.npy", "--fft", 100, "--average", 1)
    rows = wirefft.rows()
    assert rows["first_frequency_hz"][0] == 999.8e6 - RATE / 16
    assert rows["time_ns"][1].astype("datetime64[ns]") == np.datetime64("2026-03-01T12:00:00.0008")
    power = oracle.rows(oracle.tuned(X[0], -0.2, 8)[100:500], 100, 1)[0]
    np.testing.assert_allclose(rows["power"][1:5, 0], power, atol=2e-4 * power.max())
    assert meta_of(wirefft, "ch3")["global"]["wirefft:signals"] == [3]


def test_keep_deletes_all_the_files_of_a_recording(wirefft):
    run(wirefft, "out.sigmf-data", rotate="160 kB", keep="400 kB")
    assert {path.name for path in wirefft.folder.glob("out*")} == {
        f"out.{number}.sigmf-{end}" for number in (8, 9) for end in ("data", "meta", "data.json")
    }
    np.testing.assert_array_equal(read(wirefft, "out.9.sigmf-data", "cf32_le", 2), X[:, 90_000:])
    assert meta_of(wirefft, "out.9")["captures"][0]["core:global_index"] == 90_000


def test_no_recording_is_overwritten_unasked_and_never_the_input(wirefft):
    wirefft.write("out.sigmf-meta", "{}")
    assert "out.sigmf-meta exists" in run(wirefft, "out.sigmf-data", status=2)
    run(wirefft, "out.sigmf-data", "--force")
    for name in ("out.sigmf-meta", "out.sigmf-data"):
        assert "also the input" in wirefft.run(name, "-o", "out.sigmf-data", "--force", status=2)
    np.testing.assert_array_equal(read(wirefft, "out.sigmf-data", "cf32_le", 2), SILENCED)


def test_a_file_with_very_many_gaps_ends_early(wirefft):
    x = np.ones(10**6, np.complex64)
    x[::10] = np.nan
    source = wirefft.write("in.cf32", x.tobytes())
    wirefft.run(source, "--rate", "1M", "-o", "out.cf32", settings={"compute.block_size": "64KiB"})
    names = wirefft.files("out*.cf32")
    assert 2 <= len(names) <= 4
    assert sum(len(wirefft.sidecar(name)["gaps"][0]) for name in names) == 10**5
    joined = np.concatenate([read(wirefft, name, "cf32_le")[0] for name in names])
    np.testing.assert_array_equal(joined, np.nan_to_num(x))


@pytest.mark.parametrize(("products", "name"), [("iq", "cf32_le"), ("power,iq", "ci16_le")])
def test_rows_hold_whole_frames_of_samples(wirefft, products, name):
    run(wirefft, "out.npy", "--products", products, "--fft", 768, format=name)
    rows = wirefft.rows()
    frames = SILENCED[:, : 130 * 768].reshape(2, 130, 768).swapaxes(0, 1)
    samples = rows["iq"] if name == "cf32_le" else rows["iq"] @ [1, 1j] * wirefft.sidecar()["scale"]
    np.testing.assert_array_equal(samples, frames)
    np.testing.assert_array_equal(rows["frames"], (frames != 0).all(axis=2))
    np.testing.assert_array_equal(rows["sample"], 768 * np.arange(130))
    if "power" in products:
        oracle.assert_rows(rows, X[0], 768, 1, missing=SILENCED[0] == 0)


def test_triggered_records_give_a_row_of_samples_each(wirefft):
    run(wirefft, "out.npy", "--products", "iq", "-s", "input.record_samples=1000")
    np.testing.assert_array_equal(
        wirefft.rows()["iq"], SILENCED.reshape(2, 100, 1000).swapaxes(0, 1)
    )
    flags = ["-s", "input.record_samples=1000"]
    assert "for records, write iq to .npy" in run(wirefft, "out.cs8", *flags, status=2)


def test_the_pipe_gives_bare_samples(wirefft):
    flags = [wirefft.capture(PACKETS), "-o", "-", "--products", "iq"]
    command = wirefft.command("run", flags, SETTINGS | {"outputs.format": "cu16_be"})
    data = subprocess.check_output(command, cwd=wirefft.folder, env=wirefft.env)
    np.testing.assert_array_equal(decode(data, "cu16_be", 2), SILENCED)


@pytest.mark.peers
def test_rtl_433_decodes_what_is_tuned_out_of_a_wide_band(wirefft, corpus):
    if not (decoder := harness.find_tool("rtl_433")):
        pytest.skip("no rtl_433")
    original = corpus / "rawiq/g001_433.92M_250k.cu8"
    narrow = decode(original.read_bytes(), "cu8")[0]
    wide = scipy.signal.resample_poly(narrow, 32, 1) * wire.tone(32 * len(narrow), 0.24, 0.2)
    wide += wire.noise(len(wide), 1e-3) + wire.tone(len(wide), 0.27, 0.4)
    source = wirefft.write(
        "wide_432M_8000k.cs16", wire.pack("ci16_le", wire.codes_of("ci16_le", wide))
    )
    flags = [source, "-o", "-", "--products", "iq", "--tune", "433.92M", "--decimate", 32]
    command = wirefft.command("run", flags, {"outputs.format": "cu8", "outputs.gain_db": 12})
    tuned = subprocess.check_output(command, cwd=wirefft.folder, env=wirefft.env)

    def messages(data):
        command = [decoder, "-c", "0", "-s", "250k", "-r", "cu8:-", "-F", "json", "-M", "time:off"]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    assert b'"model"' in messages(tuned)
    assert messages(tuned) == messages(original.read_bytes())


@pytest.mark.parametrize(
    ("output", "flags", "words"),
    [
        ("out.cs8", ["--products", "power"], "holds only the samples"),
        ("out.npy", ["--products", "iq", "--average", 4], "cannot be averaged"),
        ("out.npy", ["--products", "iq,complex"], "give each an output"),
        ("out.fil", ["--products", "iq"], "holds only power"),
        ("out.csv", ["--products", "iq"], "products"),
        ("out.fil", ["--tune", "1G,1.0001G", "--decimate", 4], "must share a frequency"),
        ("out.cs8", ["-s", "outputs.format=ci4_le"], "8 or 16 bits"),
        ("out.cs8", ["-s", "outputs.band=1G,2G"], "set tune"),
        ("out.cs8", ["--slice", "0/2"], "--slice cannot write bare samples"),
        ("udp://:4991", [], "is not udp://HOST:PORT"),
        ("udp://127.0.0.1", [], "is not udp://HOST:PORT"),
        ("udp://127.0.0.1:9", ["-s", "outputs.format=cf32_le"], "DIFI carries"),
    ],
)
def test_what_an_output_cannot_hold_is_refused(wirefft, output, flags, words):
    assert words in run(wirefft, output, *flags, status=2)


@pytest.fixture
def received(port):
    """The packets that come to the port, each with the time at which it was read."""
    packets = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        listener.bind(("127.0.0.1", port))

        def listen():
            while packet := listener.recv(65536):
                packets.append((time.monotonic(), packet))

        def finish():
            listener.sendto(b"", ("127.0.0.1", port))
            thread.join()
            return packets

        thread = threading.Thread(target=listen)
        thread.start()
        yield finish
        finish()


@pytest.mark.parametrize(("name", "inverted"), [("ci16_be", False), ("ci8", True)])
def test_difi_carries_each_signal_with_its_time(wirefft, url, received, name, inverted):
    settings = SETTINGS | {"input.sample_rate": 125_000, "input.inverted": inverted}
    wirefft.run(
        wirefft.capture(PACKETS), "-o", url, "-s", f"outputs.format={name}", settings=settings
    )
    times, packets = zip(*received(), strict=True)
    assert times[-1] - times[0] > 0.4
    bits = wire.parse_format(name)[2]
    expected = quantise(X.conj() if inverted else X, bits)[0]
    for signal in range(2):
        own = [packet for packet in packets if packet[4:8] == struct.pack(">I", signal)]
        contexts = [packet for packet in own if packet[0] >> 4 == 4]
        assert own[0] == contexts[0]
        assert [packet[1] & 15 for packet in contexts] == [0, 1, 2, 3]
        assert struct.unpack_from(">q", own[0], 52)[0] == 10**9 << 20
        assert struct.unpack_from(">q", own[0], 76)[0] == 125_000 << 20
        sent = np.zeros(100_000, bool)
        for index, packet in enumerate(packet for packet in own if packet not in contexts):
            header, _, oui, _, seconds, ps = struct.unpack_from(">5IQ", packet)
            assert (header, oui, seconds) == (0x18E0016F | index % 16 << 16, 0x6A621E, 1772366400)
            samples = decode(packet[28:], name)[0]
            at = slice(ps // 8_000_000, ps // 8_000_000 + len(samples))
            np.testing.assert_array_equal(samples, expected[signal, at])
            sent[at] = True
        assert not sent[SILENCED[signal] == 0].any()
        assert (SILENCED[signal] != 0).sum() - sent.sum() < (len(GAPS[signal]) + 1) * len(samples)


def test_wirefft_takes_its_own_difi_through_gaps(wirefft, url, received):
    run(wirefft, url, "--tune", "1.0001G", "--decimate", 3, signals=1)
    packets = [packet for _, packet in received()]
    wirefft.run(wirefft.capture(packets, "back.pcap"), "-o", "out.sigmf-data")
    assert wirefft.files("*.sigmf-data") == ["out.sigmf-data"]
    assert meta_of(wirefft)["captures"][0]["core:datetime"].startswith("2026-03-01T12:00:00.000048")
    back = read(wirefft, "out.sigmf-data", "cf32_le")[0]
    expected = oracle.tuned(X[1], 0.1, 3)[16:][: len(back)]
    expected = np.clip(expected.real, -1, 1) + 1j * np.clip(expected.imag, -1, 1)
    assert (back != 0).mean() > 0.95
    oracle.assert_samples(back, np.where(back == 0, np.nan, expected), step=2**-14)


def test_signals_that_would_share_a_stream_id_are_refused(wirefft, url):
    streams = [wire.vita_data("ci16_be", CODES[0], 500, RATE, stream=id) for id in (1, 2**31 + 1)]
    flags = ["--format", "ci16_be", "--rate", RATE, "--tune", "1k,2k", "--decimate", 4]
    log = wirefft.run(wirefft.capture(wire.in_turn(*streams)), "-o", url, *flags, status=1)
    assert "signals 2 and 4294967298 would have the same stream id" in log


def test_an_absent_receiver_costs_nothing_else(wirefft, url):
    run(wirefft, url, "-o", "out.cs16")
    np.testing.assert_array_equal(read(wirefft, "out.cs16", "ci16_le", 2), SILENCED)
