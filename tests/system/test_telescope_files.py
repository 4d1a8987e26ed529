"""PSRDADA and GUPPI RAW: the tests' own files, real ones, and what baseband reads of them."""

import numpy as np
import pytest

import channelised
import oracle
import wire
from channelised import dada, guppi_blocks, random_codes, spectra
from test_slices import assert_slices_make_the_whole

START_NS = 1767225600 * 10**9
CODES = random_codes("ci8", 2, 4, 2048)
X = channelised.values("ci8", CODES)
COUNTED_BY_BLOCK = guppi_blocks(CODES, PKTSIZE=0, PIPERBLK=16)
SAMPLES = ["-o", "out.npy", "--products", "complex"]


def analyse(wirefft, *files, flags=()):
    names = [wirefft.write(f"in.{n:04}.bin", data) for n, data in enumerate(files)]
    wirefft.log = wirefft.run(*names, "-o", "out.npy", "--average", 100, *flags)
    return wirefft.rows()


def without(x, begin, end):
    return np.where((np.arange(x.shape[2]) >= begin) & (np.arange(x.shape[2]) < end), np.nan, x)


@pytest.mark.parametrize(
    "data",
    [
        dada(CODES),
        dada(CODES, HDR_SIZE=16384, HEADER="DADA", FILE_SIZE=5),
        dada(CODES).replace(b"  # why\n", b"      \r\n"),
        dada(CODES, order=["time", "signal", "channel"], ORDER="TPF"),
        dada(CODES, order=["time", "signal", "channel", "time:256"], INSTRUMENT="MKBF"),
        dada(CODES * 256, "ci16_le"),
        dada(CODES / 128, "cf32_le"),
        b"".join(guppi_blocks(CODES)),
        b"".join(guppi_blocks(CODES, NPOL=2, DIRECTIO="'1       '", TBIN="'0.001'", CHAN_BW=7)),
        b"".join(guppi_blocks(CODES, PKTFMT="'SIMPLE  '")),
        b"".join(guppi_blocks(CODES, PKTFMT="'SIMPLE' / isn't 1SFA", OBSFREQ="1400 / it's L band")),
        b"".join(guppi_blocks(np.tile(CODES, (1, 1, 2, 1))[:, :, :2080], overlap=32)),
    ],
    ids=range(12),
)
@pytest.mark.parametrize("size", [1, 10])
def test_a_file_describes_itself(wirefft, data, size):
    rows = analyse(wirefft, data, flags=["--fft", size] if size > 1 else [])
    channelised.assert_rows(rows, spectra(X, size), 100)
    assert rows["first_frequency_hz"][0, 0] == 1400e6 - (1500 if size == 1 else 2000)
    assert (rows["time_ns"][0], rows["bin_width_hz"][0]) == (START_NS, 1000 / size)
    assert "warning" not in wirefft.log


@pytest.mark.parametrize(
    "data", [dada(CODES, BW=-0.004), b"".join(guppi_blocks(CODES, OBSBW=-0.004))], ids=range(2)
)
def test_a_negative_bandwidth_descends_and_is_inverted(wirefft, data):
    rows = analyse(wirefft, data, flags=["--fft", 8])
    channelised.assert_rows(rows, spectra(X[:, ::-1].conj(), 8), 100)
    assert rows["first_frequency_hz"][0, 0] == 1400e6 - 2000


def test_a_count_of_channels_changes_nothing_or_is_refused(wirefft):
    data = b"".join(guppi_blocks(CODES, OBSBW=-0.004))
    rows = analyse(wirefft, data, flags=["-s", "input.channels.count=4"])
    channelised.assert_rows(rows, spectra(X[:, ::-1]), 100)
    assert "has 4 channels" in wirefft.run("in.0000.bin", "-s", "input.channels.count=2", status=2)


def test_guppi_in_4_bits(wirefft):
    codes = random_codes("ci4_be", 2, 4, 1024)
    rows = analyse(wirefft, b"".join(guppi_blocks(codes, "ci4_be")), flags=["--fft", 8])
    channelised.assert_rows(rows, spectra(channelised.values("ci4_be", codes), 8), 100)


@pytest.mark.parametrize("sign", [1, -1])
def test_real_dada_samples_begin_at_the_bands_edge(wirefft, sign):
    codes = wire.codes_of("ri8", wire.tone(4096, 0.125))
    header = dada(CODES[:1, :1, :0], NDIM=1, BW=sign * 0.0005)
    (row,) = analyse(wirefft, header + wire.pack("ri8", codes), flags=["--fft", 64])
    assert channelised.frequencies(row)[row["power"].argmax()] == 1400e6 - sign * 125


def test_a_bandwidth_beyond_the_sample_rate_is_pointed_out(wirefft):
    data = dada(CODES[:1, :1], BW=0.002)
    assert analyse(wirefft, data, flags=["--fft", 10])["bin_width_hz"][0] == 100
    assert "means 1 kS/s, but a bandwidth that needs 2 kS/s" in wirefft.log


def test_a_dada_file_is_dated_by_its_offset(wirefft):
    data = dada(CODES, UTC_START="2026-01-01-00:00:01.5", PICOSECONDS=7000, OBS_OFFSET=16 * 250)
    assert analyse(wirefft, data)["time_ns"][0] == START_NS + 1_750_000_007


def dada_parts(edges):
    whole = dada(CODES)[4096:]
    return [
        dada(CODES[:, :, :0], OBS_OFFSET=begin) + whole[begin:end]
        for begin, end in zip(edges, [*edges[1:], len(whole)], strict=True)
    ]


@pytest.mark.parametrize(
    "files",
    [
        dada_parts([0, 8000, 16003, 30000]),
        dada_parts(range(0, 32768, 400)),
        [b"".join(guppi_blocks(CODES)[at : at + 3]) for at in (0, 3, 6)],
    ],
    ids=range(3),
)
def test_a_sequence_of_files_is_one_recording(wirefft, files):
    channelised.assert_rows(analyse(wirefft, *files, flags=["--fft", 6]), spectra(X, 6), 100)
    assert (wirefft.files(), wirefft.sidecar()["signals"]) == (["out.npy"], [0, 1])


@pytest.mark.parametrize(
    "files",
    [
        dada_parts([0, 8192, 16384])[::2],
        guppi_blocks(CODES)[:2] + guppi_blocks(CODES)[4:],
        [b"".join(guppi_blocks(CODES)[:2] + guppi_blocks(CODES)[4:])],
        [b"".join(COUNTED_BY_BLOCK[:2] + COUNTED_BY_BLOCK[4:])],
    ],
    ids=range(4),
)
def test_a_lost_file_or_block_is_a_gap(wirefft, files):
    channelised.assert_rows(analyse(wirefft, *files), spectra(without(X, 512, 1024)), 100)
    assert wirefft.sidecar()["counters"]["samples_missing"] == 512 * 8


def test_files_of_two_observations_are_two_segments(wirefft):
    analyse(wirefft, dada(CODES), dada(CODES, UTC_START="2026-01-01-01:00:00", FREQ=1500))
    first, second = (wirefft.rows(name) for name in wirefft.files())
    channelised.assert_rows(second, spectra(X), 100)
    assert second["time_ns"][0] - first["time_ns"][0] == 3600 * 10**9
    assert second["first_frequency_hz"][0, 0] - first["first_frequency_hz"][0, 0] == 1e8


@pytest.mark.parametrize("before", [[], [dada(CODES, UTC_START="2025-12-31-23:00:00")]], ids=len)
@pytest.mark.parametrize(
    "files",
    [
        [dada(CODES[:, :, :0]), dada(CODES, OBS_OFFSET=16_000)],
        [dada(CODES[:, :, :0], FREQ=1500), dada(CODES, FREQ=1500, OBS_OFFSET=16_000)],
    ],
    ids=range(2),
)
def test_a_file_without_samples_leaves_the_next_its_time(wirefft, before, files):
    analyse(wirefft, *before, *files)
    rows = wirefft.rows(wirefft.files()[-1])
    channelised.assert_rows(rows, spectra(X), 100)
    assert (len(wirefft.files()), rows["time_ns"][0]) == (1 + len(before), START_NS + 10**9)


@pytest.mark.parametrize(("index", "lost"), [(2, 1), (2, 4000), (6, 4096), (0, 100)])
def test_a_guppi_block_that_is_cut_short_costs_no_other(wirefft, index, lost):
    blocks = guppi_blocks(CODES)
    blocks[index] = blocks[index][:-lost]
    rows = analyse(wirefft, b"".join(blocks))
    x = without(X, 256 * index, 256 * index + 256) if index else X[:, :, 256:]
    channelised.assert_rows(rows, spectra(x), 100)
    assert rows["time_ns"][0] == START_NS + (0 if index else 256_000_000)
    assert "cut short, and is left out" in wirefft.log


def test_a_guppi_file_that_cannot_show_loss_says_so(wirefft):
    rows = analyse(wirefft, b"".join(guppi_blocks(CODES, PKTSIZE=0)))
    channelised.assert_rows(rows, spectra(X), 100)
    assert "would go unseen" in wirefft.log


@pytest.mark.parametrize(
    "damage",
    [lambda block: bytes(500) + block[500:], lambda block: block[:400] * 5000],
    ids=["zeroed", "endless"],
)
def test_a_damaged_guppi_header_costs_its_block(wirefft, damage):
    blocks = guppi_blocks(CODES)
    blocks[2] = damage(blocks[2])
    rows = analyse(wirefft, b"".join(blocks))
    channelised.assert_rows(rows, spectra(without(X, 512, 768)), 100)
    assert "that block is left out" in wirefft.log


@pytest.mark.parametrize(
    ("data", "whole"),
    [
        (b"".join(guppi_blocks(CODES))[:-100], 1792),
        (b"".join(guppi_blocks(CODES))[:-4200], 1792),
        (dada(CODES)[:-21], 2046),
    ],
    ids=range(3),
)
def test_a_cut_file_gives_what_is_whole_and_says_so(wirefft, data, whole):
    channelised.assert_rows(analyse(wirefft, data), spectra(X[:, :, :whole]), 100)
    assert "warning" in wirefft.log


@pytest.mark.parametrize("data", [dada(CODES), b"".join(guppi_blocks(CODES))], ids=range(2))
def test_a_pipe(wirefft, data):
    wirefft.run("-", "-o", "out.npy", "--average", 100, stdin=data)
    channelised.assert_rows(wirefft.rows(), spectra(X), 100)


LONG = random_codes("ci8", 2, 4, 16384)


@pytest.mark.parametrize(
    "data",
    [
        dada(LONG),
        b"".join(guppi_blocks(LONG, overlap=16)),
        b"".join(guppi_blocks(LONG)[:20] + guppi_blocks(LONG)[23:]),
    ],
    ids=range(3),
)
def test_slices_make_the_whole(wirefft, data):
    source = wirefft.write("in.bin", data)
    assert_slices_make_the_whole(wirefft, 3, source, "--average", 24, kinds=("npy", "fil"))


def test_slices_of_a_sequence_make_the_whole(wirefft):
    blocks = guppi_blocks(LONG)
    names = [wirefft.write(f"in.{n}.raw", b"".join(blocks[25 * n :][:25])) for n in range(3)]
    assert_slices_make_the_whole(wirefft, 3, *names, "--average", 24, kinds=("npy",))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (dada(CODES, HDR_SIZE=10**11), "HDR_SIZE"),
        (dada(CODES)[:2000], "cut short"),
        (dada(CODES, NDIM=4), "voltages"),
        (dada(CODES, NPOL=4, NDIM=1), "voltages"),
        (dada(CODES, NBIT=2), "input.format"),
        (dada(CODES, NBIT=""), "lacks NBIT"),
        (dada(CODES, NCHAN="four"), "NCHAN"),
        (dada(CODES, NCHAN=10**9), "NCHAN"),
        (dada(CODES, UTC_START="yesterday"), "UTC_START"),
        (dada(CODES, TSAMP=""), "input.sample_rate"),
        (guppi_blocks(CODES, BLOCSIZE=4099)[0], "BLOCSIZE"),
        (guppi_blocks(CODES, BLOCSIZE=10**15)[0], "BLOCSIZE"),
        (guppi_blocks(CODES, OVERLAP=256)[0], "OVERLAP"),
        (guppi_blocks(CODES, NANTS=2)[0], "NANTS"),
        (guppi_blocks(CODES)[0][:400], "END"),
        (guppi_blocks(CODES)[0][:400] * 10000, "4096"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_cannot_be_used_is_refused_by_name(wirefft, data, words):
    assert words in wirefft.run(wirefft.write("in.bin", data), "-o", "out.npy", status=2)
    assert not wirefft.files()


@pytest.mark.peers
def test_a_real_dada_file_as_baseband_reads_it(wirefft, corpus):
    baseband = pytest.importorskip("baseband.dada")
    path = corpus / "astronomy/sample.dada"
    with baseband.open(path, "rs") as stream:
        x, start = stream.read().T / 128, stream.start_time
    wirefft.run(path, "-o", "out.npy", "--fft", 64, "--average", 50)
    rows = wirefft.rows()
    for index in range(2):
        oracle.assert_rows(rows, x[index].astype(complex), 64, 50, signal=index)
    assert rows["time_ns"][0] == round(start.unix) * 10**9
    assert (rows["first_frequency_hz"][0, 0], rows["bin_width_hz"][0]) == (312e6, 250e3)


@pytest.mark.peers
def test_a_real_guppi_file_as_baseband_reads_it(wirefft, corpus):
    baseband = pytest.importorskip("baseband.guppi")
    path = corpus / "astronomy/sample_puppi.raw"
    with baseband.open(path, "rb") as stream:
        frames = [stream.read_frame() for _ in range(4)]
        x = np.concatenate([frame.data[:960] for frame in frames]) / 128
    wirefft.run(path, *SAMPLES)
    rows = wirefft.rows()
    np.testing.assert_array_equal(rows["complex"], x)
    assert rows["time_ns"][0] == round(frames[0].header.time.unix) * 10**9
    assert (rows["first_frequency_hz"][0, 0], rows["bin_width_hz"][0]) == (356.6875e6 - 375, 250)


def test_a_real_guppi_header_dates_its_block(wirefft, corpus):
    header = (corpus / "astronomy/sample_blc.raw").read_bytes()
    assert "sample" in wirefft.run(wirefft.write("none.raw", header), *SAMPLES, status=1)
    with (wirefft.folder / "in.raw").open("wb") as stream:
        stream.write(header)
        stream.truncate(len(header) + 2**27)
    wirefft.run("in.raw", "-o", "out.npy", "--average", 2**19)
    about = wirefft.sidecar()
    assert about["start_time"] == "2024-11-17T02:05:19.784399189Z"
    assert (about["channels"], about["bin_width_hz"]) == (64, 2929687.5)
