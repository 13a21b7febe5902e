"""The transplant test of every network, against every yardstick that has a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.analysis import transplant
from hydroke_torch.analysis.evidence import Transplant
from hydroke_torch.analysis.subject import Subject, Yardstick
from hydroke_torch.analysis.transplant import RAN_AWAY, STORES, Pairs, Response, respond
from hydroke_torch.errors import NotTestable
from hydroke_torch.instrument.driving import network_simulator
from hydroke_torch.instrument.readout import find_readout
from hydroke_torch.progress import Progress, silent
from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.linear import Persistence, linear_filter, linear_twins
from hydroke_torch.simulators.scenario import Simulator

TWIN_SEQUENCE_DAYS = 90
"""The lags of the linear model that stands beside a network of whole sequences."""
MOST_BIAS = 3.0
RUNAWAY = 10.0
"""Times the record flood."""
MOST_DRIFT = 0.25
"""How far a restarted network may be from its recorded forecast, in standard deviations of √flow."""


@dataclass(frozen=True, eq=False)
class StoreTests:
    """`results` and the model's `parts` are by yardstick and component. `units` names each network's read-out."""

    pairs: Pairs
    results: dict[tuple[str, str], Transplant]
    parts: dict[tuple[str, str], np.ndarray]
    units: list[list[str]]


def run_transplants(
    subject: Subject,
    declared: DeclaredInputs,
    yardsticks: Mapping[str, Yardstick],
    weather: pd.DataFrame,
    periods: tuple[pd.Index, pd.Index],
    seed: int,
    progress: Progress = silent,
) -> StoreTests:
    """`periods` are the training and the test days. Raises `NotTestable` with the reason."""
    assert subject.observed is not None and subject.recorder is not None
    train, test = periods
    forecasts = [pd.Series(one.forecast, subject.dates) for one in subject.trained]
    ratio = forecasts[subject.shown][train].mean() / subject.observed[train].mean()
    if not 1 / MOST_BIAS < ratio < MOST_BIAS:
        raise NotTestable(
            f"the forecast averages {ratio:.3g} times the observed flow, so it is hardly in mm/day"
        )
    readouts = [find_readout(network, subject.recorder) for network in subject.networks]
    networks = [
        network_simulator(network, declared, subject.recorder.feed.forward, subject.window, readout)
        for network, readout in zip(subject.networks, readouts, strict=True)
    ]
    models = {name: yardstick.model for name, yardstick in yardsticks.items() if yardstick.model}
    baseline = linear_filter(weather, subject.observed[train])
    controls: list[Simulator] = []
    if declared.takes_past_flow:
        memory = networks[0].memory if subject.window else min(networks[0].memory, TWIN_SEQUENCE_DAYS)
        twins = linear_twins(declared, memory, subject.observed[train], forecasts[subject.shown][train])
        controls = [Persistence(subject.observed), *twins]
    pairs = transplant.draw_pairs([networks[0], baseline, *models.values(), *controls], test, seed)

    responses = []
    for network in networks:
        responses.append(respond(network, pairs))
        progress("Transplanting pasts", len(responses), len(networks))
    _check_true_to_record(responses[subject.shown], forecasts[subject.shown], pairs)
    ceiling = RUNAWAY * subject.observed.max()
    stable = [response.peak < ceiling for response in responses]
    if 2 * sum(stable) <= len(stable):
        raise NotTestable(f"run on its own for {transplant.DAYS} days, the network's flow runs away")
    handed = [respond(control, pairs) for control in controls]
    if any(response.peak >= ceiling for response in handed):
        raise NotTestable("the linear model that must stand beside it runs away on its own forecasts")
    filtered = respond(baseline, pairs)

    tests = StoreTests(pairs, {}, {}, [readout.units if readout else [] for readout in readouts])
    for name, model in models.items():
        parts, components = transplant.split_response(model, pairs), yardsticks[name].components
        each = [
            transplant.shares(response, parts, [one.total for one in handed], pairs) if sound else {}
            for response, sound in zip(responses, stable, strict=True)
        ]
        of_filter, importance = transplant.shares(filtered, parts, [], pairs), transplant.importance(parts)
        for component, kind in STORES.items():
            if kind in parts and component in components:
                shares = tuple(one.get(kind, RAN_AWAY) for one in each)
                tests.results[name, component] = Transplant(
                    kind, importance[kind], shares, of_filter[kind], bool(controls)
                )
                tests.parts[name, component] = parts[kind]
    return tests


def _check_true_to_record(response: Response, forecast: pd.Series, pairs: Pairs) -> None:
    """After a day's own past and with its own weather, the network must give what it gave on the whole record."""
    recorded = np.sqrt(forecast.reindex(pairs.days + pd.Timedelta(days=1)).clip(lower=0).to_numpy())[
        ~pairs.rainless
    ]
    drift = np.sqrt(np.nanmean((np.sqrt(response.first_day[~pairs.rainless]) - recorded) ** 2))
    if drift > MOST_DRIFT * np.nanstd(recorded):
        raise NotTestable(
            "given a year of the record, the network forecasts otherwise than given all of it. Its memory is longer "
            "than that, or `forward` depends on the whole record"
        )
