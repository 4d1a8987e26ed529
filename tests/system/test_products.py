"""Every product and the filter bank, against float64."""

import numpy as np
import pytest

import oracle
import wire

pytestmark = pytest.mark.engine

SINGLES = ["power", "max", "min", "kurtosis", "occupancy"]


def random_signals(name, n_signals, n_packets, per_packet, loss):
    codes = [wire.random_codes(name, n_packets * per_packet, seed) for seed in range(n_signals)]
    rng = np.random.default_rng(7)
    lost = [
        (i, n) for i in range(n_signals) for n in range(9, n_packets - 3) if rng.random() < loss
    ]
    # An outage of one signal, which empties some rows.
    lost += [(1, n) for n in range(40, 60) if loss]
    missing = [
        oracle.lost_mask(n_packets, per_packet, [n for j, n in lost if j == i])
        for i in range(n_signals)
    ]
    return (
        wire.counter_signals(name, codes, per_packet, lost=lost),
        [wire.values(name, c) for c in codes],
        missing,
    )


def assert_products(rows, expected, names, bins=slice(None)):
    for name in names:
        actual, wanted = rows[name], expected[name][..., bins]
        if name == "occupancy":
            # A frame within rounding of the threshold may fall on either side.
            np.testing.assert_array_equal(np.isnan(actual), np.isnan(wanted))
            assert np.sum(np.abs(actual - wanted) > 1e-6) <= 1
        else:
            oracle.assert_close(actual, wanted, in_db=name in ("power", "max"))
    if {"cross", "stokes"} & set(names):
        np.testing.assert_array_equal(rows["pair_frames"], expected["pair_frames"])


@pytest.mark.parametrize("loss", [0, 0.05])
@pytest.mark.parametrize(
    ("name", "n_signals", "size", "taps", "hop", "average"),
    [
        ("ci16_be", 2, 64, 1, 64, 7),
        ("ci8", 4, 32, 1, 16, 333),
        ("ri10_be", 2, 128, 4, 128, 50),
        ("cf32_le", 3, 16, 3, 10, 10_000),
    ],
)
def test_products_match_float64(wirefft, name, n_signals, size, taps, hop, average, loss):
    packets, signals, missing = random_signals(name, n_signals, 400, 256, loss)
    names = [*SINGLES, "cross", *["stokes"] * (n_signals == 2)]
    decibels = [3.0 * i for i in range(n_signals)]
    settings = wire.counter_settings(
        name, 1e6, fft_size=size, fft_taps=taps, fft_hop=hop, compute_block_size="64KiB"
    )
    settings |= {"fft.calibration_db": str(decibels), "outputs.threshold_db": -18}
    rows = wirefft.analyse(
        packets, "--products", ",".join(names), "--average", average, settings=settings
    )

    gains = [10 ** (db / 10) for db in decibels]
    expected = oracle.product_rows(
        signals, size, average, taps=taps, hop=hop, missing=missing, threshold_db=-18, gains=gains
    )
    assert 0.01 < np.nanmean(expected["occupancy"]) < 0.99
    assert_products(rows, expected, names)


def test_stokes_alone_counts_the_frames_that_are_whole_in_both(wirefft):
    packets, signals, missing = random_signals("ci8", 2, 200, 256, 0.1)
    settings = wire.counter_settings("ci8", 1e6, fft_size=512, fft_max_missing=0.6)
    rows = wirefft.analyse(packets, "--products", "stokes", "--average", 5, settings=settings)
    expected = oracle.product_rows(signals, 512, 5, missing=missing)
    assert_products(rows, expected, ["stokes"])
    np.testing.assert_array_equal(rows["frames"], np.tile(expected["pair_frames"], 2))


def test_outputs_with_their_own_products_times_and_bands_come_from_one_pass(wirefft):
    packets, signals, missing = random_signals("ri8", 2, 600, 256, 0.02)
    wirefft.write(
        "c.conf",
        """outputs = (
          { path = "fast.npy"; integration = "64 us"; },
          { path = "slow.npy"; products = ["max", "kurtosis", "stokes"]; integration = "10 s";
            band = ["1.25 MHz", "2 MHz"]; },
          { path = "raw.npy"; products = ["complex"]; band = [0, 1062500]; }
        );""",
    )
    settings = wire.counter_settings("ri8", 1e6, fft_size=32, input_frequency=1e6)
    wirefft.run(wirefft.capture(packets), "-c", "c.conf", settings=settings)

    assert_products(
        wirefft.rows("fast.npy"), oracle.product_rows(signals, 32, 2, missing=missing), ["power"]
    )
    slow, raw = wirefft.rows("slow.npy"), wirefft.rows("raw.npy")
    expected = oracle.product_rows(signals, 32, 10**6, missing=missing)
    assert_products(slow, expected, ["max", "kurtosis", "stokes"], slice(8, None))
    assert slow["first_frequency_hz"].tolist() == [[1.25e6] * 2]
    assert wirefft.sidecar("slow.npy")["bins"] == 9
    spectra = oracle.spectra(np.where(missing[1], 0, signals[1]), 32)
    np.testing.assert_allclose(raw["complex"][:, 1], spectra[:, :3], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "size", "taps", "hop"),
    [
        ("ci16_le", 64, 2, 64),
        ("ri10_be", 4096, 16, 4096),
        ("cu8", 30, 5, 15),
        ("ci12_le", 8, 32, 8),
        ("rf32_be", 256, 9, 100),
        ("ru2_le", 64, 8, 200),
        ("cf64_le", 16, 17, 4),
    ],
)
def test_filter_bank_frames(wirefft, name, size, taps, hop):
    codes = wire.random_codes(name, 64 * 2048)
    packets = wire.counter_signals(name, [codes], 2048, lost=[(0, 20)])
    settings = wire.counter_settings(name, 1e6, fft_size=size, fft_taps=taps, fft_hop=hop)
    rows = wirefft.analyse(packets, "--products", "complex", settings=settings)
    missing = oracle.lost_mask(64, 2048, [20])
    spectra, _ = oracle.channelise(
        np.where(missing, 0, wire.values(name, codes)), size, taps, hop=hop
    )
    oracle.assert_close(rows["complex"][:, 0], spectra)
    np.testing.assert_array_equal(
        rows["frames"][:, 0], ~oracle.frames(missing, taps * size, hop).any(axis=1)
    )


def test_filter_bank_on_interleaved_swapped_and_inverted_samples(wirefft):
    codes = wire.random_codes("ci8", 2 * 8192)
    settings = {
        "input.interleave": 2,
        "input.interleave_run": 4,
        "input.swap_iq": True,
        "input.inverted": True,
        "fft.taps": 6,
    }
    flags = ["--format", "ci8", "--rate", "1M", "--fft", 32, "--products", "complex"]
    wirefft.run(
        wirefft.write("in", wire.pack("ci8", codes)), *flags, "-o", "out.npy", settings=settings
    )
    x = wire.values("ci8", codes[:, ::-1]).conj().reshape(-1, 2, 4)
    for signal in range(2):
        oracle.assert_close(
            wirefft.rows()["complex"][:, signal],
            oracle.channelise(x[:, signal].reshape(-1), 32, 6)[0],
        )


def analyse_samples(
    wirefft, signals, *flags, name="cf32_le", per_packet=1024, lost=(), rate=1e6, **more
):
    packets = wire.counter_signals(
        name, [wire.codes_of(name, x) for x in signals], per_packet, lost=lost
    )
    return wirefft.analyse(packets, *flags, settings=wire.counter_settings(name, rate, **more))


@pytest.mark.parametrize("taps", [1, 3])
def test_a_nan_costs_just_the_frames_that_hold_it_in_every_product(wirefft, taps):
    x = wire.noise(64 * 64, 0.01)
    x[64 * 21 + 5] = np.nan
    rows = analyse_samples(
        wirefft,
        [x],
        "--products",
        ",".join(SINGLES),
        "--average",
        2,
        fft_size=64,
        fft_taps=taps,
        outputs_threshold_db=-30,
    )
    frames = np.full(len(rows), 2)
    frames[9:11] = [2, 1] if taps == 1 else [1, 0]
    np.testing.assert_array_equal(rows["frames"][:, 0], frames)
    for name in SINGLES:
        is_nan = np.isnan(rows[name]).any(axis=(1, 2))
        np.testing.assert_array_equal(is_nan, frames < (2 if name == "kurtosis" else 1))


QUARTER = [(0, n) for n in range(9, 250, 4)]


@pytest.mark.parametrize("window", ["rect", "hann", "hamming", "blackmanharris", "flattop"])
@pytest.mark.parametrize(
    ("size", "taps", "lost"), [(16, 1, ()), (250, 1, QUARTER), (65536, 1, ()), (128, 8, QUARTER)]
)
def test_a_half_scale_tone_reads_minus_6_db(wirefft, window, size, taps, lost):
    x = wire.tone(256 * 1024, 3 / size)
    rows = analyse_samples(
        wirefft, [x], "--average", 10**6, lost=lost, fft_size=size, fft_taps=taps, fft_window=window
    )
    assert 10 * np.log10(rows["power"][0, 0, size // 2 + 3]) == pytest.approx(-6.0206, abs=0.001)


@pytest.mark.parametrize(("taps", "lost"), [(1, ()), (1, QUARTER), (4, QUARTER)])
def test_noise_density(wirefft, taps, lost):
    x = wire.noise(256 * 1024, 0.01)
    rows = analyse_samples(
        wirefft,
        [x],
        "--average",
        10**6,
        lost=lost,
        fft_size=256,
        fft_taps=taps,
        fft_scaling="density",
    )
    assert 10 * np.log10(rows["power"].mean()) == pytest.approx(-80, abs=0.05)


def test_the_mean_of_2_to_the_25_equal_frames_is_that_frame(wirefft):
    flags = ["--format", "ri8", "--rate", "1M", "--fft", 8, "--average", 2**25, "-o", "out.npy"]
    frame = wire.random_codes("ri8", 8)
    wirefft.run("-", *flags, "--products", "power", stdin=wire.pack("ri8", frame) * 2**25)
    (row,) = wirefft.rows()
    assert row["frames"] == [2**25]
    np.testing.assert_allclose(
        row["power"][0], oracle.welch(wire.values("ri8", frame), 8), rtol=2e-6
    )


@pytest.mark.parametrize("loss", [0, 0.3, 0.8])
def test_kurtosis_of_gaussian_noise_averages_one(wirefft, loss):
    rng = np.random.default_rng(3)
    lost = [(0, n) for n in range(9, 4090) if rng.random() < loss]
    rows = analyse_samples(
        wirefft,
        [wire.noise(4096 * 256, 0.01)],
        "--products",
        "kurtosis",
        "--average",
        32,
        per_packet=256,
        lost=lost,
        fft_size=256,
    )
    assert np.nanmean(rows["kurtosis"]) == pytest.approx(1, abs=0.015)


def test_cross_of_x_and_jx_has_phase_minus_90_degrees(wirefft):
    x = wire.noise(8192, 0.01)
    (row,) = analyse_samples(wirefft, [x, 1j * x], "--products", "cross,stokes", fft_size=64)
    np.testing.assert_allclose(np.angle(row["cross"], deg=True), -90, atol=1e-3)
    np.testing.assert_allclose(row["stokes"][3], -row["stokes"][0], rtol=1e-5)


@pytest.mark.parametrize(("taps", "worst_db"), [(1, -15.4), (4, -63.4), (8, -81.3), (16, -99.3)])
def test_leakage_two_bins_away_is_as_documented(wirefft, taps, worst_db):
    """Tones across one bin; the most that any leaves in the bins whose centres are two away."""
    offsets = np.linspace(-0.5, 0.5, 41)
    signals = [wire.tone(64 * 32, (8 + offset) / 64, 1) for offset in offsets]
    power = analyse_samples(wirefft, signals, per_packet=128, fft_size=64, fft_taps=taps)["power"][
        0
    ]
    assert 10 * np.log10(power[:, [38, 42]].max()) == pytest.approx(worst_db, abs=0.3)


def test_a_tone_in_the_second_nyquist_zone_has_its_frequency_in_every_output(wirefft):
    x = wire.tone(64_000, 0.7).real * (np.arange(64_000) > 32_000) + wire.noise(64_000, 1e-4).real
    wirefft.write(
        "c.conf",
        """outputs = ({ path = "a.fil"; }, { path = "a.csv"; },
                   { path = "b.npy"; band = ["650M", "1G"]; products = ["complex"]; },
                   { path = "b.fil"; band = ["0", "750M"]; });
        detect = { path = "events.jsonl"; average = 8; };""",
    )
    rows = analyse_samples(
        wirefft,
        [x],
        "-c",
        "c.conf",
        name="ri8",
        per_packet=1000,
        rate=1e9,
        fft_size=200,
        input_frequency=1e9,
        input_inverted=True,
    )

    for row, level in ((rows[0], "power"), (wirefft.rows("b.npy")[-1], "complex")):
        assert (
            row["first_frequency_hz"][0] + row["bin_width_hz"] * np.abs(row[level]).argmax()
            == 700e6
        )
    for name in ("a.fil", "b.fil"):
        header, data = oracle.read_fil(wirefft.folder / name)
        assert header["fch1"] + header["foff"] * data.argmax() == 700
        assert header["fch1"] + header["foff"] * (header["nchans"] - 1) == 505
    low, _, step, _, *levels = map(float, (wirefft.folder / "a.csv").read_text().split(",")[2:])
    assert low + step * np.argmax(levels) == 700e6
    assert max(wirefft.events(), key=lambda event: event["peak_db"])["peak_hz"] == 700e6
    assert "peaks    700 MHz" in wirefft.log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {"outputs.products": "stokes", "input.signals": "0,1,2"},
            "exactly two signals, and the input has 3",
        ),
        ({"outputs.products": "stokes", "input.interleave": 3}, "the input has 3"),
        ({"outputs.products": "cross", "input.signals": "5"}, "at least two signals"),
        ({"outputs.products": "complex", "outputs.average": 4}, "cannot be averaged"),
        ({"outputs.products": "cross", "input.interleave": 1024}, "cross of 1024 signals"),
        ({"outputs.products": "kurtosis", "outputs.average": 1}, "at least two frames"),
        ({"outputs.products": "kurtosis", "outputs.integration": "1ms"}, "at least two frames"),
        ({"outputs.products": "occupancy"}, "needs a threshold_db"),
        ({"outputs.threshold_db": -3}, "only occupancy"),
        ({"outputs.band": "2M,1M"}, "the lower first"),
        ({"outputs.band": "1M,2M"}, "true frequencies"),
        ({"outputs.bits": 8}, "no meaning for out.npy"),
        ({"fft.taps": 33}, "outside 1 to 32"),
        ({"fft.offset": 5}, "only with fft.align"),
        ({"detect.band": "1M,2M"}, "detect.band: no bin"),
        ({"detect.threshold_db": -20, "detect.above_noise_db": 5}, "not both"),
        ({"snapshot.before": "1 s"}, "snapshot.path: must be set"),
        ({"snapshot.path": "iq", "snapshot.on_detect": True}, "without a detect group"),
        (
            {"snapshot.path": "iq", "snapshot.before": 100, "input.sample_rate": "10G"},
            "snapshot.before",
        ),
    ],
)
def test_check_refuses_what_makes_no_sense(wirefft, url, settings, words):
    known = {"input.format": "ci16_be", "input.sample_rate": "1M", "input.frequency": "1G"}
    assert words in wirefft.call("check", url, "-o", "out.npy", settings=known | settings, status=2)


def test_check_counts_a_recordings_signals(wirefft):
    flags = [
        wirefft.write("in.cs8", bytes(9000)),
        "--rate",
        "1M",
        "-o",
        "null:",
        "--products",
        "stokes",
    ]
    assert "the input has 1" in wirefft.call("check", *flags, status=2)


def test_what_only_the_packets_can_show_is_refused_by_run(wirefft):
    packets, _, _ = random_signals("ci8", 3, 100, 256, 0)
    settings = wire.counter_settings("ci8", 1e6, fft_size=64)
    capture = wirefft.capture(packets)
    assert "the input has 3" in wirefft.run(
        capture, "-o", "null:", "--products", "stokes", settings=settings, status=2
    )
    settings["outputs.band"] = "1G,2G"
    assert "no bin had its centre" in wirefft.run(
        capture, "-o", "null:", settings=settings, status=1
    )
