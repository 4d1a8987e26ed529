"""Random boards: each seed gives a header, a sample format, signals and a capture of them."""

import struct
import zlib

import numpy as np

import wire

# The format of a word, its valid bits and their shift, and whether the other bits are random.
WORDS = [
    *[("i16", 16, 0, False)] * 6,
    *[("i8", 8, 0, False)] * 3,
    ("u8", 8, 0, False),
    ("u16", 16, 0, False),
    ("i12", 12, 0, False),
    ("i24", 24, 0, False),
    ("i32", 32, 0, False),
    ("f32", 32, 0, False),
    ("i16", 14, 0, False),
    ("i16", 14, 0, True),
    ("i16", 14, 2, False),
    ("i16", 12, 4, False),
    ("u16", 12, 0, False),
    ("u16", 14, 0, True),
]


class Board:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.order = self.pick("big", "little")
        word, self.bits, self.shift, self.has_flags = WORDS[self.rng.integers(len(WORDS))]
        suffix = {"big": "_be", "little": "_le"}
        order = self.order if self.rng.random() < 0.8 else self.pick("big", "little")
        self.name = self.pick("c", "c", "r") + word + ("" if word[1:] == "8" else suffix[order])
        self.samples = self.pick(128, 256, 256, 360, 500, 512, 512, 1000, 1024)
        self.n_ids = self.pick(1, 1, 1, 2, 4)
        self.interleave = self.pick(1, 1, 1, 1, 2)
        self.count = self.pick(200, 300, 600)
        self.payload_bytes = len(wire.pack(self.name, wire.random_codes(self.name, self.samples)))
        self.payload_bytes *= self.interleave
        self.unit = self.pick("packets", "packets", "samples", "bytes", "ticks", "seconds")
        rates = [self.samples * 125, self.samples * 250]
        self.rate = self.pick(*rates if self.unit == "seconds" else [48e3, 2.4e6, 10e6, 122.88e6])
        self.trailer = self.pick(*[None] * 4, "crc32", "crc32", "crc16", "marker", "both")
        self.status = self.pick(None, None, None, "short", "same size")
        self.fields = self.draw_fields()
        self.signals = [self.draw_signal() for _ in range(self.n_ids * self.interleave)]

    def __repr__(self):
        shown = {**vars(self), "fields": [field[:2] for field in self.fields]}
        return str({key: value for key, value in shown.items() if key not in ("rng", "signals")})

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def draw_counters(self):
        if self.unit == "seconds":
            per_second, step = self.rate // self.samples, self.pick(1, self.samples)
            start, second = self.rng.integers(per_second), self.pick(wire.T0 + 1000, 86_400)
            return [
                ("seconds", 4, lambda n, id: second + (start + n) // per_second),
                ("counter", 4, lambda n, id: (start + n) % per_second * step),
            ]
        steps = {"packets": 1, "samples": self.samples, "bytes": self.payload_bytes}
        step = steps.get(self.unit) or self.samples * self.pick(2, 4, 10, 125)
        width = self.pick(1, 2, 2, 4, 4, 8) if step == 1 else self.pick(4, 4, 6, 8, 8)
        start = self.pick(0, int(self.rng.integers(2**20)), 2 ** min(8 * width, 32) // step - 99)
        fields = [("counter", width, lambda n, id: (start + n) * step)]
        if step > 1 and self.rng.random() < 0.3:
            fields.append(("sequence", 2, lambda n, id: 1000 + n))
        return fields

    def draw_fields(self):
        """Each has a name, a width, and a value for each packet's number and signal id."""
        magic, noise = self.rng.integers(2**32), self.rng.integers(2**16, size=(self.count, 4))
        fields = self.draw_counters()
        if self.n_ids > 1:
            first = self.pick(0, 1, 16)
            fields.append(("signal", self.pick(1, 1, 2, 4), lambda n, id: first + id))
        if self.status:
            fields.append(("type", self.pick(1, 2), lambda n, id: 1))
        extras = [
            ("magic", self.pick(2, 4), lambda n, id: magic),
            ("length", 2, lambda n, id: self.payload_bytes),
            ("reserved", self.pick(1, 2, 4, 8), lambda n, id: 0),
            ("temperature", 2, lambda n, id: 2950 + noise[n, id] % 7),
            ("checksum", 2, lambda n, id: noise[n, id]),
            ("flags", 1, lambda n, id: n % 50 == 49),
        ]
        fields += [field for field in extras if self.rng.random() < 0.35]
        fields = [fields[index] for index in self.rng.permutation(len(fields))]
        padding = -sum(field[1] for field in fields) % self.pick(1, 2, 4, 8)
        return [*fields, ("padding", padding, lambda n, id: 0)]

    def draw_signal(self):
        """Returns the codes of a tone in noise."""
        count, (is_complex, kind, *_) = self.count * self.samples, wire.parse_format(self.name)
        lowest = 2.0 ** (1 - min(self.bits, 16))
        tone, noise = self.pick((0.3, 0.1), (0.7, 0.01), (0.05, 0.15), (6 * lowest, 3 * lowest))
        cycles = self.pick(self.rng.uniform(0.02, 0.48), self.rng.integers(5, 120) / 256)
        x = wire.tone(count, cycles * self.pick(1, -1), tone)
        x += wire.noise(count, 2 * noise**2, self.rng.integers(2**32))
        if kind == "f":
            return wire.codes_of(self.name, x)
        codes = wire.codes_of(f"{'rc'[is_complex]}i{self.bits}", x)
        return codes + (kind == "u") * 2 ** (self.bits - 1)

    def values(self, signal):
        return wire.values(f"{self.name[:2]}{self.bits}", self.signals[signal])

    def payloads(self, id):
        own = self.signals[id * self.interleave :][: self.interleave]
        codes = np.stack(own, axis=1).reshape(-1, own[0].shape[1])
        if self.bits < wire.parse_format(self.name)[2]:
            field = (2**self.bits - 1) << self.shift
            flags = self.rng.integers(2**16, size=codes.shape) * self.has_flags & ~field
            codes = codes << self.shift & field | flags
        return wire.payloads(self.name, codes, self.samples * self.interleave)

    def header(self, n, id, **changed):
        return b"".join(
            (int(changed.get(name, value(n, id))) % 256**width).to_bytes(width, self.order)
            for name, width, value in self.fields
        )

    def finish(self, packet):
        crc = struct.pack("<I", zlib.crc32(packet))
        ends = {
            "crc32": crc,
            "crc16": crc[:2],
            "marker": b"\xde\xad\xbe\xef",
            "both": crc + b"END\0",
        }
        return packet + ends.get(self.trailer, b"")

    def capture(self, lost):
        """Arrival has jitter, and the host's clock is 20 ppm off."""
        payloads = [self.payloads(id) for id in range(self.n_ids)]
        packets, numbers = [], []
        for n in sorted(set(range(self.count)) - set(lost)):
            packets += [self.header(n, id) + payloads[id][n] for id in range(self.n_ids)]
            if self.status and n % 23 == 11:
                body = self.rng.bytes(24).ljust(
                    (self.status != "short") * self.payload_bytes, b"\0"
                )
                packets.append(self.header(n, 0, type=2, counter=n // 23) + body)
            numbers += [n] * (len(packets) - len(numbers))
        places = np.sort(np.array(numbers) + self.rng.uniform(0, 0.3, len(numbers)))
        times = [
            wire.ARRIVAL_NS + round(at * self.samples / self.rate * 1.00002e9) for at in places
        ]
        return wire.pcap([wire.ethernet(self.finish(packet)) for packet in packets], times_ns=times)
