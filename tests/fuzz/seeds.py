"""Writes a few valid inputs for each target into FOLDER/TARGET, to start from."""

import io
import json
import struct
import sys
import tarfile
from pathlib import Path

import scipy.io.wavfile

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/system"))

import channelised  # noqa: E402
import wire  # noqa: E402
from test_containers import blue, sdriq  # noqa: E402
from test_wav import XML, auxi, chunk, kiwi, riff  # noqa: E402


def records(first, items):
    return bytes([first]) + b"".join(struct.pack(">H", len(item)) + item for item in items)


def archive(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()[:4096]


codes = wire.random_codes("ci16_be", 320)
vita = [
    wire.vita_context("ci16_be", 1e6, 1e9),
    *wire.vita_data("ci16_be", codes, 16, 1e6, trailer=1 << 26),
]
loose = [wire.vita_context(0x200002CB, 1e6), *vita[1:]]
vdif = wire.vdif_data(2, codes.reshape(-1, 2, 1).repeat(8, 0) % 4, 128, 64_000)
spead = [
    wire.spead_packet({0x3300: 0, 0x3101: n % 2, 0x1600: n // 2 * 8}, bytes(10)) for n in range(30)
]
gnuradio = [struct.pack("<QH14x", n, 24) for n in range(1, 20)]
counter = wire.counter_data("ci16_be", codes, 16)
channels = channelised.random_codes("ci8", 2, 4, 64)
heaps = [
    wire.spead_packet(
        {2: 32, 3: at, 0x1600: 8192 * time, 0x4103: first, 0x4300: 0}, heap[at : at + 16]
    )
    for time, first, heap in channelised.payloads("ci8", channels, ["time"], 2, 4)
    for at in (0, 16)
]
streams = [
    (0, vita),
    (0, loose),
    (2, vita),
    (0, vdif),
    (3, vdif),
    (1, spead),
    (4, spead),
    (5, gnuradio),
    (6, counter),
    *((config, counter) for config in range(7, 11)),
    (11, channelised.Sender(channels, per_packet=2, times=4).packets),
    (12, heaps),
    (9, [packet[:16] for packet in counter]),
]
frames = [wire.ethernet(vita[0], tags=2), wire.ethernet(vita[0], ipv6=True)]
frames += wire.fragments(vita[1], 1, size=40) + wire.fragments(vita[1], 1, size=40, ipv6=True)
capture = {
    "core:sample_start": 5,
    "core:frequency": 1,
    "core:global_index": 9,
    "core:header_bytes": 4,
    "core:datetime": "2026-01-01T00:00:00Z",
}
members = {
    "datatype": "ci8",
    "sample_rate": 1e3,
    "num_channels": 2,
    "offset": 1,
    "dataset": "a",
    "trailing_bytes": 1,
}
meta = {
    "global": {f"core:{name}": value for name, value in members.items()},
    "captures": [capture, {**capture, "core:sample_start": 9}],
}
snapshot = {
    "global": {
        "core:datatype": "ci8",
        "core:sample_rate": 1e3,
        "core:num_channels": 2,
        "core:sha512": "0" * 128,
        "wirefft:signals": [3, 5],
        "wirefft:frequencies": [1e6, 2e6],
        "wirefft:inverted": [True, False],
    },
    "captures": [{"core:sample_start": 0}],
    "annotations": [
        {
            "core:sample_start": 4,
            "core:sample_count": 9,
            "core:label": "gap",
            "wirefft:channels": [1],
        }
    ],
}
samples = wire.pack("ci16_le", codes[:64])
wav = io.BytesIO()
scipy.io.wavfile.write(wav, 8000, codes.astype("i2"))

seeds = {
    "packets": [records(*stream) for stream in streams],
    "frames": [records(0, frames)],
    "config": [
        *(path.read_bytes() for path in (ROOT / "config").glob("*.conf")),
        *(path.read_bytes() for path in (ROOT / "presets").glob("*.conf")),
        b'detect = { ignore = ( ["1 MHz", 2e6] ); mask = ( [0, -80], ["3M", -60] ); hang = 1; };',
        b'{"path": "%Y/{signal}.npy", "fft": {"size": 64}, "signals": [1, 0], "duration": "1 s"}',
    ],
    "metadata": [
        json.dumps(meta).encode(),
        json.dumps(snapshot).encode(),
        b"localhost:9477",
        b"g_433.92M_250k.cu8",
        b"gqrx_20260301_120000_1_2_fc.raw",
        b"a_7kHz_IQ.wav",
    ],
    "recordings": [
        wav.getvalue(),
        riff(auxi(7_000_000), chunk(b"data", samples, 0), chunk(b"rcvr", bytes(range(34)))),
        riff(chunk(b"auxi", XML.encode("utf-16-le")), chunk(b"data", samples)),
        kiwi(lost=[2, *range(4, 60)]),
        bytes(blue(samples)),
        sdriq(samples),
        archive({"a.sigmf-meta": json.dumps(snapshot).encode(), "a.sigmf-data": samples}),
        channelised.dada(channels, HDR_SIZE=512),
        b"".join(channelised.guppi_blocks(channels, times=16, overlap=4)),
    ],
    "files": [
        wav.getvalue(),
        channelised.dada(channels, HDR_SIZE=512),
        b"".join(vita),
        b"".join(vdif),
        b"".join(counter),
        wire.pcapng(frames),
        *(wire.pcap(map(wire.ethernet, each)) for each in (vita, spead, counter)),
    ],
}
for target, inputs in seeds.items():
    folder = Path(sys.argv[1]) / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
