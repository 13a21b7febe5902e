"""A result as people see it: its figures, the self-contained report, and a few small tables for a notebook."""

import base64
import re
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from hydroke_torch import __version__
from hydroke_torch.models.soundness import absent_stores
from hydroke_torch.report import (
    advice,
    answer,
    captions,
    comparison,
    fitness,
    law_section,
    neuron_section,
    regional,
    simulation,
    store_network_section,
    store_section,
    tables,
)
from hydroke_torch.report.catalogue import drawings_of
from hydroke_torch.report.style import Plot, dates, fix_layout, listed, name_of, styled, unit_label
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import examination_in
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study

DPI = 110


def figures(run: Result) -> dict[str, Figure]:
    """The figures of a result's report, to restyle or to save in another format.

    Args:
        run: Any result that can be saved.

    Returns:
        matplotlib figures, by the names that they have in the run folder's `figures/`.

    Example:
        >>> hk.figures(study)["hydrographs"].savefig("hydrographs.pdf")
    """
    with styled():
        return {name: draw().figure for name, draw in drawings_of(run)}


def write_report(run: Result, folder: Path) -> None:
    """Write report.html and figures/ into a new folder."""
    (folder / "figures").mkdir()
    with styled():
        plots = {
            name: embedded(draw(), folder / "figures" / f"{name}.png") for name, draw in drawings_of(run)
        }
    page = render(f"{run.kind.lower()}.html", run=run, plots=plots)
    (folder / "report.html").write_text(page, encoding="utf-8")


def embedded(plot: Plot, path: Path | None = None) -> dict[str, str]:
    """What the template needs to show a plot, which is also saved at `path`."""
    png = BytesIO()
    fix_layout(plot.figure)
    plot.figure.savefig(
        png, format="png", dpi=DPI, metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    if path:
        path.write_bytes(png.getvalue())
    return {"title": plot.title, "reading": plot.reading, "png": base64.b64encode(png.getvalue()).decode()}


class Contents(list):
    """A page's headings, collected as it is rendered."""

    def heading(self, title: str) -> Markup:
        self.append(title)
        return Markup('<h2 id="part{}">{}</h2>').format(len(self), title)


def with_options_unbroken(text: str) -> Markup:
    """So that a line does not break within an option such as --network."""
    return Markup(re.sub(r"--[a-z-]+", r'<span class="option">\g<0></span>', escape(text)))


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {
        "made_with": made_with(values.get("run")),
        "advice": advice,
        "answer": answer,
        "captions": captions,
        "dates": dates,
        "examination_in": examination_in,
        "store_section": store_section,
        "law_section": law_section,
        "comparison": comparison,
        "simulation": simulation,
        "regional": regional,
        "fitness": fitness,
        "store_network_section": store_network_section,
        "absent_stores": absent_stores,
        "tables": tables,
        "neuron_section": neuron_section,
        "name_of": name_of,
        "unit_label": unit_label,
        "with_options_unbroken": with_options_unbroken,
        "contents": Contents(),
    }
    return environment.get_template(template).render(values)


def made_with(run: Result | None) -> str:
    """The release, and those of any reused parts. A batch's summary has no `run`, and is of one release."""
    if run is None:
        return f"hydroke_torch {__version__}"
    parts = {}
    if isinstance(run, Study | Examination):
        parts = {f"the {one.model.title} calibration": one.release for one in run.calibrations}
    if isinstance(run, Comparison) and "release" in run.runs:
        parts = {f"the run {row.run}": row.release for row in run.runs.itertuples()}
    others = [f"{part} from release {release}" for part, release in parts.items() if release != run.release]
    own = f"hydroke_torch {run.release}"
    return f"{own} (with {listed(others)})" if others else own


def as_html(run: Result) -> str:
    """A notebook's view. Its classes stop the typesetting of whatever stands between two dollar signs."""
    parts = "".join(
        f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(index=False)
        for part in _notebook_parts(run)
    )
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(repr(run))}</b></p>{parts}</div>'


def _notebook_parts(run: Result) -> list[str | pd.DataFrame]:
    match run:
        case Study() | Examination():
            found = examination_in(run)
            laws = [law_section.grid(found.laws, run.metrics)] if found.laws else []
            skill = [] if run.metrics is None else [tables.main_skill(run)]
            return [
                *map(str, answer.answers(run)),
                *advice.cautions(run),
                *skill,
                tables.verdicts(found),
                *laws,
            ]
        case Calibration():
            skill = [tables.main_skill(run)] if len(run.metrics) else []
            return [*skill, tables.parameters(run)]
        case Stores():
            return [" ".join(store_section.opening(run)), store_section.in_full(run)]
        case Physics():
            return [" ".join(law_section.opening(run) + law_section.remarks(run)), law_section.grid(run)]
        case Simulation():
            each = [simulation.side_by_side(run)] if run.has_several_runs else []
            return [run.headline, simulation.changes(run), *each]
        case Regional():
            return [" ".join(regional.opening(run)), regional.skill(run)]
    assert isinstance(run, Comparison)
    return [*map(str, comparison.answers(run)), comparison.skill(run)]
