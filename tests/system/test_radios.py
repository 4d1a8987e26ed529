"""The sources tcp://, rtl_tcp:// and soapy://, against the tests' own servers and driver."""

import io
import shutil
import socket
import time

import numpy as np
import pytest
import scipy.io.wavfile

import channelised
import harness
import oracle
import wire
from servers import Dongle, Server, sends

CODES = wire.random_codes("ci16_le", 65536)
X, BYTES = wire.values("ci16_le", CODES), wire.pack("ci16_le", CODES)
ROWS = ["-o", "out.npy", "--fft", 256, "--average", 16]
BARE = ["--format", "ci16_le", "--rate", "1M"]
VITA = [wire.vita_context("ci16_be", 1e6, 1e9), *wire.vita_data("ci16_be", CODES, 256, 1e6)]
COUNTER = wire.counter_data("ci16_le", CODES, 256)
PATIENT = {"input.max_gap": 30}


@pytest.fixture
def tcp():
    return harness.free_port(socket.SOCK_STREAM)


def wav():
    stream = io.BytesIO()
    scipy.io.wavfile.write(stream, 10**6, CODES.astype("<i2"))
    return stream.getvalue()


def await_samples(daemon, count):
    harness.wait_for(lambda: daemon.status()["counters"]["samples"] >= count, "the samples")


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (BYTES, {"input.format": "ci16_le", "input.sample_rate": 1e6}),
        (BYTES, {"input.format": "ci16_le", "input.sample_rate": 1e6, "input.protocol": "raw"}),
        (wav(), {}),
        (b"".join(VITA), {}),
        (wire.pcap(map(wire.ethernet, VITA)), {}),
        (b"".join(COUNTER), {**wire.counter_settings("ci16_le", 1e6), "input.packet_bytes": 1036}),
    ],
    ids=["samples", "raw", "wav", "vita", "pcap", "counter"],
)
def test_tcp_takes_what_a_pipe_takes_and_a_break_is_a_new_segment(wirefft, tcp, data, settings):
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS, settings=settings | PATIENT)
    harness.wait_for(lambda: "Connection refused" in daemon.log, "the warning")
    Server(tcp, sends(data[:1001], 0.05, data[1001:-3]), sends(data)).join()
    await_samples(daemon, 2 * 65536 - 256)
    daemon.stop()
    assert wirefft.files() == ["out.npy", "out.1.npy"]
    oracle.assert_rows(wirefft.rows(), X[:-256], 256, 16)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X, 256, 16)


def test_a_pause_in_the_middle_of_a_sample_shifts_nothing(wirefft, tcp):
    Server(tcp, sends(BYTES[:40001], 1.5, BYTES[40001:], 1))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS, *BARE, settings={"input.max_gap": 0.5})
    await_samples(daemon, 65535)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[:10000], 256, 16)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[10001:], 256, 16)
    assert wirefft.sidecar()["time_source"] == "arrival"
    assert wirefft.rows()["time_ns"][0] == pytest.approx(time.time_ns(), abs=60e9)


def test_samples_keep_their_arrival_while_it_is_unclear_that_they_are_samples(wirefft, tcp):
    """The first part is too short to tell, so it is still unread when the pause ends."""
    Server(tcp, sends(BYTES[:2048], 2, BYTES[2048:], 1))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS, *BARE, settings={"input.max_gap": 0.5})
    await_samples(daemon, 65536)
    daemon.stop()
    first, second = map(wirefft.rows, wirefft.files())
    oracle.assert_rows(first, X[:512], 256, 16)
    oracle.assert_rows(second, X[512:], 256, 16)
    assert second["time_ns"][0] - first["time_ns"][0] > 0.5e9


@pytest.mark.parametrize("keys", [{"fft.size": 256}, {"input.record_samples": 256}], ids=str)
def test_a_capture_keeps_its_own_times_over_tcp(wirefft, tcp, keys):
    settings = wire.counter_settings("ci16_le", 1e6) | keys | PATIENT
    times = [wire.T0 * 10**9 + 300_000 * i + (i >= 100) * 50 * 10**9 for i in range(256)]
    captures = [
        wire.pcap(map(wire.ethernet, COUNTER), times_ns=[time + shift for time in times])
        for shift in (0, -(10**15))
    ]
    expected = []
    for index, capture in enumerate(captures):
        wirefft.run("-", "-o", f"piped-{index}.npy", settings=settings, stdin=capture)
        expected += [wirefft.rows(name) for name in wirefft.files(f"piped-{index}*.npy")]
    Server(tcp, *map(sends, captures))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", "-o", "out.npy", settings=settings)
    await_samples(daemon, 2 * 65536)
    daemon.stop()
    got = [wirefft.rows(name) for name in wirefft.files()]
    assert "another host" not in daemon.log
    assert [list(rows["time_ns"]) for rows in got] == [list(rows["time_ns"]) for rows in expected]


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "closed the connection"), (wav()[:20], "WAV"), (BYTES, "set input.format")],
    ids=["nothing", "cut header", "undescribed"],
)
def test_a_connection_that_cannot_be_used_ends_nothing(wirefft, tcp, data, words):
    Server(tcp, sends(data), sends(wav()))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS)
    await_samples(daemon, 65536)
    assert words in daemon.stop()
    oracle.assert_rows(wirefft.rows(), X, 256, 16)


def test_packets_after_samples_are_not_taken_for_samples(wirefft, tcp):
    Server(tcp, sends(BYTES), sends(b"".join(VITA)))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS, *BARE)
    harness.wait_for(lambda: "unlike what came before" in daemon.log, "the warning")
    daemon.stop()
    assert wirefft.sidecar()["counters"]["samples"] == 65536
    assert wirefft.files() == ["out.npy"]


@pytest.mark.parametrize("cut", [0, 7])
def test_a_silent_server_holds_back_neither_whole_packets_nor_a_stop(wirefft, tcp, cut):
    data = b"".join(VITA)
    Server(tcp, sends(data[: len(data) - cut], 100))
    daemon = wirefft.start(f"tcp://127.0.0.1:{tcp}", *ROWS, settings=PATIENT)
    await_samples(daemon, 65536 - 256 * cut)
    daemon.process.terminate()
    assert daemon.process.wait(15) == 0


def test_channels_of_a_recording_come_over_tcp_and_no_pause_splits_them(wirefft, tcp):
    codes = channelised.random_codes("ci8", 2, 4, 2048)
    data = b"".join(channelised.guppi_blocks(codes))
    Server(tcp, sends(data[:20_001], 1, data[20_001:]))
    settings = {"input.channels.count": 4, "input.max_gap": 0.3}
    daemon = wirefft.start(
        f"tcp://127.0.0.1:{tcp}", "-o", "out.npy", "--average", 100, settings=settings
    )
    await_samples(daemon, 8 * 2048)
    daemon.stop()
    channelised.assert_rows(
        wirefft.rows(), channelised.spectra(channelised.values("ci8", codes)), 100
    )


def test_inspect_reads_a_server(wirefft, tcp):
    Server(tcp, sends(b"".join(VITA)))
    (flow,) = wirefft.inspect(f"tcp://127.0.0.1:{tcp}", "--duration", 1)["flows"]
    assert flow["protocol"] == "vita49"


def test_inspect_reads_a_server_of_samples_as_a_recording(wirefft, tcp):
    Server(tcp, sends(wav()))
    report = wirefft.inspect(f"tcp://127.0.0.1:{tcp}", "--duration", 1)
    (flow,) = report["flows"]
    assert (report["datagrams"], flow["format"], flow["sample_rate_hz"]) == (0, "ci16_le", 1e6)
    Server(tcp, sends(wav()))
    config = wirefft.call("inspect", f"tcp://127.0.0.1:{tcp}", "--duration", 1, "--config")
    assert "protocol =" not in config


def peaks(rows, signal=0):
    """The frequencies and levels of the strongest bin that the whole rows have."""
    rows = rows[rows["frames"][:, signal] == rows["frames"].max()]
    power = rows["power"][:, signal]
    hz = rows["first_frequency_hz"][:, signal] + rows["bin_width_hz"] * power.argmax(axis=1)
    return set(hz), set(np.round(10 * np.log10(power.max(axis=1)).astype(float)))


def retune(wirefft, daemon, config, *changes):
    """Reloads after each change of the config's text, and waits for rows that have it."""
    for change in [None, *changes]:
        files = len(wirefft.files()) if change else 0
        if change:
            wirefft.write("c.conf", config := config.replace(*change))
            wirefft.call("reload", "--socket", daemon.socket)
        harness.wait_for(
            lambda files=files: (
                len(names := wirefft.files()) > files and len(wirefft.rows(names[-1])) > 3
            ),
            "new rows",
        )


def test_rtl_tcp_is_tuned_and_no_row_has_the_old_tuning(wirefft, tcp):
    dongle = Dongle()
    Server(tcp, dongle)
    config = f"""input = {{ source = "rtl_tcp://127.0.0.1:{tcp}"; max_gap = 30;
        sample_rate = "2.56M"; frequency = "100 MHz"; gain_db = 0; }};"""
    daemon = wirefft.start("-c", wirefft.write("c.conf", config), *ROWS[:-1], 64)
    retune(wirefft, daemon, config, ("100 MHz", "100.5 MHz"), ("gain_db = 0", "gain_db = 6"))
    wirefft.write("c.conf", config.replace("100 MHz", "5 GHz"))
    assert "input.frequency" in wirefft.call("reload", "--socket", daemon.socket, status=2)
    daemon.stop()
    assert dongle.commands[:4] == [(2, 2560000), (1, 10**8), (3, 1), (4, 0)]
    assert dongle.commands[-3:] == [(1, 100_500_000), (3, 1), (4, 60)]
    found = [peaks(wirefft.rows(name)) for name in wirefft.files()]
    assert found == [({100.01e6}, {level}) for level in (-12, -12, -6)]


def test_rtl_tcp_is_tuned_again_after_a_break(wirefft, tcp):
    dongles = Dongle(4), Dongle(4)
    flags = ["--rate", "2.56M", "--frequency", "100M"]
    daemon = wirefft.start(f"rtl_tcp://127.0.0.1:{tcp}", *ROWS, *flags, settings=PATIENT)
    Server(tcp, sends(b"HTTP/1.1 400 Bad Request\r\n"), *dongles).join()
    await_samples(daemon, 4 * Dongle.BUFFER)
    assert "does not greet" in daemon.stop()
    assert [dongle.commands for dongle in dongles] == [[(2, 2560000), (1, 10**8)]] * 2
    assert [peaks(wirefft.rows(name)) for name in wirefft.files()] == [({100.01e6}, {-12})] * 2


@pytest.mark.parametrize(
    ("url", "keys", "words"),
    [
        ("tcp://127.0.0.1", {}, "needs a port"),
        ("tcp://127.0.0.1:1", {"gain_db": 3}, "input.gain_db"),
        ("rtl_tcp://127.0.0.1:1", {"sample_rate": "500k"}, "input.sample_rate"),
        ("rtl_tcp://127.0.0.1:1", {"sample_rate": "2M"}, "input.frequency"),
        ("rtl_tcp://127.0.0.1:1", {"format": "ci8"}, "gives cu8"),
    ],
)
def test_what_cannot_work_is_refused_before_connecting(wirefft, url, keys, words):
    settings = {f"input.{key}": value for key, value in keys.items()}
    assert words in wirefft.call("check", url, settings=settings, status=2)


@pytest.fixture
def soapy(wirefft, tmp_path):
    """SoapySDR then finds the mock driver and no other, so nothing searches the network."""
    driver = harness.PROGRAM.with_name("mock-radio.so")
    if not driver.exists():
        pytest.skip("this build has no SoapySDR")
    folder = tmp_path / "drivers"
    folder.mkdir()
    shutil.copy(driver, folder)
    wirefft.env |= {"SOAPY_SDR_ROOT": str(folder), "SOAPY_SDR_PLUGIN_PATH": str(folder)}
    return "soapy://driver=mock"


def listen(wirefft, url, *flags, samples=100_000, **keys):
    settings = {f"input.{key}": value for key, value in {"sample_rate": "256k", **keys}.items()}
    daemon = wirefft.start(url, *(flags or ROWS), settings=settings | PATIENT)
    await_samples(daemon, samples)
    return daemon.stop()


@pytest.mark.parametrize("name", ["CS16", "CF32"])
def test_soapy_reads_full_scale_as_1_with_what_the_radio_has_set(wirefft, soapy, name):
    log = listen(wirefft, f"{soapy},format={name}", sample_rate=256_123, frequency=100_002_020)
    assert "the radio has set 100.002 MHz" in log
    assert peaks(wirefft.rows()) == ({100.01e6}, {-6})
    assert wirefft.rows()["power"][0].max() == pytest.approx(0.25, rel=1e-3)
    about = wirefft.sidecar()
    assert (about["sample_rate_hz"], about["time_source"]) == (256e3, "arrival")
    assert wirefft.files() == ["out.npy"]


def test_soapy_takes_a_channel_an_antenna_and_a_gain(wirefft, soapy):
    listen(wirefft, soapy, signals=1, antenna="B", gain_db=-10)
    assert (wirefft.sidecar()["signals"], peaks(wirefft.rows())) == ([1], ({99.99e6}, {-22}))


@pytest.mark.parametrize("arguments", ["lose=777", "lose=777,abrupt=1"])
def test_an_overflow_with_timestamps_is_loss_and_keeps_the_phase(wirefft, soapy, arguments):
    flags = ["-o", "out.npy", "--fft", 256, "--products", "complex"]
    listen(wirefft, f"{soapy},times=1,{arguments}", *flags, samples=300_000, signals="0,1")
    rows, missing = wirefft.rows(), wirefft.sidecar()["counters"]["samples_missing"]
    assert (wirefft.files(), missing % (2 * 777), missing > 0) == (["out.npy"], 0, True)
    tone = rows["complex"][rows["frames"].all(axis=1), :, 128 + 10]
    np.testing.assert_allclose(tone / tone[0, 0], np.broadcast_to([1, 0.5], tone.shape), atol=1e-3)


@pytest.mark.parametrize(
    "arguments", ["lose=777", "lose=777,abrupt=1", "fail=40,times=1", "lose=9000000,times=1"]
)
def test_an_overflow_of_unknown_or_too_great_length_is_a_new_segment(wirefft, soapy, arguments):
    listen(wirefft, f"{soapy},{arguments}", "-o", "out.npy", "--fft", 256, "--products", "complex")
    assert len(wirefft.files()) >= 3
    for name in wirefft.files():
        tone = wirefft.rows(name)["complex"][:, 0, 128 + 10]
        np.testing.assert_allclose(tone, tone[0], rtol=1e-3)


def test_a_reload_retunes_each_channel(wirefft, soapy):
    config = f"""input = {{ source = "{soapy},times=1"; sample_rate = "256k"; signals = [0, 1];
        frequency = ["100 MHz", "100.02 MHz"]; max_gap = 30; }};"""
    daemon = wirefft.start("-c", wirefft.write("c.conf", config), *ROWS)
    retune(wirefft, daemon, config, ("100.02 MHz", "99.95 MHz"))
    daemon.stop()
    first, second = map(wirefft.rows, wirefft.files())
    assert second["first_frequency_hz"][0].tolist() == [100e6 - 128e3, 99.95e6 - 128e3]
    for rows in (first, second):
        assert [peaks(rows, signal) for signal in (0, 1)] == [
            ({100.01e6}, {-6}),
            ({100.01e6}, {-12}),
        ]


@pytest.mark.parametrize("tuning", ["", 'frequency = "100 MHz";'])
def test_a_reload_that_the_radio_refuses_leaves_it_as_it_was(wirefft, soapy, tuning):
    config = f'''input = {{ source = "{soapy}"; sample_rate = "256k"; signals = [0, 1];
        max_gap = 30; TUNING }};'''
    daemon = wirefft.start("-c", wirefft.write("c.conf", config.replace("TUNING", tuning)), *ROWS)
    retune(wirefft, daemon, config)
    wirefft.write("c.conf", config.replace("TUNING", 'frequency = ["99.95M", "3G"]; gain_db = 6;'))
    assert "beyond the tuner" in wirefft.call("reload", "--socket", daemon.socket, status=2)
    await_samples(daemon, daemon.status()["counters"]["samples"] + 400_000)
    daemon.stop()
    rows = wirefft.rows(wirefft.files()[-1])
    assert peaks(rows) == ({100.01e6}, {-6})
    assert rows["first_frequency_hz"][0].tolist() == [100e6 - 128e3] * 2


def test_inspect_gives_what_a_radio_has_set(wirefft, soapy):
    (flow,) = wirefft.inspect(soapy, "--duration", 0.3, settings={"input.signals": 1})["flows"]
    assert (flow["sample_rate_hz"], flow["signals"][0]["frequency_hz"]) == (250e3, 100e6)
    assert not flow["guesses"]


@pytest.mark.parametrize(
    ("tail", "keys", "words", "status"),
    [
        ("", {"antenna": "C"}, "has: A, B", 2),
        ("", {"signals": 2}, "has 2 channels", 2),
        ("", {"frequency": "3G"}, "beyond the tuner", 1),
        ("ery", {}, "cannot open soapy://driver=mockery", 1),
    ],
)
def test_what_the_radio_cannot_do_is_named(wirefft, soapy, tail, keys, words, status):
    settings = {f"input.{key}": value for key, value in keys.items()}
    assert words in wirefft.run(soapy + tail, settings=settings, status=status)


def test_without_the_module_the_error_names_its_package(wirefft, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "PROGRAM", shutil.copy(harness.PROGRAM, tmp_path))
    assert "install wirefft-soapy" in wirefft.run("soapy://driver=mock", status=2)
    wirefft.write("wirefft-soapy.so", "damaged")
    log = wirefft.run("soapy://driver=mock", status=2)
    assert "wirefft-soapy.so does not load: " in log
    assert "install wirefft-soapy anew" in log
