"""Tuned outputs and samples in a running daemon: scans, reloads, slow readers and full disks."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest

import harness
import oracle
import wire
import wirefft as package
from harness import send, wait_for

pytestmark = pytest.mark.engine

CODES = wire.random_codes("ci16_be", 400_000)
X = wire.values("ci16_be", CODES)
PACKETS = [wire.vita_context("ci16_be", 1e6, 1e9), *wire.vita_data("ci16_be", CODES, 1000, 1e6)]
TUNED = oracle.tuned(X, 0.1, 20)
SETTINGS = {"input.max_gap": 60, "compute.block_size": "64KiB", "control.output_dir": "."}


def config(frequency="1.0001G", more=""):
    tune = f'tune = {{ frequency = "{frequency}"; decimate = 20; }};'
    return f'outputs = ({{ path = "out.cf32"; {tune} }}, {{ path = "zoom.npy"; {tune} }}{more});'


def start(wirefft, url, port):
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", config()), settings=SETTINGS)
    send(PACKETS[:101], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 100, "the first packets")
    return daemon


def finish(daemon, port):
    send(PACKETS[101:], port)
    assert "400 placed; dropped: none" in daemon.stop()


def read(wirefft, name, decimate=20):
    """Returns the samples, and the first one's place among all tuned ones."""
    start_time = np.datetime64(wirefft.sidecar(name)["start_time"][:-1])
    first, rest = divmod(int(start_time.astype(np.int64)) - wire.T0 * 10**9, 1000 * decimate)
    assert not rest
    return np.fromfile(wirefft.folder / name, np.complex64), first


def test_a_reload_loses_no_tuned_sample(wirefft, url, port):
    daemon = start(wirefft, url, port)
    wirefft.write("c.conf", config(more=', { path = "null:"; }'))
    wirefft.call("reload", "--socket", daemon.socket)
    finish(daemon, port)
    (before, _), (after, first) = (read(wirefft, name) for name in ("out.cf32", "out.1.cf32"))
    assert first == len(before)
    oracle.assert_samples(np.r_[before, after], TUNED)


def test_a_reload_to_another_frequency_keeps_time_and_phase(wirefft, url, port):
    daemon = start(wirefft, url, port)
    wirefft.write("c.conf", config("999.8M"))
    wirefft.call("reload", "--socket", daemon.socket)
    finish(daemon, port)
    after, first = read(wirefft, "out.1.cf32")
    oracle.assert_samples(read(wirefft, "out.cf32")[0], TUNED[:first])
    assert first == 5000 - 15
    oracle.assert_samples(after, oracle.tuned(X, -0.2, 20)[first:])


def test_no_sample_from_before_a_retune_gets_the_new_frequency(wirefft, url, port):
    daemon = start(wirefft, url, port)
    wirefft.call(
        "start", "scan.cf32", "--tune", "1.0001G", "--decimate", 20, "--socket", daemon.socket
    )
    send(PACKETS[101:201], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 200, "the packets")
    wirefft.write("c.conf", config() + 'input = { frequency = "1.0003G"; };')
    wirefft.call("reload", "--socket", daemon.socket)
    send(PACKETS[201:], port)
    daemon.stop()
    for stem in ("out", "scan"):
        before, first = read(wirefft, f"{stem}.cf32")
        oracle.assert_samples(before, oracle.tuned(X[:200_000], 0.1, 20)[first:])
        after, first = read(wirefft, f"{stem}.1.cf32")
        assert first == 10_016
        oracle.assert_samples(after, oracle.tuned(X, -0.2, 20)[first:])


def test_health_waits_for_the_first_samples_that_can_be_made(wirefft, url):
    daemon = wirefft.start(url, "-o", "out.cf32", "--tune", 0, "--decimate", 16384)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    assert daemon.get("/health")[0] == 200


def test_a_scan_tunes_as_a_configured_output_does(wirefft, url, port):
    daemon = start(wirefft, url, port)
    flags = ["--tune", "1.0001G", "--decimate", 20, "--socket", daemon.socket]
    wirefft.call("start", "scan.cf32", *flags, "--for", 0.2)
    body = json.dumps({"path": "a.cf32", "tune": {"frequency": 1e9, "rate": 48000}})
    status, text = harness.request(daemon.socket, "/outputs", "POST", body=body)
    assert (status, "tune.rate" in text) == (400, True)
    finish(daemon, port)
    scan, first = read(wirefft, "scan.cf32")
    assert (len(scan), first) == (10_000, 5000)
    np.testing.assert_array_equal(scan, read(wirefft, "out.cf32")[0][first:][:10_000])
    oracle.assert_samples(read(wirefft, "out.cf32")[0], TUNED)


@pytest.mark.parametrize("decimate", [25, 400])
def test_a_scan_loses_only_the_filters_reach_at_its_ends(wirefft, url, port, decimate):
    """No other output keeps the samples with which its first FFT of 256 x D would begin."""
    daemon = wirefft.start(url, "-o", "null:", "--fft", 100, settings=SETTINGS)
    send(PACKETS[:101], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 100, "the first packets")
    flags = ["--tune", "1.0001G", "--decimate", decimate, "--socket", daemon.socket]
    wirefft.call("start", "scan.cf32", *flags)
    send(PACKETS[101:301], port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 300, "the packets")
    wirefft.call("stop", "scan.cf32", "--socket", daemon.socket)
    scan, first = read(wirefft, "scan.cf32", decimate)
    assert 100_000 // decimate <= first <= 100_000 // decimate + 16
    oracle.assert_samples(scan, oracle.tuned(X, 0.1, decimate)[first : 300_000 // decimate - 15])


def test_a_rate_that_does_not_divide_costs_only_its_output(wirefft, url, port):
    text = """outputs = ({ path = "out.npy"; },
        { path = "a.cf32"; tune = { frequency = "1G"; rate = "48k"; }; });"""
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", text), settings=SETTINGS)
    send(PACKETS, port)
    daemon.wait_for_health(503, "tune.rate")
    assert "nearest are 50 kHz (decimate = 20)" in daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 4096, 24)


def test_a_ring_holds_rows_of_tuned_samples(wirefft, url, port, ring):
    flags = ["-o", f"shm:{ring}", "--products", "iq", "--tune", "1.0001G", "--decimate", 20]
    daemon = wirefft.start(
        url, *flags, "--fft", 500, settings=SETTINGS | {"outputs.ring_size": "4MiB"}
    )
    send(PACKETS, port)
    wait_for(lambda: daemon.status()["counters"]["packets"] == 400, "the packets")
    daemon.stop()
    rows = package.Ring(ring, start="oldest").read(timeout=10)
    oracle.assert_samples(rows["iq"].reshape(-1), TUNED)
    np.testing.assert_array_equal(rows["frames"][:, 0], [0, *[1] * 38, 0])


def test_a_stalled_pipe_gets_silence_for_what_was_dropped(wirefft, url, port):
    """The samples are a ramp, so that each says where it belongs."""
    count = 6_000_000
    codes = np.stack([np.arange(count) % 30_000 + 1, np.arange(count) // 30_000], axis=1)
    packets = wire.counter_data("ci16_le", codes, 2000)
    settings = wire.counter_settings("ci16_le", 1e6) | SETTINGS | {"input.socket_buffer": "16MiB"}
    flags = [url, "-o", "-", "-o", "out.cs16", "--products", "iq"]
    with subprocess.Popen(
        wirefft.command("run", flags, settings),
        cwd=wirefft.folder,
        env=wirefft.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    ) as process:
        try:
            while b"listening" not in (line := process.stderr.readline()):
                assert line
            send(packets[:2500], port, pause_every=4)
            data = b""
            while len(data) < 2**23:
                data += process.stdout.read(2**20)
            reader = subprocess.Popen(
                ["cat"], stdin=process.stdout, stdout=(wirefft.folder / "rest").open("wb")
            )
            time.sleep(1)
            send(packets[2500:], port, pause_every=4)
            process.send_signal(signal.SIGTERM)
            reader.wait(harness.TIMEOUT_S)
            assert b"samples for - were dropped" in process.stderr.read()
        finally:
            process.kill()
    piped = np.frombuffer(data + (wirefft.folder / "rest").read_bytes(), np.complex64)
    assert len(piped) == count
    assert 0 < (piped == 0).sum() < count
    np.testing.assert_array_equal(piped[piped != 0], wire.values("ci16_le", codes)[piped != 0])


def test_a_recording_goes_on_after_a_full_disk(wirefft, url, small_disk):
    wirefft.write("disk/filler", bytes(900_000))
    daemon = wirefft.start(url, "-o", "disk/out.sigmf-data", "-s", "outputs.format=ci8")
    sender = wirefft.keep_sending(url)
    daemon.wait_for_health(503, "No space left")
    (small_disk / "filler").unlink()
    wait_for(lambda: "writing again" in daemon.log, "the next file")
    sender.kill()
    daemon.stop()
    last = max(small_disk.glob("*.sigmf-data"), key=lambda path: path.stat().st_mtime_ns)
    first = json.loads(last.with_suffix(".sigmf-meta").read_text())["captures"][0][
        "core:global_index"
    ]
    y = np.fromfile(last, np.int8).reshape(-1, 2) @ [1, 1j]
    assert first > 0
    assert abs(np.angle(np.vdot(wire.tone(first + len(y), 1 / 8)[first:], y))) < 0.01


def test_a_stop_does_not_wait_for_paced_samples(wirefft, url):
    """The file would take over three minutes to send."""
    source = wirefft.write("in.cs8", bytes(400_000))
    daemon = wirefft.start(source, "--rate", "1k", "-o", url)
    wait_for(lambda: daemon.status()["outputs"][0]["rows"], "the first packets")
    daemon.process.send_signal(signal.SIGTERM)
    daemon.process.wait(30)
