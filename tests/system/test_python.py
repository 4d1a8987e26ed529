"""The Python package and wirefft-plot."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest

import harness
import wire
import wirefft as package
from wirefft.picture import make_picture

FLAGS = [
    "--format",
    "ci16_le",
    "--rate",
    "1M",
    "--frequency",
    "100M",
    "--fft",
    100,
    "--average",
    10,
]
START = {"input.start_time": "2026-03-01T12:00:00Z"}


def run(wirefft, *flags, **settings):
    x = wire.tone(120_000, 0.25) + wire.noise(120_000, 1e-3)
    wirefft.run(
        wirefft.write("in", wire.pack("ci16_le", wire.codes_of("ci16_le", x))),
        *FLAGS,
        *flags,
        settings=START | settings,
    )


def test_a_file_has_its_axes(wirefft):
    run(wirefft, "-o", "out.npy", "--products", "power,max")
    rows = package.open_file(wirefft.folder / "out.npy")
    assert (len(rows), rows.products, rows.about["unit"]) == (120, ["power", "max"], "FS^2")
    assert rows.frequency_hz()[rows["power"][0, 0].argmax()] == 100.25e6
    assert rows.time[7] == np.datetime64("2026-03-01T12:00:00.007")


def test_a_rotated_set_comes_in_order(wirefft):
    run(
        wirefft,
        "-o",
        "whole.npy",
        "-o",
        "out.npy",
        "-o",
        "out.old.npy",
        **{"outputs.1.rotate": "10ms"},
    )
    files = package.open_set(wirefft.folder / "out.npy")
    assert [len(rows) for rows in files] == [10] * 12
    np.testing.assert_array_equal(files.load().array, wirefft.rows("whole.npy"))
    assert [len(rows) for rows in files.chunks(3500)] == [7, 3] * 12
    assert len(package.open_set(wirefft.folder / "out.?.npy")) == 90
    with pytest.raises(FileNotFoundError):
        package.open_set(wirefft.folder / "none.npy")


def test_a_set_leaves_out_what_force_left_behind_and_sorts_numbers(wirefft):
    run(wirefft, "-o", "out.npy", **{"outputs.rotate": "50ms"})
    run(wirefft, "-o", "out.npy", "--force")
    assert len(package.open_set(wirefft.folder / "out.npy")) == 120
    run(wirefft, "-o", "scan-10.npy", "-o", "scan-2.npy")
    assert [rows.about["file"] for rows in package.open_set(wirefft.folder / "scan-*.npy")] == [
        "scan-2.npy",
        "scan-10.npy",
    ]


def test_a_pipe_and_its_saved_copy(wirefft):
    run(wirefft, "-o", "out.npy")
    data = subprocess.check_output(
        wirefft.command("run", ["in", *FLAGS, "-o", "-"], START),
        cwd=wirefft.folder,
        env=wirefft.env,
    )
    (rows,) = package.read_pipe(io.BytesIO(data))
    np.testing.assert_array_equal(rows.array, wirefft.rows())
    assert rows.frequency_hz()[50] == 100e6
    assert len(package.open_file(wirefft.folder / wirefft.write("saved.npy", data[:-1]))) == 119
    with pytest.raises(EOFError):
        list(package.read_pipe(io.BytesIO(data[:-1])))


def test_a_picture_keeps_a_narrow_tone_and_shows_gaps_and_retunes(wirefft):
    from wirefft.picture import make_picture

    codes = wire.codes_of("ci16_be", wire.tone(4096 * 40, 0.25) + wire.noise(4096 * 40, 1e-3))
    data = wire.vita_data("ci16_be", codes, 1024, 1e6)
    packets = [
        wire.vita_context("ci16_be", 1e6, 100e6),
        *data[:40],
        *data[48:80],
        wire.vita_context("ci16_be", 1e6, 101e6),
        *data[80:],
    ]
    wirefft.analyse(packets, "--average", 1)
    picture = make_picture(
        package.open_set(wirefft.folder / "out.npy"), "power", 0, most_columns=20
    )
    assert picture.waterfall.shape == (40, 20)
    np.testing.assert_allclose(picture.mean[[7, 17]], 0.25, rtol=0.01)
    is_there = np.isfinite(picture.waterfall)
    assert np.flatnonzero(is_there[:, 0]).tolist() == [*range(10), *range(12, 20)]
    assert np.flatnonzero(is_there[:, 19]).tolist() == [*range(20, 40)]


def plot(folder, *arguments):
    """Returns its status, what it printed, and its peak memory."""
    pytest.importorskip("matplotlib")
    script = """import atexit, wirefft.plot
atexit.register(lambda: print(open("/proc/self/status").read()))
wirefft.plot.main()"""
    env = {**os.environ, "PYTHONPATH": str(harness.ROOT / "python")}
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    return result.returncode, result.stderr, 1024 * int(result.stdout.split("VmHWM:")[1].split()[0])


@pytest.mark.peers
def test_plotting_a_large_file_takes_little_memory(wirefft):
    run(wirefft, "-o", "out.npy", "--fft", 16384, "--average", 1)
    row = wirefft.rows()[:1]
    with (wirefft.folder / "out.npy").open("wb") as out:
        np.lib.format.write_array_header_1_0(
            out, {"descr": row.dtype.descr, "fortran_order": False, "shape": (16384,)}
        )
        for _ in range(16384):
            out.write(row.tobytes())
            row["time_ns"] += 16_384_000
    status, errors, peak = plot(wirefft.folder, "out.npy", "-o", "out.png")
    (wirefft.folder / "out.npy").unlink()
    assert status == 0, errors
    assert peak < 2**30 / 3
    assert (wirefft.folder / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["in"], "does not start with an .npy header"),
        (["other.npy"], "no wirefft rows"),
        (["out.npy", "--product", "max"], "holds power, and no max"),
        (["out.npy", "--signal", "1"], "counts from 0"),
        (["out.npy", "--range", "-20", "-80"], "the lower level first"),
        (["out.npy", "--reference", "few.npy"], "the reference has 64 bins"),
    ],
)
def test_plot_names_what_is_wrong(wirefft, arguments, words):
    run(wirefft, "-o", "out.npy")
    run(wirefft, "-o", "few.npy", "--fft", 64)
    np.save(wirefft.folder / "other.npy", np.zeros(3))
    status, errors, _ = plot(wirefft.folder, *arguments, "-o", "out.png")
    assert status == 1
    assert words in errors
    assert "Traceback" not in errors


def draw(wirefft, x, *flags, name="out.npy", **keywords):
    """Returns the spectrum's axes and the waterfall's."""
    pytest.importorskip("matplotlib")
    from wirefft.plot import plot

    wirefft.write("in.cf32", x.astype(np.complex64).tobytes())
    wirefft.run("in.cf32", "--rate", "1M", "--fft", 250, "-o", name, *flags)
    return plot(package.open_set(wirefft.folder / name), None, 0, **keywords).axes[:2]


@pytest.mark.peers
def test_a_single_short_row_has_its_true_length(wirefft):
    _, waterfall = draw(wirefft, wire.noise(50_000, 1e-3), "--integration", 1000)
    assert (waterfall.get_ylim(), waterfall.get_ylabel()) == ((50, 0), "time (ms)")


@pytest.mark.peers
def test_neither_a_strong_line_nor_an_empty_bin_ruins_the_scale(wirefft):
    x = wire.noise(500_000, 1e-6) + wire.tone(500_000, 0.2, 0.9)
    flags = ["--average", 20, "-s", "fft.window=rect", "-s", "fft.detrend=constant"]
    spectrum, waterfall = draw(wirefft, x, *flags)
    noise_db = 10 * np.log10(1e-6 / 250)
    assert waterfall.images[0].get_clim() == pytest.approx((noise_db, noise_db), abs=6)
    assert noise_db - 40 < spectrum.get_ylim()[0] < -1 < spectrum.get_ylim()[1]


@pytest.mark.peers
def test_a_reference_takes_the_passband_out_and_a_range_is_kept(wirefft):
    sky = np.fft.ifft(np.fft.fft(wire.noise(500_000, 1e-3)) * 10 ** (2 * np.fft.fftfreq(500_000)))
    draw(wirefft, sky, "--frequency", "2M", name="off.npy")
    reference = package.open_set(wirefft.folder / "off.npy")
    line = wire.tone(500_000, -0.2, np.sqrt(1e-3 * 10**-0.8 * 1.5 / 250))
    spectrum, waterfall = draw(wirefft, sky + line, reference=reference, limits=(-1, 4))
    ratio_db = spectrum.lines[1].get_ydata()
    assert ratio_db[75] == pytest.approx(3, abs=0.2)
    assert abs(np.delete(ratio_db, [74, 75, 76])).max() < 0.01
    assert spectrum.get_ylim() == waterfall.images[0].get_clim() == (-1, 4)


def test_a_short_last_row_counts_by_its_frames(wirefft):
    x = np.concatenate([wire.noise(250 * 100, 1e-6), wire.noise(250, 1e-2)])
    source = wirefft.write("in.cf32", x.astype("c8").tobytes())
    wirefft.run(source, "--rate", "1M", "--fft", 250, "--average", 100, "-o", "out.npy")
    rows = wirefft.rows()
    assert list(rows["frames"][:, 0]) == [100, 1]
    picture = make_picture(package.open_set(wirefft.folder / "out.npy"), "power", 0)
    wanted = np.average(rows["power"][:, 0], axis=0, weights=[100, 1])
    np.testing.assert_allclose(picture.mean, wanted, rtol=1e-5)


def test_a_name_with_a_decimal_point_continues_no_other(wirefft):
    source = wirefft.write("in.cs8", bytes(10_000))
    for name in ("433.npy", "433.92.npy"):
        wirefft.run(source, "--rate", "1M", "--fft", 100, "-o", name)
    assert [file.path.name for file in package.open_set(wirefft.folder / "433.npy").files] == [
        "433.npy"
    ]
