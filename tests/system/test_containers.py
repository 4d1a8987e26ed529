"""Files with a header of their own: read by it, or refused by name. Bare samples have none."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
import scipy.io

import oracle
import wire
from recorded import CODES, DATA, FLAGS, NOON_S, X, assert_read

BARE = ["--format", "ci16_le", "--rate", "48k"]


def sdriq(data, bits=16, start=NOON_S * 1000 + 500):
    header = struct.pack("<IQQI4x", 48_000, 5_760_000_000, start, bits)
    return header + zlib.crc32(header).to_bytes(4, "little") + data


@pytest.mark.engine
@pytest.mark.parametrize(
    ("source", "data", "start", "flags"),
    [
        ("a.sdriq", sdriq(DATA), 0.5, []),
        ("-", sdriq(DATA, start=NOON_S + 3), 3, BARE),
        ("a.sdriq", sdriq((CODES << 8).astype("<i4").tobytes(), 24), 0.5, []),
    ],
    ids=["16 bits", "piped, in seconds", "24 bits"],
)
def test_sdriq(wirefft, source, data, start, flags):
    wirefft.run(wirefft.write(source, data), *FLAGS, *flags, stdin=data)
    assert_read(wirefft, frequency=5.76e9, start=start)


def blue(data, code=b"CI", order="<", *, kind=1000, units=1, detached=0, frame_s=0.0):
    header = bytearray(512)
    name = b"EEEI" if order == "<" else b"IEEE"
    blocks = 2 + len(data) // 512
    keyword = struct.pack(f"{order}ihbcd8s", 24, 16, 7, b"D", 2.2e9, b"RF_FREQ")
    fields = b"BLUE", name, name, detached, blocks, len(keyword), 512, len(data), kind, code
    struct.pack_into(f"{order}4s4s4si8x2i2di2s2xd", header, 0, *fields, NOON_S + 631_152_000)
    axes = 2, 1 / 48_000, units, 480, 0, frame_s
    struct.pack_into(f"{order}i92s2d2i2d", header, 160, 13, b"TC_PREC=0.25\0", *axes)
    return (header + data).ljust(512 * blocks, b"x") + keyword


@pytest.mark.parametrize(
    ("data", "x"),
    [
        (blue(DATA), X),
        (blue(X.astype(">c8").tobytes(), b"CF", ">"), X),
        (blue(X.real.astype("<f8").tobytes(), b"SD"), X.real),
        (blue(DATA, kind=2000, frame_s=0.01), X),
    ],
    ids=["CI", "big-endian CF", "SD", "frames"],
)
def test_midas_blue(wirefft, data, x):
    wirefft.run(wirefft.write("a.tmp", data), *FLAGS)
    assert_read(wirefft, x, frequency=2.2e9, start=2.25)


def test_real_files(wirefft, corpus):
    path, flags = corpus / "recordings/offset_tone.sdriq", ["-o", "out.npy", "--fft", 16, "--force"]
    wirefft.run(path, *flags, "--average", 1)
    x = np.fromfile(path, "<i4", offset=32).astype(float).view(complex) / 2**23
    oracle.assert_rows(wirefft.rows(), x, 16, 1)
    wirefft.run(corpus / "recordings/pulse_cx.tmp", *flags)
    assert wirefft.sidecar()["counters"]["samples"] == 200
    for name, words in {
        "recordings/rf@1567105700.000.h5": "HDF5",
        "astronomy/sample.m5b": "Mark 5B",
    }.items():
        assert words in wirefft.run("-", *BARE, stdin=(corpus / name).read_bytes(), status=2)


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_zip(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("a", DATA)


def write_tar(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a"))


REFUSED = {
    "gzip": gzip.compress(DATA),
    "bzip2": bz2.compress(DATA),
    "xz data": lzma.compress(DATA[:999]),
    "zip archive": written(write_zip),
    "tar archive": written(write_tar),
    "NumPy": written(lambda stream: np.save(stream, X)),
    "MATLAB": written(lambda stream: scipy.io.savemat(stream, {"x": X})),
    "waveform": b"{TYPE: SMU-WV, 0}{WAVEFORM-9:#" + DATA,
    "GNU Radio": b"\x09\x07\x02\x00\x04strt" + DATA,
    "ZIQ": b"ZIQ_\0\x10" + DATA,
    "XML": b'\xef\xbb\xbf<?xml version="1.0"?><SDR/>' + DATA,
    "HTML": b"\r\n<!doctype HTML><title>Not found</title>",
    "text": "".join(f"{z.real},{z.imag}\n" for z in X[:999]).encode(),
    "fails its checksum": b"\1" + sdriq(DATA)[1:],
    "not 16 or 24": sdriq(DATA, 8),
    "only types 1000 and 2000": blue(DATA, kind=3000),
    "detached": blue(DATA, detached=1),
    "axis is not time": blue(DATA, units=3),
    "do not follow each other": blue(DATA, kind=2000, frame_s=1),
    "not scalars or pairs": blue(DATA, b"SP"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_no_samples_is_refused_by_name(wirefft, words):
    name = wirefft.write("a.sdriq" if "checksum" in words else "a_433M.cs16", REFUSED[words])
    assert words in wirefft.run(name, *BARE, status=2)


def test_raw_reads_anything_and_send_only_bare_samples(wirefft, url):
    wirefft.run(wirefft.write("a", b"ZIQ_" + DATA[4:]), *BARE, "--protocol", "raw", *FLAGS)
    assert wirefft.sidecar()["counters"]["samples"] == len(X)
    assert "ZIQ" in wirefft.call("send", url, "a", *BARE, status=2)
    assert "only bare" in wirefft.call(
        "send", url, wirefft.write("b", sdriq(DATA)), *BARE, status=2
    )
    assert "gzip" in wirefft.run(wirefft.write("a.vdif", REFUSED["gzip"]), status=2)


@pytest.mark.parametrize("threads", [1, 40])
def test_piped_packets_are_found_although_format_and_rate_are_set(wirefft, threads):
    codes = wire.random_codes("cu8", 6400)[:, None]
    frames = wire.in_turn(
        *(wire.vdif_data(8, codes, 640, 64_000, thread=n) for n in range(threads))
    )
    wirefft.run("-", "--format", "cv8", "--rate", "64k", *FLAGS, stdin=b"".join(frames))
    oracle.assert_rows(wirefft.rows(), wire.vdif_values(8, codes)[:, 0], 256, 10)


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


@pytest.mark.parametrize("dtype", ["<i4", ">i4", "<i2", ">i2"])
def test_quiet_samples_are_not_taken_for_packets(wirefft, dtype):
    name = f"ri{8 * int(dtype[2])}_{'le' if dtype[0] == '<' else 'be'}"
    for seed in range(12):
        codes = np.random.default_rng(seed).normal(seed % 3, 1 + seed % 4, 300_000).round()
        data = (codes.astype(int) << 8 * (seed % 2)).astype(dtype).tobytes()
        assert f"samples  {len(codes)} " in wirefft.run(
            "-", "--format", name, "--rate", 1, stdin=data
        )
