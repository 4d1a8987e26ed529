"""Captures as people take them: fragments, merged frames, and several flows."""

import itertools

import numpy as np
import pytest

import oracle
import wire

CODES = wire.random_codes("ci16_be", 120_000)
X = wire.values("ci16_be", CODES)
CONTEXT = wire.vita_context("ci16_be", 1e6)
VITA = wire.vita_data("ci16_be", CODES, 600, 1e6)
FLAGS = ["-o", "out.npy", "--fft", 256, "--average", 20]
COUNTER = {**wire.COUNTER_HEADER, "input.format": "ci16_be", "input.sample_rate": "1M"}


def run_frames(wirefft, frames, **keywords):
    return wirefft.run(wirefft.write("in.pcap", wire.pcap(frames)), *FLAGS, **keywords)


@pytest.mark.parametrize("ipv6", [False, True])
@pytest.mark.parametrize("has_filter", [False, True])
def test_fragments_are_reassembled(wirefft, ipv6, has_filter):
    pieces = [wire.fragments(packet, n, ipv6=ipv6) for n, packet in enumerate(VITA)]
    pieces[5].reverse()
    pieces[6].insert(1, pieces[6][0])
    pieces[8:10] = [wire.in_turn(pieces[8], pieces[9]), []]
    del pieces[70][1]
    if has_filter:
        pieces[20] += wire.fragments(VITA[90], 999, ipv6=ipv6, port=5)
        pieces[21] += wire.fragments(VITA[90], 998, ipv6=ipv6, port=5)[1:]
    frames = [wire.ethernet(CONTEXT), *(frame for each in pieces for frame in each)]
    run_frames(wirefft, frames, settings={"input.filter": "udp port 4991"} if has_filter else {})
    oracle.assert_rows(wirefft.rows(), X, 256, 20, missing=oracle.lost_mask(200, 600, [70]))
    assert wirefft.dropped() == {"fragment": 1}


def test_an_old_fragment_never_joins_a_new_datagram(wirefft):
    pieces = [wire.fragments(packet, n % 50) for n, packet in enumerate(VITA)]
    del pieces[10][0]
    pieces[60].reverse()
    run_frames(wirefft, [wire.ethernet(CONTEXT), *(frame for each in pieces for frame in each)])
    oracle.assert_rows(wirefft.rows(), X, 256, 20, missing=oracle.lost_mask(200, 600, [10]))


def test_a_flood_of_fragments_that_never_complete(wirefft):
    flood = [wire.fragments(bytes(60_000), n, port=5)[-1] for n in range(3000)]
    frames = [wire.ethernet(packet) for packet in [CONTEXT, *VITA]]
    run_frames(wirefft, frames[:100] + flood + frames[100:])
    oracle.assert_rows(wirefft.rows(), X, 256, 20)
    assert wirefft.dropped() == {"fragment": 3000}


@pytest.mark.parametrize("protocol", ["vita49", "counter", "vdif"])
def test_frames_merged_by_offload(wirefft, protocol):
    codes = (CODES >> 8) + 128
    x, packets, settings = {
        "vita49": (X, [CONTEXT, *VITA], {}),
        "counter": (X, wire.counter_data("ci16_be", CODES, 600), COUNTER),
        "vdif": (wire.vdif_values(8, codes), wire.vdif_data(8, codes[:, None], 600, 60_000), {}),
    }[protocol]
    edges = np.cumsum([0, *np.random.default_rng(0).integers(1, 12, 99)])
    merged = [b"".join(packets[a:b]) for a, b in itertools.pairwise(edges) if packets[a:b]]
    run_frames(wirefft, map(wire.ethernet, merged), settings=settings)
    oracle.assert_rows(wirefft.rows(), x, 256, 20)
    assert wirefft.sidecar()["counters"]["packets"] == 200


OTHER = wire.random_codes("ci16_be", 120_000, seed=1)
RIVALS = {
    "same clock": (VITA, wire.vita_data("ci16_be", OTHER, 600, 1e6), {}),
    "a little ahead": (VITA, wire.vita_data("ci16_be", OTHER, 600, 1e6, first=3), {}),
    "other clock": (VITA, wire.vita_data("ci16_be", OTHER, 600, 1e6, first=10**6), {}),
    "counters": (
        wire.counter_data("ci16_be", CODES, 600),
        wire.counter_data("ci16_be", OTHER, 600, first=10**9),
        COUNTER,
    ),
}


@pytest.mark.parametrize("kind", RIVALS)
@pytest.mark.parametrize("burst", [1, 20])
def test_two_flows_with_one_signal_id_are_refused_until_one_is_chosen(wirefft, kind, burst):
    ours, theirs, settings = RIVALS[kind]
    frames = [] if settings else [wire.ethernet(CONTEXT)]
    for at in range(0, 200, burst):
        frames += [wire.ethernet(packet) for packet in ours[at : at + burst]]
        frames += [wire.ethernet(packet, port=5000) for packet in theirs[at : at + burst]]
    log = wirefft.run(wirefft.write("in.pcap", wire.pcap(frames)), settings=settings, status=2)
    assert all(word in log for word in ("4991", "5000", "input.filter"))
    run_frames(wirefft, frames, settings={**settings, "input.filter": "port 4991"})
    oracle.assert_rows(wirefft.rows(), X, 256, 20)


def test_one_signal_spread_over_flows_is_no_ambiguity(wirefft):
    packets = wire.counter_data("ci16_be", CODES, 120)
    lost = [n for n in range(1000) if n % 90 >= 10 and 100 < n < 800]
    frames = [
        wire.ethernet(packet, port=n % 7 + 1) for n, packet in enumerate(packets) if n not in lost
    ]
    chatter = wire.ethernet(b"the same heartbeat, again", port=53)
    run_frames(wirefft, wire.in_turn(frames, [chatter] * len(frames)), settings=COUNTER)
    oracle.assert_rows(wirefft.rows(), X, 256, 20, missing=oracle.lost_mask(1000, 120, lost))


def test_two_protocols_are_refused_until_one_is_chosen(wirefft):
    vdif = wire.vdif_data(8, (CODES[:, None] >> 8) + 128, 600, 60_000)
    frames = [wire.ethernet(packet) for packet in [CONTEXT, *wire.in_turn(VITA, vdif)]]
    assert "input.protocol" in run_frames(wirefft, frames, status=2)
    run_frames(wirefft, frames, settings={"input.protocol": "vita49"})
    oracle.assert_rows(wirefft.rows(), X, 256, 20)
