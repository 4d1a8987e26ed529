"""Row files, filterbanks, their names and their sidecars."""

import os
import re
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import harness
import oracle
import wire
from oracle import read_fil

CODES = wire.random_codes("ci16_be", 64_000)
X = wire.values("ci16_be", CODES)
DATA = wire.vita_data("ci16_be", CODES, 640, 1e6)
PACKETS = [wire.vita_context("ci16_be", 1e6, 1420e6), *DATA]
FLAGS = ["--fft", 64, "--average", 10]


def test_npy_fields_and_sidecar(wirefft):
    wirefft.analyse(PACKETS, *FLAGS)
    rows = np.load(wirefft.folder / "out.npy", mmap_mode="r")
    assert {
        name: (rows.dtype[name].base.str, rows.dtype[name].shape) for name in rows.dtype.names
    } == {
        "time_ns": ("<i8", ()),
        "sample": ("<i8", ()),
        "bin_width_hz": ("<f8", ()),
        "segment": ("<u4", ()),
        "first_frequency_hz": ("<f8", (1,)),
        "frames": ("<u4", (1,)),
        "power": ("<f4", (1, 64)),
    }
    sidecar = wirefft.sidecar()
    expected = {
        "format_version": 1,
        "first_frequency_hz": [1419.5e6],
        "bin_width_hz": 15625,
        "bins": 64,
        "noise_bandwidth_hz": pytest.approx(1.5 * 15625),
        "unit": "FS^2",
        "sample_rate_hz": 1e6,
        "signals": [0],
        "time_source": "packets",
        "backend": harness.BACKEND,
        "rows": 100,
        "closed": True,
    }
    assert {key: sidecar[key] for key in expected} == expected
    assert sidecar["config"]["fft"]["size"] == 64
    assert sidecar["config"]["outputs"] == [
        {"path": "out.npy", "products": ["power"], "average": 10}
    ]


def test_fil_describes_the_same_spectra(wirefft):
    wirefft.run(wirefft.capture(PACKETS), "-o", "out.fil", *FLAGS)
    header, data = read_fil(wirefft.folder / "out.fil")
    oracle.assert_close(data[:, ::-1], oracle.rows(X, 64, 10)[0])
    assert (header["nifs"], header["nbits"], header["tsamp"]) == (1, 32, 640e-6)
    assert header["foff"] == -0.015625
    assert header["fch1"] == pytest.approx(1420.5 - 0.015625, abs=1e-12)
    assert header["tstart"] == pytest.approx(40587 + wire.T0 / 86400, abs=1e-11)


@pytest.mark.parametrize(("inverted", "top_mhz"), [(False, 1484.375), (True, 1000)])
def test_fil_of_real_input_leaves_out_the_nyquist_bin(wirefft, inverted, top_mhz):
    codes = wire.random_codes("ri8", 6400)
    flags = ["--format", "ri8", "--rate", "1G", "--frequency", "1G", *FLAGS]
    settings = {"input.inverted": inverted}
    wirefft.run("-", "-o", "out.fil", *flags, stdin=wire.pack("ri8", codes), settings=settings)
    header, data = read_fil(wirefft.folder / "out.fil")
    baseband = oracle.rows(wire.values("ri8", codes), 64, 10)[0][:, :-1]
    oracle.assert_close(data, baseband if inverted else baseband[:, ::-1])
    assert header["fch1"] == top_mhz


def test_fil_sums_signals_and_fills_gaps(wirefft):
    other = wire.random_codes("ci16_be", 64_000, 1)
    second = wire.vita_data("ci16_be", other, 640, 1e6, stream=1)
    lost = {2 * 10, 2 * 20, 2 * 20 + 1, 2 * 21, 2 * 21 + 1}
    packets = [p for i, p in enumerate(wire.in_turn(DATA, second)) if i not in lost]
    contexts = [wire.vita_context("ci16_be", 1e6, stream=stream) for stream in (0, 1)]
    wirefft.run(wirefft.capture(contexts + packets), "-o", "out.fil", *FLAGS)

    y_power = oracle.rows(wire.values("ci16_be", other), 64, 10)[0]
    expected = oracle.rows(X, 64, 10)[0] + y_power
    expected[10] = 2 * y_power[10]
    expected[20:22] = np.delete(expected, [20, 21], axis=0)[:64].mean(axis=0)
    oracle.assert_close(read_fil(wirefft.folder / "out.fil")[1][:, ::-1], expected)
    assert wirefft.sidecar("out.fil")["repeated_rows"] == [20, 21]


def test_fil_that_begins_with_an_empty_row(wirefft):
    packets = wirefft.capture(PACKETS[:2] + PACKETS[3:])
    wirefft.run(packets, "-o", "out.fil", "--fft", 1280, "--average", 1)
    expected = oracle.rows(X, 1280, 1)[0]
    expected[0] = expected[1:].mean(axis=0)
    oracle.assert_close(read_fil(wirefft.folder / "out.fil")[1][:, ::-1], expected)
    assert wirefft.sidecar("out.fil")["repeated_rows"] == [0]


def test_several_outputs_from_one_pass(wirefft):
    outputs = """outputs = (
        { path = "a.npy"; average = 7; }, { path = "b.npy"; products = ["complex"]; },
        { path = "%Y/%m%d-%H%M%S.npy"; integration = "6.4 ms"; }, { path = "null:"; } );"""
    log = wirefft.run(
        wirefft.capture(PACKETS), "-c", wirefft.write("c.conf", outputs), "-o", "c.npy", *FLAGS
    )
    oracle.assert_rows(wirefft.rows("a.npy"), X, 64, 7)
    oracle.assert_close(wirefft.rows("b.npy")["complex"][:, 0], oracle.spectra(X, 64))
    oracle.assert_rows(wirefft.rows("2025/0615-150640.npy"), X, 64, 100)
    oracle.assert_rows(wirefft.rows("c.npy"), X, 64, 10)
    assert "wrote    a.npy, 143 rows" in log


def test_nothing_is_overwritten(wirefft):
    source = wirefft.capture(PACKETS)
    wirefft.write("out.npy", "precious")
    assert "--force" in wirefft.run(source, "-o", "out.npy", status=2)
    wirefft.run(source, "-c", wirefft.write("c.conf", 'outputs = ({ path = "out.npy"; });'))
    assert (wirefft.folder / "out.npy").read_text() == "precious"
    wirefft.run(source, "-o", "out.npy", "--force")
    np.testing.assert_array_equal(wirefft.rows(), wirefft.rows("out.1.npy"))
    (wirefft.folder / "link.npy").symlink_to(source)
    assert "also the input" in wirefft.run(source, "-o", "link.npy", "--force", status=2)


def test_two_runs_that_race_for_names_overwrite_nothing(wirefft):
    config = wirefft.write(
        "c.conf", 'outputs = ({ path = "o.npy"; average = 1; rotate = "1ms"; });'
    )
    flags = [wirefft.write("in.cs8", bytes(500 * 128)), "--rate", "64k", "--fft", 64, "-c", config]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: wirefft.run(*flags), range(2)))
    names = wirefft.files("o*.npy")
    samples = np.concatenate([wirefft.rows(name)["sample"] for name in names])
    np.testing.assert_array_equal(np.sort(samples), np.repeat(np.arange(500) * 64, 2))
    assert [wirefft.sidecar(name)["file"] for name in names] == names


def test_force_keeps_a_file_s_mode_and_writes_through_a_link(wirefft):
    for name in ("private.npy", "target.npy"):
        wirefft.write(name, bytes(1 << 20))
    (wirefft.folder / "private.npy").chmod(0o600)
    (wirefft.folder / "link.npy").symlink_to("target.npy")
    flags = ["-o", "private.npy", "-o", "link.npy", "-o", "new.npy", "--force", *FLAGS]
    wirefft.run(wirefft.capture(PACKETS), *flags)
    assert (wirefft.folder / "private.npy").stat().st_mode & 0o777 == 0o600
    for name in ("private.npy", "target.npy"):
        assert (wirefft.folder / name).read_bytes() == (wirefft.folder / "new.npy").read_bytes()


def run_into_size_limit(wirefft, name, size):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    log = wirefft.run(wirefft.capture(PACKETS), "-o", name, *FLAGS, status=1, preexec_fn=limit)
    assert f"cannot write {name}: File too large" in log


@pytest.mark.parametrize("name", ["out.npy", "out.fil"])
def test_a_header_that_cannot_be_written_leaves_no_file(wirefft, name):
    run_into_size_limit(wirefft, name, 50)
    assert wirefft.files("*") == ["in.pcap"]


@pytest.mark.parametrize("name", ["out.npy", "out.fil"])
def test_a_write_error_fails_the_run_and_leaves_whole_rows(wirefft, name):
    run_into_size_limit(wirefft, name, 20_000)
    path = wirefft.folder / name
    power = np.load(path)["power"][:, 0] if name == "out.npy" else read_fil(path)[1][:, ::-1]
    assert 60 < len(power) == wirefft.sidecar(name)["rows"]
    oracle.assert_close(power, oracle.rows(X, 64, 10)[0][: len(power)])


def test_the_summary_names_engine_rate_loss_peaks_and_files(wirefft):
    data = wire.vita_data("ci16_be", wire.tone_codes(64_000, 0.125), 640, 1e6)
    wirefft.analyse([PACKETS[0], *data[:50], data[49], *data[51:]], *FLAGS)
    for words in (
        f"engine   {harness.BACKEND}",
        "samples  63360 in",
        "99 placed; dropped: 1 duplicate",
        "missing  640 samples (1%)",
        "peaks    1.420125 GHz at -6.02 dB",
        "wrote    out.npy, 100 rows",
    ):
        assert words in wirefft.log


@pytest.mark.parametrize(
    ("rotate", "lengths"),
    [("16 ms", [25] * 4), ("20 ms", [32, 31, 31, 6]), ("10 KiB", [32, 32, 32, 4])],
)
def test_rotation_loses_and_doubles_no_row(wirefft, rotate, lengths):
    whole = wirefft.analyse(PACKETS, *FLAGS)
    wirefft.analyse(PACKETS, *FLAGS, settings={"outputs.0.rotate": rotate})
    parts = [wirefft.rows(name) for name in wirefft.files()]
    assert [len(part) for part in parts] == lengths
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    assert sum(wirefft.sidecar(name)["counters"]["packets"] for name in wirefft.files()) == 100


def test_each_rotated_filterbank_has_its_own_start(wirefft):
    wirefft.run(
        wirefft.capture(PACKETS), "-o", "out.fil", *FLAGS, settings={"outputs.0.rotate": "32 ms"}
    )
    (first, early), (second, late) = (
        read_fil(wirefft.folder / name) for name in wirefft.files("*.fil")
    )
    oracle.assert_close(np.concatenate([early, late])[:, ::-1], oracle.rows(X, 64, 10)[0])
    assert (second["tstart"] - first["tstart"]) * 86400 == pytest.approx(0.032, abs=2e-6)


def test_keep_deletes_its_own_oldest_files_and_no_others(wirefft):
    config = (
        'outputs = ({ path = "%Y/out.npy"; average = 10; rotate = "6.4 ms"; keep = "20 KiB"; });'
    )
    arguments = [wirefft.capture(PACKETS), "--fft", 64, "-c", wirefft.write("c.conf", config)]
    wirefft.run(*arguments)
    folder = wirefft.folder / "2025"
    assert wirefft.files("2025/*.npy") == [f"out.{n}.npy" for n in range(6, 10)]

    for suffix in ("", ".json"):
        (folder / f"out.7.npy{suffix}").rename(folder / f"out.saved.npy{suffix}")
    (folder / "out.77.npy").write_bytes(bytes(100_000))
    wirefft.run(*arguments)
    ours = set(wirefft.files("2025/*.npy")) - {"out.77.npy", "out.saved.npy"}
    assert (
        len(ours) + 2 == len(wirefft.files("2025/*.npy")) == len(wirefft.files("2025/*.json")) + 1
    )
    assert sorted(wirefft.rows(f"2025/{name}")["sample"][0] for name in ours) == [
        38400,
        44800,
        51200,
        57600,
    ]


def test_keep_by_age(wirefft):
    config = 'outputs = ({ path = "out.npy"; rotate = "32 ms"; average = 10; keep = "1 h"; });'
    arguments = [wirefft.capture(PACKETS), "--fft", 64, "-c", wirefft.write("c.conf", config)]
    wirefft.run(*arguments)
    os.utime(wirefft.folder / "out.1.npy", (0, 0))
    wirefft.run(*arguments)
    assert wirefft.files() == ["out.npy", "out.2.npy", "out.3.npy"]


def listed_peaks(wirefft, x, *flags):
    wirefft.write("in.cf32", x.astype(np.complex64).tobytes())
    log = wirefft.run("in.cf32", "--rate", 4096, *flags)
    return [float(hz) for hz in re.findall(r"(-?[\d.]+) Hz at ", log)]


@pytest.mark.parametrize("window", ["hann", "blackmanharris", "rect"])
def test_the_peaks_list_a_tone_beside_the_spike_at_0_hz_and_no_noise(wirefft, window):
    x = wire.noise(4096 * 50, 1e-4) + 0.5 + wire.tone(4096 * 50, 5 / 4096, 0.02)
    assert listed_peaks(wirefft, x, "-s", f"fft.window={window}") == [0, 5]


@pytest.mark.parametrize("frames", [1, 3, 200])
@pytest.mark.parametrize("product", ["power", "max"])
def test_a_passband_of_noise_has_no_peaks(wirefft, frames, product):
    f = np.fft.fftfreq(4096 * frames)
    gain = 10 ** (0.6 * f) / np.sqrt(1 + (f / 0.42) ** 60)
    x = np.fft.ifft(np.fft.fft(wire.noise(len(f), 1e-3)) * gain)
    assert listed_peaks(wirefft, x, "-o", "null:", "--products", product) == []


def test_a_wide_signal_is_one_peak(wirefft):
    f = np.fft.fftfreq(4096 * 50, 1 / 4096)
    x = np.fft.ifft(np.fft.fft(wire.noise(len(f), 1e-6)) * np.where(abs(f - 500) < 200, 30, 1))
    (hz,) = listed_peaks(wirefft, x)
    assert 300 < hz < 700


@pytest.mark.parametrize(
    ("source", "pattern", "written"),
    [("a.1.cs8", "a.cs8", "a.2.cs8"), ("2026.cs8", "%Y.cs8", "2026.1.cs8")],
)
def test_force_passes_over_a_name_that_turns_out_to_be_the_input(wirefft, source, pattern, written):
    data = np.random.default_rng(1).bytes(4000)
    settings = {"outputs.0.rotate": "1 s", "input.start_time": "2026-03-01T12:00:00Z"}
    wirefft.write(source, data)
    wirefft.run(source, "--rate", "1k", "-o", pattern, "--force", settings=settings)
    assert (wirefft.folder / source).read_bytes() == data
    assert (wirefft.folder / written).read_bytes() in (data[:2000], data[2000:])


def test_the_summary_counts_each_signals_file(wirefft):
    wirefft.write("in.cs16", np.random.default_rng(1).bytes(4_000_000))
    flags = ["--rate", "1M", "-o", "c{signal}.cs16", "--tune", "100k,200k", "--decimate", 16]
    counts = re.findall(r"wrote +(c\d)\.cs16, (\d+) samples", wirefft.run("in.cs16", *flags))
    assert counts == [("c0", "62500"), ("c1", "62500")]


def test_a_name_that_is_no_file_has_no_suffix(wirefft):
    source = wirefft.write("in.cs8", bytes(400_000))
    log = wirefft.run(source, "--rate", "100k", "-o", "null:a.csv", "-o", "null:a", "--fft", 64)
    assert len(set(re.findall(r"wrote +null:a\S* (\d+) row", log))) == 1


@pytest.mark.parametrize("invalid", [b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80\x80", b"\xed\xa0\x80"])
def test_a_name_beyond_unicode_is_reported_without_those_bytes(wirefft, url, invalid):
    daemon = wirefft.start(url, "-o", os.fsdecode(b"a\xf0\x9f\x93\xa1" + invalid + b"b.npy"))
    assert 'a\U0001f4e1b.npy"' in daemon.get("/metrics")[1]
    assert daemon.status()["outputs"][0]["path"] == "a\U0001f4e1b.npy"
