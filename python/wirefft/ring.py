"""Rows from an output shm:NAME. docs/reading.md gives the layout."""

import ast
import ctypes
import json
import mmap
import os
import platform
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wirefft.rows import Rows

FIELDS = {
    "magic": ("S8", 0),
    "version": ("u4", 8),
    "state": ("u4", 12),
    "lineage": ("u8", 16),
    "generation": ("u8", 24),
    "first_row": ("u8", 32),
    "n_slots": ("u8", 40),
    "row_bytes": ("u8", 48),
    "slots_at": ("u8", 56),
    "rows_at": ("u8", 64),
    "sidecar_at": ("u8", 72),
    "next_row": ("u8", 128),
    "bell": ("u4", 136),
    "sidecar_sequence": ("u4", 140),
    "sidecar_bytes": ("u8", 144),
    "row_type": ("S2048", 2048),
}
ENDED = 2
FUTEX = {"x86_64": 202, "aarch64": 98, "riscv64": 98, "ppc64le": 221}.get(platform.machine())
LIBC = ctypes.CDLL(None)


def fence() -> None:
    """Python has no memory barrier of its own, but a lock has one."""
    with threading.Lock():
        pass


@dataclass(frozen=True)
class RingRows(Rows):
    """Consecutive rows. `missed` lie between the last that were read and these."""

    number: int = 0
    missed: int = 0
    generation: int = 0


class Generation:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size < 4096 or file.read(12) != b"wirefft\0" + np.uint32(1).tobytes():
                raise ValueError(f"{path} is no wirefft ring of version 1")
            self.memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.inode = status.st_ino
        self.header = {
            name: np.frombuffer(self.memory, kind, 1, at) for name, (kind, at) in FIELDS.items()
        }
        npy: Any = np.lib.format
        self.dtype = npy.descr_to_dtype(ast.literal_eval(self.header["row_type"][0].decode()))
        self.n_slots = self["n_slots"]
        self.sequences = np.frombuffer(self.memory, "u8", 2 * self.n_slots, self["slots_at"])[::2]
        self.about: dict[str, Any] = {}
        self.about_sequence = -1

    def __getitem__(self, name: str) -> int:
        return int(self.header[name][0])

    def sidecar(self) -> dict[str, Any]:
        sequence = self["sidecar_sequence"]
        if sequence != self.about_sequence and sequence % 2 == 0:
            fence()
            text = self.memory[self["sidecar_at"] : self["sidecar_at"] + self["sidecar_bytes"]]
            fence()
            if self["sidecar_sequence"] == sequence:
                self.about, self.about_sequence = json.loads(text), sequence
        return self.about

    def copy(self, number: int, most: int) -> tuple[int, Any]:
        """Of the published rows from this one on, the number of the first that is whole, and the
        whole ones that follow it. With none, the number from which to try again."""
        index = (number - self["first_row"]) % self.n_slots
        count = min(most, self.n_slots - index)
        at, size = self["rows_at"] + index * self.dtype.itemsize, self.dtype.itemsize
        fence()
        data = np.frombuffer(self.memory, "u1", count * size, at).copy()
        fence()
        wanted = np.arange(number + 1, number + count + 1, dtype="u8")
        is_whole = self.sequences[index : index + count] == wanted
        first = int(is_whole.argmax()) if is_whole.any() else count
        end = first + int(np.logical_and.accumulate(is_whole[first:]).sum())
        return number + first, data[first * size : end * size].view(self.dtype)

    def doze(self, bell: int, seconds: float) -> None:
        if FUTEX is None:
            time.sleep(min(seconds, 0.001))
            return
        timespec = (ctypes.c_long * 2)(0, int(seconds * 1e9))
        address = ctypes.c_void_p(self.header["bell"].ctypes.data)
        LIBC.syscall(ctypes.c_long(FUTEX), address, 0, ctypes.c_uint32(bell), timespec, None, 0)


class Ring:
    """Never slows the writer, gives only whole rows, and carries on across its restarts.

    The ring need not exist yet. Iterating waits for rows for ever.
    """

    def __init__(self, name: str, start: Literal["now", "oldest"] = "now") -> None:
        self._path = Path("/dev/shm", name.removeprefix("shm:"))
        self._generation: Generation | None = None
        self._next = self._accounted = self._missed = 0
        self._attach()
        if self._generation and start == "now":
            self._next = self._generation["next_row"]

    @property
    def has_ended(self) -> bool:
        """The writer has ended in good order and all its rows are read. Another may yet start."""
        now = self._generation
        return now is not None and now["state"] == ENDED and self._next >= now["next_row"]

    def read(self, timeout: float | None = None, most_bytes: int = 4 << 20) -> RingRows | None:
        """The rows that wait, or else the next; None after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            now = self._generation
            bell = now["bell"] if now else 0
            if now and (rows := self._take(now, most_bytes)):
                return rows
            if self._attach():
                continue
            if (left := deadline - time.monotonic()) <= 0:
                return None
            if now:
                now.doze(bell, min(left, 0.1))
            else:
                time.sleep(min(left, 0.01))

    def __iter__(self) -> Iterator[RingRows]:
        return iter(self.read, None)

    def _take(self, now: Generation, most_bytes: int) -> RingRows | None:
        while self._next < (end := now["next_row"]):
            self._next = max(self._next, end - now.n_slots)
            most = min(end - self._next, max(1, most_bytes // now.dtype.itemsize))
            number, array = now.copy(self._next, most)
            self._next = number + len(array)
            if len(array):
                missed = self._missed + number - self._accounted
                self._accounted, self._missed = self._next, 0
                return RingRows(array, now.sidecar(), number, missed, now["generation"])
            # Overtaken. At the ring's very tail that could happen again and again.
            if now["next_row"] > end:
                self._next = max(self._next, now["next_row"] - now.n_slots // 4)
        return None

    def _attach(self) -> bool:
        """Moves to the ring that the name now leads to, once the last one is read."""
        old = self._generation
        try:
            if old and self._path.stat().st_ino == old.inode:
                return False
            if old and self._next < old["next_row"]:
                return True
            self._generation = Generation(self._path)
        except FileNotFoundError:
            return False
        if old and old["lineage"] != self._generation["lineage"]:
            self._missed += old["next_row"] - self._accounted
            self._accounted = 0
        self._next = self._generation["first_row"]
        return True
