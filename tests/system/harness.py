"""Runs the real program. The environment picks it, and what it runs on:

WIREFFT           the program (default: build/wirefft)
WIREFFT_BACKEND   cpu (default) or cuda
WIREFFT_SETTINGS  KEY=VALUE words that every run gets, unless a test sets the key itself
WIREFFT_WRAPPER   a command to put before the program, such as compute-sanitizer
WIREFFT_CORPUS    a folder of real captures (default: ../shared/corpus); skipped if absent
WIREFFT_RELEASED  a folder of files that releases stored (default: ../shared/released); likewise
"""

import contextlib
import http.client
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import wire

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("WIREFFT", ROOT / "build/wirefft")).resolve()
BACKEND = os.environ.get("WIREFFT_BACKEND", "cpu")
CORPUS = Path(os.environ.get("WIREFFT_CORPUS", ROOT.parent / "shared/corpus")).resolve()
RELEASED = Path(os.environ.get("WIREFFT_RELEASED", ROOT.parent / "shared/released")).resolve()
WRAPPER = shlex.split(os.environ.get("WIREFFT_WRAPPER", ""))
SETTINGS = dict(word.split("=", 1) for word in os.environ.get("WIREFFT_SETTINGS", "").split())
FAULTY_ENGINE = PROGRAM.parent / "faulty-engine.so"
HAS_SANITIZER = PROGRAM.exists() and re.search(rb"__[at]san_init", PROGRAM.read_bytes()) is not None
TIMEOUT_S = 120


def as_flags(settings):
    flags = []
    for key, value in settings.items():
        flags += ["-s", f"{key}={str(value).lower() if isinstance(value, bool) else value}"]
    return flags


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def free_port(kind=socket.SOCK_DGRAM):
    """Below the kernel's own range and apart for each worker, so that no one else takes it."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    rng = np.random.default_rng()
    for port in 10000 + worker * 600 + rng.permutation(600):
        with socket.socket(socket.AF_INET, kind) as probe:
            try:
                probe.bind(("127.0.0.1", int(port)))
            except OSError:
                continue
            return int(port)
    raise AssertionError("no free port")


def send(packets, port, host="127.0.0.1", pause_every=32):
    """Slowly enough for a default socket buffer."""
    with socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM
    ) as out:
        for index, packet in enumerate(packets, 1):
            out.sendto(packet, (host, port))
            if pause_every and index % pause_every == 0:
                time.sleep(0.002)


def assert_no_sanitizer_report(text):
    assert "Sanitizer" not in text, text
    assert "runtime error" not in text, text


def is_mapped(path, program):
    """Whether a process of this name has the file in its memory."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text().strip() == program and path in (
                process / "maps"
            ).read_text():
                return True
    return False


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def find_tool(name):
    """Also in the unpacked copy that `scripts/setup ci` makes."""
    return shutil.which(name, path=f"{ROOT}/.tools/usr/bin:{os.environ['PATH']}")


def request(address, route, method="GET", headers=None, body=None):
    """`address` is a UNIX socket's path, or a TCP port on loopback. Returns status and body."""
    connection = http.client.HTTPConnection(
        "127.0.0.1", address if isinstance(address, int) else 0, 30
    )
    if not isinstance(address, int):
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(30)
        connection.sock.connect(address)
    try:
        connection.request(method, route, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Daemon:
    """A live run, started and stopped as systemd would."""

    def __init__(self, command, folder, env):
        # A test's own folder can be too deep for a socket's path.
        self.private = tempfile.TemporaryDirectory(prefix="wirefft-")
        self.socket = f"{self.private.name}/control"
        address = f"{self.private.name}/notify"
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind(address)
        self.heard = []
        self.listener = threading.Thread(target=self.listen)
        self.listener.start()
        command = [
            *command[: command.index("run") + 1],
            "-s",
            f"control.socket={self.socket}",
            *command[command.index("run") + 1 :],
        ]
        self.log_path = Path(self.private.name) / "log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, stderr=log, env={**env, "NOTIFY_SOCKET": address}
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def listen(self):
        """Without pause, as systemd does: a full socket would block the daemon."""
        while notice := self.notices.recv(4096):
            self.heard += notice.decode().splitlines()

    def wait_for_notice(self, text, since=0):
        def has_come():
            return any(text in line for line in self.heard[since:])

        wait_for(lambda: has_come() or self.process.poll() is not None, text, 60)
        assert has_come(), self.log

    def get(self, route):
        return request(self.socket, route)

    def status(self):
        return json.loads(self.get("/status")[1])

    def wait_for_health(self, status, words=""):
        def has_it():
            answer = self.get("/health")
            return answer[0] == status and words in answer[1]

        wait_for(has_it, f"health {status} {words}")
        # A run is healthy already while its first rows fill.
        if status == 200:
            wait_for(lambda: all(out["rows"] for out in self.status()["outputs"]), "rows")

    def wait(self, status=0):
        self.process.wait(TIMEOUT_S)
        assert_no_sanitizer_report(self.log)
        assert self.process.returncode == status, self.log
        return self.log

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        if self.listener.is_alive():
            self.notices.shutdown(socket.SHUT_RD)
            self.listener.join()
        self.notices.close()
        self.private.cleanup()


class Wirefft:
    """The program, working in one test's folder."""

    def __init__(self, folder):
        self.folder = folder
        # Shared by the tests of one worker, which so measure each FFT plan once.
        self.env = {**os.environ, "XDG_CACHE_HOME": str(folder.parent)}
        self.prefix = []
        self.daemons = []
        self.senders = []

    def command(self, name, arguments, settings):
        base = {"compute.backend": BACKEND, **SETTINGS} if name in ("run", "check") else {}
        flags = as_flags({**base, **(settings or {})})
        return [
            *self.prefix,
            *(WRAPPER if base else []),
            str(PROGRAM),
            name,
            *flags,
            *map(str, arguments),
        ]

    def call(self, name, *arguments, settings=None, status=0, stdin=b"", **keywords):
        """Returns all that it printed."""
        result = subprocess.run(
            self.command(name, arguments, settings),
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT_S,
            check=False,
            **keywords,
        )
        text = (result.stdout + result.stderr).decode(errors="replace")
        assert_no_sanitizer_report(text)
        assert result.returncode == status, text
        return text

    def run(self, *arguments, **keywords):
        return self.call("run", *arguments, **keywords)

    def inspect(self, *arguments, **keywords):
        command = self.command("inspect", [*arguments, "--json"], keywords.pop("settings", None))
        return json.loads(
            subprocess.check_output(command, cwd=self.folder, env=self.env, **keywords)
        )

    def start(self, *arguments, settings=None):
        small = {"compute.ring_size": "64MiB", "input.socket_buffer": "16MiB"}
        command = self.command("run", arguments, {**small, **(settings or {})})
        self.daemons.append(Daemon(command, self.folder, self.env))
        self.daemons[-1].wait_for_notice("READY=1")
        return self.daemons[-1]

    def keep_sending(self, url, *arguments):
        """A tone at 1/8 of 256 kS/s, for as long as the test lasts, or a minute."""
        flags = [url, "--rate", "256k", "--payload", 1024, "--duration", 60, *arguments]
        self.senders.append(
            subprocess.Popen(self.command("send", flags, None), stderr=subprocess.DEVNULL)
        )
        return self.senders[-1]

    def write(self, name, data):
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def capture(self, packets, name="in.pcap"):
        return self.write(name, wire.pcap([wire.ethernet(packet) for packet in packets]))

    def analyse(self, packets, *arguments, **keywords):
        """Runs on a capture of these packets, and returns the rows of the first file."""
        for old in self.folder.glob("out*"):
            old.unlink()
        self.log = self.run(self.capture(packets), "-o", "out.npy", *arguments, **keywords)
        return self.rows()

    def rows(self, name="out.npy"):
        return np.load(self.folder / name)

    def sidecar(self, name="out.npy"):
        return json.loads((self.folder / f"{name}.json").read_text())

    def events(self, name="events.jsonl"):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def files(self, pattern="out*.npy"):
        """In order of their numbers."""
        names = [path.name for path in self.folder.glob(pattern)]
        return sorted(names, key=lambda name: (len(name), name))

    def dropped(self):
        """Over all files, by cause, leaving out the causes that had none."""
        totals = {}
        for name in self.files():
            for cause, count in self.sidecar(name)["counters"]["dropped"].items():
                totals[cause] = totals.get(cause, 0) + count
        return {cause: count for cause, count in totals.items() if count}

    def break_engine(self, fault):
        """Puts the CPU engine with a fault of tests/faulty_engine.c in the CUDA engine's place."""
        self.env |= {"WIREFFT_CUDA_MODULE": str(FAULTY_ENGINE), "WIREFFT_FAULT": fault}

    def break_libc(self, fault):
        """Preloads a fault of tests/faulty_libc.c, which ASan must allow to come before it."""
        self.env |= {
            "LD_PRELOAD": str(PROGRAM.parent / "faulty-libc.so"),
            "WIREFFT_LIBC_FAULT": fault,
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
