"""Range-Doppler maps of an FMCW radar, whose range FFTs wirefft has made.

wirefft run ... --products complex -o gpu:chirps &
python3 range_doppler.py gpu:chirps
"""

import importlib
import sys
from typing import Any

import wirefft

CHIRPS = 128  # in one map


def make_maps(xp: Any, chirps: Any) -> Any:
    """Turns [chirp, range bin] into [map, range bin, Doppler bin]."""
    turned = chirps.reshape(-1, CHIRPS, chirps.shape[1]).swapaxes(1, 2)
    # The FFT is fastest along the last axis, so the window's product is written that way round.
    cubes = xp.multiply(turned, xp.hanning(CHIRPS).astype("f4"), out=xp.empty(turned.shape, "c8"))
    return abs(xp.fft.fft(cubes))


held: Any = None  # the chirps of a map that is not yet whole
segment = None
for rows in wirefft.Ring(sys.argv[1]):
    xp = importlib.import_module("cupy" if rows.on_gpu else "numpy")
    chirps = xp.from_dlpack(rows["complex"])[:, 0]  # of the first signal
    if held is None or rows.missed or rows["segment"][0] != segment:
        held = chirps[:0]
    first, rest = xp.concatenate([held, chirps[: CHIRPS - len(held)]]), chirps[CHIRPS - len(held) :]
    whole, segment = len(rest) // CHIRPS * CHIRPS, rows["segment"][-1]
    maps = [make_maps(xp, part) for part in (first, rest[:whole]) if len(part) >= CHIRPS]
    held = rest[whole:].copy() if maps else first
    if maps:  # Work that is queued after `is_intact` would wait for another turn on the GPU.
        beat = maps[-1][-1].max(axis=1).argmax()
        doppler = (maps[-1][-1][beat].argmax() + CHIRPS // 2) % CHIRPS - CHIRPS // 2
    if not rows.is_intact() or segment != rows["segment"][0]:
        held = None
    elif maps:
        print(f"beat {rows.frequency_hz()[int(beat)]:.0f} Hz, Doppler bin {doppler}", flush=True)
