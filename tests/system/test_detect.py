"""Detection: what makes an event, and what must not."""

import json
import subprocess
from pathlib import Path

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
        "power_db": pytest.approx(-20, abs=0.1),
        # Hann leaves a sixth of the power in each outer bin, of which 3% lies beyond the marks.
        "occupied_hz": pytest.approx(12e3 - 2 * 0.03 * 4e3, rel=0.01),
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
    settings = {"detect.integration": "1us", "detect.above_noise_db": 10}
    events = detect(wirefft, wire.noise(1_000_000, 1e-3), **settings)
    assert "noise alone will make about 55 events a second" in wirefft.log
    assert 25 < len(events) < 80


def test_events_are_appended_counted_and_reloadable(wirefft, url, port):
    wirefft.write("events.jsonl", '{"from": "before"}\n')
    wirefft.write("c.conf", "detect = { above_noise_db = 60; };")
    daemon = wirefft.start(url, "-c", "c.conf", settings=DETECT | {"input.max_gap": 60})
    x = burst(burst(wire.noise(300_000, 1e-3), 50_000, 60_000, 200e3), 150_000, 160_000, 200e3)
    packets = wire.counter_data("ci16_be", wire.codes_of("ci16_be", x), 250)
    harness.send(packets[:400], port)
    harness.wait_for(lambda: daemon.status()["counters"]["packets"] == 400, "the packets")
    wirefft.write("c.conf", "detect = { above_noise_db = 10; };")
    wirefft.call("reload", "--socket", daemon.socket)
    harness.send(packets[400:], port)
    harness.wait_for(lambda: "\nwirefft_events_total 1\n" in daemon.get("/metrics")[1], "the event")
    answer = json.loads(daemon.get("/events")[1])
    assert answer.pop("run")
    assert answer == {"next": 1, "missed": 0, "events": wirefft.events()[1:], "open": []}
    assert json.loads(daemon.get("/events?after=1")[1])["events"] == []
    daemon.stop()
    assert [event.get("segment") for event in wirefft.events()] == [None, 1]


def spans(events):
    return sorted(
        (e["sample"], round(e["duration_s"] * RATE), e["peak_hz"] - 100e6) for e in events
    )


def pulses(starts, length=4000, count=400_000, hz=200e3, amplitude=0.1):
    x = wire.noise(count, 1e-3)
    for start in starts:
        burst(x, start, start + length, hz, amplitude)
    return x


@pytest.mark.parametrize(
    ("hang", "expected"),
    [
        ("0", [(20_000, 4000), (26_000, 4000), (40_000, 4000), (56_000, 4000)]),
        ("10ms", [(20_000, 24_000), (56_000, 4000)]),
        ("12ms", [(20_000, 40_000)]),
    ],
)
def test_a_pause_no_longer_than_hang_stays_in_the_event(wirefft, hang, expected):
    events = detect(wirefft, pulses([20_000, 26_000, 40_000, 56_000]), **{"detect.hang": hang})
    assert [span[:2] for span in spans(events)] == expected


def test_min_duration_and_power_judge_the_joined_event(wirefft):
    settings = {"detect.hang": "10ms", "detect.min_duration": "16ms"}
    (event,) = detect(wirefft, pulses([20_000, 32_000, 100_000, 200_000, 210_000]), **settings)
    assert spans([event]) == [(20_000, 16_000, 200e3)]
    assert event["power_db"] == pytest.approx(-23, abs=0.1)


@pytest.mark.parametrize("length", [2000, 18_000, 110_000])
def test_bursts_are_found_from_the_first_row(wirefft, length):
    starts = range(0, 280_000, length + 6000)
    events = detect(wirefft, pulses(starts, length))
    assert spans(events) == [(start, length, 200e3) for start in starts]


def test_a_line_that_has_ended_is_found_when_it_comes_back(wirefft):
    x = burst(
        burst(wire.noise(600_000, 1e-4), 0, 200_000, 200e3, 0.5), 400_000, 410_000, 200e3, 0.01
    )
    assert spans(detect(wirefft, x)) == [(400_000, 10_000, 200e3)]


def keyed(count, seed, period=100):
    """On-off keying with square edges, whose splatter fills the band."""
    return np.repeat(np.random.default_rng(seed).integers(0, 2, count // period), period)


@pytest.mark.parametrize("is_keyed", [False, True])
@pytest.mark.parametrize("weak", [(20_000, 260_000), (100_000, 140_000), (100_000, 260_000)])
def test_a_weak_transmitter_beside_a_strong_one_has_its_own_event(wirefft, weak, is_keyed):
    x = wire.noise(600_000, 1e-6)
    strong = wire.tone(150_000, 0.1003, 0.5) * (keyed(150_000, 1, 1500) if is_keyed else 1)
    x[50_700:200_700] += strong
    burst(x, *weak, 300e3, 0.01)
    events = detect(wirefft, x, **{"detect.hang": "20ms", "fft.size": 1000})
    assert sorted(round(e["peak_hz"] - 100e6) for e in events) == [100_000, 300_000]
    weaker = min(events, key=lambda event: event["peak_db"])
    assert weaker["sample"] == pytest.approx(weak[0], abs=4000)
    assert weaker["sample"] + weaker["duration_s"] * RATE == pytest.approx(weak[1], abs=4000)


def test_a_weak_tone_is_kept_even_if_it_begins_and_ends_with_a_strong_one(wirefft):
    x = burst(
        burst(wire.noise(400_000, 1e-6), 50_100, 150_100, 100e3, 0.5), 50_100, 150_100, 160e3, 0.003
    )
    assert [span[2] for span in spans(detect(wirefft, x))] == [100e3, 160e3]


COUNT = 80_000
SQUARE = np.arange(COUNT) // 50 % 2
MODULATIONS = {
    "random keying": keyed(COUNT, 1),
    "a preamble's comb": SQUARE,
    "phase": 2 * keyed(COUNT, 2) - 1,
    "two tones": np.exp(0.1j * np.cumsum(2 * keyed(COUNT, 3, 400) - 1)),
    "chirps": np.exp(1j * np.pi * 0.1 / 200 * (np.arange(COUNT) % 200 - 100) ** 2),
    "clipping": np.full(COUNT, 5),
}


@pytest.mark.parametrize("name", MODULATIONS)
def test_a_transmission_is_one_event_with_its_sidelobes_and_its_image(wirefft, name):
    x = wire.noise(1_000_000, 1e-4)
    for start in (10_300, 400_900, 801_700):
        x[start : start + COUNT] += wire.tone(COUNT, 0.1234, 0.3) * MODULATIONS[name]
    x += 0.01 * x.conj()
    x = x.real.clip(-0.99, 0.99) + 1j * x.imag.clip(-0.99, 0.99)
    events = detect(wirefft, x, **{"fft.size": 4096, "detect.integration": "8ms"})
    assert [e["duration_s"] for e in events] == pytest.approx([COUNT / RATE] * 3, abs=0.017)


@pytest.mark.parametrize("frequency", [0.4995, 0.498, -0.497])
@pytest.mark.parametrize("is_keyed_hard", [False, True])
def test_a_burst_at_the_bands_edge_gives_no_event_at_the_other(wirefft, frequency, is_keyed_hard):
    """The clicks of hard keying are hot on both sides, so that event's box may span the band."""
    x = wire.noise(300_000, 2e-6)
    envelope = 1 if is_keyed_hard else np.hanning(20_000)
    x[100_000:120_000] += wire.tone(20_000, frequency, 0.1) * envelope
    (event,) = detect(wirefft, x, **{"fft.size": 1024, "detect.integration": "2ms"})
    assert event["peak_hz"] == pytest.approx(100e6 + frequency * RATE, abs=1e3)
    assert is_keyed_hard or event["bandwidth_hz"] < 30e3


def test_what_lingers_after_a_burst_does_not_join_it_to_the_next(wirefft):
    x = pulses([200_000, 260_000], 20_000, amplitude=0.5) - 0.97 * wire.noise(400_000, 1e-3)
    burst(x, 220_000, 260_000, 200e3, 0.003)
    assert spans(detect(wirefft, x)) == [(200_000, 20_000, 200e3), (260_000, 20_000, 200e3)]


@pytest.mark.parametrize("scaling", ["spectrum", "density"])
def test_power_and_occupied_bandwidth_of_a_band_of_noise(wirefft, scaling):
    band = np.fft.ifft(
        np.fft.fft(wire.noise(100_000, 0.1, 5)) * (np.arange(100_000) // 10_000 == 2)
    )
    x = wire.noise(400_000, 1e-6)
    x[200_000:300_000] += band
    (event,) = detect(wirefft, x, **{"fft.size": 1000, "fft.scaling": scaling})
    assert event["power_db"] == pytest.approx(10 * np.log10(np.mean(abs(band) ** 2)), abs=0.15)
    assert event["occupied_hz"] == pytest.approx(99e3, abs=1e3)


def test_max_finds_a_pulse_that_the_mean_hides(wirefft):
    x = pulses([300_000], 250, amplitude=0.04)
    assert detect(wirefft, x, **{"detect.integration": "20ms"}) == []
    (event,) = detect(wirefft, x, **{"detect.integration": "20ms", "detect.product": "max"})
    assert event["peak_db"] == pytest.approx(20 * np.log10(0.04), abs=1)
    floor = 1e-3 * 1.5 / 250 * sum(1 / n for n in range(1, 81))
    assert event["snr_db"] == pytest.approx(event["peak_db"] - 10 * np.log10(floor), abs=0.5)
    assert event["power_db"] < event["peak_db"] - 12


def comb(levels_db):
    """Steady tones 100 kHz apart, from -200 kHz."""
    x = wire.noise(100_000, 1e-7)
    for number, db in enumerate(levels_db):
        burst(x, 0, None, (number - 2) * 100e3, 10 ** (db / 20))
    return x


def test_a_mask_is_straight_between_its_points_and_finds_nothing_outside(wirefft):
    mask = '(["99.85 MHz", -60], ["100.05 MHz", -20], ["100.05 MHz", -50], ["100.15 MHz", -50])'
    events = detect(wirefft, comb([-20, -49, -31, -49, -20]), **{"detect.mask": mask})
    assert spans(events) == [(0, 100_000, -100e3), (0, 100_000, 100e3)]


@pytest.mark.parametrize(
    "ignore",
    ['(["99.79 MHz", "99.91 MHz"], [100.09e6, 100.11e6])', "99.79M,99.91M,100.09M,100.11M"],
)
def test_nothing_is_found_in_ignored_bands(wirefft, ignore):
    events = detect(
        wirefft, comb([-30] * 5), **{"detect.threshold_db": -40, "detect.ignore": ignore}
    )
    assert [span[2] for span in spans(events)] == [0, 200e3]


def test_the_band_holds_for_each_signals_own_frequencies(wirefft):
    x = burst(wire.noise(200_000, 1e-3), 100_000, 120_000, 120e3)
    settings = {"input.frequency": "100M,300M", "detect.band": "100.05M,100.2M"}
    assert [event["peak_hz"] for event in detect(wirefft, x, x, **settings)] == [100.12e6]


def test_a_mask_that_misses_the_band_draws_a_warning(wirefft):
    assert detect(wirefft, comb([-20]), **{"detect.mask": "0,-90,1M,-90"}) == []
    assert "they take true frequencies" in wirefft.log


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('mask = ( ["1 MHz", -80] );', "detect.mask: takes at least two points"),
        ('mask = ( ["2 MHz", -80], ["1 MHz", -80] );', "must ascend"),
        ('mask = ( ["1 MHz", -80, 3], ["2 MHz"] );', "a list of pairs"),
        ('mask = ( ["1 MHz", "2 MHz"], ["3 MHz", -80] );', "detect.mask"),
        ("mask = ( [1, -80], [2, -80] ); threshold_db = -3;", "not both"),
        ("mask = ( [1, -80], [2, -80] ); above_noise_db = 3;", "not both"),
        ('ignore = ( ["108 MHz", "88 MHz"] );', "the lower first"),
        ('ignore = ["88 MHz"];', "two frequencies"),
        ('product = "min";', "not one of power, max"),
        ('min_duration = "2 min";', "longer than detect.max_duration"),
    ],
)
def test_settings_that_cannot_be_right_are_refused(wirefft, text, words):
    config = wirefft.write("c.conf", f"detect = {{ {text} }};")
    assert words in wirefft.call("check", "udp://127.0.0.1:4991", "-c", config, status=2)


def receiver_noise(count, seed=0):
    """Noise with a sloping passband, steep edges, a spike at 0 Hz and a spur."""
    f = np.fft.fftfreq(count)
    gain = 10 ** (f * 0.6) / np.sqrt(1 + (f / 0.42) ** 60) + 3e-3 / (abs(f) + 1e-3)
    return (
        np.fft.ifft(np.fft.fft(wire.noise(count, 1e-3, seed)) * gain)
        + 0.05
        + wire.tone(count, 0.21, 0.01)
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"detect.integration": "1us"},
        {"detect.integration": "1us", "fft.size": 4096},
        {"detect.integration": "500us", "fft.overlap": 0.9},
        {"detect.product": "max"},
    ],
)
def test_a_receivers_noise_gives_no_event_by_default(wirefft, settings):
    assert detect(wirefft, receiver_noise(2**21 // 250 * 250), **settings) == []
    assert "warning" not in wirefft.log


def test_rare_counts_in_silence_are_no_events(wirefft):
    x = np.round(wire.noise(1_000_000, 0.025).view(float)).view(complex) / 32768
    assert 0 < np.count_nonzero(x) < 100
    assert spans(detect(wirefft, burst(x, 600_000, 610_000, 200e3))) == [(600_000, 10_000, 200e3)]


def test_a_storm_of_events_takes_no_more_memory_for_lasting_longer(wirefft):
    """Lines that come and go all over the band, and clicks that cover it."""
    rng, bins = np.random.default_rng(1), 4096
    spectra = wire.noise(200 * bins, 1e-3).reshape(-1, bins)
    spectra[70:, ::16] += 3 * (rng.random((130, bins // 16)) < 0.1)
    spectra[75::25] *= 10
    data = np.fft.ifft(spectra).astype(np.complex64).tobytes()
    settings = {"detect.average": 1, "detect.hang": "100ms", "detect.path": "events.jsonl"}

    def find_peak_kib(repeats):
        command = wirefft.command("run", ["-", "--format", "cf32_le", "--rate", 409600], settings)
        # AddressSanitizer would keep what has been freed.
        env = wirefft.env | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=wirefft.folder, env=env) as run:
            for _ in range(repeats):
                run.stdin.write(data)
            status = Path(f"/proc/{run.pid}/status").read_text()
        assert run.returncode == 0
        return int(status.split("VmHWM:")[1].split()[0])

    assert find_peak_kib(30) < 1.2 * find_peak_kib(3)
    assert len(wirefft.events()) > 10_000
