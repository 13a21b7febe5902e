"""The report's figures at a journal's widths, and one that combines the answer."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np

from hydroke_torch.analysis.verdict import LEARNED
from hydroke_torch.report import answer, law_plots, law_tables
from hydroke_torch.report.catalogue import PLOTS
from hydroke_torch.report.store_plots import draw_effect
from hydroke_torch.report.style import GREY, Plot, blank, styled

if TYPE_CHECKING:
    from hydroke_torch.study.examination import Examination
    from hydroke_torch.study.physics import Physics

ONE_COLUMN, TWO_COLUMNS = 90 / 25.4, 190 / 25.4
"""In inches."""
_EDITABLE_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}
_SMALL_TYPE: Any = {"font.size": 7, "axes.titlesize": 8}


def write_figures(run: Any, folder: Path) -> None:
    """Each as PDF and SVG, named for its title."""
    folder.mkdir()
    with styled(), matplotlib.rc_context(_EDITABLE_TEXT | _SMALL_TYPE):
        plots = [plot for _, plot in PLOTS[run.kind](run)]
        found = getattr(run, "examination", run)
        if run.kind in ("Study", "Examination") and (combined := the_answer(found)):
            plots.insert(0, combined)
        names: list[str] = []
        for plot in plots:
            width, height = plot.figure.get_size_inches()
            wanted = ONE_COLUMN if width < 5 else TWO_COLUMNS
            plot.figure.set_size_inches(wanted, height * min(1, 1.12 * wanted / width))
            stem = re.sub(r"\W+", "_", plot.title.replace("'s", "s").lower()).strip("_")[:80]
            names.append(stem if stem not in names else f"{stem}_{len(names)}")
            for form, stamp in (("pdf", "CreationDate"), ("svg", "Date")):
                plot.figure.savefig(folder / f"{names[-1]}.{form}", metadata={stamp: None})


def the_answer(found: Examination) -> Plot | None:
    """The stores' effects, the laws, the storms and the drought, as far as they were tested."""
    laws = found.laws
    drawings: list[tuple[str, Any, Any]] = []
    if len(answer.tested_stores(found)):
        drawings.append(("Each store's effect", _draw_effects, found))
    if laws and laws.table["holds"].notna().any():
        drawings.append(("Trials that break each law", _draw_laws, laws))
    if laws and len(laws.storms):
        drawings.append(("Added flow against added rain", law_plots.draw_storms, laws))
    if laws and len(laws.recessions):
        drawings.append(("Recession with no rain", law_plots.draw_recession, laws))
    if not drawings:
        return None
    rows, columns = -(-len(drawings) // 2), min(2, len(drawings))
    figure, panels = blank(2.5 * rows, rows, columns, width=TWO_COLUMNS / 2 * columns)
    for letter, axes, (title, draw, what) in zip("abcd", panels.flat, drawings, strict=False):
        draw(axes, what)
        axes.set_title(f"({letter}) {title}")
    for axes in panels.flat[len(drawings) :]:
        axes.set_visible(False)
    return Plot(figure, "The answer", "")


def _draw_effects(axes: Any, found: Examination) -> None:
    assert found.stores is not None
    labels = []
    for place, row in enumerate(answer.tested_stores(found).itertuples()):
        draw_effect(axes, row, place)
        word = LEARNED if row.verdict == LEARNED else "not shown"
        labels.append(f"{answer.store_title(row.component)}\n({word}{', marginal' if row.marginal else ''})")
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlabel(
        f"mm of a storm of {found.stores.storm_mm:.0f} mm. Thick: 90% interval.\n"
        f"Thin: range over seeds. Diamond: {answer.yardstick_title(found.stores)}."
    )


def _draw_laws(axes: Any, laws: Physics) -> None:
    models = list(laws.table.groupby("model", sort=False))
    thickness = 0.8 / len(models)
    for number, (model, rows) in enumerate(models):
        places = np.arange(len(rows)) - 0.4 + (number + 0.5) * thickness
        bars = axes.barh(
            places,
            rows["broken"].fillna(0),
            thickness,
            color=law_plots.colours(laws)[model],
            label=law_tables.titles(laws)[model],
        )
        axes.bar_label(
            bars,
            [
                "not tested" if np.isnan(share) else f"{share:.0%}" * (share > 0 or len(models) < 3)
                for share in rows["broken"]
            ],
            padding=2,
            fontsize=6,
        )
    names = [law_tables.TITLES[law] for law in laws.table["law"].unique()]
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, 1.12))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="upper right")
