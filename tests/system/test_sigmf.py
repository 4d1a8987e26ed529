"""SigMF recordings and archives."""

import copy
import gzip
import hashlib
import io
import json
import lzma
import resource
import tarfile
import zipfile

import numpy as np
import pytest

import harness
import oracle
from recorded import CODES, DATA, FLAGS, X, assert_read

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
    "quoted numbers": meta(sample_rate="1e4", first={"frequency": "100000000"}).encode(),
    "no byte order": meta(datatype="ci16").encode(),
    "no zone": meta().replace('9Z"', '9"').encode(),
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
    "core:datatype": meta(datatype="cf24_le"),
    "same folder": meta(dataset="../in.sigmf-data"),
    "no samples": meta(metadata_only=True),
    "in order": meta([{"sample_start": 9}, {"sample_start": 8}]),
    "line 3": meta()[:30],
    "depth": "[" * 100_000,
    "UTF-16": meta().encode("utf-16"),
    "Latin-1": meta().encode("latin-1"),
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


def test_metadata_named_after_the_whole_data_file(wirefft):
    names = wirefft.write("a.sigmf-data", DATA), wirefft.write("a.sigmf-data.sigmf-meta", meta())
    for name in names:
        wirefft.run(name, *FLAGS, "--force")
        assert_plain(wirefft)


def test_an_omitted_global_index_is_the_sample_start(wirefft):
    captures = [
        {"sample_start": 5000, "frequency": 1e8},
        {"sample_start": 9000, "global_index": 9300, "frequency": 1e8},
        {"sample_start": 20_000, "frequency": 1e8},
    ]
    run_sigmf(wirefft, meta(captures))
    x = np.insert(X[:20_000], 9000, np.zeros(300))
    oracle.assert_rows(wirefft.rows(), x, 256, 10, missing=x == 0)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[20_000:], 256, 10)


@pytest.mark.engine
def test_sdrangel_has_24_bits_and_a_rate_in_each_capture(wirefft):
    text = json.loads(meta([{"sample_start": 9000}], {"datetime": None}, datatype="ci32_le"))
    text["global"]["sdrangel:version"] = "7.0.0"
    text["captures"][1] |= {"sdrangel:sample_rate": 5000, "core:frequency": 1e8}
    run_sigmf(wirefft, json.dumps(text), data=(CODES << 8).astype("<i4").tobytes())
    assert_read(wirefft, X[:9000], rate=1e4, frequency=1e8)
    assert_read(wirefft, X[9000:], rate=5000, frequency=1e8, name="out.1.npy")


@pytest.mark.engine
@pytest.mark.parametrize(("order", "dtype"), [("le", "<f2"), ("be", ">f2")])
def test_half_floats(wirefft, order, dtype):
    parts = (CODES / 32768).astype(dtype)
    parts[:5000] = np.random.default_rng(0).integers(-999, 999, (5000, 2)) * 2.0**-24
    run_sigmf(wirefft, meta(datatype=f"cf16_{order}"), data=parts.tobytes())
    oracle.assert_rows(wirefft.rows(), parts.astype(float) @ [1, 1j], 256, 10)


def test_the_checksum_is_verified(wirefft):
    text = meta(sha512=hashlib.sha512(DATA + b"end").hexdigest().upper(), trailing_bytes=3)
    run_sigmf(wirefft, text, data=DATA + b"end")
    assert_plain(wirefft)
    log = run_sigmf(wirefft, text, "--force", data=DATA + b"END", status=1)
    assert "does not match its core:sha512" in log
    run_sigmf(wirefft, text, "--force", data=DATA + b"END", settings={"input.verify": False})
    assert_plain(wirefft)
    wirefft.write("in.sigmf-data", DATA + b"end")
    wirefft.run("in.sigmf-meta", "--slice", "1/2", "--fft", 256, "--average", 1, "-o", "part.npy")


def tarred():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, data in (("a.sigmf-meta", meta().encode()), ("a.sigmf-data", DATA)):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def zipped():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("Łódź/é.sigmf-meta", meta())
        archive.writestr("Łódź/é.sigmf-data", DATA)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("ending", "make", "status"),
    [
        ("gz", lambda: gzip.compress(tarred(), 0), 2),
        ("xz", lambda: lzma.compress(tarred()), 2),
        ("zip", zipped, 1),
    ],
)
def test_an_archive_with_one_wrong_bit_fails(wirefft, ending, make, status):
    data = bytearray(make())
    wirefft.run(wirefft.write(f"a.sigmf.{ending}", data), *FLAGS)
    assert_plain(wirefft)
    data[len(data) // 2] ^= 1
    assert f"a.sigmf.{ending}" in wirefft.run(
        wirefft.write(f"a.sigmf.{ending}", data), status=status
    )


def test_a_dataset_that_is_no_samples(wirefft):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
    assert "Git LFS pointer" in run_sigmf(wirefft, meta(), data=pointer, status=2)


@pytest.mark.skipif(
    harness.HAS_SANITIZER or harness.BACKEND != "cpu", reason="caps the address space"
)
def test_metadata_too_large_for_memory(wirefft):
    text = meta().replace('"annotations": []', '"annotations": [' + '{"a": 1},' * 10**6 + "{}]")
    cap = resource.RLIMIT_AS, (200 << 20, 200 << 20)
    log = run_sigmf(wirefft, text, status=1, preexec_fn=lambda: resource.setrlimit(*cap))
    assert "out of memory" in log
