#!/usr/bin/python3
"""Measures the figures of docs/reading.md: readers of a gpu: ring. It needs a GPU and CuPy."""

import contextlib
import io
import json
import os
import runpy
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cupy
from benchmarks import PROGRAM, SCRIPTS, run_groups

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


def show(reader: Callable[[], object]) -> None:
    """Lowers the pace until the reader gets every row. The first run compiles CuPy's kernels."""
    upload = run_beside_bench(reader, "--duration 1")[0]["ceilings"]["upload"]
    for share in (0, 0.86, 0.78, 0.71, 0.6, 0.5):
        flags = f"--duration 2 --line-rate {share * upload / 1e9:.0f}G"
        report, counts = run_beside_bench(reader, flags)
        (run,) = report["runs"]
        print(f"wirefft {WORDS} {flags}")
        print(
            f"  {run['bits_per_s'] / 1e9:.0f} Gbit/s, {run['ratio']:.1%}; rows: {dict(counts)}",
            flush=True,
        )
        if counts["read"] == counts.total():
            return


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
