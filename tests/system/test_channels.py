"""Input that arrives split into channels, from a board with a header of its own."""

import itertools
import json

import numpy as np
import pytest
import scipy.fft

import channelised
import harness
import oracle
import wire
from channelised import Sender
from test_slices import assert_slices_make_the_whole

pytestmark = pytest.mark.engine

CODES = channelised.random_codes("ci8", 2, 12, 512)
LOST = [(0, 1), (5, 0), (6, 0), (20, 2), *((n, 1) for n in range(32, 48)), (63, 2)]
ALL = ["power", "max", "min", "kurtosis", "occupancy", "cross", "stokes"]
AXES = ["time", "channel", "signal"]


def analyse(wirefft, sender, *flags, **settings):
    named = {key.replace("__", "."): value for key, value in settings.items()}
    return wirefft.analyse(sender.packets, *flags, settings={**sender.settings, **named})


@pytest.mark.parametrize(
    "order",
    [
        *map(list, itertools.permutations(AXES)),
        ["signal", "channel", "time", "signal:2"],
        ["time", "signal", "channel", "time:4"],
        ["channel", "time", "signal", "channel:2", "time:2"],
    ],
    ids="-".join,
)
@pytest.mark.parametrize("size", [1, 16])
def test_every_order_of_the_axes(wirefft, order, size):
    sender = Sender(channelised.random_codes("ci8", 4, 12, 256), order=order, lost=LOST[:4])
    rows = analyse(wirefft, sender, "--fft", size, "--average", 5)
    channelised.assert_rows(rows, channelised.spectra(sender.x, size), 5)


@pytest.mark.parametrize("name", ["ci4_le", "ci4_be", "co4_be", "cu2_le", "ci12_be", "cf32_le"])
@pytest.mark.parametrize("size", [1, 8])
def test_formats(wirefft, name, size):
    sender = Sender(channelised.random_codes(name, 2, 12, 256), name=name, lost=LOST[:4])
    rows = analyse(wirefft, sender, "--fft", size, "--average", 9)
    channelised.assert_rows(rows, channelised.spectra(sender.x, size), 9)


@pytest.mark.parametrize(
    "fft",
    [{}, {"size": 2}, {"size": 6}, {"size": 16, "taps": 4}, {"size": 32, "hop": 8}],
    ids=str,
)
def test_every_product_with_loss_in_some_channels(wirefft, fft):
    sender = Sender(CODES, lost=LOST)
    flags = ["--products", ",".join(ALL), "--average", 7]
    keys = {"fft__taps": fft.get("taps", 1), "outputs__threshold_db": -12}
    keys |= {"fft__size": fft["size"]} if fft else {}
    keys |= {"fft__overlap": 0.75} if "hop" in fft else {}
    rows = analyse(wirefft, sender, *flags, **keys)
    z = channelised.spectra(sender.x, **fft)
    channelised.assert_rows(rows, z, 7, set(ALL) - {"kurtosis"}, threshold_db=-12)
    wanted = channelised.rows(z, 7)["kurtosis"]
    np.testing.assert_allclose(rows["kurtosis"], wanted, atol=1e-4)
    counters = wirefft.sidecar()["counters"]
    assert counters["samples_missing"] == np.isnan(sender.x).sum()
    assert counters["samples"] == np.isfinite(sender.x).sum()


@pytest.mark.parametrize("size", [1, 8])
def test_complex_is_each_channels_samples_or_spectrum(wirefft, size):
    sender = Sender(CODES, lost=LOST)
    rows = analyse(wirefft, sender, "--products", "complex", "--fft", size)
    z = channelised.spectra(np.nan_to_num(sender.x), size) * (size / 2 if size > 1 else 1)
    wanted = z.transpose(2, 0, 1, 3).reshape(rows["complex"].shape)
    np.testing.assert_allclose(rows["complex"], wanted, atol=1e-5)
    whole = ~np.isnan(channelised.spectra(sender.x, size)).any(axis=-1)
    np.testing.assert_array_equal(rows["channel_frames"], whole.transpose(2, 0, 1))


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("width", [1000, -1000, 750, -750])
def test_a_tone_is_at_its_frequency_and_level(wirefft, width, inverted, size):
    x = np.zeros((1, 12, 512), complex)
    x[0, 3] = wire.tone(512, -0.25 if inverted else 0.25)
    sender = Sender(channelised.codes_of("ci16_le", x), name="ci16_le")
    keys = {"input__channels__width": width, "input__inverted": inverted}
    row = analyse(wirefft, sender, "--fft", size, "--average", 512, **keys)[0]
    hz, peak = channelised.frequencies(row), row["power"][0].argmax()
    assert hz[peak] == pytest.approx(1e6 + 3 * width + 250 * (size > 1), abs=1e-6)
    assert row["power"][0, peak] == pytest.approx(0.25, rel=1e-4)
    assert len(hz) == 12 * (1 if size == 1 else size * abs(width) // 1000)
    about = wirefft.sidecar()
    assert (about["channels"], about["channel_width_hz"]) == (12, width)


def test_oversampled_descending_channels_keep_their_central_bins(wirefft):
    sender = Sender(CODES, lost=LOST)
    rows = analyse(wirefft, sender, "--fft", 16, "--average", 4, input__channels__width=-750)
    channelised.assert_rows(rows, channelised.spectra(sender.x[:, ::-1], 16, kept=12), 4)


@pytest.mark.parametrize("size", [1, 16])
def test_a_density_of_noise_does_not_depend_on_the_split(wirefft, size):
    x = wire.noise(8 * 8192, 0.02).reshape(1, 8, -1)
    sender = Sender(channelised.codes_of("ci16_le", x), name="ci16_le", times=64)
    keys = {"fft__scaling": "density", "input__channels__width": 750}
    rows = analyse(wirefft, sender, "--fft", size, "--average", 8192, **keys)
    assert rows["power"].mean() == pytest.approx(0.02 / 1000, rel=0.03)


@pytest.mark.parametrize(("first", "count"), [(100, 12), (104, 4), (101, 9), (98, 20)])
def test_any_range_of_channels_can_be_taken(wirefft, first, count):
    sender = Sender(CODES, first=100, lost=LOST[1:4])
    keys = {"input__header__channel__first": first, "input__channels__count": count}
    rows = analyse(wirefft, sender, "--average", 50, **keys)
    x = np.pad(sender.x, [(0, 0), (100, 100), (0, 0)], constant_values=np.nan)
    x = x[:, first : first + count]
    channelised.assert_rows(rows, channelised.spectra(x), 50)
    assert wirefft.sidecar()["counters"]["samples_missing"] == np.isnan(x).sum()
    assert ("only 12 of the 20 channels" in wirefft.log) == (count == 20)
    assert wirefft.dropped() == ({"foreign": 2 * 64 - 3} if count == 4 else {})


@pytest.mark.parametrize(("size", "band", "bins"), [(1, (2.5, 7), (3, 8)), (8, (2, 6), (20, 53))])
def test_a_band(wirefft, size, band, bins):
    sender = Sender(CODES, lost=LOST)
    hz = ",".join(str(1e6 + 1000 * edge) for edge in band)
    rows = analyse(wirefft, sender, "--fft", size, "--average", 9, outputs__band=hz)
    wanted = channelised.rows(channelised.spectra(sender.x, size), 9)
    np.testing.assert_allclose(rows["power"], wanted["power"][..., slice(*bins)], rtol=1e-4)
    channels = slice(bins[0] // size, (bins[1] - 1) // size + 1)
    np.testing.assert_array_equal(rows["channel_frames"], wanted["channel_frames"][..., channels])


def test_reordered_and_repeated_packets(wirefft):
    sender = Sender(CODES, lost=LOST)
    rng = np.random.default_rng(0)
    order = np.argsort(np.arange(len(sender.packets)) + rng.uniform(0, 12, len(sender.packets)))
    sender.packets = [sender.packets[at] for at in order]
    sender.packets.insert(90, sender.packets[88])
    rows = analyse(wirefft, sender, "--average", 50)
    channelised.assert_rows(rows, channelised.spectra(sender.x), 50)
    assert wirefft.dropped() == {"duplicate": 1}


def test_a_sample_that_is_not_finite_costs_only_its_channel(wirefft):
    codes = channelised.random_codes("cf32_le", 2, 12, 256)
    codes[1, 5, 77, 0] = np.inf
    sender = Sender(codes, name="cf32_le")
    sender.x[1, 5, 77] = np.nan
    for size in (1, 8):
        rows = analyse(wirefft, sender, "--fft", size, "--average", 10)
        channelised.assert_rows(rows, channelised.spectra(sender.x, size), 10)


def test_results_do_not_depend_on_blocks_or_on_other_outputs(wirefft):
    sender = Sender(channelised.random_codes("ci8", 2, 64, 8192), per_packet=16, lost=LOST)
    config = """outputs = ( { path = "a.npy"; average = 1000; },
        { path = "b.npy"; average = 3; fft = { size = 256; }; signals = [1]; } );"""
    settings = {**sender.settings, "compute.block_size": "64KiB"}
    wirefft.run(
        "-c", wirefft.write("c.conf", config), wirefft.capture(sender.packets), settings=settings
    )
    channelised.assert_rows(wirefft.rows("a.npy"), channelised.spectra(sender.x), 1000)
    channelised.assert_rows(wirefft.rows("b.npy"), channelised.spectra(sender.x[1:], 256), 3)


def write_fil(wirefft, sender, *flags, **settings):
    source = wirefft.capture(sender.packets)
    wirefft.run(source, "-o", "a.fil", *flags, settings={**sender.settings, **settings})
    return oracle.read_fil(wirefft.folder / "a.fil")


def test_an_empty_channel_of_a_fil_holds_its_mean(wirefft):
    x = wire.noise(12 * 8192, 1e-3).reshape(1, 12, -1) * np.arange(1, 13)[:, None] ** 0.5
    lost = [(n, 1) for n in (0, 1, 500, 501, 502, 503)]
    sender = Sender(channelised.codes_of("ci16_le", x), name="ci16_le", lost=lost)
    header, data = write_fil(wirefft, sender, "--average", 16)
    assert [header[key] for key in ("fch1", "foff", "tsamp")] == pytest.approx(
        [1.011, -1e-3, 0.016]
    )
    wanted = channelised.rows(channelised.spectra(sender.x), 16)["power"][:, 0, ::-1]
    empty = np.isnan(wanted)
    assert empty.sum() == 3 * 4
    np.testing.assert_allclose(data[~empty], wanted[~empty], rtol=1e-5)
    np.testing.assert_allclose((data / np.nanmean(wanted, axis=0))[empty], 1, atol=0.12)


@pytest.mark.parametrize("size", [1, 8])
def test_a_stokes_fil(wirefft, size):
    sender = Sender(CODES, lost=[(20, 2), (21, 2)])
    header, data = write_fil(
        wirefft, sender, "--products", "stokes", "--fft", size, "--average", 16 // size
    )
    wanted = channelised.rows(channelised.spectra(sender.x, size), 16 // size)["stokes"][..., ::-1]
    assert (header["nifs"], header["nchans"]) == (4, 12 * size)
    data, known = data.reshape(wanted.shape), ~np.isnan(wanted)
    assert np.isfinite(data).all()
    assert not known.all()
    np.testing.assert_allclose(data[known], wanted[known], atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.peers
def test_blimpy_reads_a_stokes_fil_of_plain_input(wirefft):
    blimpy = pytest.importorskip("blimpy")
    x = wire.tone(4096, 0.25, 0.25)
    packets = wire.counter_signals(
        "ci16_le", [wire.codes_of("ci16_le", y) for y in (x, -1j * x)], 256
    )
    settings = wire.counter_settings("ci16_le", 1e6, input_frequency=1e9, fft_size=64)
    flags = ["-o", "a.fil", "--products", "stokes", "--average", 8]
    wirefft.run(wirefft.capture(packets), *flags, settings=settings)
    read = blimpy.Waterfall(str(wirefft.folder / "a.fil"))
    peak = read.data[0, 0].argmax()
    assert read.data.shape == (8, 4, 64)
    assert read.container.populate_freqs()[peak] == pytest.approx(1000.25)
    np.testing.assert_allclose(read.data[3, :, peak], [0.125, 0, 0, 0.125], atol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.peers
def test_a_dispersed_pulsar_folds_despite_loss(wirefft, size):
    readers = pytest.importorskip("sigpyproc.readers")
    width, period, dm, count = 125e3, 0.0337, 26.8, 2**18
    phase = np.arange(count) / width / period % 1
    offset_mhz = scipy.fft.fftfreq(count, 1e6 / width)
    x = np.empty((1, 32, count), complex)
    for channel in range(32):
        pulses = wire.noise(count, 0.01, channel) * np.exp(-(((phase - 0.5) / 0.01) ** 2))
        mhz = 2 - channel * width / 1e6 + offset_mhz
        turns = 4.148808e9 * dm * mhz**2 / (400**2 * (400 + mhz))
        x[0, channel] = scipy.fft.ifft(scipy.fft.fft(pulses) * np.exp(2j * np.pi * turns))
        x[0, channel] += wire.noise(count, 0.02, 100 + channel)
    lost = set(map(tuple, np.argwhere(np.random.default_rng(1).random((1024, 4)) < 0.03)))
    sender = Sender(channelised.codes_of("ci8", x.conj()), per_packet=8, times=256, lost=lost)
    keys = {"sample_rate": width, "frequency": 402e6, "channels.width": -width, "inverted": True}
    settings = {f"input.{key}": value for key, value in keys.items()}
    write_fil(wirefft, sender, "--fft", size, "--average", 16 // size, **settings)
    reader = readers.FilReader(str(wirefft.folder / "a.fil"))
    oracle.assert_pulsar(reader, period, dm)


@pytest.mark.parametrize("size", [1, 8])
def test_a_burst_is_one_event_and_loss_is_none(wirefft, size):
    x = wire.noise(32 * 16384, 1e-4).reshape(1, 32, -1)
    x[0, 9, 8192:10240] += wire.tone(2048, 0.25, 0.1)
    lost = [
        *((n, 0) for n in range(10, 90)),
        *((n, 5) for n in range(300, 700)),
        (1100, 2),
        (1101, 2),
    ]
    sender = Sender(channelised.codes_of("ci16_le", x), name="ci16_le", lost=lost)
    keys = {"input__max_gap": 60, "detect__path": "events.jsonl", "detect__integration": 0.128}
    analyse(wirefft, sender, "--fft", size, **keys)
    (event,) = wirefft.events()
    assert event["peak_hz"] == pytest.approx(1e6 + 9000 + 250 * (size > 1), abs=20)
    assert (event["sample"], event["duration_s"]) == (8192, 2.048)
    assert event["peak_db"] == pytest.approx(-20, abs=0.5)


@pytest.mark.parametrize("flags", [["--average", 24], ["--fft", 16, "--average", 3]], ids=str)
def test_slices_make_the_whole(wirefft, flags):
    lost = [(n, 0) for n in (*range(335, 350), 5, 700)]
    sender = Sender(channelised.random_codes("ci8", 2, 12, 8192), per_packet=12, lost=lost)
    source = wirefft.write("in.bin", b"".join(sender.packets))
    settings = {**sender.settings, "input.packet_bytes": len(sender.packets[0])}
    assert_slices_make_the_whole(
        wirefft, 3, source, *flags, settings=settings, kinds=("npy", "fil")
    )


def test_slices_of_several_groups_make_the_whole(wirefft):
    lost = [(n, 1) for n in (*range(335, 350), 5, 700)]
    sender = Sender(channelised.random_codes("ci8", 2, 12, 8192), lost=lost)
    source = wirefft.capture(sender.packets)
    assert_slices_make_the_whole(
        wirefft, 3, source, "--average", 24, settings=sender.settings, kinds=("npy", "fil")
    )


def test_live_with_a_group_that_stops(wirefft, url, port):
    lost = [(n, 2) for n in range(100, 256)]
    sender = Sender(channelised.random_codes("ci8", 2, 12, 2048), lost=lost)
    settings = {**sender.settings, "input.max_gap": 60}
    daemon = wirefft.start(url, "-o", "out.npy", "--average", 64, settings=settings)
    harness.send(sender.packets, port)
    harness.wait_for(lambda: daemon.status()["outputs"][0]["rows"] > 8, "rows")
    view = harness.wait_for(lambda: daemon.get("/spectrum?columns=12"), "the view")
    assert view[0] == 200
    json.loads(view[1], parse_constant=pytest.fail)
    daemon.stop()
    channelised.assert_rows(wirefft.rows(), channelised.spectra(sender.x), 64)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"outputs.tune.frequency": "1M", "outputs.tune.decimate": 4}, "tune does not work"),
        ({"outputs.products": "iq"}, "iq"),
        ({"snapshot.path": "s", "detect.path": "e.jsonl"}, "snapshot.path"),
        ({"input.format": "ri8"}, "input.format"),
        ({"input.record_samples": 64}, "input.record_samples"),
        ({"input.channels.order": "time,channel"}, 'lacks "signal"'),
        ({"input.channels.order": "time,chanel,signal"}, 'did you mean "channel"'),
        ({"input.channels.order": "time:2,channel,signal,time"}, "out of place"),
        ({"input.channels.order": "time,channel,signal,channel:3"}, "must divide"),
        ({"input.channels.width": 0}, "input.channels.width"),
        ({"input.channels.width": 1500, "fft.size": 8}, "cannot be split"),
        ({"input.channels.width": 700, "fft.size": 8}, "whole, even"),
        ({"fft.size": 3}, "fft.size"),
        ({"fft.taps": 4}, "fft.taps"),
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_by_name(wirefft, keys, words):
    sender = Sender(CODES)
    source = wirefft.capture(sender.packets)
    assert words in wirefft.run(source, "-o", "a.npy", settings=sender.settings | keys, status=2)
    assert not wirefft.files("a.npy")


@pytest.mark.parametrize(("per_packet", "status"), [(2, 2), (3, 1), (5, 1), (8, 2)])
def test_a_wrong_number_of_channels_in_a_packet_is_named(wirefft, per_packet, status):
    sender = Sender(CODES)
    settings = {**sender.settings, "input.channels.per_packet": per_packet}
    assert "input.channels.per_packet" in wirefft.run(
        wirefft.capture(sender.packets), "-o", "a.npy", settings=settings, status=status
    )
