"""`wirefft send`, read back by the tests' own decoding and by `wirefft run`."""

import re
import socket
import struct

import numpy as np
import pytest

import harness
import oracle
import wire


def receive(wirefft, port, *arguments):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        listener.bind(("127.0.0.1", port))
        wirefft.call("send", f"udp://127.0.0.1:{port}", *arguments)
        listener.setblocking(False)
        packets = []
        try:
            while True:
                packets.append(listener.recv(65536))
        except BlockingIOError:
            return packets


def test_its_packets_are_difi(wirefft, port):
    flags = ["--frequency", "2G", "--tone", "125k:-6", "--noise", -200, "--packets", 20]
    context, *data = receive(wirefft, port, *flags)
    words = struct.unpack(">27I", context)
    assert (words[0], words[2], words[3], words[7]) == (0x49E0001B, 0x6A621E, 1, 0x7BB98000)
    assert struct.unpack_from(">q", context, 52)[0] == 2 * 10**9 << 20
    assert struct.unpack_from(">q", context, 76)[0] == 10**6 << 20
    assert words[25] == 0xA00003CF
    for index, packet in enumerate(data):
        header, _, _, _, _, ps = struct.unpack_from(">5IQ", packet)
        assert (header, ps) == (0x18E0016F | index % 16 << 16, index * 360 * 10**6)
    codes = np.frombuffer(b"".join(packet[28:] for packet in data), ">i2").reshape(-1, 2)
    np.testing.assert_array_equal(codes, wire.tone_codes(20 * 360, 0.125, 10 ** (-6 / 20)))


def test_a_file_of_samples_goes_out_under_a_described_header(wirefft, port):
    codes = wire.random_codes("ci12_be", 4000)
    name = wirefft.write("in.raw", wire.pack("ci12_be", codes))
    flags = ["--format", "ci12_be", "--rate", "1M", "--payload", 601, "--gso"]
    packets = receive(wirefft, port, name, *flags, *harness.as_flags(wire.COUNTER_HEADER))
    assert packets == wire.counter_data("ci12_be", codes, 200)
    flags += ["--repeat", "--packets", 40, *harness.as_flags(wire.COUNTER_HEADER)]
    assert receive(wirefft, port, name, *flags) == wire.counter_data(
        "ci12_be", np.tile(codes, (2, 1)), 200
    )


@pytest.mark.parametrize(
    ("protocol", "name", "extra"),
    [
        ("vita49", "ci12_be", ["--signals", 2]),
        ("vita49", "ci5_be", []),
        ("vita49", "rf32_be", ["--gso"]),
        ("counter", "ri10_be", ["--signals", 2]),
        ("counter", "cu8", ["--gso", "--speed", 0]),
        ("raw", "cf32_le", []),
        ("vdif", "ci8", ["--signals", 2]),
        ("spead", "ri10_be", ["--signals", 2]),
        ("gnuradio", "cf32_le", []),
    ],
)
def test_tones_and_noise_read_as_asked(wirefft, url, protocol, name, extra):

    described = {"input.protocol": protocol, "input.format": name, "input.sample_rate": "1.024M"}
    described |= wire.COUNTER_HEADER if protocol == "counter" else {}
    settings = {**({} if protocol == "vita49" else described), "input.max_gap": 30}
    daemon = wirefft.start(
        url, "-o", "out.npy", "--fft", 1024, "--average", 1000, settings=settings
    )
    signal = ["--tone", "100k:-12", "--tone", "300k:-18", "--noise", -20, "--duration", 0.2]
    wirefft.call("send", url, *signal, *extra, settings=described)
    daemon.stop()

    (row,) = wirefft.rows()
    assert len(row["power"]) == (2 if "--signals" in extra else 1)
    zero = 512 if name[0] == "c" else 0
    for level in 10 * np.log10(row["power"]):
        np.testing.assert_allclose(level[[zero + 100, zero + 300]], [-12, -18], atol=0.1)
        noise = -20 + 10 * np.log10(1.5 / (1024 if zero else 512))
        assert np.median(level) == pytest.approx(noise, abs=0.4)


def test_its_faults_are_the_ones_that_run_counts(wirefft, url):

    flags = ["-o", "out.npy", "--fft", 360, "--average", 1, "-s", "input.max_gap=30"]
    signal = ["--packets", 1000, "--seed", 5]
    daemon = wirefft.start(url, *flags)
    log = wirefft.call("send", url, *signal, "--loss", 0.05, "--reorder", 0.1, "--duplicate", 0.05)
    daemon.stop()
    lost, reordered, duplicated = map(
        int, re.search(r"(\d+) lost, (\d+) reordered and (\d+)", log).groups()
    )
    assert min(lost, reordered, duplicated) > 20
    assert wirefft.dropped() == {"duplicate": duplicated}
    assert wirefft.sidecar()["counters"]["packets"] == 1000 - lost

    faulty = wirefft.rows()
    daemon = wirefft.start(url, *flags, "--force")
    wirefft.call("send", url, *signal)
    daemon.stop()
    whole = np.flatnonzero(faulty["frames"])
    first = faulty["time_ns"][0] % 10**9 // 360_000
    oracle.assert_close(faulty["power"][whole, 0], wirefft.rows()["power"][first + whole, 0])
