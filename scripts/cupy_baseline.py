#!/usr/bin/python3
"""The memory-fed benchmark's job in CuPy: ci8 from pinned memory on 4 streams, Hann, FFT 4096,
power. It has no packets to place. Prints bits per second."""

import time

import cupy as cp
import cupyx
import numpy as np

SIZE = 4096
STREAMS = 4
RING_BYTES = 512 * 2**20
BLOCK_BYTES = 16 * 2**20
SECONDS = 2


def main() -> None:
    ring = cupyx.empty_pinned((RING_BYTES // BLOCK_BYTES, BLOCK_BYTES), np.int8)
    ring[:] = np.frombuffer(np.random.default_rng(1).bytes(RING_BYTES), np.int8).reshape(ring.shape)
    window = cp.asarray(np.hanning(SIZE + 1)[:-1] / 128, np.float32)
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
    blocks = [cp.empty(BLOCK_BYTES, np.int8) for _ in streams]
    sums = [cp.zeros(SIZE, np.float32) for _ in streams]
    cp.cuda.Device().synchronize()

    def lap() -> None:
        for index, block in enumerate(ring):
            turn = index % STREAMS
            with streams[turn]:
                blocks[turn].set(block, streams[turn])
                frames = blocks[turn].astype(np.float32).view(np.complex64).reshape(-1, SIZE)
                spectra = cp.fft.fft(frames * window)
                sums[turn] += (spectra.real**2 + spectra.imag**2).sum(axis=0)

    lap()
    cp.cuda.Device().synchronize()
    begun, laps = time.perf_counter(), 0
    while time.perf_counter() - begun < SECONDS:
        lap()
        laps += 1
    cp.cuda.Device().synchronize()
    print(8 * RING_BYTES * laps / (time.perf_counter() - begun))


if __name__ == "__main__":
    main()
