"""Anyone's networks as simulators, whether they take one day, a window or a whole sequence."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from hydroke_torch.errors import GivenTheFuture, NotTestable
from hydroke_torch.experiments.declared_inputs import WEATHER_KINDS, DeclaredInputs, declare
from hydroke_torch.experiments.scenario import DAY, Flows, ModelUnderTest, Scenario
from hydroke_torch.experiments.table_simulator import Forecast, TableSimulator
from hydroke_torch.experiments.weather import ExperimentWeather
from hydroke_torch.hooks.network_inputs import Forward, batch_size
from hydroke_torch.hooks.readout import Readout, find_readout, highest_flow
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recurrent import remembering
from hydroke_torch.hooks.shapes import by_day, first_tensor, flow_by_day
from hydroke_torch.networks.calling import as_tensor, in_mode
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

TITLE = "Network"
MOST_BIAS = 3.0
"""A mean forecast that is this many times off the observed flow is taken to be in another unit."""
MOST_DRIFT = 0.25
"""How far a restarted network may be from its recorded forecast, in standard deviations of √flow."""
CHECKED_DAYS = 200
SEQUENCE_MEMORY = 365
"""The days of each past that a network of whole sequences is given."""
_TRIAL_DAYS = 97

Outputs = tuple[Tensor, Tensor | None]
"""Flow, and the terms of the read-out with one more axis."""


def networks_under_test(
    recorded: RecordedNetworks,
    declarations: Mapping[str, tuple[str, int]],
    record: pd.DataFrame,
    weather: ExperimentWeather,
    gives_mm: bool,
) -> ModelUnderTest:
    """The recorded networks as one model under test, or the obstacle to that.

    `record` is the basin's table. `gives_mm` says that the forecast's unit is certain, however far off its size is.
    """
    try:
        inputs, observed = _inputs_and_flow(recorded)
        record = record.assign(**weather.daily).filter(WEATHER_KINDS)
        record = record.join(observed.rename("flow"), how="outer")
        declared = declare(inputs, declarations, record.asfreq("D"))
        if not gives_mm:
            _check_size(recorded.forecast(), observed, weather.train)
        recorder = recorded.recorder
        assert recorder is not None
        readouts = [find_readout(network, recorder) for network in recorded.networks]
        pairs = list(zip(recorded.networks, readouts, strict=True))
        seeds = [
            network_simulator(one, declared, recorder.inputs.forward, recorded.window, readout)
            for one, readout in pairs
        ]
        on_test_days = recorded.forecast().reindex(weather.test).dropna()
        obstacle = _untrue_to_record(seeds[recorded.shown], on_test_days)
    except NotTestable as reason:
        is_given_the_future = isinstance(reason, GivenTheFuture)
        return ModelUnderTest(TITLE, obstacle=str(reason), is_given_the_future=is_given_the_future)
    return ModelUnderTest(
        TITLE,
        seeds,
        obstacle,
        together=without_terms(recorded.networks, seeds, recorder.inputs.forward),
        units=[readout.units if readout else [] for readout in readouts],
        ceilings=[
            highest_flow(one, recorder, readout) for one, readout in pairs if readout and readout.bounds
        ],
    )


def _inputs_and_flow(recorded: RecordedNetworks) -> tuple[pd.DataFrame, pd.Series]:
    if not recorded.networks:
        raise NotTestable("activations alone cannot be given other weather")
    if recorded.inputs is None:
        raise NotTestable(
            "the inputs are no dated table. Give a row for each day, with `window` for a window"
        )
    if recorded.observed is None:
        raise NotTestable("without `observed`, the forecast is not known to be a sound flow in mm/day")
    return recorded.inputs, recorded.observed


def _check_size(forecast: pd.Series, observed: pd.Series, days: pd.Index) -> None:
    means = pd.DataFrame({"forecast": forecast, "observed": observed}).reindex(days).dropna().mean()
    ratio = means["forecast"] / means["observed"]
    if not 1 / MOST_BIAS < ratio < MOST_BIAS:
        raise NotTestable(
            f"the forecast averages {ratio:.3g} times the observed flow, so it is hardly in mm/day"
        )


def _untrue_to_record(simulator: TableSimulator, forecast: pd.Series) -> str:
    """The obstacle, if restarts cannot be trusted, or else nothing.

    After a day's own past and with its own weather, the network must give what it gave on the whole record.
    """
    eves = simulator.ready(1).intersection(forecast.index - DAY)
    eves = eves[:: max(1, len(eves) // CHECKED_DAYS)]
    if eves.empty:
        raise NotTestable("no test day has an unbroken past to start the network from")
    unbroken = np.sqrt(forecast[eves + DAY].clip(lower=0).to_numpy())
    restarted = np.sqrt(simulator.run(Scenario(eves, 1)).flow[:, 0].clip(0))
    if np.sqrt(np.mean((restarted - unbroken) ** 2)) <= MOST_DRIFT * unbroken.std() + 1e-6:
        return ""
    return (
        "given a year up to the day, the network forecasts otherwise than given the whole record. It sees later days, "
        "or its memory is longer than a year, or `forward` depends on the whole record"
    )


@dataclass(frozen=True, eq=False)
class _NetworkCaller:
    """The ways to call a network in an experiment.

    `in_one_call` and each `by_` method map stretches, (runs, days, inputs), to the outputs on their `last` days.
    """

    network: nn.Module
    forward: Forward | None
    readout: Readout | None

    def forecast_by(self, method: Callable[..., Outputs]) -> Forecast:
        return partial(self._forecast, method)

    @torch.no_grad()
    def _forecast(self, method: Callable, stretches: np.ndarray, last: int, with_terms: bool) -> Flows:
        caller = self if with_terms else _NetworkCaller(self.network, self.forward, None)
        flow, terms = method(caller, as_tensor(stretches, self.network), last)
        return Flows(flow.cpu().double().numpy(), None if terms is None else terms.cpu().double().numpy())

    def call(self, inputs: Tensor) -> Outputs:
        watching: AbstractContextManager = self.readout.terms() if self.readout else nullcontext([])
        with watching as terms, in_mode(self.network):
            output = self.forward(self.network, inputs) if self.forward else self.network(inputs)
        return first_tensor(output, "The network"), terms[-1] if terms else None

    def each_day(self, inputs: Tensor) -> Outputs:
        output, terms = self.call(inputs)
        flow = flow_by_day(output, len(inputs))
        if terms is not None:
            terms = by_day(terms, len(inputs), terms.ndim - 1, "The read-out").clone()
        return flow, terms

    def by_rows(self, stretches: Tensor, last: int) -> Outputs:
        return _shaped([self.each_day(stretches.flatten(0, 1))], len(stretches), last)

    def by_windows(self, stretches: Tensor, last: int) -> Outputs:
        windows = stretches.unfold(1, stretches.shape[1] - last + 1, 1).mT
        size = batch_size(self.network, windows[:, 0], 0)
        order = torch.arange(len(stretches) * last, device=stretches.device)
        padded = torch.cat([order, order.new_zeros(-len(order) % size)])
        # Filled in place: a thousand small results, kept between the batches' large ones, fragment memory by gigabytes.
        flows, terms = stretches.new_empty(len(padded)), None
        for first in range(0, len(padded), size):
            rows, place = padded[first : first + size], slice(first, first + size)
            flows[place], own_terms = self.each_day(windows[rows // last, rows % last].contiguous())
            if own_terms is not None:
                terms = own_terms.new_empty(len(padded), own_terms.shape[1]) if terms is None else terms
                terms[place] = own_terms
        return _shaped([(flows, terms)], len(stretches), last)

    def by_single_sequences(self, stretches: Tensor, last: int) -> Outputs:
        each = (self.each_day(stretch) for stretch in stretches)
        ends = [(flow[-last:], None if terms is None else terms[-last:].clone()) for flow, terms in each]
        return _shaped(ends, len(stretches), last)

    def by_batched_sequences(self, stretches: Tensor, last: int) -> Outputs:
        batches = stretches.split(batch_size(self.network, stretches, 0))
        flows, terms = zip(*(self.in_one_call(batch, last) for batch in batches), strict=True)
        return torch.cat(flows), None if terms[0] is None else torch.cat(terms)

    def in_one_call(self, stretches: Tensor, last: int) -> Outputs:
        output, terms = self.call(stretches)
        flow = output.reshape(stretches.shape[:2])[:, -last:]
        return flow, None if terms is None else terms.reshape(*stretches.shape[:2], -1)[:, -last:].clone()


def _shaped(parts: list[Outputs], runs: int, days: int) -> Outputs:
    flow = torch.cat([flow for flow, _ in parts])[: runs * days].view(runs, days)
    terms = [terms for _, terms in parts if terms is not None]
    return flow, torch.cat(terms)[: runs * days].view(runs, days, -1) if terms else None


@torch.no_grad()
def network_simulator(
    network: nn.Module,
    declared: DeclaredInputs,
    forward: Forward | None = None,
    window: int | None = None,
    readout: Readout | None = None,
) -> TableSimulator:
    """One network as a simulator, called in the fastest way that gives its own flow.

    Without a `window`, the network is tried on a few days, to see whether it has memory and takes batches.
    """
    caller = _NetworkCaller(network, forward, readout)
    if window:
        return TableSimulator(
            declared, caller.forecast_by(_NetworkCaller.by_windows), window - 1, window=window
        )
    known = as_tensor(declared.table.dropna(), network)
    rows = torch.linspace(0, len(known) - 1, 3 * _TRIAL_DAYS, device=known.device).long()
    trial = known[rows].view(3, _TRIAL_DAYS, -1)
    try:
        alone = caller.by_single_sequences(trial, _TRIAL_DAYS)
        # Shuffled, since a centred mean would give the same if the days only ran backwards.
        order = torch.randperm(_TRIAL_DAYS, generator=torch.Generator().manual_seed(0)).to(trial.device)
        shuffled = replace(caller, readout=None).by_single_sequences(trial[:, order], _TRIAL_DAYS)[0]
    except Exception as error:  # a `forward` that is tied to the whole record can fail in any way
        raise NotTestable(f"the network does not run on a part of its inputs ({str(error)[:120]})") from error
    if _agree(alone[0][:, order], shuffled):
        return TableSimulator(declared, caller.forecast_by(_NetworkCaller.by_rows), 0)
    try:
        batches = all(map(_agree, alone, caller.by_batched_sequences(trial, _TRIAL_DAYS)))
    except Exception:  # it takes no batch of sequences
        batches = False
    if batches and declared.takes_past_flow and _can_remember(caller, trial, alone):
        forecast = caller.forecast_by(_NetworkCaller.in_one_call)
        return TableSimulator(declared, forecast, SEQUENCE_MEMORY, partial(remembering, network))
    method = _NetworkCaller.by_batched_sequences if batches else _NetworkCaller.by_single_sequences
    return TableSimulator(declared, caller.forecast_by(method), SEQUENCE_MEMORY)


def _can_remember(caller: _NetworkCaller, trial: Tensor, whole: Outputs) -> bool:
    """Whether all its memory is in its recurrent layers' state, so that it can be run a day at a time."""
    try:
        with remembering(caller.network):
            caller.in_one_call(trial[:, :-1], 1)
            last_day = caller.in_one_call(trial[:, -1:], 1)[0]
    except Exception:  # it takes no sequence of one day
        return False
    return _agree(whole[0][:, -1:], last_day)


class _SideBySide(nn.Module):
    """Plain stacks of one shape as one network, whose rows go to each in turn."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.layerwise = LayerwiseJacobian(networks[0])
        weights = [parameters_to_vector(plain_stack_weights(one)) for one in networks]
        self.weights = nn.Parameter(torch.stack(weights))

    def forward(self, inputs: Tensor) -> Tensor:
        each = inputs.unflatten(0, (-1, len(self.weights))).transpose(0, 1)
        return self.layerwise.outputs(self.weights, (each,)).T.reshape(-1, 1)


@torch.no_grad()
def without_terms(
    networks: Sequence[nn.Module], simulators: Sequence[TableSimulator], forward: Forward | None
) -> list[TableSimulator]:
    """Simulators of the flow alone. Plain networks that step a day at a time become one, so that they share the steps."""
    apart = [replace(one, with_terms=False) for one in simulators]
    first = apart[0]
    steps_by_rows = first.declared.takes_past_flow and not (first.memory or first.window)
    if not (steps_by_rows and len(networks) > 1 and all(map(plain_stack_weights, networks))):
        return apart
    trial = first.declared.table.dropna().to_numpy()[:_TRIAL_DAYS, None]
    try:
        forecast = _NetworkCaller(_SideBySide(networks), forward, None).forecast_by(_NetworkCaller.by_rows)
        together = forecast(trial.repeat(len(networks), 0), 1, False).flow.reshape(len(trial), -1)
    except Exception:  # a `forward` that reaches into its network can fail in any way
        return apart
    alone = np.hstack([one.forecast(trial, 1, False).flow for one in apart])
    is_same = _agree(torch.from_numpy(alone), torch.from_numpy(together))
    return [replace(first, forecast=forecast, seeds=len(networks))] if is_same else apart


def _agree(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.shape == second.shape and bool((first - second).abs().max() <= 1e-4 * first.abs().max())
