"""The detector on real off-air captures, whose bursts are model-labelled."""

import numpy as np
import pytest

# The file, its format and rate, a hang that suits the transmitter, and the bursts' samples.
CAPTURES = {
    "pwm": (
        "bursts/pwm.complex16s",
        ("ci8", 1e6, "25ms"),
        [(43689, 304236), (381346, 641864), (718970, 979463)],
    ),
    "homematic": (
        "bursts/homematic.complex32s",
        ("ci16_le", 1e6, "5ms"),
        [(17714, 37870), (70422, 99388)],
    ),
    "rtl_433": ("rawiq/g001_433.92M_250k.cu8", ("cu8", 250e3, "20ms"), [(71137, 121072)]),
}


def check(wirefft, corpus, name, settings, skipped=0, repeats=1, most=1.0):
    """Every burst lies in an event that touches no other, with `most` events for each at most."""
    path, (format_name, rate, hang), bursts = CAPTURES[name]
    width = 4 if "16" in format_name else 2
    data = (corpus / path).read_bytes()[skipped * width :]
    starts = np.arange(repeats)[:, None, None] * len(data) // width - skipped
    begins, ends = (starts + np.array(bursts)).reshape(-1, 2).T
    settings = {"detect.path": "events.jsonl", "detect.hang": hang} | settings
    wirefft.run(
        "-", "--format", format_name, "--rate", rate, stdin=data * repeats, settings=settings
    )
    covered = np.zeros(len(begins))
    for event in wirefft.events():
        end = event["sample"] + event["duration_s"] * rate
        shares = (np.minimum(end, ends) - np.maximum(event["sample"], begins)) / (ends - begins)
        if np.count_nonzero(shares > 0) == 1:
            covered = np.maximum(covered, shares)
    assert covered.min() > 0.9
    assert len(wirefft.events()) <= most * len(begins)


@pytest.mark.engine
@pytest.mark.parametrize("name", CAPTURES)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fft.size": 256, "detect.average": 1},
        {"fft.size": 1024, "detect.integration": "1ms"},
        {"fft.overlap": 0.5},
        {"detect.product": "max"},
    ],
)
def test_each_burst_is_one_event(wirefft, corpus, name, settings):
    check(wirefft, corpus, name, settings)


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_that_begins_within_a_burst(wirefft, corpus, name):
    check(wirefft, corpus, name, {}, skipped=CAPTURES[name][2][0][0] + 5)


@pytest.mark.parametrize(("name", "repeats"), [("pwm", 20), ("homematic", 100), ("rtl_433", 100)])
def test_it_gets_no_worse_as_it_runs(wirefft, corpus, name, repeats):
    check(wirefft, corpus, name, {}, repeats=repeats, most=1.1)
