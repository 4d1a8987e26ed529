"""Some rows, with their axes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    """`array` is the structured array, and `about` the sidecar, which a pipe lacks."""

    array: NDArray[np.void]
    about: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Returns a field. A product's axes are [row, signal, bin], except that the middle axis
        counts signal pairs for `cross` and Stokes parameters for `stokes`."""
        return self.array[name]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a whole row."""
        return self.array.dtype

    @property
    def products(self) -> list[str]:
        dtype = self.dtype
        arrays = [name for name in dtype.names or () if dtype[name].ndim >= 2]
        return [name for name in arrays if name != "channel_frames"]

    @property
    def bins(self) -> int:
        """Or the samples in a row, if it has only `iq`."""
        spectra = [name for name in self.products if name != "iq"]
        return int(self.dtype[(spectra or self.products)[0]].shape[1])

    @property
    def time(self) -> NDArray[np.datetime64]:
        """UTC of each row's first sample."""
        return np.asarray(self["time_ns"]).astype("datetime64[ns]")

    def frequency_hz(self, signal: int = 0, row: int = 0) -> NDArray[np.float64]:
        """The centre of each bin. In a pipe or a ring, it can change with a row's `segment`."""
        if len(self):
            first, width = self["first_frequency_hz"][row, signal], self["bin_width_hz"][row]
        else:
            first, width = self.about["first_frequency_hz"][signal], self.about["bin_width_hz"]
        return float(first) + float(width) * np.arange(self.bins, dtype=np.float64)


def check_row_type(dtype: np.dtype[Any], name: str) -> None:
    if not {"time_ns", "bin_width_hz", "first_frequency_hz", "frames"} <= set(dtype.names or ()):
        raise ValueError(f"{name} is a NumPy array, but holds no wirefft rows")
