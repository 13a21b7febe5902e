"""The folder of material for a paper: numbered tables and figures, their captions, and the methods."""

from pathlib import Path
from typing import Any

import matplotlib

from hydroke_torch.disk.claiming import new_folder
from hydroke_torch.disk.csv_tables import write_table
from hydroke_torch.report import latex
from hydroke_torch.report.catalogue import drawings_of
from hydroke_torch.report.methods import Methods
from hydroke_torch.report.paper_tables import for_a_spreadsheet, tables_of
from hydroke_torch.report.style import Plot, styled
from hydroke_torch.results.modelled import Modelled
from hydroke_torch.results.result import Result

ONE_COLUMN, TWO_COLUMNS = 90 / 25.4, 190 / 25.4
"""In inches."""
MOST_NUMBERED = 6
MOST_POINTS, DPI = 1000, 300
"""A line or a cloud of more points is a picture within the figure, so that a long record makes no large file."""
_IN_ORDER = (
    *("answer", "hydrographs", "observed_simulated", "scatter_components", "scatter_inputs", "storms"),
    *("correlations", "flow_duration", "components"),
)
"""The figures of a river, of which the first six that it has are numbered."""
_EDITABLE_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}
_SMALL_TYPE: Any = {"font.size": 7, "axes.titlesize": 8}

Captions = dict[str, tuple[int, str]]
"""Each file's number and caption, by its path without the ending."""


def write_paper(run: Result, folder: str | Path, all_figures: bool) -> Path:
    """Write the folder, whole or not at all. It replaces nothing, since people edit these files."""
    folder = Path(folder).expanduser()
    with new_folder(folder) as staging:
        methods = Methods(run)
        tables, figures = _write_tables(run, staging), _write_figures(run, staging, all_figures)
        captions = [
            f"{kind} {number}. {caption}"
            for kind, own in (("Table", tables), ("Figure", figures))
            for number, caption in own.values()
        ]
        texts = {
            "captions.txt": "\n\n".join(captions) + "\n",
            "methods.txt": methods.text + "\n",
            "references.bib": methods.bibtex,
            "paper.tex": latex.document(methods.text, tables, figures),
        }
        for name, text in texts.items():
            (staging / name).write_text(text, encoding="utf-8")
    return folder


def _write_tables(run: Result, folder: Path) -> Captions:
    captions = {}
    for table in tables_of(run):
        write_table(for_a_spreadsheet(table.cells), folder / f"{table.name}.csv")
        (folder / f"{table.name}.tex").write_text(latex.tabular(table.cells), encoding="utf-8")
        captions[table.name] = table.number, table.caption
    return captions


def _write_figures(run: Result, folder: Path, all_figures: bool) -> Captions:
    (folder / "figures").mkdir()
    drawings, captions = dict(drawings_of(run)), {}
    leading = (
        [name for name in _IN_ORDER if name in drawings] if isinstance(run, Modelled) else list(drawings)
    )
    numbered = leading[:MOST_NUMBERED]
    others = [name for name in drawings if all_figures and name not in numbered]
    with styled(), matplotlib.rc_context(_EDITABLE_TEXT | _SMALL_TYPE):
        for number, name in enumerate([*numbered, *others], start=1):
            plot, path = drawings[name](), f"figures/figure_{number}_{name}"
            _save(plot, folder / path)
            captions[path] = number, f"{plot.title}. {plot.reading}"
    return captions


def _save(plot: Plot, path: Path) -> None:
    figure = plot.figure
    width, height = figure.get_size_inches()
    wanted = ONE_COLUMN if width < 6 else TWO_COLUMNS
    figure.set_size_inches(wanted, height * min(1, 1.12 * wanted / width))
    for line in (line for axes in figure.axes for line in axes.lines):
        line.set_rasterized(line.get_marker() == "." or len(line.get_xydata()) > MOST_POINTS)  # type: ignore[arg-type]
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # both files take the layout that was just found
    for form, stamp in (("pdf", "CreationDate"), ("svg", "Date")):
        figure.savefig(path.with_suffix(f".{form}"), dpi=DPI, metadata={stamp: None})
