#!/usr/bin/python3
"""Measures the figures of docs/reading.md: readers of a gpu: ring. It needs a GPU and CuPy."""

import contextlib
import io
import json
import os
import runpy
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cupy
from benchmarks import PROGRAM, REPEATS, SCRIPTS, run_groups

import wirefft

NAME = f"gpu:wirefft-benchmark-{os.getpid()}"
WORDS = f"bench memory --json --no-compare --format ci8 --products complex --ring {NAME}"


def run_beside_bench(reader: Callable[[], object], flags: str) -> tuple[Any, Counter[str]]:
    """Returns the benchmark's report, and the rows that the reader got, missed, or got too late."""
    counts: Counter[str] = Counter()

    class CountingRing(wirefft.Ring):
        def __iter__(self) -> Iterator[wirefft.ring.RingRows]:
            for rows in super().__iter__():
                yield rows
                counts["read" if rows.is_intact() else "overwritten"] += len(rows)
                counts["missed"] += rows.missed

    with subprocess.Popen(
        [PROGRAM, *WORDS.split(), *flags.split()], stdout=subprocess.PIPE
    ) as bench:
        with mock.patch("wirefft.Ring", CountingRing), contextlib.redirect_stdout(io.StringIO()):
            reader()
        report = json.loads(bench.communicate()[0])
    Path("/dev/shm", NAME).unlink()
    return report, counts


def try_pace(reader: Callable[[], object], flags: str) -> bool:
    """Returns whether the reader gets every row in most runs."""
    print(f"wirefft {WORDS} {flags}")
    complete, failures = [], 0
    for _ in range(REPEATS):
        report, counts = run_beside_bench(reader, flags)
        (run,) = report["runs"]
        rate, share = run["bits_per_s"] / 1e9, run["ratio"]
        print(f"  {rate:.0f} Gbit/s, {share:.1%}; rows: {dict(counts)}", flush=True)
        if counts["read"] and counts["read"] == counts.total():
            complete.append((share, rate))
        elif (failures := failures + 1) >= REPEATS / 2:
            return False
    share, rate = statistics.median_low(complete)
    print(f"  every row in {len(complete)} of {REPEATS}; median {rate:.0f} Gbit/s, {share:.1%}")
    return True


def show(reader: Callable[[], object], shares: list[float]) -> None:
    """Tries shares of the upload rate, with 0 for flat out, until the reader keeps up. The first
    run compiles CuPy's kernels."""
    upload = run_beside_bench(reader, "--duration 1")[0]["ceilings"]["upload"]
    for share in shares:
        if try_pace(reader, f"--duration 2 --line-rate {share * upload / 1e9:.0f}G"):
            return


def strongest_bins() -> None:
    """It reads every value of every row."""
    peak = cupy.ReductionKernel("complex64 x", "float32 y", "norm(x)", "max(a, b)", "y = a", "0")

    def reader() -> None:
        for rows in wirefft.Ring(NAME, "oldest"):
            peak(cupy.from_dlpack(rows["complex"]), axis=2)

    show(reader, [0, 0.87, 0.75, 0.6])


def range_doppler() -> None:
    with mock.patch.object(sys, "argv", ["", NAME]):
        example = str(SCRIPTS.parent / "reader/range_doppler.py")
        show(lambda: runpy.run_path(example), [0.73, 0.65, 0.5])


if __name__ == "__main__":
    run_groups(__doc__, [strongest_bins, range_doppler])
