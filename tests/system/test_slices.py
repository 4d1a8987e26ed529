"""run --slice and join: together they must equal one run."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import harness
import wire

KINDS = ("npy", "fil", "csv")
# Signals at one frequency cannot share a .csv.
SUMMED = ("npy", "fil")
VDIF = ["in.vdif", "--frequency", "1G", "--fft", 500, "--average", 9]


def outputs(stem, kinds=KINDS):
    return [word for kind in kinds for word in ("-o", f"{stem}.{kind}")]


def run_slices(wirefft, count, *arguments, settings=None, kinds=KINDS):
    for k in range(count):
        parts = outputs(f"part{k}", kinds)
        wirefft.run(*arguments, "--slice", f"{k}/{count}", *parts, settings=settings)


def assert_same(wirefft, name, other):
    """A sum's last bit may depend on where batches were cut."""
    ours, theirs = (wirefft.folder / name).read_bytes(), (wirefft.folder / other).read_bytes()
    assert len(ours) == len(theirs)
    assert (
        np.count_nonzero(np.frombuffer(ours, "u1") != np.frombuffer(theirs, "u1"))
        <= len(ours) * 1e-5
    )
    if name.endswith(".npy"):
        for field in wirefft.rows(name).dtype.names:
            ours, theirs = wirefft.rows(name)[field], wirefft.rows(other)[field]
            np.testing.assert_allclose(ours, theirs, rtol=2e-7 * (field == "power"))


def assert_slices_make_the_whole(wirefft, count, *arguments, settings=None, files=1, kinds=KINDS):
    wirefft.run(*arguments, *outputs("whole", kinds), settings=settings)
    run_slices(wirefft, count, *arguments, settings=settings, kinds=kinds)
    for kind in kinds:
        wirefft.call(
            "join", *[f"part{k}.{kind}" for k in reversed(range(count))], "-o", f"joined.{kind}"
        )
        whole, joined = wirefft.files(f"whole*.{kind}"), wirefft.files(f"joined*.{kind}")
        assert len(whole) == len(joined) == files
        for ours, theirs in zip(joined, whole, strict=True):
            assert_same(wirefft, ours, theirs)
            about, wanted = wirefft.sidecar(ours), wirefft.sidecar(theirs)
            for member in wanted.keys() - {"file", "output", "config", "counters", "run_ns"}:
                assert about[member] == wanted[member], member
    if files == 1:
        counted, wanted = (
            wirefft.sidecar(f"{stem}.npy")["counters"] for stem in ("joined", "whole")
        )
        assert counted["dropped"] == wanted["dropped"]
        assert counted["samples_missing"] == wanted["samples_missing"]
        # A slice of packed samples can begin in the middle of one.
        assert abs(counted["samples"] - wanted["samples"]) <= 3 * count


def random_bytes(count):
    return np.random.default_rng(0).bytes(count)


@pytest.mark.parametrize(
    ("name", "count", "settings"),
    [
        ("ci16_le", 4, {"fft.taps": 8}),
        ("ri10_be", 3, {"fft.hop": 100, "input.interleave": 3, "input.interleave_run": 5}),
        ("cu8", 5, {"fft.hop": 1000, "fft.align": "counter", "fft.offset": 77}),
        ("ci8", 1, {}),
    ],
)
def test_raw_samples(wirefft, name, count, settings):
    flags = [
        wirefft.write("in", random_bytes(6_000_001)),
        "--format",
        name,
        "--rate",
        "3M",
        "--fft",
        256,
        "--average",
        37,
    ]
    kinds = SUMMED if "input.interleave" in settings else KINDS
    assert_slices_make_the_whole(wirefft, count, *flags, settings=settings, kinds=kinds)


def test_rows_of_samples(wirefft):
    wirefft.write("in.cs8", wire.pack("ci8", wire.random_codes("ci8", 100_000)))
    flags = ["in.cs8", "--rate", "1M", "--fft", 300, "--products", "iq"]
    assert_slices_make_the_whole(
        wirefft, 3, *flags, settings={"outputs.format": "ci8"}, kinds=["npy"]
    )


def test_more_slices_than_rows_and_two_files(wirefft):
    sources = [
        wirefft.write(name, random_bytes(12_000_000)[::step])
        for name, step in (("x", 1), ("y", -1))
    ]
    assert_slices_make_the_whole(
        wirefft, 5, *sources, "--format", "ci16_le", "--rate", "1M", "--average", 300, kinds=SUMMED
    )
    assert len(wirefft.files("part?.npy")) == 3


def test_sigmf_with_gaps_and_retunes(wirefft):
    starts = [
        (0, 0, 1e9),
        (300_000, 300_000, 2e9),
        (995_000, 1_050_000, 2e9),
        (1_700_000, 1_755_000, 3e9),
    ]
    captures = [
        {"core:sample_start": a, "core:global_index": b, "core:frequency": f} for a, b, f in starts
    ]
    wirefft.write("in.sigmf-data", random_bytes(4_000_000))
    wirefft.write(
        "in.sigmf-meta",
        json.dumps(
            {"global": {"core:datatype": "ci8", "core:sample_rate": 1e6}, "captures": captures}
        ),
    )
    assert_slices_make_the_whole(
        wirefft, 4, "in.sigmf-meta", "--fft", 128, "--average", 20, files=3
    )


def vdif_frames(count, *, second=1000, loss=0.01):
    """Two threads, with loss and reordering, and an outage across the middle of the file."""
    rng = np.random.default_rng(second)
    threads = [
        wire.vdif_data(
            8,
            rng.integers(0, 256, (count * 1000, 1, 1)),
            1000,
            1_000_000,
            thread=thread,
            second=second,
        )
        for thread in (0, 1)
    ]
    frames = wire.in_turn(*threads)
    order = np.argsort(np.arange(len(frames)) + rng.uniform(0, 6, len(frames)))
    return [
        frames[i]
        for i in order
        if i < 200 or (rng.random() > loss and not count - 40 < i < count + 40)
    ]


def test_vdif_with_loss(wirefft):
    wirefft.write("in.vdif", b"".join(vdif_frames(6000)))
    assert_slices_make_the_whole(wirefft, 4, *VDIF, settings={"fft.taps": 3}, kinds=SUMMED)
    assert wirefft.sidecar("joined.fil")["repeated_rows"]


def test_vdif_of_two_scans(wirefft):
    wirefft.write("in.vdif", b"".join(vdif_frames(1500) + vdif_frames(2500, second=1060)))
    assert_slices_make_the_whole(wirefft, 3, *VDIF, files=2, kinds=SUMMED)


def test_a_break_that_a_slice_skipped_is_found_by_join(wirefft):
    frames = vdif_frames(4000, loss=0)
    wirefft.write("in.vdif", b"".join(frames[:1000] + frames[1150:]))
    settings = {"input.max_gap": "70ms"}
    run_slices(wirefft, 2, *VDIF, settings=settings, kinds=SUMMED)
    assert "input.seek=false" in wirefft.call(
        "join", "part0.npy", "part1.npy", "-o", "joined.npy", status=1
    )
    assert_slices_make_the_whole(
        wirefft,
        2,
        *VDIF,
        "--force",
        settings=settings | {"input.seek": False},
        files=2,
        kinds=SUMMED,
    )


@pytest.mark.parametrize("write", [wire.pcap, wire.pcapng])
def test_a_capture_with_loss_and_a_retune(wirefft, write):
    data = wire.vita_data("ci8", wire.random_codes("ci8", 500_000), 500, 1e6)
    rng = np.random.default_rng(2)
    packets = [
        wire.vita_context("ci8", 1e6, 1e9),
        *data[:600],
        wire.vita_context("ci8", 1e6, 2e9),
        *data[600:],
    ]
    kept = [packet for packet in packets if len(packet) < 100 or rng.random() > 0.03]
    wirefft.write("in.pcap", write([wire.ethernet(packet) for packet in kept]))
    assert_slices_make_the_whole(wirefft, 4, "in.pcap", "--fft", 64, "--average", 50, files=2)
    assert all(len(wirefft.rows(f"part{k}.npy")) > 10 for k in range(4))


@pytest.mark.parametrize("name", ["in.cs16", "in.vdif"])
def test_four_slices_read_little_more_than_the_file(wirefft, name):
    data = random_bytes(40_000_000) if name == "in.cs16" else b"".join(vdif_frames(20_000))
    wirefft.write(name, data)
    tiny = wirefft.write(f"tiny-{name}", data[: 20 * 1032])
    wirefft.env["CUDA_CACHE_PATH"] = str(wirefft.folder / "kernels")

    def bytes_read(source, *flags):
        """A shell's count takes in that of a child once it has ended."""
        wirefft.prefix = ["sh", "-c", '"$@" && cat /proc/$$/io', "sh"]
        return int(re.findall(r"rchar: (\d+)", wirefft.run(source, "--rate", "1M", *flags))[0])

    # What the libraries read depends on the kind of FFT, and on whether its plan is cached yet.
    bytes_read(tiny)
    overhead = bytes_read(tiny)
    total = sum(bytes_read(name, "--slice", f"{k}/4") - overhead for k in range(4))
    assert 0.99 * len(data) < total < 1.15 * len(data)


RAW = ["in", "--format", "ci8", "--rate", "1M", "--fft", 64, "--average", 10]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_failed_slice_is_refused_and_can_simply_be_run_again(wirefft, how):
    wirefft.write("in", random_bytes(4_000_000))
    wirefft.run(*RAW, "-o", "whole.npy")
    wirefft.run(*RAW, "--slice", "0/2", "-o", "part0.npy")
    join = ["join", "part0.npy", "part1.npy", "-o", "joined.npy"]
    assert "has not been run" in wirefft.call(*join, status=1)
    assert "slice 1 of 2 is missing" in wirefft.call(
        "join", "part0.npy.slice", "-o", "joined.npy", status=1
    )

    again = [*RAW, "--slice", "1/2", "-o", "part1.npy"]
    env = {
        **wirefft.env,
        "WIREFFT_CUDA_MODULE": str(harness.FAULTY_ENGINE),
        "WIREFFT_FAULT": "slow:100",
    }
    command = wirefft.command(
        "run", again, {"compute.backend": "cuda", "compute.block_size": "64KiB"}
    )
    with subprocess.Popen(command, cwd=wirefft.folder, env=env) as process:
        harness.wait_for((wirefft.folder / "part1.npy").exists, "the first rows")
        process.send_signal(how)
    assert process.returncode != 0
    assert "slice 1, part1.npy, is unfinished" in wirefft.call(*join, status=1)

    wirefft.run(*again)
    assert "--force overwrites it" in wirefft.run(*again, status=2)
    wirefft.call(*join)
    assert_same(wirefft, "joined.npy", "whole.npy")
    assert "--force overwrites it" in wirefft.call(*join, status=2)


def test_a_failed_join_leaves_the_last_result(wirefft):
    wirefft.write("in", random_bytes(400_000))
    run_slices(wirefft, 2, *RAW)
    join = ["join", "part0.npy.slice", "part1.npy.slice", "-o", "joined.npy", "--force"]
    wirefft.call(*join)
    before = wirefft.rows("joined.npy")
    (wirefft.folder / "part1.npy").unlink()
    wirefft.call(*join, status=1)
    np.testing.assert_array_equal(wirefft.rows("joined.npy"), before)
    assert wirefft.files("joined*") == ["joined.npy", "joined.npy.json"]


def open_if_awaited(pipe):
    try:
        return open(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "w")
    except OSError:
        return None


@pytest.mark.parametrize("number", [0, 1])
def test_join_spares_a_file_that_appears_while_it_works(wirefft, number):
    wirefft.write("in.vdif", b"".join(vdif_frames(1500) + vdif_frames(2500, second=1060)))
    run_slices(wirefft, 3, *VDIF, kinds=SUMMED)
    join = ["join", "part0.npy", "part1.npy", "part2.npy", "-o", "joined.npy"]
    wirefft.call(*join)
    theirs = wirefft.files("joined*.npy")[number]
    for path in wirefft.folder.glob("joined*"):
        path.unlink()

    # As a pipe, the last sidecar holds join up when it has begun both its files.
    gate = wirefft.folder / "part2.npy.json"
    sidecar = gate.read_text()
    gate.unlink()
    os.mkfifo(gate)
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(wirefft.call, *join, status=2)
        with harness.wait_for(lambda: open_if_awaited(gate), "join to reach the pipe") as pipe:
            wirefft.write(theirs, b"precious")
            pipe.write(sidecar)
    assert (wirefft.folder / theirs).read_bytes() == b"precious"
    assert f"{theirs} exists; --force overwrites it" in refusal.result()
    assert wirefft.files("joined*") == [theirs]


def test_files_that_an_earlier_run_left_are_not_joined(wirefft):
    packets = wire.counter_data("ci8", wire.random_codes("ci8", 6400), 64, first=10**6)
    flags, settings = (
        ["--fft", 64, "--average", 1, "--slice", "0/1", "-o", "p.npy"],
        wire.counter_settings("ci8", 1e6),
    )
    wirefft.run(
        wirefft.capture(packets + wire.counter_data("ci8", wire.random_codes("ci8", 6400), 64)),
        *flags,
        settings=settings,
    )
    for path in wirefft.folder.glob("p.npy*"):
        path.unlink()
    wirefft.run(wirefft.capture(packets), *flags, settings=settings)
    wirefft.call("join", "p.npy", "-o", "joined.npy")
    assert [len(wirefft.rows(name)) for name in wirefft.files("joined*.npy")] == [100]


def test_a_slice_that_a_closed_pipe_cuts_short_is_unfinished(wirefft):
    wirefft.write("in", random_bytes(40_000_000))
    wirefft.prefix = ["bash", "-c", 'set -o pipefail; "$@" | head -c 100 >/dev/null', "bash"]
    assert "stopped before its end" in wirefft.run(
        *RAW, "--slice", "1/2", "-o", "p.npy", "-o", "-", status=1
    )
    assert not json.loads((wirefft.folder / "p.npy.slice").read_text())["finished"]


def test_join_refuses_what_does_not_belong_together(wirefft):
    wirefft.write("in", random_bytes(400_000))
    run_slices(wirefft, 2, *RAW)
    wirefft.run(*RAW, "--slice", "1/2", "-o", "other.npy", settings={"fft.window": "rect"})

    def refusal(*parts, to="joined.npy", status=1):
        text = wirefft.call("join", *parts, "-o", to, "--force", status=status)
        assert not wirefft.files("joined*")
        return text

    assert "differ in their input, their settings" in refusal("part0.npy", "other.npy")
    assert "the same slice" in refusal("part0.npy", "part1.npy", "part1.npy")
    assert "must end in .npy" in refusal("part0.npy", "part1.npy", to="joined.fil", status=2)
    assert "is itself a slice" in refusal("part0.npy", "part1.npy", to="part1.npy", status=2)
    shutil.copy(wirefft.folder / "in", wirefft.folder / "part1.npy")
    assert "not as its slice left it" in refusal("part0.npy", "part1.npy")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--slice", "2/2"], "K from 0"),
        (["--slice", "1"], "K from 0"),
        (["--slice", "0/2", "-s", "detect.above_noise_db=9"], "whole past"),
        (["--slice", "0/2", "-o", "%H.npy"], "fixed name"),
        (["--slice", "0/2", "-o", "a.fil", "-s", "outputs.1.bits=8"], "use 32"),
        (["--slice", "0/2", "-o", "mine.npy", "--force"], "is no slice"),
    ],
)
def test_what_cannot_be_sliced(wirefft, flags, words):
    wirefft.write("in", random_bytes(40_000))
    wirefft.write("mine.npy", "precious")
    assert words in wirefft.run(*RAW, "-o", "null:", *flags, status=2)


def test_a_live_source_or_a_pipe_cannot_be_sliced(wirefft, url):
    assert "needs a file" in wirefft.run(url, "--slice", "0/2", status=2)
    assert "needs a file" in wirefft.run(
        "-", *RAW[1:5], "--slice", "0/2", stdin=bytes(1000), status=2
    )
