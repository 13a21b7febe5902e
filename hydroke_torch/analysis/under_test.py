"""A subject's networks as a model for the experiments, with a check that they behave there as they did on the record."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hydroke_torch.analysis.subject import Subject
from hydroke_torch.errors import GivenTheFuture, NotTestable
from hydroke_torch.experiments.model_under_test import ModelUnderTest
from hydroke_torch.experiments.weather import DAY, ExperimentWeather
from hydroke_torch.instrument.driving import network_simulator, without_terms
from hydroke_torch.instrument.readout import find_readout, highest_flow
from hydroke_torch.simulators.declaring import WEATHER, declare
from hydroke_torch.simulators.scenario import Scenario
from hydroke_torch.simulators.table import TableSimulator

TITLE = "Network"
MOST_BIAS = 3.0
MOST_DRIFT = 0.25
"""How far a restarted network may be from its recorded forecast, in standard deviations of √flow."""
CHECKED_DAYS = 200


def networks_under_test(
    subject: Subject,
    declarations: Mapping[str, tuple[str, int]],
    record: pd.DataFrame,
    weather: ExperimentWeather,
    gives_mm: bool,
) -> ModelUnderTest:
    """`record` is the basin's table. `gives_mm` says that the forecast's unit is certain, however far off its size is."""
    try:
        inputs, observed = _inputs_and_flow(subject)
        record = record.assign(**weather.daily).filter(WEATHER).join(observed.rename("flow"), how="outer")
        declared = declare(inputs, declarations, record.asfreq("D"))
        if not gives_mm:
            _check_size(subject.forecast(), observed, weather.train)
        recorder = subject.recorder
        assert recorder is not None
        readouts = [find_readout(network, recorder) for network in subject.networks]
        pairs = list(zip(subject.networks, readouts, strict=True))
        seeds = [
            network_simulator(one, declared, recorder.feed.forward, subject.window, readout)
            for one, readout in pairs
        ]
        obstacle = _untrue_to_record(seeds[subject.shown], subject.forecast().reindex(weather.test).dropna())
    except NotTestable as reason:
        return ModelUnderTest(
            TITLE, obstacle=str(reason), is_given_the_future=isinstance(reason, GivenTheFuture)
        )
    return ModelUnderTest(
        TITLE,
        seeds,
        obstacle,
        together=without_terms(subject.networks, seeds, recorder.feed.forward),
        units=[readout.units if readout else [] for readout in readouts],
        ceilings=[
            highest_flow(one, recorder, readout) for one, readout in pairs if readout and readout.bounds
        ],
    )


def _inputs_and_flow(subject: Subject) -> tuple[pd.DataFrame, pd.Series]:
    if not subject.networks:
        raise NotTestable("activations alone cannot be given other weather")
    if subject.inputs is None:
        raise NotTestable(
            "the inputs are no dated table. Give a row for each day, with `window` for a window"
        )
    if subject.observed is None:
        raise NotTestable("without `observed`, the forecast is not known to be a sound flow in mm/day")
    return subject.inputs, subject.observed


def _check_size(forecast: pd.Series, observed: pd.Series, days: pd.Index) -> None:
    means = pd.DataFrame({"forecast": forecast, "observed": observed}).reindex(days).dropna().mean()
    ratio = means["forecast"] / means["observed"]
    if not 1 / MOST_BIAS < ratio < MOST_BIAS:
        raise NotTestable(
            f"the forecast averages {ratio:.3g} times the observed flow, so it is hardly in mm/day"
        )


def _untrue_to_record(simulator: TableSimulator, forecast: pd.Series) -> str:
    """After a day's own past and with its own weather, the network must give what it gave on the whole record."""
    eves = simulator.ready(1).intersection(forecast.index - DAY)
    eves = eves[:: max(1, len(eves) // CHECKED_DAYS)]
    if eves.empty:
        raise NotTestable("no test day has an unbroken past to start the network from")
    recorded = np.sqrt(forecast[eves + DAY].clip(lower=0).to_numpy())
    restarted = np.sqrt(simulator.run(Scenario(eves, 1)).flow[:, 0].clip(0))
    if np.sqrt(np.mean((restarted - recorded) ** 2)) <= MOST_DRIFT * recorded.std() + 1e-6:
        return ""
    return (
        "given a year up to the day, the network forecasts otherwise than given the whole record. It sees later days, "
        "or its memory is longer than a year, or `forward` depends on the whole record"
    )
