"""The outputs that other programs read as they go: shm:NAME, - and .csv."""

import json
import os
import pty
import signal
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np
import pytest

import harness
import oracle
import wire
import wirefft as package

pytestmark = pytest.mark.engine

PROBE = harness.PROGRAM.parent / "ring-probe"
RAW = ["--format", "ci8", "--rate", "1M", "--fft", 64]


def samples(wirefft, count, seed=0):
    return wirefft.write("in", np.random.default_rng(seed).bytes(2 * count))


def start_probe(wirefft, ring, *arguments):
    path = wirefft.folder / f"probe{len(wirefft.senders)}"
    with path.open("w") as out:
        wirefft.senders.append(subprocess.Popen([PROBE, ring, *map(str, arguments)], stdout=out))
    return wirefft.senders[-1], path


def listed(path):
    """Number, rows missed, generation and checksum, from whole lines."""
    lines = path.read_text().split("\n")[:-1]
    return np.array([line.split() for line in lines], np.int64).reshape(-1, 4)


def checksums(*paths):
    rows = [package.open_file(path).array for path in paths]
    return np.array(
        [zlib.crc32(row) for some in rows for row in some.view("u1").reshape(len(some), -1)]
    )


def assert_accounted(seen, wanted):
    number, missed, _, crc = seen.T
    np.testing.assert_array_equal(missed, np.diff(number, prepend=-1) - 1)
    np.testing.assert_array_equal(crc, wanted[number])


def test_readers_under_stress_get_whole_rows_and_know_what_they_missed(wirefft, ring):
    """A small ring that is overrun all the time, beside a file with the same rows."""
    readers = [start_probe(wirefft, ring, "list", pause_us) for pause_us in (0, 0, 3000)]
    killed, _ = start_probe(wirefft, ring, "list", 0)
    flags = [
        samples(wirefft, 64 * 200_000),
        *RAW,
        "--products",
        "complex",
        "-o",
        f"shm:{ring}",
        "-o",
        "out.npy",
    ]
    command = wirefft.command("run", flags, {"outputs.0.ring_size": "32KiB"})
    reader, own = package.Ring(ring, "oldest"), []
    with subprocess.Popen(command, cwd=wirefft.folder, env=wirefft.env) as run:
        while not reader.has_ended and run.poll() in (None, 0):
            if (rows := reader.read(timeout=0.1)) is not None:
                crcs = map(zlib.crc32, rows.array.view("u1").reshape(len(rows), -1))
                own += [
                    (rows.number + i, 0 if i else rows.missed, 1, crc) for i, crc in enumerate(crcs)
                ]
            if own and killed.poll() is None:
                killed.kill()
                killed.wait()
                readers.append(start_probe(wirefft, ring, "list", 0))
    assert run.returncode == 0

    wanted = checksums(wirefft.folder / "out.npy")
    assert_accounted(np.array(own), wanted)
    for process, path in readers:
        assert process.wait(60) == 0
        seen = listed(path)
        assert_accounted(seen, wanted)
        assert len(seen) + seen[:, 1].sum() == 200_000
    assert listed(readers[2][1])[:, 1].sum() > 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_readers_survive_a_restart_and_a_change_of_shape(wirefft, ring, url, port, how):
    _, path = start_probe(wirefft, ring, "list", 0, "stay")
    reader, taken = package.Ring(f"shm:{ring}"), []
    packets = wire.counter_data("ci8", wire.random_codes("ci8", 25_600), 256)
    for size, total in ((256, 100), (128, 300)):
        settings = wire.counter_settings("ci8", 1e6, fft_size=size)
        daemon = wirefft.start(
            url, "-o", f"shm:{ring}", "-o", f"{size}.npy", "--average", 1, settings=settings
        )
        harness.send(packets, port)
        harness.wait_for(lambda total=total: len(listed(path)) == total, "the rows")
        harness.wait_for(
            lambda d=daemon, n=25_600 // size: d.status()["outputs"][1]["rows"] == n, "the file"
        )
        daemon.process.send_signal(how)
        daemon.process.wait()
        taken.append(reader.read(1))

    seen = listed(path)
    assert_accounted(seen, checksums(wirefft.folder / "256.npy", wirefft.folder / "128.npy"))
    assert seen[:, 2].tolist() == [1] * 100 + [2] * 200
    first, second = taken
    assert (
        len(first),
        first.bins,
        first.about["bins"],
        len(second),
        second.number,
        second.missed,
    ) == (100, 256, 256, 200, 100, 0)
    assert reader.read(0.05) is None
    assert reader.has_ended == (how == signal.SIGTERM)
    assert package.Ring(ring).read(0) is None


def test_a_retune_keeps_the_ring_and_a_new_rate_replaces_it(wirefft, ring):
    packets = []
    for index, (rate, frequency) in enumerate([(1e6, 1e9), (1e6, 2e9), (2e6, 2e9)]):
        packets += [wire.vita_context("ci8", rate, frequency)]
        packets += wire.vita_data(
            "ci8",
            wire.random_codes("ci8", 6400),
            64,
            rate,
            first=100 * index,
            clock=lambda n, ps: 0,
        )
    wirefft.run(wirefft.capture(packets), "--fft", 64, "--average", 10, "-o", f"shm:{ring}")
    rows = package.Ring(ring, "oldest").read(0)
    assert (rows.generation, rows.number, rows.missed, len(rows)) == (2, 20, 20, 10)
    assert rows.frequency_hz()[32] == 2e9
    sidecar = json.loads(subprocess.check_output([PROBE, ring, "time"]).splitlines()[1])
    assert (sidecar["sample_rate_hz"], sidecar["closed"]) == (2e6, True)
    assert [path.name for path in Path("/dev/shm").glob(f"*{ring}*")] == [ring]


def test_an_idle_reader_sleeps(wirefft, ring):
    wirefft.run(samples(wirefft, 6400), *RAW, "-o", f"shm:{ring}")
    process, path = start_probe(wirefft, ring, "list", 0, "stay")
    harness.wait_for(lambda: len(listed(path)), "the row")

    def wakings():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    before, begun = wakings(), time.monotonic()
    time.sleep(0.5)
    assert 0 < wakings() - before < 40 * (time.monotonic() - begun)


def test_a_name_has_one_writer_and_other_files_are_left_alone(wirefft, ring, url):
    daemon = wirefft.start(url, "-o", f"shm:{ring}")
    flags = [samples(wirefft, 6400), *RAW, "-o"]
    assert "another wirefft is writing" in wirefft.run(*flags, f"shm:{ring}", status=1)
    daemon.stop()
    Path("/dev/shm", ring).write_text("precious")
    assert "is no ring" in wirefft.run(*flags, f"shm:{ring}", status=2)
    assert Path("/dev/shm", ring).read_text() == "precious"
    assert "no slash" in wirefft.run(*flags, "shm:../x.npy", status=2)
    with pytest.raises(ValueError, match="no wirefft ring"):
        package.Ring(ring)
    assert subprocess.run([PROBE, ring, "time"], capture_output=True, check=False).returncode == 1


def test_a_ring_that_the_engine_cannot_reach_gets_copies(wirefft, ring):
    wirefft.break_engine("unadoptable")
    flags = [
        samples(wirefft, 64 * 1000),
        *RAW,
        "--products",
        "complex",
        "-o",
        f"shm:{ring}",
        "-o",
        "out.npy",
    ]
    assert "one more copy" in wirefft.run(
        *flags, settings={"compute.backend": "cuda", "outputs.0.ring_size": "100KiB"}
    )
    process, path = start_probe(wirefft, ring, "list", 0)
    process.wait(60)
    assert len(listed(path)) > 100
    assert_accounted(listed(path), checksums(wirefft.folder / "out.npy"))


def piped(wirefft, *arguments, **keywords):
    command = wirefft.command("run", [*arguments, "-o", "-"], keywords.pop("settings", None))
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
    wirefft.senders.append(
        subprocess.Popen(command, cwd=wirefft.folder, env=wirefft.env, **keywords)
    )
    return wirefft.senders[-1]


def test_a_pipe_has_one_header_and_the_rows_of_every_segment(wirefft):
    codes = wire.random_codes("ci8", 6400)
    packets = wire.counter_data("ci8", codes, 64, first=10**6) + wire.counter_data("ci8", codes, 64)
    run = piped(
        wirefft,
        wirefft.capture(packets),
        "--fft",
        64,
        "--average",
        10,
        settings=wire.counter_settings("ci8", 1e6),
    )
    assert np.lib.format.read_magic(run.stdout) == (1, 0)
    shape, _, dtype = np.lib.format.read_array_header_1_0(run.stdout)
    rows = np.frombuffer(run.stdout.read(), dtype)
    assert (run.wait(), shape, rows["segment"].tolist()) == (0, (0,), [0] * 10 + [1] * 10)
    oracle.assert_rows(rows[10:], wire.values("ci8", codes), 64, 10)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_pipe_closed_by_its_reader_ends_the_run_cleanly(wirefft, url, is_live):
    source = [url] if is_live else [samples(wirefft, 10**7), *RAW]
    run = piped(wirefft, *source, "--average", 1, "-o", "out.npy")
    if is_live:
        wirefft.keep_sending(url)
    assert len(next(package.read_pipe(run.stdout))) > 0
    run.stdout.close()
    log = run.stderr.read().decode()
    assert run.wait(60) == 0, log
    assert "has closed it" in log
    assert "error" not in log
    assert wirefft.sidecar()["closed"]


def test_a_pipe_refuses_a_terminal_and_a_change_of_shape(wirefft):
    ours, theirs = pty.openpty()
    run = piped(wirefft, samples(wirefft, 6400), *RAW, stdout=theirs)
    assert b"is a terminal" in run.communicate()[1]
    assert run.returncode == 2
    os.close(ours)
    os.close(theirs)

    codes = wire.random_codes("ci8", 12_800)
    packets = wire.counter_data("ci8", codes, 64, first=10**6) + wire.counter_signals(
        "ci8", [codes] * 2, 64
    )
    run = piped(
        wirefft, wirefft.capture(packets), "--fft", 64, settings=wire.counter_settings("ci8", 1e6)
    )
    assert b"cannot change their shape" in run.communicate()[1]
    assert run.returncode == 1


def test_csv_lines_are_rtl_powers(wirefft):
    codes = [wire.random_codes("ci8", 6400, seed) for seed in (0, 1)]
    packets = wire.counter_signals("ci8", codes, 64, lost=[(1, n) for n in range(25, 50)])
    settings = wire.counter_settings(
        "ci8",
        3200,
        fft_size=64,
        input_frequency="100M,200M",
        input_start_time="2026-03-01T23:59:59Z",
    )
    rows = wirefft.analyse(packets, "-o", "out.csv", "--average", 25, settings=settings)
    lines = [line.split(", ") for line in (wirefft.folder / "out.csv").read_text().splitlines()]
    assert lines[0][:6] == ["2026-03-01", "23:59:59", "99998400", "100001600", "50", "1600"]
    assert lines[3][:7] == ["2026-03-01", "23:59:59", "199998400", "200001600", "50", "0", "nan"]
    assert lines[4][:2] == ["2026-03-02", "00:00:00"]
    levels = np.array([line[6:] for line in lines], float)
    np.testing.assert_allclose(levels, 10 * np.log10(rows["power"].reshape(8, 64)), atol=0.0051)
    assert "power, max or min" in wirefft.call(
        "check", "-s", "fft.size=8", "-o", "b.csv", "--products", "kurtosis", status=2
    )
