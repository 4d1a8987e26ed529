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
@pytest.mark.engine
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
    log = wirefft.run(path, "--average", 1000, "--fft", 1024, "-o", "out.npy")
    codes = (np.fromfile(path, np.uint8) - 128.0) / 128
    oracle.assert_close(wirefft.rows()["power"][0], oracle.welch(codes.view(complex), 1024))
    assert "peaks    433.9261" in log


def test_captures_without_samples_are_refused(wirefft, corpus):
    paths = sorted((corpus / "pcap").iterdir())
    assert paths
    for path in paths:
        assert "error: " in wirefft.run(path, "-o", "out.npy", status=1)
        assert wirefft.files() == []


DATAGRAMS = {
    "LINKTYPE_RAW_ipv4.pcap": 1,
    "babel.pcap": 24,
    "be_test008.pcapng": 0,
    "dhcp-nanosecond.pcap": 4,
    "dnscap_sll2.pcap": 2,
    "empty.pcap": 0,
    "ip4_fragments.pcap": 9,
    "ip6_fragments.pcap": 4,
    "ldp-common-session.pcap": 9,
    "null_loopback.pcap": 2,
}


@pytest.mark.parametrize("name", DATAGRAMS)
def test_datagrams_are_counted_as_tshark_counts_them(wirefft, corpus, name):
    """tshark also counts the four that the snap length cut."""
    report = wirefft.inspect(corpus / "pcap" / name)
    assert (
        report["datagrams"] == sum(flow["packets"] for flow in report["flows"]) == DATAGRAMS[name]
    )
    assert report["unused"]["truncated"] == 4 * (name == "be_test008.pcapng")
    assert report["unused"]["fragment"] == 0
    # That capture repeats fragments, and two of the copies come after their datagram is whole.
    assert report["unused"]["duplicate"] == 2 * (name == "ip4_fragments.pcap")


def test_the_sigmf_logo(wirefft, corpus):
    path = corpus / "sigmf/sigmf_logo.sigmf-data"
    wirefft.run(path, "-o", "out.npy", "--fft", 1024, "--average", 100)
    for signal, x in enumerate(np.fromfile(path, "<i2").reshape(-1, 2).T / 32768):
        oracle.assert_rows(wirefft.rows(), x, 1024, 100, signal=signal)
    sidecar = wirefft.sidecar()
    assert (sidecar["sample_rate_hz"], sidecar["start_time"]) == (
        48000,
        "2021-06-18T23:17:51.163959000Z",
    )


@pytest.mark.parametrize(
    ("name", "dtype", "zero", "scale", "lowest_hz"),
    [("test1", "u1", 128.0, 128, 0), ("0x0", "<c8", 0, 1, 12)],
)
def test_sigmf_without_a_rate(wirefft, corpus, name, dtype, zero, scale, lowest_hz):
    path = corpus / f"sigmf/{name}.sigmf-meta"
    assert "input.sample_rate" in wirefft.run(path, status=2)
    log = wirefft.run(path, "--rate", "1k", "-o", "out.npy", "--fft", 256, "--average", 100)
    x = (np.fromfile(path.with_suffix(".sigmf-data"), dtype) - zero) / scale
    oracle.assert_rows(wirefft.rows(), x.astype(np.result_type(x, float)), 256, 100)
    assert wirefft.sidecar()["first_frequency_hz"] == [lowest_hz]
    assert ("core:datetime" in log) == (name == "0x0")


def test_a_wav_whose_name_contradicts_its_header(wirefft, corpus):
    path = corpus / "wav/vdl2_model_16b_1050kHz.wav"
    assert "says 1.05 MHz, but its header's rate is 44.1 kS/s" in wirefft.run(path)
    wirefft.run(path, "--rate", "1.05M", "-o", "out.npy", "--average", 100)
    codes = np.fromfile(path, "<i2", offset=44) / 32768
    oracle.assert_rows(wirefft.rows(), codes.view(complex), 4096, 100)
    assert wirefft.sidecar()["first_frequency_hz"] == [-525e3]


def test_a_filterbank_is_no_input(wirefft, corpus):
    assert "holds spectra" in wirefft.run(corpus / "filterbank/setigen_sample.fil", status=2)
