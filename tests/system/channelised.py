"""Samples that arrive in channels: the tests' own writers, and what their rows should hold."""

import struct

import numpy as np

import oracle
import wire


def random_codes(name, n_signals, n_channels, n_times, seed=0):
    """[signal, channel, time, component]"""
    codes = wire.random_codes(name, n_signals * n_channels * n_times, seed)
    return codes.reshape(n_signals, n_channels, n_times, 2)


def values(name, codes):
    return wire.values(name, codes.reshape(-1, 2)).reshape(codes.shape[:-1])


def codes_of(name, x):
    return wire.codes_of(name, x.reshape(-1)).reshape(*x.shape, 2)


def pack(name, codes, order):
    """One payload, with its axes in the order of `input.channels.order`."""
    runs = dict(axis.split(":") for axis in order if ":" in axis)
    names, shape = [], []
    for axis, size in zip(("signal", "channel", "time"), codes.shape, strict=False):
        run = int(runs.get(axis, 1))
        names += [axis, f"{axis}:{run}"]
        shape += [size // run, run]
    places = [names.index(axis) for axis in order]
    places += [place for place in range(7) if place not in places]
    return wire.pack(name, codes.reshape(*shape, 2).transpose(places))


def payloads(name, codes, order, per_packet, times):
    """(first time, first channel, payload), as a sender has them ready."""
    return [
        (time, first, pack(name, codes[:, first : first + per_packet, time : time + times], order))
        for time in range(0, codes.shape[2], times)
        for first in range(0, codes.shape[1], per_packet)
    ]


class Sender:
    """A board with a header of its own. `lost` holds (packet in time, group of channels)."""

    RATE = 1000

    def __init__(self, codes, *, name="ci8", order=None, per_packet=4, times=8, lost=(), first=0):
        order = order or ["channel", "time", "signal"]
        self.x = values(name, codes)
        self.packets = []
        for time, channel, body in payloads(name, codes, order, per_packet, times):
            if (time // times, channel // per_packet) in lost:
                self.x[:, channel : channel + per_packet, time : time + times] = np.nan
            else:
                self.packets.append(struct.pack(">QH2x", time, first + channel) + body)
        self.settings = {
            "input.format": name,
            "input.sample_rate": self.RATE,
            "input.frequency": 1e6,
            "input.epoch": "2026-01-01T00:00:00Z",
            "input.interleave": len(codes),
            "input.header.bytes": 12,
            "input.header.counter.bytes": 8,
            "input.header.counter.unit": "samples",
            "input.header.channel.offset": 8,
            "input.header.channel.bytes": 2,
            "input.header.channel.first": first,
            "input.channels.count": codes.shape[1],
            "input.channels.per_packet": per_packet,
            "input.channels.order": ",".join(order),
        }


def dada(codes, name="ci8", order=("time", "channel", "signal"), **keys):
    n_signals, n_channels = codes.shape[:2]
    header = {"HDR_SIZE": 4096, "NBIT": wire.parse_format(name)[2], "NDIM": 2, "NPOL": n_signals}
    header |= {"NCHAN": n_channels, "TSAMP": 1000, "FREQ": 1400, "BW": n_channels / 1000}
    header |= {"UTC_START": "2026-01-01-00:00:00", "OBS_OFFSET": 0, **keys}
    text = "".join(f"{key:12} {value}  # why\n" for key, value in header.items() if value != "")
    padded = text.encode().ljust(min(header["HDR_SIZE"], 2**16), b"\0")
    return padded + pack(name, codes, list(order))


def guppi_blocks(codes, name="ci8", times=256, overlap=0, **keys):
    n_signals, n_channels, count, _ = codes.shape
    order = ["time", "channel", "signal"] if "PKTFMT" in keys else ["channel", "time", "signal"]
    blocks = []
    for at in range(0, count - overlap - times + 1, times):
        body = pack(name, codes[:, :, at : at + times + overlap], order)
        cards = {"BACKEND": "'GUPPI   '", "OBSNCHAN": n_channels, "NPOL": 4 if n_signals > 1 else 1}
        cards |= {"NBITS": wire.parse_format(name)[2], "TBIN": 0.001, "OBSFREQ": 1400}
        cards |= {"OBSBW": n_channels / 1000, "OVERLAP": overlap, "BLOCSIZE": len(body)}
        cards |= {"STT_IMJD": 61041, "STT_SMJD": 0, "STT_OFFS": 0, "PKTIDX": at // 16}
        cards |= {"PKTSIZE": len(body) * 16 // (times + overlap), **keys}
        text = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items())
        text += "END".ljust(80)
        blocks.append(text.encode() + bytes(-len(text) % 512 * ("DIRECTIO" in keys)) + body)
    return blocks


def spectra(x, size=1, *, taps=1, hop=None, kept=None):
    """[signal, channel, frame, bin], scaled so that |z|^2 is P, and NaN where a sample is."""
    if size == 1:
        return x[..., None]
    weights = oracle.prototype(size, taps)
    cut = np.lib.stride_tricks.sliding_window_view(x, taps * size, axis=-1)[:, :, :: hop or size]
    folded = (cut * weights).reshape(*cut.shape[:3], taps, size).sum(axis=3)
    z = np.fft.fftshift(np.fft.fft(folded), axes=-1) / weights.sum()
    edge = (size - (kept or size)) // 2
    return z[..., edge : size - edge]


def rows(z, average, threshold_db=0):
    """The products of `spectra` whose channels ascend, and their `channel_frames`."""
    whole = ~np.isnan(z).any(axis=-1)
    found = {}
    for at in range(0, z.shape[2], average):
        own, taken = z[:, :, at : at + average], whole[:, :, at : at + average]
        # Neighbours that lack the same frames are done together, which is far quicker.
        edges = np.flatnonzero((taken[:, 1:] != taken[:, :-1]).any(axis=(0, 2))) + 1
        each = [
            oracle.statistics(
                np.concatenate(part.swapaxes(0, 1), axis=-1), taken[:, first], threshold_db
            )
            for first, part in zip([0, *edges], np.split(own, edges, axis=1), strict=True)
        ]
        row = {
            name: np.concatenate([channel[name] for channel in each], axis=-1)
            for name in each[0].keys() - {"pair_frames"}
        }
        for name, value in {**row, "channel_frames": taken.sum(axis=-1)}.items():
            found.setdefault(name, []).append(value)
    return {name: np.array(value) for name, value in found.items()}


def assert_rows(actual, z, average, products=("power",), **keywords):
    expected = rows(z, average, **keywords)
    np.testing.assert_array_equal(actual["channel_frames"], expected["channel_frames"])
    np.testing.assert_array_equal(actual["frames"], expected["channel_frames"].max(axis=-1))
    for name in products:
        scale = np.nanmean(abs(expected[name]))
        np.testing.assert_allclose(
            actual[name], expected[name], rtol=1e-4, atol=2e-5 * scale, err_msg=name
        )


def frequencies(row):
    bins = row["power"].shape[-1]
    return row["first_frequency_hz"][0] + row["bin_width_hz"] * np.arange(bins)
