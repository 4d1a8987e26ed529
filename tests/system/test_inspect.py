"""wirefft inspect, and the configs that it writes."""

import struct
import subprocess

import numpy as np
import pytest

import harness
import oracle
import wire


def signal_codes(name, count, seed=0):
    """A tone in noise, at the level that a digitiser is set to."""
    is_complex, kind, bits, _ = wire.parse_format(name)
    rng = np.random.default_rng(seed)
    z = 0.2 * np.exp(0.31j * np.arange(count))
    x = np.stack([z.real, z.imag], 1)[:, : 1 + is_complex] + 0.08 * rng.standard_normal(
        (count, 1 + is_complex)
    )
    if kind == "f":
        return x.astype(np.float32)
    return np.rint((x + (kind == "u")) * 2 ** (bits - 1)).astype(int)


def write_config(wirefft, *arguments):
    command = wirefft.command("inspect", [*arguments, "--config"], None)
    return wirefft.write("found.conf", subprocess.check_output(command, cwd=wirefft.folder))


# Each gives a header from the packet's number and signal id, and the counter that it holds.
BOARDS = {
    "64 bits": (lambda n, id: struct.pack(">Q", n), "ci16_be", 1, (0, "big", 1)),
    "little": (
        lambda n, id: struct.pack("<QQ", 0xFEEDF00D, 2**40 + n),
        "ci16_le",
        1,
        (8, "little", 1),
    ),
    "behind a magic": (
        lambda n, id: struct.pack(">4sI8x", b"ADC1", 70_000 + n),
        "ci8",
        1,
        (4, "big", 1),
    ),
    "wrapping": (
        lambda n, id: struct.pack("<HH", 0xA55A, (65_400 + n) % 65536),
        "cu8",
        1,
        (2, "little", 1),
    ),
    "samples": (lambda n, id: struct.pack(">QH6x", 512 * (n + 999), id), "ri8", 2, (0, "big", 512)),
    "id first": (lambda n, id: struct.pack(">B7xQ", 4 + id, n), "ci12_be", 4, (8, "big", 1)),
    "own counters": (
        lambda n, id: struct.pack("<II", id, n + 3 * id),
        "cf32_le",
        2,
        (4, "little", 1),
    ),
    "with a clock": (
        lambda n, id: struct.pack(">I4xQ", n, 10**15 + 333_333 * n),
        "ri16_be",
        1,
        (0, "big", 1),
    ),
}


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("count", [100, 700])
def test_an_unknown_header_is_worked_out(wirefft, board, count):
    header, name, n_signals, (offset, order, step) = BOARDS[board]
    codes = [signal_codes(name, 512 * count, seed) for seed in range(n_signals)]
    substreams = [
        [header(n, id) + body for n, body in enumerate(wire.payloads(name, codes[id], 512))]
        for id in range(n_signals)
    ]
    packets = wire.in_turn(*substreams)
    del packets[50 * n_signals]
    wirefft.capture(packets)
    assert "wirefft inspect --config in.pcap" in wirefft.run("in.pcap", status=1)

    (flow,) = wirefft.inspect("in.pcap")["flows"]
    counter = flow["counter"]
    assert (counter["offset"], counter["order"], counter["step"]) == (offset, order, step)
    assert (flow["protocol"], flow["header_bytes"], flow["format"]) == (
        "counter",
        len(header(0, 0)),
        name,
    )
    assert {"input.format", "input.sample_rate", "input.header.bytes"} <= set(flow["guesses"])
    assert flow["sample_rate_hz"] == pytest.approx(512e6 / n_signals, rel=0.02)
    assert len(flow["signals"]) == n_signals

    wirefft.run(
        "-c", write_config(wirefft, "in.pcap"), "-o", "out.npy", "--fft", 256, "--average", 10**6
    )
    missing = oracle.lost_mask(count, 512, [50])
    oracle.assert_rows(wirefft.rows(), wire.values(name, codes[0]), 256, 10**6, missing=missing)
    assert "# a guess" in (wirefft.folder / "found.conf").read_text()


def test_what_packets_say_stands_only_in_comments(wirefft):
    codes = signal_codes("ci16_be", 40_000)
    packets = wire.vita_data("ci16_be", codes, 200, 1e6, stream=7)
    contexts = [wire.vita_context("ci16_be", 1e6, hz, stream=7) for hz in (1e9, 2e9)]
    packets = [contexts[0], *packets[:30], *packets[32:100], contexts[1], *packets[100:]]
    frames = [wire.ethernet(b"hello", port=53), wire.ethernet(b"tcp", protocol=6)]
    name = wirefft.write(
        'a "b"\\\n\x1b.pcap',
        wire.pcap(frames + [wire.ethernet(packet, tags=1) for packet in packets]),
    )

    report = wirefft.inspect(name)
    flow, other = report["flows"]
    assert (report["source"], report["datagrams"], report["unused"]["foreign"]) == (name, 201, 1)
    assert (flow["destination"], flow["protocol"], other["protocol"]) == (
        "127.0.0.1:4991",
        "vita49",
        "unknown",
    )
    assert (flow["loss"], flow["segments"], flow["guesses"]) == (0.01, 2, {})
    (signal,) = flow["signals"]
    assert (signal["id"], signal["frequency_hz"]) == (7, 1e9)
    assert signal["level_dbfs"] == pytest.approx(10 * np.log10(0.04 + 2 * 0.08**2), abs=0.3)
    text = wirefft.call("inspect", name)
    assert "ci16_be at 1 MS/s" in text
    assert "\x1b" not in text

    wirefft.run("-c", write_config(wirefft, name), "-o", "out.npy")
    assert [wirefft.sidecar(name)["first_frequency_hz"] for name in wirefft.files()] == [
        [1e9 - 5e5],
        [2e9 - 5e5],
    ]


def test_vita_without_context_gets_its_rate_from_the_timestamps(wirefft):
    wirefft.capture(wire.vita_data("ci16_le", signal_codes("ci16_le", 40_000), 200, 2.4e6))
    (flow,) = wirefft.inspect("in.pcap")["flows"]
    assert flow["guesses"] == {"input.format": "ci16_le", "input.sample_rate": "2400000"}


def test_live(wirefft, url):
    wirefft.keep_sending(url, "--protocol", "vdif")
    (flow,) = harness.wait_for(lambda: wirefft.inspect(url, "--duration", 0.5)["flows"], "packets")
    assert (flow["destination"], flow["protocol"], flow["sample_rate_hz"]) == (url, "vdif", 256e3)


def test_silence_and_noise_give_no_config(wirefft, url):
    assert "0 UDP datagrams" in wirefft.call("inspect", url, "--duration", 0.1)
    rng = np.random.default_rng(0)
    wirefft.capture([rng.bytes(1024) for _ in range(300)])
    assert wirefft.inspect("in.pcap")["flows"][0]["protocol"] == "unknown"
    assert "--protocol raw" in wirefft.call("inspect", "in.pcap", "--config", status=1)


def test_bare_samples(wirefft):
    wirefft.write("in.bin", wire.pack("ci16_le", signal_codes("ci16_le", 99_999)))
    assert "input.sample_rate" in wirefft.call("inspect", "in.bin", "--config", status=1)
    assert "peaks    49.3" in wirefft.run("-c", write_config(wirefft, "in.bin", "--rate", "1M"))


def test_a_short_snap_length_is_named(wirefft):
    wirefft.write("in.pcap", wire.pcap([wire.ethernet(bytes(999))], snap=99))
    assert "snap length" in wirefft.call("inspect", "in.pcap")


def tone_bodies(name, count=300, samples=256):
    return wire.payloads(name, signal_codes(name, samples * count, 0), samples)


@pytest.mark.parametrize(
    ("preset", "name", "header"),
    [
        ("rtp", "ci16_be", lambda n: struct.pack(">BBHII", 0x80, 113, n, 256 * n + 9, 7074)),
        ("netsdr", "ci16_le", lambda n: struct.pack("<HH", 0x8404, n + 1)),
        ("dca1000", "ci16_le", lambda n: struct.pack("<IIH", n + 1, 1024 * n, 0)),
        ("chdr", "ci16_le", lambda n: struct.pack("<HHHBBQ", 3, 1040, n, 0xE0, 0, 25 * 256 * n)),
        (None, "ci16_be", lambda n: struct.pack(">IQ", 0xC0FFEE, n)),
    ],
)
def test_a_preset_that_fits_is_named(wirefft, preset, name, header):
    wirefft.capture([header(n) + body for n, body in enumerate(tone_bodies(name))])
    assert wirefft.inspect("in.pcap")["flows"][0]["preset"] == preset
    assert preset is None or f"wirefft presets {preset}" in wirefft.call("inspect", "in.pcap")


@pytest.mark.parametrize("before_carry", [1, 5, 100, 298])
def test_header_bytes_are_shown_and_a_high_byte_s_carry_is_no_packet_type(wirefft, before_carry):
    noise = np.random.default_rng(0).bytes(300)
    wirefft.capture(
        [
            struct.pack(">HIBB", 0xDEC0, 0x0A000000 - before_carry + n, noise[n], 0) + body
            for n, body in enumerate(tone_bodies("ci16_be"))
        ]
    )
    text = " ".join(wirefft.call("inspect", "in.pcap").split())
    for words in ("bytes 0-1 constant DE C0", "-5 counting", "byte 6 changing"):
        assert words in text
    assert "header.match" not in text
