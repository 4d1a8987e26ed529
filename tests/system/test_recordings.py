"""SigMF, WAV, and files that their names describe."""

import copy
import io
import json
import tarfile

import numpy as np
import pytest
import scipy.io.wavfile

import oracle
import wire

CODES = wire.random_codes("ci16_le", 30_000)
X = wire.values("ci16_le", CODES)
DATA = wire.pack("ci16_le", CODES)
FLAGS = ["-o", "out.npy", "--fft", 256, "--average", 10]
META = {
    "global": {
        "core:datatype": "ci16_le",
        "core:version": "1.2.0",
        "core:sample_rate": 1e4,
        "core:author": "Zoë",
    },
    "captures": [
        {
            "core:sample_start": 0,
            "core:frequency": 1e8,
            "core:datetime": "2026-03-01T12:00:00.123456789Z",
        }
    ],
    "annotations": [],
}


def meta(captures=(), first=None, **members):
    changed = copy.deepcopy(META)
    changed["global"] |= {f"core:{name}": value for name, value in members.items()}
    changed["captures"][0] |= {f"core:{name}": value for name, value in (first or {}).items()}
    changed["captures"] += [
        {f"core:{name}": value for name, value in capture.items()} for capture in captures
    ]
    return json.dumps(changed, indent=2, ensure_ascii=False)


def run_sigmf(wirefft, text, *flags, data=DATA, **keywords):
    wirefft.write("in.sigmf-data", data)
    return wirefft.run(wirefft.write("in.sigmf-meta", text), *FLAGS, *flags, **keywords)


def assert_plain(wirefft):
    oracle.assert_rows(wirefft.rows(), X, 256, 10)
    sidecar = wirefft.sidecar()
    assert sidecar["first_frequency_hz"] == [1e8 - 5e3]
    assert sidecar["start_time"] == "2026-03-01T12:00:00.123456789Z"
    assert (sidecar["time_source"], wirefft.files()) == ("metadata", ["out.npy"])


@pytest.mark.parametrize("name", ["in.sigmf-meta", "in.sigmf-data", "IN.SIGMF-DATA"])
def test_sigmf_by_either_name(wirefft, name):
    case = str.upper if name.isupper() else str.lower
    wirefft.write(case("in.sigmf-data"), DATA)
    wirefft.write(case("in.sigmf-meta"), meta())
    wirefft.run(name, *FLAGS)
    assert_plain(wirefft)


SAVED = {
    "bom": meta().encode("utf-8-sig"),
    "crlf": meta().replace("\n", "\r\n").encode(),
    "upper case": meta().upper().encode(),
    "latin-1": meta().encode("latin-1"),
}


@pytest.mark.parametrize("way", SAVED)
def test_metadata_as_people_save_it(wirefft, way):
    run_sigmf(wirefft, SAVED[way])
    assert_plain(wirefft)


@pytest.mark.parametrize(("name", "mode"), [("in.sigmf", "w"), ("in.sigmf.gz", "w:gz")])
def test_archives(wirefft, name, mode):
    def archive(members):
        with tarfile.open(wirefft.folder / name, mode) as tar:
            for member, data in members.items():
                info = tarfile.TarInfo(f"{'long' * 40}/{member}")
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))

    members = {"é.sigmf-data": DATA, "._é.sigmf-meta": b"\0", "é.sigmf-meta": meta().encode()}
    archive(members)
    wirefft.run(name, *FLAGS)
    assert_plain(wirefft)
    archive({**members, "b.sigmf-meta": meta().encode()})
    assert "several recordings" in wirefft.run(name, status=2)


@pytest.mark.peers
def test_an_archive_from_the_sigmf_package(wirefft):
    sigmf = pytest.importorskip("sigmf")
    wirefft.write("in.sigmf-data", DATA)
    recording = sigmf.SigMFFile(json.loads(meta()), wirefft.folder / "in.sigmf-data")
    recording.archive(str(wirefft.folder / "packed"))
    wirefft.run("packed.sigmf", *FLAGS)
    assert_plain(wirefft)


def test_a_dataset_with_headers_and_a_trailer(wirefft):
    wirefft.write("other.bin", b"h" * 7 + DATA[:4000] + b"h" * 5 + DATA[4000:] + b"t" * 9999)
    second = {"sample_start": 1500, "header_bytes": 5, "frequency": 1e8}
    first = {"header_bytes": 7, "sample_start": 500}
    text = meta([second], first, dataset="other.bin", trailing_bytes=9999, offset=500)
    wirefft.run(wirefft.write("in.sigmf-meta", text), *FLAGS)
    assert_plain(wirefft)


def test_channels_are_signals(wirefft):
    run_sigmf(wirefft, meta(num_channels=3))
    for signal in range(3):
        oracle.assert_rows(wirefft.rows(), X[signal::3], 256, 10, signal=signal)


def test_captures_make_gaps_and_segments(wirefft):
    captures = [
        {"sample_start": 5000, "global_index": 5800, "frequency": 1e8},
        {"sample_start": 10_000, "frequency": 2e8, "datetime": "2026-03-01T12:00:01.2Z"},
        {"sample_start": 15_000, "frequency": 2e8, "datetime": "2026-03-01T12:00:01.71Z"},
        {"sample_start": 20_000, "frequency": 2e8, "datetime": "2026-03-01T13:00:00Z"},
        {"sample_start": 25_000},
    ]
    run_sigmf(wirefft, meta(captures, {"global_index": 100}))
    first = np.concatenate([X[:5000], np.zeros(700), X[5000:10_000]])
    oracle.assert_rows(wirefft.rows(), first, 256, 10, missing=first == 0)
    later = [
        (X[10_000:20_000], 2e8, "2026-03-01T12:00:01.200000000Z"),
        (X[20_000:25_000], 2e8, "2026-03-01T13:00:00Z"),
        (X[25_000:], 0, "1970-01-01T00:00:00Z"),
    ]
    for name, (x, frequency, start) in zip(wirefft.files()[1:], later, strict=True):
        oracle.assert_rows(wirefft.rows(name), x, 256, 10)
        sidecar = wirefft.sidecar(name)
        assert (sidecar["first_frequency_hz"], sidecar["start_time"]) == ([frequency - 5e3], start)


def test_recordings_are_aligned_by_their_times(wirefft):
    def record(name, time):
        wirefft.write(f"{name}.sigmf-data", DATA)
        return wirefft.write(f"{name}.sigmf-meta", meta(first={"datetime": time}))

    early = record("a", "2026-03-01T12:00:00Z")
    assert "apart" in wirefft.run(early, record("b", "2026-03-04T12:00:00Z"), status=1)
    wirefft.run(early, record("b", "2026-03-01T12:00:00.1Z"), *FLAGS)
    x = np.concatenate([np.zeros(1000), X])
    oracle.assert_rows(wirefft.rows(), x, 256, 10, signal=1, missing=x == 0)


BAD_METADATA = {
    "input.sample_rate": meta(sample_rate=None),
    "core:sample_rate must be": meta(sample_rate="fast"),
    "core:num_channels must be": meta(num_channels=10**9),
    "core:datatype": meta(datatype="cf16_le"),
    "same folder": meta(dataset="../in.sigmf-data"),
    "no samples": meta(metadata_only=True),
    "in order": meta([{"sample_start": 9}, {"sample_start": 8}]),
    "line 3": meta()[:30],
    "depth": "[" * 100_000,
    "UTF-16": meta().encode("utf-16"),
    "over 64 MiB": lambda: " " * (65 << 20),
    '"?[2J"': meta(datatype="\x1b[2J"),
}


@pytest.mark.parametrize("words", BAD_METADATA)
def test_bad_metadata_names_the_cause(wirefft, words):
    text = BAD_METADATA[words]
    assert words in run_sigmf(wirefft, text() if callable(text) else text, status=2)


def test_data_without_its_metadata(wirefft):
    assert "in.sigmf-meta" in wirefft.run(wirefft.write("in.sigmf-data", DATA), status=2)
    wirefft.run("in.sigmf-data", "--format", "cs16", "--rate", "10k", *FLAGS)
    oracle.assert_rows(wirefft.rows(), X, 256, 10)


def wav(codes, rate=48000):
    stream = io.BytesIO()
    scipy.io.wavfile.write(stream, rate, codes)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("cu8", "u1"), ("ci16_le", "i2"), ("ci32_le", "i4"), ("cf32_le", "f4"), ("ri16_le", "i2")],
)
@pytest.mark.parametrize("source", ["in.wav", "-"])
def test_wav(wirefft, name, dtype, source):
    codes = wire.random_codes(name, 30_000)
    data = wav(codes.astype(dtype)) + b"LIST\0\x20\0\0" + b"\x7f" * 8192
    wirefft.write("in.wav", data)
    wirefft.run(source, *FLAGS, stdin=data)
    oracle.assert_rows(wirefft.rows(), wire.values(name, codes), 256, 10)
    assert wirefft.sidecar()["sample_rate_hz"] == 48000


@pytest.mark.parametrize("length", [bytes(4), b"\xff" * 4])
@pytest.mark.parametrize("source", ["in.wav", "-"])
def test_a_wav_that_was_never_closed(wirefft, length, source):
    data = wav(CODES.astype("i2"))
    data = b"RIFF" + length + data[8:40] + length + data[44:]
    wirefft.write("in.wav", data)
    wirefft.run(source, *FLAGS, stdin=data)
    oracle.assert_rows(wirefft.rows(), X, 256, 10)


def test_stereo_as_two_real_signals_and_a_tuned_name(wirefft):
    name = wirefft.write("SDRSharp_20260301_120000Z_7100000Hz_IQ.wav", wav(CODES.astype("i2")))
    wirefft.run(name, *FLAGS, "--format", "ri16_le")
    oracle.assert_rows(wirefft.rows(), X.imag, 256, 10, signal=1)
    assert wirefft.sidecar()["first_frequency_hz"] == [7.1e6] * 2


@pytest.mark.parametrize(
    ("name", "format", "rate", "frequency"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("a-868MHz-2.4Msps.CS8", "ci8", 2.4e6, 868e6),
        ("take2_1024k.cs16", "ci16_le", 1024e3, 0),
        ("x_1.42GHz_2000ksps.cf32", "cf32_le", 2e6, 1.42e9),
        ("100k.cfile", "cf32_le", 1e5, 0),
        ("gqrx_20260301_120000_145000000_1800000_fc.raw", "cf32_le", 1.8e6, 145e6),
    ],
)
def test_names(wirefft, name, format, rate, frequency):
    codes = wire.random_codes(format, 9000)
    assert "gives the rate" in wirefft.run(wirefft.write(name, wire.pack(format, codes)), *FLAGS)
    oracle.assert_rows(wirefft.rows(), wire.values(format, codes), 256, 10)
    sidecar = wirefft.sidecar()
    assert sidecar["first_frequency_hz"] == [frequency - rate / 2]
    assert sidecar["start_time"].startswith("2026-03-01T12" if "gqrx" in name else "1970")


def test_keys_beat_names_and_settle_them(wirefft):
    assert "input.sample_rate" in wirefft.run(wirefft.write("a.cs16", DATA), status=2)
    wirefft.write("a_433M_2M_1k.cs16", DATA)
    assert "two frequencies" in wirefft.run("a_433M_2M_1k.cs16", status=2)
    log = wirefft.run("a_433M_2M_1k.cs16", "--frequency", "433M", "--rate", "2M", *FLAGS)
    assert "overrides the recording, which says 1 kHz" in log
    assert wirefft.sidecar()["first_frequency_hz"] == [432e6]


@pytest.mark.parametrize("period", [1, 2, 8, 257])
def test_steady_samples_are_not_taken_for_packets(wirefft, period):
    codes = (
        np.tile(np.arange(period).repeat(2).reshape(-1, 2) * 0x100 + 0x1010, (200_000 // period, 1))
        % 32768
    )
    wirefft.run(
        wirefft.write("in", wire.pack("ci16_be", codes)), "--format", "ci16_be", "--rate", 1, *FLAGS
    )
    assert wirefft.sidecar()["counters"]["samples"] == len(codes)
