"""An examination: networks judged against components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hydroke_torch.basin.periods import Period
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.probes.correlation import correlate, sensitivities
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.result import Result
from hydroke_torch.results.stores import Stores
from hydroke_torch.verdict.evidence import MAIN, Yardstick
from hydroke_torch.verdict.judging import Findings, judge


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

    kind = "Examination"

    def __repr__(self) -> str:
        return f"Examination({self.name!r}, {dict(self.verdicts[['component', 'verdict']].to_numpy())})"

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each `component`, with its `verdict`, the `reason` and the figures behind it."""
        return self.findings.verdicts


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
    if (fit := recorded.median_nse(test)) is None:
        note = "Without observed flow and a forecast, the network's fit was not checked."
    else:
        note = f"The forecast has an NSE of {fit:.2f} on test days."
    correlations = correlate(units.loc[test], compared.reindex(test))
    return Examination(name, *periods, findings, recorded.shown, units, correlations, slopes, (note,))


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
