"""Rows from an output shm:NAME or gpu:NAME. docs/reading.md gives the layout."""

import ast
import ctypes
import fcntl
import json
import mmap
import os
import platform
import struct
import threading
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wirefft.gpu import GpuMemory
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
    "gpu_row_bytes": ("u8", 1792),
    "gpu_first_slot": ("u8", 1800),
    "gpu_bus_address": ("S32", 1808),
    "gpu_handle": ("V64", 1840),
    "row_type": ("S2048", 2048),
}
LIVE, ENDED, REPLACED = 1, 2, 3
SYS_FUTEX = {"x86_64": 202, "aarch64": 98, "riscv64": 98, "ppc64le": 221}.get(platform.machine())
LIBC = ctypes.CDLL(None)
# Each turn of a loop switches the GPU between the two processes, so rows gather for this long.
GPU_TURN_S = 0.004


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

    @property
    def on_gpu(self) -> bool:
        """Whether the products are in GPU memory, for `from_dlpack` to take."""
        return False

    def is_intact(self) -> bool:
        """Whether the writer has left the rows alone so far. On the host they are a copy."""
        return True


def head_of(dtype: np.dtype[Any], size: int) -> np.dtype[Any]:
    """The fields that lie within the first bytes."""
    fields = {name: item for name, item in (dtype.fields or {}).items() if item[1] < size}
    parts: Any = {"names": list(fields), "itemsize": size}
    parts["formats"], parts["offsets"] = zip(*(item[:2] for item in fields.values()), strict=True)
    head: np.dtype[Any] = np.dtype(parts)
    return head


class Generation:
    """One mapped ring file. A restart or a change of the rows' format replaces the file."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size < 4096 or file.read(12) != b"wirefft\0" + np.uint32(1).tobytes():
                raise ValueError(f"{path} is no wirefft ring of version 1")
            self.memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            self.fd = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.fd)
        self.is_gpu = path.name.startswith("gpu:")
        self.gpu: GpuMemory | None = None
        self.lent: int | None = None  # the first of the rows that were last read
        self.inode = status.st_ino
        self.header = {
            name: np.frombuffer(self.memory, kind, 1, at) for name, (kind, at) in FIELDS.items()
        }
        npy: Any = np.lib.format
        self.dtype = npy.descr_to_dtype(ast.literal_eval(self.header["row_type"][0].decode()))
        self.head_dtype = head_of(self.dtype, self["row_bytes"])
        self.n_slots = self["n_slots"]
        self.sequences = np.frombuffer(self.memory, "u8", 2 * self.n_slots, self["slots_at"])[::2]
        self.about: dict[str, Any] = {}
        self.about_sequence = -1

    def __getitem__(self, name: str) -> int:
        return int(self.header[name][0])

    def state(self) -> int:
        """The writer of a gpu: ring holds a lock on it, so one that was killed shows too."""
        query = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0)
        lock = fcntl.fcntl(self.fd, fcntl.F_OFD_GETLK, query) if self.is_gpu else query
        is_gone = struct.unpack_from("h", lock)[0] == fcntl.F_UNLCK
        return ENDED if is_gone and self["state"] == LIVE else self["state"]

    def open_gpu(self) -> bool:
        """Returns whether the rows can be read. GPU memory goes with a ring that is not live."""
        if self.gpu or not self["gpu_row_bytes"]:
            return True
        address, handle = self.header["gpu_bus_address"][0], self.header["gpu_handle"].tobytes()
        try:
            size = self.n_slots * self["gpu_row_bytes"]
            memory = GpuMemory(bytes(address), handle, size) if self.state() == LIVE else None
        except OSError:
            if self.state() == LIVE:
                raise
            return False
        self.gpu = memory if self.state() == LIVE else None
        return self.gpu is not None

    def gpu_slot(self, number: int) -> int:
        return (number - self["first_row"] + self["gpu_first_slot"]) % self.n_slots

    def are_intact(self, number: int, count: int) -> Any:
        index = (number - self["first_row"]) % self.n_slots
        fence()
        return self.sequences[index : index + count] == np.arange(
            number + 1, number + count + 1, dtype="u8"
        )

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
        count = min(max_rows, self.n_slots - max(index, self.gpu_slot(number) if self.gpu else 0))
        size = self["row_bytes"]
        at = self["rows_at"] + index * size
        fence()
        data = np.frombuffer(self.memory, "u1", count * size, at).copy()
        is_intact = self.are_intact(number, count)
        first = int(is_intact.argmax()) if is_intact.any() else count
        end = first + int(np.logical_and.accumulate(is_intact[first:]).sum())
        return number + first, data[first * size : end * size].view(self.head_dtype)

    def wait(self, futex_value: int, seconds: float) -> None:
        if SYS_FUTEX is None:
            time.sleep(min(seconds, 0.001))
            return
        timespec = (ctypes.c_long * 2)(0, int(seconds * 1e9))
        address = ctypes.c_void_p(self.header["futex"].ctypes.data)
        LIBC.syscall(
            ctypes.c_long(SYS_FUTEX), address, 0, ctypes.c_uint32(futex_value), timespec, None, 0
        )


@dataclass(frozen=True)
class GpuRows(RingRows):
    """`array` has all fields but the products, which lie in the ring itself."""

    ring: Generation = field(kw_only=True, repr=False)

    def __getitem__(self, name: str) -> Any:
        if self.ring.gpu is None or name not in self.products:
            return self.array[name]
        first = self.ring.gpu_slot(self.number)
        return self.ring.gpu.field(self.dtype, slice(first, first + len(self)), name)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.ring.dtype
        return dtype

    @property
    def on_gpu(self) -> bool:
        return True

    def is_intact(self) -> bool:
        """Waits for this process's work on the GPU first. If false, discard what came of that."""
        if self.ring.gpu:
            self.ring.gpu.context.synchronize()
        return bool(self.ring.are_intact(self.number, len(self)).all())


class Ring:
    """A reader that never slows the writer, returns only whole rows, and survives its restarts.

    The ring need not exist yet. Iterating waits for rows for ever or, on a gpu: ring, until
    `has_ended`.
    """

    def __init__(self, name: str, start: Literal["now", "oldest"] = "now") -> None:
        self._path = Path("/dev/shm", name.removeprefix("shm:"))
        self._generation: Generation | None = None
        self._next = self._accounted = self._missed = 0
        self._attach()
        # A ring that has the name although it is replaced holds the rows of an earlier run.
        state = self._generation.state() if self._generation else None
        if self._generation and (start == "now" or state == REPLACED):
            self._next = self._generation["next_row"]
        self._predates_end = start != "now" or state != ENDED

    @property
    def has_ended(self) -> bool:
        """Whether the writer has exited and all its rows are read. Another may start.

        For shm: it must have exited cleanly. From "now", a run that ended before the ring was
        opened does not count.
        """
        current = self._generation if self._predates_end else None
        return (
            current is not None and current.state() == ENDED and self._next >= current["next_row"]
        )

    def read(self, timeout: float | None = None, most_bytes: int | None = None) -> RingRows | None:
        """Returns the unread rows, waiting if there are none, or None after `timeout` seconds.

        By default it returns at most 4 MiB of them, or on a GPU a quarter of the ring.
        """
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
        while not (self._path.name.startswith("gpu:") and self.has_ended):
            if rows := self.read(0.1):
                due = time.monotonic() + (GPU_TURN_S if rows.on_gpu else 0)
                yield rows
                if (left := due - time.monotonic()) > 0:
                    time.sleep(left)

    def _read_rows(self, current: Generation, most_bytes: int | None) -> RingRows | None:
        if not current.open_gpu():
            self._next = current["next_row"]
            return None
        if current.gpu and current.lent is not None and not current.are_intact(current.lent, 1)[0]:
            self._skip_ahead(current)
        size = current.dtype.itemsize
        most_bytes = most_bytes or (current.n_slots * size // 4 if current.gpu else 4 << 20)
        while self._next < (end := current["next_row"]):
            self._next = max(self._next, end - current.n_slots)
            max_rows = min(end - self._next, max(1, most_bytes // size))
            number, array = current.copy(self._next, max_rows)
            self._next = number + len(array)
            if len(array):
                missed = self._missed + number - self._accounted
                self._accounted, self._missed, current.lent = self._next, 0, number
                members = array, current.sidecar(), number, missed, current["generation"]
                return GpuRows(*members, ring=current) if current.gpu else RingRows(*members)
            if current["next_row"] > end:
                self._skip_ahead(current)
        return None

    def _skip_ahead(self, current: Generation) -> None:
        """The writer has overwritten rows that were in use. That could happen every time while the
        reader stays at the oldest row, so it goes on in the newest quarter of the ring."""
        self._next = max(self._next, current["next_row"] - current.n_slots // 4 - 1)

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
