"""gpu:NAME. With the CUDA engine CuPy reads its rows, and otherwise they are on the host."""

import ctypes
import importlib
import itertools
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
import oracle
import wire
import wirefft as package

pytestmark = pytest.mark.engine

ON_GPU = harness.BACKEND == "cuda" and harness.SETTINGS.get("compute.transfer") != "mapped"
RATE = 128_000
CODES = [wire.random_codes("ci16_le", 128 * 600, seed) for seed in range(2)]
PACKETS = wire.counter_signals("ci16_le", CODES, 128, lost=[(1, 70)])
SETTINGS = wire.counter_settings("ci16_le", RATE, fft_size=128, input_max_gap=60, input_reorder=2)


def to_host(rows, name):
    if not rows.on_gpu or name not in rows.products:
        return np.from_dlpack(rows[name]).copy()
    cupy = importlib.import_module("cupy")
    return cupy.asnumpy(cupy.from_dlpack(rows[name]))


def start(wirefft, url, ring, keys='products = ["complex"];', **settings):
    config = f"""outputs = ({{ path = "gpu:{ring}"; {keys} }},
        {{ path = "out.npy"; {keys.split("ring_size")[0]} }});"""
    return wirefft.start("-c", wirefft.write("c.conf", config), url, settings=SETTINGS | settings)


def await_rows(daemon, count):
    harness.wait_for(lambda: daemon.status()["outputs"][0]["rows"] >= count, "the rows")


@pytest.mark.parametrize(
    "keys",
    [
        'products = ["complex"]; ring_size = "700 KiB";',
        'products = ["complex", "power"]; format = "ci8";',
        'products = ["power", "max", "min", "kurtosis", "cross", "stokes"]; average = 5;',
        'products = ["iq"]; tune = { frequency = 10000; decimate = 2; };',
    ],
)
def test_a_reader_that_starts_first_gets_the_rows_of_a_file(wirefft, url, port, ring, keys):
    reader, taken = package.Ring(f"gpu:{ring}"), []
    daemon = start(wirefft, url, ring, keys)
    for at in range(0, len(PACKETS), 150):
        harness.send(PACKETS[at : at + 150], port)
        while rows := reader.read(0.1 if taken else 30 * (at > 300)):
            taken.append({name: to_host(rows, name) for name in rows.dtype.names})
            assert (rows.on_gpu, rows.missed, rows.is_intact()) == (ON_GPU, 0, True)
    assert not reader.has_ended
    daemon.stop()
    taken += [{name: to_host(rows, name) for name in rows.dtype.names} for rows in reader]
    wanted = wirefft.rows()
    for name in wanted.dtype.names:
        got = np.concatenate([rows[name] for rows in taken])
        np.testing.assert_allclose(got, wanted[name], rtol=1e-5, atol=1e-6, err_msg=name)


def test_a_whole_block_of_frames_reaches_the_reader(wirefft, ring):
    """Such a batch has more rows than one for the host may have."""
    codes = np.random.default_rng(1).integers(-128, 128, (2048, 4096, 2), np.int8)
    flags = ["-", "--format", "ci8", "--rate", "1G", "--products", "complex", "-o", f"gpu:{ring}"]
    command = wirefft.command("run", flags, {"compute.latency": 0.5})
    reader, taken = package.Ring(f"gpu:{ring}"), []
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=wirefft.env) as run:
        run.stdin.write(codes.tobytes())
        run.stdin.flush()
        while sum(map(len, taken)) < len(codes):
            taken.append(to_host(reader.read(30), "complex")[:, 0])
    x = (codes[::89] @ [1, 1j]).reshape(-1) / 128
    got = np.concatenate(taken)[::89]
    np.testing.assert_allclose(got, oracle.spectra(x, 4096), atol=1e-3)
    assert run.returncode == 0


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_reader_that_stalls_learns_what_it_lost(wirefft, url, port, ring, is_removed):
    reader = package.Ring(f"gpu:{ring}")
    daemon = start(wirefft, url, ring, 'products = ["complex"]; ring_size = "500 KiB";')
    harness.send(PACKETS[:200], port)
    first = reader.read(30)
    assert first.is_intact()
    if is_removed:
        Path("/dev/shm", f"gpu:{ring}").unlink()
        harness.wait_for(lambda: "was removed" in daemon.log, "the error")
    for at in range(200, len(PACKETS), 100):
        harness.send(PACKETS[at : at + 100], port)
        await_rows(daemon, at // 2 - 70)
    await_rows(daemon, 600)
    assert first.is_intact() == (not ON_GPU)
    later = list(iter(lambda: reader.read(0.2), None))
    last = to_host(later[-1], "complex")
    assert len(first) + sum(rows.missed + len(rows) for rows in later) == 600
    assert any(rows.missed for rows in later)
    if ON_GPU and not is_removed:
        assert sum(map(len, later)) <= later[0].ring.n_slots // 4 + 1
    daemon.stop()
    np.testing.assert_array_equal(last, wirefft.rows()["complex"][-len(last) :])


def test_readers_are_told_of_a_writer_that_is_killed(wirefft, url, port, ring):
    reader = package.Ring(f"gpu:{ring}")
    daemon = start(wirefft, url, ring)
    harness.send(PACKETS, port)
    await_rows(daemon, 600)
    assert Path("/dev/shm", f"gpu:{ring}").stat().st_mode & 0o007 == 0
    probe = [harness.PROGRAM.with_name("ring-probe"), f"gpu:{ring}", "list", "0"]
    with subprocess.Popen(probe, stdout=subprocess.PIPE, text=True) as process:
        assert [process.stdout.readline().split()[1] for _ in range(600)] == ["0"] * 600
        while reader.read(0.1):
            assert not reader.has_ended
        daemon.process.send_signal(signal.SIGKILL)
        assert process.wait(15) == 0
    assert (list(reader), reader.has_ended) == ([], True)


@pytest.mark.skipif(harness.HAS_SANITIZER, reason="Python cannot load a sanitized library")
def test_the_c_library_points_at_a_rows_products(wirefft, url, port, ring):
    library = ctypes.CDLL(harness.PROGRAM.parent / "reader/libwirefft-ring.so")
    for name in ("open", "read", "field"):
        getattr(library, f"wirefft_ring_{name}").restype = ctypes.c_void_p
    reader = ctypes.c_void_p(library.wirefft_ring_open(f"gpu:{ring}".encode(), 1))
    daemon = start(wirefft, url, ring)
    harness.send(PACKETS, port)
    got = np.zeros((100, 2, 128), "c8")
    for row in got:
        assert library.wirefft_ring_read(reader, 30000)
        source = library.wirefft_ring_field(reader, b"complex", None)
        if ON_GPU:
            runtime = importlib.import_module("cupy").cuda.runtime
            runtime.memcpy(row.ctypes.data, source, row.nbytes, runtime.memcpyDeviceToHost)
        else:
            ctypes.memmove(row.ctypes.data, source, row.nbytes)
        assert library.wirefft_ring_is_intact(reader)
    library.wirefft_ring_close(reader)
    daemon.stop()
    np.testing.assert_array_equal(got, wirefft.rows()["complex"][:100])


def test_the_range_doppler_example_finds_a_target(wirefft, url, port, ring):
    chirp, sample = np.divmod(np.arange(512 * 128), 128)
    x = 0.01 * np.exp(2j * np.pi * (23 * sample - 9 * chirp) / 128) + wire.noise(len(chirp), 0.01)
    command = [sys.executable, harness.ROOT / "reader/range_doppler.py", f"gpu:{ring}"]
    path = [str(harness.ROOT / "python"), *filter(None, [wirefft.env.get("PYTHONPATH")])]
    env = {**wirefft.env, "PYTHONPATH": ":".join(path)}
    codes, counts = wire.codes_of("ci16_le", x), itertools.count(0, 512)

    def has_printed():
        harness.send(wire.counter_data("ci16_le", codes, 128, first=next(counts)), port)
        return select.select([example.stdout], [], [], 0.2)[0]

    # The example must not take the rows of a run that has ended.
    earlier = wirefft.write("in.cs16", wire.pack("ci16_le", CODES[0]))
    wirefft.run(earlier, "--rate", RATE, "--fft", 128, "--products", "complex", "-o", f"gpu:{ring}")
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as example:
        daemon = start(wirefft, url, ring)
        try:
            harness.wait_for(has_printed, "a map")
            lines = [example.stdout.readline()]
        finally:
            daemon.stop()
        lines += example.stdout.readlines()
    assert (set(lines), example.returncode) == ({"beat 23000 Hz, Doppler bin -9\n"}, 0)
