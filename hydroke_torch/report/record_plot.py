"""A record as it was read, with its gaps and whatever was dropped."""

from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from hydroke_torch.basin.periods import days, runs
from hydroke_torch.basin.record import Basin
from hydroke_torch.disk.claiming import claimed
from hydroke_torch.disk.staging import patiently, staged
from hydroke_torch.errors import HydrokeError
from hydroke_torch.report.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, blank, styled, unit_label

_LABELS = {"rain": "Rain (mm/day)", "pet": "PET (mm/day)", "temperature": "Temperature (°C)"}
_HALF_A_DAY = pd.Timedelta(hours=12)


def save_record_plot(basin: Basin, path: str | Path, *, overwrite: bool = False) -> Path:
    """Draw each column of a record, shade its gaps, and mark the days whose values were dropped.

    Args:
        basin: The record.
        path: The picture to write. Its suffix, such as .png, .svg or .pdf, sets the format.
        overwrite: Replace a file of that name. Otherwise it is an error.

    Returns:
        The path of the picture.

    Example:
        >>> save_record_plot(hk.example_basin(), "fulda.png")
    """
    path = Path(path).expanduser()
    if path.suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes() or path.is_dir():
        raise HydrokeError(f"{path} is not the name of a picture. End it with .png, .svg or .pdf.")
    with claimed(path):
        if path.exists() and not overwrite:
            raise HydrokeError(f"{path} exists. Choose another name, or pass --overwrite.")
        with staged(path.resolve()) as staging, styled():
            record_figure(basin).savefig(staging / path.name, dpi=150)
            patiently((staging / path.name).replace, path.resolve())
    return path


def record_figure(basin: Basin) -> Figure:
    table = basin.table
    figure, grid = blank(0.6 + 1.9 * len(table.columns), len(table.columns), sharex=True)
    figure.suptitle(f"{basin.name}, {basin.span}")
    for axes, (name, values) in zip(grid[:, 0], table.items(), strict=True):
        label = _LABELS.get(name, name)
        if name == "flow":
            values, label = values * basin.flow_factor, f"Flow ({unit_label(basin.flow_unit)})"
        axes.set_title(label)
        _draw_values(axes, values)
        _shade_gaps(axes, values)
        _mark_dropped(axes, basin, name)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, borderaxespad=0, fontsize=8)
    axes.set_xlim(table.index[0] - _HALF_A_DAY, table.index[-1] + _HALF_A_DAY)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    return figure


def _draw_values(axes: Any, values: pd.Series) -> None:
    axes.plot(values.index, values.to_numpy(), color=BLUE, linewidth=0.5)
    alone = values[values.shift(1).isna() & values.shift(-1).isna()]  # a line would not show these
    axes.plot(alone.index, alone.to_numpy(), ".", color=BLUE, markersize=2)
    axes.margins(y=0.12)


def _shade_gaps(axes: Any, values: pd.Series) -> None:
    missing = values.isna()
    if missing.any():
        starts = values.index - _HALF_A_DAY
        spans = [(starts[start], pd.Timedelta(days=stop - start)) for start, stop in runs(missing.to_numpy())]
        # The edge keeps a gap of one day visible in a record of decades.
        style = {"color": GREY, "alpha": 0.3, "linewidth": 0.6, "transform": axes.get_xaxis_transform()}
        axes.broken_barh(spans, (0, 1), label=f"Missing: {days(missing.sum())}", **style)


def _mark_dropped(axes: Any, basin: Basin, quantity: str) -> None:
    by_reason: dict[str, set[pd.Timestamp]] = {}
    for dropped in basin.dropped:
        if dropped.quantity == quantity:
            by_reason.setdefault(dropped.reason, set()).update(dropped.dates)
    for (reason, dates), colour in zip(by_reason.items(), cycle((RED, ORANGE, GREEN, PINK))):
        style = {"color": colour, "markersize": 4, "transform": axes.get_xaxis_transform()}
        label = f"Dropped as {reason}: {days(len(dates))}"
        axes.plot(sorted(dates), [0.96] * len(dates), "v", label=label, **style)
