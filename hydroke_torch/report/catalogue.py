"""Which figures each kind of result has, by name."""

from collections.abc import Callable, Iterator
from functools import partial

from hydroke_torch.report import (
    comparison,
    law_section,
    neuron_section,
    regional,
    river_plots,
    simulation,
    store_network_section,
    store_section,
    verdict_plots,
)
from hydroke_torch.report.answer import model_title
from hydroke_torch.report.answer_plot import answer_plot
from hydroke_torch.report.style import Plot, unit_label
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Judged, Modelled, examination_in, metrics_of
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.verdict.evidence import STORE_OF

MOST_DRAWN = 6
_FLUXES = ("surface_flow", "excess")

Drawings = Iterator[tuple[str, Callable[[], Plot]]]
"""Each figure's name, and the call that draws it."""


def drawings_of(run: Result) -> Drawings:
    """In the report's order. Nothing is drawn until it is called for."""
    match run:
        case Study():
            yield from _of_a_network(run)
            if run.measured:
                yield from _probes(run.measured, None, None, "measured_")
            if len(run.correlations):
                yield "scatter_components", partial(neuron_section.scatter, run, of_inputs=False)
                yield "scatter_inputs", partial(neuron_section.scatter, run, of_inputs=True)
            if run.water_balance is not None:
                yield "water_balance", partial(store_network_section.fates_by_month, run)
                yield "contents", partial(store_network_section.contents, run)
            yield "components", partial(river_plots.components, run, run.calibration.model)
            yield "convergence", partial(river_plots.convergence, run.calibration, run.networks)
        case Calibration():
            yield from _flows(run)
            yield "components", partial(river_plots.components, run, run.model)
            if run.fit.history is not None:
                yield "convergence", partial(river_plots.convergence, run, None)
        case Examination():
            yield from _of_a_network(run)
        case Stores():
            for store in run.responses["store"].unique():
                yield f"response_{store}", partial(store_section.response_plot, run, store)
        case Physics():
            yield from _laws(run)
        case Regional():
            yield "skill", partial(regional.skill_plot, run)
        case Simulation():
            if run.has_several_runs:
                yield "models", partial(simulation.models_plot, run)
            yield "regimes", partial(simulation.regimes, run)
            yield "hydrographs", partial(simulation.hydrographs, run)
        case Comparison():
            yield "answer", partial(comparison.answer_plot, run)


def _of_a_network(run: Judged) -> Drawings:
    found = examination_in(run)
    yield "answer", partial(answer_plot, run)
    if run.series is not None:
        yield from _flows(run)
    yield from _probes(found, model_title(run), run.unit if run.calibrations else None)
    yield from _units(found)
    if found.stores:
        word = store_section.word_of(found)
        for store in store_section.tested(found)["component"].map(STORE_OF):
            yield f"response_{store}", partial(store_section.response_plot, found.stores, store, word)
    yield from _laws(found.laws)


def _probes(
    found: Examination, model: str | None, flow_unit: tuple[str, float] | None, prefix: str = ""
) -> Drawings:
    """The estimates are numbered, since a user's name for a series is no file name. Theirs have no `model` or `flow_unit`."""
    findings, units = found.findings, {}
    if flow_unit:
        units = {
            "baseflow": (unit_label(flow_unit[0]), flow_unit[1]),
            "soil_moisture": ("mm", 1),
            "snowpack": ("mm", 1),
        }
    if findings.controls is not None:
        yield f"{prefix}controls", partial(verdict_plots.beyond_the_forecast, findings)
    for number, row in enumerate(findings.verdicts.itertuples(), start=1):
        if findings.estimates is not None and row.seeds and row.component not in _FLUXES:
            days = findings.estimates[findings.estimates["component"] == row.component]
            unit = units.get(row.component, ("", 1))
            yield (
                f"{prefix}estimate_{number}",
                partial(store_section.estimate_plot, days, row.component, model, *unit),
            )


def _units(found: Examination) -> Drawings:
    if found.correlations.empty:
        return
    shown = found.correlations.loc[neuron_section.leading_units(found)]
    yield "correlations", partial(neuron_section.heat_map, neuron_section.leading_columns(found, shown))
    roles = neuron_section.shown_roles(found)
    if roles is not None and roles["cost"].notna().all() and found.sensitivities is not None:
        components = found.correlations[neuron_section.components(found)]
        last_layer = roles[roles["layer"] == roles["layer"].iloc[-1]]
        drawn = last_layer[last_layer["unit"].isin(last_layer.nlargest(MOST_DRAWN, "cost")["unit"])]
        yield "network", partial(verdict_plots.network_picture, drawn, found.sensitivities, components)


def _flows(run: Modelled) -> Drawings:
    yield "hydrographs", partial(river_plots.hydrographs, run)
    if len(metrics_of(run)):
        yield "observed_simulated", partial(river_plots.observed_against_simulated, run)
    yield "flow_duration", partial(river_plots.flow_duration, run)


def _laws(laws: Physics | None) -> Drawings:
    if laws and len(laws.storms):
        yield "storms", partial(law_section.storm_plot, laws)
    if laws and len(laws.recessions):
        yield "recession", partial(law_section.recession_plot, laws)
