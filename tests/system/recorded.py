"""One signal for the tests of recordings, and the check that a file of it was read right."""

import numpy as np
import pytest

import oracle
import wire

CODES = wire.random_codes("ci16_le", 30_000)
X = wire.values("ci16_le", CODES)
DATA = wire.pack("ci16_le", CODES)
FLAGS = ["-o", "out.npy", "--fft", 256, "--average", 10]
NOON = "2026-03-01T12:00:00Z"
NOON_S = 1_772_366_400


def assert_read(wirefft, x=X, *, rate=48_000, frequency=0, start=None, name="out.npy"):
    """`start` is in seconds after NOON, or None for an undated recording."""
    rows, sidecar = wirefft.rows(name), wirefft.sidecar(name)
    oracle.assert_rows(rows, x, 256, 10)
    assert sidecar["counters"]["samples"] == len(x)
    assert sidecar["sample_rate_hz"] == rate
    assert sidecar["first_frequency_hz"] == [frequency - rate / 2 * np.iscomplexobj(x)]
    assert sidecar["time_source"] == ("none" if start is None else "metadata")
    if start is not None:
        assert int(rows["time_ns"][0]) - NOON_S * 10**9 == pytest.approx(start * 1e9, abs=1)
