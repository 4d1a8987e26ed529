"""The tests' own writers of samples, packets and captures. They share no code with wirefft."""

import re
import struct
from fractions import Fraction

import numpy as np

T0 = 1_750_000_000  # POSIX seconds at which test signals begin
ARRIVAL_NS = (T0 + 1000) * 10**9
DIFI_OUI = 0x6A621E


def parse_format(name):
    domain, kind, bits, order = re.fullmatch(r"([rc])([iufo])(\d+)(_[lb]e)?", name).groups()
    return domain == "c", kind, int(bits), order == "_be"


def random_codes(name, count, seed=0):
    """Random components of `count` samples over the format's whole range."""
    is_complex, kind, bits, _ = parse_format(name)
    rng = np.random.default_rng(seed)
    shape = (count, 2 if is_complex else 1)
    if kind == "f":
        return rng.standard_normal(shape).astype(f"f{bits // 8}")
    low = -(2 ** (bits - 1)) if kind == "i" else 0
    return rng.integers(low, low + 2**bits, shape)


def values(name, codes):
    """What the codes stand for, in float64."""
    is_complex, kind, bits, _ = parse_format(name)
    x = codes.astype(np.float64)
    if kind in "uo":
        x = x - (2 ** (bits - 1) if bits >= 8 or kind == "o" else (2**bits - 1) / 2)
    if kind != "f":
        x = x / 2 ** (bits - 1)
    return x[:, 0] + 1j * x[:, 1] if is_complex else x[:, 0]


def pack(name, codes):
    _, kind, bits, big = parse_format(name)
    flat = codes.reshape(-1)
    if bits in (8, 16, 32, 64):
        return flat.astype(f"{'>' if big else '<'}{kind.replace('o', 'u')}{bits // 8}").tobytes()
    shifts = np.arange(bits)[::-1] if big else np.arange(bits)
    stream = (flat[:, None] >> shifts & 1).astype(np.uint8)
    return np.packbits(stream.reshape(-1), bitorder="big" if big else "little").tobytes()


def tone_codes(count, cycles_per_sample, amplitude=0.5):
    z = amplitude * 32768 * np.exp(2j * np.pi * cycles_per_sample * np.arange(count))
    return np.rint(np.stack([z.real, z.imag], axis=1)).astype(np.int64)


def noise(count, variance, seed=0):
    """Complex and Gaussian."""
    rng = np.random.default_rng(seed)
    return np.sqrt(variance / 2) * (rng.standard_normal(count) + 1j * rng.standard_normal(count))


def tone(count, cycles_per_sample, amplitude=0.5):
    return amplitude * np.exp(2j * np.pi * cycles_per_sample * np.arange(count))


def codes_of(name, x):
    """The nearest codes of a signed or float format. A real one takes the real part."""
    is_complex, kind, bits, _ = parse_format(name)
    parts = np.stack([x.real, x.imag], axis=1)[:, : 1 + is_complex]
    if kind == "f":
        return parts.astype(f"f{bits // 8}")
    full = 2 ** (bits - 1)
    return np.clip(np.rint(parts * full), -full, full - 1).astype(np.int64)


def payloads(name, codes, per_packet):
    return [pack(name, codes[at : at + per_packet]) for at in range(0, len(codes), per_packet)]


def vita_packet(
    kind, count, body, *, stream=0, time_ps=None, pad_bits=0, trailer=None, stamp=None, oui=DIFI_OUI
):
    """`stamp` is (tsi, tsf, seconds, fraction), for clocks other than POSIX picoseconds."""
    if time_ps is not None:
        stamp = (3, 2, *divmod(int(time_ps), 10**12))
    tsi, tsf, seconds, fraction = stamp or (0, 0, 0, 0)
    rest = struct.pack(">I", stream) if kind else b""
    rest += struct.pack(">II", pad_bits << 27 | oui, int(kind == 4))
    rest += struct.pack(">I", seconds) if tsi else b""
    rest += struct.pack(">Q", fraction) if tsf else b""
    rest += body + bytes(-len(body) % 4)
    rest += b"" if trailer is None else struct.pack(">I", trailer)
    header = kind << 28 | 1 << 27 | (trailer is not None) << 26 | tsi << 22 | tsf << 20
    return struct.pack(">I", header | (count % 16) << 16 | len(rest) // 4 + 1) + rest


def vita_context(
    name=None,
    rate=None,
    frequency=None,
    *,
    reference=None,
    if_hz=None,
    adjustment_fs=None,
    state=None,
    vector=0,
    **keywords,
):
    fields = {29: struct.pack(">q", 5 << 20), 23: struct.pack(">I", 0x1234)}
    for bit, hz in ((28, if_hz), (27, frequency), (21, rate)):
        if hz is not None:
            fields[bit] = struct.pack(">q", round(hz * 2**20))
    if reference is not None:
        fields[24] = struct.pack(">hh", 0, round(reference * 128))
    if adjustment_fs is not None:
        fields[20] = struct.pack(">q", adjustment_fs)
    if state is not None:
        fields[16] = struct.pack(">I", state)
    if isinstance(name, int):
        fields[15] = struct.pack(">II", name, vector)
    elif name:
        is_complex, kind, bits, _ = parse_format(name)
        item = {"i": 0, "u": 0x10, "f": 0x0E + (bits == 64)}[kind]
        word = 1 << 31 | is_complex << 29 | item << 24 | (bits - 1) << 6 | bits - 1
        fields[15] = struct.pack(">II", word, 0)
    body = struct.pack(">I", sum(1 << bit for bit in fields))
    body += b"".join(fields[bit] for bit in sorted(fields, reverse=True))
    return vita_packet(4, 0, body, **keywords)


def sample_ps(sample, rate):
    return T0 * 10**12 + round(Fraction(sample) * 10**12 / Fraction(rate))


def vita_data(name, codes, per_packet, rate, *, first=0, clock=None, **keywords):
    """Data packets from packet number `first` on. `clock(number, ps)` may bend the timestamps."""
    is_complex, _, bits, _ = parse_format(name)
    pad_bits = -per_packet * bits * (1 + is_complex) % 32
    packets = []
    for number, body in enumerate(payloads(name, codes, per_packet), first):
        ps = sample_ps(number * per_packet, rate)
        ps = clock(number, ps) if clock else ps
        packets.append(vita_packet(1, number, body, time_ps=ps, pad_bits=pad_bits, **keywords))
    return packets


COUNTER_HEADER = {
    "input.header.bytes": 12,
    "input.header.counter.bytes": 8,
    "input.header.signal.offset": 8,
    "input.header.signal.bytes": 2,
}


def counter_packet(count, body, signal=0):
    return struct.pack(">QH2x", count, signal) + body


def counter_data(name, codes, per_packet, *, first=0, signal=0, step=1):
    return [
        counter_packet((first + index * step) % 2**64, body, signal)
        for index, body in enumerate(payloads(name, codes, per_packet))
    ]


def counter_signals(name, signals, per_packet, *, lost=(), **keywords):
    """Each signal's codes as packets, in turn, but for the (signal, packet) pairs in `lost`."""
    substreams = [
        counter_data(name, codes, per_packet, signal=i, **keywords)
        for i, codes in enumerate(signals)
    ]
    lost = set(lost)
    return [
        substreams[i][n]
        for n in range(len(substreams[0]))
        for i in range(len(substreams))
        if (i, n) not in lost
    ]


def counter_settings(name, rate, **more):
    """In `more`, fft_size stands for fft.size."""
    named = {key.replace("_", ".", 1): value for key, value in more.items()}
    return {**COUNTER_HEADER, "input.format": name, "input.sample_rate": rate, **named}


def vdif_values(bits, codes):
    """The documented levels: symmetric about zero, over 2^(bits - 1)."""
    levels = np.arange(2**bits) - (2**bits - 1) / 2
    if bits == 2:
        levels = np.array([-3.316505, -1, 1, 3.316505]) / 2
    x = levels[codes] / 2 ** (bits - 1)
    return x[..., 0] + 1j * x[..., 1] if codes.shape[-1] == 2 else x[..., 0]


def vdif_data(bits, codes, per_frame, rate, *, thread=0, edv=3, epoch=50, second=1000, first=0):
    """`codes` is [sample, channel, component]. An `edv` of None makes legacy headers."""
    _, channels, parts = codes.shape
    frames = []
    for number, body in enumerate(payloads(f"ru{bits}_le", codes, per_frame), first):
        seconds, frame = divmod(number, rate // per_frame)
        rate_khz = (rate * parts // 2000) if edv else 0
        extension = struct.pack("<II8x", (edv or 0) << 24 | rate_khz, 0xACABFEED if edv else 0)
        extension = b"" if edv is None else extension
        words = (
            (edv is None) << 30 | second + seconds,
            epoch << 24 | frame,
            channels.bit_length() - 1 << 24 | (16 + len(extension) + len(body)) // 8,
            parts - 1 << 31 | bits - 1 << 26 | thread << 16 | 0x4142,
        )
        frames.append(struct.pack("<4I", *words) + extension + body)
    return frames


def spead_packet(items, body=b""):
    """`items` maps ids to immediate values, but for 5, 0x3300 and 0x4300, which are offsets."""
    items = {1: 7, 2: len(body), 3: 0, 4: len(body), **items}
    words = [
        (id not in (5, 0x3300, 0x4300)) << 63 | id << 48 | value for id, value in items.items()
    ]
    return struct.pack(f">4B2xH{len(words)}Q", 0x53, 4, 2, 6, len(words), *words) + body


def spead_data(codes, polarisation, first=0):
    return [
        spead_packet(
            {0x3300: 0, 0x3101: 6 + polarisation, 0x1600: (first + 4096 * index) % 2**48}, body
        )
        for index, body in enumerate(payloads("ri10_be", codes, 4096))
    ]


def in_turn(*substreams):
    return [packet for turn in zip(*substreams, strict=True) for packet in turn]


def udp_ip(payload, *, port=4991, ipv6=False, fragment=0, protocol=17, host=1, identity=0):
    udp = struct.pack(">HHHH", 50000, port, len(payload) + 8, 0) + payload
    if ipv6:
        options = bytes([17, 0, 1, 4, 0, 0, 0, 0])
        home = bytes(15) + b"\1"
        return struct.pack(">IHBB", 6 << 28, len(udp) + 8, 60, 64) + home * 2 + options + udp
    header = struct.pack(">BBHHHBBH", 0x45, 0, len(udp) + 20, identity, fragment, 64, protocol, 0)
    return header + bytes([127, 0, 0, host, 127, 0, 0, 1]) + udp


def ethernet(payload, *, tags=0, **keywords):
    ethertype = b"\x86\xdd" if keywords.get("ipv6") else b"\x08\x00"
    return bytes(12) + b"\x81\x00\x00\x07" * tags + ethertype + udp_ip(payload, **keywords)


def fragments(payload, identity, *, size=1000, ipv6=False, port=4991):
    """Ethernet frames that together hold one datagram."""
    udp = struct.pack(">HHHH", 50000, port, len(payload) + 8, 0) + payload
    frames = []
    for at in range(0, len(udp), size):
        part, more = udp[at : at + size], at + size < len(udp)
        if ipv6:
            head = b"\x86\xdd" + struct.pack(">IHBB", 6 << 28, len(part) + 8, 44, 64)
            head += (bytes(15) + b"\1") * 2 + struct.pack(">BxHI", 17, at | more, identity)
        else:
            fields = (0x45, len(part) + 20, identity, more << 13 | at // 8, 64, 17)
            head = b"\x08\0" + struct.pack(">BxHHHBB2x", *fields) + bytes([127, 0, 0, 1]) * 2
        frames.append(bytes(12) + head + part)
    return frames


def pcap(frames, *, link=1, snap=262144, times_ns=None):
    """A nanosecond pcap whose frames arrive at these times, or else a microsecond apart."""
    parts = [struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, snap, link)]
    for index, frame in enumerate(frames):
        seconds, ns = divmod(times_ns[index] if times_ns else ARRIVAL_NS + 1000 * index, 10**9)
        parts += [
            struct.pack("<IIII", seconds, ns, min(len(frame), snap), len(frame)),
            frame[:snap],
        ]
    return b"".join(parts)


def pcapng(frames, links=(1,)):
    """The frames take turns on interfaces of these link types."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(">II", kind, len(body) + 12) + body + struct.pack(">I", len(body) + 12)

    parts = [
        block(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1)),
        *(block(1, struct.pack(">HHI", link, 0, 0)) for link in links),
    ]
    for index, frame in enumerate(frames):
        head = struct.pack(
            ">IQII", index % len(links), ARRIVAL_NS // 1000 + index, len(frame), len(frame)
        )
        parts.append(block(6, head + frame))
    return b"".join(parts)
