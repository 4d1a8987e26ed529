"""Filterbank files in the readers that astronomers use."""

import numpy as np
import pytest

import wire


def with_blimpy(path):
    waterfall = pytest.importorskip("blimpy").Waterfall(str(path))
    return waterfall.get_freqs(), waterfall.data[:, 0], waterfall.header["tstart"]


def with_sigpyproc(path):
    reader = pytest.importorskip("sigpyproc.readers").FilReader(str(path))
    header = reader.header
    return header.chan_freqs, reader.read_block(0, header.nsamples).data.T, header.tstart


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("read", [with_blimpy, with_sigpyproc])
@pytest.mark.parametrize(
    ("name", "inverted", "mhz"), [("ci16_le", False, 1401), ("ri16_le", True, 1399)]
)
@pytest.mark.peers
def test_a_tone_lies_at_its_true_frequency(wirefft, read, name, inverted, mhz):
    codes = wire.tone_codes(256 * 40, 1 / 8)[:, : 1 + (name[0] == "c")]
    flags = ["--format", name, "--rate", "8M", "--frequency", "1400M", "--fft", 256, "--average", 4]
    settings = {"input.inverted": inverted, "input.start_time": "2026-03-01T12:00:00Z"}
    wirefft.run(
        wirefft.write("in", wire.pack(name, codes)), *flags, "-o", "out.fil", settings=settings
    )
    frequencies, power, mjd = read(wirefft.folder / "out.fil")
    assert (len(power), mjd) == (10, 61100.5)
    np.testing.assert_allclose(frequencies[power.argmax(axis=1)], mhz, atol=1e-4)
