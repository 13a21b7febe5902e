"""An examination: networks judged against components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hydroke_torch.basin.periods import Period
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError
from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.metrics import skill
from hydroke_torch.probes.correlation import correlate, sensitivities
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.description import NetworkDescription
from hydroke_torch.results.fitness import fitness_table
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.result import Result
from hydroke_torch.results.stores import Stores
from hydroke_torch.verdict.evidence import MAIN, Yardstick
from hydroke_torch.verdict.judging import Findings, judge

DEFAULT_NAME = "Your network"


@dataclass(frozen=True, eq=False, repr=False)
class Examination(Result):
    """What `examine` found.

    Attributes:
        name: The report's title.
        train: The period on which the probes were fitted.
        test: The period on which everything was scored.
        findings: The verdicts, and the tables behind them.
        shown: The number of the network that the tables of units describe.
        activations: Its units by date.
        correlations: Pearson's r of each unit with each component, on test days.
        sensitivities: How each unit responds to each input, on training days.
        notes: What was and was not checked.
        stores: The store experiments, where there was a calibration to give the weather.
        laws: The laws of water, likewise.
        description: What the network is, and which of its layers were judged. None for a study's built-in networks.
        series: By date: `observed`, the flow of the `network` that is shown and of each model, and the `period` in
            which a day was scored. None without observed flow and a forecast, and within a study, which has its own.
        metrics: Skill on those days, by `model` and `period`, as from `skill`.
        seeds: Each network's skill.
        calibrations: The water-balance models that it was set beside. With any, flows are in mm/day.
        versions: Those of Python, hydroke_torch and the libraries that made it.

    Example:
        >>> found.verdicts[["component", "verdict", "reason"]]
    """

    name: str
    train: Period
    test: Period
    findings: Findings
    shown: int
    activations: pd.DataFrame
    correlations: pd.DataFrame
    sensitivities: pd.DataFrame | None
    notes: tuple[str, ...]
    stores: Stores | None = None
    laws: Physics | None = None
    description: NetworkDescription | None = None
    series: pd.DataFrame | None = None
    metrics: pd.DataFrame | None = None
    seeds: pd.DataFrame | None = None
    calibrations: tuple[Calibration, ...] = ()

    kind = "Examination"

    def __repr__(self) -> str:
        return f"Examination({self.name!r}, {dict(self.verdicts[['component', 'verdict']].to_numpy())})"

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each `component`, with its `verdict`, the `reason` and the figures behind it."""
        return self.findings.verdicts

    @property
    def basin(self) -> Basin:
        if not self.calibrations:
            raise HydrokeError(
                f"{self.name} was not examined beside a calibration by this release, so its basin and its unit of flow "
                "are not known. Give hk.examine a calibration as the components."
            )
        return self.calibrations[0].basin

    @property
    def unit(self) -> tuple[str, float]:
        """Without a calibration, flows stay in the unit that they were given in."""
        return self.calibrations[0].unit if self.calibrations else ("as given", 1.0)

    def _in_unit(self, unit: str) -> "Examination":
        if not self.calibrations:
            return super()._in_unit(unit)
        calibrations = tuple(one.shown_in(unit) for one in self.calibrations)
        return replace(self, calibrations=calibrations, laws=laws_in_unit_of(self.laws, calibrations[0]))

    @property
    def design(self) -> str:
        return self.description.design if self.description else self.name

    @property
    def takes_past_flow(self) -> bool:
        return bool(self.description and self.description.takes_past_flow)

    @property
    def opinions(self) -> pd.DataFrame:
        """The verdicts against each of the `calibrations`, whose title is in `yardstick`."""
        return opinions_of(self.findings, self.calibrations)

    @property
    def fitness(self) -> pd.DataFrame | None:
        """As a study's. None without a calibration or without `series`."""
        if self.series is None or not self.calibrations:
            return None
        return fitness_table(self.series, self.calibrations, self.laws, self.takes_past_flow)


def laws_in_unit_of(laws: Physics | None, calibration: Calibration) -> Physics | None:
    unit, factor = calibration.unit
    return laws and replace(laws, flow_unit=unit, flow_factor=factor)


def opinions_of(findings: Findings, calibrations: Sequence[Calibration]) -> pd.DataFrame:
    others, titles = findings.yardsticks, [one.model.title for one in calibrations]
    tables = [
        findings.verdicts.assign(yardstick=titles[0] if titles else ""),
        *(others[others["yardstick"] == one] for one in titles[1:]),
    ]
    return pd.concat(tables, ignore_index=True).filter(["yardstick", *others.columns.drop("yardstick")])


def on_weather_alone(found: Examination) -> Any:
    """The network's row of skill in the experiments, or None if it could not be run in them."""
    experiments = found.stores or found.laws
    if experiments is None:
        return None
    rows = experiments.models[experiments.models["model"] == NETWORK].dropna(subset="nse")
    return next(rows.itertuples(), None)


def seed_skill(recorded: RecordedNetworks, train: pd.Index, test: pd.Index) -> pd.DataFrame:
    """A row for each network. The `central` one is shown."""
    assert recorded.observed is not None
    rows = []
    for seed, network in enumerate(recorded.recordings):
        flow = pd.Series(network.forecast, recorded.dates)
        fitted, tested = (skill(observed=recorded.observed[days], simulated=flow) for days in (train, test))
        rows.append((seed, seed == recorded.shown, fitted["nse"], tested["nse"], tested["bias"]))
    return pd.DataFrame(rows, columns=["seed", "central", "train_nse", "test_nse", "test_bias"])


def examination_of(
    recorded: RecordedNetworks,
    findings: Findings,
    name: str,
    periods: tuple[Period, Period],
    days: tuple[pd.Index, pd.Index],
    compared: pd.DataFrame,
) -> Examination:
    """The `findings`, with the shown network's units, their sensitivities and their correlations with `compared`."""
    train, test = days
    units, slopes = recorded.activations(), None
    if recorded.recorder is not None and recorded.inputs is not None:
        slopes = sensitivities(recorded.networks[recorded.shown], recorded.recorder, recorded.inputs, train)
    is_scored = recorded.median_nse(test) is not None
    notes = () if is_scored else ("Without observed flow and a forecast, the network's fit was not checked.",)
    correlations = correlate(units.loc[test], compared.reindex(test))
    return Examination(name, *periods, findings, recorded.shown, units, correlations, slopes, notes)


def examine_against_series(
    recorded: RecordedNetworks,
    series: pd.DataFrame,
    name: str,
    periods: tuple[Period, Period],
    days: tuple[pd.Index, pd.Index],
    notes: Sequence[str],
    alternatives: Mapping[str, Yardstick],
    **judging: Any,
) -> Examination:
    """The probes alone: measured `series` bring no weather for the experiments. `judging` are options of `judge`."""
    findings = judge(recorded, {MAIN: Yardstick(series), **alternatives}, days, **judging)
    found = examination_of(recorded, findings, name, periods, days, series)
    return replace(found, notes=(*found.notes, *notes))
