"""Captures and sample files as sources."""

import gzip
import struct

import numpy as np
import pytest

import oracle
import wire

CODES = wire.random_codes("ci16_be", 20_000)
X = wire.values("ci16_be", CODES)
PACKETS = [wire.vita_context("ci16_be", 1e6), *wire.vita_data("ci16_be", CODES, 200, 1e6)]
FRAMES = [wire.ethernet(packet) for packet in PACKETS]
FLAGS = ["-o", "out.npy", "--fft", 256]
RAW = ["--format", "ci16_be", "--rate", "1M"]


def assert_spectrum(wirefft, x=X, signal=0):
    oracle.assert_close(wirefft.rows()["power"][:, signal], oracle.welch(x, 256))


LINKS = {
    "two tags": (1, lambda packet: wire.ethernet(packet, tags=2)),
    "ipv6": (1, lambda packet: wire.ethernet(packet, ipv6=True)),
    "padded": (1, lambda packet: wire.ethernet(packet) + bytes(4)),
    "cooked": (113, lambda packet: bytes(14) + b"\x08\0" + wire.udp_ip(packet)),
    "cooked 2": (276, lambda packet: b"\x08\0" + bytes(18) + wire.udp_ip(packet)),
    "raw ip": (101, wire.udp_ip),
    "bsd loopback": (0, lambda packet: struct.pack("<I", 2) + wire.udp_ip(packet)),
}


@pytest.mark.parametrize("kind", LINKS)
def test_link_layers(wirefft, kind):
    link, wrap = LINKS[kind]
    wirefft.run(wirefft.write("in.pcap", wire.pcap(map(wrap, PACKETS), link=link)), *FLAGS)
    assert_spectrum(wirefft)


@pytest.mark.parametrize("container", [wire.pcap, wire.pcapng])
@pytest.mark.parametrize("source", ["-", "no-suffix"])
def test_containers_go_by_content(wirefft, container, source):
    wirefft.write("no-suffix", container(FRAMES))
    wirefft.run(source, *FLAGS, stdin=container(FRAMES) * (source == "-"))
    assert_spectrum(wirefft)


@pytest.mark.parametrize("container", [wire.pcap, wire.pcapng])
def test_a_capture_cut_off_gives_its_whole_packets(wirefft, container):
    log = wirefft.run(wirefft.write("in.pcap", container(FRAMES)[:-300]), *FLAGS)
    assert "warning: in.pcap is truncated" in log
    assert_spectrum(wirefft, X[:-200])


def test_a_damaged_capture_fails_and_keeps_what_came_before(wirefft):
    damaged = wire.pcap(FRAMES[:81]) + b"\xff" * 16 + wire.pcap(FRAMES[81:])
    assert "damaged" in wirefft.run(wirefft.write("in.pcap", damaged), *FLAGS, status=1)
    assert_spectrum(wirefft, X[:16000])


def test_a_short_snap_length_is_named(wirefft):
    assert "snap length" in wirefft.run(
        wirefft.write("in.pcap", wire.pcap(FRAMES, snap=200)), status=1
    )


def test_other_traffic_is_counted(wirefft):
    other = [wire.ethernet(b"tcp", protocol=6), wire.ethernet(bytes(64), fragment=0x2000), bytes(9)]
    wirefft.run(wirefft.write("in.pcap", wire.pcap(FRAMES[:9] + other + FRAMES[9:])), *FLAGS)
    assert_spectrum(wirefft)
    assert wirefft.dropped() == {"foreign": 1, "fragment": 1, "malformed": 1}


def test_a_filter_picks_a_flow_through_vlan_tags(wirefft):
    bodies = wire.payloads("ci16_be", CODES, 200)
    ours = [wire.ethernet(body, tags=index % 3) for index, body in enumerate(bodies)]
    wirefft.write(
        "in.pcap", wire.pcap(wire.in_turn(ours, [wire.ethernet(bytes(800), port=9)] * 100))
    )
    flags = ["in.pcap", "--protocol", "raw", *RAW, *FLAGS]
    assert "input.filter" in wirefft.run(*flags, status=2)
    wirefft.run(*flags, "--force", settings={"input.filter": "udp port 4991"})
    assert_spectrum(wirefft)


def test_samples_on_standard_input(wirefft):
    wirefft.run("-", *RAW, *FLAGS, stdin=wire.pack("ci16_be", CODES) + b"\1")
    assert_spectrum(wirefft)


def test_each_sample_file_is_a_signal(wirefft):
    signals = [wire.random_codes("ci16_be", 3_000_000, seed) for seed in range(2)]
    names = [
        wirefft.write(f"{i}.raw", wire.pack("ci16_be", codes)) for i, codes in enumerate(signals)
    ]
    wirefft.run(*names, *RAW, *FLAGS, "--average", 10**6, settings={"compute.block_size": "100KiB"})
    for signal, codes in enumerate(signals):
        assert_spectrum(wirefft, wire.values("ci16_be", codes), signal)


def test_captures_are_merged_by_arrival(wirefft):
    halves = [wirefft.capture([PACKETS[0], *PACKETS[at::2]], f"{at}.pcap") for at in (1, 2)]
    wirefft.run(*halves, *FLAGS, settings={"input.reorder": 2})
    assert_spectrum(wirefft)


@pytest.mark.parametrize(
    ("name", "data", "flags", "status", "words"),
    [
        ("in.raw", bytes(99999), [], 2, "input.format and input.sample_rate"),
        ("in.raw", bytes(99999), RAW[:2], 2, "input.sample_rate"),
        ("in.raw", bytes(99999), ["--protocol", "vita49"], 2, "needs packets"),
        ("in.raw", b"", RAW, 1, "is empty"),
        ("in.pcap", bytes(99999), RAW, 2, "despite its name"),
        ("in.gz", gzip.compress(bytes(99999)), RAW, 2, "zcat"),
        ("in.wav", b"RIFF" + bytes(99999), RAW, 2, "WAV"),
        ("in.pcap", wire.pcap([]), [], 1, "no packets"),
        ("in.pcap", wire.pcap([])[:10], [], 1, "not a readable capture"),
        ("in.pcap", wire.pcap(FRAMES, link=105), [], 1, "link type"),
        ("in.pcap", wire.pcap([wire.ethernet(b"\xee" * 99)] * 99), RAW, 1, "input.protocol"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_unusable_input_names_the_cause(wirefft, name, data, flags, status, words):
    assert words in wirefft.run(wirefft.write(name, data), *flags, "-o", "out.npy", status=status)
    assert wirefft.files("out*") == []


def test_a_missing_file_and_a_folder(wirefft):
    assert "No such file" in wirefft.run("nothing.pcap", status=2)
    assert "Is a directory" in wirefft.run(".", status=2)


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_never_crashes(wirefft, seed):
    """Every packet of a mangled capture is still accounted for."""
    rng = np.random.default_rng(seed)
    packets = [bytearray(packet) for packet in [PACKETS[0], *PACKETS * 3]]
    for index in rng.integers(1, len(packets), 60):
        packets[index][rng.integers(28)] = rng.integers(256)
    wirefft.analyse(packets, "--fft", 8)
    counters = [wirefft.sidecar(name)["counters"] for name in wirefft.files()]
    taken = sum(each["packets"] + each["context_packets"] for each in counters)
    assert taken + sum(wirefft.dropped().values()) == len(packets)
    assert taken > 200
