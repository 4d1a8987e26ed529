"""The two promises to users: what a release stored still opens, and its names are still offered.

WIREFFT_RELEASED is a folder with a subfolder for each release. In it, all.conf made the outputs
from input.pcap, part-*.npy are two slices of that input, and names.txt lists the release's names.
"""

import gzip
import re
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

import harness
import oracle
import wirefft as package

pytestmark = pytest.mark.engine
RELEASES = sorted(path.parent for path in harness.RELEASED.glob("*/names.txt"))
ABSENT = pytest.param(None, marks=pytest.mark.skip("no released files: set WIREFFT_RELEASED"))


@pytest.fixture(params=RELEASES or [ABSENT], ids=lambda path: path and path.name)
def stored(request, wirefft):
    """A copy of one release's files, in the test's folder."""
    for path in request.param.glob("*.*"):
        shutil.copyfile(path, wirefft.folder / path.name)
    return request.param


def run_all(wirefft, ring, **settings):
    return wirefft.run("-c", "all.conf", settings={"outputs.4.path": f"shm:{ring}", **settings})


def stored_rows(stored):
    return np.concatenate([np.load(stored / name) for name in ("rows.npy", "rows.1.npy")])


def test_rows_open_whole_with_their_axes(stored):
    files = list(package.open_set(stored / "rows.npy"))
    assert [len(rows) for rows in files] == [rows.about["rows"] for rows in files] == [8, 8]
    for name in stored_rows(stored).dtype.names:
        values = np.concatenate([rows[name] for rows in files])
        np.testing.assert_array_equal(values, stored_rows(stored)[name])
    assert files[0].frequency_hz().ravel()[[0, 63]].tolist() == [999.5e6, 1000.484375e6]


def test_the_same_config_adds_files_with_the_same_values(wirefft, stored, ring):
    run_all(wirefft, ring)
    for path in stored.glob("*.*"):
        assert (wirefft.folder / path.name).read_bytes().startswith(path.read_bytes()), path.name

    old, new = stored_rows(stored), np.concatenate([wirefft.rows(f"rows.{n}.npy") for n in (2, 3)])
    for name in old.dtype.names:
        np.testing.assert_allclose(new[name], old[name], rtol=1e-3 * (old[name].ndim == 3))
    for name, tolerance in (("float", {"rtol": 1e-3}), ("bytes", {"atol": 1})):
        old_header, old = oracle.read_fil(stored / f"{name}.fil")
        new_header, new = oracle.read_fil(wirefft.folder / f"{name}.1.fil")
        assert new_header == old_header
        # What stands for an empty row depends on the release.
        empty = wirefft.sidecar(f"{name}.fil")["repeated_rows"]
        assert wirefft.sidecar(f"{name}.1.fil")["repeated_rows"] == empty
        np.testing.assert_allclose(
            np.delete(new, empty, axis=0).astype(float), np.delete(old, empty, axis=0), **tolerance
        )
    old, new = (
        np.loadtxt(wirefft.folder / n, str, delimiter=",") for n in ("lines.csv", "lines.1.csv")
    )
    np.testing.assert_array_equal(new[:, :6], old[:, :6])
    np.testing.assert_allclose(new[:, 6:].astype(float), old[:, 6:].astype(float), atol=0.011)
    old_event, new_event = wirefft.events()
    # The floor under it is an estimate.
    assert new_event.pop("snr_db") == pytest.approx(old_event.pop("snr_db"), abs=0.1)
    assert old_event.items() <= new_event.items()


def test_keep_knows_the_files_as_its_own(wirefft, stored, ring):
    run_all(wirefft, ring, **{"outputs.0.keep": "1 kB", "snapshot.keep": "1 kB"})
    assert wirefft.files("rows*.npy") + wirefft.files("*-data") == [
        "rows.3.npy",
        "snapshot.1.sigmf-data",
    ]


def test_slices_join(wirefft, stored):
    wirefft.call("join", "part-0.npy", "part-1.npy", "-o", "out.npy")
    for name in ("time_ns", "frames", "power"):
        np.testing.assert_allclose(wirefft.rows()[name], stored_rows(stored)[name], rtol=1e-6)


def test_a_stored_slice_joins_a_new_one(wirefft, stored):
    flags = ["--fft", 64, "--average", 16, "--slice", "1/2", "--force"]
    wirefft.run("input.pcap", "-o", "part-1.npy", *flags)
    wirefft.call("join", "part-0.npy", "part-1.npy", "-o", "out.npy")
    oracle.assert_close(wirefft.rows()["power"][:, 0], stored_rows(stored)["power"][:, 0])


def test_the_snapshot_is_read_whole(wirefft, stored):
    wirefft.run("snapshot.sigmf-meta", "-o", "out.npy", "--fft", 100)
    x = np.fromfile(stored / "snapshot.sigmf-data", ">i2").astype(float).view(complex) / 2**15
    oracle.assert_rows(wirefft.rows(), x, 100, 1000)
    assert wirefft.rows()["time_ns"][0] == 1767225600_007960000
    assert wirefft.sidecar()["first_frequency_hz"] == [999.5e6]


def test_the_ring_is_read_and_continued(wirefft, stored, ring):
    Path("/dev/shm", ring).write_bytes(gzip.decompress((stored / "ring.gz").read_bytes()))
    reader = package.Ring(ring, "oldest")
    rows = reader.read(0)
    np.testing.assert_array_equal(rows["power"], stored_rows(stored)["power"])
    assert rows.about["closed"]
    listed = subprocess.check_output([harness.PROGRAM.parent / "ring-probe", ring, "list", "0"])
    checksums = [zlib.crc32(row) for row in rows.array.view("u1").reshape(len(rows), -1)]
    assert [int(line.split()[3]) for line in listed.splitlines()] == checksums

    run_all(wirefft, ring)
    later = reader.read(0)
    assert (later.number, later.missed, len(later)) == (16, 0, 16)


def test_the_example_configs_are_valid(wirefft, stored):
    configs = sorted(stored.glob("config/*.conf"))
    assert configs
    for path in configs:
        settings = {"compute.ring_size": "128MiB"}
        assert "the config is valid" in wirefft.call("check", "-c", path, settings=settings)


def members(value, prefix):
    """The dotted names of all members of a JSON value. A list stands for each of its items."""
    if isinstance(value, list):
        return {name for item in value for name in members(item, prefix)}
    if not isinstance(value, dict):
        return set()
    below = (members(item, f"{prefix}.{key}") for key, item in value.items())
    return {f"{prefix}.{key}" for key in value}.union(*below)


def test_every_name_is_still_offered(wirefft, stored, url):
    names = set((stored / "names.txt").read_text().splitlines())
    # The list was made from the help texts, and that of join mentions this flag of run.
    names.discard("flag join --slice")
    offered = set()
    for command in [name.split()[1] for name in names if name.startswith("command ")]:
        flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", wirefft.call(command, "--help"), re.M)
        offered |= {f"command {command}", *(f"flag {command} {flag}" for flag in flags)}
    for group, table in re.findall(r"### (\w+)\n(.*?)(?=###|$)", wirefft.call("keys"), re.S):
        offered |= {f"key {group}.{key}" for key in re.findall(r"^\| `([\w.]+)`", table, re.M)}
    library = (harness.PROGRAM.parent / "reader/libwirefft-ring.so.1").resolve()
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    offered |= {f"function {name}" for name in symbols.split()}

    settings = {"detect.above_noise_db": 10, "snapshot.path": "iq"}
    daemon = wirefft.start(url, "-o", "out.npy", "--fft", 256, "--average", 10, settings=settings)
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    offered |= {f"metric {name}" for name in re.findall(r"# TYPE (\w+)", daemon.get("/metrics")[1])}
    documents = {"status": daemon.status(), "sidecar": wirefft.sidecar()}
    offered |= {f"member {name}" for key in documents for name in members(documents[key], key)}
    assert sorted(names - offered) == []
