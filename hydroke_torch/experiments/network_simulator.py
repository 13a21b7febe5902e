"""Anyone's networks as simulators, whether they take one day, a window or a whole sequence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from hydroke_torch.errors import GivenTheFuture, NotTestable
from hydroke_torch.experiments.declared_inputs import WEATHER_KINDS, DeclaredInputs, declare
from hydroke_torch.experiments.network_caller import NetworkCaller
from hydroke_torch.experiments.scenario import DAY, Flows, ModelUnderTest, Scenario
from hydroke_torch.experiments.table_simulator import TableSimulator
from hydroke_torch.experiments.weather import ExperimentWeather
from hydroke_torch.hooks.readout import Readout, find_readout, highest_flow
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recurrent import remembering
from hydroke_torch.hooks.strides import Outputs
from hydroke_torch.networks.calling import Forward, as_tensor
from hydroke_torch.networks.network_inputs import DEPENDS_ON_BATCH
from hydroke_torch.networks.shapes import TRIAL_DAYS, agree, flow_by_day
from hydroke_torch.training.compiled_stack import CompiledStack, can_compile
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

TITLE = "Network"
MOST_BIAS = 3.0
"""A mean forecast that is this many times off the observed flow is taken to be in another unit."""
MOST_DRIFT, SETTLED_DRIFT = 0.25, 0.02
"""How far a restarted network may be from its recorded forecast, in standard deviations of √flow.

Beyond the second, it is given more past if that helps. A window has all the past there is, and is held to the second.
"""
CHECKED_DAYS = 200
SEQUENCE_MEMORY = 365
"""The days of each past that a network of whole sequences is given at first."""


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
        forecasts = (pd.Series(one.forecast, recorded.dates) for one in recorded.recordings)
        on_test_days = [forecast.reindex(weather.test).dropna() for forecast in forecasts]
        seeds = list(map(_with_enough_past, seeds, on_test_days))
        obstacle = _untrue_to_record(seeds[recorded.shown], on_test_days[recorded.shown])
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


def _drift(simulator: TableSimulator, forecast: pd.Series) -> float:
    """How far the flow after a day's own past, and with its own weather, is from the `forecast` on the whole record."""
    eves = simulator.ready(1).intersection(forecast.index - DAY)
    eves = eves[:: max(1, len(eves) // CHECKED_DAYS)]
    if eves.empty:
        raise NotTestable("no test day has an unbroken past to start the network from")
    unbroken = np.sqrt(forecast[eves + DAY].clip(lower=0).to_numpy())
    restarted = np.sqrt(replace(simulator, with_terms=False).run(Scenario(eves, 1)).flow[:, 0].clip(0))
    return float(np.sqrt(np.mean((restarted - unbroken) ** 2)) / (unbroken.std() + 1e-5))


def _with_enough_past(simulator: TableSimulator, forecast: pd.Series) -> TableSimulator:
    """A simulator of whole sequences, with its past doubled until its restarts are true. If none does that, as it was."""
    if simulator.window or not simulator.memory:
        return simulator
    longer, past = simulator, simulator.memory
    while _drift(longer, forecast) > SETTLED_DRIFT:
        if past > len(simulator.declared.table):
            return simulator
        past *= 2
        longer = replace(simulator, long_memory=past)
    return longer


def _untrue_to_record(simulator: TableSimulator, forecast: pd.Series) -> str:
    """The obstacle, if restarts cannot be trusted, or else nothing."""
    drift = _drift(simulator, forecast)
    if simulator.window and drift > SETTLED_DRIFT:
        raise NotTestable(DEPENDS_ON_BATCH)
    if drift <= MOST_DRIFT:
        return ""
    return (
        "given the record up to a day, the network forecasts otherwise than given all of it. It sees later days, "
        "or `forward` depends on the whole record"
    )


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
    caller = NetworkCaller(network, forward, readout)
    if window:
        forecast = caller.forecast_by(NetworkCaller.by_strides_or_windows)
        return TableSimulator(declared, forecast, window - 1, window=window)
    known = as_tensor(declared.table.dropna(), network)
    rows = torch.linspace(0, len(known) - 1, 3 * TRIAL_DAYS, device=known.device).long()
    trial = known[rows].view(3, TRIAL_DAYS, -1)
    try:
        alone = caller.by_single_sequences(trial, TRIAL_DAYS)
        # Shuffled, since a centred mean would give the same if the days only ran backwards.
        order = torch.randperm(TRIAL_DAYS, generator=torch.Generator().manual_seed(0)).to(trial.device)
        shuffled = replace(caller, readout=None).by_single_sequences(trial[:, order], TRIAL_DAYS)[0]
    except Exception as error:  # a `forward` that is tied to the whole record can fail in any way
        raise NotTestable(f"the network does not run on a part of its inputs ({str(error)[:120]})") from error
    if agree(alone[0][:, order], shuffled):
        return TableSimulator(declared, caller.forecast_by(NetworkCaller.by_rows), 0)
    try:
        batches = all(map(agree, alone, caller.by_batched_sequences(trial, TRIAL_DAYS)))
    except Exception:  # it takes no batch of sequences
        batches = False
    if batches and declared.takes_past_flow and _can_remember(caller, trial, alone):
        forecast = caller.forecast_by(NetworkCaller.in_one_call)
        return TableSimulator(declared, forecast, SEQUENCE_MEMORY, partial(remembering, network))
    method = NetworkCaller.by_batched_sequences if batches else NetworkCaller.by_single_sequences
    return TableSimulator(declared, caller.forecast_by(method), SEQUENCE_MEMORY)


def _can_remember(caller: NetworkCaller, trial: Tensor, whole: Outputs) -> bool:
    """Whether all its memory is in its recurrent layers' state, so that it can be run a day at a time."""
    try:
        with remembering(caller.network):
            caller.in_one_call(trial[:, :-1], 1)
            last_day = caller.in_one_call(trial[:, -1:], 1)[0]
    except Exception:  # it takes no sequence of one day
        return False
    return agree(whole[0][:, -1:], last_day)


class _SideBySide(nn.Module):
    """Plain stacks of one shape as one network, of whose rows each takes an equal share, in order."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        weights = [parameters_to_vector(plain_stack_weights(one)) for one in networks]
        self.weights = torch.stack(weights)
        self.stack = (
            CompiledStack(networks[0]) if can_compile(self.weights) else LayerwiseJacobian(networks[0])
        )

    def forward(self, inputs: Tensor) -> Tensor:
        if isinstance(self.stack, CompiledStack):
            return torch.from_numpy(self.stack.outputs(self.weights.numpy(), (inputs.numpy(),))[:, None])
        each = inputs.unflatten(0, (len(self.weights), -1))
        return self.stack.outputs(self.weights, (each,)).reshape(-1, 1)

    def forecast(self, forward: Forward | None, days: np.ndarray, last: int, with_terms: bool) -> Flows:
        """One day of each run. It is called thousands of times, so it leaves out what plain stacks do not need."""
        inputs = torch.from_numpy(days[:, 0]).to(self.weights)
        flow = flow_by_day(forward(self, inputs) if forward else self.forward(inputs), len(inputs))
        return Flows(flow.double().numpy(force=True)[:, None])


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
    trial = first.declared.table.dropna().to_numpy()[:TRIAL_DAYS, None]
    try:
        forecast = partial(_SideBySide(networks).forecast, forward)
        together = forecast(np.tile(trial, (len(networks), 1, 1)), 1, False).flow
    except Exception:  # a `forward` that reaches into its network can fail in any way
        return apart
    alone = np.vstack([one.forecast(trial, 1, False).flow for one in apart])
    is_same = agree(torch.from_numpy(alone), torch.from_numpy(together))
    return [replace(first, forecast=forecast, seeds=len(networks))] if is_same else apart
