"""Rows from the output `-`."""

import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from wirefft.rows import Rows, check_row_type


def read_header(stream: BinaryIO, name: str) -> tuple[int, np.dtype[Any]]:
    """Reads an .npy header, and returns the number of rows and their dtype."""
    npy: Any = np.lib.format
    try:
        npy.read_magic(stream)
        shape, _, dtype = npy.read_array_header_1_0(stream)
    except ValueError as error:
        raise ValueError(f"{name} does not start with an .npy header") from error
    check_row_type(dtype, name)
    return shape[0], dtype


def read_pipe(stream: BinaryIO | None = None) -> Iterator[Rows]:
    """Yields rows as they arrive, until the end. The default is standard input."""
    source = stream or sys.stdin.buffer
    _, dtype = read_header(source, "the pipe")
    read = getattr(source, "read1", source.read)
    pending = bytearray()
    while piece := read(1 << 20):
        pending += piece
        whole = len(pending) - len(pending) % dtype.itemsize
        if whole:
            yield Rows(np.frombuffer(pending[:whole], dtype))
            del pending[:whole]
    if pending:
        raise EOFError("the pipe ended in the middle of a row")
