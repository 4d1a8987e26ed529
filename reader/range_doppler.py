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
for rows in wirefft.Ring(sys.argv[1], "oldest"):
    xp = importlib.import_module("cupy" if rows.on_gpu else "numpy")
    chirps = xp.from_dlpack(rows["complex"])[:, 0]  # [chirp, range bin] of the first signal
    if held is not None and not rows.missed and rows["segment"][0] == segment:
        chirps = xp.concatenate([held, chirps])
    whole, segment = len(chirps) // CHIRPS * CHIRPS, rows["segment"][-1]
    window = xp.hanning(CHIRPS).astype("f4")[:, None]
    cubes = chirps[:whole].reshape(-1, CHIRPS, rows.bins) * window
    held = chirps[whole:].copy()
    if not rows.is_intact() or segment != rows["segment"][0]:
        held = None
    elif whole:
        maps = abs(xp.fft.fft(cubes, axis=1))  # [map, Doppler bin, range bin]
        doppler, beat = divmod(int(maps[-1].argmax()), rows.bins)
        doppler = (doppler + CHIRPS // 2) % CHIRPS - CHIRPS // 2
        print(f"beat {rows.frequency_hz()[beat]:.0f} Hz, Doppler bin {doppler}", flush=True)
