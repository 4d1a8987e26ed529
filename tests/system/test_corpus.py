"""Real captures, decoded here independently and compared with SciPy."""

import struct

import numpy as np
import pytest

import oracle

DIFI = [
    ("Example1_1Msps_8bits", 8, 1e6, 1950e6, 1740688471_106369572, (-13, 28), 72000),
    ("Example2_100Msps_12bits", 12, 100e6, 1300e6, 1740593271_663949820, (924, 49), 297600),
]


def difi_samples(capture, bits):
    at, chunks = 24, []
    while at < len(capture):
        (length,) = struct.unpack_from("<I", capture, at + 8)
        packet = capture[at + 16 + 42 : at + 16 + length]
        if packet[0] >> 4 == 1:
            chunks.append(packet[28:])
        at += 16 + length
    stream = np.unpackbits(np.frombuffer(b"".join(chunks), np.uint8)).reshape(-1, bits)
    weights = 2 ** np.arange(bits)[::-1]
    weights[0] *= -1
    return (stream @ weights).reshape(-1, 2)


@pytest.mark.parametrize(("name", "bits", "rate", "frequency", "start_ns", "first", "count"), DIFI)
def test_difi_needs_no_settings(
    wirefft, corpus, name, bits, rate, frequency, start_ns, first, count
):
    path = corpus / "difi" / f"{name}.pcapng"
    codes = difi_samples(path.read_bytes(), bits)
    assert (tuple(codes[0]), len(codes)) == (first, count)

    wirefft.run(path, "-o", "out.npy")

    (row,) = wirefft.rows()
    x = (codes[:, 0] + 1j * codes[:, 1]) / 2 ** (bits - 1)
    oracle.assert_close(row["power"][0], oracle.welch(x, 4096))
    assert (row["time_ns"], row["frames"][0]) == (start_ns, count // 4096)
    assert row["first_frequency_hz"][0] == frequency - rate / 2
    sidecar = wirefft.sidecar()
    assert (sidecar["bin_width_hz"], sidecar["time_source"]) == (rate / 4096, "packets")
    assert (sidecar["counters"]["packets"], sidecar["counters"]["samples_missing"]) == (100, 0)
    assert wirefft.files() == ["out.npy"]
    assert wirefft.dropped() == {}


def test_difi_through_a_pipe_waits_for_its_late_context(wirefft, corpus):
    path = corpus / "difi/Example2_100Msps_12bits.pcapng"
    wirefft.run(path, "-o", "file.npy")
    wirefft.run("-", "-o", "pipe.npy", stdin=path.read_bytes())
    np.testing.assert_array_equal(wirefft.rows("pipe.npy"), wirefft.rows("file.npy"))


def test_difi_replayed_over_loopback(wirefft, corpus, port):
    path = corpus / "difi/Example1_1Msps_8bits.pcapng"
    wirefft.run(path, "-o", "file.npy")
    daemon = wirefft.start(f"udp://127.0.0.1:{port}", "-o", "live.npy")
    assert "sent 112 packets" in wirefft.call(
        "send", f"udp://127.0.0.1:{port}", path, "--speed", 20
    )
    daemon.stop()
    np.testing.assert_array_equal(wirefft.rows("live.npy"), wirefft.rows("file.npy"))


def test_rtl_sdr_recording(wirefft, corpus):
    path = corpus / "rawiq/g001_433.92M_250k.cu8"
    flags = ["--format", "cu8", "--rate", "250k", "--frequency", "433.92M", "--average", 1000]
    log = wirefft.run(path, *flags, "--fft", 1024, "-o", "out.npy")
    codes = (np.fromfile(path, np.uint8) - 128.0) / 128
    oracle.assert_close(wirefft.rows()["power"][0], oracle.welch(codes.view(complex), 1024))
    assert "peaks    433.9261" in log


def test_captures_without_samples_are_refused(wirefft, corpus):
    paths = sorted((corpus / "pcap").iterdir())
    assert paths
    for path in paths:
        assert "error: " in wirefft.run(path, "-o", "out.npy", status=1)
        assert wirefft.files() == []
