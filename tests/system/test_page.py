"""The live page in a real browser, the route behind it, and `wirefft top`."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import termios

import numpy as np
import pytest

import harness
import oracle
import wire


@pytest.fixture
def http():
    return harness.free_port(socket.SOCK_STREAM)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, name):
        return self.driver.find_element("id", name)

    def wait_for(self, name, pattern):
        return harness.wait_for(
            lambda: re.search(pattern, self.find(name).text), f"{name}: {pattern}"
        )

    def pixels(self, name):
        """[y, x, colour]"""
        script = """const canvas = document.getElementById(arguments[0]);
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const hex = Array.from(image.data, (byte) => byte.toString(16).padStart(2, "0"));
            return [canvas.width, hex.join("")];"""
        width, data = self.driver.execute_script(script, name)
        return np.frombuffer(bytes.fromhex(data), "u1").reshape(-1, width, 4)[..., :3].astype(int)

    def errors(self):
        return [
            line["message"] for line in self.driver.get_log("browser") if line["level"] == "SEVERE"
        ]


@pytest.fixture
def page():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (
        "headless=new",
        "no-sandbox",
        "disable-dev-shm-usage",
        "window-size=1100,760",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        options=options, service=webdriver.chrome.service.Service(shutil.which("chromedriver"))
    ) as driver:
        yield Page(driver)


def test_the_page_finds_a_tone_among_a_million_bins_and_zooms_in(wirefft, url, http, page):
    from selenium.webdriver import ActionChains

    wirefft.start(
        url, "--fft", 2**20, settings={"control.http": f"127.0.0.1:{http}", "compute.threads": 1}
    )
    wirefft.keep_sending(
        url,
        "--rate",
        2**21,
        "--format",
        "ci8",
        "--payload",
        8192,
        "--frequency",
        "100M",
        "--tone",
        "524288:-50",
    )
    page.driver.get(f"http://127.0.0.1:{http}/")
    page.wait_for("peak", r"peak 100\.52\d* MHz, -(49\.[5-9]|50\.[0-5]) dBFS")
    page.wait_for("input", "2.097 MS/s ci8")

    # The trace is the one thing that is much more blue than red.
    y, x = np.nonzero(np.diff(page.pixels("spectrum")[20:-24, 60:, ::2])[..., 0] > 60)
    width = page.find("spectrum").size["width"]
    tone_x = 60 + x[y.argmin()]
    assert abs(tone_x - (60 + 0.75 * (width - 76))) <= 2

    pointer = ActionChains(page.driver).move_to_element_with_offset(
        page.find("spectrum"), int(tone_x - width / 2), 0
    )
    pointer.perform()
    page.wait_for("cursor", r"100\.52\d* MHz")
    pointer.move_by_offset(-8, 0).click_and_hold().move_by_offset(16, 0).release().perform()
    page.wait_for("peak", r"peak 100\.5242\d+ MHz")
    assert page.errors() == []


def test_the_page_follows_signals_events_silence_and_a_restart(wirefft, url, http, page):
    settings = {"control.http": f"127.0.0.1:{http}", "fft.size": 256, "detect.threshold_db": -20}
    daemon = wirefft.start(url, settings=settings | {"input.frequency": "10M,20M"})
    page.driver.get(f"http://127.0.0.1:{http}/")
    page.wait_for("health", "no packets have arrived")
    sender = wirefft.keep_sending(url, "--signals", 2)
    page.wait_for("peak", r"10\.0320 MHz, -12\.0")
    page.wait_for("events", r"20\.032 MHz 3\.00 kHz going on")
    page.find("signal").send_keys("1")
    page.wait_for("peak", r"20\.0320 MHz")

    def is_grey():
        return (page.pixels("waterfall")[4, 64:-20] == [0x56, 0x5D, 0x68]).all()

    harness.wait_for(lambda: not is_grey(), "rows")
    sender.kill()
    harness.wait_for(is_grey, "the gap")
    assert page.find("peak").text == ""
    assert page.errors() == []

    daemon.stop()
    page.wait_for("health", "no connection")
    wirefft.start(url, settings=settings)
    for mhz in (30, 40):
        sender = wirefft.keep_sending(url, "--frequency", f"{mhz}M")
        page.wait_for("peak", rf"{mhz}\.0320 MHz")
        sender.kill()
    assert all("net::ERR_" in error for error in page.errors())


def test_names_stay_text(wirefft, url, http, page):
    name = "<img src=x id=intruder>.npy"
    # Health names the output, since one of its signals never comes.
    settings = {"control.http": f"127.0.0.1:{http}", "input.signals": "0,1"}
    wirefft.start(url, "-o", name, settings={**settings, "outputs.integration": 1000})
    wirefft.keep_sending(url)
    page.driver.get(f"http://127.0.0.1:{http}/")
    page.wait_for("health", re.escape(name))
    assert page.driver.find_elements("id", "intruder") == []
    assert page.errors() == []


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
