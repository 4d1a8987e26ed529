"""VDIF, from the tests' own writer and against the baseband package."""

import calendar
import struct

import numpy as np
import pytest

import harness
import oracle
import wire

RATE = 64_000
START_NS = (calendar.timegm((2025, 1, 1, 0, 0, 0)) + 1000) * 10**9
FLAGS = ["-o", "out.npy", "--fft", 128, "--average", 50]


def thread(bits=2, channels=1, parts=1, count=80_000, seed=0, **keywords):
    codes = np.random.default_rng(seed).integers(0, 2**bits, (count, channels, parts))
    return wire.vdif_values(bits, codes), wire.vdif_data(bits, codes, 640, RATE, **keywords)


def run_file(wirefft, frames, *flags, **keywords):
    return wirefft.run(wirefft.write("in.vdif", b"".join(frames)), *FLAGS, *flags, **keywords)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize(("channels", "parts"), [(1, 1), (4, 2)])
@pytest.mark.engine
def test_threads_and_channels_are_signals(wirefft, bits, channels, parts):
    threads = [thread(bits, channels, parts, seed=id, thread=id) for id in (5, 2)]
    run_file(wirefft, wire.in_turn(*(frames for _, frames in threads)))
    rows, sidecar = wirefft.rows(), wirefft.sidecar()
    assert sidecar["signals"] == [id * channels + turn for id in (2, 5) for turn in range(channels)]
    assert (sidecar["sample_rate_hz"], sidecar["time_source"]) == (RATE, "packets")
    assert rows["time_ns"][0] == START_NS
    for signal, x in enumerate([*threads[1][0].T, *threads[0][0].T]):
        oracle.assert_rows(rows, x, 128, 50, signal=signal)


def test_literal_bytes(wirefft):
    header = struct.pack("<4I", 1 << 30, 0, 3, 1 << 26)
    flags = ["--rate", 32, "--fft", 32, "--products", "complex", "-s", "fft.window=rect"]
    wirefft.run(wirefft.write("in.vdif", header + b"\xe4" * 8), *flags, "-o", "out.npy")
    samples = np.fft.irfft(wirefft.rows()["complex"][0, 0])
    np.testing.assert_allclose(4 * samples[:4], [-3.316505, -1, 1, 3.316505], atol=1e-5)
    assert wirefft.rows()["time_ns"][0] == 946684800 * 10**9


def test_signals_pick_channels_of_threads(wirefft):
    (_, first), (x, second) = thread(channels=4), thread(channels=4, seed=1, thread=1)
    run_file(wirefft, wire.in_turn(first, second), settings={"input.signals": "[7,5]"})
    oracle.assert_rows(wirefft.rows(), x[:, 3], 128, 50, signal=0)
    oracle.assert_rows(wirefft.rows(), x[:, 1], 128, 50, signal=1)


@pytest.mark.parametrize("edv", [0, None])
def test_headers_without_a_rate_need_one(wirefft, edv):
    x, frames = thread(edv=edv)
    assert "input.sample_rate" in run_file(wirefft, frames, status=2)
    run_file(wirefft, frames, "--rate", RATE)
    oracle.assert_rows(wirefft.rows(), x[:, 0], 128, 50)
    (flow,) = wirefft.inspect("in.vdif")["flows"]
    assert flow["guesses"] == {"input.sample_rate": str(RATE)}


def test_a_rate_that_is_too_low_is_not_silent(wirefft):
    log = run_file(wirefft, thread(edv=0)[1], "--rate", RATE // 2)
    assert "frame number does not fit the rate" in log


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("way", ["capture", "socket", "pipe", "unnamed"])
def test_every_way_in(wirefft, port, url, way, prefix):
    x, frames = thread()
    frames = [struct.pack("<Q", 2**60 + n) * prefix + frame for n, frame in enumerate(frames)]
    if way == "socket":
        daemon = wirefft.start(url, *FLAGS)
        harness.send(frames, port)
        daemon.stop()
    elif way == "capture":
        wirefft.run(wirefft.capture(frames), *FLAGS)
    else:
        data = b"".join(frame[8 * prefix :] for frame in frames)
        wirefft.run("-" if way == "pipe" else wirefft.write("scan1", data), *FLAGS, stdin=data)
    oracle.assert_rows(wirefft.rows(), x[:, 0], 128, 50)


def test_an_invalid_frame_is_a_gap_and_its_time_is_ignored(wirefft):
    x, frames = thread()
    for at in (0, 40, 41):
        frames[at] = struct.pack("<II", 1 << 31 | 99, 3) + frames[at][8:]
    run_file(wirefft, frames)
    missing = oracle.lost_mask(len(frames), 640, [40, 41])
    oracle.assert_rows(wirefft.rows(), x[640:, 0], 128, 50, missing=missing[640:])
    assert wirefft.rows()["time_ns"][0] == START_NS + 10**7
    assert (wirefft.files(), wirefft.dropped()) == (["out.npy"], {"invalid": 3})


@pytest.mark.parametrize(("counts", "less"), [(True, 5), (False, 0)])
def test_leap_seconds(wirefft, counts, less):
    frames = thread(epoch=0, second=600_000_000)[1]
    run_file(wirefft, frames, settings={"input.leap_seconds": counts})
    assert wirefft.rows()["time_ns"][0] == (946684800 + 600_000_000 - less) * 10**9


def test_a_new_epoch_in_mid_run_makes_no_break(wirefft):
    codes = np.random.default_rng(0).integers(0, 4, (2 * RATE, 1, 1))
    frames = wire.vdif_data(2, codes[:RATE], 640, RATE, epoch=33, second=184 * 86400)
    frames += wire.vdif_data(2, codes[RATE:], 640, RATE, epoch=34, second=0)
    run_file(wirefft, frames)
    oracle.assert_rows(wirefft.rows(), wire.vdif_values(2, codes)[:, 0], 128, 50)


def test_threads_whose_clocks_are_days_apart_are_refused(wirefft):
    frames = wire.in_turn(thread()[1], thread(thread=1, second=300_000)[1])
    assert "input.signals" in run_file(wirefft, frames, status=1)


def test_damage_costs_only_the_frames_it_touches(wirefft):
    x, frames = thread()
    frames[30] = frames[30][:100]
    frames[60] = bytes.fromhex("44332211") * (len(frames[60]) // 4)
    log = run_file(wirefft, [*frames[:-1], frames[-1][:50]])
    assert "is damaged at byte" in log
    assert "is truncated" in log
    missing = oracle.lost_mask(len(frames) - 1, 640, [30, 60])
    oracle.assert_rows(wirefft.rows(), x[:-640, 0], 128, 50, missing=missing)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ((0, 0, 0xFFFFFF, 0), 2, "the most is 65536"),
        ((0, 0, 0, 0), 2, "wirefft inspect"),
        ((0, 0, 13 << 24 | 260, 0), 1, "the most is 4096"),
        ((0, 0, 260, 2 << 26), 1, "no power of two"),
    ],
)
def test_limits(wirefft, words, status, message):
    frames = [struct.pack("<4I", *words) + bytes(2064)]
    assert message in run_file(wirefft, frames, "--rate", "1M", status=status)


CORPUS = [
    ("sample", 32e6, 4),
    ("sample_bps1", 8e6, 2),
    ("sample_mwa", 1.28e6, 128 / 35.5),
]


@pytest.mark.parametrize(("name", "rate", "scale"), CORPUS)
@pytest.mark.peers
def test_real_files_agree_with_baseband(wirefft, corpus, name, rate, scale):
    vdif = pytest.importorskip("baseband.vdif")
    units = pytest.importorskip("astropy.units")
    path = corpus / "vdif" / f"{name}.vdif"
    with vdif.open(str(path), "rs", sample_rate=rate * units.Hz, squeeze=False) as stream:
        theirs, start = stream.read(), stream.start_time
    # baseband reads the MWA's two's complement as offset binary, as wirefft does if told to.
    flags = {"sample": [], "sample_mwa": ["--rate", rate, "--format", "cv8"]}
    wirefft.run(path, *FLAGS, *flags.get(name, ["--rate", rate]))
    rows, sidecar = wirefft.rows(), wirefft.sidecar()
    assert sidecar["sample_rate_hz"] == rate
    assert rows["time_ns"][0] == start.datetime64.astype("datetime64[ns]").astype(int)
    signals = theirs.reshape(len(theirs), -1).T.astype(np.result_type(theirs, float))
    assert len(sidecar["signals"]) == len(signals)
    for signal, x in enumerate(signals):
        oracle.assert_rows(rows, x / scale, 128, 50, signal=signal)


@pytest.mark.parametrize(
    ("bits", "scale", "offset"), [(1, 2, 0), (2, 4, 0), (4, 8 / 2.95, 1 / 16), (8, 128 / 35.5, 0)]
)
@pytest.mark.parametrize("edv", [False, 1])
@pytest.mark.peers
def test_files_that_baseband_writes(wirefft, bits, scale, offset, edv):
    vdif = pytest.importorskip("baseband.vdif")
    units = pytest.importorskip("astropy.units")
    start = pytest.importorskip("astropy.time").Time("2016-12-31T23:59:59.5")
    path = str(wirefft.folder / "in.vdif")
    shape = {"nthread": 2, "nchan": 2, "samples_per_frame": 640, "complex_data": False}
    with vdif.open(
        path, "ws", sample_rate=RATE * units.Hz, bps=bits, edv=edv, time=start, **shape
    ) as stream:
        stream.write(np.random.default_rng(0).standard_normal((2 * RATE, 2, 2)))
    with vdif.open(path, "rs", sample_rate=RATE * units.Hz) as stream:
        theirs = stream.read().reshape(-1, 4).astype(float)
    wirefft.run(path, *FLAGS, *([] if edv else ["--rate", RATE]))
    assert wirefft.sidecar()["start_time"] == "2016-12-31T23:59:59.500000000Z"
    for signal in range(4):
        oracle.assert_rows(
            wirefft.rows(), theirs[:, signal] / scale + offset, 128, 50, signal=signal
        )


def test_the_twos_complement_file_is_read_by_format(wirefft, corpus):
    path = corpus / "vdif/sample_mwa.vdif"
    wirefft.run(path, *FLAGS, "--rate", "1.28M", "--format", "ci8")
    codes = np.fromfile(path, np.int8).reshape(10, -1)[:, 32:].reshape(-1, 2, 2)
    assert codes[:2, 0].tolist() == [[-55, -4], [26, 3]]
    oracle.assert_rows(wirefft.rows(), wire.values("ci8", codes[:, 1]), 128, 50, signal=1)


def test_the_channelised_file_is_too_short(wirefft, corpus):
    path = corpus / "vdif/sample_arochime.vdif"
    assert "input.sample_rate" in wirefft.run(path, status=2)
    assert "no whole frame" in wirefft.run(path, "--rate", 390625, "--fft", 8, status=1)
    for counts, time in ((True, "08:45:31.788759040Z"), (False, "08:45:35.788759040Z")):
        report = wirefft.inspect(path, "--rate", 390625, settings={"input.leap_seconds": counts})
        assert report["flows"][0]["start_time"] == f"2016-04-22T{time}"
        assert len(report["flows"][0]["signals"]) == 2048
