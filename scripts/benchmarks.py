#!/usr/bin/python3
"""Measures the figures of docs/performance.md, and prints each with its command.

All traffic goes to loopback, or through a veth pair in namespaces of its own, which needs root.
`cpu` needs GNU Radio, and the rest need a GPU. `cpu` and `files` put up to 8 GB into /dev/shm.
"""

import argparse
import csv
import json
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PROGRAM = str(Path(os.environ.get("WIREFFT", "build/wirefft")).resolve())
SCRIPTS = Path(__file__).parent
URL = "udp://127.0.0.1:14993"
STAGES = ("upload", "compute", "download")
REPEATS = int(os.environ.get("REPEATS", 5))


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bench(words: str) -> Any:
    return json.loads(output_of(PROGRAM, "bench", "--json", *words.split()))


def show(words: str) -> Any:
    result = bench(words)
    ceilings = ", ".join(f"{name} {rate / 1e9:.1f}" for name, rate in result["ceilings"].items())
    print(f"wirefft bench {words}\n  ceilings: {ceilings}")
    for run in result["runs"]:
        line = f"  {run['name']}: {run['bits_per_s'] / 1e9:.1f} Gbit/s"
        line += f", {run['ratio']:.0%} of {run['ceiling']}" if run["ratio"] else ""
        line += f"; {run['busiest_stage']} {run['load']:.0%}; error {run['spectrum_error']}"
        if "sent" in run:
            line += f"; placed {run['placed']} of {run['sent']}, lossless {run['lossless']}"
            line += "".join(f", {n} {cause}" for cause, n in run["dropped"].items() if n)
            line += f"; sent at {run['sent_bits_per_s'] / 1e9:.1f}; {run['latency_s']}"
        print(line, flush=True)
    return result


def show_median(flags: str, repeats: int = REPEATS) -> None:
    words = f"memory --duration 0.4 --repeat {repeats} --no-compare {flags}"
    runs = bench(words)["runs"]
    shares = [run["ratio"] for run in runs]
    print(
        f"wirefft bench {words}\n"
        f"  {statistics.median(run['bits_per_s'] for run in runs) / 1e9:.0f} Gbit/s, "
        f"{statistics.median(shares):.1%} of {runs[0]['ceiling']} "
        f"({min(shares):.1%} to {max(shares):.1%}); "
        f"error {max(run['spectrum_error'] for run in runs):.1e}",
        flush=True,
    )


def memory() -> None:
    for flags in (
        "--format ci8",
        "--format ci16_be",
        "--format ci4_be",
        "--format ri8",
        "--format ru2_le --fft 8192",
        "--format ru2_le --fft 8192 -s fft.taps=16",
        "--format ri10_be --fft 65536 -s fft.taps=16 --products stokes",
        "--format ci8 -s fft.overlap=0.75",
    ):
        show_median(flags)


def neighbours() -> None:
    for flags in (
        "--format ci8 --fft 256",
        "--format ci8 --fft 65536",
        "--format ci8 --fft 1048576",
        "--format ru1_le --fft 8192",
        "--format ru2_le --fft 65536",
        "-s fft.overlap=0.5 --products power,max,kurtosis",
        "--format cf32_be --products complex",
    ):
        show_median(flags, repeats=1)


BOARD = "--format ci16_le -s input.header.bytes=16 -s input.header.counter.bytes=8"


def boards() -> None:
    """What each of a board's keys costs, against the first line."""
    for flags in (
        "",
        "-s input.valid_bits=14",
        "-s input.header.trailer=4",
        '-s input.header.fields=({name="a";offset=8;bytes=2;},{name="b";offset=12;bytes=4;})',
    ):
        show_median(f"{BOARD} {flags}")


def channels() -> None:
    for flags in ("", "--format ci4_be -s input.channels.per_packet=256"):
        for size in (1, 1024):
            show_median(f"-s input.preset=ata {flags} --products stokes --fft {size}")


RAWSPEC = (
    'outputs=({path="null:0";fft={size=1048576;};average=51;},'
    '{path="null:1";fft={size=8;};average=128;},{path="null:2";fft={size=1024;};average=3072;})'
)


def analyses() -> None:
    for flags in (
        f"--format ci8 -s fft.window=rect -s {RAWSPEC}",
        "--format ri10_be --fft 65536 -s fft.taps=16 --products complex -s outputs.format=ci8",
        "--format ci8 --fft 32 --average 16",
    ):
        show_median(flags)


def alternatives() -> None:
    show("memory --duration 0.5 --format ci8 --faults 0.01")
    cupy = float(output_of(sys.executable, SCRIPTS / "cupy_baseline.py"))
    print(f"  CuPy: {cupy / 1e9:.1f} Gbit/s")


NETWORK_CASES = (
    ("--veth --no-checksum", 40),
    ("--multicast --no-checksum", 40),
    ("--veth", 60),
    ("--veth --no-checksum --payload 1444", 10),
    ("--sockets 6 -s input.signals=0", 100),
)


def lossless() -> None:
    for flags, gbits in NETWORK_CASES:
        show(f"udp --duration 30 --line-rate {gbits}G {flags}")


def flat_out() -> None:
    """Each case against bare recvmmsg, and then with more than one reader can take."""
    for flags, _ in NETWORK_CASES:
        show(f"udp --duration 0.7 {flags}")
    flags = "--veth --no-checksum -s input.readers=1"
    most = show(f"udp --duration 0.7 {flags}")["lossless"]["udp"]
    show(f"udp --duration 3 --line-rate {1.5 * most / 1e9:.1f}G {flags}")


def write_bare(stream: BinaryIO, header: bytes = b"") -> None:
    stream.writelines([header, *[np.random.default_rng(1).bytes(2**28)] * 30])


def write_dada(stream: BinaryIO) -> None:
    header = b"HDR_SIZE 4096\nNBIT 8\nNDIM 2\nNPOL 2\nNCHAN 64\nTSAMP 0.32\n"
    write_bare(stream, header.ljust(4096, b"\0"))


def write_guppi(stream: BinaryIO) -> None:
    samples = np.random.default_rng(1).bytes(2**27)
    for block in range(60):
        cards = {"BLOCSIZE": 2**27, "OBSNCHAN": 64, "NPOL": 4, "TBIN": 3.2e-7}
        cards |= {"PKTSIZE": 8192, "PKTIDX": block * 2**14}
        lines = [*(f"{key:8}= {value}" for key, value in cards.items()), "END"]
        stream.writelines(["".join(line.ljust(80) for line in lines).encode(), samples])


def write_vdif(stream: BinaryIO) -> None:
    """One thread of 2-bit real samples at 1024 MS/s, in frames of 8000 bytes."""
    per_second = 32000
    frames = np.random.default_rng(1).integers(0, 256, (per_second, 8032), np.uint8)
    header = struct.pack("<6I8x", 0, 0, 1004, 1 << 26, 3 << 24 | 1 << 23 | 512, 0xACABFEED)
    frames[:, :32] = np.frombuffer(header, np.uint8)
    words = frames.view("<u4")
    words[:, 1] = 50 << 24 | np.arange(per_second)
    for second in range(30):
        words[:, 0] = second
        stream.write(frames.data)


def time_bare_read(path: Path, threads: int = 12) -> float:
    """Returns the Gbit/s at which threads copy a file into a ring, and do nothing else."""
    ring, size, piece = np.ones(2**29, np.uint8), path.stat().st_size, 2**24
    with path.open("rb") as stream, ThreadPoolExecutor(threads) as pool:

        def read(at: int) -> int:
            return os.preadv(stream.fileno(), [ring[at % len(ring) :][:piece].data], at)

        begun = time.perf_counter()
        return 8e-9 * sum(pool.map(read, range(0, size, piece))) / (time.perf_counter() - begun)


def show_files(cases: dict[Callable[[BinaryIO], None], list[str]]) -> None:
    """From the first upload to the last row, which leaves out the start of CUDA."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path, spans = Path(folder) / "in", Path(folder) / "trace.csv"
        for write, lines in cases.items():
            with path.open("wb") as stream:
                write(stream)
            bare = statistics.median(time_bare_read(path) for _ in range(3))
            for words in lines:
                flags, rates = [*words.split(), "-s", f"compute.trace={spans}"], []
                for _ in range(REPEATS):
                    spans.unlink(missing_ok=True)
                    command = [PROGRAM, "run", str(path), *flags]
                    subprocess.run(command, cwd=folder, check=True, capture_output=True)
                    _, begins, ends = zip(*read_trace(spans), strict=True)
                    rates.append(8e-9 * path.stat().st_size / (max(ends) - min(begins)))
                print(f"wirefft run {write.__name__.removeprefix('write_')} {words}")
                low, median, high = np.quantile(rates, [0, 0.5, 1])
                print(
                    f"  {median:.0f} Gbit/s ({low:.0f} to {high:.0f}); bare {bare:.0f}", flush=True
                )


def files() -> None:
    detect = "-s detect.path=events -s detect.integration=1ms"
    show_files(
        {
            write_bare: [f"--format ci8 --rate 1G {words}" for words in ("-o null:", detect)],
            write_vdif: ["-o null: --fft 8192"],
            write_dada: ["-o null: --products stokes"],
            write_guppi: ["-o null: --products stokes --fft 1024"],
        }
    )


def read_trace(path: Path) -> list[tuple[str, float, float]]:
    with path.open() as stream:
        return [
            (line["stage"], float(line["begin_s"]), float(line["end_s"]))
            for line in csv.DictReader(stream)
        ]


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def busy_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def receiver_and_reader(flags: str, send: str) -> Iterator[int]:
    """Runs `run` and a C reader of its FFTs, and yields the daemon's process id."""
    name = f"wirefft-benchmark-{os.getpid()}"
    run = f"run {URL} {flags} --products complex -o shm:{name} -s compute.latency=0"
    probe = [str(Path(PROGRAM).with_name("ring-probe")), name, "time"]
    print(f"wirefft {run} &\nring-probe {name} time &\nwirefft {send}", flush=True)
    with (
        subprocess.Popen([PROGRAM, *run.split()]) as receiver,
        subprocess.Popen(probe, stdout=subprocess.PIPE, text=True) as reader,
    ):
        try:
            time.sleep(3)
            yield receiver.pid
        finally:
            receiver.terminate()
        print("  reader:", reader.communicate()[0].splitlines()[0])
    Path("/dev/shm", name).unlink()


def daemon() -> None:
    """`run`, `send` and a C reader as separate processes: idle for 2 s, then 10 Gbit/s for 30 s."""
    send = f"send {URL} --rate 312.5M --payload 8192 --gso --duration 30"
    with receiver_and_reader("--format ci16_be", send) as pid:
        before = busy_s(pid)
        time.sleep(2)
        print(f"  idle: {(busy_s(pid) - before) / 2:.2%} of a core")
        with subprocess.Popen([PROGRAM, *send.split()]):
            for seconds in (3, 26.5):
                time.sleep(seconds)
                print(f"  resident: {resident_mib(pid):.1f} MiB", flush=True)


def shots() -> None:
    """The delay of 5000 triggered records, a packet each and 1 ms apart."""
    flags = f"{BOARD} --rate 204.8M -s input.record_samples=2048"
    send = f"send {URL} {flags} --payload 8192 --speed 0.01 --packets 5000"
    with receiver_and_reader(flags, send):
        output_of(PROGRAM, *send.split())


def gpu_mib() -> int:
    return int(output_of("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"))


def scans() -> None:
    """Starts and stops 200 scans, each with an FFT that is not in use, under 10 Gbit/s. The
    driver's cache is empty, so it must compile kernels for the sizes that are no power of two."""
    sizes = (8, 100, 1024, 6000, 8192, 8198, 65536, 1048576)
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        run = (
            f"run {URL} --format ci16_be -s control.socket={socket} -s control.output_dir={folder}"
        )
        send = f"send {URL} --rate 312.5M --payload 8192 --gso --duration 300"
        print(f"wirefft {run} &\nwirefft {send} &", flush=True)
        env = {**os.environ, "CUDA_CACHE_PATH": f"{folder}/cache"}
        with subprocess.Popen([PROGRAM, *run.split()], env=env) as receiver:
            time.sleep(3)
            with subprocess.Popen([PROGRAM, *send.split()]) as sender:
                try:
                    time.sleep(1)
                    for number in range(1, 201):
                        flags = [f"{number}.fil", "--socket", socket]
                        output_of(PROGRAM, "start", *flags, "--fft", str(sizes[number % 8]))
                        time.sleep(0.03)
                        output_of(PROGRAM, "stop", *flags)
                        if number % 40 == 0:
                            time.sleep(0.3)
                            host, gpu = resident_mib(receiver.pid), gpu_mib()
                            print(f"  after {number}: {host:.1f} MiB resident, {gpu} on the GPU")
                    status = json.loads(output_of(PROGRAM, "status", "--json", "--socket", socket))
                    print(" ", {key: status[key] for key in ("counters", "segments", "latency_s")})
                finally:
                    sender.terminate()
                    receiver.terminate()


def trace(words: str) -> None:
    """How much of the time each stage, and several at once, are under way, from CUDA events."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.csv"
        show(f"memory --duration 1 --no-compare {words} -s compute.trace={path}")
        spans = read_trace(path)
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
    for name in ("ci16_le", "cu2_le", "ri16_le", "ru2_le"):
        run = bench(f"memory --backend cpu --no-compare --format {name}")["runs"][0]
        bits = int(re.findall(r"\d+", name)[0]) * (2 if name[0] == "c" else 1)
        print(f"wirefft bench memory --backend cpu --format {name}")
        print(f"  {run['bits_per_s'] / bits / 1e6:.0f} MS/s")


def run_groups(description: str | None, known: list[Callable[[], None]]) -> None:
    """Runs those that the command line names."""
    groups = {group.__name__: group for group in known}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("groups", nargs="+", choices=groups)
    for name in parser.parse_args().groups:
        groups[name]()


if __name__ == "__main__":
    run_groups(
        __doc__,
        [
            memory,
            neighbours,
            boards,
            channels,
            analyses,
            alternatives,
            overlap,
            lossless,
            flat_out,
            files,
            daemon,
            shots,
            scans,
            cpu,
        ],
    )
