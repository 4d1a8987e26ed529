#!/usr/bin/python3
"""Runs wirefft on loopback through loss, sender restarts, reloads, rotation, tuning, scans and a
reader that comes and goes. It checks that memory and file descriptors stay flat, and that every
packet is accounted for."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CONFIG = """
input = {{ source = "{url}"; }};
fft = {{ size = {size}; }};
compute = {{ ring_size = "64 MiB"; }};
outputs = ({{ path = "%H%M%S.npy"; integration = "20 ms"; rotate = "1 s"; keep = "20 MiB"; }},
           {{ path = "{extra}"; integration = "50 ms"; rotate = "200 KiB"; keep = "2 MiB"; }},
           {{ path = "ch{{signal}}-%H%M%S.cs16"; rotate = "2 s"; keep = "2 MiB";
              tune = {{ frequency = [-2e6, {tuned}]; decimate = 200; }}; }},
           {{ path = "shm:{ring}"; integration = "5 ms"; ring_size = "1 MiB"; }});
control = {{ socket = "control"; output_dir = "scans"; }};
"""
FAULTS = ["--loss", "0.01", "--reorder", "0.01", "--duplicate", "0.01"]
SCANS = (
    ["scan.fil", "--fft", "6000"],
    ["zoom.npy", "--tune", "1M", "--decimate", "64", "--fft", "256", "--average", "4"],
    ["channel.sigmf-data", "--tune", "3M", "--bandwidth", "25k"],
)
RING = f"wirefft-soak-{os.getpid()}"
MEMORY_SLACK_KIB = 2048


@dataclass
class Reading:
    memory_kib: int
    descriptors: int


class Soak:
    def __init__(self, program: Path, folder: Path, port: int) -> None:
        self.program, self.folder, self.url = str(program), folder, f"udp://127.0.0.1:{port}"
        self.reloads = 0
        self.sent = 0
        self.read = 0
        (folder / "scans").mkdir()

    def configure(self) -> None:
        odd = self.reloads % 2
        size, extra, tuned = ((4096, "a.fil", 1e6), (1024, "b.fil", 3e6))[odd]
        text = CONFIG.format(url=self.url, size=size, extra=extra, tuned=tuned, ring=RING)
        (self.folder / "soak.conf").write_text(text)

    def ask(self, *words: str) -> str:
        command = [self.program, *words, "--socket", "control"]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout

    def status(self) -> Any:
        status = json.loads(self.ask("status", "--json"))
        counters = status["counters"]
        accounted = sum(counters[name] for name in ("packets", "context_packets", "held"))
        if accounted + sum(counters["dropped"].values()) != counters["received"]:
            sys.exit(f"the counters do not balance: {counters}")
        return status

    def scan_and_read(self) -> None:
        """For two seconds. The reader is then killed."""
        scan = SCANS[self.reloads % len(SCANS)]
        probe = [str(Path(self.program).with_name("ring-probe")), RING, "list", "0"]
        self.ask("start", *scan)
        with tempfile.TemporaryFile() as listed, subprocess.Popen(probe, stdout=listed) as reader:
            time.sleep(2)
            reader.kill()
            listed.seek(0)
            self.read += len(listed.readlines())
        self.ask("stop", scan[0])
        files = list((self.folder / "scans").iterdir())
        if not files:
            sys.exit(f"the scan {scan} wrote nothing")
        for path in files:
            path.unlink()

    def play_round(self) -> None:
        """One life of the sender, with two scans, two readers and two reloads in it."""
        signal = [
            "--rate",
            "10M",
            "--payload",
            "8192",
            "--duration",
            "6",
            "--seed",
            str(self.reloads),
        ]
        with subprocess.Popen(
            [self.program, "send", self.url, *signal, *FAULTS], stderr=subprocess.PIPE, text=True
        ) as sender:
            for _ in range(2):
                self.scan_and_read()
                self.reloads += 1
                self.configure()
                self.ask("reload")
                self.status()
            log = sender.communicate()[1]
        self.sent += int(re.findall(r"sent (\d+) packets", log)[0])


def read_process(pid: int) -> Reading:
    memory = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return Reading(int(memory), len(os.listdir(f"/proc/{pid}/fd")))


def judge(soak: Soak, readings: list[Reading]) -> bool:
    status = soak.status()
    counters = status["counters"]
    accounted = counters["packets"] + sum(counters["dropped"].values())
    third = len(readings) // 3
    early, late = readings[:third], readings[-third:]
    memory = [max(reading.memory_kib for reading in part) for part in (early, late)]
    descriptors = [max(reading.descriptors for reading in part) for part in (early, late)]
    kept = sum(path.stat().st_size for path in soak.folder.glob("*.npy*"))
    rows_dropped = sum(output["rows_dropped"] for output in status["outputs"])

    print(
        f"{len(readings)} sender runs, {status['reloads']} reloads, {status['segments']} segments"
    )
    print(
        f"{status['outputs'][0]['files']} .npy files, {kept / 2**20:.1f} MiB kept, "
        f"{rows_dropped} rows dropped, {soak.read} read from the ring"
    )
    print(f"{soak.sent} packets sent, {accounted} placed or dropped: {counters['dropped']}")
    print(f"first and last third: {memory} KiB resident, {descriptors} descriptors")
    return bool(
        accounted == soak.sent
        and memory[1] <= memory[0] + MEMORY_SLACK_KIB
        and descriptors[1] <= descriptors[0]
        and kept <= 21 * 2**20
        and rows_dropped == 0
        and soak.read > 0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/wirefft"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--port", type=int, default=14992)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(options.program.resolve(), Path(folder), options.port)
        soak.configure()
        with subprocess.Popen([soak.program, "run", "-c", "soak.conf"], cwd=folder) as daemon:
            try:
                while daemon.poll() is None and not (soak.folder / "control").exists():
                    time.sleep(0.05)
                soak.status()
                readings: list[Reading] = []
                end = time.monotonic() + 60 * options.minutes
                while time.monotonic() < end or len(readings) < 3:
                    soak.play_round()
                    readings.append(read_process(daemon.pid))
                time.sleep(2)
                has_passed = judge(soak, readings)
            finally:
                daemon.terminate()
    Path("/dev/shm", RING).unlink()
    print("passed" if has_passed and daemon.returncode == 0 else "FAILED")
    sys.exit(not has_passed or daemon.returncode != 0)


if __name__ == "__main__":
    main()
