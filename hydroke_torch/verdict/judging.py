"""The one path from recorded networks and yardsticks to verdicts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.hooks.holding import feedback_is_held
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.probes.ablation import ablate, role_recurrence
from hydroke_torch.probes.controls import probe_controls
from hydroke_torch.probes.probe_set import fit_probes, gather_evidence, probe_set_of
from hydroke_torch.progress import Progress, silent
from hydroke_torch.stores.measuring import MeasuredStores
from hydroke_torch.stores.rules import LEAST_NSE
from hydroke_torch.verdict import reasons, tables
from hydroke_torch.verdict.evidence import (
    INPUT,
    MAIN,
    STORE_OF,
    ComponentEvidence,
    RequiredSkill,
    StormEvidence,
    Yardstick,
)
from hydroke_torch.verdict.rules import FALSE_ALARMS, decide, unsettled_seeds

MOST_CONTROLS = 200
MOST_INPUTS_PROBED = 12
NO_UNITS = "no layer of the network was recorded"


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The tables of an examination. One is None where its test was not run, and docs/reference.md lists the columns.

    Attributes:
        verdicts: A row for each component.
        evidence: A row for each component, yardstick, layer and seed.
        yardsticks: The verdicts again, with other estimates of the components.
        controls: Quantiles of the untrained networks' scores.
        roles: What the flow loses without each unit.
        control_count: The most untrained networks of one kind that any seed was set against.
        intervention: How a unit was taken out.
        carriers: The part of each store's effect that each unit carries.
        estimates: Each component beside the probe's estimate of it, on the scored days.
        saved_tables: By name, an earlier release's tables of a test that is no longer made.
    """

    verdicts: pd.DataFrame
    evidence: pd.DataFrame
    yardsticks: pd.DataFrame
    controls: pd.DataFrame | None
    roles: pd.DataFrame | None
    control_count: int
    intervention: str
    carriers: pd.DataFrame | None
    estimates: pd.DataFrame | None
    saved_tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def role_recurrence(self) -> pd.DataFrame | None:
        return None if self.roles is None else role_recurrence(self.roles)


def judge(
    recorded: RecordedNetworks,
    yardsticks: Mapping[str, Yardstick],
    days: tuple[pd.Index, pd.Index],
    *,
    weather: pd.DataFrame | None,
    stores: MeasuredStores | None = None,
    shown_inputs: pd.DataFrame | None = None,
    controls: int = MOST_CONTROLS,
    comparisons: int | None = None,
    least_nse: float | None = LEAST_NSE,
    seed: int = 0,
    progress: Progress = silent,
) -> Findings:
    """Probe the networks for each component of each yardstick, and decide on each.

    Args:
        yardsticks: `yardsticks[MAIN]` gives the verdicts, and the others second opinions.
        days: The training and the test days.
        weather: Its fading means are probed in place of units too, for comparison.
        stores: The store experiments, which need a calibration's weather.
        shown_inputs: These are probed too, to show how well untrained neurons correlate with them.
        controls: The most untrained networks of each kind.
        comparisons: The number of tests to correct for, in place of the number of components.
        least_nse: The NSE that the networks need in both periods, or None if any will do.
    """
    tests = (comparisons or yardsticks[MAIN].components.shape[1]) * len(recorded.recordings[0].layers)
    level = FALSE_ALARMS / max(tests, 1)
    series = _series_to_probe(yardsticks, shown_inputs)
    if recorded.has_units:
        probe_sets, obstacles = fit_probes(series, recorded, days, weather, level, seed)
    else:
        probe_sets, obstacles = [], dict.fromkeys(series, NO_UNITS)
    roles, intervention = _take_out_each_unit(recorded, days)
    costs = {} if roles is None else roles.set_index(["seed", "unit"])["cost"].to_dict()
    network_fits = _network_fits(recorded, days, least_nse)

    built_in = _built_in(recorded) if stores else []

    def evidence_so_far() -> Iterator[ComponentEvidence]:
        probed = gather_evidence(probe_sets, costs)
        for name, yardstick in yardsticks.items():
            for component in _components(yardstick, stores):
                key = name, component
                probe_set = probe_set_of(key, probe_sets)
                yield ComponentEvidence(
                    yardstick=name,
                    component=component,
                    layers=probed.get(key, {}),
                    fits=(*yardstick.fits, *network_fits),
                    obstacle=yardstick.obstacle_to(component) or obstacles.get(key),
                    storm=_storm_evidence(component, yardstick, stores),
                    probed_within_test_years=probe_set is not None and probe_set.own_split,
                    is_built_in=component in built_in,
                )

    def unsettled() -> set[int]:
        return unsettled_seeds((one for one in evidence_so_far() if one.yardstick == MAIN), level)

    control_count = probe_controls(probe_sets, recorded, days[0], controls, unsettled, seed, progress)
    decided = [(evidence, decide(evidence, level)) for evidence in evidence_so_far()]
    verdicts, opinions = tables.verdict_tables(decided, level)
    main = [(evidence, decision) for evidence, decision in decided if evidence.yardstick == MAIN]
    return Findings(
        verdicts=verdicts,
        evidence=tables.evidence_table(gather_evidence(probe_sets, costs), level),
        yardsticks=opinions,
        controls=tables.control_quantiles(probe_sets, recorded),
        roles=roles,
        control_count=control_count,
        intervention=intervention,
        carriers=tables.carriers(main, stores.models[NETWORK].units) if stores else None,
        estimates=tables.estimates(main, probe_sets, recorded.shown),
    )


def _series_to_probe(yardsticks: Mapping[str, Yardstick], inputs: pd.DataFrame | None) -> pd.DataFrame:
    series = {name: yardstick.components for name, yardstick in yardsticks.items()}
    if inputs is not None and inputs.shape[1] <= MOST_INPUTS_PROBED:
        series[INPUT] = inputs.reindex(series[MAIN].index)
    return pd.concat(series, axis=1, names=["yardstick", "component"], sort=True)


def _take_out_each_unit(
    recorded: RecordedNetworks, days: tuple[pd.Index, pd.Index]
) -> tuple[pd.DataFrame | None, str]:
    """The units' roles, and how a unit was taken out."""
    # A store cannot be held still without making or losing water.
    if (
        recorded.recorder is None
        or recorded.observed is None
        or recorded.store_network
        or not recorded.has_units
    ):
        return None, ""
    roles = ablate(recorded, *days)
    return roles, reasons.intervention(feedback_is_held(recorded.networks[0], recorded.recorder))


def _built_in(recorded: RecordedNetworks) -> list[str]:
    """The components whose stores the networks were given."""
    network = recorded.store_network
    return [name for name, store in STORE_OF.items() if network and (store != "snow" or network.snow)]


def _network_fits(
    recorded: RecordedNetworks, days: tuple[pd.Index, pd.Index], least: float | None
) -> tuple[RequiredSkill, ...]:
    scores = {"training": recorded.median_nse(days[0]), "test": recorded.median_nse(days[1])}
    return tuple(
        RequiredSkill("the network", period, score, least)
        for period, score in scores.items()
        if score is not None and least is not None
    )


def _components(yardstick: Yardstick, stores: MeasuredStores | None) -> list[str]:
    """The components to judge: a yardstick's own, and the stores that its model lacks but the networks were tested for."""
    own = list(yardstick.components)
    if stores is None or yardstick.model is None:
        return own
    networks = stores.measurements[NETWORK]
    tested = [name for name, store in STORE_OF.items() if networks[store].seeds_tested]
    return own + [name for name in tested if name not in own]


def _storm_evidence(
    component: str, yardstick: Yardstick, stores: MeasuredStores | None
) -> StormEvidence | None:
    if stores is None or component not in STORE_OF:
        return None
    store, model = STORE_OF[component], yardstick.model
    network = stores.measurements[NETWORK][store]
    if model is None:
        return StormEvidence(stores.storm_mm, network)
    title = stores.models[model].title
    return StormEvidence(stores.storm_mm, network, stores.measurements[model][store], title)
