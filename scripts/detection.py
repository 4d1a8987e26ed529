#!/usr/bin/python3
"""Measures the figures of docs/detection.md. It needs no GPU."""

import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks import PROGRAM, run_groups
from numpy.typing import NDArray

BINS = 4096
ROW_S = 0.01
VARIANCE = 1e-3
Samples = NDArray[np.complexfloating[Any, Any]]


def gain_at(f: Any) -> Any:
    """A passband that slopes by 12 dB, has steep edges, and rises near 0 Hz."""
    return 10 ** (0.6 * f) / np.sqrt(1 + (f / 0.42) ** 60) + 3e-3 / (abs(f) + 1e-3)


@functools.cache
def gains(count: int) -> Any:
    return (gain_at(np.fft.fftfreq(count, 1.0)) * np.sqrt(VARIANCE / 2 * count)).astype(np.float32)


def receiver_noise(rng: np.random.Generator, count: int) -> Samples:
    """It has a spike at 0 Hz too."""
    white = rng.standard_normal(2 * count, np.float32).view(np.complex64)
    return np.asarray(np.fft.ifft(white * gains(count)) + 0.05)


def detect(pieces: Iterable[Samples], frames: int, *settings: str) -> tuple[list[Any], float]:
    """Returns the events and the detector's processor time. A row of `frames` takes 10 ms."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events")
        command = [PROGRAM, "run", "-", "--format", "cf32_le", "--rate", str(frames * BINS / ROW_S)]
        command += [f"-s{setting}" for setting in (f"detect.path={path}", *settings)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert run.stdin
            for piece in pieces:
                run.stdin.write(piece.astype(np.complex64).tobytes())
            time.sleep(0.5)
            busy_ns = sum(
                int((task / "schedstat").read_text().split()[0])
                for task in Path(f"/proc/{run.pid}/task").iterdir()
                if "writer" in (task / "comm").read_text()
            )
        return [json.loads(line) for line in path.read_text().splitlines()], busy_ns / 1e9


def tone_bursts(frames: int, snr_db: float, rows: int, count: int) -> Iterator[Samples]:
    """A burst in each 40 rows after the first 80, anywhere in the passband and between bins."""
    rng, row = np.random.default_rng(1), frames * BINS
    yield from (receiver_noise(rng, 40 * row) for _ in range(2))
    for _ in range(count):
        x, f = receiver_noise(rng, 40 * row), rng.choice([-1, 1]) * rng.uniform(0.05, 0.35)
        noise_in_bin = VARIANCE * 1.5 / BINS * gain_at(f) ** 2
        amplitude = np.sqrt(noise_in_bin * 10 ** (snr_db / 10))
        x[: rows * row] += amplitude * np.exp(2j * np.pi * f * np.arange(rows * row))
        yield x


def sensitivity(count: int = 100) -> None:
    levels = (6, 8, 10, 12, 14, 16, 18)
    print("| frames in a row | rows in the burst |", *(f"{db} dB |" for db in levels))
    for frames, rows in ((1, 1), (1, 10), (8, 1), (8, 10)):
        shares = []
        for db in levels:
            events, _ = detect(tone_bursts(frames, db, rows, count), frames)
            starts = [event["sample"] // (frames * BINS) for event in events]
            found = {start // 40 for start in starts if start >= 80 and start % 40 < rows}
            shares.append(f"{100 * len(found) // count}% |")
        print(f"| {frames} | {rows} |", *shares, flush=True)


def false_alarms(hours: float = 3) -> None:
    for setting in ("detect.product=power", "detect.above_noise_db=12.5"):
        rng, rows = np.random.default_rng(2), 16
        pieces = (receiver_noise(rng, rows * BINS) for _ in range(int(hours * 3600 / ROW_S / rows)))
        count = len(detect(pieces, 1, setting)[0])
        print(f"{setting}: {count} events in {hours} h", flush=True)


def speed(rows: int = 20_000) -> None:
    rng = np.random.default_rng(3)
    quiet = receiver_noise(rng, 1000 * BINS)
    keying = np.repeat(rng.integers(0, 2, len(quiet) // 128), 128) * (
        np.arange(len(quiet)) > 300 * BINS
    )
    storm = np.fft.ifft(
        0.003 * BINS * (rng.random((1000, BINS)) < 0.02) * (np.arange(1000) > 100)[:, None]
    )
    for name, x in (
        ("noise", quiet),
        (
            "a transmitter whose splatter fills the band",
            quiet + 0.5j * keying * 1j ** np.arange(len(quiet)),
        ),
        ("80 new bursts in each row", quiet + 3 * storm.reshape(-1)),
    ):
        events, busy_s = detect([x] * (rows // 1000), 1)
        print(f"{name}: {1e6 * busy_s / rows:.1f} us a row, {len(events)} events", flush=True)


if __name__ == "__main__":
    run_groups(__doc__, [sensitivity, false_alarms, speed])
