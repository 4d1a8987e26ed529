"""Writes 5 s of a made-up band, as ci16_be at 2.048 MS/s, for `scripts/demo --live`."""

import sys

import numpy as np
from numpy.typing import NDArray

RATE = 2_048_000
SECONDS = 5
PIECE = RATE // 8
BURSTS = ((0.75, 520e3), (1.75, 780e3), (2.75, 40e3))

Reals = NDArray[np.float64]
Samples = NDArray[np.complex64]


def carrier(t: Reals, hz: float, db: float, turns: Reals | float = 0) -> Samples:
    phase = (2 * np.pi * ((hz * t + turns) % 1)).astype(np.float32)
    return np.asarray(10 ** (db / 20) * (np.cos(phase) + 1j * np.sin(phase)), np.complex64)


def noise(rng: np.random.Generator, *bands: tuple[float, float, float]) -> Samples:
    """One piece of noise in each band: its centre, its width, and its density in dB."""
    hz = np.fft.fftfreq(PIECE, 1 / RATE)
    power = sum(
        10 ** (db / 10) / (1 + np.square(2 * (hz - at) / width) ** 16) for at, width, db in bands
    )
    white = rng.standard_normal(2 * PIECE).view(np.complex128)
    return np.asarray(np.fft.ifft(white * np.sqrt(power * PIECE / 2)), np.complex64)


def band(t: Reals, rng: np.random.Generator) -> Samples:
    bursts = [(hz, 60e3, -16.0) for start_s, hz in BURSTS if start_s <= t[0] < start_s + 0.5]
    x = noise(rng, (0, 3e6, -42), (-670e3, 220e3, -24), *bursts)
    x += carrier(t, 250e3, -20) + carrier(t, -420e3, -48)
    x += carrier(t, -210e3, -26, 8 * np.sin(2 * np.pi * 900 * t))
    return x + carrier(t, 340e3, -40, 60e3 * (t - 3.5) ** 2) if 3.5 <= t[0] < 4.75 else x


def main() -> None:
    rng = np.random.default_rng(1)
    with open(sys.argv[1], "wb") as out:
        for first in range(0, SECONDS * RATE, PIECE):
            x = band((first + np.arange(PIECE, dtype=np.float64)) / RATE, rng)
            out.write(np.rint(32767 * x.view(np.float32)).astype(">i2").tobytes())


if __name__ == "__main__":
    main()
