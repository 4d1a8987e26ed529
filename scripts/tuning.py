#!/usr/bin/python3
"""Measures the figures of docs/tuning.md, and prints each with its command.

`gpu` needs a GPU, and `cpu` needs GNU Radio. `cpu` puts 2 GB into /dev/shm, and `recording` 6.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks import PROGRAM, SCRIPTS, output_of, run_groups, show_median


def spread(count: int) -> str:
    """Frequencies across a band of 1 GHz around 0 Hz."""
    return ",".join(f"{hz:.0f}" for hz in np.linspace(-4e8, 4e8, count) + 1234)


def gpu() -> None:
    samples = "--products iq -s outputs.format=ci16_le"
    tuned = f'{{path="null:1";products=["iq"];tune={{frequency=[{spread(16)}];decimate=1024;}};}}'
    for flags in (
        "--tune 100M --decimate 16",
        "--tune 100M --decimate 4096",
        f"--tune {spread(64)} --decimate 1024 {samples}",
        f"--tune {spread(1024)} --decimate 8192 {samples}",
        f'-s outputs=({{path="null:0";}},{tuned})',
    ):
        show_median(f"--format ci8 {flags}")


def time_run(*words: str | Path) -> float:
    begun = time.perf_counter()
    subprocess.run([PROGRAM, "run", *words, "--force"], check=True, capture_output=True)
    return time.perf_counter() - begun


def cpu() -> None:
    """Both read a file of ci8 and write cf32. GNU Radio's time leaves out its start."""
    for count, decimation, samples in ((1, 16, 2**28), (64, 1024, 2**27)):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
            source, ours, theirs = (Path(name) / file for file in ("in.cs8", "{signal}.cf32", "gr"))
            source.write_bytes(np.random.default_rng(1).bytes(2 * samples))
            flags = ["--rate", "1G", "--backend", "cpu", "--decimate", str(decimation)]
            baseline: list[str | Path] = [
                SCRIPTS / "gnuradio_tuner.py",
                source,
                theirs,
                str(decimation),
            ]
            our_s = [
                time_run(source, "-o", ours, *flags, "--tune", spread(count)) for _ in range(5)
            ]
            their_s = [
                float(output_of(sys.executable, *baseline, spread(count)).split()[-1])
                for _ in range(5 if count == 1 else 1)
            ]
        print(f"wirefft run in.cs8 -o {ours.name} {' '.join(flags)} --tune [{count} frequencies]")
        for program, seconds in (("wirefft", our_s), ("GNU Radio", their_s)):
            rate = samples / statistics.median(seconds) / 1e6
            print(f"  {program}: {rate:.1f} MS/s, the median of {len(seconds)}", flush=True)


def write_bare(path: Path, block: bytes, count: int) -> float:
    begun = time.perf_counter()
    with path.open("wb", buffering=0) as stream:
        for _ in range(count):
            stream.write(block)
    return time.perf_counter() - begun


def recording() -> None:
    """A file in memory is copied as .cs8. The time of a run on one block is its start, and is
    taken off."""
    block, count = np.random.default_rng(1).bytes(2**22), 768
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        source, target = Path(name) / "in.cs8", Path(name) / "out.cs8"
        write_bare(source, block, 1)
        start_s = min(time_run(source, "--rate", "1G", "-o", target) for _ in range(2))
        write_bare(source, block, count)
        # A virtual machine's first use of its memory is slow, whichever program makes it.
        write_bare(target, block, count)
        print("wirefft run in.cs8 --rate 1G -o out.cs8")
        for program in ("wirefft", "a bare write loop"):
            seconds: list[float] = []
            while sum(seconds) < 5:
                target.unlink()
                seconds.append(
                    time_run(source, "--rate", "1G", "-o", target) - start_s
                    if program == "wirefft"
                    else write_bare(target, block, count)
                )
            rate = 8 * len(block) * count / statistics.mean(seconds)
            print(
                f"  {program}: {rate / 1e9:.1f} Gbit/s, in runs of {seconds[0]:.1f} s", flush=True
            )


if __name__ == "__main__":
    run_groups(__doc__, [gpu, cpu, recording])
