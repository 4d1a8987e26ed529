"""Outputs that do not mislead the program that reads them next."""

import subprocess

import numpy as np
import pytest

import harness
import oracle
import streams
import wire
from oracle import read_fil

DATED = {"input.start_time": "2026-03-01T12:00:00Z"}


def run_samples(wirefft, x, *flags, **keywords):
    source = wirefft.write("in.cf32", x.astype("<c8").tobytes())
    return wirefft.run(source, "--rate", "64k", "--fft", 64, *flags, **keywords)


def test_a_gap_in_a_fil_adds_up_to_no_pulse(wirefft):
    signal = streams.Signal(1000)
    capture = streams.capture(
        wirefft, streams.at(streams.without(signal.counted(), range(600, 700)))
    )
    wirefft.run(capture, "-o", "out.fil", *streams.ROWS[2:], settings=streams.COUNTER)
    data = read_fil(wirefft.folder / "out.fil")[1][:, ::-1]
    oracle.assert_close(data[600:700], np.tile(signal.power[384:600].mean(axis=0), (100, 1)))
    oracle.assert_close(data[700:], signal.power[700:])


@pytest.mark.parametrize("taps", [1, 4, 9])
def test_a_pulse_has_one_time_whatever_the_taps(wirefft, taps):
    x = np.zeros(6400, complex)
    x[3200:3264] = 1
    run_samples(wirefft, x, "--average", 1, "-o", "out.fil", settings=DATED | {"fft.taps": taps})
    header, data = read_fil(wirefft.folder / "out.fil")
    power = data.sum(axis=1)
    middle = (np.arange(len(power)) + 0.5) @ power / power.sum() * header["tsamp"]
    assert (header["tstart"] - 61100.5) * 86400 + middle == pytest.approx(3232 / 64e3, abs=3e-5)


def test_vdif_threads_are_summed_only_at_a_given_frequency(wirefft):
    codes = wire.random_codes("cu8", 6400)[:, None]
    frames = wire.in_turn(*(wire.vdif_data(8, codes, 640, 64_000, thread=n) for n in (0, 1)))
    flags = [wirefft.write("in.vdif", b"".join(frames)), "--fft", 64, "--average", 1, "--force"]
    log = wirefft.run(*flags, "-o", "out.fil", status=1)
    assert "input.frequency" in log
    assert "input.signals" in log
    power = oracle.rows(wire.vdif_values(8, codes)[:, 0], 64, 1)[0][:, ::-1]
    for setting, count in (("input.frequency=1G", 2), ("input.signals=1", 1)):
        wirefft.run(*flags, "-o", "out.fil", "-s", setting)
        oracle.assert_close(read_fil(wirefft.folder / "out.fil")[1], count * power)


def test_8_bit_scaling_holds_until_most_values_clip(wirefft):
    x = wire.noise(64_000 * 8, 1e-4) * np.repeat([1, 1.05, 1.1, 1.15, 1.2, 30, 30, 30], 64_000)
    settings = {"outputs.0.bits": 8, "outputs.0.rotate": "2 s"}
    run_samples(wirefft, x, "--average", 16, "-o", "out.fil", settings=settings)
    about = [wirefft.sidecar(name) for name in wirefft.files("out*.fil")]
    scales = [sidecar["channel_scales"] for sidecar in about]
    assert scales[0] == scales[1] == scales[2]
    assert np.mean(scales[-1]) > 100 * np.mean(scales[0])
    assert sum(sidecar["rows"] for sidecar in about) == 500
    assert about[-1]["clipped_values"] == 0


def test_csv_rows_have_a_second_each_unless_asked(wirefft):
    x = wire.noise(64_000 * 5, 1e-2)
    assert "warning" not in run_samples(
        wirefft, x, "-o", "a.csv", "-s", "fft.hop=37", settings=DATED
    )
    seconds = np.loadtxt(wirefft.folder / "a.csv", str, delimiter=",")[:, 1].tolist()
    assert len(set(seconds)) == len(seconds) == 5
    log = run_samples(wirefft, x, "-o", "b.csv", "--average", 100, settings=DATED)
    assert log.count("raise its integration") == 1
    assert len((wirefft.folder / "b.csv").read_text().splitlines()) == 50


def test_signals_at_one_frequency_cannot_share_a_csv(wirefft):
    settings = DATED | {"input.interleave": 2}
    log = run_samples(wirefft, wire.noise(6400, 1), "-o", "a.csv", settings=settings, status=1)
    assert "input.signals" in log


def test_on_a_live_source_such_a_refusal_fails_one_output(wirefft, url):
    daemon = wirefft.start(url, "-o", "a.csv", "-o", "out.npy")
    wirefft.keep_sending(url, "--signals", 2)
    daemon.wait_for_health(503, "input.signals")
    harness.wait_for(lambda: daemon.status()["outputs"][1]["rows"], "rows")


def test_a_live_fil_loses_only_the_rows_between_two_retunes(wirefft, url, port):
    daemon = wirefft.start(url, "-o", "out.fil", *streams.ROWS[2:])
    arrivals = []
    for stream, retune in enumerate((100, 200)):
        arrivals += streams.at([streams.context(1e9, 0, stream=stream)], -1)
        arrivals += streams.at([streams.context(2e9, retune, stream=stream)], retune - 0.5)
        arrivals += streams.at(streams.Signal(400, stream).vita(stream=stream))
    harness.send([packet for _, packet, _ in sorted(arrivals, key=lambda item: item[0])], port)
    daemon.stop()
    assert [wirefft.sidecar(name)["rows"] for name in wirefft.files("out*.fil")] == [100, 200]


def test_the_summary_lists_no_peak_of_an_earlier_tuning(wirefft):
    def tuned(stream, first, frequency, cycles):
        codes = wire.tone_codes(100 * streams.SIZE, cycles)
        data = wire.vita_data(
            streams.NAME, codes, streams.SIZE, streams.RATE, first=first, stream=stream
        )
        return [
            *streams.at([streams.context(frequency, first, stream=stream)], first - 0.5),
            *streams.at(data, first),
        ]

    streams.analyse(
        wirefft,
        tuned(0, 0, 1e9, 1 / 8),
        tuned(0, 100, 1e9, 1 / 8),
        tuned(1, 0, 2e9, 1 / 8),
        tuned(1, 100, 3e9, 1 / 4),
    )
    assert "2.000032 GHz at -9" not in wirefft.log
    assert "2.000032 GHz at -6" not in wirefft.log
    assert "2.000016 GHz at -6.02" in wirefft.log or "3.000032 GHz at -6.02" in wirefft.log


def test_a_little_endian_file_reaches_a_default_receiver(wirefft, url):
    codes = wire.random_codes("ci16_le", 36_000)
    daemon = wirefft.start(url, "-o", "out.npy", "--fft", 256, "--average", 10)
    source = wirefft.write("iq.cs16", wire.pack("ci16_le", codes))
    wirefft.call("send", url, source, "--format", "cs16", "--rate", "200k")
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), wire.values("ci16_le", codes), 256, 10)


@pytest.mark.parametrize("from_now", [False, True])
def test_the_c_example_prints_this_run_alone(wirefft, url, ring, from_now):
    flags = ["--format", "ci8", "--rate", "1M", "--frequency", "1G", "-o", f"shm:{ring}"]
    wirefft.run("-", *flags, stdin=bytes(400_000))
    command = [harness.PROGRAM.parent / "reader/ring-example", ring, *["now"] * from_now]
    daemon = None if from_now else wirefft.start(url, "-o", f"shm:{ring}")
    with subprocess.Popen(["timeout", "60", *command], stdout=subprocess.PIPE, text=True) as reader:
        harness.wait_for(
            lambda: harness.is_mapped(f"/dev/shm/{ring}", "ring-example"), "the reader"
        )
        daemon = daemon or wirefft.start(url, "-o", f"shm:{ring}")
        wirefft.call("send", url, "--frequency", "2G", "--tone", "125k", "--packets", 600)
        daemon.stop()
        lines = reader.communicate()[0].splitlines()
    assert {line.split()[-2] for line in lines} == {"2000125000"}
