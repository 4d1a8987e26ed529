"""WAV files as radio recorders write them."""

import io
import struct

import numpy as np
import pytest
import scipy.io.wavfile

import oracle
import wire
from recorded import CODES, DATA, FLAGS, NOON_S, X, assert_read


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


def chunk(name, body, size=None):
    return (
        name + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)
    )


def riff(*chunks, rate=48_000):
    layout = chunk(b"fmt ", struct.pack("<2H2I2H", 1, 2, rate, 4 * rate, 4, 16))
    return chunk(b"RIFF", b"WAVE" + layout + b"".join(chunks))


def run(wirefft, data, source="in.wav", *flags, **keywords):
    wirefft.write(source, data)
    return wirefft.run(source, *FLAGS, *flags, stdin=data, **keywords)


LIST = chunk(b"LIST", b"INFOINAM" + struct.pack("<I", 3) + b"abc")
LAYOUTS = {
    "several data chunks": [chunk(b"data", DATA[:400]), LIST, chunk(b"data", DATA[400:])],
    "the first block's size": [chunk(b"data", DATA, 4096)],
    "four dashes": [chunk(b"data", DATA, 0x2D2D2D2D)],
    "a stream's size": [chunk(b"data", DATA, 0x7FFFFFC4)],
    "an unknown chunk last": [chunk(b"data", DATA), chunk(b"mine", bytes(5001))],
    "a large tag last": [chunk(b"data", DATA), chunk(b"id3 ", b"x" * 2_000_000), LIST],
    "a bare tag last": [chunk(b"data", DATA), b"TAG" + b"x" * 125],
    "odd chunks first": [LIST, chunk(b"odd ", b"x")[:-1], chunk(b"data", DATA)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("source", ["in.wav", "-"])
def test_all_samples_are_found_and_nothing_else(wirefft, layout, source):
    assert "warning" not in run(wirefft, riff(*LAYOUTS[layout]), source)
    assert_read(wirefft)


@pytest.mark.parametrize("size", [0, 4096, 0x2D2D2D2D, 2**32 - 1])
def test_chunks_after_a_wrong_size_are_no_samples(wirefft, size):
    run(wirefft, riff(chunk(b"data", DATA, size), LIST, chunk(b"id3 ", bytes(99))))
    assert_read(wirefft)


@pytest.mark.parametrize("size", [0x2D2D2D2D, 0x7FFFFFC4, 2**30])
def test_a_file_that_outgrew_its_size(wirefft, size):
    total = 2**32 + 2**30
    with (wirefft.folder / "in.wav").open("wb") as file:
        file.write(riff(chunk(b"data", DATA, size)))
        file.seek(44 + total - 4 * 2560)
        file.write(DATA[: 4 * 2560] + LIST)
    wirefft.run("in.wav", "-o", "out.npy", "--fft", 256, "--average", 1, "--slice", "19999/20000")
    (wirefft.folder / "in.wav").unlink()
    assert wirefft.rows()["sample"][-1] == total // 4 - 256
    oracle.assert_close(wirefft.rows()["power"][-10:, 0], oracle.rows(X[:2560], 256, 1)[0])


def test_a_cut_file_gives_what_is_there(wirefft):
    assert "truncated" in run(wirefft, riff(chunk(b"data", DATA))[:-4000])
    assert_read(wirefft, X[:-1000])


def auxi(frequency, year=2026, hour=12):
    return chunk(b"auxi", struct.pack("<8H16xI128x", year, 3, 0, 1, hour, 0, 0, 125, frequency))


XML = f'<?xml version="1.0"?><Definition RadioCenterFreq="10368000001" UTCSeconds="{NOON_S}"/>'


@pytest.mark.parametrize(
    ("name", "about", "frequency", "start"),
    [
        ("a.wav", auxi(3_400_000_000), 3.4e9, 0.125),
        ("a.wav", auxi(0, year=0), 0, None),
        ("a_2026-03-01T12_00_00_500.wav", auxi(7_000_000, hour=14), 7e6, 0.5),
        ("SDRuno_20260301_120000Z_7000kHz.wav", auxi(7_000_123), 7_000_123, 0.125),
        ("HDSDR_20260301_120000Z_5760000kHz_RF.wav", auxi(5_760_000_000 % 2**32), 5.76e9, 0.125),
        ("a.wav", chunk(b"auxi", XML.encode("utf-16-le")), 10_368_000_001, 0),
        ("a.wav", chunk(b"auxi", XML.encode()), 10_368_000_001, 0),
        ("a.wav", chunk(b"rcvr", struct.pack("<3I22x", 999_000, 1, NOON_S + 7)), 999e3, 7),
    ],
    ids=lambda value: value[:4].decode() if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("size", [None, 0])
def test_chunks_that_give_frequency_and_time(wirefft, name, about, frequency, start, size):
    run(wirefft, riff(about, chunk(b"data", DATA, size)), name)
    assert_read(wirefft, frequency=frequency, start=start)


def kiwi(lost=(), jump_from=99):
    """Blocks of 500 samples at 10 kS/s, from 0.3 s after NOON, which is 43218 s into a GPS week."""
    chunks = []
    for n in sorted(set(range(60)) - set(lost)):
        ns = 43_218_300_000_000 + n * 50_000_000 + (n >= jump_from) * 100 * 10**9
        stamp = struct.pack("<2B2I", 0, 0, *divmod(ns if n > 1 else 7 * n * 10**9, 10**9))
        chunks += [chunk(b"kiwi", stamp), chunk(b"data", DATA[2000 * n : 2000 * (n + 1)])]
    return riff(*chunks, rate=10_000)


KIWI = "20260301T120000Z_77500_home_iq.wav"


def test_kiwisdr_stamps_give_the_start(wirefft):
    run(wirefft, kiwi(), KIWI)
    assert_read(wirefft, rate=10_000, frequency=77_500, start=0.3)


def test_kiwisdr_stamps_show_loss_and_breaks(wirefft):
    run(wirefft, kiwi(lost=[10, 11], jump_from=40), KIWI)
    missing = oracle.lost_mask(40, 500, [10, 11])
    oracle.assert_rows(wirefft.rows(), X[:20_000], 256, 10, missing=missing)
    assert_read(wirefft, X[20_000:], rate=10_000, frequency=77_500, start=102.3, name="out.1.npy")


def test_a_real_kiwisdr_file(wirefft, corpus):
    path = corpus / "recordings/20200813T065220Z_77500_JO51xl_iq.wav"
    wirefft.run(path, *FLAGS)
    blocks = np.fromfile(path, "<i2", offset=36).reshape(693, -1)[:, 13:]
    oracle.assert_rows(wirefft.rows(), wire.values("ci16_le", blocks.reshape(-1, 2)), 256, 10)
    assert wirefft.sidecar()["start_time"].startswith("2020-08-13T06:52:20.")


@pytest.mark.parametrize("name", ["a_2.4Msps.wav", "a_250k.wav", "a_8ksps.wav"])
def test_a_name_and_a_header_that_give_two_rates(wirefft, name):
    assert "set input.sample_rate" in run(wirefft, wav(CODES.astype("i2")), name, status=2)
    wirefft.run(name, *FLAGS, "--rate", "48k")
    assert_read(wirefft)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (riff(), "no data chunk"),
        (riff(chunk(b"JUNK", bytes(2 << 20)), chunk(b"data", DATA)), "in its first MiB"),
        (riff(chunk(b"data", DATA)).replace(b"\1\0\2\0", b"\7\0\2\0", 1), "compressed"),
    ],
    ids=["empty", "long", "mu-law"],
)
def test_what_cannot_be_read(wirefft, data, words):
    assert words in run(wirefft, data, status=2)
