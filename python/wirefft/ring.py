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
    "futex": ("u4", 136),
    "sidecar_sequence": ("u4", 140),
    "sidecar_bytes": ("u8", 144),
    "row_type": ("S2048", 2048),
}
ENDED, REPLACED = 2, 3
SYS_FUTEX = {"x86_64": 202, "aarch64": 98, "riscv64": 98, "ppc64le": 221}.get(platform.machine())
LIBC = ctypes.CDLL(None)


def fence() -> None:
    """Python has no memory barrier of its own, but a lock has one."""
    with threading.Lock():
        pass


@dataclass(frozen=True)
class RingRows(Rows):
    """Consecutive rows. `missed` counts the rows skipped between the previous read and these."""

    number: int = 0
    missed: int = 0
    generation: int = 0


class Generation:
    """One mapped ring file. A restart or a change of the rows' format replaces the file."""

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

    def copy(self, number: int, max_rows: int) -> tuple[int, Any]:
        """Copies up to `max_rows` published rows, starting at row `number`.

        Returns the number of the first row that the writer did not overwrite during the copy,
        and the consecutive intact rows from there. If no row is intact, returns the number at
        which to try again, and an empty array.
        """
        index = (number - self["first_row"]) % self.n_slots
        count = min(max_rows, self.n_slots - index)
        at, size = self["rows_at"] + index * self.dtype.itemsize, self.dtype.itemsize
        fence()
        data = np.frombuffer(self.memory, "u1", count * size, at).copy()
        fence()
        expected = np.arange(number + 1, number + count + 1, dtype="u8")
        is_intact = self.sequences[index : index + count] == expected
        first = int(is_intact.argmax()) if is_intact.any() else count
        end = first + int(np.logical_and.accumulate(is_intact[first:]).sum())
        return number + first, data[first * size : end * size].view(self.dtype)

    def wait(self, futex_value: int, seconds: float) -> None:
        if SYS_FUTEX is None:
            time.sleep(min(seconds, 0.001))
            return
        timespec = (ctypes.c_long * 2)(0, int(seconds * 1e9))
        address = ctypes.c_void_p(self.header["futex"].ctypes.data)
        LIBC.syscall(
            ctypes.c_long(SYS_FUTEX), address, 0, ctypes.c_uint32(futex_value), timespec, None, 0
        )


class Ring:
    """A reader that never slows the writer, returns only whole rows, and survives its restarts.

    The ring need not exist yet. Iterating waits for rows for ever.
    """

    def __init__(self, name: str, start: Literal["now", "oldest"] = "now") -> None:
        self._path = Path("/dev/shm", name.removeprefix("shm:"))
        self._generation: Generation | None = None
        self._next = self._accounted = self._missed = 0
        self._attach()
        # A ring that has the name although it is replaced holds the rows of an earlier run.
        state = self._generation["state"] if self._generation else None
        if self._generation and (start == "now" or state == REPLACED):
            self._next = self._generation["next_row"]
        self._predates_end = start != "now" or state != ENDED

    @property
    def has_ended(self) -> bool:
        """Whether the writer has exited cleanly and all its rows are read. Another may start.

        From "now", a run that ended before the ring was opened does not count.
        """
        current = self._generation if self._predates_end else None
        return (
            current is not None and current["state"] == ENDED and self._next >= current["next_row"]
        )

    def read(self, timeout: float | None = None, most_bytes: int = 4 << 20) -> RingRows | None:
        """Returns the unread rows, waiting if there are none, or None after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            current = self._generation
            futex_value = current["futex"] if current else 0
            if current and (rows := self._read_rows(current, most_bytes)):
                return rows
            if self._attach():
                continue
            if (left := deadline - time.monotonic()) <= 0:
                return None
            if current:
                current.wait(futex_value, min(left, 0.1))
            else:
                time.sleep(min(left, 0.01))

    def __iter__(self) -> Iterator[RingRows]:
        return iter(self.read, None)

    def _read_rows(self, current: Generation, most_bytes: int) -> RingRows | None:
        while self._next < (end := current["next_row"]):
            self._next = max(self._next, end - current.n_slots)
            max_rows = min(end - self._next, max(1, most_bytes // current.dtype.itemsize))
            number, array = current.copy(self._next, max_rows)
            self._next = number + len(array)
            if len(array):
                missed = self._missed + number - self._accounted
                self._accounted, self._missed = self._next, 0
                return RingRows(array, current.sidecar(), number, missed, current["generation"])
            # The writer overwrote the rows during the copy. That could happen every time while
            # the reader stays at the oldest row, so skip to the newest quarter of the ring.
            if current["next_row"] > end:
                self._next = max(self._next, current["next_row"] - current.n_slots // 4)
        return None

    def _attach(self) -> bool:
        """Maps the file that now has the ring's name, once the old file's rows are all read.

        Returns whether the caller should look for rows again.
        """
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
        self._predates_end = True
        return True
