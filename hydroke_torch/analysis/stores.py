"""The transplant test of every network, against every yardstick that has a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.analysis import transplant
from hydroke_torch.analysis.evidence import Transplant
from hydroke_torch.analysis.subject import Subject, Yardstick
from hydroke_torch.analysis.transplant import STORES, Pairs, respond
from hydroke_torch.instrument.driving import network_simulator
from hydroke_torch.instrument.readout import find_readout
from hydroke_torch.runtime import Progress, silent
from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.linear import Persistence, linear_filter, linear_twin
from hydroke_torch.simulators.scenario import Simulator

TWIN_SEQUENCE_DAYS = 90
"""The lags of the linear model that stands beside a network of whole sequences."""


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
        controls = [Persistence(subject.observed), linear_twin(declared, memory, subject.observed[train])]
    pairs = transplant.draw_pairs([networks[0], baseline, *models.values(), *controls], test, seed)

    responses = []
    for network in networks:
        responses.append(respond(network, pairs))
        progress("Transplanting pasts", len(responses), len(networks))
    handed = [respond(control, pairs).total for control in controls]
    filtered = respond(baseline, pairs)

    tests = StoreTests(pairs, {}, {}, [readout.units if readout else [] for readout in readouts])
    for name, model in models.items():
        parts, components = transplant.split_response(model, pairs), yardsticks[name].components
        each = [transplant.shares(response, parts, handed, pairs) for response in responses]
        of_filter, importance = transplant.shares(filtered, parts, [], pairs), transplant.importance(parts)
        for component, kind in STORES.items():
            if kind in parts and component in components:
                shares = tuple(one[kind] for one in each)
                tests.results[name, component] = Transplant(
                    kind, importance[kind], shares, of_filter[kind], bool(controls)
                )
                tests.parts[name, component] = parts[kind]
    return tests
