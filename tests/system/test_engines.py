"""The choice of engine, and an engine that refuses or fails."""

import csv

import pytest

import harness
import oracle
import wire

pytestmark = pytest.mark.engine

CODES = wire.random_codes("ci8", 2_000_000)
SAMPLES = wire.pack("ci8", CODES)
FLAGS = ["-", "--format", "ci8", "--rate", "1M", "--fft", 256, "-o", "out.npy"]
FAKE_GPU = {"compute.backend": "cuda", "compute.block_size": "64KiB", "compute.streams": 4}
needs_gpu = pytest.mark.skipif(
    harness.BACKEND != "cuda", reason="needs a GPU: WIREFFT_BACKEND=cuda"
)


def assert_result(wirefft):
    oracle.assert_rows(wirefft.rows(), wire.values("ci8", CODES), 256, 391)


@pytest.mark.parametrize(
    "hidden", [{"CUDA_VISIBLE_DEVICES": ""}, {"WIREFFT_CUDA_MODULE": "/none.so"}]
)
def test_without_a_gpu_auto_says_why_and_cuda_refuses(wirefft, hidden):
    wirefft.env |= hidden
    log = wirefft.run(*FLAGS, "--backend", "cuda", stdin=SAMPLES, status=1)
    assert 'compute.backend is "cuda": ' in log
    assert wirefft.files() == []
    log = wirefft.run(*FLAGS, "--backend", "auto", stdin=SAMPLES)
    assert "engine cpu: FFTW" in log
    assert "no GPU is used because" in log
    assert_result(wirefft)


@needs_gpu
def test_auto_takes_the_gpu(wirefft):
    assert "engine cuda: " in wirefft.run(*FLAGS, "--backend", "auto", stdin=SAMPLES)
    assert_result(wirefft)


@needs_gpu
def test_a_device_that_is_not_there_is_no_reason_to_fall_back(wirefft):
    settings = {"compute.backend": "auto", "compute.device": 99}
    assert "compute.device is 99" in wirefft.run(*FLAGS, settings=settings, stdin=SAMPLES, status=2)


@needs_gpu
def test_a_ring_of_8_gib(wirefft):
    log = wirefft.run(*FLAGS, settings={"compute.ring_size": "8 GiB"}, stdin=SAMPLES)
    assert "warning" not in log
    assert_result(wirefft)


@pytest.mark.parametrize("backend", ["auto", "cuda"])
def test_mapped_on_a_device_that_cannot_map(wirefft, backend):
    wirefft.break_engine("unmappable")
    settings = {"compute.backend": backend, "compute.transfer": "mapped"}
    assert "cannot map host memory" in wirefft.run(
        *FLAGS, settings=settings, stdin=SAMPLES, status=2
    )
    wirefft.run(*FLAGS, settings={**settings, "compute.transfer": "auto"}, stdin=SAMPLES)
    assert_result(wirefft)


def test_a_partly_pinned_ring_is_used_and_reported(wirefft):
    wirefft.break_engine("blocks:17")
    log = wirefft.run(*FLAGS, settings={**FAKE_GPU, "compute.ring_size": "4MiB"}, stdin=SAMPLES)
    assert "asked for 4 MiB of pinned memory (compute.ring_size) and got 1 MiB" in log
    assert_result(wirefft)


def test_too_little_pinned_memory_stops_the_run(wirefft):
    wirefft.break_engine("blocks:5")
    settings = {**FAKE_GPU, "compute.ring_size": "4MiB"}
    log = wirefft.run(*FLAGS, settings=settings, stdin=SAMPLES, status=1)
    assert "asked for 4 MiB of pinned memory for the ring and got 256 KiB" in log
    assert "compute.block_size" in log


def test_an_engine_error_ends_the_run_with_whole_rows(wirefft):
    wirefft.break_engine("error:60")
    assert "made to fail" in wirefft.run(*FLAGS, settings=FAKE_GPU, stdin=SAMPLES, status=1)
    rows = wirefft.rows()
    assert len(rows) == wirefft.sidecar()["rows"] > 0
    oracle.assert_rows(rows, wire.values("ci8", CODES)[: len(rows) * 391 * 256], 256, 391)


def test_the_trace_covers_every_frame(wirefft):
    settings = {"compute.trace": "trace.csv", "compute.block_size": "256KiB"}
    wirefft.run(*FLAGS, settings=settings, stdin=SAMPLES)
    with (wirefft.folder / "trace.csv").open() as stream:
        lines = [line for line in csv.DictReader(stream) if line["stage"] == "compute"]
    assert sum(int(line["frames"]) for line in lines) == len(CODES) // 256
    assert all(float(line["end_s"]) >= float(line["begin_s"]) > 0 for line in lines)


def test_fftw_plans_are_kept_and_a_damaged_one_is_replaced(wirefft):
    wirefft.env["XDG_CACHE_HOME"] = str(wirefft.folder / "cache")
    arguments = [*FLAGS, "--backend", "cpu", "--force"]
    wirefft.run(*arguments, stdin=SAMPLES)
    (kept,) = (wirefft.folder / "cache/wirefft").iterdir()
    first, rows = kept.stat().st_ino, wirefft.rows()
    wirefft.run(*arguments, stdin=SAMPLES)
    assert (kept.stat().st_ino, wirefft.rows().tobytes()) == (first, rows.tobytes())

    kept.write_text("(fftw-0.1 nonsense")
    wirefft.run(*arguments, stdin=SAMPLES)
    assert "fftwf_codelet" in kept.read_text()
    wirefft.env["XDG_CACHE_HOME"] = "/proc/none"
    wirefft.run(*arguments, stdin=SAMPLES)
    assert_result(wirefft)
