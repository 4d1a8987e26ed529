"""Formats, windows, scalings and products, on files of bare samples."""

import numpy as np
import pytest
import scipy.signal

import oracle
import wire

pytestmark = pytest.mark.engine


def analyse(wirefft, name, codes, size, *arguments, rate=1e6, **settings):
    wirefft.write("in.raw", codes if isinstance(codes, bytes) else wire.pack(name, codes))
    settings = {key.replace("_", ".", 1): value for key, value in settings.items()}
    flags = ["--format", name, "--rate", rate, "--fft", size, "--force", *arguments]
    wirefft.run("in.raw", "-o", "out.npy", *flags, settings=settings)
    return wirefft.rows()


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("ci12_be", "80 07 FF", [complex(-2048, 2047) / 2048]),
        ("ci12_le", "00 F8 7F", [complex(-2048, 2047) / 2048]),
        ("ci16_be", "80 00 00 01", [complex(-32768, 1) / 32768]),
        ("cs16", "00 80 01 00", [complex(-32768, 1) / 32768]),
        ("cu8", "00 FF", [complex(-1, 127 / 128)]),
        ("ci4_be", "87", [complex(-1, 7 / 8)]),
        ("ru2_le", "E4", [-0.75, -0.25, 0.25, 0.75]),
        ("ru2_be", "E4", [0.75, 0.25, -0.25, -0.75]),
        ("ri10_be", "80 1F F0 07 FF", [-1, 511 / 512, 1 / 512, -1 / 512]),
        ("cf32_be", "3F 80 00 00 C0 00 00 00", [complex(1, -2)]),
    ],
)
def test_literal_bytes(wirefft, name, data, expected):
    repeats = 8 // len(expected)
    rows = analyse(
        wirefft, name, bytes.fromhex(data) * repeats, 8, "--products", "complex", fft_window="rect"
    )
    bins = rows["complex"][0, 0]
    samples = np.fft.ifft(np.fft.ifftshift(bins)) if name[0] == "c" else np.fft.irfft(bins)
    np.testing.assert_allclose(samples, expected * repeats, atol=1e-6)


FORMATS = [
    *("ci8", "cu8", "ri8", "ru8", "ci16_le", "ci16_be", "ri16_le", "ru16_be", "cu16_le"),
    *("cf32_le", "cf32_be", "rf32_le", "cf64_le", "rf64_be", "ci32_le", "ru32_be"),
    *("ru1_le", "ci1_be", "cu2_le", "ri3_le", "ci4_be", "cu4_le", "ci5_be", "ru6_be", "ci7_le"),
    *("ri9_be", "ri10_be", "cu11_le", "ci12_be", "ri13_le", "ci14_be", "ru15_be"),
]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format(wirefft, name):
    codes = wire.random_codes(name, 40_000)
    rows = analyse(wirefft, name, codes, 256, "--products", "complex,power")
    x = wire.values(name, codes)
    oracle.assert_close(rows["complex"][:, 0], oracle.spectra(x, 256))
    oracle.assert_rows(rows, x, 256, 1)


@pytest.mark.parametrize("window", ["rect", "hann", "hamming", "blackmanharris", "flattop"])
@pytest.mark.parametrize(("name", "scaling"), [("ci16_le", "spectrum"), ("ri16_le", "density")])
def test_windows_and_scalings_match_welch(wirefft, window, name, scaling):
    codes = wire.random_codes(name, 50_000)
    rows = analyse(
        wirefft, name, codes, 500, fft_window=window, fft_scaling=scaling, fft_overlap=0.25
    )
    expected = oracle.welch(
        wire.values(name, codes), 500, hop=375, window=window, scaling=scaling, rate=1e6
    )
    oracle.assert_close(rows["power"][:, 0], expected)
    w = scipy.signal.get_window(window, 500)
    bandwidth = 1e6 * (w**2).sum() / w.sum() ** 2
    assert wirefft.sidecar()["noise_bandwidth_hz"] == pytest.approx(bandwidth, rel=1e-9)


@pytest.mark.parametrize("name", ["ci8", "ri8"])
@pytest.mark.parametrize("size", [8, 10, 2 * 1009, 65536, 2**20, 3 * 2**20])
def test_sizes(wirefft, name, size):
    codes = wire.random_codes(name, max(3 * size + 5, 20_000))
    rows = analyse(wirefft, name, codes, size, "--average", 10**6)
    oracle.assert_close(rows["power"][:, 0], oracle.welch(wire.values(name, codes), size))


def test_largest_size(wirefft):
    codes = wire.random_codes("ri8", 2**24)
    rows = analyse(wirefft, "ri8", codes, 2**24, compute_threads=1, compute_streams=1)
    oracle.assert_close(rows["power"][:, 0], oracle.welch(wire.values("ri8", codes), 2**24))


@pytest.mark.parametrize("average", [1, 3, 32, 33, 250, 5000])
def test_rows_and_their_times(wirefft, average):
    codes = wire.random_codes("ci8", 300_001)
    start = "2026-03-01T12:00:00.25Z"
    settings = {"fft_hop": 48, "input_start_time": start, "compute_block_size": "64KiB"}
    rows = analyse(wirefft, "ci8", codes, 64, "--average", average, rate=3e6, **settings)
    oracle.assert_rows(rows, wire.values("ci8", codes), 64, average, hop=48)
    samples = np.arange(len(rows)) * average * 48
    np.testing.assert_array_equal(rows["sample"], samples)
    np.testing.assert_array_equal(rows["time_ns"], 1772366400_250000000 + samples * 1000 // 3)
    assert wirefft.sidecar()["time_source"] == "start_time"


def test_hop_longer_than_the_frame(wirefft):
    codes = wire.random_codes("ci8", 2_000_000)
    settings = {"fft_hop": 300_000, "compute_block_size": "64KiB"}
    rows = analyse(wirefft, "ci8", codes, 64, "--average", 2, **settings)
    oracle.assert_rows(rows, wire.values("ci8", codes), 64, 2, hop=300_000)


def test_default_integration_is_a_tenth_of_a_second(wirefft):
    rows = analyse(wirefft, "ci8", wire.random_codes("ci8", 250_000), 1024)
    assert rows["frames"][:, 0].tolist() == [98, 98, 48]
    assert (rows["time_ns"][0], wirefft.sidecar()["time_source"]) == (0, "none")


def test_a_long_mean_keeps_its_accuracy(wirefft):
    frame = wire.random_codes("ri8", 8, seed=3)
    rows = analyse(wirefft, "ri8", wire.pack("ri8", frame) * 2**21, 8, "--average", 2**21)
    expected = oracle.welch(wire.values("ri8", frame), 8)
    np.testing.assert_allclose(rows["power"][0, 0], expected, rtol=2e-6)


def test_full_scale_tone_reads_one_at_its_frequency(wirefft):
    codes = wire.tone_codes(8192, -100 / 1024, amplitude=32767 / 32768)
    (row,) = analyse(wirefft, "ci16_le", codes, 1024, rate=1.024e6, input_frequency="5000000000")
    peak = row["power"][0].argmax()
    assert row["power"][0, peak] == pytest.approx(1, rel=1e-3)
    assert row["first_frequency_hz"][0] + peak * wirefft.sidecar()["bin_width_hz"] == 5e9 - 100e3


def test_inverted_and_swapped_complex_input(wirefft):
    codes = wire.random_codes("ci16_le", 4096)
    x = wire.values("ci16_le", codes)
    rows = analyse(wirefft, "ci16_le", codes, 64, "--products", "complex", input_inverted=True)
    oracle.assert_close(rows["complex"][:, 0], oracle.spectra(x.conj(), 64))
    rows = analyse(wirefft, "ci16_le", codes, 64, "--products", "complex", input_swap_iq=True)
    oracle.assert_close(rows["complex"][:, 0], oracle.spectra(x.imag + 1j * x.real, 64))


def test_inverted_real_input_ends_at_its_frequency(wirefft):
    codes = wire.random_codes("ri8", 4096)
    settings = {"input_inverted": True, "input_frequency": "1GHz"}
    rows = analyse(wirefft, "ri8", codes, 64, "--products", "complex", rate=1e9, **settings)
    expected = oracle.spectra(wire.values("ri8", codes), 64)[:, ::-1].conj()
    oracle.assert_close(rows["complex"][:, 0], expected)
    assert rows["first_frequency_hz"][0, 0] == 500e6


@pytest.mark.parametrize(("name", "run"), [("ci8", 1), ("ri10_be", 4), ("ri16_le", 1)])
def test_interleaved_signals_with_their_own_frequency_and_calibration(wirefft, name, run):
    signals = [wire.random_codes(name, 12_000, seed) for seed in range(3)]
    mixed = np.stack([codes.reshape(-1, run, codes.shape[1]) for codes in signals], axis=1)
    settings = {
        "input_interleave": 3,
        "input_interleave_run": run,
        "input_signals": "2,0",
        "input_frequency": "[2e6, 3e6]",
        "fft_calibration_db": "0,-10",
    }
    rows = analyse(wirefft, name, mixed, 128, **settings)
    oracle.assert_close(rows["power"][:, 0], oracle.welch(wire.values(name, signals[2]), 128))
    oracle.assert_close(rows["power"][:, 1], oracle.welch(wire.values(name, signals[0]), 128) / 10)
    assert np.diff(rows["first_frequency_hz"][0]) == 1e6
    assert wirefft.sidecar()["signals"] == [2, 0]


def test_results_do_not_depend_on_blocks_or_streams(wirefft):
    codes = wire.random_codes("ci16_le", 3_000_000)
    results = [
        analyse(
            wirefft,
            *("ci16_le", codes, 1024, "--average", 700),
            compute_block_size=block,
            compute_streams=streams,
            compute_threads=streams,
        )
        for block, streams in (("64KiB", 1), ("200KiB", 3), ("8MiB", 4))
    ]
    oracle.assert_rows(results[0], wire.values("ci16_le", codes), 1024, 700)
    for other in results[1:]:
        np.testing.assert_allclose(other["power"], results[0]["power"], rtol=2e-7)


@pytest.mark.parametrize("name", ["ci16_le", "ri8", "rf32_le"])
@pytest.mark.parametrize(("size", "length"), [(2048, 512), (1000, 333), (512, 511), (16, 2)])
@pytest.mark.parametrize("detrend", [False, "constant"])
def test_frames_are_padded_as_scipy_pads_them(wirefft, name, size, length, detrend):
    codes = wire.random_codes(name, 20_000)
    settings = {"fft_length": length, "fft_overlap": 0.25, "fft_scaling": "density"}
    settings |= {"fft_detrend": detrend or "none", "fft_window": "hamming"}
    rows = analyse(wirefft, name, codes, size, "--average", 10**6, **settings)
    x = wire.values(name, codes)
    _, power = scipy.signal.welch(
        x,
        wirefft.sidecar()["sample_rate_hz"],
        "hamming",
        length,
        round(length / 4),
        size,
        detrend,
        name[0] == "r",
    )
    oracle.assert_close(rows["power"][0, 0], oracle.ascending(x, power))


def test_padding_is_no_part_of_the_frame_before_a_nan(wirefft):
    codes = wire.random_codes("rf32_le", 990)
    codes[99::198] = np.nan
    rows = analyse(wirefft, "rf32_le", codes, 512, "--products", "complex", fft_length=99)
    assert list(rows["frames"][:, 0]) == [1, 0] * 5
    frames = np.nan_to_num(codes).reshape(10, 99) * oracle.prototype(99, 1)
    oracle.assert_close(rows["complex"][:, 0], np.fft.rfft(frames, 512))


@pytest.mark.filterwarnings("ignore:This window is not suitable")
@pytest.mark.parametrize(
    "window",
    [
        ("kaiser", 8.6),
        ("kaiser", 0),
        ("kaiser", 38),
        ("chebwin", 100),
        ("chebwin", 30),
        ("tukey", 0.25),
        ("tukey", 0),
        ("tukey", 1),
    ],
)
@pytest.mark.parametrize(("size", "length"), [(8, 8), (1024, 777), (65536, 65536)])
def test_windows_with_a_parameter_are_scipy_s(wirefft, window, size, length):
    codes = wire.random_codes("ci16_le", length)
    settings = {"fft_length": length, "fft_window": f"{window[0].title()} {window[1]}"}
    rows = analyse(wirefft, "ci16_le", codes, size, "--products", "complex", **settings)
    weighted = wire.values("ci16_le", codes) * scipy.signal.get_window(window, length)
    oracle.assert_close(rows["complex"][0, 0], np.fft.fftshift(np.fft.fft(weighted, size)))
    assert wirefft.sidecar()["config"]["fft"]["window"] == f"{window[0]} {window[1]}"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fft.window": "kaiser"}, 'fft.window: kaiser needs its beta, as in "kaiser 8.6"'),
        ({"fft.window": "tukey 1.5"}, "fft.window: 1.5 is outside 0 to 1"),
        ({"fft.window": "hann 3"}, "fft.window: hann takes no number"),
        ({"fft.length": 4097}, "fft.length: 4097 is more than fft.size"),
        ({"fft.length": 100, "fft.taps": 2}, "fft.taps: a frame that is padded"),
    ],
)
def test_a_window_or_a_length_that_cannot_be_is_named(wirefft, url, settings, words):
    assert words in wirefft.call("check", url, settings=settings, status=2)
