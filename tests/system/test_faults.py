"""Faults against the running daemon. The sender's tone lies in bin 160 of 256, at -12 dB."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

import oracle
from harness import wait_for

FLAGS = ["--fft", 256, "--average", 10]


def assert_tone(power, bin_number=160):
    assert len(power) > 0
    np.testing.assert_allclose(10 * np.log10(power[:, bin_number]), -12, atol=0.1)


def assert_readable(path):
    if path.suffix == ".fil":
        assert_tone(oracle.read_fil(path)[1][:, ::-1])
        return
    rows = np.load(path, mmap_mode="r")
    assert_tone(rows["power"][rows["frames"][:, 0] > 0, 0])


def output(daemon, index=0):
    return daemon.status()["outputs"][index]


@pytest.mark.parametrize("suffix", ["npy", "fil"])
def test_a_full_disk_costs_rows_until_there_is_room(small_disk, wirefft, url, suffix):
    (small_disk / "filler").write_bytes(bytes(900_000))
    daemon = wirefft.start(url, "-o", f"disk/out.{suffix}", "-o", "other.npy", *FLAGS)
    wirefft.keep_sending(url)
    daemon.wait_for_health(503, "No space left on device")
    wait_for(lambda: output(daemon)["errors"] > 1, "a failed retry")
    (small_disk / "filler").unlink()
    daemon.wait_for_health(200)
    assert "writing again" in daemon.stop()

    paths = sorted(small_disk.glob(f"*.{suffix}"))
    assert len(paths) > 1
    for path in paths:
        assert_readable(path)
    written = sum(
        len(np.load(path) if suffix == "npy" else oracle.read_fil(path)[1]) for path in paths
    )
    dropped = len(wirefft.rows("other.npy")) - written
    assert f"{dropped} rows for disk/out.{suffix} were dropped" in daemon.log


def test_a_folder_that_vanishes_and_returns(wirefft, url):
    (wirefft.folder / "data").mkdir()
    daemon = wirefft.start(
        url, "-o", "data/out.npy", *FLAGS, settings={"outputs.0.rotate": "0.2 s"}
    )
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    (wirefft.folder / "data").rename(wirefft.folder / "away")
    daemon.wait_for_health(503, "No such file")
    (wirefft.folder / "away").rename(wirefft.folder / "data")
    daemon.wait_for_health(200)
    daemon.stop()


@pytest.mark.parametrize("recovers", [True, False])
def test_a_stalled_output_costs_only_its_own_rows(wirefft, url, recovers):
    """A pipe that no one reads stands for a disk that has stopped."""
    os.mkfifo(wirefft.folder / "stuck.fil")
    flags = ["-o", "stuck.fil", "-o", "out.npy", "--force", "--fft", 256, "-s", "fft.hop=16"]
    settings = {"outputs.0.average": 1, "outputs.1.average": 160, "compute.block_size": "256KiB"}
    daemon = wirefft.start(url, *flags, settings=settings)
    sender = wirefft.keep_sending(url)
    wait_for(lambda: output(daemon)["rows_dropped"], "a full queue")
    daemon.wait_for_health(503, "stuck.fil")
    rows = output(daemon, 1)["rows"]
    wait_for(lambda: output(daemon, 1)["rows"] > rows + 50, "the other output's rows")
    sender.kill()

    daemon.process.terminate()
    if recovers:
        assert_readable(wirefft.folder / "stuck.fil")
    log = daemon.wait(status=0 if recovers else 1)
    assert ("stuck.fil is stalled" in log) != recovers
    assert "dropped: none" in log
    assert set(np.diff(wirefft.rows()["sample"])) == {2560}
    assert set(wirefft.rows()["frames"][:-1, 0]) == {160}


def test_after_kill_9_every_file_opens(wirefft, url):
    settings = {"outputs.0.rotate": "0.1 s", "outputs.1.rotate": "0.1 s"}
    daemon = wirefft.start(url, "-o", "out.npy", "-o", "out.fil", *FLAGS, settings=settings)
    wirefft.keep_sending(url)
    wait_for(lambda: output(daemon)["files"] > 5, "several files")
    daemon.close()
    for suffix in ("npy", "fil"):
        *closed, last = wirefft.files(f"*.{suffix}")
        for name in closed:
            assert_readable(wirefft.folder / name)
            assert wirefft.sidecar(name)["rows"] > 0
        path = wirefft.folder / last
        assert len(np.load(path) if suffix == "npy" else oracle.read_fil(path)[1]) <= 10


@pytest.mark.parametrize("suffix", ["npy", "fil"])
@pytest.mark.parametrize("is_forced", [False, True])
def test_no_file_is_ever_without_its_header(wirefft, suffix, is_forced):
    """A stopped process shows what kill -9 would leave, and can be stopped again and again."""
    read = np.load if suffix == "npy" else lambda path: oracle.read_fil(path)[1]
    rows = 1000
    flags = [wirefft.write("in.cs8", bytes(rows * 128)), "--rate", "64k", "--fft", 64]
    flags += ["--average", 1, "-o", f"out.{suffix}", "--force"]
    settings = {"outputs.0.rotate": "1 ms"}
    if is_forced:
        wirefft.run(*flags, settings=settings)
    paths = [wirefft.folder / f"out{f'.{n}' if n else ''}.{suffix}" for n in range(rows)]
    began_ns, done = time.time_ns(), 0

    def is_done(path):
        about = wirefft.sidecar(path.name) if os.path.exists(f"{path}.json") else {}
        return about.get("closed") and about["run_ns"] > began_ns

    command = wirefft.command("run", flags, settings)
    with subprocess.Popen(command, cwd=wirefft.folder, env=wirefft.env) as process:
        try:
            while True:
                os.kill(process.pid, signal.SIGSTOP)
                state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if state.si_code != os.CLD_STOPPED:
                    break
                while done < rows and is_done(paths[done]):
                    done += 1
                assert all(len(read(path)) <= 1 for path in paths[done:][:2] if path.exists())
                os.kill(process.pid, signal.SIGCONT)
                time.sleep(0.0005)
        finally:
            process.kill()
    assert process.returncode == 0
    assert [len(read(path)) for path in paths] == [1] * rows
    assert not wirefft.files("*.tmp")


def test_after_sigstop_the_gap_is_marked_and_output_resumes(wirefft, url):
    settings = {"input.socket_buffer": "200KiB", "compute.timeout": 3}
    daemon = wirefft.start(url, "-o", "out.npy", *FLAGS, settings=settings)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(5)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: output(daemon)["files"] == 2, "a second file")
    daemon.wait_for_health(200)
    wait_for(lambda: "raise input.socket_buffer" in daemon.log, "the drop message")
    daemon.stop()

    before, after = wirefft.rows(), wirefft.rows("out.1.npy")
    assert 4e9 < after["time_ns"][0] - before["time_ns"][-1] < 30e9
    assert wirefft.dropped()["kernel"] > 4000
    assert_readable(wirefft.folder / "out.1.npy")


@pytest.mark.parametrize("source", ["udp://239.1.2.3:4991", "pcap://wire0"])
@pytest.mark.parametrize("fault", ["down", "removed"])
def test_an_interface_that_comes_back_is_picked_up(network, wirefft, source, fault):
    def start_sender():
        return wirefft.keep_sending("udp://239.1.2.3:4991", "-s", "input.interface=wire0")

    wirefft.prefix = network.inside(network.near)
    settings = {"input.interface": "wire0"}
    if source.startswith("pcap"):
        settings["input.filter"] = "udp port 4991"
    daemon = wirefft.start(source, "-o", "out.npy", *FLAGS, settings=settings)
    wirefft.prefix = network.inside(network.far)
    sender = start_sender()
    daemon.wait_for_health(200)

    network.ip(network.near, "link set wire0 down" if fault == "down" else "link delete wire0")
    daemon.wait_for_health(503)
    sender.kill()
    if fault == "down":
        network.ip(network.near, "link set wire0 up")
    else:
        network.connect()
    start_sender()
    daemon.wait_for_health(200)
    daemon.stop()
    assert_readable(wirefft.folder / "out.1.npy")


@pytest.mark.parametrize(
    ("fault", "words"), [("error:30", "made to fail"), ("hang:30", "not answered for 1 s")]
)
def test_a_failing_gpu_closes_the_files_and_exits_1(wirefft, url, fault, words):
    wirefft.break_engine(fault)
    settings = {"compute.backend": "cuda", "compute.timeout": 1}
    daemon = wirefft.start(url, "-o", "out.npy", *FLAGS, settings=settings)
    wirefft.keep_sending(url)
    assert words in daemon.wait(status=1)
    assert wirefft.sidecar()["closed"]
    assert wirefft.sidecar()["rows"] == len(wirefft.rows())
    assert_readable(wirefft.folder / "out.npy")
