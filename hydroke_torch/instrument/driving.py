"""Anyone's network as a simulator, whether it takes one day, a window or a whole sequence."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from hydroke_torch.errors import NotTestable
from hydroke_torch.instrument.feed import Forward, batch_size
from hydroke_torch.instrument.layout import by_day, first_tensor, flow_by_day
from hydroke_torch.instrument.readout import Readout
from hydroke_torch.instrument.recurrent import remembering
from hydroke_torch.networks.chain import Chain
from hydroke_torch.networks.running import as_tensor, in_mode
from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.scenario import Flows
from hydroke_torch.simulators.table import TableSimulator

SEQUENCE_MEMORY = 365
"""The days of each past that a network of whole sequences is given."""
_TRIAL_DAYS = 97

Outputs = tuple[Tensor, Tensor | None]
"""Flow, and the terms of the read-out with one more axis."""


@dataclass(frozen=True, eq=False)
class _Driver:
    """Each `by_` method maps stretches, (runs, days, inputs), to the outputs on their `last` days."""

    network: nn.Module
    forward: Forward | None
    readout: Readout | None

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        watching: AbstractContextManager = self.readout.terms() if self.readout else nullcontext([])
        with watching as terms, in_mode(self.network):
            output = self.forward(self.network, inputs) if self.forward else self.network(inputs)
        return first_tensor(output, "The network"), terms[-1] if terms else None

    def each_day(self, inputs: Tensor) -> Outputs:
        output, terms = self.call(inputs)
        flow = flow_by_day(output, len(inputs))
        return flow, None if terms is None else by_day(
            terms, len(inputs), terms.ndim - 1, "The read-out"
        ).clone()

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
    """Without a `window`, the network is tried on a few days, to see whether it has memory and takes batches."""
    driver = _Driver(network, forward, readout)
    if window:
        return TableSimulator(
            declared, partial(_forecast, driver, _Driver.by_windows), window - 1, window=window
        )
    known = as_tensor(declared.table.dropna(), network)
    rows = torch.linspace(0, len(known) - 1, 3 * _TRIAL_DAYS, device=known.device).long()
    trial = known[rows].view(3, _TRIAL_DAYS, -1)
    try:
        alone = driver.by_single_sequences(trial, _TRIAL_DAYS)
        # Shuffled, since a centred mean would give the same if the days only ran backwards.
        order = torch.randperm(_TRIAL_DAYS, generator=torch.Generator().manual_seed(0)).to(trial.device)
        shuffled = replace(driver, readout=None).by_single_sequences(trial[:, order], _TRIAL_DAYS)[0]
    except Exception as error:  # a `forward` that is tied to the whole record can fail in any way
        raise NotTestable(f"the network does not run on a part of its inputs ({str(error)[:120]})") from error
    if _agree(alone[0][:, order], shuffled):
        return TableSimulator(declared, partial(_forecast, driver, _Driver.by_rows), 0)
    try:
        batches = all(map(_agree, alone, driver.by_batched_sequences(trial, _TRIAL_DAYS)))
    except Exception:  # it takes no batch of sequences
        batches = False
    if batches and declared.takes_past_flow and _can_remember(driver, trial, alone):
        return TableSimulator(
            declared,
            partial(_forecast, driver, _Driver.in_one_call),
            SEQUENCE_MEMORY,
            partial(remembering, network),
        )
    method = _Driver.by_batched_sequences if batches else _Driver.by_single_sequences
    return TableSimulator(declared, partial(_forecast, driver, method), SEQUENCE_MEMORY)


class _SideBySide(nn.Module):
    """Plain stacks of one shape as one network, whose rows go to each in turn."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.chain = Chain(networks[0])
        self.weights = nn.Parameter(
            torch.stack([parameters_to_vector(Chain.weights_of(one)) for one in networks])
        )

    def forward(self, inputs: Tensor) -> Tensor:
        each = inputs.unflatten(0, (-1, len(self.weights))).transpose(0, 1)
        return self.chain.outputs(self.weights, (each,)).T.reshape(-1, 1)


@torch.no_grad()
def without_terms(
    networks: Sequence[nn.Module], simulators: Sequence[TableSimulator], forward: Forward | None
) -> list[TableSimulator]:
    """Simulators of the flow alone. Plain networks that step a day at a time become one, so that they share the steps."""
    apart = [replace(one, with_terms=False) for one in simulators]
    first = apart[0]
    steps_by_rows = first.declared.takes_past_flow and not (first.memory or first.window)
    if not (steps_by_rows and len(networks) > 1 and all(map(Chain.weights_of, networks))):
        return apart
    trial = first.declared.table.dropna().to_numpy()[:_TRIAL_DAYS, None]
    try:
        forecast = partial(_forecast, _Driver(_SideBySide(networks), forward, None), _Driver.by_rows)
        together = forecast(trial.repeat(len(networks), 0), 1, False).flow.reshape(len(trial), -1)
    except Exception:  # a `forward` that reaches into its network can fail in any way
        return apart
    alone = np.hstack([one.forecast(trial, 1, False).flow for one in apart])
    is_same = _agree(torch.from_numpy(alone), torch.from_numpy(together))
    return [replace(first, forecast=forecast, seeds=len(networks))] if is_same else apart


def _can_remember(driver: _Driver, trial: Tensor, whole: Outputs) -> bool:
    """Whether all its memory is in its recurrent layers' state, so that it can be run a day at a time."""
    try:
        with remembering(driver.network):
            driver.in_one_call(trial[:, :-1], 1)
            last_day = driver.in_one_call(trial[:, -1:], 1)[0]
    except Exception:  # it takes no sequence of one day
        return False
    return _agree(whole[0][:, -1:], last_day)


def _agree(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.shape == second.shape and bool((first - second).abs().max() <= 1e-4 * first.abs().max())


@torch.no_grad()
def _forecast(
    driver: _Driver,
    method: Callable[[_Driver, Tensor, int], Outputs],
    stretches: np.ndarray,
    last: int,
    with_terms: bool,
) -> Flows:
    driver = driver if with_terms else _Driver(driver.network, driver.forward, None)
    flow, terms = method(driver, as_tensor(stretches, driver.network), last)
    return Flows(flow.cpu().double().numpy(), None if terms is None else terms.cpu().double().numpy())
