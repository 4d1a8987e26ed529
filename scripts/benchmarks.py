#!/usr/bin/python3
"""Measures the figures of docs/performance.md, and prints each with its command.

All traffic goes to loopback. `cpu` needs GNU Radio and 2 GB in /dev/shm; the rest need a GPU.
"""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

PROGRAM = str(Path(os.environ.get("WIREFFT", "build/wirefft")).resolve())
SCRIPTS = Path(__file__).parent
URL = "udp://127.0.0.1:14993"
STAGES = ("upload", "compute", "download")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bench(words: str) -> Any:
    result = json.loads(output_of(PROGRAM, "bench", "--json", *words.split()))
    ceilings = ", ".join(f"{name} {rate / 1e9:.1f}" for name, rate in result["ceilings"].items())
    print(f"wirefft bench {words}\n  ceilings: {ceilings}")
    for run in result["runs"]:
        line = f"  {run['name']}: {run['bits_per_s'] / 1e9:.1f} Gbit/s"
        line += f", {run['ratio']:.0%} of {run['ceiling']}" if run["ratio"] else ""
        line += f"; {run['busiest_stage']} {run['load']:.0%}; error {run['spectrum_error']}"
        if run.get("asked_bits_per_s"):
            line += f"; placed {run['placed']} of {run['sent']}, lossless {run['lossless']}"
            line += "".join(f", {n} {cause}" for cause, n in run["dropped"].items() if n)
            line += f"; sent at {run['sent_bits_per_s'] / 1e9:.1f}; {run['latency_s']}"
        print(line, flush=True)
    return result


def memory() -> None:
    bench("memory --duration 1.5 --format ci8 --faults 0.01")
    cupy = float(output_of(sys.executable, SCRIPTS / "cupy_baseline.py"))
    print(f"  CuPy: {cupy / 1e9:.1f} Gbit/s")
    bench("memory --duration 1.5 --no-compare")
    for size in (256, 65536, 2**20):
        for name in ("ci8", "ci16_be"):
            bench(f"memory --duration 1 --no-compare --format {name} --fft {size}")
    bench("memory --duration 1 --format cf32_be --products complex")


def instrument() -> None:
    for words in (
        "--format ri10_be --fft 65536 -s fft.taps=16 --products stokes",
        "-s fft.overlap=0.5 --products power,max,kurtosis",
    ):
        bench(f"memory --duration 1.5 --no-compare {words}")


def network() -> None:
    """Each case against bare recvmmsg, then for 30 s at its target, or at what this host can do."""
    for words, target in (("", 20e9), ("-s input.gro=false", 20e9), ("--payload 1444", 10e9)):
        flat_out = bench(f"udp --duration 1.5 {words}")["runs"][0]["bits_per_s"]
        rate = target if flat_out > 1.05 * target else 0.88 * flat_out
        bench(f"udp --duration 30 --line-rate {rate / 1e9:.1f}G {words}")
    bench("udp --duration 1.5 --payload 1444 -s input.gro=false")
    bench("udp --duration 30 --line-rate 100G --sockets 6")
    bench("pcap --duration 30 --line-rate 10G --sockets 2")
    bench("udp --duration 4 --line-rate 10G --products complex -s compute.latency=0")
    bench(
        "udp --duration 4 --line-rate 10G --products complex -s compute.latency=0"
        " -s compute.transfer=copy"
    )


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def busy_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def daemon() -> None:
    """`run`, `send` and a C reader as separate processes: idle for 2 s, then 10 Gbit/s for 30 s."""
    name = f"wirefft-benchmark-{os.getpid()}"
    run = f"run {URL} --format ci16_be --products complex -o shm:{name} -s compute.latency=0"
    send = f"send {URL} --rate 312.5M --payload 8192 --gso --duration 30"
    probe = [str(Path(PROGRAM).with_name("ring-probe")), name, "time"]
    print(f"wirefft {run} &\nring-probe {name} time &\nwirefft {send}", flush=True)
    with (
        subprocess.Popen([PROGRAM, *run.split()]) as receiver,
        subprocess.Popen(probe, stdout=subprocess.PIPE, text=True) as reader,
    ):
        try:
            time.sleep(3)
            before = busy_s(receiver.pid)
            time.sleep(2)
            print(f"  idle: {(busy_s(receiver.pid) - before) / 2:.2%} of a core")
            with subprocess.Popen([PROGRAM, *send.split()]):
                for seconds in (3, 26.5):
                    time.sleep(seconds)
                    print(f"  resident: {resident_mib(receiver.pid):.1f} MiB", flush=True)
        finally:
            receiver.terminate()
        print("  reader:", reader.communicate()[0].splitlines()[0])
    Path("/dev/shm", name).unlink()


def trace(words: str) -> None:
    """How much of the time each stage, and several at once, are under way, from CUDA events."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.csv"
        bench(f"memory --duration 1 --no-compare {words} -s compute.trace={path}")
        with path.open() as stream:
            spans = [
                (line["stage"], float(line["begin_s"]), float(line["end_s"]))
                for line in csv.DictReader(stream)
            ]
    instants = max(end for _, _, end in spans) - np.linspace(1.1, 0.1, 200_000)
    active = np.zeros((len(STAGES), len(instants)), bool)
    for stage, begin, end in spans:
        first, last = np.searchsorted(instants, [begin, end])
        active[STAGES.index(stage), first:last] = True
    for stage, under_way in zip(STAGES, active, strict=True):
        job_s = np.median([end - begin for name, begin, end in spans if name == stage] or 0)
        print(f"  {stage}: {under_way.mean():.0%}, {job_s * 1e6:.0f} us for the median job")
    print(f"  upload and download: {(active[0] & active[2]).mean():.0%}")
    print(f"  all three: {active.all(axis=0).mean():.0%}")


def overlap() -> None:
    trace("--format cf32_be --products complex")
    trace("--format ci8")


def cpu() -> None:
    samples = 125 * 4096 * 1000
    words = "--format cs16 --rate 1M --average 1000 --backend cpu --force"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        source, ours, theirs = (Path(folder) / name for name in ("in.cs16", "out.npy", "out.f32"))
        source.write_bytes(np.random.default_rng(1).bytes(4 * samples))
        our_s, their_s = [], []
        for _ in range(5):
            begun = time.perf_counter()
            subprocess.run(
                [PROGRAM, "run", source, "-o", ours, *words.split()],
                check=True,
                capture_output=True,
            )
            our_s.append(time.perf_counter() - begun)
            printed = output_of(sys.executable, SCRIPTS / "gnuradio_baseline.py", source, theirs)
            their_s.append(float(printed.split()[-1]))
        power = np.load(ours)["power"].reshape(-1)
        difference = np.abs(np.fromfile(theirs, np.float32) / power - 1).max()
    print(f"wirefft run in.cs16 -o out.npy {words}")
    for name, seconds in (("wirefft", our_s), ("GNU Radio", their_s)):
        print(f"  {name}: {samples / statistics.median(seconds) / 1e6:.0f} MS/s, the median of 5")
    print(f"  the spectra differ by {difference:.1e} at most")


def main() -> None:
    groups: dict[str, Callable[[], None]] = {
        group.__name__: group for group in (memory, instrument, network, daemon, overlap, cpu)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=groups)
    for name in parser.parse_args().groups:
        groups[name]()


if __name__ == "__main__":
    main()
