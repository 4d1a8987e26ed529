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


def run_beside_bench(reader: Callable[[], object]) -> tuple[Any, Counter[str]]:
    """Returns the benchmark's run, and the rows that the reader got, missed, or got too late."""
    counts: Counter[str] = Counter()

    class CountingRing(wirefft.Ring):
        def __iter__(self) -> Iterator[wirefft.ring.RingRows]:
            for rows in super().__iter__():
                yield rows
                counts["read" if rows.is_intact() else "overwritten"] += len(rows)
                counts["missed"] += rows.missed

    with subprocess.Popen([PROGRAM, *WORDS.split()], stdout=subprocess.PIPE) as bench:
        with mock.patch("wirefft.Ring", CountingRing), contextlib.redirect_stdout(io.StringIO()):
            reader()
        run = json.loads(bench.communicate()[0])["runs"][0]
    Path("/dev/shm", NAME).unlink()
    return run, counts


def show(reader: Callable[[], object]) -> None:
    """The first run is not counted, since CuPy compiles its kernels in it."""
    run_beside_bench(reader)
    print(f"wirefft {WORDS}")
    shares = []
    for _ in range(REPEATS):
        run, counts = run_beside_bench(reader)
        shares.append(run["ratio"] * counts["read"] / counts.total())
        print(f"  {run['bits_per_s'] / 1e9:.0f} Gbit/s, {run['ratio']:.1%}; rows: {dict(counts)}")
    print(f"  the reader took {statistics.median(shares):.1%} of the upload rate", flush=True)


def strongest_bins() -> None:
    """It reads every value of every row."""
    peak = cupy.ReductionKernel("complex64 x", "float32 y", "norm(x)", "max(a, b)", "y = a", "0")

    def reader() -> None:
        for rows in wirefft.Ring(NAME, "oldest"):
            peak(cupy.from_dlpack(rows["complex"]), axis=2)

    show(reader)


def range_doppler() -> None:
    with mock.patch.object(sys, "argv", ["", NAME]):
        show(lambda: runpy.run_path(str(SCRIPTS.parent / "reader/range_doppler.py")))


if __name__ == "__main__":
    run_groups(__doc__, [strongest_bins, range_doppler])
