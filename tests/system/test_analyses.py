"""Outputs with their own FFT, signals and times, detrending, and samples that are not finite."""

import json

import numpy as np
import pytest
import scipy.signal

import oracle
import wire
from harness import wait_for

pytestmark = pytest.mark.engine

RATE = 1e6
START = "2026-01-01T00:00:00Z"
START_NS = 1_767_225_600 * 10**9
CODES = [wire.random_codes("ci16_be", 200_000, seed) for seed in range(3)]
X = [wire.values("ci16_be", codes) for codes in CODES]
SETTINGS = wire.counter_settings("ci16_be", RATE, input_start_time=START)


def at(seconds):
    return f"2026-01-01T00:00:{seconds:012.9f}Z"


def run(wirefft, config, *flags, lost=(), n_signals=3, first=0, settings=None, **keywords):
    packets = wire.counter_signals("ci16_be", CODES[:n_signals], 1000, lost=lost, first=first)
    arguments = [wirefft.capture(packets), "-c", wirefft.write("c.conf", config), *flags]
    return wirefft.run(*arguments, settings={**SETTINGS, **(settings or {})}, **keywords)


def outputs(*groups):
    return "outputs = (" + ", ".join(f"{{ {group} }}" for group in groups) + ");"


@pytest.mark.parametrize("block", ["64KiB", "16MiB"])
def test_each_output_is_as_if_it_were_alone(wirefft, block):
    config = "fft = { size = 256; overlap = 0.5; };" + outputs(
        'path = "top.npy"; average = 9;',
        'path = "same.npy"; average = 100; fft = { scaling = "density"; calibration_db = 10; };',
        'path = "fine.npy"; average = 2; fft = { size = 32768; };',
        'path = "fast.npy"; average = 128; fft = { size = 8; hop = 8; }; signals = [2, 0];',
        'path = "bank.npy"; average = 5; fft = { size = 100; taps = 4; }; signals = [1];',
    )
    lost = [(0, 17), (2, 60), (2, 61), (1, 150)]
    run(wirefft, config, lost=lost, settings={"compute.block_size": block})
    missing = [oracle.lost_mask(200, 1000, [n for s, n in lost if s == i]) for i in range(3)]
    for name, size, hop, taps, average, signals, gain in [
        ("top.npy", 256, 128, 1, 9, [0, 1, 2], 1),
        ("same.npy", 256, 128, 1, 100, [0, 1, 2], 10 * 256 / 1.5 / RATE),
        ("fine.npy", 32768, 16384, 1, 2, [0, 1, 2], 1),
        ("fast.npy", 8, 8, 1, 128, [2, 0], 1),
        ("bank.npy", 100, 50, 4, 5, [1], 1),
    ]:
        rows, about = wirefft.rows(name), wirefft.sidecar(name)
        wanted = oracle.product_rows(
            [X[i] for i in signals],
            size,
            average,
            taps=taps,
            hop=hop,
            missing=[missing[i] for i in signals],
        )
        oracle.assert_close(
            rows["power"].reshape(-1, size), gain * wanted["power"].reshape(-1, size)
        )
        np.testing.assert_array_equal(rows["sample"], np.arange(len(rows)) * average * hop)
        np.testing.assert_array_equal(rows["time_ns"], START_NS + 1000 * rows["sample"])
        assert (about["signals"], about["hop"], about["bin_width_hz"]) == (
            signals,
            hop,
            RATE / size,
        )


def test_outputs_with_equal_settings_share_their_ffts(wirefft):
    config = "fft = { size = 500; };" + outputs(
        'path = "null:a"; average = 3;',
        'path = "null:b"; products = ["max"]; fft = { size = 500; scaling = "density"; };',
        f'path = "null:c"; start = "{at(0.05)}"; duration = 0.05;',
        'path = "null:d"; fft = { size = 1000; };',
    )
    run(wirefft, config, settings={"compute.trace": "trace.csv"})
    lines = [line.split(",") for line in (wirefft.folder / "trace.csv").read_text().splitlines()]
    assert sum(int(line[3]) for line in lines if line[1] == "compute") == 400 + 200


def test_sixty_four_outputs(wirefft):
    groups = [
        f'path = "out{n}.npy"; average = 7; fft = {{ size = {8 + 2 * n}; }};' for n in range(65)
    ]
    assert "more than 64 outputs" in run(wirefft, outputs(*groups), status=2)
    run(wirefft, outputs(*groups[:64]) + "detect = { average = 4; };", n_signals=1)
    for n in range(64):
        oracle.assert_rows(wirefft.rows(f"out{n}.npy"), X[0], 8 + 2 * n, 7)


def test_pairs_and_calibration_follow_the_output_s_signals(wirefft):
    config = "fft = { size = 64; calibration_db = [0, 10, 20]; };" + outputs(
        'path = "out.npy"; average = 50; products = ["stokes", "power"]; signals = [2, 1];'
    )
    run(wirefft, config, settings={"input.frequency": "1G,2G,3G"})
    wanted = oracle.product_rows([X[2], X[1]], 64, 50, gains=[100, 10])
    rows = wirefft.rows()
    oracle.assert_close(
        rows["stokes"].reshape(len(rows), -1), wanted["stokes"].reshape(len(rows), -1), in_db=False
    )
    assert rows["first_frequency_hz"][0].tolist() == [3e9 - RATE / 2, 2e9 - RATE / 2]
    assert wirefft.sidecar()["calibration_db"] == [20, 10]


def test_the_detector_has_its_own_fft_and_signals_and_snapshots_have_all(wirefft):
    x = [wire.noise(200_000, 1e-4, seed) for seed in range(2)]
    for own in x:
        own[100_000:110_000] += wire.tone(10_000, 0.125, 0.3)
    packets = wire.counter_signals("ci16_be", [wire.codes_of("ci16_be", own) for own in x], 1000)
    config = """fft = { size = 65536; };
        detect = { path = "events.jsonl"; fft = { size = 100; }; signals = [1];
                   average = 10; threshold_db = -20; };
        snapshot = { path = "iq"; before = "5 ms"; after = "20 ms"; };"""
    wirefft.run(wirefft.capture(packets), "-c", wirefft.write("c.conf", config), settings=SETTINGS)
    (event,) = wirefft.events()
    assert (event["signal"], event["time_ns"]) == (1, START_NS + 10**8)
    stored = np.fromfile(wirefft.folder / "iq.sigmf-data", ">i2").reshape(-1, 2, 2)
    meta = json.loads((wirefft.folder / "iq.sigmf-meta").read_text())
    if meta["global"]["core:datatype"].endswith("le"):
        stored = stored.byteswap()
    for index, own in enumerate(x):
        np.testing.assert_array_equal(
            stored[:, index], wire.codes_of("ci16_be", own)[95_000:120_000]
        )


@pytest.mark.parametrize(
    ("keys", "first", "end"),
    [
        (f'start = "{at(0.05)}"; duration = "0.1 s";', 50_000, 150_000),
        (f'start = "{at(0.050000001)}"; duration = 0.1;', 50_250, 150_250),
        (f'start = "{at(0.0501)}";', 50_250, 200_000),
        ("duration = 0.0301;", 0, 30_250),
        ('start = "2025-12-31T23:59:59Z"; duration = 1.02;', 0, 20_000),
        ('start = "1999-01-01T00:00:00Z";', 0, 200_000),
    ],
)
def test_start_and_duration_choose_frames_of_the_grid(wirefft, keys, first, end):
    config = "fft = { size = 250; };" + outputs(
        'path = "all.npy"; average = 7;', f'path = "out.npy"; average = 7; {keys}'
    )
    run(wirefft, config, n_signals=1, settings={"compute.block_size": "64KiB"})
    rows = wirefft.rows()
    oracle.assert_rows(rows, X[0][first:end], 250, 7)
    np.testing.assert_array_equal(rows["sample"], np.arange(first, end, 1750))
    np.testing.assert_array_equal(rows["time_ns"], START_NS + 1000 * rows["sample"])
    assert wirefft.sidecar()["closed"]
    oracle.assert_rows(wirefft.rows("all.npy"), X[0], 250, 7)


def test_with_a_counter_to_align_to_the_first_row_is_at_a_multiple(wirefft):
    config = 'fft = { size = 300; align = "counter"; };' + outputs(
        f'path = "out.npy"; average = 10; start = "{at(0.01)}"; duration = 0.05;',
        'path = "free.npy"; average = 10; fft = { align = "first"; };',
    )
    run(wirefft, config, n_signals=1, first=7)
    oracle.assert_rows(wirefft.rows(), X[0][11_000:60_200], 300, 10)
    assert wirefft.rows()["time_ns"][0] == START_NS + 11_000_000
    oracle.assert_rows(wirefft.rows("free.npy"), X[0], 300, 10)


def test_a_duration_runs_on_through_a_retune(wirefft):
    data = wire.vita_data("ci16_be", CODES[0], 1000, RATE)
    contexts = [
        wire.vita_context("ci16_be", RATE, hz, time_ps=wire.sample_ps(n, RATE))
        for hz, n in ((1e9, 0), (2e9, 50_000))
    ]
    packets = [contexts[0], *data[:50], contexts[1], *data[50:]]
    wirefft.analyse(packets, "--fft", 250, "--average", 4, settings={"outputs.duration": 0.08})
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[0][50_000:80_000], 250, 4)


def test_a_duration_keeps_its_length_when_the_time_goes_back(wirefft):
    before = wire.vita_data("ci16_be", CODES[0][:50_000], 1000, RATE, first=100_000)
    packets = [*before, *wire.vita_data("ci16_be", CODES[0], 1000, RATE)]
    flags = ["--format", "ci16_be", "--rate", RATE, "--fft", 250, "--average", 4]
    wirefft.analyse(packets, *flags, settings={"outputs.duration": 0.08})
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    oracle.assert_rows(wirefft.rows(), X[0][:50_000], 250, 4)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[0][:30_000], 250, 4)


@pytest.mark.parametrize("named", [{}, {"input.signals": "0,1,2"}], ids=str)
def test_signals_that_join_together_take_nothing_from_the_others(wirefft, named):
    codes = wire.random_codes("ci16_be", 100_000)
    late = [(signal, packet) for signal in (1, 2) for packet in range(200)]
    packets = wire.counter_signals("ci16_be", [codes] * 3, 250, lost=late)
    settings = (
        wire.counter_settings("ci16_be", RATE)
        | named
        | {"outputs.signals": 0, "input.epoch": at(0)}
    )
    wirefft.analyse(packets, "--fft", 250, "--average", 1, settings=settings)
    rows = np.concatenate([wirefft.rows(name) for name in wirefft.files()])
    assert list(rows["time_ns"] - rows["time_ns"][0]) == list(range(0, 10**8, 250_000))
    assert rows["frames"].all()


def test_an_output_whose_time_never_comes_says_so(wirefft):
    late = 'path = "late.npy"; start = "2027-01-01T00:00:00Z";'
    assert "within the start and duration of late.npy" in run(wirefft, outputs(late), status=1)
    assert "no spectrum for late.npy" in run(wirefft, outputs(late, 'path = "out.npy";'))
    assert wirefft.files("*.npy") == ["out.npy"]


def test_a_file_for_each_signal(wirefft):
    config = "fft = { size = 128; };" + outputs(
        'path = "all.npy"; average = 20; products = ["power", "max"];',
        'path = "s{signal}/out{signal}.npy"; average = 20; products = ["power", "max"];'
        "rotate = 0.1;",
        'path = "beam{signal}.fil"; average = 20; signals = [2, 0];',
        'path = "iq{signal}.npy"; products = ["complex"]; format = "ci8"; gain_db = -6;',
        'path = "iq.npy"; products = ["complex"]; format = "ci8"; gain_db = -6;',
    )
    run(wirefft, config, lost=[(1, 30)], settings={"input.frequency": "1G,2G,3G"})
    whole, integers = wirefft.rows("all.npy"), wirefft.rows("iq.npy")
    for signal in range(3):
        names = [f"s{signal}/out{signal}{number}.npy" for number in ("", ".1")]
        rows = np.concatenate([wirefft.rows(name) for name in names])
        for field in ("power", "max", "frames", "first_frequency_hz"):
            np.testing.assert_array_equal(rows[field][:, 0], whole[field][:, signal])
        np.testing.assert_array_equal(rows["time_ns"], whole["time_ns"])
        assert wirefft.sidecar(names[1])["signals"] == [signal]
        np.testing.assert_array_equal(
            wirefft.rows(f"iq{signal}.npy")["complex"][:, 0], integers["complex"][:, signal]
        )
    assert (
        sum(wirefft.sidecar(f"iq{i}.npy")["clipped_values"] for i in range(3))
        == wirefft.sidecar("iq.npy")["clipped_values"]
        > 0
    )
    assert wirefft.files("beam*.fil") == ["beam0.fil", "beam2.fil"]
    header, values = oracle.read_fil(wirefft.folder / "beam2.fil")
    assert header["fch1"] == pytest.approx(3000.5 - 1 / 128)
    oracle.assert_close(values[:, ::-1], whole["power"][:, 2])


def test_files_for_each_signal_are_not_overwritten_and_share_their_keep(wirefft):
    flags = ["-o", "out{signal}.npy", "--fft", 128, "--average", 20]
    wirefft.write("out2026-notes.npy", "not of this output")
    run(wirefft, "", *flags)
    assert "out0.npy exists; --force" in run(wirefft, "", *flags, status=2)
    run(wirefft, "", *flags, "--force")
    assert wirefft.files("out?.*npy") == ["out0.npy", "out1.npy", "out2.npy"]

    run(
        wirefft,
        "fft = { size = 128; };"
        + outputs('path = "k{signal}.npy"; average = 2; rotate = "20 kB"; keep = "200 kB";'),
    )
    kept = [path.stat().st_size for path in wirefft.folder.glob("k*")]
    assert 150_000 < sum(kept) <= 210_000


@pytest.mark.parametrize(
    ("name", "size", "hop"),
    [("ci16_be", 256, 100), ("ri16_le", 4096, 4096), ("cf32_le", 10, 10), ("cu8", 65536, 30000)],
)
def test_detrend_is_scipy_s_however_large_the_offset(wirefft, name, size, hop):
    is_complex, kind, bits, _ = wire.parse_format(name)
    x = 0.9 - 0.7j + wire.noise(200_000, 1e-8 if bits > 8 else 1e-4)
    codes = wire.codes_of(name, x) if kind != "u" else wire.codes_of("ci8", x) + 128
    settings = {"fft.detrend": "constant", "fft.hop": hop}
    source = wirefft.write("in.bin", wire.pack(name, codes))
    wirefft.run(
        source,
        "--format",
        name,
        "--rate",
        "1M",
        "--fft",
        size,
        "--integration",
        "1s",
        "-o",
        "out.npy",
        settings=settings,
    )
    values = wire.values(name, codes)
    _, power = scipy.signal.welch(
        values,
        nperseg=size,
        noverlap=size - hop,
        scaling="spectrum",
        return_onesided=not is_complex,
    )
    oracle.assert_close(wirefft.rows()["power"][:, 0], oracle.ascending(values, power))


def test_detrend_takes_the_mean_of_the_samples_that_came_over_all_taps(wirefft):
    config = 'fft = { size = 1000; taps = 4; detrend = "constant"; max_missing = 0.3; };'
    x = X[0] / 8 + 0.5
    codes = wire.codes_of("ci16_be", x)
    packets = wire.counter_signals("ci16_be", [codes], 1000, lost=[(0, 20)])
    rows = wirefft.analyse(
        packets, "-c", wirefft.write("c.conf", config), "--average", 1, settings=SETTINGS
    )
    present = oracle.frames(~oracle.lost_mask(200, 1000, [20]), 4000, 1000)
    frames = oracle.frames(wire.values("ci16_be", codes), 4000, 1000)
    frames = (frames - frames.mean(axis=1, where=present, keepdims=True)) * present
    weights = oracle.prototype(1000, 4)
    spectra = np.fft.fftshift(
        np.fft.fft((frames * weights).reshape(-1, 4, 1000).sum(axis=1)), axes=1
    )
    gains = (weights**2).sum() / (weights**2 * present).sum(axis=1, keepdims=True)
    oracle.assert_close(rows["power"][:, 0], np.abs(spectra) ** 2 * gains / weights.sum() ** 2)


@pytest.mark.parametrize(
    ("name", "bits", "gain_db", "size"),
    [("ci8", 8, -3, 30), ("ci16_le", 16, 0, 1024), ("ci8", 8, 0, 32768)],
)
def test_complex_as_integers(wirefft, name, bits, gain_db, size):
    keys = f'path = "out.npy"; products = ["complex", "power"]; format = "{name}";'
    keys += f"gain_db = {gain_db};"
    log = run(wirefft, f"fft = {{ size = {size}; }};" + outputs(keys))
    rows, about = wirefft.rows(), wirefft.sidecar()
    spectra = np.stack([oracle.spectra(x, size) for x in X], axis=1)
    step = np.sqrt(0.375 * size) / 10 ** (gain_db / 20) / 2 ** (bits - 1)
    exact, limit = np.stack([spectra.real, spectra.imag], axis=-1) / step, 2 ** (bits - 1) - 1
    assert rows["complex"].dtype == f"i{bits // 8}"
    np.testing.assert_allclose(
        rows["complex"], np.clip(exact, -limit, limit), atol=0.5 + 1e-6 * limit, rtol=0
    )
    assert about["scale"] == pytest.approx(step, rel=1e-12)
    assert about["clipped_values"] == rows["clipped"].sum()
    assert about["clipped_values"] == pytest.approx(
        np.count_nonzero(np.abs(exact) > limit + 0.5), abs=3
    )
    assert about["clipped_values"] > 0
    oracle.assert_rows(rows, X[2], size, 1, signal=2)
    assert "peaks" in log


@pytest.mark.parametrize("name", ["cf32_le", "rf32_be", "cf64_le", "cf16_le"])
@pytest.mark.parametrize("max_missing", [0, 0.25])
def test_samples_that_are_not_finite_are_missing(wirefft, name, max_missing):
    """Two interleaved signals are taken of three, and a lost packet leaves stale bytes."""
    codes = [wire.codes_of(name, wire.noise(60_000, 0.01, seed)) for seed in range(3)]
    bad = [np.zeros(60_000, bool) for _ in codes]
    for signal, where, part, value in [
        (0, slice(5000, 5001), -1, np.inf),
        (0, slice(9000, 11_000), 0, np.nan),
        (1, slice(100, 200), 0, np.nan),
        (2, slice(30_000, 30_020), 0, -np.inf),
    ]:
        codes[signal][where, part] = value
        bad[signal][where] = True
    packets = wire.counter_data(name, np.stack(codes, axis=1).reshape(180_000, -1), 600)
    del packets[250]
    settings = wire.counter_settings(
        name,
        RATE,
        input_interleave=3,
        input_signals="0,2",
        fft_max_missing=max_missing,
        compute_block_size="64KiB",
    )
    rows = wirefft.analyse(packets, "--fft", 500, "--average", 8, "-o", "null:", settings=settings)
    assert wirefft.sidecar()["counters"]["samples_missing"] == 2001 + 20 + 2 * 200
    assert "2021 of the missing samples" in wirefft.log

    weights = oracle.prototype(500, 1)
    for index, signal in enumerate((0, 2)):
        lacks = bad[signal] | oracle.lost_mask(300, 200, [250])
        spectra, scale = oracle.channelise(
            wire.values(name, np.where(lacks[:, None], 0, codes[signal])), 500
        )
        absent = oracle.frames(lacks, 500)
        is_used = (absent.mean(axis=1) <= max_missing).reshape(-1, 8)
        gains = (weights**2).sum() / np.maximum(
            (weights**2 * ~absent).sum(axis=1, keepdims=True), 1e-9
        )
        power = (np.abs(spectra) ** 2 * scale * gains).reshape(len(rows), 8, -1)
        np.testing.assert_array_equal(rows["frames"][:, index], is_used.sum(axis=1))
        oracle.assert_close(rows["power"][:, index], power.mean(axis=1, where=is_used[..., None]))


def test_slices_of_several_analyses_make_the_whole(wirefft):
    x = wire.noise(600_000, 0.1).astype("<c8")
    x[[5, 300_000, 599_000]] = np.nan
    flags = [
        wirefft.write("in.cf32", x.tobytes()),
        "--rate",
        "1M",
        "-s",
        f"input.start_time={START}",
    ]
    groups = {
        "fine": "fft = { size = 16384; }; average = 3;",
        "scan": f'fft = {{ size = 100; }}; average = 7; start = "{at(0.1234)}"; duration = 0.3;',
        "ints": 'products = ["complex"]; format = "ci8"; gain_db = 6;'
        'fft = { detrend = "constant"; };',
    }
    for stem, more in [("whole", []), *((f"part{k}", ["--slice", f"{k}/4"]) for k in range(4))]:
        config = outputs(*(f'path = "{name}-{stem}.npy"; {keys}' for name, keys in groups.items()))
        wirefft.run(*flags, "-c", wirefft.write("c.conf", config), *more)
    for name in groups:
        wirefft.call("join", *(f"{name}-part{k}.npy" for k in range(4)), "-o", f"{name}.npy")
        ours, theirs = wirefft.rows(f"{name}.npy"), wirefft.rows(f"{name}-whole.npy")
        for field in theirs.dtype.names:
            np.testing.assert_allclose(ours[field], theirs[field], rtol=2e-7 * (field == "power"))
    ours, theirs = wirefft.sidecar("ints.npy"), wirefft.sidecar("ints-whole.npy")
    assert ours["clipped_values"] == theirs["clipped_values"] > 0
    assert ours["counters"]["samples_missing"] == theirs["counters"]["samples_missing"] == 3


@pytest.mark.parametrize(
    ("keys", "flags", "words"),
    [
        ("fft = { size = 9; };", [], "c.conf:1: outputs.fft.size: 9 is odd"),
        ("fft = { hop = 4; overlap = 0.5; };", [], "not both"),
        ("fft = { sise = 8; };", [], 'did you mean "outputs.fft.size"'),
        ('fft = { calibration_db = "context"; };', [], "top fft group only"),
        ("fft = { calibration_db = [1, 2]; };", [], "2 values for 3 signals"),
        ("signals = [1, 1];", [], "listed twice"),
        ("signals = [7];", [], "takes signal 7"),
        ("signals = [2];", ["-s", "input.signals=0,1"], "not among input.signals"),
        ('signals = [0]; products = ["cross"];', [], "signals lists 1"),
        ('format = "ci8";', [], "only complex and iq have a format"),
        ('products = ["complex"]; format = "ci16_be";', [], "not ci8, ci16_le or cf32_le"),
        ('products = ["complex"]; gain_db = 3;', [], "outputs.gain_db"),
        ("duration = 1;", ["--slice", "0/2"], "outputs.duration"),
        ("", ["-o", "a{signal}.npy", "--slice", "0/2"], "{signal}"),
        ("", ["-o", "a{signal}.npy", "--products", "cross"], "of pairs"),
        ("", ["-o", "shm:a{signal}"], "makes files"),
        ("", ["-o", "a.npy", "--average", 2, "--integration", 1], "not both"),
        ("", ["-s", "snapshot.path=iq{signal}"], "holds all signals"),
    ],
)
def test_what_cannot_be_is_refused_by_name(wirefft, keys, flags, words):
    assert words in run(wirefft, outputs(f'path = "out.npy"; {keys}'), *flags, status=2)
    assert not wirefft.files("*.npy")


def long_gap(wirefft):
    """Ten minutes are lost at 2 GS/s."""
    captures = [
        {"core:sample_start": 0, "core:global_index": 0},
        {"core:sample_start": 100_000, "core:global_index": 1200 * 10**9},
    ]
    about = {"core:datatype": "ci16_be", "core:sample_rate": 2e9, "core:version": "1.0.0"}
    wirefft.write("in.sigmf-data", wire.pack("ci16_be", CODES[0]))
    return wirefft.write(
        "in.sigmf-meta", json.dumps({"global": about, "captures": captures, "annotations": []})
    )


def test_a_long_gap_costs_only_its_rows(wirefft):
    wirefft.run(
        long_gap(wirefft),
        "-o",
        "out.npy",
        "--fft",
        250,
        "--integration",
        "10s",
        settings={"input.max_gap": "1h"},
    )
    rows = wirefft.rows()
    assert rows["frames"][:, 0].tolist() == [400, *[0] * 59, 400]
    oracle.assert_rows(rows[-1:], X[0][100_000:], 250, 400)


def test_a_stop_does_not_wait_for_all_the_rows_of_a_gap(wirefft):
    daemon = wirefft.start(
        long_gap(wirefft), "-o", "null:", "--average", 1, settings={"input.max_gap": "1h"}
    )
    wait_for(lambda: daemon.status()["outputs"][0]["rows"] > 100, "rows of the gap")
    assert "stops in a long gap" in daemon.stop()
