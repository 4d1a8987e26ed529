#!/usr/bin/python3
"""The CPU benchmark's job in GNU Radio: a ci16 file, Hann, FFT 4096, power, the mean of 1000.

usage: gnuradio_baseline.py IN.cs16 OUT.f32     prints the seconds that the flow graph ran
"""

import sys
import time

import numpy as np
from gnuradio import blocks, fft, gr

SIZE = 4096
AVERAGE = 1000
BUFFER_SAMPLES = 2**17  # the fastest of 2**15, 2**17, 2**18, 2**20 and 2**22


def main(source_path: str, sink_path: str) -> None:
    window = np.hanning(SIZE + 1)[:-1]
    window /= window.sum() * np.sqrt(AVERAGE)
    # Each block, with the samples in one of its output items.
    chain = [
        (blocks.file_source(2 * gr.sizeof_short, source_path, False), 1),
        (blocks.interleaved_short_to_complex(True, False, 32768.0), 1),
        (blocks.stream_to_vector(gr.sizeof_gr_complex, SIZE), SIZE),
        (fft.fft_vcc(SIZE, True, window.tolist(), True, 1), SIZE),
        (blocks.complex_to_mag_squared(SIZE), SIZE),
    ]
    for block, samples in chain:
        block.set_min_output_buffer(BUFFER_SAMPLES // samples)
    chain[-1][0].set_min_output_buffer(2 * AVERAGE)
    graph = gr.top_block()
    sink = blocks.file_sink(SIZE * gr.sizeof_float, sink_path)
    graph.connect(*(block for block, _ in chain), blocks.integrate_ff(AVERAGE, SIZE), sink)
    begun = time.perf_counter()
    graph.run()
    print(time.perf_counter() - begun)
    sink.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
