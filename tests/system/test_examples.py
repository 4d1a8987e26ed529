"""Each config in config/ finds a tone at its true frequency."""

import socket
from pathlib import Path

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
    assert {path.name for path in EXAMPLES.glob("*.conf")} == {*LIVE, "rtl-sdr.conf"}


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
