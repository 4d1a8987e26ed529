"""GNU Radio's UDP sink, from the tests' own writer and from the real one."""

import struct
import subprocess

import pytest

import oracle
import wire

CODES = wire.random_codes("cf32_le", 40_000)
X = wire.values("cf32_le", CODES)
DATA = wire.pack("cf32_le", CODES)
FLAGS = ["--protocol", "gnuradio", "--format", "cf32_le", "--rate", "1M"]
FLAGS += ["--fft", 256, "--average", 10, "-o", "out.npy"]

FLOW_GRAPH = """
import sys
import numpy
from gnuradio import blocks, gr, network
port, kind, size = map(int, sys.argv[1:])
graph = gr.top_block()
graph.connect(
    blocks.vector_source_c(numpy.fromfile("samples", "c8", 4000)),
    network.udp_sink(8, 1, "127.0.0.1", port, kind, size, True),
)
graph.run()
"""


def datagrams(kind, size):
    """Whole ones only, as the sink sends them."""
    step = size - 8 * kind
    return [
        (struct.pack("<QH", number, size) + b"padded")[: 8 * kind] + DATA[at : at + step]
        for number, at in enumerate(range(0, len(DATA) - step + 1, step), 1)
    ]


@pytest.mark.parametrize("kind", [0, 1, 2])
@pytest.mark.parametrize("size", [1472, 1001])
def test_each_header_is_recognised(wirefft, kind, size):
    packets = datagrams(kind, size)
    log = wirefft.run(wirefft.capture([*packets, b"", b"", b""]), *FLAGS)
    oracle.assert_rows(wirefft.rows(), X[: len(packets) * (size - 8 * kind) // 8], 256, 10)
    assert "warning" not in log


@pytest.mark.parametrize("kind", [1, 2])
def test_straddling_samples_survive_a_late_start_and_loss(wirefft, kind):
    packets, step = datagrams(kind, 1003), 1003 - 8 * kind
    wirefft.run(wirefft.capture(packets[3:100] + packets[101:]), *FLAGS)
    missing = oracle.lost_mask(len(packets), step, [100])[: len(packets) * step // 8 * 8]
    missing, first = missing.reshape(-1, 8).any(axis=1), -(-3 * step // 8)
    oracle.assert_rows(wirefft.rows(), X[first : len(missing)], 256, 10, missing=missing[first:])


@pytest.mark.parametrize("kind", [0, 1, 2])
@pytest.mark.parametrize("size", [1472, 1001])
@pytest.mark.peers
def test_the_real_sink(wirefft, port, url, kind, size):
    """One buffer of samples. After the first, the sink of 3.10.5 repeats some where they straddle
    datagrams, and with its third header it crashes."""
    python = "/usr/bin/python3"
    if subprocess.run([python, "-c", "import gnuradio.network"], capture_output=True).returncode:
        pytest.skip("GNU Radio is not installed")
    wirefft.write("samples", DATA)
    daemon = wirefft.start(url, *FLAGS, settings={"input.max_gap": "30s"})
    command = [python, "-c", FLOW_GRAPH, str(port), str(kind), str(size)]
    subprocess.run(
        command, cwd=wirefft.folder, check=kind != 2, timeout=60, env={"HOME": str(wirefft.folder)}
    )
    daemon.stop()
    samples = wirefft.sidecar()["counters"]["samples"]
    assert samples > 3700
    oracle.assert_rows(wirefft.rows(), X[:samples], 256, 10)
