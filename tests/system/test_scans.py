"""Outputs that are started and stopped while the daemon runs."""

import json
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import harness
import oracle
import wire
from harness import send, wait_for

pytestmark = pytest.mark.engine

CODES = wire.random_codes("ci16_be", 600_000)
X = wire.values("ci16_be", CODES)
PACKETS = [wire.vita_context("ci16_be", 1e6, 1e9), *wire.vita_data("ci16_be", CODES, 1000, 1e6)]
CONFIG = 'fft = { size = 768; }; outputs = ({ path = "out.npy"; average = 7; });'
START_NS = wire.T0 * 10**9


def utc(seconds):
    return f"{np.datetime64(START_NS + round(seconds * 1e9), 'ns')}Z"


class Telescope:
    """A daemon with a folder for scans, and a sender that the test steps through its packets."""

    def __init__(self, wirefft, url, port, settings=None):
        (wirefft.folder / "scans").mkdir()
        self.wirefft, self.port, self.sent = wirefft, port, 0
        base = {"input.max_gap": 60, "compute.block_size": "64KiB", "control.output_dir": "scans"}
        self.daemon = wirefft.start(
            url, "-c", wirefft.write("c.conf", CONFIG), settings={**base, **(settings or {})}
        )

    def send_until(self, count):
        send(PACKETS[self.sent : count + 1], self.port)
        self.sent = count + 1
        wait_for(lambda: self.daemon.status()["counters"]["packets"] == count, "the packets")

    def post(self, keys, status=201):
        body = keys if isinstance(keys, str | bytes) else json.dumps(keys)
        answer, text = harness.request(self.daemon.socket, "/outputs", "POST", body=body)
        assert answer == status, text
        return json.loads(text) if status == 201 else text

    def delete(self, entry):
        answer, text = harness.request(self.daemon.socket, f"/outputs/{entry['id']}", "DELETE")
        assert answer == 200, text
        return json.loads(text)

    def states(self):
        return {
            entry["path"]: entry["state"] for entry in json.loads(self.daemon.get("/outputs")[1])
        }

    def call(self, *words, **keywords):
        return self.wirefft.call(*words, "--socket", self.daemon.socket, **keywords)

    def finish_undisturbed(self):
        self.send_until(600)
        assert "600 placed; dropped: none" in self.daemon.stop()
        assert self.wirefft.files() == ["out.npy"]
        oracle.assert_rows(self.wirefft.rows(), X, 768, 7)


@pytest.fixture
def telescope(wirefft, url, port):
    return Telescope(wirefft, url, port)


@pytest.mark.parametrize("size", [768, 50, 131072])
def test_a_scan_comes_and_goes_unnoticed(wirefft, telescope, size):
    """The largest size makes the sample ring grow while a frame of the other output is in it."""
    telescope.send_until(100)
    assert "running" in telescope.call("start", "a.npy", "--fft", size, "--average", 3)
    telescope.send_until(420)
    assert telescope.states() == {"out.npy": "running", "a.npy": "running"}
    assert "done" in telescope.call("stop", "a.npy")
    about, rows = wirefft.sidecar("scans/a.npy"), wirefft.rows("scans/a.npy")
    assert about["closed"]
    assert about["counters"]["packets"] == 320
    first = -(-100_000 // size) * size
    oracle.assert_rows(rows, X[first:420_000], size, 3)
    np.testing.assert_array_equal(
        rows["time_ns"], START_NS + 1000 * (first + 3 * size * np.arange(len(rows)))
    )
    assert not rows["segment"].any()
    assert telescope.states() == {"out.npy": "running", "a.npy": "done"}
    telescope.finish_undisturbed()


def test_the_sample_ring_grows_with_its_samples(wirefft, telescope):
    telescope.send_until(100)
    telescope.post({"path": "big.npy", "average": 1, "fft": {"size": 262144}})
    telescope.send_until(400)
    telescope.post({"path": "null:", "fft": {"size": 2**21, "taps": 2}})
    telescope.finish_undisturbed()
    oracle.assert_rows(wirefft.rows("scans/big.npy"), X[262_144:], 262_144, 1)


def test_a_scan_waits_for_its_time_and_ends_by_itself(wirefft, telescope):
    flags = ["--at", utc(0.2), "--for", "100 ms", "--fft", 500, "--integration", "5ms"]
    assert "waiting" in telescope.call("start", "b.fil", *flags, "-s", "source_name=B0329+54")
    telescope.send_until(150)
    assert telescope.states()["b.fil"] == "waiting"
    assert telescope.daemon.get("/health")[0] == 200
    telescope.send_until(250)
    assert telescope.states()["b.fil"] == "running"
    telescope.send_until(300)
    wait_for(lambda: telescope.states()["b.fil"] == "done", "the scan's end")
    assert wirefft.sidecar("scans/b.fil")["closed"]
    header, values = oracle.read_fil(wirefft.folder / "scans/b.fil")
    assert header["source_name"] == "B0329+54"
    oracle.assert_close(values[:, ::-1], oracle.rows(X[200_000:300_000], 500, 10)[0])
    assert 'wirefft_rows_total{output="b.fil"} 20' in telescope.daemon.get("/metrics")[1]

    telescope.post({"path": "b.fil", "duration": 0.01})
    assert telescope.daemon.get("/metrics")[1].count('wirefft_rows_total{output="b.fil"}') == 1
    telescope.finish_undisturbed()
    assert (wirefft.folder / "scans/b.1.fil").exists()


def test_a_scan_keeps_its_file_and_frames_through_a_reload(wirefft, telescope):
    telescope.post({"path": "a.npy", "average": 5, "fft.size": "1000"})
    telescope.send_until(100)
    wirefft.write("c.conf", CONFIG.replace("out.npy", "scans/a.npy"))
    assert "has not ended" in telescope.call("reload", status=2)
    wirefft.write("c.conf", CONFIG.replace("768", "128"))
    telescope.call("reload")
    telescope.post({"path": "later.npy", "average": 7})
    telescope.send_until(600)
    telescope.daemon.stop()
    assert wirefft.files("scans/*.npy") == ["a.npy", "later.npy"]
    oracle.assert_rows(wirefft.rows("scans/a.npy"), X, 1000, 5)
    oracle.assert_rows(wirefft.rows("out.1.npy"), X[99_840:], 128, 7)
    later = wirefft.rows("scans/later.npy")
    oracle.assert_rows(later, X[100_096:], 128, 7)
    assert (later["segment"][0], later["sample"][0]) == (1, 256)


def test_after_a_reload_each_output_goes_on_from_its_own_next_frame(wirefft, telescope):
    both = CONFIG.replace("});", '}, { path = "b.npy"; average = 1; fft = { size = 30000; }; });')
    wirefft.write("c.conf", both)
    telescope.call("reload")
    telescope.send_until(100)
    wirefft.write("c.conf", both.replace("average = 7", "average = 8"))
    telescope.call("reload")
    telescope.send_until(600)
    telescope.daemon.stop()
    rows = np.concatenate([wirefft.rows("b.npy"), wirefft.rows("b.1.npy")])
    oracle.assert_rows(rows, X, 30_000, 1)
    np.testing.assert_array_equal(rows["time_ns"], START_NS + 30_000_000 * np.arange(20))


def test_a_refusal_names_its_cause_and_disturbs_nothing(wirefft, telescope):
    (wirefft.folder / "scans/link").symlink_to(wirefft.folder)
    telescope.send_until(100)
    telescope.post({"path": "taken.npy"})
    outside = "stays inside control.output_dir"
    for keys, words in [
        ("", "not JSON"),
        ('{"path": "a.npy",}', "not JSON"),
        (b'{"path": "\xff.npy"}', "not JSON"),
        ('{"path": "a.npy", "path": "b.npy"}', "duplicate"),
        (["a.npy"], "must be an object"),
        ({"average": 3}, "with a path"),
        ({"path": "a.npy", "note": "x" * 200_000}, "over 128 KiB"),
        ({"path": "a.npy", "avrage": 3}, 'did you mean "outputs.average"'),
        ({"path": "a.npy", "average": None}, "plain values"),
        ({"path": "a.npy", "average": 2.5}, "not a whole number"),
        ({"path": "a.npy", "fft": 4}, "object of keys"),
        ({"path": "a.npy", "fft": {"size": 9}}, "9 is odd"),
        ({"path": "a.npy", "fft": {"calibration_db": [1, 2]}}, "2 values for 1 signal"),
        ({"path": "a.npy", "signals": [3]}, "takes signal 3"),
        ({"path": "a.npy", "products": ["stokes"]}, "exactly two signals"),
        ({"path": "a.npy", "start": "soon"}, "outputs.start"),
        ({"path": "a.npy", "source_name": "x"}, "has no meaning"),
        ({"path": "a.txt"}, "no known kind"),
        ({"path": "taken.npy"}, "has not ended"),
        ({"path": "none/a.npy"}, "cannot write into"),
        ({"path": "../a.npy"}, outside),
        ({"path": "x/../../a.npy"}, outside),
        ({"path": "%Y/../../a.npy"}, outside),
        ({"path": str(wirefft.folder / "a.npy")}, outside),
        ({"path": "link/a.npy"}, outside),
        ({"path": "%%" * 2000 + "x" * 85 + ".npy" + "y" * 300 + ".npy"}, "too long"),
        ({"path": "-"}, "cannot be started"),
        ({"path": "udp://127.0.0.1:9/a.npy"}, "cannot be started"),
        ({"path": "shm:wirefft-test-huge", "ring_size": "1 TiB"}, "ring_size"),
    ]:
        assert words in telescope.post(keys, 400), keys
    assert "9 is odd" in telescope.call("start", "a.npy", "--fft", 9, status=2)
    assert "no output has the path" in telescope.call("stop", "a.npy", status=2)
    assert harness.request(telescope.daemon.socket, "/outputs/99", "DELETE")[0] == 404
    assert harness.request(telescope.daemon.socket, "/outputs/1", "POST")[0] == 405
    assert list(telescope.states()) == ["out.npy", "taken.npy"]
    telescope.finish_undisturbed()
    assert sorted(
        path.name for path in wirefft.folder.glob("**/*.npy") if "link" not in path.parts
    ) == ["out.npy", "taken.npy"]


def test_without_a_folder_or_over_tcp_no_file_is_started(wirefft, url, ring):
    port = harness.free_port(socket.SOCK_STREAM)
    daemon = wirefft.start(url, settings={"control.http": f":{port}"})
    assert "control.output_dir" in wirefft.call(
        "start", "a.npy", "--socket", daemon.socket, status=2
    )
    for path in (f"shm:{ring}", "null:"):
        wirefft.call("start", path, "--socket", daemon.socket)
    assert harness.request(port, "/outputs", "POST", body='{"path": "null:b"}')[0] == 403
    assert harness.request(port, "/outputs/1", "DELETE")[0] == 403
    assert len(json.loads(harness.request(port, "/outputs")[1])) == 3


def test_no_more_than_sixty_four(telescope):
    entries = [telescope.post({"path": f"null:{n}", "average": n + 1}) for n in range(63)]
    assert "more than 64 outputs" in telescope.post({"path": "null:more"}, 400)
    telescope.send_until(100)
    assert telescope.delete(entries[0])["rows"] == 100_000 // 768
    telescope.post({"path": "null:more"})
    telescope.finish_undisturbed()


def test_many_scans_leave_nothing_behind(telescope):
    process = Path(f"/proc/{telescope.daemon.process.pid}")

    def scan(first, end):
        for n in range(first, end):
            entry = telescope.post({"path": f"s{n}.npy", "fft": {"size": 64 + 2 * n}})
            telescope.send_until(10 + 5 * n)
            assert telescope.delete(entry)["state"] == "done"

    def usage():
        return [len(list((process / name).iterdir())) for name in ("fd", "task")]

    scan(0, 40)
    before, resident = usage(), harness.resident_bytes(telescope.daemon.process.pid)
    scan(40, 100)
    wait_for(lambda: all(now <= then for now, then in zip(usage(), before, strict=True)), "the end")
    if not harness.HAS_SANITIZER and harness.BACKEND == "cpu":
        wait_for(
            lambda: harness.resident_bytes(telescope.daemon.process.pid) < resident + 8 * 2**20,
            "memory",
        )
    assert len(telescope.states()) <= 34
    telescope.finish_undisturbed()


def test_the_daemon_goes_on_while_a_scan_is_planned(wirefft, url, port):
    wirefft.break_engine("planning:4000")
    telescope = Telescope(wirefft, url, port, {"compute.backend": "cuda"})
    telescope.send_until(100)
    request = threading.Thread(target=telescope.post, args=[{"path": "a.npy", "fft": {"size": 64}}])
    request.start()
    tasks = Path(f"/proc/{telescope.daemon.process.pid}/task")
    wait_for(
        lambda: any("builder" in (task / "comm").read_text() for task in tasks.iterdir()),
        "planning",
    )
    telescope.send_until(200)
    wait_for(lambda: telescope.daemon.status()["outputs"][0]["rows"] == 37, "rows")
    assert request.is_alive()
    request.join()
    telescope.finish_undisturbed()


def test_a_scan_that_fails_fails_alone(wirefft, url, port):
    """Its calibration is for two signals, and one comes."""
    telescope = Telescope(wirefft, url, port)
    entry = telescope.post({"path": "a.npy", "fft": {"calibration_db": [1, 2]}})
    telescope.send_until(100)
    wait_for(lambda: telescope.states()["a.npy"] == "failed", "the failure")
    assert "2 values for 1 signal" in telescope.daemon.get("/health")[1]
    assert "2 values" in telescope.delete(entry)["problem"]
    telescope.send_until(120)
    assert telescope.daemon.get("/health")[0] == 200
    telescope.finish_undisturbed()


def test_a_scan_that_is_too_costly_loses_its_own_rows(wirefft, url, port):
    wirefft.break_engine("slow:5")
    telescope = Telescope(wirefft, url, port, {"compute.backend": "cuda"})
    telescope.send_until(10)
    telescope.post({"path": "a.npy", "average": 1000, "fft": {"size": 4096, "hop": 1}})
    telescope.send_until(600)
    heavy = telescope.daemon.status()["outputs"][1]
    assert heavy["rows_dropped"] > 300
    telescope.finish_undisturbed()
    rows = wirefft.rows("scans/a.npy") if wirefft.files("scans/a.npy") else []
    for row in rows[:2]:
        first = row["sample"]
        oracle.assert_rows(row[None], X[first : first + 4095 + row["frames"][0]], 4096, 1000, hop=1)


def test_scans_give_way_to_an_output_that_is_still_waiting(wirefft, url, port):
    """Without giving way, each of the scans would keep the slowed engine busy for a minute."""
    wirefft.break_engine("slow:5")
    telescope = Telescope(
        wirefft, url, port, {"compute.backend": "cuda", "outputs.start": utc(0.384)}
    )
    telescope.send_until(10)
    for size in (4096, 4098, 4100):
        telescope.post({"path": "null:", "average": 1000, "fft": {"size": size, "hop": 1}})
    telescope.send_until(600)
    assert all(output["rows_dropped"] for output in telescope.daemon.status()["outputs"][1:])
    telescope.daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[384_000:], 768, 7)


def test_a_stalled_output_costs_only_its_own_rows(wirefft, url, port):
    config = CONFIG.replace(
        "});", '}, { path = "-"; average = 1; fft = { size = 4096; hop = 64; }; });'
    )
    settings = {"input.max_gap": 60, "compute.ring_size": "64MiB", "input.socket_buffer": "16MiB"}
    # With large blocks, the queue would have room for all these rows.
    settings["compute.block_size"] = "256KiB"
    command = wirefft.command("run", [url, "-c", wirefft.write("c.conf", config)], settings)
    log = wirefft.folder / "log"
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            command, cwd=wirefft.folder, env=wirefft.env, stdout=subprocess.PIPE, stderr=stderr
        ) as process,
    ):
        try:
            wait_for(lambda: "listening" in log.read_text(), "the start")
            send(PACKETS, port)
            wait_for(
                lambda: (wirefft.folder / "out.npy.json").exists() and len(wirefft.rows()) == 111,
                "all rows",
            )
            wait_for(lambda: "the output - cannot keep up" in log.read_text(), "the warning")
        finally:
            process.kill()
    oracle.assert_rows(wirefft.rows(), X[: 111 * 7 * 768], 768, 7)


def test_a_link_that_only_a_signal_s_id_names_is_not_followed(wirefft, url, port):
    telescope = Telescope(wirefft, url, port)
    (wirefft.folder / "outside").mkdir()
    (wirefft.folder / "scans/5").symlink_to("../outside")
    telescope.post({"path": "{signal}/a.npy", "average": 1})
    send(
        [
            wire.vita_context("ci16_be", 1e6, 1e9, stream=5),
            *wire.vita_data("ci16_be", CODES[:100_000], 1000, 1e6, stream=5),
        ],
        port,
    )
    telescope.daemon.wait_for_health(503, "stays inside control.output_dir")
    assert not wirefft.files("outside/*")


def test_a_reload_neither_restarts_nor_repeats_a_duration(wirefft, telescope):
    def reload(average):
        timed = ", ".join(
            f'{{ path = "d{n}.npy"; average = 1; duration = 0.{n}; }}' for n in (1, 3)
        )
        other = f'{{ path = "null:"; average = {average}; }}'
        wirefft.write("c.conf", f"fft = {{ size = 500; }}; outputs = ({timed}, {other});")
        telescope.call("reload")

    reload(1)
    telescope.send_until(200)
    wait_for(lambda: telescope.states()["d1.npy"] == "done", "the first end")
    reload(2)
    telescope.send_until(600)
    assert json.loads(telescope.daemon.get("/outputs")[1])[0]["rows"] == 200
    telescope.daemon.stop()
    assert wirefft.files("d*.npy") == ["d1.npy", "d3.npy", "d3.1.npy"]
    oracle.assert_rows(
        np.concatenate([wirefft.rows("d3.npy"), wirefft.rows("d3.1.npy")]), X[:300_000], 500, 1
    )


def test_a_scan_whose_band_never_comes_fails_at_its_end(telescope):
    telescope.post({"path": "a.npy", "band": [2e9, 3e9], "start": utc(0.2), "duration": 0.1})
    telescope.send_until(150)
    assert telescope.states()["a.npy"] == "waiting"
    telescope.send_until(250)
    telescope.daemon.wait_for_health(503, "no bin has its centre in the band of a.npy")
    telescope.send_until(350)
    wait_for(lambda: telescope.states()["a.npy"] == "failed", "the end")
    telescope.finish_undisturbed()


def test_standard_output_is_closed_when_its_duration_is_over(wirefft, url, port):
    command = wirefft.command(
        "run", [url, "-o", "-", "--fft", 500, "--average", 10], {"outputs.duration": 0.1}
    )
    with subprocess.Popen(
        command, env=wirefft.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        killer = threading.Timer(60, process.kill)
        killer.start()
        try:
            while b"listening" not in process.stderr.readline():
                assert process.poll() is None
            send(PACKETS[:200], port)
            assert len(process.stdout.read()) > 20 * 2000
            assert process.poll() is None
        finally:
            killer.cancel()
            process.kill()


def test_a_reload_retunes_every_output_and_no_frame_has_both_tunings(telescope):
    wirefft = telescope.wirefft
    telescope.post({"path": "scan.npy", "products": ["complex"], "fft": {"size": 512}})
    telescope.send_until(200)
    tuning = 'input = { frequency = "2 GHz"; inverted = true; };'
    band = CONFIG.replace("average = 7;", 'average = 7; band = ["1.9 GHz", "2.1 GHz"];')
    wirefft.write("c.conf", tuning + band)
    telescope.call("reload")
    telescope.send_until(400)
    wirefft.write("c.conf", CONFIG)
    telescope.call("reload")
    telescope.send_until(600)
    assert "600 placed; dropped: none" in telescope.daemon.stop()

    for stem, size in [("out", 768), ("scans/scan", 512)]:
        cuts = [0, 200_000, 400_000, 600_000]
        for segment, name in enumerate([f"{stem}.npy", f"{stem}.1.npy", f"{stem}.2.npy"]):
            rows, x = wirefft.rows(name), X[cuts[segment] : cuts[segment + 1]]
            x = x.conj() if segment == 1 else x
            if size == 512:
                oracle.assert_close(rows["complex"][:, 0], oracle.spectra(x, size))
            else:
                oracle.assert_rows(rows, x, size, 7)
            assert (rows["segment"][0], rows["time_ns"][0]) == (
                segment,
                START_NS + 1000 * cuts[segment],
            )
            assert set(rows["first_frequency_hz"][:, 0]) == {(2e9 if segment == 1 else 1e9) - 5e5}


def test_a_retune_does_not_reach_back_to_a_lost_packet(telescope):
    send(PACKETS[:150] + PACKETS[151:201], telescope.port)
    wait_for(lambda: telescope.daemon.status()["counters"]["packets"] == 199, "the packets")
    telescope.wirefft.write("c.conf", 'input = { frequency = "2 GHz"; };' + CONFIG)
    telescope.call("reload")
    send(PACKETS[201:], telescope.port)
    assert "599 placed; dropped: none" in telescope.daemon.stop()
    oracle.assert_rows(telescope.wirefft.rows("out.1.npy"), X[200_000:], 768, 7)


def test_a_retune_does_not_reach_back_to_the_first_packets(wirefft, url, port):
    """At this rate they are held for minutes, until more have come."""
    settings = wire.counter_settings("ci16_be", 10)
    daemon = wirefft.start(url, "-c", wirefft.write("c.conf", CONFIG), settings=settings)
    send(wire.counter_data("ci16_be", CODES[:20_000], 1000), port)
    wait_for(lambda: daemon.status()["counters"]["received"] == 20, "the packets")
    wirefft.write("c.conf", 'input = { frequency = "2 GHz"; };' + CONFIG)
    wirefft.call("reload", "--socket", daemon.socket)
    daemon.stop()
    oracle.assert_rows(wirefft.rows(), X[:20_000], 768, 7)
    assert set(wirefft.rows()["first_frequency_hz"][:, 0]) == {-5}


def test_a_scan_whose_time_has_passed_says_so(wirefft, url, port):
    telescope = Telescope(wirefft, url, port)
    telescope.send_until(200)
    telescope.post({"path": "late.npy", "start": utc(-100), "duration": 10})
    telescope.send_until(400)

    def problem():
        return json.loads(telescope.daemon.get("/outputs")[1])[-1]["problem"]

    assert "start and duration" in wait_for(problem, "the scan's end")
