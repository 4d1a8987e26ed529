"""Reads the rows that wirefft writes, from files, a pipe, HTTP or shared memory.

rows = wirefft.open_file("out.npy")
rows["power"]  # [row, signal, bin]
rows.frequency_hz(), rows.time
"""

from wirefft.files import FileSet, open_file, open_set
from wirefft.pipe import read_pipe
from wirefft.ring import Ring, RingRows
from wirefft.rows import Rows
from wirefft.url import read_url

__all__ = ["FileSet", "Ring", "RingRows", "Rows", "open_file", "open_set", "read_pipe", "read_url"]
