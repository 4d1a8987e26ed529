#!/usr/bin/python3
"""Tunes a file of ci8 at 1 GS/s with GNU Radio's frequency-translating FIR filter, and prints the
seconds that it took. The filter is the shortest Kaiser design that is 80 dB down where wirefft
promises to be.

usage: gnuradio_tuner.py INPUT OUTPUT_PREFIX DECIMATION HZ[,HZ...]
"""

import sys
import time

import numpy as np
from gnuradio import blocks, filter, gr

BUFFER_SAMPLES = 2**17
REJECTION_DB = 80


def main(source: str, prefix: str, decimation: int, frequencies: list[float]) -> None:
    count = round((REJECTION_DB - 7.95) / (2.285 * 2 * np.pi * 0.2 / decimation)) + 1
    times = (np.arange(count) - (count - 1) / 2) / decimation
    taps = (np.sinc(times) * np.kaiser(count, 0.1102 * (REJECTION_DB - 8.7)) / decimation).tolist()
    graph = gr.top_block()
    samples = blocks.interleaved_char_to_complex(False, 128)
    reader = blocks.file_source(gr.sizeof_char, source)
    reader.set_min_output_buffer(2 * BUFFER_SAMPLES)
    samples.set_min_output_buffer(BUFFER_SAMPLES)
    graph.connect(reader, samples)
    for index, hz in enumerate(frequencies):
        tuner = filter.freq_xlating_fir_filter_ccf(decimation, taps, hz, 1e9)
        graph.connect(samples, tuner, blocks.file_sink(gr.sizeof_gr_complex, f"{prefix}{index}"))
    begun = time.perf_counter()
    graph.run()
    print(time.perf_counter() - begun)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), [float(hz) for hz in sys.argv[4].split(",")])
