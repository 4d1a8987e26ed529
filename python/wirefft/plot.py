"""Draws the spectrum and the waterfall of wirefft's .npy files, however large."""

import argparse
import sys
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from wirefft.files import FileSet, open_set
from wirefft.picture import Floats, Picture, make_picture, mean_levels

IN_DB = ("power", "max", "min", "cross", "complex")
UNITS = {"FS^2": "dBFS", "mW": "dBm", "FS^2/Hz": "dBFS/Hz", "mW/Hz": "dBm/Hz"}
MISSING = "#b8b8b8"


def choose_unit(value: float, units: dict[str, float]) -> tuple[str, float]:
    """Returns the largest unit not above `value`, or else the smallest. `units` must ascend."""
    reached = [unit for unit in units.items() if value >= unit[1]]
    return reached[-1] if reached else next(iter(units.items()))


def choose_range(image: Floats) -> tuple[float, float]:
    """The colours go to the bulk of the picture, and neither to one strong line nor to an empty
    bin. A hundredth may lie beyond each end."""
    present = image[np.isfinite(image)] if np.isfinite(image).any() else np.zeros(1)
    low, middle, high = np.percentile(present, [2, 50, 99])
    low = max(low, middle - 4 * (np.percentile(present, 75) - np.percentile(present, 25)) - 3)
    return float(low), float(max(high, middle + 2 * (middle - low), low + 1e-6))


def draw(
    picture: Picture, title: str, label: str, in_db: bool, limits: tuple[float, float] | None = None
) -> Figure:
    def to_display(values: Floats) -> Floats:
        return 10 * np.log10(np.where(values > 0, values, np.nan)) if in_db else values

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
    low, high = limits or choose_range(image)
    if limits:
        spectrum.set_ylim(low, high)
    elif in_db:
        spectrum.set_ylim(bottom=max(spectrum.get_ylim()[0], low - 30))
    # A bin that is exactly 0 is not missing.
    image[np.isnan(image) & np.isfinite(picture.waterfall)] = low
    colours = waterfall.imshow(
        image,
        cmap=colormaps["viridis"].with_extremes(bad=MISSING),
        vmin=low,
        vmax=high,
        extent=(edges[0], edges[-1], len(image) * picture.line_seconds / seconds, 0),
        aspect="auto",
        interpolation="nearest",
    )
    waterfall.set_ylim(picture.seconds / seconds, 0)
    start = str(np.datetime64(picture.start_ns // 10**6, "ms")).replace("T", " ")
    waterfall.set_xlabel(f"frequency ({hz_name})")
    since = "" if start.startswith("1970") else f" since {start} UTC"
    waterfall.set_ylabel(f"time{since} ({time_name})")
    waterfall.ticklabel_format(useOffset=False)
    figure.colorbar(colours, cax=axes["c"], label=f"{label}; grey is missing", extend="both")
    return figure


def check_product(files: FileSet, product: str, plane: int) -> None:
    for file in files.files:
        products = file.read(0, 0).products
        if product not in products:
            raise ValueError(f"{file.path} holds {', '.join(products)}, and no {product}")
        if not 0 <= plane < (planes := file.dtype[product].shape[0]):
            raise ValueError(f"--signal counts from 0, and {file.path} has {planes} of {product}")


def read_reference(reference: FileSet, files: FileSet, product: str, plane: int) -> Floats:
    """Bins are matched by their place in the row, since a passband moves with the tuning."""
    check_product(reference, product, plane)
    if not len(reference):
        raise ValueError("the reference has no rows")
    model = next(reference.chunks())
    for file in (*reference.files, *files.files):
        rows = file.read(0, 1)
        if rows.bins != model.bins or not np.allclose(
            rows["bin_width_hz"], model["bin_width_hz"][0]
        ):
            raise ValueError(
                f"the reference has {model.bins} bins of {model['bin_width_hz'][0]:g} Hz, "
                f"and {file.path} has others"
            )
    return mean_levels(reference, product, plane)


def plot(
    files: FileSet,
    product: str | None,
    plane: int,
    limits: tuple[float, float] | None = None,
    reference: FileSet | None = None,
) -> Figure:
    if not len(files):
        raise ValueError("there are no rows yet")
    if limits and not -np.inf < limits[0] < limits[1] < np.inf:
        raise ValueError("--range takes the lower level first, and then a higher one")
    first = files.files[0].read(0, 0)
    product = product or (
        "power" if "power" in first.products else min(first.products, key="iq".__eq__)
    )
    if product == "iq":
        raise ValueError("iq is samples, and no spectrum; write power beside it")
    check_product(files, product, plane)
    divisor = None if reference is None else read_reference(reference, files, product, plane)

    in_db = product in IN_DB or (product == "stokes" and plane == 0)
    unit = UNITS.get(first.about.get("unit", ""), "dB") if product != "complex" else "dB"
    name = f"Stokes {'IQUV'[plane]}" if product == "stokes" else product
    if reference is not None:
        name, unit = f"{name} over the reference", "dB"
    more = f" and {len(files.files) - 1} more" if len(files.files) > 1 else ""
    rows = f"{len(files)} row{'s' * (len(files) > 1)}"
    title = f"{files.files[0].path.name}{more}: {rows} of {first.bins} bins"
    picture = make_picture(files, product, plane, divisor=divisor)
    return draw(picture, title, f"{name} ({unit})" if in_db else name, in_db, limits)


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
    parser.add_argument(
        "--range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="of the levels, in dB"
    )
    parser.add_argument("--reference", metavar="FILE", help="divide each bin by its mean in this")
    arguments = parser.parse_args()
    try:
        files = open_set(*arguments.files)
        reference = open_set(arguments.reference) if arguments.reference else None
        figure = plot(files, arguments.product, arguments.signal, arguments.range, reference)
        figure.savefig(arguments.output)
    except (OSError, ValueError) as error:
        sys.exit(f"wirefft-plot: {error}")


if __name__ == "__main__":
    main()
