"""What is not the signal stays out of it: other hosts, copies of frames, markers and padding."""

import itertools
import socket
import struct

import pytest

import harness
import streams
import wire
from streams import BARE, COUNTER, ROWS, Signal, analyse, at, context, written

pytestmark = pytest.mark.rules

A, B = Signal(200), Signal(200, 1)
ALL = list(range(200))
RAW = {**BARE, "input.protocol": "raw"}
OTHER = {"host": 2}


def run_frames(wirefft, frames, settings):
    wirefft.run(wirefft.write("in.pcap", wire.pcap(frames)), *ROWS, settings=settings)


def centres(wirefft):
    return [row["first_frequency_hz"][0] + streams.RATE / 2 for row in streams.all_rows(wirefft)]


@pytest.mark.parametrize(
    ("settings", "own", "other"),
    [(RAW, A.bare, B.bare), (COUNTER, A.counted(), B.counted(0, 5)), (BARE, A.vita(), B.vita())],
    ids=["raw", "counter", "vita"],
)
def test_a_second_host_is_foreign(wirefft, url, port, settings, own, other):
    daemon = wirefft.start(url, *ROWS, settings=settings)
    with streams.sender() as first, streams.sender("127.0.0.2") as second:
        place = ("127.0.0.1", port)
        streams.send_in_turn((first, place, own), (second, place, [None] * 30 + other[30:]))
    assert "second sender, 127.0.0.2" in daemon.stop()
    assert (written(wirefft, A), wirefft.dropped()) == (ALL, {"foreign": 170})


def test_a_second_host_on_a_captured_interface_is_foreign(network, wirefft):
    wirefft.prefix = network.inside(network.near)
    daemon = wirefft.start("pcap://wire0", "-o", "out.npy", settings={"input.filter": "udp"})
    wirefft.prefix = network.inside(network.far)
    wirefft.keep_sending("udp://10.9.0.1:4991", "--frequency", "1G")
    daemon.wait_for_health(200)
    wirefft.call("send", "udp://[fd09::1]:4991", "--frequency", "2G", "--packets", 60)
    harness.wait_for(lambda: daemon.status()["counters"]["dropped"]["foreign"] > 60, "the drops")
    daemon.stop()
    assert wirefft.files() == ["out.npy"]


def test_a_second_program_on_the_same_host_is_kept_out(wirefft, url, port):
    daemon = wirefft.start(url, *ROWS, settings=COUNTER)
    with streams.sender() as first, streams.sender() as second:
        place = ("127.0.0.1", port)
        intruder = [None] * 100 + B.counted(0, 10**6)[:100]
        streams.send_in_turn((first, place, A.counted()), (second, place, intruder))
    assert "two senders, from source ports" in daemon.stop()
    assert written(wirefft, A) == ALL


@pytest.mark.parametrize("when", [-5, -0.5, 100.5])
def test_another_hosts_context_does_not_retune(wirefft, when):
    analyse(wirefft, at([context(), *A.vita()], -1), at([context(2e9)], when, **OTHER))
    assert centres(wirefft) == [1e9] * 200


def test_context_from_elsewhere_counts_while_the_owner_has_sent_none(wirefft):
    analyse(wirefft, at(A.vita()), at([context(2e9)], -1, **OTHER))
    assert centres(wirefft) == [2e9] * 200


def test_the_next_host_takes_over_after_max_gap_with_its_own_context(wirefft):
    b = Signal(500, 1)
    second = at([context(2e9), *b.vita()], 99, **OTHER)
    analyse(wirefft, at([context(), *A.vita()], -1), second, settings={"input.max_gap": 0.1})
    taken = [n for n in written(wirefft, b) if n >= 0]
    assert taken == list(range(201, 500))
    assert centres(wirefft) == [1e9] * 200 + [2e9] * len(taken)


def test_a_filter_on_a_socket_is_refused(wirefft, url):
    text = wirefft.run(url, *ROWS, settings={"input.filter": "src host 10.0.0.2"}, status=2)
    assert "input.filter" in text
    assert "udp://SENDER@" in text


@pytest.mark.parametrize("address", ["232.1.2.3", "127.0.0.1"])
def test_sources_with_different_senders_share_a_port(wirefft, port, address):
    urls = [f"udp://127.0.0.{host}@{address}:{port}" for host in (3, 2)]
    daemon = wirefft.start(*urls, *ROWS, settings={**RAW, "input.interface": "lo"})
    outs = [streams.sender(f"127.0.0.{host}") for host in (4, 3, 2)]
    for out in outs:
        out.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        out.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
    packets = [B.bare[::-1], A.bare, B.bare]
    streams.send_in_turn(*zip(outs, [(address, port)] * 3, packets, strict=True))
    for out in outs:
        out.close()
    daemon.stop()
    assert streams.together(wirefft, A, B) == ALL


@pytest.mark.parametrize(
    ("source", "destination"),
    [("10.9.0.2@:4991", "10.9.0.1"), ("[fd09::2]@[ff3e::8000:1]:4991", "[ff3e::8000:1]")],
)
def test_a_named_sender_on_a_network(network, wirefft, source, destination):
    wirefft.prefix = network.inside(network.near)
    daemon = wirefft.start(f"udp://{source}", "-o", "null:", settings={"input.interface": "wire0"})
    wirefft.prefix = network.inside(network.far)
    wirefft.keep_sending(f"udp://{destination}:4991", "-s", "input.interface=wire0")
    daemon.wait_for_health(200)
    daemon.stop()


@pytest.mark.parametrize(
    "url", ["10.0.0.2:5@232.1.2.3:4991", "[::1]@232.1.2.3:4991", "232.1.2.3@:4991"]
)
def test_a_sender_that_cannot_be_one_is_refused(wirefft, url):
    assert url in wirefft.run(f"udp://{url}", *ROWS, status=2)


@pytest.mark.parametrize("protocol", ["raw", "gnuradio"])
@pytest.mark.parametrize("where", [0, 100])
def test_markers_and_greetings_are_no_samples(wirefft, protocol, where):
    packets = [*A.bare[:where], b"\0", b"\0", b"hello\n", *A.bare[where:]]
    analyse(wirefft, at(packets), settings={**BARE, "input.protocol": protocol})
    assert (written(wirefft, A), wirefft.dropped()) == (ALL, {"foreign": 3})


def test_short_datagrams_of_a_sender_that_splits_samples_are_kept(wirefft):
    data = b"".join(A.bare)
    cuts = [0, 1001, 1002, 1005, *range(2000, len(data), 999), len(data)]
    analyse(wirefft, at([data[a:b] for a, b in itertools.pairwise(cuts)]), settings=RAW)
    assert written(wirefft, A) == ALL


@pytest.mark.parametrize("protocol", ["raw", "gnuradio"])
def test_sequence_numbers_in_datagrams_of_their_own_show_loss(wirefft, protocol):
    pairs = [(struct.pack("<Q", n + 1), body) for n, body in enumerate(A.bare) if n != 90]
    packets = [packet for pair in pairs for packet in pair]
    analyse(wirefft, at(packets), settings={**BARE, "input.protocol": protocol})
    assert written(wirefft, A) == ALL[:90] + ALL[91:]
    assert [len(wirefft.rows(name)) for name in wirefft.files()] == [90, 109]


@pytest.mark.parametrize("ids", ["rising", "zero", "ipv6"])
def test_a_mirrored_frame_counts_once(wirefft, ids):
    frames = [
        wire.ethernet(body, identity=n * (ids == "rising"), ipv6=ids == "ipv6")
        for n, body in enumerate(A.bare)
    ]
    run_frames(wirefft, wire.in_turn(frames, frames), RAW)
    assert (written(wirefft, A), wirefft.dropped()) == (ALL, {"duplicate": 200})


def test_equal_datagrams_of_a_pure_tone_are_no_copies(wirefft):
    body = wire.pack(streams.NAME, wire.tone_codes(streams.SIZE, 1 / 8))
    run_frames(wirefft, [wire.ethernet(body)] * 50, RAW)
    assert (len(wirefft.rows()), wirefft.dropped()) == (50, {})


def test_mirrored_fragments_are_no_loss(wirefft):
    frames = [frame for n, body in enumerate(A.bare) for frame in wire.fragments(body, n, size=200)]
    run_frames(wirefft, wire.in_turn(frames, frames), RAW)
    assert (written(wirefft, A), wirefft.files()) == (ALL, ["out.npy"])
    assert wirefft.dropped() == {"duplicate": 200}


@pytest.mark.parametrize("piece", [0, 1, 2])
@pytest.mark.parametrize("has_filter", [False, True])
def test_a_lost_fragment_breaks_a_raw_stream_where_it_was(wirefft, piece, has_filter):
    pieces = [wire.fragments(body, n, size=200) for n, body in enumerate(A.bare)]
    del pieces[70][piece]
    settings = {**RAW, "input.filter": "udp port 4991"} if has_filter else RAW
    run_frames(wirefft, [frame for each in pieces for frame in each], settings)
    assert [len(wirefft.rows(name)) for name in wirefft.files()] == [70, 129]
    assert wirefft.dropped() == {"fragment": 1}


@pytest.mark.parametrize(("filler", "word"), [(b"\0", 64), (b"\0", 1000), (b"\xa5", 64)])
def test_padding_after_a_packet_is_left_out(wirefft, filler, word):
    packets = [packet + filler * (-len(packet) % word) for packet in [context(), *A.vita()]]
    analyse(wirefft, at(packets))
    assert (written(wirefft, A), wirefft.dropped()) == (ALL, {})
