"""The ways to call a network in an experiment: on rows, on whole sequences, on windows, or in strides."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.experiments.scenario import Flows
from hydroke_torch.experiments.table_simulator import Forecast
from hydroke_torch.hooks.readout import Readout
from hydroke_torch.hooks.strides import SHORTEST_STRIDE, Outputs, in_one_stride, strides_to_try
from hydroke_torch.networks.calling import Forward, as_tensor, call_network
from hydroke_torch.networks.network_inputs import batch_size, joined
from hydroke_torch.networks.shapes import agree, by_day, first_tensor, flow_by_day

CHECKED_RUNS, CHECKED_DAYS = 24, 4
STRIDE_TOLERANCE = 0.001
"""The root mean square of a stride's errors on the checked days, each over that day's flow plus the mean flow.

The laws allow a rise of 1% of the mean flow, and the least effect that counts is about as much on each day.
"""
SHORT_WINDOW, STRICTER = 150, 10
"""An added storm can leave a shorter window within a store's experiment. A stride then errs to one side, and must be closer."""


@dataclass(frozen=True, eq=False)
class NetworkCaller:
    """A network, with its `readout` if the terms of that are wanted.

    `in_one_call` and each `by_` method map stretches, (runs, days, inputs), to the outputs on their `last` days.
    """

    network: nn.Module
    forward: Forward | None
    readout: Readout | None

    def forecast_by(self, method: Callable[..., Outputs]) -> Forecast:
        return partial(self._forecast, method)

    @torch.no_grad()
    def _forecast(self, method: Callable, stretches: np.ndarray, last: int, with_terms: bool) -> Flows:
        caller = self if with_terms else replace(self, readout=None)
        flow, terms = method(caller, as_tensor(stretches, self.network), last)
        return Flows(flow.cpu().double().numpy(), None if terms is None else terms.cpu().double().numpy())

    def call(self, inputs: Tensor) -> Outputs:
        watching: AbstractContextManager = self.readout.terms() if self.readout else nullcontext([])
        with watching as terms:
            output = first_tensor(call_network(self.network, self.forward, inputs), "The network")
        if len(terms) > 1 and len(terms) * len(inputs) == output.numel():  # it is called once a day
            return output, torch.stack(terms, 1)
        return output, terms[-1] if terms else None

    def each_day(self, inputs: Tensor) -> Outputs:
        """For a day in each row, or in each window."""
        output, terms = self.call(inputs)
        flow = flow_by_day(output, len(inputs), inputs.shape[1] if inputs.ndim == 3 else None)
        if terms is not None:
            terms = by_day(terms, len(inputs), terms.ndim - 1, "The read-out").clone()
        return flow, terms

    def by_rows(self, stretches: Tensor, last: int) -> Outputs:
        return _shaped(self.each_day(stretches.flatten(0, 1)), len(stretches), last)

    def by_single_sequences(self, stretches: Tensor, last: int) -> Outputs:
        each = (self.each_day(stretch) for stretch in stretches)
        ends = ((flow[-last:], None if terms is None else terms[-last:]) for flow, terms in each)
        return _shaped(_joined(ends, len(stretches) * last), len(stretches), last)

    def by_batched_sequences(self, stretches: Tensor, last: int) -> Outputs:
        batches = stretches.split(batch_size(self.network, stretches, 0))
        return _joined((self.in_one_call(batch, last) for batch in batches), len(stretches))

    def in_one_call(self, stretches: Tensor, last: int) -> Outputs:
        output, terms = self.call(stretches)
        flow = output.reshape(stretches.shape[:2])[:, -last:]
        return flow, None if terms is None else terms.reshape(*stretches.shape[:2], -1)[:, -last:].clone()

    def by_windows(self, stretches: Tensor, last: int) -> Outputs:
        """Each day from its own window. Runs share many windows, and each distinct one is run once."""
        windows = _windows(stretches, last)
        distinct, copies = _distinct_windows(stretches, last)
        flows, terms = self._of_windows(windows, torch.from_numpy(distinct).to(stretches.device))
        return _shaped((flows[copies], None if terms is None else terms[copies]), len(stretches), last)

    def _of_windows(self, windows: Tensor, places: Tensor) -> Outputs:
        """For the windows at those `places` of (runs, days), counted run by run."""
        days, size = windows.shape[1], batch_size(self.network, windows[:, 0], 0, len(places))
        padded = torch.cat([places, places.new_zeros(-len(places) % size)])
        each = (self.each_day(windows[rows // days, rows % days].contiguous()) for rows in padded.split(size))
        return _joined(each, len(places))

    def by_strides_or_windows(self, stretches: Tensor, last: int) -> Outputs:
        stride = self._longest_true_stride(stretches, last)
        return self._in_strides(stretches, last, *stride) if stride else self.by_windows(stretches, last)

    def _longest_true_stride(self, stretches: Tensor, last: int) -> tuple[int, bool] | None:
        """The longest stride that gives the windows' own flow on some days of some runs, and whether it is centred."""
        strides = list(strides_to_try(last))
        if not strides or not self._can_stride(stretches, last):
            return None
        random = np.random.default_rng(0)
        sample = stretches[random.permutation(len(stretches))[:CHECKED_RUNS]]
        places = torch.from_numpy(random.permutation(len(sample) * last)[: CHECKED_RUNS * CHECKED_DAYS])
        exact = self._of_windows(_windows(sample, last), places.to(sample.device))[0]
        scale = exact.abs() + exact.abs().mean()
        tolerance = STRIDE_TOLERANCE / (STRICTER if stretches.shape[1] - last < SHORT_WINDOW else 1)
        with suppress(Exception):  # a network that is tied to its window's length can fail in any way
            for stride in strides:
                errors = []
                for is_centred in (True, False):
                    flow = self._in_strides(sample, last, stride, is_centred)[0].flatten()[places]
                    errors.append(float(((flow - exact) / scale).square().mean().sqrt()))
                    if errors[-1] <= tolerance:
                        return stride, is_centred
                if (
                    min(errors) * SHORTEST_STRIDE / stride > tolerance
                ):  # errors seldom fall faster than the stride
                    break
        return None

    def _can_stride(self, stretches: Tensor, last: int) -> bool:
        """Whether a stride of one day is the window itself, in the wildest weather of the experiment.

        It is not if earlier days reach the flow past the recurrent layers, which they may do only in a rare storm.
        """
        windows = stretches[:1, last - 1 :].expand(CHECKED_RUNS + 1, -1, -1)
        choice = torch.from_numpy(np.random.default_rng(0).integers(3, size=windows.shape)).to(windows.device)
        wild = windows.where(choice == 0, stretches.amax((0, 1)).where(choice == 1, stretches.amin((0, 1))))
        try:
            strided = in_one_stride(self.network, self.call, wild, 1)[0].flatten()
            return agree(replace(self, readout=None).each_day(wild)[0], strided)
        except Exception:  # a network that is tied to its window's length can fail in any way
            return False

    def _in_strides(self, stretches: Tensor, last: int, stride: int, is_centred: bool) -> Outputs:
        """A stride's first day has its own window as its past, or else a middle day has.

        The first suits a memory that ends within the window. In the second, too short a past and too long a one offset.
        """
        past, strides = stretches.shape[1] - last, []
        for first in range(0, last, stride):
            days = min(stride, last - first)
            cut = min(days // 2, past // 4) if is_centred else 0
            own = stretches[:, first + cut : first + past + days]
            batches = own.split(batch_size(self.network, own, 0))
            each = (in_one_stride(self.network, self.call, one.contiguous(), days) for one in batches)
            strides.append(_joined(each, len(own)))
        flows, terms = zip(*strides, strict=True)
        return torch.cat(flows, 1), None if terms[0] is None else torch.cat(terms, 1)


def _windows(stretches: Tensor, last: int) -> Tensor:
    """A view of (runs, last, window, inputs)."""
    return stretches.unfold(1, stretches.shape[1] - last + 1, 1).mT


def _distinct_windows(stretches: Tensor, last: int) -> tuple[np.ndarray, np.ndarray]:
    """The place of one of each distinct window, and which of those each window is.

    A window is known by a 64-bit sum: its days' hashes, each times a random number for its place.
    """
    days = stretches.flatten(0, 1).cpu().numpy()
    hashes = (
        pd.util.hash_pandas_object(pd.DataFrame(days), index=False).to_numpy().reshape(len(stretches), -1)
    )
    window = hashes.shape[1] - last + 1
    factors = np.random.default_rng(0).integers(2**64, size=window, dtype=np.uint64) | np.uint64(1)
    keys = np.lib.stride_tricks.sliding_window_view(hashes, window, axis=1) @ factors
    return np.unique(keys.ravel(), return_index=True, return_inverse=True)[1:]


def _joined(parts: Iterable[Outputs], rows: int) -> Outputs:
    named = ({"flow": flow} | ({} if terms is None else {"terms": terms}) for flow, terms in parts)
    whole = joined(named, rows)
    return whole["flow"], whole.get("terms")


def _shaped(outputs: Outputs, runs: int, days: int) -> Outputs:
    flow, terms = outputs
    return flow.reshape(runs, days), None if terms is None else terms.reshape(runs, days, -1)
