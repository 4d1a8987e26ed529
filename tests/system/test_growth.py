"""Memory that does not grow with the job, and limits that are refused by name."""

import os

import pytest

import harness
import streams
import wire


@pytest.mark.skipif(harness.HAS_SANITIZER, reason="a sanitizer holds freed memory back")
def test_segments_that_wait_for_a_stalled_output_are_small(wirefft, url, port):
    os.mkfifo(wirefft.folder / "events")
    daemon = wirefft.start(
        url, "--fft", streams.SIZE, settings={"detect.threshold_db": 0, "detect.path": "events"}
    )

    def scan(first, count):
        data = wire.vita_data(
            streams.NAME,
            wire.random_codes(streams.NAME, 4 * count * streams.SIZE),
            streams.SIZE,
            streams.RATE,
            first=4 * first,
        )
        for n in range(first, first + count):
            harness.send(
                [streams.context(1e9 + n, 4 * n), *data[4 * (n - first) :][:4]], port, pause_every=5
            )
        return harness.resident_bytes(daemon.process.pid)

    before = scan(0, 100)
    assert scan(100, 900) - before < 20 << 20
    harness.wait_for(lambda: daemon.status()["segments"] == 1000, "all segments")


def test_inspect_keeps_the_busiest_of_very_many_flows(wirefft):
    lookups = [wire.ethernet(bytes(40), port=10_000 + n) for n in range(9000)]
    packets = [streams.context(), *streams.Signal(200).vita()]
    frames = lookups[:5000] + [wire.ethernet(packet) for packet in packets] + lookups[5000:]
    flow = wirefft.inspect(wirefft.write("in.pcap", wire.pcap(frames)))["flows"][0]
    assert (flow["protocol"], flow["packets"]) == ("vita49", 201)


def test_a_config_of_too_many_settings(wirefft):
    text = "".join(f"key{n} = 1;\n" for n in range(60_000))
    assert "more than 4096 settings" in wirefft.run("-c", wirefft.write("c.conf", text), status=2)


def test_a_ring_that_is_too_large_names_its_key(wirefft, ring):
    flags = ["-", "--format", "ci8", "--rate", "1M", "-o", f"shm:{ring}"]
    log = wirefft.run(*flags, settings={"outputs.0.ring_size": "1 TB"}, stdin=bytes(9999), status=2)
    assert "ring_size" in log
