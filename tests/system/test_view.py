"""The routes behind the live page, and `wirefft top`."""

import json
import os
import pty
import socket
import subprocess
import termios

import numpy as np
import pytest

import harness
import oracle
import wire


def spectrum(daemon, query=""):
    return json.loads(daemon.get(f"/spectrum?{query}")[1])


@pytest.mark.engine
def test_rows_are_made_only_while_watched_and_change_no_output(wirefft, url, port):
    daemon = wirefft.start(
        url,
        "-o",
        "out.npy",
        "--average",
        7,
        settings=wire.counter_settings("ci8", 1e5, fft_size=100, input_max_gap=60),
    )
    codes = wire.codes_of("ci8", wire.tone(100_000, 0.25) + wire.noise(100_000, 1e-3))
    packets = wire.counter_data("ci8", codes, 100)
    harness.send(packets[:500], port)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 500, "the packets")
    assert spectrum(daemon)["rows"] == []

    harness.send(packets[500:600] + packets[710:], port)
    harness.wait_for(lambda: spectrum(daemon)["next"] == 10, "the rows")
    rows = spectrum(daemon, "columns=10&after=1")["rows"]
    assert [row["share"] for row in rows] == [1, 0, 0, 0.8, 1, 1, 1, 1, 1]
    assert (rows[1]["columns"], rows[0]["columns"][7], rows[0]["column_hz"]) == ([], -60, 10e3)
    near = spectrum(daemon, "low_hz=24e3&high_hz=26e3")["rows"][0]
    assert (near["low_hz"], near["columns"]) == (23.5e3, pytest.approx([-120, -60, -120], abs=1))
    for query in (
        "columns=0",
        "columns=1e300&after=-1",
        "low_hz=1e308&high_hz=nan",
        "signal=x&low_hz=1e300&high_hz=1e301",
    ):
        assert spectrum(daemon, query)["next"] == 10
    assert "view" not in daemon.get("/metrics")[1]
    daemon.stop()
    missing = oracle.lost_mask(1000, 100, range(600, 710))
    oracle.assert_rows(wirefft.rows(), wire.values("ci8", codes), 100, 7, missing=missing)


def test_viewers_that_never_read_cost_no_packets(wirefft, url, http):
    daemon = wirefft.start(url, "--fft", 8192, settings={"control.http": f"127.0.0.1:{http}"})
    wirefft.keep_sending(url)
    harness.wait_for(lambda: spectrum(daemon)["next"] > 10, "rows")
    viewers = [socket.create_connection(("127.0.0.1", http)) for _ in range(100)]
    for viewer in viewers:
        viewer.sendall(b"GET /spectrum?columns=8192 HTTP/1.1\r\nHost: here\r\n\r\n" * 4)
    wanted = spectrum(daemon, "after=1e9")["next"] + 10
    harness.wait_for(lambda: spectrum(daemon, "after=1e9")["next"] > wanted, "more rows")
    counters = daemon.status()["counters"]
    assert (counters["samples_missing"], sum(counters["dropped"].values())) == (0, 0)
    for viewer in viewers:
        viewer.close()


def test_top(wirefft, url):
    daemon = wirefft.start(url, "-o", "a\033[31m.npy", "--fft", 64)
    wirefft.keep_sending(url, "--frequency", "100M")
    daemon.wait_for_health(200)
    text = harness.wait_for(
        lambda: "strongest" in (t := wirefft.call("top", "--socket", daemon.socket)) and t,
        "a spectrum",
    )
    assert "strongest -12.0 dB near 100.032 MHz" in text
    assert all(
        stage in text
        for stage in ("capture", "dispatcher", "upload", "compute", "download", "write")
    )
    assert "\033" not in text
    assert max(map(len, text.splitlines())) < 80

    ours, theirs = pty.openpty()
    with subprocess.Popen(
        wirefft.command("top", ["--socket", daemon.socket], None), stdin=theirs, stdout=theirs
    ) as top:
        seen = b""
        while b"q quit" not in seen:
            seen += os.read(ours, 65536)
        os.write(ours, b"q")
        while b"\033[?1049l" not in seen:
            seen += os.read(ours, 65536)
    assert top.returncode == 0
    assert termios.tcgetattr(theirs)[3] & termios.ECHO
    os.close(ours)
    os.close(theirs)
    daemon.stop()
    assert "cannot reach wirefft" in wirefft.call("top", "--socket", daemon.socket, status=1)


def trace(daemon, query=""):
    return json.loads(daemon.get(f"/trace?{query}")[1])


def feed(wirefft, url, port, x, *flags, **settings):
    """Sends 100 kS/s for FFTs of 100, so that a row of the view is 5000 samples."""
    settings = wire.counter_settings("ci16_be", 1e5, fft_size=100, input_max_gap=60) | settings
    daemon = wirefft.start(url, *flags, settings={"control.history": "64MiB"} | settings)
    send(daemon, port, x)
    return daemon


def send(daemon, port, x, first=0):
    packets = wire.counter_data("ci16_be", wire.codes_of("ci16_be", x), 500)[first:]
    harness.send(packets, port)
    harness.wait_for(
        lambda: daemon.status()["counters"]["packets"] == first + len(packets), "the packets"
    )


@pytest.mark.engine
def test_history_has_what_came_before_anyone_looked(wirefft, url, port):
    x = wire.noise(300_000, 1e-4)
    x[101_000:101_100] += wire.tone(100, 0.2, 0.5)
    x[200_000:250_000] += wire.tone(50_000, -0.3, 0.1)
    daemon = feed(wirefft, url, port, x)
    harness.wait_for(lambda: trace(daemon)["count"] == 60, "the rows")
    frames = oracle.rows(wire.values("ci16_be", wire.codes_of("ci16_be", x)), 100, 1)[0]

    def assert_levels(columns, power):
        np.testing.assert_allclose(np.array(columns) / 100, 10 * np.log10(power), atol=0.02)

    assert_levels(trace(daemon, "hold_from=0")["hold"], frames.max(axis=0))
    assert_levels(trace(daemon, "hold_from=21")["hold"], frames[21 * 50 :].max(axis=0))
    assert_levels(
        trace(daemon, "before=45&rows=8")["columns"], frames[37 * 50 : 45 * 50].mean(axis=0)
    )
    assert_levels(trace(daemon, "output=slow:&before=3")["columns"], frames[2000:3000].mean(axis=0))
    (row,) = spectrum(daemon, "after=20&before=21&product=max")["rows"]
    assert row["columns"][70] == -60
    assert spectrum(daemon, f"before=0&time_s={row['time_s'] + 0.07}")["found"] == 21

    coarse = trace(daemon, "before=45&columns=10&band_low_hz=-35e3&band_high_hz=-25e3")
    assert (coarse["columns"][2], coarse["peak_bins"][2]) == (pytest.approx(-2000, abs=10), 0)
    assert coarse["power_db"] == pytest.approx(-20, abs=0.1)
    assert coarse["occupied_hz"] == pytest.approx(2940, abs=30)
    for query in (
        "rows=1e300",
        "before=0",
        "hold_from=1e9&columns=0",
        "band_low_hz=1&band_high_hz=1e308",
        "output=%ff",
    ):
        assert trace(daemon, query)["count"] == 60


def test_history_is_bounded_and_a_retune_clears_the_hold(wirefft, url, port):
    wirefft.write("c.conf", "input = { frequency = 1e6; };")
    x = wire.noise(600_000, 1e-4) + wire.tone(600_000, 0.2, 0.5) * (np.arange(600_000) < 5000)
    daemon = feed(wirefft, url, port, x[:500_000], "-c", "c.conf", **{"control.history": "32KiB"})
    answer = harness.wait_for(
        lambda: (t := trace(daemon, "hold_from=0"))["count"] == 100 and t, "the rows"
    )
    assert 30 < answer["count"] - answer["first"] <= 16384 / 400
    assert max(answer["hold"]) == pytest.approx(-602, abs=5)
    wirefft.write("c.conf", "input = { frequency = 2e6; };")
    wirefft.call("reload", "--socket", daemon.socket)
    send(daemon, port, x, first=1000)
    answer = harness.wait_for(
        lambda: (t := trace(daemon, "hold_from=0&rows=99"))["count"] > 110 and t, "the rows"
    )
    assert max(answer["hold"]) < -4000
    assert answer["averaged"] == answer["count"] - 100
    assert spectrum(daemon)["rows"][0]["band_hz"][0] < 1e6


@pytest.mark.parametrize(
    "product", ["power", "complex", "max", "min", "stokes", "cross", "kurtosis"]
)
def test_any_output_can_be_viewed(wirefft, url, product):
    keys = 'fft = { size = 512; }; band = ["20k", "40k"];'
    group = f'{{ path = "null:"; products = ["{product}"]; {keys} }}'
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", f"outputs = ( {group} );"))
    wirefft.keep_sending(url, "--signals", 2, "--tone", "32k:-12")
    answer = harness.wait_for(
        lambda: (t := trace(daemon, "output=null:")).get("columns") and t, "a row"
    )
    assert (answer["product"], answer["outputs"], answer["bin_width_hz"]) == (
        product,
        ["null:"],
        500,
    )
    at_tone = answer["columns"][(32_000 - 20_000) // 500] / 100
    assert (
        at_tone < -10
        if product == "kurtosis"
        else at_tone == pytest.approx(-9 if product == "stokes" else -12, abs=0.3)
    )
