"""The control socket, its routes and commands, and what systemd is told."""

import json
import os
import re
import socket
import stat
import subprocess
import time
import urllib.parse
from pathlib import Path

import numpy as np
import pytest

import harness
import wire
from harness import request, send, wait_for

FLAGS = ["-o", "out.npy", "--fft", 256]
CONTEXT = wire.vita_context("ci16_be", 1e6)


def tool(name):
    return harness.find_tool(name) or pytest.skip(f"no {name}: run scripts/setup ci")


def metrics(daemon):
    lines = [
        line.rsplit(" ", 1) for line in daemon.get("/metrics")[1].splitlines() if line[0] != "#"
    ]
    return {name.removeprefix("wirefft_"): float(value) for name, value in lines}


def test_the_books_balance(wirefft, url, port):
    daemon = wirefft.start(url, *FLAGS, "--average", 10, settings={"input.max_gap": 30})
    data = wire.vita_data("ci16_be", wire.random_codes("ci16_be", 256 * 400), 256, 1e6)
    send([CONTEXT, *data[:200], data[199], b"\xff" * 9, *data[203:], data[200], data[5][:50]], port)
    wait_for(lambda: metrics(daemon)["packets_received_total"] == 402, "the last packet")
    wait_for(lambda: metrics(daemon)['rows_total{output="out.npy"}'] == 40, "the last row")

    now = metrics(daemon)
    dropped = {name.split('"')[1]: n for name, n in now.items() if "packets_dropped" in name and n}
    assert dropped == {"duplicate": 1, "foreign": 1, "malformed": 1}
    assert (now["packets_total"], now["context_packets_total"], now["packets_held"]) == (397, 1, 1)
    assert (now["samples_total"], now["samples_missing_total"]) == (397 * 256, 3 * 256)
    assert now["latency_seconds_count"] == now['latency_seconds_bucket{le="+Inf"}'] == 40
    assert (
        min(
            now[f'stage_seconds_total{{stage="{stage}"}}']
            for stage in ("upload", "compute", "write")
        )
        > 0
    )
    assert now["clock_offset_seconds"] == pytest.approx(wire.T0 - time.time(), abs=30)
    assert daemon.status()["counters"]["packets"] == 397
    daemon.stop()
    assert wirefft.dropped() == {**dropped, "late": 1}


def test_level_and_clipping_of_each_signal(wirefft, url, port):
    daemon = wirefft.start(url, *FLAGS, settings={"input.max_gap": 30})
    quiet = wire.tone_codes(256 * 100, 0.125, amplitude=0.1)
    loud = np.clip(wire.tone_codes(256 * 100, 0.125, amplitude=1.2), -32768, 32767)
    substreams = [
        wire.vita_data("ci16_be", codes, 256, 1e6, stream=n) for n, codes in ((4, quiet), (9, loud))
    ]
    send(
        [
            *(wire.vita_context("ci16_be", 1e6, stream=n) for n in (4, 9)),
            *wire.in_turn(*substreams),
        ],
        port,
    )
    wait_for(lambda: metrics(daemon)["packets_total"] == 200, "the packets")
    now = metrics(daemon)
    assert now['signal_level_dbfs{signal="4"}'] == pytest.approx(-20, abs=0.01)
    assert [now[f'signal_clipped_ratio{{signal="{n}"}}'] for n in (4, 9)] == [0, 0.25]
    assert "4: -20.0 dBFS, 0% clipped" in wirefft.call("status", "--socket", daemon.socket)


def test_health_follows_the_data(wirefft, url):
    daemon = wirefft.start(url, *FLAGS)
    assert daemon.get("/health") == (503, "no packets have arrived\n")
    assert "NOT OK: no packets" in wirefft.call("status", "--socket", daemon.socket)
    sender = wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    daemon.wait_for_notice("kS/s, ")
    assert json.loads(wirefft.call("status", "--json", "--socket", daemon.socket))["healthy"]
    assert "wirefft_healthy 1" in wirefft.call("metrics", "--socket", daemon.socket)
    sender.kill()
    daemon.wait_for_health(503, "no packet has been placed")
    daemon.stop()
    daemon.wait_for_notice("STOPPING=1")
    assert not Path(daemon.socket).exists()
    assert "cannot reach wirefft" in wirefft.call("status", "--socket", daemon.socket, status=1)


def test_rows_without_a_signal_are_not_health(wirefft, url):
    daemon = wirefft.start(url, *FLAGS, settings={"input.signals": "0,1"})
    wirefft.keep_sending(url)
    daemon.wait_for_health(503, "no valid frame of signal 1")


def test_routes_methods_and_the_read_only_port(wirefft, url):
    port = harness.free_port(socket.SOCK_STREAM)
    daemon = wirefft.start(url, settings={"control.http": f"127.0.0.1:{port}"})
    assert stat.S_IMODE(os.stat(daemon.socket).st_mode) == 0o660
    asked = [
        ("GET", "/metrics"),
        ("HEAD", "/status"),
        ("POST", "/status"),
        ("GET", "/none"),
        ("GET", "/reload"),
        ("POST", "/reload"),
    ]
    assert [request(daemon.socket, route, how)[0] for how, route in asked] == [
        200,
        200,
        405,
        404,
        405,
        200,
    ]
    assert [request(port, route, how)[0] for how, route in asked] == [200, 200, 405, 404, 403, 403]
    assert daemon.status()["reloads"] == 1


def test_idle_slow_and_garbled_clients_hold_up_nothing(wirefft, url):
    daemon = wirefft.start(url, *FLAGS)
    clients = [socket.socket(socket.AF_UNIX) for _ in range(300)]
    openings = [
        b"",
        b"GET /met",
        b"\0\xff\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 100,
    ]
    for index, client in enumerate(clients):
        client.connect(daemon.socket)
        client.send(openings[index % 4 if index < 12 else index % 3])
    with socket.socket(socket.AF_UNIX) as hasty:
        hasty.connect(daemon.socket)
        hasty.send(b"POST /reload HTTP/1.0\r\n\r\n")
    wirefft.keep_sending(url)
    daemon.wait_for_health(200)
    assert "dropped: none" in daemon.stop()
    for client in clients:
        client.close()


def test_a_stale_socket_is_replaced_and_nothing_else(wirefft, url):
    first = wirefft.start(url)
    other = [f"udp://127.0.0.1:{harness.free_port()}", "-s", f"control.socket={first.socket}"]
    assert "in use by another process" in wirefft.run(*other, status=1)
    assert first.get("/status")[0] == 200
    first.process.kill()
    first.process.wait()
    wirefft.start(*other)
    assert first.get("/status")[0] == 200
    wirefft.write("precious", "text")
    assert "not a socket" in wirefft.run(url, "-s", "control.socket=precious", status=1)


def test_the_watchdog_is_fed_in_silence_but_not_in_a_hang(wirefft, url):
    wirefft.break_engine("freeze:3")
    wirefft.env["WATCHDOG_USEC"] = "1000000"
    daemon = wirefft.start(url, *FLAGS, settings={"compute.backend": "cuda"})
    assert daemon.heard[1].startswith("EXTEND_TIMEOUT_USEC=")
    wait_for(lambda: daemon.heard.count("WATCHDOG=1") > 8, "two seconds of feeding")
    wirefft.keep_sending(url)
    wait_for(lambda: "WATCHDOG=1" not in daemon.heard[-8:], "status lines with no feeding")


def test_the_journal_gets_priorities(wirefft):
    with (wirefft.folder / "journal").open("w") as journal:
        info = os.fstat(journal.fileno())
        env = {**wirefft.env, "JOURNAL_STREAM": f"{info.st_dev}:{info.st_ino}"}
        subprocess.run(
            wirefft.command("run", ["no\x1b[2Jfile"], None), stderr=journal, env=env, check=False
        )
    assert (wirefft.folder / "journal").read_text().startswith("<3>cannot open no?[2Jfile")


def test_repeated_messages_are_limited(wirefft):
    data = wire.vita_data("ci16_be", wire.random_codes("ci16_be", 30_000), 100, 1e6)
    retunes = [wire.vita_context("ci16_be", 1e6, hz) for hz in range(300)]
    log = wirefft.run(wirefft.capture(wire.in_turn(retunes, data)), "--fft", 64)
    assert "in 300 segments" in log
    assert 10 <= log.count("the frequency changed") < 20


@pytest.mark.peers
def test_promtool_accepts_the_metrics_and_the_rules(wirefft, url):
    promtool, rules = tool("promtool"), harness.ROOT / "config/alerts.yml"
    daemon = wirefft.start(url, "-o", os.fsdecode(b'a"b\\c\nd\xff.npy'))
    for _ in ("idle", "busy"):
        text = daemon.get("/metrics")[1]
        subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)
        sender = wirefft.keep_sending(url)
        daemon.wait_for_health(200)
        sender.kill()
    subprocess.run([promtool, "check", "rules", rules], check=True)
    families = set(re.findall(r"# TYPE (\w+)", text))
    assert set(re.findall(r"wirefft_\w+", rules.read_text())) <= families
    assert families == set(
        re.findall(r"^\| `(wirefft_\w+)", (harness.ROOT / "docs/operations.md").read_text(), re.M)
    )


@pytest.mark.peers
def test_a_real_prometheus_scrapes_it(wirefft, url):
    program = tool("prometheus")
    ours = harness.free_port(socket.SOCK_STREAM)
    wirefft.start(url, settings={"control.http": f"127.0.0.1:{ours}"})
    wirefft.keep_sending(url)
    theirs = harness.free_port(socket.SOCK_STREAM)
    job = {
        "job_name": "wirefft",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}],
    }
    wirefft.write(
        "prometheus.yml",
        json.dumps(
            {"scrape_configs": [job], "rule_files": [str(harness.ROOT / "config/alerts.yml")]}
        ),
    )
    command = [
        program,
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{theirs}",
    ]
    query = "/api/v1/query?query=" + urllib.parse.quote(
        "wirefft_packets_total > 0 and wirefft_healthy == 1"
    )

    def has_series():
        try:
            status, body = request(theirs, query)
        except ConnectionError:
            return False
        return status == 200 and json.loads(body)["data"]["result"]

    with subprocess.Popen(command, cwd=wirefft.folder, stderr=subprocess.DEVNULL) as server:
        try:
            (series,) = wait_for(has_series, "a scrape", 50)
        finally:
            server.kill()
    assert series["metric"]["job"] == "wirefft"


@pytest.mark.parametrize("unit", ["wirefft.service", "wirefft@.service"])
@pytest.mark.peers
def test_the_units_verify_and_are_hardened(wirefft, unit):
    built = harness.PROGRAM.parent / "systemd" / unit
    if not built.exists():
        pytest.skip("the units lie only in a build folder")
    analyze = tool("systemd-analyze")
    # Only an installed program is where the unit says.
    text = re.sub(r"=/\S*/wirefft (run|reload)", rf"={harness.PROGRAM} \1", built.read_text())
    path = wirefft.folder / wirefft.write(unit.replace("@", "@a"), text)
    verdict = subprocess.run(
        [analyze, "verify", "--man=no", path], capture_output=True, text=True, check=True
    )
    assert verdict.stdout + verdict.stderr == ""
    subprocess.run([analyze, "security", "--offline=true", "--threshold=25", path], check=True)
