"""Each config in config/ finds a tone at its true frequency."""

import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
import wire

EXAMPLES = harness.ROOT / "config"
LIVE = {
    "wirefft.conf": (["--tone", "125k"], "125 kHz"),
    "difi.conf": (["--frequency", "2G", "--tone", "125k"], "2.000125 GHz"),
    "fpga-board.conf": (["--signals", 2, "--tone", "100M", "--speed", 0.002], "700 MHz"),
    "pulsar.conf": (["--signals", 2, "--tone", "214M", "--speed", 0.001], "1.07 GHz"),
    "monitor.conf": (["--tone", "125k"], "125 kHz"),
    "node.conf": (["--signals", 2, "--tone", "125k", "--rate", "1M", "--payload", 4096], "125 kHz"),
    "radar.conf": (["--tone", "6.25M", "--speed", 0.02], "6.25 MHz"),
}


def test_every_example_is_covered():
    assert {path.name for path in EXAMPLES.glob("*.conf")} == {
        *LIVE,
        "rtl-sdr.conf",
        "zoom.conf",
        "receiver.conf",
    }


@pytest.mark.parametrize("name", LIVE)
def test_live_examples(wirefft, url, ring, name):
    signal, peak = LIVE[name]
    private = {
        "monitor.conf": {"control.http": f"127.0.0.1:{harness.free_port(socket.SOCK_STREAM)}"},
        "radar.conf": {"outputs.path": f"shm:{ring}"},
    }

    wirefft.call("check", url, "-c", EXAMPLES / name)
    daemon = wirefft.start(url, "-c", EXAMPLES / name, settings=private.get(name))
    wirefft.call("send", url, "-c", EXAMPLES / name, "--packets", 200, *signal)
    assert f" {peak} at -12.0" in daemon.stop()
    assert len(wirefft.files("*.npy")) + Path("/dev/shm", ring).exists() == 1


def test_rtl_sdr(wirefft):
    codes = wire.tone_codes(100_000, 0.25) // 256 + 128
    log = wirefft.run("-c", EXAMPLES / "rtl-sdr.conf", stdin=wire.pack("cu8", codes))
    assert "peaks    434.52 MHz" in log
    assert wirefft.sidecar("rtl-sdr.npy")["unit"] == "FS^2/Hz"


def capture_tone(wirefft, centre_hz, offset_hz, count):
    data = wire.vita_data("ci16_be", wire.tone_codes(count, offset_hz / 1e6, 0.25), 2000, 1e6)
    return wirefft.capture([wire.vita_context("ci16_be", 1e6, centre_hz), *data])


def test_zoom(wirefft, http):
    source = capture_tone(wirefft, 1420.3e6, 105_752 + 62_500 / 64, 2_000_000)
    log = wirefft.run(source, "-c", EXAMPLES / "zoom.conf", "-s", f"control.http=127.0.0.1:{http}")
    assert "peaks    1.420406729 GHz at -12.04 dB" in log


def test_receiver(wirefft):
    flags = [capture_tone(wirefft, 434e6, -80_000, 100_000), "-c", EXAMPLES / "receiver.conf"]
    piped = subprocess.check_output(wirefft.command("run", flags, None), cwd=wirefft.folder)
    assert piped == b"\x80\x80" * 16 + b"\xc0\x80" * (25_000 - 31) + b"\x80\x80" * 15
    channels = [np.fromfile(wirefft.folder / name, "<i2") for name in wirefft.files("*-data")]
    assert [abs(channel).max() for channel in channels] == [0, 8192, 0, 0]
