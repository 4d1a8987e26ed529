"""Draws the spectrum and the waterfall of wirefft's .npy files, however large."""

import argparse
import sys
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from wirefft.files import FileSet, open_set
from wirefft.picture import Floats, Picture, make_picture

IN_DB = ("power", "max", "min", "cross", "complex")
UNITS = {"FS^2": "dBFS", "mW": "dBm", "FS^2/Hz": "dBFS/Hz", "mW/Hz": "dBm/Hz"}
MISSING = "#b8b8b8"


def choose_unit(value: float, units: dict[str, float]) -> tuple[str, float]:
    """Returns the largest unit not above `value`, or else the smallest. `units` must ascend."""
    reached = [unit for unit in units.items() if value >= unit[1]]
    return reached[-1] if reached else next(iter(units.items()))


def draw(picture: Picture, title: str, label: str, in_db: bool) -> Figure:
    def to_display(values: Floats) -> Floats:
        return 10 * np.log10(np.maximum(values, 1e-30)) if in_db else values

    hz_name, hz = choose_unit(np.abs(picture.edges_hz).max(), {"Hz": 1, "kHz": 1e3, "MHz": 1e6})
    time_name, seconds = choose_unit(
        picture.seconds / 3, {"µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}
    )
    edges = picture.edges_hz / hz
    centres = (edges[1:] + edges[:-1]) / 2

    # Wide enough for each column to have a pixel of its own.
    figure = Figure(figsize=(12, 7.5), dpi=150, layout="constrained")
    axes: Any = figure.subplot_mosaic("s.;wc", height_ratios=[2, 3], width_ratios=[50, 1])
    spectrum, waterfall = axes["s"], axes["w"]
    spectrum.sharex(waterfall)
    spectrum.plot(
        centres, to_display(picture.highest), color="#e08a1e", lw=0.7, label="highest row"
    )
    spectrum.plot(centres, to_display(picture.mean), color="#1560a8", lw=0.9, label="mean")
    spectrum.set_title(title, loc="left", parse_math=False)
    spectrum.set_ylabel(label)
    spectrum.tick_params(labelbottom=False)
    spectrum.grid(alpha=0.25)
    spectrum.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)

    image = to_display(picture.waterfall)
    present = image[np.isfinite(image)] if np.isfinite(image).any() else np.zeros(1)
    colours = waterfall.imshow(
        image,
        cmap=colormaps["viridis"].with_extremes(bad=MISSING),
        vmin=np.percentile(present, 2),
        vmax=np.percentile(present, 100),
        extent=(edges[0], edges[-1], picture.seconds / seconds, 0),
        aspect="auto",
        interpolation="nearest",
    )
    start = str(np.datetime64(picture.start_ns // 10**6, "ms")).replace("T", " ")
    waterfall.set_xlabel(f"frequency ({hz_name})")
    since = "" if start.startswith("1970") else f" since {start} UTC"
    waterfall.set_ylabel(f"time{since} ({time_name})")
    waterfall.ticklabel_format(useOffset=False)
    figure.colorbar(colours, cax=axes["c"], label=f"{label}; grey is missing")
    return figure


def plot(files: FileSet, product: str | None, plane: int) -> Figure:
    if not len(files):
        raise ValueError("there are no rows yet")
    first = files.files[0].read(0, 0)
    product = product or ("power" if "power" in first.products else first.products[0])
    for file in files.files:
        products = file.read(0, 0).products
        if product not in products:
            raise ValueError(f"{file.path} holds {', '.join(products)}, and no {product}")
        if not 0 <= plane < (planes := file.dtype[product].shape[0]):
            raise ValueError(f"--signal counts from 0, and {file.path} has {planes} of {product}")

    in_db = product in IN_DB or (product == "stokes" and plane == 0)
    unit = UNITS.get(first.about.get("unit", ""), "dB") if product != "complex" else "dB"
    name = f"Stokes {'IQUV'[plane]}" if product == "stokes" else product
    more = f" and {len(files.files) - 1} more" if len(files.files) > 1 else ""
    title = f"{files.files[0].path.name}{more}: {len(files)} rows of {first.bins} bins"
    return draw(
        make_picture(files, product, plane), title, f"{name} ({unit})" if in_db else name, in_db
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="wirefft-plot", description=__doc__)
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a file with its numbered successors, or a folder"
    )
    parser.add_argument("-o", "--output", required=True, help="the picture: .png, .pdf or .svg")
    parser.add_argument("--product", help="default: power, or else the first")
    parser.add_argument(
        "--signal", type=int, default=0, help="which signal, pair or Stokes plane, from 0"
    )
    arguments = parser.parse_args()
    try:
        plot(open_set(*arguments.files), arguments.product, arguments.signal).savefig(
            arguments.output
        )
    except (OSError, ValueError) as error:
        sys.exit(f"wirefft-plot: {error}")


if __name__ == "__main__":
    main()
