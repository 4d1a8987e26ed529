"""Rows from .npy files."""

import glob
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wirefft.pipe import read_header
from wirefft.rows import Rows


@dataclass(frozen=True)
class RowFile:
    """A file as it was when it was opened."""

    path: Path
    about: dict[str, Any]
    dtype: np.dtype[Any]
    offset: int
    count: int

    @classmethod
    def at(cls, path: Path) -> "RowFile":
        with path.open("rb") as stream:
            count, dtype = read_header(stream, str(path))
            offset = stream.tell()
        # The header of a saved pipe says 0 rows, and that of a truncated file says too many.
        present = (path.stat().st_size - offset) // dtype.itemsize
        sidecar = Path(f"{path}.json")
        # A power cut can leave the sidecar of an open file empty.
        about = json.loads(sidecar.read_bytes() or "{}") if sidecar.exists() else {}
        return cls(path, about, dtype, offset, min(count or present, present))

    def mapped(self) -> Rows:
        if not self.count:
            return self.read(0, 0)
        return Rows(np.memmap(self.path, self.dtype, "r", self.offset, (self.count,)), self.about)

    def read(self, first: int, count: int) -> Rows:
        at = self.offset + first * self.dtype.itemsize
        return Rows(
            np.fromfile(self.path, self.dtype, min(count, self.count - first), offset=at),
            self.about,
        )


def open_file(path: str | os.PathLike[str]) -> Rows:
    """Maps the file, so it may be larger than memory, or still growing."""
    return RowFile.at(Path(path)).mapped()


class FileSet:
    """The files of one output, in order. Iterating maps one at a time."""

    def __init__(self, paths: list[Path]) -> None:
        self.files = [RowFile.at(path) for path in paths]

    def __len__(self) -> int:
        """The total number of rows."""
        return sum(file.count for file in self.files)

    def __iter__(self) -> Iterator[Rows]:
        return (file.mapped() for file in self.files)

    def chunks(self, most_bytes: int = 32 << 20) -> Iterator[Rows]:
        """Yields all rows, in pieces of bounded size. No piece spans two files."""
        for file in self.files:
            step = max(1, most_bytes // file.dtype.itemsize)
            for first in range(0, file.count, step):
                yield file.read(first, step)

    def load(self) -> Rows:
        """All rows in memory, with the first file's sidecar."""
        if any(file.dtype != self.files[0].dtype for file in self.files):
            raise ValueError("the files' rows differ in shape; iterate over the set instead")
        joined = np.empty(len(self), self.files[0].dtype)
        at = 0
        for rows in self:
            joined[at : at + len(rows)] = rows.array
            at += len(rows)
        return Rows(joined, self.files[0].about)


def split_number(path: Path) -> tuple[str, int]:
    """Splits out.2.npy into ("out", 2), and out.npy into ("out", 0)."""
    stem, number = re.findall(r"(?s)^(.*?)(?:\.(\d+))?\.[^.]*$|$", str(path))[0]
    return stem, int(number or 0)


def sort_key(path: Path) -> tuple[list[str], int]:
    """Sorts numbers by value: scan-2.npy before scan-10.npy, and out.2.npy before out.10.npy."""
    stem, number = split_number(path)
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", stem)], number


def successors(first: Path) -> set[Path]:
    """The numbered files that continue `first`: out.1.npy, out.2.npy, ... for out.npy.

    Files from an earlier run are left out. They remain when --force overwrites only `first`. So is
    a file that was asked for by its numbered name, as 433.92.npy beside 433.npy.
    """

    def about(path: Path) -> dict[str, Any]:
        return RowFile.at(path).about if path.exists() else {}

    stem, since_ns = str(first.with_suffix("")), about(first).get("run_ns", 0)
    later = first.parent.glob(f"{glob.escape(first.stem)}.*{first.suffix}")
    sidecars = {path: about(path) for path in later if split_number(path)[0] == stem}
    return {
        path
        for path, sidecar in sidecars.items()
        if sidecar.get("run_ns", 0) >= since_ns
        and Path(sidecar.get("output", "")).name != path.name
    }


def open_set(*names: str | os.PathLike[str]) -> FileSet:
    """Each name is a folder, a glob or a file. out.npy also selects out.1.npy, out.2.npy, ..."""
    found: set[Path] = set()
    for name in map(Path, names):
        if name.is_dir():
            matches = set(name.rglob("*.npy"))
        else:
            matches = successors(name)
            matches |= {name} if name.exists() else set(map(Path, glob.glob(str(name))))
        if not matches:
            raise FileNotFoundError(f"no file matches {name}")
        found |= matches
    return FileSet(sorted(found, key=sort_key))
