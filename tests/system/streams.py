"""Streams whose packets are one frame each, so that a row shows which packet it came from."""

import socket
import time

import numpy as np

import oracle
import wire

NAME, SIZE, RATE = "ci16_be", 128, 128_000
PACKET_NS = 10**6
START_NS = wire.T0 * 10**9
ROWS = ["-o", "out.npy", "--fft", SIZE, "--average", 1]
BARE = {"input.format": NAME, "input.sample_rate": RATE}
COUNTER = wire.counter_settings(NAME, RATE)


class Signal:
    def __init__(self, n_packets, seed=0):
        self.codes = wire.random_codes(NAME, n_packets * SIZE, seed)
        self.bare = wire.payloads(NAME, self.codes, SIZE)
        self.power = oracle.rows(wire.values(NAME, self.codes), SIZE, 1)[0]

    def counted(self, signal=0, first=0, bits=64):
        return [
            wire.counter_packet((first + n) % 2**bits, body, signal)
            for n, body in enumerate(self.bare)
        ]

    def vita(self, **keywords):
        return wire.vita_data(NAME, self.codes, SIZE, RATE, **keywords)

    def untimed_vita(self, **keywords):
        return [wire.vita_packet(1, n, body, **keywords) for n, body in enumerate(self.bare)]

    def find(self, row, index):
        """The packet that a row holds: None if it is empty, and -1 if it is not of this signal."""
        if index >= len(row["frames"]) or not row["frames"][index]:
            return None
        errors = np.linalg.norm(self.power - row["power"][index], axis=1)
        best = int(errors.argmin())
        return best if errors[best] < 1e-5 * np.linalg.norm(self.power[best]) else -1


def context(frequency=1e9, number=0, **keywords):
    time_ps = wire.sample_ps(number * SIZE, RATE)
    return wire.vita_context(NAME, RATE, frequency, time_ps=time_ps, **keywords)


def at(packets, first=0, **keywords):
    """Each packet with its arrival, in packets, and how it is addressed. None is a lost packet."""
    return [(first + n, packet, keywords) for n, packet in enumerate(packets) if packet is not None]


def without(packets, lost):
    return [None if n in lost else packet for n, packet in enumerate(packets)]


def capture(wirefft, *senders, start_ns=START_NS):
    arrivals = sorted((item for sender in senders for item in sender), key=lambda item: item[0])
    frames = [wire.ethernet(packet, **keywords) for _, packet, keywords in arrivals]
    times = [start_ns + round(item[0] * PACKET_NS) for item in arrivals]
    return wirefft.write("in.pcap", wire.pcap(frames, times_ns=times))


def analyse(wirefft, *senders, settings=None, status=0, **keywords):
    source = capture(wirefft, *senders, **keywords)
    wirefft.log = wirefft.run(source, *ROWS, settings=settings, status=status)


def all_rows(wirefft):
    return [row for name in wirefft.files() for row in wirefft.rows(name)]


def written(wirefft, signal, index=0):
    """The numbers of the signal's packets that are in rows, in their order."""
    found = (signal.find(row, index) for row in all_rows(wirefft))
    return [number for number in found if number is not None]


def times(wirefft, signal, index=0):
    """The time of each packet that is in a row, in packets from START_NS."""
    return {
        number: (int(row["time_ns"]) - START_NS) / PACKET_NS
        for row in all_rows(wirefft)
        if (number := signal.find(row, index)) is not None
    }


def together(wirefft, *signals):
    """The packets that rows hold of all signals. No row may hold two different instants."""
    whole = []
    for row in all_rows(wirefft):
        found = [signal.find(row, index) for index, signal in enumerate(signals)]
        assert len(set(found) - {None}) <= 1, found
        assert -1 not in found
        whole += found[:1] * (None not in found)
    return whole


def sender(host="127.0.0.1"):
    out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    out.bind((host, 0))
    return out


def send_in_turn(*senders):
    """Each sender is a socket, a destination and its packets, of which None is a turn left out."""
    for turn in range(max(len(packets) for _, _, packets in senders)):
        for out, destination, packets in senders:
            if turn < len(packets) and packets[turn] is not None:
                out.sendto(packets[turn], destination)
        if turn % 8 == 7:
            time.sleep(0.002)
