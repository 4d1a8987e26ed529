"""Reloads, by command and by SIGHUP."""

import signal

import numpy as np
import pytest

import oracle
import wire
from harness import send, wait_for

pytestmark = pytest.mark.engine

CODES = wire.random_codes("ci16_be", 400_000)
X = wire.values("ci16_be", CODES)
PACKETS = [wire.vita_context("ci16_be", 1e6), *wire.vita_data("ci16_be", CODES, 1000, 1e6)]
FIRST = (
    'fft = { size = 768; }; outputs = ({ path = "out.npy"; average = 7; }, { path = "old.npy"; });'
)


def start_halfway(wirefft, url, port):
    settings = {"input.max_gap": 60, "compute.block_size": "64KiB"}
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", FIRST), settings=settings)
    send(PACKETS[:101], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 100, "the first packets")
    return daemon


@pytest.mark.parametrize(("how", "size"), [("command", 64), ("signal", 262144)])
def test_a_reload_goes_on_from_the_next_sample(wirefft, url, port, how, size):
    daemon = start_halfway(wirefft, url, port)
    outputs = '({ path = "new.npy"; products = ["complex"]; }, { path = "out.npy"; average = 3; })'
    wirefft.write("c.conf", f"fft = {{ size = {size}; }}; outputs = {outputs};")
    heard = len(daemon.heard)
    if how == "signal":
        daemon.process.send_signal(signal.SIGHUP)
    else:
        assert "reloaded" in wirefft.call("reload", "--socket", daemon.socket)
    daemon.wait_for_notice("READY=1", since=heard)
    assert "RELOADING=1" in daemon.heard[heard:]
    assert daemon.status()["config"]["fft"]["size"] == size
    wait_for(lambda: wirefft.sidecar("old.npy")["closed"], "the removed output's end")
    send(PACKETS[101:], port)
    assert "400 placed; dropped: none" in daemon.stop()

    cut = 100_000 // 768 * 768
    oracle.assert_rows(wirefft.rows(), X[:cut], 768, 7)
    after = wirefft.rows("out.1.npy")
    oracle.assert_rows(after, X[cut:], size, 3)
    oracle.assert_close(wirefft.rows("new.npy")["complex"][:, 0], oracle.spectra(X[cut:], size))
    np.testing.assert_array_equal(
        after["time_ns"], wire.T0 * 10**9 + 1000 * (cut + after["sample"])
    )


def test_a_bad_or_equal_config_changes_nothing(wirefft, url, port):
    daemon = start_halfway(wirefft, url, port)
    for text, words in [
        (FIRST.replace("768", "769"), "c.conf:1: fft.size: 769 is odd"),
        (FIRST + "oops", "syntax error"),
        (
            FIRST + "input = { reorder = 5; }; compute = { latency = 1; };",
            "input.reorder, compute.latency needs a restart",
        ),
        (FIRST.replace("old.npy", "none/new.npy"), "cannot write into none"),
        (FIRST.replace("old.npy", "new.txt"), "no known kind"),
        (FIRST.replace("768;", "768; calibration_db = [1, 2];"), "2 values for 1 signal"),
        (FIRST.replace("768;", '768; calibration_db = "context";'), "needs a restart"),
    ]:
        wirefft.write("c.conf", text)
        heard = len(daemon.heard)
        # A folder may yet be mounted, so its absence does not make the config wrong.
        status = 1 if "cannot write" in words else 2
        assert words in wirefft.call("reload", "--socket", daemon.socket, status=status)
        daemon.wait_for_notice("READY=1", since=heard)
    wirefft.write("c.conf", FIRST + " # the same")
    assert "as it was" in wirefft.call("reload", "--socket", daemon.socket)
    assert daemon.status()["reloads_refused"] == 7

    send(PACKETS[101:], port)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 768, 7)
    assert wirefft.files("*.npy") == ["old.npy", "out.npy"]


def test_a_reload_that_the_engine_refuses_changes_nothing(wirefft, url, port):
    """At this rate a sample lasts no whole number of nanoseconds."""
    config = (
        'fft = { size = 250; align = "counter"; }; outputs = ({ path = "out.npy"; average = 1; });'
    )
    settings = wire.counter_settings("ci16_be", 3e6, input_start_time="2026-01-01T00:00:00Z")
    settings |= {"compute.backend": "cuda", "input.max_gap": 60}
    packets = wire.counter_data("ci16_be", CODES[:100_000], 1000)
    wirefft.break_engine("prepare:2")
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", config), settings=settings)
    send(packets[:91], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 91, "the first packets")
    wirefft.write("c.conf", config.replace("250", "128"))
    assert "refuse a plan" in wirefft.call("reload", "--socket", daemon.socket, status=1)
    send(packets[91:], port)
    daemon.stop()

    assert wirefft.files() == ["out.npy"]
    rows = wirefft.rows()
    oracle.assert_rows(rows, X[:100_000], 250, 1)
    counts = 250 * np.arange(400)
    np.testing.assert_array_equal(rows["time_ns"], 1_767_225_600 * 10**9 + (2000 * counts + 3) // 6)


def test_a_reload_before_any_packet(wirefft, url, port):
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", FIRST), "-o", "extra.npy")
    wirefft.write("c.conf", FIRST.replace("768", "128"))
    wirefft.call("reload", "--socket", daemon.socket)
    send(PACKETS[:101], port)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[:100_000], 128, 7)
    assert wirefft.sidecar("extra.npy")["bins"] == 128
