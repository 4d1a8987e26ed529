"""What a pulsar astronomer needs of .fil files."""

import numpy as np
import pytest
import scipy.fft

import harness
import oracle
import wire

SOURCE = {
    "outputs.source_name": "J0034-0034",
    "outputs.ra": "03:32:59.4",
    "outputs.dec": "-00:34:43.5",
    "outputs.telescope_id": 4,
}
RATE, CENTRE_MHZ, PERIOD_S, DM = 4e6, 400, 0.0337, 26.8


def write_fil(wirefft, x, name, lost=(), **settings):
    packets = wire.counter_signals("ci8", [wire.codes_of("ci8", x)], 1024, lost=lost)
    settings |= wire.counter_settings(
        "ci8", RATE, input_frequency=CENTRE_MHZ * 1e6, fft_size=64, fft_taps=4
    )
    wirefft.run(wirefft.capture(packets), "-o", name, "--average", 8, settings=settings)
    return wirefft.folder / name


def test_source_and_telescope(wirefft):
    header, _ = oracle.read_fil(write_fil(wirefft, wire.noise(8192, 0.01), "a.fil", **SOURCE))
    assert (header["source_name"], header["telescope_id"]) == ("J0034-0034", 4)
    assert (header["src_raj"], header["src_dej"]) == (33259.4, -3443.5)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ra", "24:00:00"),
        ("ra", "53.2"),
        ("ra", "-01:00:00"),
        ("ra", "1:2:3e1"),
        ("dec", "10:60:00"),
        ("dec", "91:00"),
        ("bits", 16),
        ("source_name", "x" * 80),
    ],
)
def test_bad_header_values_are_refused(wirefft, url, key, value):
    assert f"outputs.{key}:" in wirefft.call(
        "check", url, "-o", "a.fil", settings={f"outputs.{key}": value}, status=2
    )


@pytest.mark.parametrize("n_packets", [4, 600])
def test_bytes_give_the_power_back_through_the_sidecar(wirefft, n_packets):
    x = wire.noise(n_packets * 1024, 0.01)
    x[400 * 1024 : 401 * 1024] *= 4
    lost = [(0, 1), (0, 30), (0, 31)]
    _, power = oracle.read_fil(write_fil(wirefft, x, "a.fil", lost))
    header, codes = oracle.read_fil(write_fil(wirefft, x, "b.fil", lost, **{"outputs.bits": 8}))
    about = wirefft.sidecar("b.fil")
    assert (header["nbits"], codes.shape) == (8, power.shape)
    assert about["repeated_rows"] == wirefft.sidecar("a.fil")["repeated_rows"]

    wanted = (power - about["channel_offsets"]) / about["channel_scales"]
    np.testing.assert_allclose(codes, np.clip(wanted, 0, 255), atol=0.501)
    assert about["clipped_values"] == np.sum(wanted >= 255.5)
    assert (about["clipped_values"] > 0) == (n_packets > 400)


def test_bytes_are_not_fitted_to_a_senders_first_zeros(wirefft):
    x = wire.noise(600 * 1024, 0.01) * (np.arange(600 * 1024) > 300 * 1024)
    _, codes = oracle.read_fil(write_fil(wirefft, x, "a.fil", **{"outputs.bits": 8}))
    assert not codes[:590].any()
    assert (codes[610:].mean(), codes[610:].std()) == pytest.approx((72, 12), abs=1)


def test_the_sidecar_that_brings_the_scaling_keeps_the_counters(wirefft, url, port):
    settings = wire.counter_settings("ci8", RATE, fft_size=64, outputs_bits=8, input_max_gap=60)
    daemon = wirefft.start(url, "-o", "a.fil", "--average", 8, settings=settings)
    harness.send(wire.counter_data("ci8", wire.random_codes("ci8", 300 * 1024), 1024), port)

    def scaled():
        about = wirefft.files("a.fil.json") and wirefft.sidecar("a.fil")
        return about if about and about.get("channel_scales") else None

    assert harness.wait_for(scaled, "the scaling")["counters"]["packets"] >= 128
    daemon.stop()


def dispersed_pulsar(count):
    """Noise-like pulses, through the cold plasma's transfer function."""
    phase = np.arange(count) / RATE / PERIOD_S % 1
    pulses = wire.noise(count, 0.01, seed=1) * np.exp(-(((phase - 0.5) / 0.01) ** 2))
    mhz = scipy.fft.fftfreq(count, 1e6 / RATE)
    turns = 4.148808e9 * DM * mhz**2 / (CENTRE_MHZ**2 * (CENTRE_MHZ + mhz))
    return scipy.fft.ifft(scipy.fft.fft(pulses) * np.exp(2j * np.pi * turns)) + wire.noise(
        count, 0.02
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("bits", [32, 8])
@pytest.mark.peers
def test_a_dispersed_pulsar_folds_at_its_period_and_dm_despite_loss(wirefft, bits):
    readers = pytest.importorskip("sigpyproc.readers")
    lost = [(0, n) for n in np.random.default_rng(1).choice(np.arange(9, 8190), 82, replace=False)]
    path = write_fil(
        wirefft, dispersed_pulsar(2**23), "psr.fil", lost, **SOURCE, **{"outputs.bits": bits}
    )
    assert wirefft.sidecar("psr.fil")["counters"]["samples_missing"] == 82 * 1024
    reader = readers.FilReader(str(path))
    assert (reader.header.source, reader.header.telescope) == ("J0034-0034", "Parkes")
    oracle.assert_pulsar(reader, PERIOD_S, DM)
