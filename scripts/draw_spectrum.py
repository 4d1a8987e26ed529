#!/usr/bin/python3
"""Draws the mean spectrum of a row file's first signal as text."""

import json
import sys
from pathlib import Path

import numpy as np

COLUMNS = 64
LINES = 12


def draw(path: str) -> None:
    rows = np.load(path, mmap_mode="r")
    sidecar = json.loads(Path(f"{path}.json").read_text())
    frames = rows["frames"][:, 0]
    power = np.average(rows["power"][frames > 0, 0], axis=0, weights=frames[frames > 0])
    level = 10 * np.log10(power + 1e-30)
    mhz = (sidecar["first_frequency_hz"][0] + sidecar["bin_width_hz"] * np.arange(len(level))) / 1e6

    # Each column shows its highest bin, so that a narrow tone stays visible.
    columns = [part.max() for part in np.array_split(level, min(COLUMNS, len(level)))]
    top, bottom = max(columns), min(columns)
    for floor in np.linspace(top, bottom, LINES):
        print(f"{floor:7.1f} dB |" + "".join("#" if db >= floor else " " for db in columns))
    print(" " * 11 + "+" + "-" * len(columns))
    print(" " * 12 + f"{mhz[0]:.3f} MHz".ljust(len(columns) - 12) + f"{mhz[-1]:.3f} MHz")
    print(f"\nstrongest: {mhz[level.argmax()]:.6f} MHz at {top:.2f} dB")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: draw_spectrum.py FILE.npy")
    draw(sys.argv[1])
