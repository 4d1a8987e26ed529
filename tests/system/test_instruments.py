"""The telescopes' presets, on packets made from each instrument's description, and real ones."""

import struct

import numpy as np
import pytest

import channelised
import harness
import oracle
import wire
from channelised import payloads, random_codes, spectra

EPOCH = {"input.epoch": "2026-01-01T00:00:00Z"}
EPOCH_NS = 1767225600 * 10**9
CTS = ["channel", "time", "signal"]


def analyse(wirefft, preset, packets, average, **keys):
    settings = {f"input.{key.replace('__', '.')}": value for key, value in keys.items()}
    return wirefft.analyse(
        packets, "--average", average, settings={"input.preset": preset, **settings}
    )


def assert_axis(rows, first_hz, width_hz, time_ns):
    assert rows["first_frequency_hz"][0, 0] == pytest.approx(first_hz, abs=1e-3)
    assert rows["bin_width_hz"][0] == width_hz
    assert abs(int(rows["time_ns"][0]) - time_ns) <= 1


def test_grex(wirefft):
    codes = random_codes("ci8", 2, 2048, 40)
    packets = [
        struct.pack("<Q", 1000 + time) + codes[:, :, time].astype("i1").tobytes()
        for time in range(40)
        if time != 17
    ]
    assert len(packets[0]) == 8200
    rows = analyse(wirefft, "grex", packets, 8, epoch=EPOCH["input.epoch"])
    x = channelised.values("ci8", codes)
    x[:, :, 17] = np.nan
    channelised.assert_rows(rows, spectra(x[:, ::-1]), 8)
    assert_axis(rows, 1280e6 + 250e6 / 4096, 250e6 / 2048, EPOCH_NS + 1000 * 8192)


@pytest.mark.parametrize(("name", "per_packet"), [("ci8", 128), ("ci4_be", 256)])
def test_ata(wirefft, name, per_packet):
    codes = random_codes(name, 4, 512, 160)
    packets = [
        struct.pack(
            ">BBHHHQ", 0x81, 2 * (name == "ci8"), per_packet, 608 + first, antenna, 500 + time
        )
        + body
        for antenna, own in ((7, codes[:2]), (31, codes[2:]))
        for time, first, body in payloads(name, own, CTS, per_packet, 16)
        if (antenna, time, first) != (31, 48, 256)
    ]
    packets.sort(key=lambda packet: packet[8:16])
    packets.insert(9, bytes(8208))
    keys = {"header__channel__first": 608, "channels__count": 512, "frequency": 1.4e9}
    keys |= {"format": name, "channels__per_packet": per_packet, "epoch": EPOCH["input.epoch"]}
    rows = analyse(wirefft, "ata", packets, 40, **keys)
    x = channelised.values(name, codes)
    x[2:, 256 : 256 + per_packet, 48:64] = np.nan
    channelised.assert_rows(rows, spectra(x), 40)
    assert_axis(rows, 1.4e9, 5e5, EPOCH_NS + 10**6)
    assert (wirefft.sidecar()["signals"], wirefft.dropped()) == ([14, 15, 62, 63], {"foreign": 1})


FENG = {"header__channel__first": 1024, "channels__count": 32, "epoch": EPOCH["input.epoch"]}
FENG_CODES = random_codes("ci8", 2, 32, 2048)
FENG_TICKS = 1712 * 10**6 // 8192 * 8192


def feng_packets():
    packets = []
    for time, first, heap in payloads("ci8", FENG_CODES, CTS, 16, 256):
        items = {2: len(heap), 0x1600: FENG_TICKS + 8192 * time, 0x4101: 3, 0x4103: 1024 + first}
        for at in range(0, len(heap), 8192):
            whole = {1: len(packets) // 2, 3: at, 4: 8192, **items}
            words = [1 << 63 | id << 48 | value for id, value in whole.items()] + [0x4300 << 48]
            packets.append(struct.pack(">4B2xH8Q", 0x53, 4, 2, 6, 8, *words) + heap[at : at + 8192])
    return packets


@pytest.mark.parametrize("lost", [None, 0, 1, 14, 31])
def test_meerkat_feng_places_each_packet_of_a_heap_by_itself(wirefft, lost):
    packets, x = feng_packets(), channelised.values("ci8", FENG_CODES)
    packets[8], packets[9] = packets[9], packets[8]
    if lost is not None:
        x[:, lost % 4 * 8 :][:, :8, lost // 4 * 256 :][:, :, :256] = np.nan
        del packets[lost]
    packets.insert(5, wire.spead_packet({5: 0}, bytes(100)))
    rows = analyse(wirefft, "meerkat-feng", packets, 200, **FENG)
    channelised.assert_rows(rows, spectra(x), 200)
    assert_axis(rows, 856e6, 856e6 / 4096, EPOCH_NS + round(FENG_TICKS / 1.712))
    assert (wirefft.sidecar()["signals"], wirefft.dropped()) == ([6, 7], {})


@pytest.mark.parametrize("packet_bytes", [8192, 1024, 1400])
@pytest.mark.peers
def test_meerkat_feng_as_spead2_sends_it(wirefft, packet_bytes):
    spead2 = pytest.importorskip("spead2")
    send = pytest.importorskip("spead2.send")
    flavour = spead2.Flavour(4, 64, 48, 0)
    group = send.ItemGroup(flavour=flavour)
    for id in (0x1600, 0x4101, 0x4103):
        group.add_item(id, str(id), "", (), format=[("u", 48)])
    group.add_item(0x4300, "feng_raw", "", (16384,), dtype="u1")
    packets = []
    for count, (time, first, body) in enumerate(payloads("ci8", FENG_CODES, CTS, 16, 256), 1):
        group[0x1600].value, group[0x4101].value = FENG_TICKS + 8192 * time, 3
        group[0x4103].value, group[0x4300].value = 1024 + first, np.frombuffer(body, "u1")
        heap = group.get_heap(descriptors="none", data="all")
        heap.repeat_pointers = True
        packets += send.PacketGenerator(heap, count, 72 + packet_bytes)
    rows = analyse(wirefft, "meerkat-feng", packets, 200, **FENG)
    channelised.assert_rows(rows, spectra(channelised.values("ci8", FENG_CODES)), 200)


def test_chime(wirefft):
    codes = random_codes("co4_be", 2, 1024, 60)
    packets = []
    for time in range(60):
        second, frame = divmod(390600 + time, 390625)
        for thread in range(2):
            words = (
                100 + second,
                52 << 24 | frame,
                10 << 24 | 132,
                1 << 31 | 3 << 26 | thread << 16,
            )
            body = codes[thread, :, time, 0] << 4 | codes[thread, :, time, 1]
            packets.append(struct.pack("<4I16x", *words) + body.astype("u1").tobytes())
    del packets[2 * 30 + 1]
    rows = analyse(wirefft, "chime", packets, 20)
    x = channelised.values("co4_be", codes)
    x[1, :, 30] = np.nan
    channelised.assert_rows(rows, spectra(x[:, ::-1]), 20)
    assert_axis(rows, 400e6 + 390625, 390625, EPOCH_NS + 100 * 10**9 + 390600 * 2560)


def test_dsa110(wirefft):
    codes = random_codes("ci4_le", 12, 768, 24)
    packets = []
    for time in range(0, 24, 2):
        for first, antenna in ((0, 0), (0, 3), (384, 0), (384, 3)):
            own = codes[2 * antenna :][:6, first:][:, :384, time : time + 2] & 15
            body = (own[..., 1] << 4 | own[..., 0]).reshape(3, 2, 384, 2).transpose(0, 2, 3, 1)
            word = (1000 + time) << 29 | (1024 + first) << 16 | antenna
            packets.append(struct.pack(">Q", word) + body.astype("u1").tobytes())
    assert len(packets.pop(4 * 5 + 3)) == 4616
    rows = analyse(wirefft, "dsa110", packets, 8, channels__count=768, epoch=EPOCH["input.epoch"])
    x = channelised.values("ci4_le", codes)
    x[6:, 384:, 10:12] = np.nan
    channelised.assert_rows(rows, spectra(x[:, ::-1]), 8)
    assert_axis(rows, 1530e6 - 250e6 * (1024 + 767) / 8192, 250e6 / 8192, EPOCH_NS + 1000 * 32768)
    assert wirefft.sidecar()["signals"] == [*range(6), *range(18, 24)]


@pytest.mark.parametrize("second", [wire.T0, wire.T0 + 1])
def test_lofar_runs_on_across_seconds_of_either_length(wirefft, second):
    codes, length = random_codes("ci8", 2, 488, 320), 195313 - second % 2
    packets = []
    for time, first, body in payloads("ci8", codes, CTS, 122, 16):
        lane, (later, count) = first // 122, divmod(195210 + time, length)
        source = (0, 1, 2, 4)[lane] | 1 << 7 | 1 << 8
        header = struct.pack(
            "<BHxHBBII", 3, source, 214 * 32 + lane, 122, 16, second + later, count
        )
        packets.append(header + body)
    del packets[1]
    rows = analyse(wirefft, "lofar", packets, 100, frequency=102343750)
    x = channelised.values("ci8", codes)
    x[:, 122:244, :16] = np.nan
    channelised.assert_rows(rows, spectra(x), 100)
    assert_axis(rows, 102343750, 195312.5, (-(-second * 390625 // 2) + 195210) * 5120)


def test_lofar_on_a_stations_recording(wirefft, corpus):
    keys = {"preset": "lofar", "packet_bytes": 7824, "channels.count": 122}
    settings = {f"input.{key}": value for key, value in keys.items()}
    path = corpus / "astronomy/lofar_16130.bin"
    wirefft.run(path, "-o", "out.npy", "--average", 512, settings=settings)
    (row,) = wirefft.rows()
    np.testing.assert_allclose(
        row["power"][0, [0, 60, 121]] * 128**2, [3.21, 11.6, 19.56], atol=0.01
    )
    assert row["time_ns"] == 1656466200 * 10**9 + 26 * 5120
    assert (row["channel_frames"] == 512).all()


def test_lwa_drx(wirefft):
    ids = (12, 20, 140, 148)
    codes = [wire.random_codes("ci4_be", 4096 * 6, seed) for seed in ids]
    ticks = wire.T0 * 196 * 10**6 + 6
    packets = [
        struct.pack(">IB7xHHQ8x", 0xDEC0DE5C, id, 10, 0, ticks + 40960 * n)
        + wire.pack("ci4_be", own[4096 * n :][:4096])
        for n in range(6)
        for id, own in zip(ids, codes, strict=True)
    ]
    rows = analyse(wirefft, "lwa-drx", packets, 6)
    for index, own in enumerate(codes):
        oracle.assert_rows(rows, wire.values("ci4_be", own), 4096, 6, signal=index)
    assert abs(int(rows["time_ns"][0]) - wire.T0 * 10**9) < 52


def test_lwa_drx_on_a_stations_recording(wirefft, corpus):
    settings = {"input.preset": "lwa-drx", "input.packet_bytes": 4128, "fft.window": "rect"}
    path = corpus / "astronomy/drx-test.dat"
    wirefft.run(path, "-o", "out.npy", "--products", "complex", settings=settings)
    rows, about = wirefft.rows(), wirefft.sidecar()
    assert (about["signals"], rows["frames"].sum(axis=0).tolist()) == ([12, 20, 140, 148], [8] * 4)
    samples = np.fft.ifft(np.fft.ifftshift(rows["complex"][0, 2]))[:4] * 8
    np.testing.assert_allclose(samples, [-2 + 3j, -1 + 2j, -1 + 1j, -3 - 2j], atol=1e-4)
    assert about["start_time"].startswith("2011-08-11T05:15:04.56642")


@pytest.mark.parametrize(
    ("preset", "count"),
    [
        ("grex", 32),
        ("ata", 256),
        ("meerkat-feng", 32),
        ("chime", 1024),
        ("dsa110", 768),
        ("lofar", 244),
    ],
)
def test_send_speaks_each_preset(wirefft, url, preset, count):
    settings = {"input.preset": preset, "input.channels.count": count}
    daemon = wirefft.start(url, "-o", "out.npy", "--average", 64, settings=settings)
    sign = -1 if preset in ("grex", "chime", "dsa110") else 1
    flags = [
        "--tone",
        f"{sign * 700}k:-6",
        "--noise",
        -20,
        "--packets",
        80,
        "--speed",
        0.01 if count > 32 else 1,
    ]
    wirefft.call("send", url, *flags, settings=settings)
    harness.wait_for(lambda: daemon.status()["outputs"][0]["rows"], "rows")
    daemon.stop()
    row, about = wirefft.rows()[0], wirefft.sidecar()
    channel = round(7e5 / row["bin_width_hz"])
    assert row["power"][0, ::sign].argmax() == channel
    assert row["power"][0, ::sign][channel] == pytest.approx(0.26, rel=0.12)
    assert (about["counters"]["samples_missing"], wirefft.dropped()) == (0, {})
