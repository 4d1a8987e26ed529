"""Detection: what makes an event, and what must not."""

import numpy as np
import pytest

import harness
import wire

RATE = 1e6
DETECT = wire.counter_settings(
    "ci16_be",
    RATE,
    fft_size=250,
    input_frequency=100e6,
    input_start_time="2026-03-01T12:00:00Z",
    detect_path="events.jsonl",
    detect_integration="2ms",
)


def burst(x, begin, end, hz, amplitude=0.1):
    x[begin:end] += wire.tone(len(x), hz / RATE, amplitude)[begin:end]
    return x


def detect(wirefft, *signals, lost=(), **settings):
    packets = wire.counter_signals(
        "ci16_be", [wire.codes_of("ci16_be", x) for x in signals], 250, lost=lost
    )
    wirefft.log = wirefft.run(wirefft.capture(packets), settings=DETECT | settings)
    return wirefft.events()


@pytest.mark.engine
def test_an_event_says_when_where_and_how_strong(wirefft):
    (event,) = detect(
        wirefft,
        wire.noise(200_000, 1e-3),
        burst(wire.noise(200_000, 1e-3, 1), 50_000, 80_000, 200e3),
    )
    assert event == {
        "start_time": "2026-03-01T12:00:00.050000000Z",
        "time_ns": 1_772_366_400_050_000_000,
        "duration_s": 0.03,
        "centre_hz": 100.2e6,
        "bandwidth_hz": 12e3,
        "peak_hz": 100.2e6,
        "peak_db": pytest.approx(-20, abs=0.3),
        "snr_db": pytest.approx(10 * np.log10(0.01 / (1e-3 * 1.5 / 250)), abs=1),
        "signal": 1,
        "segment": 0,
        "sample": 50_000,
        "cut": False,
    }
    assert "events   1, in events.jsonl" in wirefft.log


def test_neighbours_merge_and_strangers_do_not(wirefft):
    x = wire.noise(400_000, 1e-3)
    for step in range(10):
        burst(x, 50_000 + 2000 * step, 52_000 + 2000 * step, -300e3 + 8e3 * step)
    burst(x, 50_000, 60_000, 100e3)
    for begin in (100_000, 112_000, 126_000):
        burst(x, begin, begin + 10_000, 300e3)
    found = sorted(
        (e["sample"], e["duration_s"], e["centre_hz"] - 100e6, e["bandwidth_hz"])
        for e in detect(wirefft, x)
    )
    assert found == [
        (50_000, 0.01, 100e3, 12e3),
        (50_000, 0.02, -264e3, 84e3),
        (100_000, 0.022, 300e3, 12e3),
        (126_000, 0.01, 300e3, 12e3),
    ]


def test_the_floor_is_per_bin_and_follows_a_slow_drift(wirefft):
    x = burst(wire.noise(2_000_000, 1e-4), 0, None, -100e3, 0.03) * np.geomspace(1, 8, 2_000_000)
    events = detect(
        wirefft, burst(x, 1_800_000, 1_810_000, 40e3, 0.05), **{"detect.noise_time": "0.1s"}
    )
    assert [event["peak_hz"] for event in events] == [100.04e6]


def test_a_fixed_level_finds_a_carrier_that_was_always_there(wirefft):
    x = burst(burst(wire.noise(100_000, 1e-3), 0, None, -100e3), 0, None, 300e3)
    x = burst(x, 0, None, -200e3, 0.02)
    settings = {
        "detect.threshold_db": -23,
        "detect.max_duration": "60ms",
        "detect.band": "99M,100M",
    }
    events = detect(wirefft, x, **settings)
    assert [(e["sample"], e["duration_s"], e["peak_hz"], e["cut"]) for e in events] == [
        (0, 0.06, 99.9e6, True),
        (60_000, 0.04, 99.9e6, True),
    ]
    assert events[0]["snr_db"] == pytest.approx(32.2, abs=1)


def test_a_lasting_signal_becomes_the_floor(wirefft):
    x = burst(wire.noise(400_000, 1e-3), 50_000, None, 200e3)
    assert [
        (e["duration_s"], e["cut"]) for e in detect(wirefft, x, **{"detect.max_duration": "50ms"})
    ] == [(0.05, True)]


@pytest.mark.parametrize(
    "level",
    [{"detect.above_noise_db": 7}, {"detect.threshold_db": -45, "detect.band": "100M,101M"}],
)
def test_missing_data_never_triggers(wirefft, level):
    """Rows of one frame would exceed the level, and so would a zero-filled carrier's splatter."""
    x = burst(wire.noise(2_000_000, 1e-3), 0, None, -200e3, 0.5)
    rng = np.random.default_rng(1)
    lost = [(0, n) for n in range(500, 7000) if rng.random() < 0.7 or 3000 < n < 3500]
    assert detect(wirefft, x, lost=lost, **level, **{"fft.max_missing": 0.9, "fft.hop": 240}) == []


def test_a_short_row_after_an_outage_does_not_revive_an_event(wirefft):
    x = wire.noise(250 * 5000, 1e-3)
    x[250 * 2000 : 250 * 3000] *= 4
    settings = {"detect.integration": "25ms", "detect.above_noise_db": 3}
    events = detect(wirefft, x, lost=[(0, n) for n in range(3000, 3299)], **settings)
    assert [event["sample"] for event in events] == [250 * 2000]


def test_a_sender_that_starts_with_zeros_hides_no_later_event(wirefft):
    x = burst(wire.noise(600_000, 1e-3), 500_000, 510_000, 200e3) * (np.arange(600_000) >= 50_000)
    assert [(e["sample"], e["duration_s"]) for e in detect(wirefft, x)] == [
        (50_000, 0.128),
        (500_000, 0.01),
    ]


def test_a_level_that_noise_will_cross_draws_a_warning(wirefft):
    events = detect(wirefft, wire.noise(1_000_000, 1e-3), **{"detect.integration": "1us"})
    assert "noise alone will make about 55 events a second" in wirefft.log
    assert 25 < len(events) < 80


def test_events_are_appended_counted_and_reloadable(wirefft, url, port):
    wirefft.write("events.jsonl", '{"from": "before"}\n')
    wirefft.write("c.conf", "detect = { above_noise_db = 60; };")
    daemon = wirefft.start(url, "-c", "c.conf", settings=DETECT | {"input.max_gap": 60})
    x = burst(burst(wire.noise(200_000, 1e-3), 50_000, 60_000, 200e3), 150_000, 160_000, 200e3)
    packets = wire.counter_data("ci16_be", wire.codes_of("ci16_be", x), 250)
    harness.send(packets[:400], port)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 400, "the packets")
    wirefft.write("c.conf", "detect = { above_noise_db = 10; };")
    wirefft.call("reload", "--socket", daemon.socket)
    harness.send(packets[400:], port)
    harness.wait_for(lambda: "\nwirefft_events_total 1\n" in daemon.get("/metrics")[1], "the event")
    daemon.stop()
    assert [event.get("segment") for event in wirefft.events()] == [None, 1]
