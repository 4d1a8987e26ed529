"""What wirefft may delete or overwrite, and what it does when others delete its files."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wirefft as package
from harness import wait_for

RAW = ["--format", "ci8", "--rate", "1M", "--fft", 64, "--average", 10]
LIVE = ["--fft", 256, "--average", 10]
SAMPLES = np.random.default_rng(0).bytes(2 * 64_000)
SNAPSHOT = {"detect.threshold_db": -200, "snapshot.path": "iq/s", "snapshot.after": "10 ms"}
NOTES = '{"antenna": "north"}'


def run(wirefft, *arguments, **keywords):
    return wirefft.run(wirefft.write("in.raw", SAMPLES), *RAW[:-2], *arguments, **keywords)


def configured(path="out.npy", more=""):
    return {"outputs": f'({{ path = "{path}"; average = 10; {more} }})'}


@pytest.mark.parametrize("suffix", ["npy", "fil", "csv"])
@pytest.mark.parametrize("keep", ["7", '"30"', "100.0"])
def test_keep_refuses_a_bare_number_below_one_row(wirefft, suffix, keep):
    run(wirefft, settings=configured(f"out.{suffix}"))
    log = run(wirefft, settings=configured(f"out.{suffix}", f"keep = {keep};"), status=2)
    assert "outputs.keep: " in log
    assert '"7 d"' in log
    assert wirefft.files(f"*.{suffix}") == [f"out.{suffix}"]


@pytest.mark.parametrize("keep", ["1000", '"7 B"'])
def test_keep_takes_a_small_size_that_is_meant(wirefft, keep):
    run(wirefft, settings=configured())
    run(wirefft, settings=configured(more=f"keep = {keep};"))
    assert wirefft.files() == ["out.1.npy"]


def test_snapshot_keep_refuses_a_bare_number_below_one_snapshot(wirefft, url):
    run(wirefft, settings=SNAPSHOT)
    assert "snapshot.keep" in run(wirefft, settings=SNAPSHOT | {"snapshot.keep": 5000}, status=2)
    assert len(wirefft.files("iq/*")) == 2
    wirefft.call("check", url, settings=SNAPSHOT | {"snapshot.keep": 7}, status=2)


def test_keep_spares_the_file_of_another_wirefft(wirefft, url):
    settings = configured(more='keep = "1 kB";')
    daemon = wirefft.start(url, "--fft", 256, settings=settings)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    run(wirefft, settings=settings)
    daemon.stop()
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    assert "removed" not in daemon.log
    run(wirefft, settings=settings)
    assert wirefft.files() == ["out.2.npy"]


def test_keep_spares_a_file_that_another_program_is_writing(wirefft):
    run(wirefft, settings=configured(more='rotate = "30 ms";'))
    with (wirefft.folder / "out.1.npy").open("ab"), (wirefft.folder / "out.2.npy").open("rb"):
        run(wirefft, settings=configured(more='keep = "1 kB";'))
    assert wirefft.files() == ["out.1.npy", "out.3.npy"]


def test_keep_spares_a_file_that_has_taken_the_name_of_one_of_its_own(wirefft, url):
    settings = configured(more='rotate = "0.1 s"; keep = "1 s";')
    daemon = wirefft.start(url, "--fft", 256, settings=settings)
    wirefft.keep_sending(url)
    wait_for(lambda: wirefft.files("out.1.npy.json") and wirefft.sidecar()["closed"], "a file")
    (wirefft.folder / "out.npy.json").unlink()
    wirefft.write("out.npy", "mine")
    wait_for(lambda: not wirefft.files("out.1.npy"), "keep")
    daemon.stop()
    assert (wirefft.folder / "out.npy").read_text() == "mine"


@pytest.mark.parametrize("notes", [NOTES, "no JSON", '{"format_version": 1, "writer": "other"}'])
def test_a_json_file_that_is_no_sidecar_counts_as_an_existing_file(wirefft, notes):
    path = wirefft.folder / wirefft.write("out.npy.json", notes)
    wirefft.write("out.1.npy.json.tmp", notes)
    log = run(wirefft, "-o", "out.npy", status=2)
    assert "out.npy.json exists and is no sidecar; --force" in log
    run(wirefft, settings=configured())
    assert wirefft.files() == ["out.1.npy"]
    assert path.read_text() == (wirefft.folder / "out.1.npy.json.tmp").read_text() == notes
    run(wirefft, "-o", "out.npy", "--force")
    assert wirefft.sidecar()["closed"]


def test_rotation_passes_over_such_a_file_but_not_over_a_stale_sidecar(wirefft):
    run(wirefft, "-o", "out.npy")
    (wirefft.folder / "out.npy").unlink()
    wirefft.write("out.1.npy.json", NOTES)
    run(wirefft, "-o", "out.npy", "--average", 10, settings={"outputs.rotate": "40 ms"})
    assert wirefft.files() == ["out.npy", "out.2.npy"]
    assert wirefft.sidecar("out.1.npy") == {"antenna": "north"}


def test_slices_and_join_spare_such_files_too(wirefft):
    wirefft.write("a.npy.slice", "notes")
    assert "a.npy.slice exists" in run(wirefft, "-o", "a.npy", "--slice", "0/1", status=2)
    run(wirefft, "-o", "b.npy", "--slice", "0/1")
    wirefft.write("out.npy.json", NOTES)
    assert "no sidecar" in wirefft.call("join", "b.npy", "-o", "out.npy", status=2)
    assert wirefft.sidecar() == {"antenna": "north"}


def errors(daemon):
    return daemon.status()["outputs"][0]["errors"]


@pytest.mark.parametrize("suffix", ["npy", "fil", "csv"])
def test_a_live_run_goes_on_in_a_new_file_and_loses_no_further_row(wirefft, url, suffix):
    daemon = wirefft.start(url, "-o", f"out.{suffix}", *LIVE)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    (wirefft.folder / f"out.{suffix}").unlink()
    wait_for(lambda: wirefft.files(f"out.1.{suffix}.json"), "a new file", 8)
    assert (errors(daemon), daemon.status()["outputs"][0]["rows_dropped"]) == (1, 0)
    assert f"out.{suffix} was removed" in daemon.stop()
    assert wirefft.files("out*") == [f"out.1.{suffix}", f"out.1.{suffix}.json"]


def test_a_removed_folder_is_unhealthy_until_it_is_back(wirefft, url):
    (wirefft.folder / "data").mkdir()
    daemon = wirefft.start(url, "-o", "data/out.npy", *LIVE)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    wait_for(
        lambda: shutil.rmtree(wirefft.folder / "data", True) or not wirefft.files("data"), "rm"
    )
    daemon.wait_for_health(503, "No such file")
    (wirefft.folder / "data").mkdir()
    daemon.wait_for_health(200)
    daemon.stop()
    assert len(wirefft.rows("data/out.1.npy"))


@contextlib.contextmanager
def half_fed(wirefft, *arguments):
    """A run on a pipe, which ends when the block does. Its `log` is then set."""
    command = wirefft.command("run", ["-", *RAW, *arguments], None)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=wirefft.folder, env=wirefft.env, **pipes) as process:
        process.stdin.write(SAMPLES * 20)
        process.stdin.flush()
        yield process
        process.log = process.communicate(timeout=60)[1].decode()


@pytest.mark.parametrize("kind", ["file", "ring"])
def test_a_run_on_a_pipe_fails_if_its_output_is_removed(wirefft, ring, kind):
    name, path = {
        "file": ("out.npy", wirefft.folder / "out.npy"),
        "ring": (f"shm:{ring}", Path("/dev/shm", ring)),
    }[kind]
    with half_fed(wirefft, "-o", name) as process:
        wait_for(path.exists, "the output")
        path.unlink()
    assert (process.returncode, f"{name} was removed" in process.log) == (1, True)
    assert wirefft.files("out*") == []


def test_a_renamed_file_is_not_removed(wirefft):
    with half_fed(wirefft, "-o", "out.npy") as process:
        wait_for((wirefft.folder / "out.npy").exists, "the file")
        (wirefft.folder / "out.npy").rename(wirefft.folder / "kept.npy")
    assert (process.returncode, len(wirefft.rows("kept.npy"))) == (0, 2000)


@pytest.mark.parametrize("is_before_rows", [False, True])
@pytest.mark.engine
def test_a_removed_ring_comes_back_for_old_and_new_readers(wirefft, url, ring, is_before_rows):
    """logind removes a user's files in /dev/shm at the last logout, hidden ones too."""

    def remove_all():
        for path in Path("/dev/shm").glob(f"*{ring}*"):
            path.unlink()

    def read_past(reader, number):
        while not seen or seen[-1].number + len(seen[-1]) <= number:
            seen.append(reader.read(20))

    seen, early = [], package.Ring(ring)
    daemon = wirefft.start(url, "-o", f"shm:{ring}", "-o", "out.npy", *LIVE)
    if is_before_rows:
        remove_all()
    wirefft.keep_sending(url)
    for removals in (1, 2):
        read_past(early, seen[-1].number + 20 if seen else 0)
        remove_all()
        wait_for(
            lambda n=removals: errors(daemon) == n and Path("/dev/shm", ring).exists(), "it", 8
        )
    late = package.Ring(ring).read(20)
    read_past(early, late.number)
    assert "another wirefft" in run(wirefft, "-o", f"shm:{ring}", status=1)
    daemon.stop()
    wanted = wirefft.rows()["power"]
    for rows in [*seen, late]:
        np.testing.assert_array_equal(rows["power"], wanted[rows.number :][: len(rows)])
    assert [path.name for path in Path("/dev/shm").glob(f"*{ring}*")] == [ring]


@pytest.mark.parametrize("fault", ["fsync", "close"])
@pytest.mark.parametrize("suffix", ["npy", "fil", "csv"])
def test_a_file_that_did_not_reach_the_disk_is_not_closed(wirefft, fault, suffix):
    wirefft.break_libc(fault)
    assert "Input/output error" in run(wirefft, "-o", f"out.{suffix}", status=1)
    about = wirefft.sidecar(f"out.{suffix}")
    assert (about["closed"], about["rows"]) == (False, 1)


def test_nor_is_a_live_run_s_last_file_or_a_snapshot_or_a_joined_file(wirefft, url):
    run(wirefft, "-o", "a.npy", "--slice", "0/1")
    wirefft.break_libc("fsync")
    wirefft.call("join", "a.npy", "-o", "joined.npy", status=1)
    run(wirefft, "-o", "b.npy", "--slice", "0/1", status=1)
    run(wirefft, settings=SNAPSHOT, status=1)
    assert wirefft.files("joined*") + os.listdir(wirefft.folder / "iq") == []
    assert '"finished": false' in (wirefft.folder / "b.npy.slice").read_text()

    daemon = wirefft.start(url, "-o", "out.npy", *LIVE)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    daemon.process.terminate()
    daemon.wait(status=1)
    assert not wirefft.sidecar()["closed"]


def test_a_slow_disk_delays_closed_and_not_the_rows(wirefft, url):
    wirefft.break_libc(f"held:{wirefft.write('hold', '')}")
    daemon = wirefft.start(url, "-o", "out.npy", *LIVE, settings={"outputs.rotate": "0.2 s"})
    wirefft.keep_sending(url)
    wait_for(lambda: wirefft.files("out.3.npy"), "later files")
    assert (wirefft.sidecar()["closed"], wirefft.sidecar()["rows"]) == (False, 20)
    (wirefft.folder / "out.1.npy").unlink()
    (wirefft.folder / "hold").unlink()
    assert "error" not in daemon.stop()
    assert all(wirefft.sidecar(name)["closed"] for name in wirefft.files())
    assert not wirefft.files("out.1.*")


def test_a_killed_snapshot_has_no_name_and_the_next_run_clears_it(wirefft):
    def hidden():
        return [path for path in wirefft.folder.glob("iq/.*") if path.stat().st_size]

    flags = [wirefft.write("in.raw", SAMPLES), *RAW[:-2]]
    env = wirefft.env.copy()
    wirefft.break_libc(f"held:{wirefft.write('hold', '')}")
    command = wirefft.command("run", flags, SNAPSHOT)
    wirefft.senders.append(subprocess.Popen(command, cwd=wirefft.folder, env=wirefft.env))
    [unfinished] = wait_for(hidden, "the snapshot")
    wirefft.env = env
    run(wirefft, settings=SNAPSHOT | {"snapshot.path": "iq/other"})
    assert unfinished.exists()

    wirefft.senders[0].kill()
    wirefft.senders[0].wait()
    assert wirefft.files("iq/s*") == []
    run(wirefft, settings=SNAPSHOT)
    assert hidden() == []
    assert sorted(wirefft.files("iq/s*")) == ["s.sigmf-data", "s.sigmf-meta"]


def test_a_set_opens_after_a_power_cut(wirefft):
    run(wirefft, settings=configured(more='rotate = "40 ms";'))
    wirefft.write("out.1.npy.json", "")
    os.truncate(wirefft.folder / "out.1.npy", (wirefft.folder / "out.1.npy").stat().st_size - 1)
    assert len(package.open_set(wirefft.folder).load()) == 99
