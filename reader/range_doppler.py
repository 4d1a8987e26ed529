"""Range-Doppler maps of an FMCW radar, whose range FFTs wirefft has made.

wirefft run ... --products complex -o gpu:chirps &
python3 range_doppler.py gpu:chirps
"""

import importlib
import sys
from typing import Any

import wirefft

CHIRPS = 128  # in one map

held: Any = None
segment = None
for rows in wirefft.Ring(sys.argv[1]):
    xp = importlib.import_module("cupy" if rows.on_gpu else "numpy")
    chirps = xp.from_dlpack(rows["complex"])[:, 0]  # [chirp, range bin] of the first signal
    if held is not None and not rows.missed and rows["segment"][0] == segment:
        chirps = xp.concatenate([held, chirps])
    whole, segment = len(chirps) // CHIRPS * CHIRPS, rows["segment"][-1]
    # The FFT is fastest along the last axis, so the window's product is written that way round.
    cubes = xp.empty((whole // CHIRPS, rows.bins, CHIRPS), "c8")
    turned = chirps[:whole].reshape(-1, CHIRPS, rows.bins).swapaxes(1, 2)
    xp.multiply(turned, xp.hanning(CHIRPS).astype("f4"), out=cubes)
    held = chirps[whole:].copy()
    if whole:
        maps = abs(xp.fft.fft(cubes))  # [map, range bin, Doppler bin]
        beat = maps[-1].max(axis=1).argmax()
        doppler = (maps[-1][beat].argmax() + CHIRPS // 2) % CHIRPS - CHIRPS // 2
    if not rows.is_intact() or segment != rows["segment"][0]:
        held = None
    elif whole:
        print(f"beat {rows.frequency_hz()[int(beat)]:.0f} Hz, Doppler bin {doppler}", flush=True)
