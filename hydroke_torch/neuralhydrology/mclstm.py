"""neuralhydrology's MC-LSTM (Hoedt et al., 2021) in one basin, with each window's flow made independent of its batch.

Its gates see the cells divided by the sum of all cells *in the whole batch*. So its flow depends on which other windows
are run with it, and a storm in one run of an experiment would reach all the rest. Here that divisor is a constant of the
basin: what a batch of the run's size holds on average, on windows of the training period.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from hydroke_torch.basin.periods import Period, complete_over
from hydroke_torch.errors import HydrokeError
from hydroke_torch.neuralhydrology.data_set import BasinData
from hydroke_torch.neuralhydrology.network import NetworkInBasin, Units

TYPICAL_WINDOWS = 64
_NEVER_ZERO = 1e-5
"""neuralhydrology adds this to the divisor."""


class MCLSTMInBasin(NetworkInBasin):
    """Each day, the rain is shared among the cells, they pass water to each other, and each lets a share go.

    Flow is what all but the first let go. The units, `cells`, are the water in them just before that.
    It gives each day's flow, as (batch, days, 1), so that one long run can stand for many windows.
    """

    divisor: Tensor

    @torch.no_grad()
    def __init__(self, model: Any, data: BasinData, train: Period) -> None:
        config = model.cfg
        super().__init__(config, data)
        self.mass_input, self.width = config.mass_inputs[0], config.hidden_size
        self.daily_inputs = [self.mass_input, *config.dynamic_inputs_flattened]
        gates = [model.mclstm.input_gate.fc, model.mclstm.output_gate.fc, model.mclstm.redistribution.fc]
        weight, bias = torch.cat([gate.weight for gate in gates]), torch.cat([gate.bias for gate in gates])
        daily = len(self.daily_inputs)
        if self.static_keys:  # in one basin, the attributes are a bias
            statics = torch.cat([getattr(self, key) for key in self.static_keys])
            bias = bias + weight[:, daily : -self.width] @ model.embedding_net.statics_embedding(statics)
        self.weight = nn.Parameter(torch.cat([weight[:, :daily], weight[:, -self.width :]], 1))
        self.bias = nn.Parameter(bias)
        self.cells = Units(self.width)
        self.hidden_layers = ("cells",)

        typical = windows_in(data, train, config.seq_length)
        typical = typical[np.linspace(0, len(typical) - 1, TYPICAL_WINDOWS).astype(int)]
        days = self._days(typical, lambda kept: config.batch_size * kept.abs().sum(1).mean() + _NEVER_ZERO)
        held = torch.stack([(water * (1 - release)).abs().sum(1).mean() for water, release in days])
        self.register_buffer("divisor", config.batch_size * held[len(held) // 2 :].mean() + _NEVER_ZERO)

    def forward(self, windows: Tensor) -> Tensor:
        days = self._days(windows, lambda _: self.divisor)
        water, release = (torch.stack(part, 1) for part in zip(*days, strict=True))
        return self.clipped(self.in_mm((self.cells(water) * release)[..., 1:].sum(-1, keepdim=True)))

    def _days(
        self, windows: Tensor, divisor_of: Callable[[Tensor], Tensor]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Each day's water in the cells, and the share of it that they let go."""
        columns = self.scaled(windows)["x_d"]
        inputs = torch.cat([columns[name] for name in self.daily_inputs], -1)
        kept = inputs.new_zeros(len(inputs), self.width)
        for today in inputs.unbind(1):
            gates = linear(torch.cat([today, kept / divisor_of(kept)], 1), self.weight, self.bias)
            admit, release, passing = gates.tensor_split([self.width, 2 * self.width], 1)
            passing = passing.unflatten(1, (self.width, self.width)).relu()
            # Dividing the water by each row's sum is cheaper than dividing the rows.
            to_pass = kept / passing.sum(-1).clamp(min=1e-12)
            water = today[:, :1] * normalize(admit.sigmoid(), p=1) + (to_pass[:, None] @ passing)[:, 0]
            release = release.sigmoid()
            yield water, release
            kept = water * (1 - release)


def windows_in(data: BasinData, period: Period, length: int) -> Tensor:
    """The windows without a gap that end in the period, as (windows, days, inputs)."""
    whole = complete_over(data.inputs.notna().all(axis=1).to_numpy(), 1 - length, 0)
    ends = np.flatnonzero(whole & period.covers(data.inputs.index))
    if not len(ends):
        raise HydrokeError(f"The inputs have no {length} days in a row without a gap in {period}.")
    table = torch.tensor(data.inputs.to_numpy(), dtype=torch.float32)
    return table.unfold(0, length, 1).mT[ends - length + 1]


@torch.no_grad()
def departure(network: MCLSTMInBasin, model: Any, data: BasinData, test: Period) -> float:
    """The RMS difference in mm/day from neuralhydrology's own flow, on the first batch that it would test."""
    windows = windows_in(data, test, model.cfg.seq_length)[: model.cfg.batch_size]
    theirs = network.clipped(network.in_mm(model(network.scaled(windows))["y_hat"]))
    return float((network(windows) - theirs)[:, -1].square().mean().sqrt())
