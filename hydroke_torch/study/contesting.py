"""Bringing networks and calibrated models before the laws of water."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from hydroke_torch.analysis.driven import Driven
from hydroke_torch.analysis.laws.checking import Contestant, check_laws
from hydroke_torch.analysis.laws.experiments import CLIMATES, Setting
from hydroke_torch.analysis.subject import Subject
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.periods import Period
from hydroke_torch.errors import HydrokeError, NotTestable
from hydroke_torch.instrument.driving import without_terms
from hydroke_torch.instrument.readout import highest_flow
from hydroke_torch.models.simulation import WEATHER, ModelSimulator
from hydroke_torch.progress import Progress
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.physics import Physics

WARMING = CLIMATES[-1].temperature


def network_contestant(subject: Subject, driven: Driven | NotTestable) -> Contestant:
    if isinstance(driven, NotTestable):
        return Contestant("Network", obstacle=str(driven))
    assert subject.recorder is not None
    ceilings = [
        highest_flow(network, subject.recorder, readout)
        for network, readout in zip(subject.networks, driven.readouts, strict=True)
        if readout and readout.bounds
    ]
    return Contestant(
        "Network", without_terms(subject.networks, driven.simulators, subject.recorder.feed.forward), ceilings
    )


def model_contestants(calibrations: Sequence[Calibration], basin: Basin) -> dict[str, Contestant]:
    return {
        one.model.name: Contestant(
            one.model.title, [ModelSimulator(one.model, one.parameters, one.rule.apply(basin))]
        )
        for one in calibrations
    }


def hold_to_laws(
    contestants: Mapping[str, Contestant],
    basin: Basin,
    weather_at: Callable[[float], pd.DataFrame],
    observed: pd.Series | None,
    periods: tuple[Period | None, Period],
    progress: Progress,
) -> Physics:
    """`weather_at` gives the forcing for a warming in °C. Without a training period, all other days stand in."""
    (train, test), weather = periods, weather_at(0).filter(WEATHER)
    known = weather.dropna().index
    if not test.covers(known).any():
        raise HydrokeError(f"The test period {test} has no weather. The record runs from {basin.span}.")
    outside = known[train.covers(known)] if train else known[~test.covers(known)]
    rain = weather["rain"][outside if len(outside) else known]
    both = pd.DataFrame({"rain": rain, "flow": observed}).dropna()
    setting = Setting(
        weather=weather,
        warming=weather_at(WARMING)["et"] - weather["et"],
        test=known[test.covers(known)],
        wettest_day=rain.max(),
        runoff_ratio=both["flow"].sum() / both["rain"].sum() if len(both) else 0.0,
    )
    tables = check_laws(contestants, setting, observed, progress)
    return Physics(
        name=basin.name,
        test=test,
        flow_unit=basin.flow_unit,
        flow_factor=basin.flow_factor,
        table=tables.laws,
        storms=tables.storms,
        recessions=tables.recessions,
        climate=tables.climate,
        models=tables.models,
        notes=tuple(_notes(setting)),
    )


def _notes(setting: Setting) -> list[str]:
    extra = setting.warming[setting.test].sum() / (setting.weather["et"][setting.test].sum() or 1)
    notes = [
        f"Warming moved PET by {extra:+.0%}, since PET is derived from temperature."
        if setting.warming.abs().sum()
        else "Warming did not move PET, which is the record's own.",
        "A change in rain leaves evaporative demand as it was.",
    ]
    if setting.runoff_ratio > 1:
        notes.append(
            f"The record's runoff is {setting.runoff_ratio:.2f} times its rain, and the water balance allows for that."
        )
    return notes


def laws_beside(
    subject: Subject,
    driven: Driven | NotTestable,
    calibrations: Sequence[Calibration],
    periods: tuple[Period | None, Period],
    progress: Progress,
) -> Physics:
    """The networks and the calibrated models side by side, on the calibrations' record."""
    basin, rule = calibrations[0].basin, calibrations[0].rule
    contestants = {"network": network_contestant(subject, driven), **model_contestants(calibrations, basin)}
    return hold_to_laws(
        contestants, basin, lambda warming: rule.apply(basin, warming), subject.observed, periods, progress
    )
