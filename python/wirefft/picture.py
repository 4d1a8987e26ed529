"""Reduces any number of rows to a picture of fixed size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirefft.files import FileSet, RowFile
from wirefft.rows import Rows

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Picture:
    """Values are linear, and NaN where data is missing. A column holds the maximum of its bins."""

    edges_hz: Floats
    start_ns: int
    seconds: float
    line_seconds: float  # the last line may reach beyond `seconds`
    waterfall: Floats  # [line, column]: the mean of that line's frames
    mean: Floats
    highest: Floats


def levels(rows: Rows, product: str, plane: int) -> NDArray[Any]:
    values = rows[product][:, plane]
    if product != "complex":
        return np.abs(values) if product == "cross" else values
    is_integer = values.dtype.kind == "i"
    power = np.square(values, dtype=float).sum(axis=-1) if is_integer else np.abs(values) ** 2
    return np.where(rows["frames"][:, plane, None] > 0, power, np.nan)


def mean_levels(files: FileSet, product: str, plane: int) -> Floats:
    """Returns each bin's mean over all rows, or NaN where that is 0 or missing."""
    sums, counts = np.zeros((2, files.files[0].read(0, 0).bins))
    for rows in files.chunks(8 << 20):
        values = levels(rows, product, plane)
        weights = np.isfinite(values) * frames_of(rows, product, plane)[:, None]
        sums += np.sum(np.where(weights, values, 0) * weights, axis=0, dtype=float)
        counts += weights.sum(axis=0)
    return np.asarray(np.where(sums != 0, sums, np.nan) / np.maximum(counts, 1))


def frames_of(rows: Rows, product: str, plane: int) -> Floats:
    counts = rows["pair_frames"] if product in ("cross", "stokes") else rows["frames"]
    return np.asarray(counts[:, 0 if product == "stokes" else plane], float)


def end_ns(file: RowFile) -> int:
    """Returns when the file's last row ends. The input may have ended before it was full."""
    last = file.read(file.count - 1, 1)
    frames = int(last["frames"].max())
    share = frames / file.about["average"] if file.about and frames else 1
    return int(last["time_ns"][0]) + round(share * row_ns(file))


def row_ns(file: RowFile) -> float:
    if file.about:
        return float(1e9 * file.about["average"] * file.about["hop"] / file.about["sample_rate_hz"])
    first = file.read(0, 2)
    return float(np.diff(first["time_ns"])[0] if len(first) > 1 else 1e9 / first["bin_width_hz"][0])


def extent(files: FileSet, signal: int) -> tuple[Floats, int, int, float]:
    """Returns [lowest edge, highest edge, widest bin] in Hz, then in ns the times of the first
    and last rows and the duration of the longest row."""
    low, high, width, first_ns, last_ns = np.inf, -np.inf, 0.0, 2**63, -(2**63)
    for file in files.files:
        # Only a saved pipe can change its tuning within a file.
        ends = (
            [file.read(0, 1), file.read(file.count - 1, 1)] if file.about and file.count else None
        )
        for rows in ends or FileSet([file.path]).chunks():
            edge = rows["first_frequency_hz"][:, signal] - rows["bin_width_hz"] / 2
            low = min(low, edge.min())
            high = max(high, (edge + rows.bins * rows["bin_width_hz"]).max())
            width = max(width, rows["bin_width_hz"].max())
            first_ns = min(first_ns, int(rows["time_ns"].min()))
            last_ns = max(last_ns, int(rows["time_ns"].max()))
    longest = max(row_ns(file) for file in files.files if file.count)
    return np.array([low, high, width]), first_ns, last_ns, longest


def split_by_segment(rows: Rows) -> list[Rows]:
    boundaries = np.flatnonzero(np.diff(rows["segment"])) + 1
    return [Rows(array, rows.about) for array in np.split(rows.array, boundaries)]


def make_picture(
    files: FileSet,
    product: str,
    plane: int,
    most_columns: int = 1400,
    most_lines: int = 700,
    divisor: Floats | None = None,
) -> Picture:
    signal = 0 if product in ("cross", "stokes") else plane
    (low, high, width), first_ns, last_ns, step_ns = extent(files, signal)
    n_columns = int(np.clip(round((high - low) / width), 1, most_columns))
    n_rows = round((last_ns - first_ns) / step_ns) + 1
    rows_per_line = -(-n_rows // most_lines)
    n_lines = -(-n_rows // rows_per_line)
    sums, counts = np.zeros((2, n_lines, n_columns))
    highest = np.full(n_columns, np.nan)

    for chunk in files.chunks(8 << 20):
        for rows in split_by_segment(chunk):
            column = ((rows.frequency_hz(signal) - low) / (high - low) * n_columns).astype(int)
            columns, starts = np.unique(np.clip(column, 0, n_columns - 1), return_index=True)
            values = levels(rows, product, plane)
            values = np.fmax.reduceat(
                values if divisor is None else values / divisor, starts, axis=1
            )
            line = np.rint((rows["time_ns"] - first_ns) / step_ns).astype(int) // rows_per_line
            lines, starts = np.unique(np.clip(line, 0, n_lines - 1), return_index=True)
            weights = np.isfinite(values) * frames_of(rows, product, plane)[:, None]
            cells = np.ix_(lines, columns)
            sums[cells] += np.add.reduceat(np.where(weights, values, 0) * weights, starts)
            counts[cells] += np.add.reduceat(weights, starts)
            highest[columns] = np.fmax(highest[columns], np.fmax.reduce(values, keepdims=True)[0])

    with np.errstate(invalid="ignore"):
        return Picture(
            np.linspace(low, high, n_columns + 1),
            first_ns,
            (max(last_ns + 1, *(end_ns(file) for file in files.files if file.count)) - first_ns)
            / 1e9,
            rows_per_line * step_ns / 1e9,
            sums / counts,
            sums.sum(axis=0) / counts.sum(axis=0),
            highest,
        )
