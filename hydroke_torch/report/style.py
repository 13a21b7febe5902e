"""What every page and figure shares: colours, names, lists of words, the blank figure and its axes."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zlib import crc32

from matplotlib import style
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from hydroke_torch.stores.wording import STORE_TITLES
from hydroke_torch.verdict.evidence import STORE_OF

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, GREY = "#56b4e9", "#d55e00", "#8a8f98"
BLACK = "#222222"
_COLOURS = {"observed": BLACK, "network": BLUE, "persistence": GREY, "linear": PINK}
_COLOURS |= {"awbm": ORANGE, "gr4j": RED, "hbv": GREEN}
_OF_OWN_MODELS = ("#8c564b", "#7b52ab", "#8a8a00")
LOWEST_DRAWN = -0.2
_NAMES = {"train": "Training"}
_COMPONENTS = ("surface_flow", "baseflow", "excess", "soil_moisture", "snowpack")
_KNOWN = ("observed", "network", "persistence", "linear", "test", *_COMPONENTS)
_SYMBOLS = {"surface_flow": "QS", "baseflow": "QG", "excess": "RE"}
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "text.parse_math": False,  # users' names stay text
}
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Margins:
    """Inches around the panels, and between them `across` and `down`. They leave room for an axis of numbers."""

    left: float = 0.8
    right: float = 0.2
    top: float = 0.32
    bottom: float = 0.48
    across: float = 0.85
    down: float = 0.62


class _WithPowers(ScalarFormatter):
    """Tick labels with their own power of ten, since a shared one would be printed over the title."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        if super().get_offset():
            return self.fix_minus(f"{x:.3g}".replace("e+0", "e"))
        return super().__call__(x, pos)

    def get_offset(self) -> str:
        return ""


class ShownFigure(Figure):
    """A figure that a notebook draws without any magic command."""

    margins: Margins | None = None

    def _repr_png_(self) -> bytes:
        png = BytesIO()
        with styled():
            self.savefig(png, format="png", dpi=100)
        return png.getvalue()


@dataclass(frozen=True)
class Plot:
    """A figure, its heading, and how to read it."""

    figure: ShownFigure
    title: str
    reading: str


@dataclass(frozen=True)
class Answer:
    """One of the questions that open a page. `short` answers it in a few words, and `text` gives the figures."""

    question: str
    short: str
    text: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.question, self.short, self.text)))


@contextmanager
def styled() -> Iterator[None]:
    """Our style, for one thread at a time, since matplotlib's settings are global."""
    with _LOCK, style.context(["default", _STYLE]):
        yield


def blank(
    height: float,
    rows: int = 1,
    columns: int = 1,
    width: float = 10,
    margins: Margins | None = None,
    **options: Any,
) -> tuple[ShownFigure, Any]:
    """An empty figure and its grid of panels. `margins` are for `fix_layout`."""
    figure = ShownFigure(figsize=(width, height), layout="constrained")
    figure.margins = margins
    panels = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in panels.flat:
        axes.yaxis.set_major_formatter(_WithPowers())
    if options.get("sharey"):  # hidden axes cost no time
        for axes in panels[:, 1:].flat:
            axes.yaxis.set_visible(False)
    return figure, panels


def fix_layout(figure: ShownFigure) -> None:
    """Set the margins of a figure that will not be resized. Fitting them to the labels takes as long as the drawing."""
    if (margins := figure.margins) is None:
        return
    figure.set_layout_engine(None)
    grid: Any = figure.axes[0].get_gridspec()
    width, height = figure.get_size_inches()
    rows, columns = grid.get_geometry()
    panel_width = (width - margins.left - margins.right - (columns - 1) * margins.across) / columns
    panel_height = (height - margins.top - margins.bottom - (rows - 1) * margins.down) / rows
    figure.subplots_adjust(
        left=margins.left / width,
        right=1 - margins.right / width,
        bottom=margins.bottom / height,
        top=1 - margins.top / height,
        wspace=margins.across / panel_width,
        hspace=margins.down / panel_height,
    )
    for axes in figure.axes:
        axes.xaxis.set_label_coords(0.5, -0.28 / panel_height)
        axes.yaxis.set_label_coords((0.2 - margins.left) / panel_width, 0.5)


def log_scale(axes: Any) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("{x:g}" if high < 10 * low else "")


def label_skill_axes(spread: Any, by_aridity: Any) -> None:
    """For many basins' test NSEs, clipped at `LOWEST_DRAWN`: their distribution, and their scatter by aridity."""
    limits = (LOWEST_DRAWN - 0.03, 1.02)
    spread.set(xlabel="Test NSE", ylabel="Share of basins at or below", xlim=limits)
    by_aridity.set(xlabel="Aridity (PET / precipitation)", ylabel="Test NSE", ylim=limits)


def label_bar(axes: Any, text: str, end: float, place: float, colour: str) -> None:
    axes.annotate(text, (end, place), (4, 0), textcoords="offset points", va="center", color=colour)


def date_axis(axes: Any) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=8)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False))


def colour_of(model: str) -> str:
    """By its name or its title alone, so that a model keeps its colour on every page."""
    name = model.lower()
    return _COLOURS.get(name) or _OF_OWN_MODELS[crc32(name.encode()) % len(_OF_OWN_MODELS)]


def store_title(component: str) -> str:
    return STORE_TITLES[STORE_OF[component]]


def store_name(store: str) -> str:
    """As in "the slow store". A component stands for its store."""
    return f"the {STORE_TITLES[STORE_OF.get(store, store)].lower()}"


def capitalised(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}"


def name_of(key: str, symbol: bool = False, capital: bool = True) -> str:
    """Our own keys as words. A user's name is left as it is."""
    name = _NAMES.get(key, key)
    if key in _KNOWN:
        name = key.replace("_", " ").capitalize() if capital else key.replace("_", " ")
    return f"{name} ({_SYMBOLS[key]})" if symbol and key in _SYMBOLS else name


def dates(period: object) -> str:
    return str(period).replace(":", " to ")


def unit_label(unit: str) -> str:
    return unit.replace("m3", "m³")


def flow_label(unit: str) -> str:
    return f"Flow, {unit_label(unit)}"


def listed(items: Iterable[str], word: str = "and") -> str:
    *first, last = items
    return f"{', '.join(first)} {word} {last}" if first else last
