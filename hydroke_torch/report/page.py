"""The self-contained HTML report."""

import base64
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from hydroke_torch import __version__
from hydroke_torch.models.soundness import absent_stores
from hydroke_torch.report import (
    answer,
    river_plots,
    store_plots,
    tables,
    unit_plots,
    unit_tables,
    verdict_plots,
)
from hydroke_torch.report.style import Plot, name_of, styled, unit_label
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.examination import Examination
from hydroke_torch.study.result import Study
from hydroke_torch.study.run import Run

DPI = 110
MOST_DRAWN, MOST_SCATTERED = 6, 4
_FLUXES = ("surface_flow", "excess")
_UNITS = {"baseflow": "mm/day", "soil_moisture": "mm", "snowpack": "mm"}

Plots = Iterator[tuple[str, Plot]]


def _verdict_plots(found: Examination, prefix: str = "", units: dict[str, str] | None = None) -> Plots:
    """Numbered, since a user's name for a component is no file name."""
    findings, tested = found.findings, set(answer.tested_stores(found)["component"])
    for number, row in enumerate(findings.verdicts.itertuples(), start=1):
        has_response = findings.responses is not None and row.component in tested
        if findings.responses is not None and has_response:
            pairs = findings.responses[findings.responses["component"] == row.component]
            plot = store_plots.response(pairs, row.component, answer.store_name(row.component))
            yield f"{prefix}response_{number}", plot
        if findings.estimates is not None and row.seeds and (has_response or row.component not in _FLUXES):
            days = findings.estimates[findings.estimates["component"] == row.component]
            unit = (units or {}).get(row.component, "")
            yield f"{prefix}estimate_{number}", store_plots.estimate(days, row.component, unit, has_response)
        if findings.controls is not None and row.seeds:
            yield (
                f"{prefix}controls_{number}",
                verdict_plots.against_controls(findings, row.component, row.layer),
            )


def _unit_plots(found: Examination) -> Plots:
    roles = unit_tables.shown_roles(found)
    if roles is not None and roles["cost"].notna().all() and found.sensitivities is not None:
        components = found.correlations[found.verdicts["component"]]
        last_layer = roles[roles["layer"] == roles["layer"].iloc[-1]]
        drawn = last_layer[last_layer["unit"].isin(last_layer.nlargest(MOST_DRAWN, "cost")["unit"])]
        yield "network", verdict_plots.network_picture(drawn, found.sensitivities, components)
    shown = found.correlations.loc[unit_tables.leading_units(found)]
    yield "correlations", unit_plots.heat_map(unit_tables.leading_columns(found, shown))


def _river_plots(run: Calibration | Study, calibration: Calibration) -> Plots:
    yield "hydrographs", river_plots.hydrographs(run)
    yield "flow_duration", river_plots.flow_duration(run)
    yield "components", river_plots.components(run)
    networks = run.networks if isinstance(run, Study) else None
    if networks or calibration.fit.history is not None:
        yield "convergence", river_plots.convergence(calibration, networks)


def _plots(run: Run) -> Plots:
    if isinstance(run, Examination):
        yield from _verdict_plots(run, units=_UNITS if run.findings.responses is not None else None)
        yield from _unit_plots(run)
    elif isinstance(run, Calibration):
        yield from _river_plots(run, run)
    elif isinstance(run, Study):
        yield from _verdict_plots(run.examination, units=_UNITS)
        if run.measured:
            yield from _verdict_plots(run.measured, "measured_")
        yield from _unit_plots(run.examination)
        for unit in unit_tables.leading_units(run.examination, MOST_SCATTERED):
            yield f"scatter_{unit.replace(':', '_')}", unit_plots.scatter(run, unit)
        yield from _river_plots(run, run.calibration)


def figures(run: Run) -> dict[str, Figure]:
    """The report's figures by name, to restyle or to save in another format."""
    with styled():
        return {name: plot.figure for name, plot in _plots(run)}


def embedded(plot: Plot, path: Path | None = None) -> dict[str, str]:
    """What the template needs to show a plot, which is also saved at `path`."""
    png = BytesIO()
    plot.figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    if path:
        path.write_bytes(png.getvalue())
    return {"title": plot.title, "reading": plot.reading, "png": base64.b64encode(png.getvalue()).decode()}


class Contents(list):
    """A page's headings, collected as it is rendered."""

    def heading(self, title: str) -> Markup:
        self.append(title)
        return Markup('<h2 id="part{}">{}</h2>').format(len(self), title)


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {
        "version": __version__,
        "answer": answer,
        "absent_stores": absent_stores,
        "tables": tables,
        "unit_tables": unit_tables,
        "name_of": name_of,
        "unit_label": unit_label,
        "contents": Contents(),
    }
    return environment.get_template(template).render(values)


def write_report(run: Run, folder: Path) -> None:
    """Write report.html and figures/ into a new folder."""
    (folder / "figures").mkdir()
    with styled():
        plots = {name: embedded(plot, folder / "figures" / f"{name}.png") for name, plot in _plots(run)}
    page = render(f"{type(run).__name__.lower()}.html", run=run, plots=plots)
    (folder / "report.html").write_text(page, encoding="utf-8")
