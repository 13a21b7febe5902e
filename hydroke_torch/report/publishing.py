"""The folder of material for a paper: figures at a journal's widths, a compact table and the methods."""

import math
import re
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from hydroke_torch.disk.claiming import new_folder
from hydroke_torch.disk.csv_tables import write_table
from hydroke_torch.report import (
    answer,
    comparison,
    law_section,
    regional,
    simulation,
    store_section,
    style,
    tables,
)
from hydroke_torch.report.catalogue import plots_of
from hydroke_torch.report.methods import Methods
from hydroke_torch.report.store_section import draw_effect
from hydroke_torch.report.style import GREY, Plot, blank, styled
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Modelled, metrics_of
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.stores.wording import STORE_TITLES, millimetres, uncertainty
from hydroke_torch.verdict.rules import BUILT_IN, LEARNED

ONE_COLUMN, TWO_COLUMNS = 90 / 25.4, 190 / 25.4
"""In inches."""
_EDITABLE_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}
_SMALL_TYPE: Any = {"font.size": 7, "axes.titlesize": 8}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", "°": r"\textdegree{}"}
_LATEX |= {"–": "--", "†": r"\dag{}"} | {sign: "\\" + sign for sign in "&%$#_{}"}


def write_paper(run: Result, folder: str | Path) -> Path:
    """Write the folder, whole or not at all. It replaces nothing, since people edit these files."""
    folder = Path(folder).expanduser()
    with new_folder(folder) as staging:
        table, methods = compact_table(run), Methods(run)
        write_figures(run, staging / "figures")
        write_table(with_numbers(table), staging / "table.csv")
        (staging / "table.tex").write_text(as_latex(table), encoding="utf-8")
        (staging / "methods.txt").write_text(methods.text + "\n", encoding="utf-8")
        (staging / "references.bib").write_text(methods.bibtex, encoding="utf-8")
    return folder


def write_figures(run: Result, folder: Path) -> None:
    """Write each figure as PDF and SVG, named for its title."""
    folder.mkdir()
    with styled(), matplotlib.rc_context(_EDITABLE_TEXT | _SMALL_TYPE):
        plots = [plot for _, plot in plots_of(run)]
        found = run.examination if isinstance(run, Study) else run
        if isinstance(found, Examination) and (combined := the_answer(found)):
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
        drawings.append(("Added flow against added rain", law_section.draw_storms, laws))
    if laws and len(laws.recessions):
        drawings.append(("Recession with no rain", law_section.draw_recession, laws))
    if not drawings:
        return None
    rows, columns = math.ceil(len(drawings) / 2), min(2, len(drawings))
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
        word = row.verdict if row.verdict in (LEARNED, BUILT_IN) else "not shown"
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
        colour, title = law_section.colours(laws)[model], law_section.titles(laws)[model]
        bars = axes.barh(places, rows["broken"].fillna(0), thickness, color=colour, label=title)
        labels = tables.percentages(rows["broken"]).mask(rows["broken"].isna(), "not tested")
        if len(models) >= 3:  # no room for the zeros
            labels = labels.mask(rows["broken"] == 0, "")
        axes.bar_label(bars, labels.tolist(), padding=2, fontsize=6)
    names = [law_section.TITLES[law] for law in laws.table["law"].unique()]
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, 1.12))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="upper right")


def compact_table(run: Result) -> pd.DataFrame:
    match run:
        case Simulation():
            return simulation.side_by_side(run) if run.has_several_runs else simulation.changes(run)
        case Regional():
            return regional.skill(run)
        case Comparison():
            return comparison.skill(run)
        case Stores():
            return store_section.in_full(run)
        case Physics():
            return law_section.grid(run)
    parts = [_skill_rows(run)] if isinstance(run, Modelled) else []
    found = run.examination if isinstance(run, Study) else run
    if isinstance(found, Examination):
        parts.append(tables.at_a_glance(found).set_index("Component")["Verdict"].to_frame("Network"))
        if found.stores:
            parts.append(_store_rows(found.stores))
        if found.laws:
            parts.append(law_section.grid(found.laws).set_index("Law"))
    table = pd.concat(parts).fillna("")
    network_first = sorted(table, key=lambda name: name != "Network")
    return table[network_first].rename_axis("Measure").reset_index()


def _skill_rows(run: Modelled) -> pd.DataFrame:
    metrics = metrics_of(run)
    if metrics.empty:
        return pd.DataFrame()
    period = "test" if run.test else "train"
    titles = {one.model.name: one.model.title for one in run.calibrations} | {"network": "Network"}
    scores = metrics[(metrics["period"] == period) & metrics["model"].isin(titles)]
    scores = scores.set_index("model")
    label = style.name_of(period)
    interval = " (90% interval)" if "nse_low" in scores and scores["nse_low"].notna().any() else ""
    rows = {
        f"{label} {name.upper()}{interval}": tables.with_interval(scores, name, 2) for name in ("nse", "kge")
    }
    rows[f"{label} volume bias, %"] = tables.signed(scores["bias"], 1)
    return pd.DataFrame(rows).T.rename(columns=titles)


def _store_rows(stores: Stores) -> pd.DataFrame:
    size, cells = stores.storm_mm, {}
    for row in stores.table.itertuples():
        cell = "not tested"
        if row.seeds_tested:
            cell = f"{millimetres(row.effect, size)} ({uncertainty(row, size)}), {store_section.status(row)}"
        cells[f"{STORE_TITLES[row.store]}, mm of a storm of {size:.0f} mm", row.model] = cell
    table = pd.Series(cells).unstack(sort=False)
    return table.rename(columns=store_section.titles(stores))


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its signed figures as numbers. As text, a cell such as +16.0 would be guarded like a formula."""
    signed = re.compile(r"[+-]\d[\d,]*(\.\d+)?")
    return table.map(lambda cell: float(cell.replace(",", "")) if signed.fullmatch(str(cell)) else cell)


def latex_text(text: object) -> str:
    return re.sub("|".join(map(re.escape, _LATEX)), lambda sign: _LATEX[sign[0]], " ".join(str(text).split()))


def as_latex(table: pd.DataFrame) -> str:
    escaped = table.map(latex_text).rename(columns=latex_text)
    tabular = escaped.to_latex(index=False, column_format="l" * table.shape[1], escape=False, longtable=False)
    return "% Needs \\usepackage{booktabs}.\n" + tabular
