"""What rows should hold, from SciPy in float64, and the accuracy that wirefft promises."""

import struct

import numpy as np
import scipy.fft
import scipy.signal


def ascending(x, spectra):
    return scipy.fft.fftshift(spectra, axes=-1) if np.iscomplexobj(x) else spectra


def welch(x, size, *, hop=None, window="hann", scaling="spectrum", rate=1.0):
    _, power = scipy.signal.welch(
        x,
        fs=rate,
        window=window,
        nperseg=size,
        noverlap=size - (hop or size),
        detrend=False,
        scaling=scaling,
        return_onesided=not np.iscomplexobj(x),
    )
    return ascending(x, power)


def frames(x, size, hop=None):
    return np.lib.stride_tricks.sliding_window_view(x, size)[:: hop or size]


def spectra(x, size, *, hop=None, window="hann"):
    weighted = frames(x, size, hop) * scipy.signal.get_window(window, size)
    transform = scipy.fft.fft if np.iscomplexobj(x) else scipy.fft.rfft
    return ascending(x, transform(weighted, axis=-1))


def rows(x, size, average, *, hop=None, missing=None):
    """Each row's power and frame count, leaving out the frames that lack a sample."""
    cut = frames(x, size, hop)
    _, power = scipy.signal.periodogram(
        cut,
        window="hann",
        detrend=False,
        scaling="spectrum",
        return_onesided=not np.iscomplexobj(x),
    )
    power = ascending(x, power)
    whole = np.ones(len(cut), bool) if missing is None else ~frames(missing, size, hop).any(axis=1)
    means, counts = [], []
    for at in range(0, len(cut), average):
        taken = power[at : at + average][whole[at : at + average]]
        means.append(taken.mean(axis=0) if len(taken) else np.full(power.shape[1], np.nan))
        counts.append(len(taken))
    return np.array(means), np.array(counts)


def lost_mask(n_packets, per_packet, lost):
    return np.repeat(np.isin(np.arange(n_packets), list(lost)), per_packet)


def assert_close(actual, expected):
    """Each row within 1e-5 of its norm, and power within 0.01 dB down to 60 dB below its peak."""
    actual, expected = np.atleast_2d(actual), np.atleast_2d(expected)
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    filled = ~np.isnan(expected).any(axis=-1)
    actual, expected = actual[filled], expected[filled]
    error = np.linalg.norm(actual - expected, axis=-1)
    np.testing.assert_array_less(error, 1e-5 * np.linalg.norm(expected, axis=-1) + 1e-300)
    if not np.iscomplexobj(expected):
        strong = expected > 1e-6 * expected.max(axis=-1, keepdims=True)
        np.testing.assert_array_less(np.abs(10 * np.log10(actual[strong] / expected[strong])), 0.01)


def assert_rows(actual, x, size, average, *, signal=0, **keywords):
    power, counts = rows(x, size, average, **keywords)
    np.testing.assert_array_equal(actual["frames"][:, signal], counts)
    assert_close(actual["power"][:, signal], power)


def read_fil(path):
    """Knows only SIGPROC's standard keywords, as PRESTO and blimpy do."""
    types = dict.fromkeys(
        ["telescope_id", "machine_id", "data_type", "nchans", "nbits", "nifs"], "<i"
    )
    types |= dict.fromkeys(["tstart", "tsamp", "fch1", "foff", "src_raj", "src_dej"], "<d")
    with path.open("rb") as stream:

        def take(code):
            return struct.unpack(code, stream.read(struct.calcsize(code)))[0]

        def text():
            return stream.read(take("<i")).decode()

        assert text() == "HEADER_START"
        header = {}
        while (key := text()) != "HEADER_END":
            header[key] = text() if key == "source_name" else take(types[key])
        return header, np.frombuffer(stream.read(), "<f4").reshape(-1, header["nchans"])
