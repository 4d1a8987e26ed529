"""Each control of the live page, in a real browser."""

import re

import numpy as np
import pytest

import harness
import wire

BLUE, GREEN, ORANGE, PINK = "5cc8ff", "7ee787", "f0a83c", "ff5fa2"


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

    def find_trace():
        """It is the one thing that is much more blue than red."""
        y, x = np.nonzero(np.diff(page.pixels("spectrum")[20:-24, 60:, ::2])[..., 0] > 60)
        return len(y) and (y, x)

    y, x = harness.wait_for(find_trace, "the trace")
    width = page.find("spectrum").size["width"]
    tone_x = 60 + x[y.argmin()]
    assert abs(tone_x - (60 + 0.75 * (width - 76))) <= 2

    pointer = ActionChains(page.driver).move_to_element_with_offset(
        page.find("spectrum"), int(tone_x - width / 2), 0
    )
    pointer.perform()
    page.wait_for("cursor", r"100\.52\d* MHz")
    pointer.move_by_offset(-8, 0).click_and_hold().move_by_offset(16, 0).release().perform()
    page.wait_for("peak", r"peak 100\.524288 MHz")
    page.wait_for_url("zoom=1005")
    assert page.errors() == []


def test_the_page_follows_signals_events_silence_and_a_restart(wirefft, url, http, page):
    settings = {"control.http": f"127.0.0.1:{http}", "fft.size": 256, "detect.threshold_db": -20}
    daemon = wirefft.start(url, settings=settings | {"input.frequency": "10M,20M"})
    page.driver.get(f"http://127.0.0.1:{http}/")
    page.wait_for("health", "no packets have arrived")
    sender = wirefft.keep_sending(url, "--signals", 2)
    page.wait_for("peak", r"10\.0320 MHz, -12\.0")
    page.wait_for("events", r"20\.032 MHz . going on")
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


def start(wirefft, url, http, **settings):
    """Rows of 256 bins of 1 kHz around 100 MHz."""
    settings = {
        "control.http": f"127.0.0.1:{http}",
        "fft.size": 256,
        "input.frequency": 100e6,
    } | settings
    return wirefft.start(url, "-o", "rows.npy", settings=settings)


def play(wirefft, url, x):
    """Sends these samples again and again."""
    name = wirefft.write(
        f"in{len(wirefft.senders)}.cs16", wire.pack("ci16_le", wire.codes_of("ci16_le", x))
    )
    return wirefft.keep_sending(url, wirefft.folder / name, "--format", "ci16_le", "--repeat")


def tones(*pairs, count=256_000):
    return wire.noise(count, 1e-5) + sum(
        wire.tone(count, khz / 256, 10 ** (db / 20)) for khz, db in pairs
    )


def test_markers_bands_zoom_and_range_by_pointer_and_by_keyboard(wirefft, url, http, page):
    start(wirefft, url, http)
    play(wirefft, url, tones((64, -10), (-32, -30), (96, -40)))
    page.open(http)
    page.wait_for("peak", r"100\.0640 MHz")
    page.click("to-peak")
    page.wait_for("marker", r"^marker 100\.0640 MHz, -(10\.0|9\.9)\d dBFS")
    page.click("delta")
    page.click("to-next")
    page.wait_for("marker", r"Δ -96\.0 kHz, -(20\.0|19\.9)\d dB")
    page.find("spectrum").send_keys("n")
    page.wait_for("marker", r"Δ 32\.0 kHz, -(30\.0|29\.9)\d dB")
    page.find("spectrum").send_keys("d", "\ue012")
    page.wait_for("marker", r"^marker 100\.0950 MHz, -4[56]")
    page.point("spectrum", 96.5 / 256 + 0.002).click().perform()
    page.wait_for("marker", r"^marker 99\.9680 MHz")

    page.choose("drag", "measure")
    page.point("spectrum", 0.3).click_and_hold().move_by_offset(200, 0).release().perform()
    page.wait_for("band", r"band power -(30\.0|29\.9)\d dBFS, 99% in 2\.9\d kHz")
    page.type("band-high", "100.1")
    page.wait_for("band", r"band power -9\.9\d dBFS")

    page.type("low-db", "-50")
    page.type("high-db", "10")
    page.click("hold")
    page.click("zoom-in")
    page.wait_for("peak", r"99\.9680 MHz")
    page.wait_for_url("zoom=")
    page.driver.refresh()
    page.wait_for("peak", r"99\.9680 MHz")
    page.wait_for("marker", r"^marker 99\.9680 MHz")
    page.wait_for("band", r"-9\.9\d dBFS")
    height = page.find("spectrum").size["height"] - 44
    assert page.find_colour("spectrum", BLUE)[0].min() == pytest.approx(20 + height * 2 / 3, abs=4)
    assert not len(page.find_colour("spectrum", ORANGE)[0])

    page.find("spectrum").send_keys("\ue008", *["\ue014"] * 6)
    page.wait_for("peak", r"100\.0640 MHz")
    page.click("unmark")
    page.click("zoom-out")
    page.wait_for("marker", "^$")
    page.wait_for("band", "^$")
    harness.wait_for(lambda: "zoom=" not in page.driver.current_url, "the whole band")
    assert page.errors() == []


def test_a_page_opened_after_an_event_goes_back_to_it(wirefft, url, http, page):
    settings = {"detect.above_noise_db": 15, "input.max_gap": 60}
    daemon = start(wirefft, url, http, **settings)
    x = tones(count=256_000 * 30)
    x[256_000:281_600] += wire.tone(25_600, 0.25, 0.1)
    x[256_000 * 25 :][:256] += wire.tone(256, -0.25, 0.01)
    packets = wire.vita_data("ci16_be", wire.codes_of("ci16_be", x), 2000, 256e3)
    harness.send(
        [wire.vita_context("ci16_be", 256e3, 100e6), *packets],
        int(url.split(":")[2]),
        pause_every=8,
    )
    harness.wait_for(lambda: daemon.status()["events"] == 2, "the events")

    page.open(http)
    page.wait_for("events", r"99\.936 MHz.*\n.*100\.064 MHz 2\.9\d kHz 100 ms -20\.0 dBFS")
    # The hold has the one frame's whole level.
    page.point("spectrum", 64.5 / 256).perform()
    page.wait_for("cursor", r"hold -(39\.[5-9]|40\.[0-5]) dBFS")
    page.driver.find_elements("css selector", "#events button")[1].send_keys("\n")
    page.wait_for("marker", r"100\.0640 MHz, -(20\.0|19\.9)")
    page.wait_for("pause", "go live")

    def is_burst_drawn():
        """Only the upper third of the palette is this yellow."""
        pixels = page.pixels("waterfall")[:-24, 60:-16]
        return ((pixels[..., 1] > 200) & (pixels[..., 0] - pixels[..., 2] > 30)).sum() > 20

    harness.wait_for(is_burst_drawn, "the burst")
    at_event = page.find("time").text

    page.wait_for_url("time=")
    page.driver.refresh()
    page.wait_for("marker", r"100\.0640 MHz, -(20\.0|19\.9)")
    assert page.find("time").text == at_event
    page.find("waterfall").send_keys(*["\ue015"] * 4)
    page.wait_for("time", r":40\.8[0-5]0")
    page.wait_for("marker", r"-7\d\.")
    page.find("scroll").send_keys("\ue010")
    page.wait_for("time", r":09\.9")
    page.point("waterfall", 0.5).click().perform()
    page.wait_for("time", r":0[3-8]\.")
    before = page.find("time").text
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    page.point("waterfall", 0.5).scroll_from_origin(
        ScrollOrigin.from_element(page.find("waterfall")), 0, 100
    ).perform()
    harness.wait_for(lambda: page.find("time").text < before, "an earlier row")

    page.click("zoom-all")
    page.click("clear")
    harness.wait_for(lambda: not len(page.find_colour("spectrum", ORANGE)[0]), "no hold")
    page.click("pause")
    page.wait_for("time", r":09\.9")
    page.wait_for("pause", "^pause")
    assert page.errors() == []


def test_an_old_event_is_found_in_the_slow_rows(wirefft, url, http, page):
    daemon = start(wirefft, url, http, **{"detect.above_noise_db": 15, "control.history": "100kB"})
    x = tones(count=256_000 * 10)
    x[256_000:512_000] += wire.tone(256_000, 0.25, 0.1)
    packets = wire.vita_data("ci16_be", wire.codes_of("ci16_be", x), 2000, 256e3)
    harness.send(
        [wire.vita_context("ci16_be", 256e3, 100e6), *packets],
        int(url.split(":")[2]),
        pause_every=8,
    )
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == len(packets), "the packets")
    page.open(http)
    page.wait_for("events", "1.00 s")
    page.driver.find_element("css selector", "#events tr").click()
    page.wait_for("marker", r"100\.0640 MHz, -(20\.0|19\.9)")
    page.wait_for_url("output=slow")
    assert page.errors() == []


def test_a_reference_shows_a_faint_line_on_a_passband(wirefft, url, http, page):
    start(wirefft, url, http, **{"input.max_gap": 0.2})
    f = np.fft.fftfreq(256_000)
    sky = np.fft.ifft(np.fft.fft(wire.noise(256_000, 1e-3)) * 10 ** (2 * f))
    sender = play(wirefft, url, sky)
    page.open(http)
    page.choose("average", "64")
    page.wait_for("time", "64 rows")
    page.click("store")
    page.wait_for("peak", r"MHz, 0\.[0-2] dB$")
    sender.kill()
    play(wirefft, url, sky + wire.tone(256_000, -0.25, np.sqrt(0.2 * 1e-4 * 1.5 / 256)))
    page.wait_for("peak", r"99\.9360 MHz, 0\.[6-9] dB$")
    page.driver.refresh()
    page.wait_for("peak", r"99\.9360 MHz, 0\.[6-9] dB$")
    page.click("divide")
    page.wait_for("peak", r"100\.12\d+ MHz, -3\d\.\d dBFS")
    assert page.errors() == []


def test_a_zoom_output_is_shown_and_samples_are_not(wirefft, url, http, page):
    tune = 'tune = { frequency = "100.03M"; decimate = 16; };'
    config = f'outputs = ({{ path = "zoom.npy"; {tune} }}, {{ path = "a.cs8"; {tune} }});'
    settings = {"control.http": f"127.0.0.1:{http}", "fft.size": 256, "input.frequency": 100e6}
    wirefft.start(url, "-c", wirefft.write("c.conf", config), settings=settings)
    wirefft.keep_sending(url, "--tone", "32125:-20")
    page.open(http)
    page.wait_for("peak", r"100\.0320 MHz")
    assert "a.cs8" not in page.find("output").text
    page.choose("output", "zoom.npy")
    page.wait_for("peak", r"100\.03212\d* MHz, -(20\.0|19\.9)")
    assert page.errors() == []


def test_overlays_outputs_limits_and_exports(wirefft, url, http, page):
    limits = {"detect.mask": "99.9M,-30,100M,-30", "detect.ignore": "100.064M,100.128M"}
    start(
        wirefft, url, http, **limits, **{"outputs.fft.size": 64, "input.frequency": "100M,100.256M"}
    )
    wirefft.keep_sending(url, "--signals", 2)
    page.open(http)
    page.wait_for("peak", r"100\.0320 MHz")
    shares = harness.wait_for(lambda: list(page.find_colour("spectrum", PINK)[1]), "the mask")
    assert (min(shares), max(shares)) == pytest.approx((28.5 / 256, 128.5 / 256), abs=0.01)
    top = page.pixels("spectrum")[22, 60:-16, 0]
    assert np.mean(top > 30) == pytest.approx(0.25, abs=0.03)
    assert top[-20:].min() > 30

    page.choose("overlay", "1")
    harness.wait_for(lambda: len(page.find_colour("spectrum", GREEN)[0]), "the second trace")
    y, shares = page.find_colour("spectrum", GREEN)
    assert shares[y.argmin()] == pytest.approx((256 + 160.5) / 512, abs=0.005)
    page.click("csv")
    (path,) = harness.wait_for(lambda: list(wirefft.folder.glob("wirefft-*.csv")), "the CSV")
    assert path.read_text().splitlines()[0] == (
        "frequency (Hz),signal 0 mean (dBFS),signal 0 max hold (dBFS),"
        "signal 1 frequency (Hz),signal 1 mean (dBFS)"
    )
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    assert table.shape == (256, 5)
    assert table[160] == pytest.approx([100.032e6, -12, -12, 100.288e6, -12], abs=0.2)
    page.click("png")
    (path,) = harness.wait_for(lambda: list(wirefft.folder.glob("wirefft-*.png")), "the PNG")
    image = pytest.importorskip("matplotlib.image").imread(path)[..., :3]
    assert (
        image.shape[0]
        > page.find("spectrum").size["height"] + page.find("waterfall").size["height"]
    )
    assert (abs(255 * image - list(bytes.fromhex(GREEN))).max(axis=-1) < 50).any()

    page.driver.find_element("css selector", "#legend button").click()
    harness.wait_for(lambda: not len(page.find_colour("spectrum", GREEN)[0]), "one trace")

    def brightness():
        return page.pixels("waterfall")[4:10, 70:300].mean()

    page.type("low-db", "-100")
    page.type("high-db", "0")
    page.wait_for_url("highDb=0")
    of_means = brightness()
    page.choose("product", "max")
    harness.wait_for(lambda: brightness() > of_means + 5, "a brighter waterfall")
    page.choose("output", "rows.npy")
    page.wait_for("peak", r"100\.032 MHz, -12\.0")
    assert page.errors() == []


def test_a_phone_reaches_every_control_and_a_wild_url_does_no_harm(wirefft, url, http, page):
    start(wirefft, url, http, **{"detect.threshold_db": -20})
    wirefft.keep_sending(url)
    metrics = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.open(
        http,
        "#output=<b>&signal=7&overlay=x,0,9&zoom=1,2&lowDb=1e300&highDb=1e300&average=3&band=5,1&cleared=,",
    )
    page.wait_for("peak", r"100\.0320 MHz")
    assert not page.find("store").is_displayed()
    page.click("more")
    for control in page.driver.find_elements(
        "css selector", "nav :is(button, select, input):not([hidden])"
    ):
        assert control.is_displayed()
        assert control.rect["x"] + control.rect["width"] <= 360
    assert page.driver.execute_script("return document.documentElement.scrollWidth") == 360
    assert page.errors() == []


def test_a_missing_level_hides_no_neighbour(wirefft, url, http, page):
    wirefft.start(url, settings={"control.http": f"127.0.0.1:{http}"})
    page.driver.get(f"http://127.0.0.1:{http}/")
    script = """const { resample } = await import("./scripts/levels.js");
        const row = { lowHz: 0, columnHz: 1, levels: [-10, NaN, -90, null, null, null] };
        return Array.from(resample(row, { lowHz: 0, highHz: 6 }, 2), String);"""
    assert page.driver.execute_script(script) == ["-10", "NaN"]
