"""The transplant test of every network, against every yardstick that has a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.analysis import transplant
from hydroke_torch.analysis.driven import Driven
from hydroke_torch.analysis.evidence import Transplant
from hydroke_torch.analysis.subject import Subject, Yardstick
from hydroke_torch.analysis.transplant import RAN_AWAY, STORES, Pairs, Regression, respond
from hydroke_torch.errors import NotTestable
from hydroke_torch.progress import Progress, silent
from hydroke_torch.simulators.linear import Persistence, linear_filter, linear_twins
from hydroke_torch.simulators.scenario import Simulator

TWIN_SEQUENCE_DAYS = 90
"""The lags of the linear model that stands beside a network of whole sequences."""
RUNAWAY = 10.0
"""Times the record flood."""


@dataclass(frozen=True, eq=False)
class StoreTests:
    """`results` and the model's `parts` are by yardstick and component. `units` names each network's read-out."""

    pairs: Pairs
    results: dict[tuple[str, str], Transplant]
    parts: dict[tuple[str, str], np.ndarray]
    units: list[list[str]]


def run_transplants(
    subject: Subject,
    driven: Driven,
    yardsticks: Mapping[str, Yardstick],
    weather: pd.DataFrame,
    periods: tuple[pd.Index, pd.Index],
    seed: int,
    progress: Progress = silent,
) -> StoreTests:
    """`periods` are the training and the test days. Raises `NotTestable` with the reason."""
    assert subject.observed is not None
    train, test = periods
    declared, networks = driven.declared, driven.simulators
    models = {name: yardstick.model for name, yardstick in yardsticks.items() if yardstick.model}
    baseline = linear_filter(weather, subject.observed[train])
    controls: list[Simulator] = []
    if declared.takes_past_flow:
        memory = networks[0].memory if subject.window else min(networks[0].memory, TWIN_SEQUENCE_DAYS)
        twins = linear_twins(declared, memory, subject.observed[train], subject.forecast()[train])
        controls = [Persistence(subject.observed), *twins]
    pairs = transplant.draw_pairs([networks[0], baseline, *models.values(), *controls], test, seed)

    responses = []
    for network in networks:
        responses.append(respond(network, pairs))
        progress("Transplanting pasts", len(responses), len(networks))
    ceiling = RUNAWAY * subject.observed.max()
    stable = [response.peak < ceiling for response in responses]
    if 2 * sum(stable) <= len(stable):
        raise NotTestable(f"run on its own for {transplant.DAYS} days, the network's flow runs away")
    handed = [respond(control, pairs) for control in controls]
    if any(response.peak >= ceiling for response in handed):
        raise NotTestable("the linear model that must stand beside it runs away on its own forecasts")
    filtered = respond(baseline, pairs)

    tests = StoreTests(pairs, {}, {}, [readout.units if readout else [] for readout in driven.readouts])
    for name, model in models.items():
        parts, components = transplant.split_response(model, pairs), yardsticks[name].components
        regression = Regression(parts, [one.total for one in handed], pairs)
        each = [
            regression.shares(response) if sound else {}
            for response, sound in zip(responses, stable, strict=True)
        ]
        of_filter, importance = Regression(parts, [], pairs).shares(filtered), transplant.importance(parts)
        for component, kind in STORES.items():
            if kind in parts and component in components:
                shares = tuple(one.get(kind, RAN_AWAY) for one in each)
                tests.results[name, component] = Transplant(
                    kind, importance[kind], shares, of_filter[kind], bool(controls)
                )
                tests.parts[name, component] = parts[kind]
    return tests
