"""Tuning, by physics and against a mixer and an FIR filter in float64."""

import json
from fractions import Fraction

import numpy as np
import pytest
import scipy.signal

import oracle
import wire

pytestmark = pytest.mark.engine

RATE, CENTRE = 10**6, 10**8


def run(wirefft, x, *flags, name="cf32_le", output="out.cf32", **keywords):
    source = wirefft.write("in.raw", wire.pack(name, wire.codes_of(name, x)))
    described = ["--format", name, "--rate", RATE, "--frequency", CENTRE]
    return wirefft.run(source, *described, "-o", output, "--force", *flags, **keywords)


def read(wirefft, name="out.cf32", signals=1):
    return np.fromfile(wirefft.folder / name, np.complex64).reshape(-1, signals).T


def tune(wirefft, x, offset_hz, decimation, **keywords):
    run(wirefft, x, "--tune", CENTRE + offset_hz, "--decimate", decimation, **keywords)
    return read(wirefft)[0]


@pytest.mark.parametrize(
    ("decimation", "offset_hz"),
    [(2, 0), (3, -499_000), (16, 123_457), (25, 500_000), (257, -77_777.25), (4096, 31_000)],
)
def test_samples_are_those_of_a_mixer_and_a_filter(wirefft, decimation, offset_hz):
    x = wire.noise(700 * decimation + 1, 0.01)
    expected = oracle.tuned(x, offset_hz / RATE, decimation)
    oracle.assert_samples(tune(wirefft, x, offset_hz, decimation), expected)
    about = wirefft.sidecar("out.cf32")
    assert about["gaps"] == [[[0, 16], [685, 16]]]
    assert (about["rows"], about["decimation"]) == (701, decimation)
    assert about["sample_rate_hz"] == RATE / decimation
    assert about["frequency_hz"] == [CENTRE + offset_hz]


@pytest.mark.parametrize("count", [1, 8, 9, 8 * 16, 8 * 32, 8 * 33, 8 * 240, 8 * 240 + 1, 8 * 256])
def test_any_length_gives_its_share_of_samples(wirefft, count):
    x = wire.noise(count, 0.01)
    is_missing = np.isnan(oracle.tuned(x, 0.1, 8))
    run(wirefft, x, "--tune", "100.1M", "--decimate", 8, status=int(is_missing.all()))
    np.testing.assert_array_equal(read(wirefft)[0] == 0, is_missing)


@pytest.mark.parametrize("decimation", [2, 7, 24])
@pytest.mark.parametrize("offset_hz", [0, 101_234.5])
def test_it_is_flat_and_without_delay_or_aliases(wirefft, decimation, offset_hz):
    """Impulses at each of D places give the filter at the input's rate, also at a frame's end."""
    responses = []
    for first in (100, 238):
        x = np.zeros((decimation + 2) * 224 * decimation, complex)
        places = (first + 224 * np.arange(decimation)) * decimation + np.arange(decimation)
        x[places] = np.exp(2j * np.pi * offset_hz / RATE * places)
        y = tune(wirefft, x, offset_hz, decimation)
        lags = np.arange(-40, 41)
        taps = y[places[:, None] // decimation + lags]
        times = lags - np.arange(decimation)[:, None] / decimation
        assert abs(taps[abs(times) > 32]).max() < 1e-5 * abs(taps).max()
        offsets = np.arange(-decimation / 2, decimation / 2, 0.01)
        responses.append(np.exp(-2j * np.pi * np.outer(offsets, times)) @ taps.reshape(-1))
    for response in responses:
        assert abs(response[abs(offsets) <= 0.4] - 1).max() < 1e-4
        assert abs(response[abs(offsets) >= 0.6]).max() < 10 ** (-88 / 20)


@pytest.mark.parametrize("name", ["ci8", "ri16_le", "ri4_le", "cf32_le", "ci12_be"])
@pytest.mark.parametrize("inverted", [False, True])
def test_real_and_inverted_input_come_out_upright(wirefft, name, inverted):
    """The line lies 1 kHz above the tuned frequency."""
    baseband_hz = 200_000 + (-1000 if inverted else 1000)
    x = wire.tone(200_000, baseband_hz / RATE) + wire.noise(200_000, 1e-3)
    offset_hz = -200_000 if inverted else 200_000
    y = tune(wirefft, x, offset_hz, 50, name=name, settings={"input.inverted": inverted})
    expected = oracle.tuned(wire.values(name, wire.codes_of(name, x)), 0.2, 50)
    oracle.assert_samples(y, expected.conj() if inverted else expected)
    assert np.angle(np.vdot(y[:-1], y[1:])) == pytest.approx(2 * np.pi * 1000 / 20_000, rel=1e-3)
    assert wirefft.sidecar("out.cf32")["inverted"] in (False, [False])


@pytest.mark.parametrize("name", ["cf32_le", "rf32_le"])
def test_a_line_reads_the_same_zoomed_as_wide(wirefft, name):
    config = """fft = { size = 1000; }; outputs = ({ path = "wide.npy"; },
        { path = "zoom.npy"; tune = { frequency = "100.2 MHz"; rate = "10 kHz"; }; });"""
    flags = ["-c", wirefft.write("c.conf", config)]
    run(wirefft, wire.tone(10**6, 0.201), *flags, name=name, output="null:")
    wide, zoom = wirefft.rows("wide.npy")[3], wirefft.rows("zoom.npy")[3]
    assert zoom["first_frequency_hz"] == CENTRE + 195_000
    assert zoom["bin_width_hz"] == 10
    assert (zoom["power"].shape, zoom["power"].argmax()) == ((1, 1000), 600)
    assert zoom["power"].max() == pytest.approx(wide["power"].max(), rel=1e-4)
    assert (zoom["sample"], zoom["time_ns"]) == (3000, wide["time_ns"])


@pytest.mark.parametrize("first", [2**40 + 12345, 31 * 86400 * 10**9])
def test_the_phase_is_right_after_a_month(wirefft, first):
    """With align = "counter" the oscillator has run since the sender's count 0."""
    rate, offset_hz = 10**9, 420_405_001
    start = float(Fraction(offset_hz * first, rate) % 1)
    x = wire.tone(100_000, offset_hz / rate) * np.exp(2j * np.pi * start)
    packets = wire.counter_data("cf32_le", wire.codes_of("cf32_le", x), 500, first=first, step=500)
    settings = wire.counter_settings(
        "cf32_le",
        rate,
        fft_align="counter",
        input_frequency="1G",
        input_epoch="2026-01-01T00:00:00Z",
    )
    flags = ["-o", "out.cf32", "--tune", "1420.405001 MHz", "--decimate", 100]
    wirefft.run(
        wirefft.capture(packets),
        *flags,
        settings=settings | {"input.header.counter.unit": "samples"},
    )
    assert abs(np.angle(read(wirefft)[0, 16:-16].mean(dtype=complex))) < 1e-6
    began = np.datetime64("2026-01-01T00:00:00", "ns") + np.timedelta64(
        -(-first // 100) * 100, "ns"
    )
    assert np.datetime64(wirefft.sidecar("out.cf32")["start_time"][:-1]) == began


def lossy_signals(lost, count=120_000):
    codes = [wire.random_codes("ci8", count, seed) for seed in range(2)]
    masks = [
        oracle.lost_mask(count // 200, 200, [index for own, index in lost if own == signal])
        for signal in range(2)
    ]
    packets = wire.counter_signals("ci8", codes, 200, lost=lost)
    return packets, [wire.values("ci8", own) for own in codes], masks


SETTINGS = wire.counter_settings("ci8", RATE, input_frequency=CENTRE, input_max_gap=10)
LOST = [(0, 50), (1, 50), (1, 100), *((own, at) for own in (0, 1) for at in range(200, 500))]


def test_time_and_phase_stay_right_through_gaps_in_any_blocks(wirefft):
    packets, signals, masks = lossy_signals(LOST)
    offsets = [100_000, -250_001, 7]
    expected = np.array(
        [
            oracle.tuned(x, hz / RATE, 10, missing=mask)
            for x, mask in zip(signals, masks, strict=True)
            for hz in offsets
        ]
    )
    flags = ["--tune", ",".join(str(CENTRE + hz) for hz in offsets), "--decimate", 10, "--force"]
    results = []
    for size, workers in (("64KiB", 1), ("128KiB", 3), ("4MiB", 2)):
        compute = {
            "compute.block_size": size,
            "compute.threads": workers,
            "compute.streams": workers,
        }
        wirefft.run(wirefft.capture(packets), "-o", "out.cf32", *flags, settings=SETTINGS | compute)
        results.append(read(wirefft, signals=6))
        np.testing.assert_array_equal(results[-1], results[0])
        about = wirefft.sidecar("out.cf32")
        assert about["gaps"] == [oracle.runs_of(np.isnan(own)) for own in expected]
    oracle.assert_samples(results[0], expected)
    assert about["signals"] == [0, 1, 2, 3, 4, 5]


def test_samples_that_are_not_finite_are_missing(wirefft):
    x = wire.noise(50_000, 0.01)
    bad = np.isin(np.arange(len(x)), [7000, 22_400])
    expected = oracle.tuned(x, 0.1, 10, missing=bad)
    x[bad] = [np.nan, np.inf]
    oracle.assert_samples(tune(wirefft, x, 100_000, 10), expected)


@pytest.mark.parametrize(("size", "hop"), [(64, 48), (2048, 2048), (32, 1500)])
def test_all_products_work_on_tuned_signals(wirefft, size, hop):
    packets, signals, masks = lossy_signals(LOST, 240_000)
    products = ["power", "max", "min", "cross"]
    config = f"""outputs = ({{ path = "out.npy"; products = {json.dumps(products)}; average = 3;
        fft = {{ size = {size}; hop = {hop}; }};
        tune = {{ frequency = "100.1M"; decimate = 6; }}; }});"""
    settings = SETTINGS | {"compute.block_size": "64KiB"}
    wirefft.run(wirefft.capture(packets), "-c", wirefft.write("c.conf", config), settings=settings)
    tuned = [oracle.tuned(x, 0.1, 6, missing=mask) for x, mask in zip(signals, masks, strict=True)]
    expected = oracle.product_rows(
        np.nan_to_num(tuned), size, 3, hop=hop, missing=list(np.isnan(tuned))
    )
    rows = wirefft.rows()
    for signal, y in enumerate(tuned):
        frames = oracle.rows(np.nan_to_num(y), size, 3, hop=hop, missing=np.isnan(y))[1]
        np.testing.assert_array_equal(rows["frames"][:, signal], frames)
    np.testing.assert_array_equal(rows["sample"], 3 * hop * np.arange(len(rows)))
    for name in products:
        limit = 2e-4 * np.nanmax(abs(expected[name]))
        np.testing.assert_allclose(rows[name], expected[name], rtol=0, atol=limit)


def test_band_start_and_duration_count_true_frequencies_and_times(wirefft):
    x = wire.noise(2 * 10**6, 0.01)
    config = """outputs = ({ path = "out.npy"; average = 5; fft = { size = 100; };
        tune = { frequency = "100.1M"; decimate = 100; }; band = ["100.099M", "100.102M"];
        start = "2026-03-01T12:00:01Z"; duration = "0.5 s"; });"""
    settings = {"input.start_time": "2026-03-01T12:00:00Z"}
    run(wirefft, x, "-c", wirefft.write("c.conf", config), output="null:", settings=settings)
    rows, y = wirefft.rows(), oracle.tuned(x, 0.1, 100)[10_000:15_000]
    np.testing.assert_allclose(rows["power"][:, 0], oracle.rows(y, 100, 5)[0][:, 40:71], rtol=1e-3)
    assert rows["first_frequency_hz"][0] == 100_099_000
    assert rows["time_ns"][0].astype("datetime64[ns]") == np.datetime64("2026-03-01T12:00:01")


def test_a_thousand_frequencies_each_get_their_own_line(wirefft):
    offsets = 900 * (np.arange(1024) - 512)
    amplitudes = np.linspace(1e-4, 5e-4, 1024)
    spectrum = np.zeros(10_000, complex)
    spectrum[offsets // 100] = amplitudes * 10_000
    frequencies = ",".join(str(CENTRE + hz) for hz in offsets)
    x = np.tile(np.fft.ifft(spectrum), 60)
    run(wirefft, x, "--tune", frequencies, "--decimate", 1000, output="ch{signal}.cf32")
    for index, amplitude in enumerate(amplitudes):
        y = read(wirefft, f"ch{index}.cf32")[0]
        np.testing.assert_allclose(y[16:-16], amplitude, rtol=1e-3)
    assert wirefft.sidecar("ch1023.cf32")["frequency_hz"] == [CENTRE + offsets[-1]]


def test_a_lost_packet_is_not_blamed_for_a_frequency_outside_the_band(wirefft):
    data = wire.vita_data("ci16_be", wire.tone_codes(200_000, 0.1), 1000, RATE)
    contexts = [
        wire.vita_context("ci16_be", RATE, hz, time_ps=wire.sample_ps(n, RATE))
        for hz, n in ((CENTRE, 0), (2 * CENTRE, 50_000))
    ]
    packets = [contexts[0], *data[:50], contexts[1], *data[50:60], *data[61:]]
    log = wirefft.run(
        wirefft.capture(packets), "-o", "null:", "--fft", 256, "--tune", "100.1M", "--decimate", 20
    )
    assert "outside the sampled band" in log
    assert "max_missing" not in log


def test_a_retune_leaves_a_frequency_missing_until_it_is_back(wirefft):
    codes = wire.tone_codes(60_000, 0.1)
    data = wire.vita_data("ci16_be", codes, 1000, RATE)
    packets = []
    for part, hz in enumerate((CENTRE, 2 * CENTRE, CENTRE + 1000)):
        at = wire.sample_ps(20_000 * part, RATE)
        packets += [wire.vita_context("ci16_be", RATE, hz, time_ps=at), *data[20 * part :][:20]]
    log = wirefft.run(
        wirefft.capture(packets), "-o", "out.cf32", "--tune", "100.1M", "--decimate", 20
    )
    assert "100.1 MHz lies outside the sampled band, 199.5 MHz to 200.5 MHz" in log
    first, outside, back = (read(wirefft, name)[0] for name in wirefft.files("*.cf32"))
    np.testing.assert_allclose(first[16:-16], 0.5, rtol=1e-3)
    assert not outside.any()
    assert wirefft.sidecar("out.1.cf32")["gaps"] == [[[0, 1000]]]
    np.testing.assert_allclose(back[16:-16], wire.tone(1000, 0.02)[16:-16], rtol=1e-3)


def test_a_signal_that_lacks_the_frequency_is_named(wirefft):
    settings = SETTINGS | {"input.frequency": "100M,200M"}
    flags = ["-o", "out.cf32", "--tune", "100M", "--decimate", 4]
    log = wirefft.run(wirefft.capture(lossy_signals([], 4000)[0]), *flags, settings=settings)
    assert "signal 1: outputs.tune.frequency: 100 MHz lies outside" in log
    assert wirefft.sidecar("out.cf32")["samples_missing"] == [31, 1000]


def test_too_few_samples_for_the_decimation_are_explained(wirefft):
    log = run(wirefft, wire.noise(3000, 0.01), "--tune", "100M", "--decimate", 100, status=1)
    assert "never had 1 tuned sample in a row" in log


def test_the_detector_and_its_snapshots_take_a_tuned_band(wirefft):
    x = wire.noise(3 * 10**6, 1e-3)
    for at, hz in ((1_000_000, 101_000), (1_600_000, 113_500), (2_200_000, 300_000)):
        x[at : at + 100_000] += wire.tone(100_000, hz / RATE, 0.05) * scipy.signal.get_window(
            ("tukey", 0.05), 100_000
        )
    config = """detect = { path = "events.jsonl"; integration = "10 ms"; fft = { size = 64; };
                           tune = { frequency = "100.1M"; decimate = 40; }; };
        snapshot = { path = "iq/burst"; before = "50 ms"; after = "200 ms"; };"""
    run(wirefft, x, "-c", wirefft.write("c.conf", config), output="null:")
    (event,) = wirefft.events()
    assert event["peak_hz"] == pytest.approx(CENTRE + 101_000, abs=400)
    meta = json.loads((wirefft.folder / "iq/burst.sigmf-meta").read_text())
    first = meta["captures"][0]["core:global_index"]
    assert first == pytest.approx(950_000, abs=11_000)
    saved = read(wirefft, "iq/burst.sigmf-data")[0]
    np.testing.assert_array_equal(saved, x[first : first + 250_000].astype(np.complex64))
    (annotation,) = meta["annotations"]
    assert annotation["core:sample_start"] == 50_000
    assert annotation["core:sample_count"] == pytest.approx(100_000, abs=21_000)


def test_rows_keep_the_header_fields_of_their_first_sample(wirefft):
    packets = wire.counter_data("ci8", wire.random_codes("ci8", 200_000), 200)
    fields = 'input = { header = { fields = ({ name = "packet"; offset = 4; bytes = 4; }); }; };'
    flags = ["-c", wirefft.write("c.conf", fields), "--tune", "100M", "--decimate", 50]
    settings = SETTINGS | {"compute.block_size": "64KiB"}
    rows = wirefft.analyse(packets, *flags, "--fft", 1000, "--average", 1, settings=settings)
    np.testing.assert_array_equal(rows["packet"][:, 0], [0, 250, 500, 750])


@pytest.mark.parametrize("bandwidth", [13, 2700, 12_500, 25_000, 199_999, 400_000])
def test_a_bandwidth_is_covered_by_at_most_twice_as_much(wirefft, bandwidth):
    run(
        wirefft,
        wire.noise(5 * 10**7 // bandwidth, 0.01),
        "--tune",
        "100M",
        "--bandwidth",
        bandwidth,
    )
    assert bandwidth <= 0.8 * wirefft.sidecar("out.cf32")["sample_rate_hz"] <= 2 * bandwidth


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tune", "100.6M", "--decimate", 4], "tune.frequency: 100.6 MHz lies outside"),
        (["--tune", "100k", "--decimate", 4], "true frequencies, not offsets"),
        (["--tune", "100M"], "needs one of tune.decimate"),
        (["--decimate", 4], "needs a tune.frequency"),
        (["--tune", "100M", "--decimate", 1], "tune.decimate"),
        (["--tune", "100M", "--decimate", 65537], "tune.decimate"),
        (
            ["--tune", "100M", "--decimate", 4, "--bandwidth", "1k"],
            "tune.decimate or outputs.tune.bandwidth, not both",
        ),
        (["--tune", "100M", "--bandwidth", "500k"], "tune.bandwidth: must lie between"),
        (
            ["--tune", "100M", "-s", "outputs.tune.rate=48k"],
            "nearest are 50 kHz (decimate = 20) and 47.619 kHz (21)",
        ),
        (["--tune", ",".join(["100M"] * 1025), "--decimate", 4], "the most is 1024"),
        (["--tune", "100M", "--decimate", 4, "--slice", "0/2"], "--slice"),
        (["--tune", "100M", "--decimate", 4, "-s", "input.record_samples=64"], "record_samples"),
        (
            ["--tune", ",".join(["100M"] * 1024), "--decimate", 4, "-s", "input.interleave=8"],
            "tune.frequency: 1024 frequencies in each of 8 signals",
        ),
        (
            ["--tune", ",".join(["100M"] * 1024), "--decimate", 4, "--fft", 2**24],
            "lower tune.decimate, fft.size",
        ),
    ],
)
def test_impossible_requests_name_their_key(wirefft, flags, words):
    assert words in run(wirefft, wire.noise(1024, 0.01), *flags, output="out.npy", status=2)
    assert not wirefft.files()


def test_a_recording_that_shows_its_band_is_refused_too(wirefft):
    source = wirefft.write("a_433.92M_250k.cu8", bytes(100_000))
    log = wirefft.run(source, "-o", "out.cf32", "--tune", "868M", "--decimate", 4, status=2)
    assert "868 MHz lies outside the sampled band, 433.795 MHz to 434.045 MHz" in log


def test_more_files_than_may_be_open_are_refused(wirefft):
    wirefft.prefix = ["prlimit", "--nofile=100:200"]
    x, flags = wire.noise(4000, 0.01), ["--decimate", 4, "--tune"]
    log = run(wirefft, x, *flags, ",".join(["100M"] * 200), output="{signal}.cs8", status=2)
    assert "tune.frequency: {signal}.cs8 needs 264 open files, and the limit is 200" in log
    run(wirefft, x, *flags, ",".join(["100M"] * 136), output="{signal}.cs8")
    assert len(wirefft.files("*.cs8")) == 136
