"""What rows should hold, from SciPy in float64, and the accuracy that wirefft promises."""

import itertools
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


def prototype(size, taps, window="hann"):
    weights = scipy.signal.get_window(window, taps * size)
    return weights * np.sinc(np.arange(taps * size) / size - taps / 2) if taps > 1 else weights


def channelise(x, size, taps=1, *, hop=None, window="hann"):
    """X for each frame, and the factor for each bin that takes |X|^2 to P."""
    weights = prototype(size, taps, window)
    folded = (frames(x, taps * size, hop or size) * weights).reshape(-1, taps, size).sum(axis=1)
    transform = scipy.fft.fft if np.iscomplexobj(x) else scipy.fft.rfft
    spectra = ascending(x, transform(folded, axis=-1))
    scale = np.full(spectra.shape[1], 1 / weights.sum() ** 2)
    scale[1:-1] *= 1 if np.iscomplexobj(x) else 2
    return spectra, scale


def statistics(z, whole, threshold_db):
    """One row's products. `z` is [signal, frame, bin], scaled so that |z|^2 is P."""
    row = {name: [] for name in ("power", "max", "min", "kurtosis", "occupancy", "cross")}
    nothing = np.full(z.shape[-1], np.nan)
    for own, taken in zip(z, whole, strict=True):
        p, m = np.abs(own[taken]) ** 2, taken.sum()
        row["power"].append(p.mean(axis=0) if m else nothing)
        row["max"].append(p.max(axis=0) if m else nothing)
        row["min"].append(p.min(axis=0) if m else nothing)
        row["occupancy"].append((p > 10 ** (threshold_db / 10)).mean(axis=0) if m else nothing)
        row["kurtosis"].append(
            (m + 1) / (m - 1) * (m * (p**2).sum(axis=0) / p.sum(axis=0) ** 2 - 1)
            if m > 1
            else nothing
        )
    row["pair_frames"] = []
    for i, j in itertools.combinations(range(len(z)), 2):
        both = whole[i] & whole[j]
        xx, yy, xy = (
            (z[a, both] * z[b, both].conj()).mean(axis=0) if both.any() else nothing + 0j
            for a, b in ((i, i), (j, j), (i, j))
        )
        row["pair_frames"].append(both.sum())
        row["cross"].append(xy)
        row["stokes"] = [(xx + yy).real, (xx - yy).real, 2 * xy.real, 2 * xy.imag + 0 * xy.real]
    return {name: np.array(values) for name, values in row.items()}


def product_rows(
    signals, size, average, *, taps=1, hop=None, missing=None, threshold_db=0, gains=None
):
    z, whole = [], []
    for index, x in enumerate(signals):
        spectra, scale = channelise(x, size, taps, hop=hop)
        z.append(spectra * np.sqrt(scale * (gains[index] if gains else 1)))
        lacks = missing[index] if missing else np.zeros(len(x), bool)
        whole.append(~frames(lacks, taps * size, hop or size).any(axis=1))
    z, whole = np.array(z), np.array(whole)
    each = [
        statistics(z[:, at : at + average], whole[:, at : at + average], threshold_db)
        for at in range(0, z.shape[1], average)
    ]
    return {name: np.array([row[name] for row in each]) for name in each[0]}


def lost_mask(n_packets, per_packet, lost):
    return np.repeat(np.isin(np.arange(n_packets), list(lost)), per_packet)


def assert_close(actual, expected, *, in_db=True):
    """Each row within 1e-5 of its norm, and power within 0.01 dB down to 60 dB below its peak."""
    actual, expected = np.atleast_2d(actual), np.atleast_2d(expected)
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    filled = ~np.isnan(expected).any(axis=-1)
    actual, expected = actual[filled], expected[filled]
    error = np.linalg.norm(actual - expected, axis=-1)
    np.testing.assert_array_less(error, 1e-5 * np.linalg.norm(expected, axis=-1) + 1e-300)
    if in_db and not np.iscomplexobj(expected):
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
        kind = {8: "u1", 32: "<f4"}[header["nbits"]]
        return header, np.frombuffer(stream.read(), kind).reshape(-1, header["nchans"])


def assert_pulsar(reader, period_s, dm):
    """What sigpyproc reads folds best at this period and DM, and far better than at DM 0."""

    def height(period_s, dm):
        profile = np.ravel(reader.dedisperse(dm, quiet=True).fold(period_s, nbins=64, nints=1).data)
        return profile.max() / np.median(profile) - 1

    periods, dms = period_s * (1 + np.arange(-3, 4) * 1e-3), dm + 3 * np.arange(-3, 4)
    heights = np.array([[height(p, d) for d in dms] for p in periods])
    assert np.unravel_index(heights.argmax(), heights.shape) == (3, 3)
    assert heights[3, 3] > 3 * height(period_s, 0)


def tuned(x, cycles_per_sample, decimation, *, missing=None):
    """Tuned samples by a mixer and an FIR filter, with NaN for those that must be missing."""
    reach = 16 * decimation
    mixed = x * np.exp(-2j * np.pi * cycles_per_sample * np.arange(len(x)))
    taps = scipy.signal.firwin(2 * reach + 1, 1 / decimation, window=("kaiser", 9.5), scale=False)
    count = -(-len(x) // decimation)
    y = scipy.signal.oaconvolve(mixed, taps)[reach::decimation][:count]
    lacking = np.zeros(len(x), bool) if missing is None else missing
    before = np.cumsum(np.r_[0, np.pad(lacking, (reach, 2 * reach), constant_values=True)])
    at = np.arange(count) * decimation
    y[before[at + 2 * reach] > before[at]] = np.nan
    return y if np.iscomplexobj(x) else np.sqrt(2) * y


def assert_samples(actual, expected, *, step=0):
    """Silence where `expected` is NaN, and else within the filter's ripple and half a `step`."""
    assert actual.shape == expected.shape
    lacking = np.isnan(expected)
    assert not actual[lacking].any()
    limit = 2e-4 * np.sqrt(np.mean(abs(expected[~lacking]) ** 2)) + 0.71 * step
    assert abs(actual - expected)[~lacking].max() <= limit


def runs_of(mask):
    """[start, count] of each run of true values."""
    edges = np.flatnonzero(np.diff(np.r_[0, mask, 0])).reshape(-1, 2)
    return [[int(begin), int(end - begin)] for begin, end in edges]
