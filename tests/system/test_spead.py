"""MeerKAT digitiser heaps, from the tests' own writer and from the spead2 package."""

import numpy as np
import pytest

import harness
import oracle
import wire

CODES = [wire.random_codes("ri10_be", 4096 * 120, seed) for seed in range(2)]
X = [wire.values("ri10_be", codes) for codes in CODES]
FLAGS = ["-o", "out.npy", "--rate", "1712M", "--fft", 1024, "--average", 100]
EPOCH = {"input.epoch": "2026-01-01T00:00:00Z"}


def spread(substreams, lost=()):
    """Each polarisation takes turns over four ports."""
    return [
        wire.ethernet(substream[index], port=7148 + 4 * pol + index % 4)
        for index in range(len(substreams[0]))
        for pol, substream in reversed(list(enumerate(substreams)))
        if (pol, index) not in lost
    ]


@pytest.mark.parametrize("lost", [(0, 50), (1, 50), (0, 0), (1, 0)])
def test_a_lost_packet_leaves_the_other_polarisation_untouched(wirefft, lost):
    substreams = [wire.spead_data(CODES[pol], pol, 2**48 - 4096 * 60) for pol in range(2)]
    wirefft.run(wirefft.write("in.pcap", wire.pcap(spread(substreams, [lost]))), *FLAGS)
    assert (wirefft.sidecar()["signals"], wirefft.files()) == ([0, 1], ["out.npy"])
    for pol in range(2):
        missing = oracle.lost_mask(120, 4096, [lost[1]] * (pol == lost[0]))
        oracle.assert_rows(wirefft.rows(), X[pol], 1024, 100, signal=pol, missing=missing)


def test_the_rate_must_be_given_and_the_epoch_gives_the_time(wirefft):
    wirefft.capture(wire.spead_data(CODES[0], 0, 1712 * 10**6))
    assert "input.sample_rate" in wirefft.run("in.pcap", status=2)
    wirefft.run("in.pcap", *FLAGS, settings=EPOCH)
    assert wirefft.sidecar()["start_time"] == "2026-01-01T00:00:01Z"


def test_what_is_not_a_whole_heap_of_samples_is_never_placed(wirefft):
    packets = wire.spead_data(CODES[0], 0)
    others = [
        wire.spead_packet({5: 0}, bytes(5120)),
        wire.spead_packet({6: 2}),
        wire.spead_packet({3: 5120}, bytes(5120)),
        wire.spead_packet({2: 10240, 0x3300: 0, 0x1600: 4096 * 9}, bytes(5120)),
        packets[9][:-1],
    ]
    wirefft.run(wirefft.capture(packets[:9] + others + packets[9:]), *FLAGS)
    oracle.assert_rows(wirefft.rows(), X[0], 1024, 100)
    assert wirefft.dropped() == {"foreign": 1, "malformed": 2}
    assert wirefft.sidecar()["counters"]["context_packets"] == 2


def spead2_packets(pol):
    spead2 = pytest.importorskip("spead2")
    send = pytest.importorskip("spead2.send")
    items = send.ItemGroup(flavour=spead2.Flavour(4, 64, 48, 0))
    for number, name in ((0x1600, "timestamp"), (0x3101, "digitiser_id"), (0x3102, "status")):
        items.add_item(number, name, "", (), format=[("u", 48)], value=pol)
    items.add_item(0x3300, "adc_samples", "", (5120,), dtype=np.uint8)
    heaps = [items.get_heap(descriptors="all", data="none")]
    for index, body in enumerate(wire.payloads("ri10_be", CODES[pol], 4096)):
        items["timestamp"].value = 4096 * index
        items["adc_samples"].value = np.frombuffer(body, np.uint8)
        heaps.append(items.get_heap(descriptors="all" if index == 7 else "none", data="all"))
    heaps.append(items.get_end())
    return [
        packet
        for number, heap in enumerate(heaps, 1)
        for packet in send.PacketGenerator(heap, number, 8872)
    ]


@pytest.mark.peers
def test_packets_from_spead2_on_several_sockets(wirefft):
    packets = wire.in_turn(spead2_packets(0), spead2_packets(1))
    ports = set()
    while len(ports) < 4:
        ports.add(harness.free_port())
    daemon = wirefft.start(
        *(f"udp://127.0.0.1:{port}" for port in ports),
        *FLAGS,
        settings={"compute.ring_size": "128MiB"},
    )
    for index, packet in enumerate(packets):
        harness.send([packet], sorted(ports)[index % 4], pause_every=index % 16 == 0)
    daemon.stop()
    for pol in range(2):
        oracle.assert_rows(wirefft.rows(), X[pol], 1024, 100, signal=pol)
    assert wirefft.dropped() == {}


def test_inspect_counts_the_groups_together(wirefft):
    substreams = [wire.spead_data(CODES[pol], pol) for pol in range(2)]
    flows = wirefft.inspect(wirefft.write("in.pcap", wire.pcap(spread(substreams))))["flows"]
    assert [flow["protocol"] for flow in flows] == ["spead"] * 8
    assert (flows[0]["loss"], len(flows[0]["signals"])) == (0, 2)
