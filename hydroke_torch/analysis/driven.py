"""A subject's networks as simulators, once it is certain that they behave as they did on the record."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.analysis.subject import Subject
from hydroke_torch.errors import NotTestable
from hydroke_torch.instrument.driving import network_simulator
from hydroke_torch.instrument.readout import Readout, find_readout
from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.scenario import Scenario
from hydroke_torch.simulators.table import TableSimulator

MOST_BIAS = 3.0
MOST_DRIFT = 0.25
"""How far a restarted network may be from its recorded forecast, in standard deviations of √flow."""
CHECKED_DAYS = 200


@dataclass(frozen=True, eq=False)
class Driven:
    """One simulator for each network, and the linear read-out of those that have one."""

    declared: DeclaredInputs
    simulators: list[TableSimulator]
    readouts: list[Readout | None]


def drive(subject: Subject, declared: DeclaredInputs, train: pd.Index, test: pd.Index) -> Driven:
    """Raises `NotTestable` with the reason."""
    assert subject.observed is not None and subject.recorder is not None
    forecast = subject.forecast()
    ratio = forecast[train].mean() / subject.observed[train].mean()
    if not 1 / MOST_BIAS < ratio < MOST_BIAS:
        raise NotTestable(
            f"the forecast averages {ratio:.3g} times the observed flow, so it is hardly in mm/day"
        )
    readouts = [find_readout(network, subject.recorder) for network in subject.networks]
    simulators = [
        network_simulator(network, declared, subject.recorder.feed.forward, subject.window, readout)
        for network, readout in zip(subject.networks, readouts, strict=True)
    ]
    _check_true_to_record(simulators[subject.shown], forecast[test])
    return Driven(declared, simulators, readouts)


def _check_true_to_record(simulator: TableSimulator, forecast: pd.Series) -> None:
    """After a day's own past and with its own weather, the network must give what it gave on the whole record."""
    day = pd.Timedelta(days=1)
    eves = simulator.ready(1).intersection(forecast.index - day)
    eves = eves[:: max(1, len(eves) // CHECKED_DAYS)]
    if eves.empty:
        raise NotTestable("no test day has an unbroken past to start the network from")
    recorded = np.sqrt(forecast[eves + day].clip(lower=0).to_numpy())
    restarted = np.sqrt(simulator.run(Scenario(eves, eves, 1)).flow[:, 0])
    if np.sqrt(np.mean((restarted - recorded) ** 2)) > MOST_DRIFT * recorded.std() + 1e-6:
        raise NotTestable(
            "given a year of the record, the network forecasts otherwise than given all of it. Its memory is longer "
            "than that, or `forward` depends on the whole record"
        )
