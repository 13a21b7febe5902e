"""Networks together with the scaling that connects them to a river."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.basin.forcing import LONGEST_FILL_DAYS, ForcingRule
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.calling import as_tensor, copy_of
from hydroke_torch.networks.inputs import input_name, lagged_inputs, network_record
from hydroke_torch.networks.network_inputs import NetworkInputs
from hydroke_torch.networks.shapes import first_tensor


@dataclass(frozen=True)
class Scaling:
    """The map between a river's units and a network's. Each input, and the flow, becomes (x^power - mean) / spread.

    The power is 1 for a column that is not in `powers`. A network that `has_memory` cannot skip a day, so for a month
    the last known flow stands in for a missing one. Interpolating would give away the next.

    One that `takes_batches` is given the record as a batch of one sequence, or a `window` of days for each day.
    """

    lags: tuple[tuple[str, int], ...]
    powers: dict[str, float]
    means: tuple[float, ...]
    spreads: tuple[float, ...]
    flow_mean: float
    flow_spread: float
    has_memory: bool = False
    takes_batches: bool = False
    window: int | None = None

    @classmethod
    def fit(
        cls, table: pd.DataFrame, days: pd.Index, lags: tuple, powers: dict[str, float], has_memory: bool
    ) -> "Scaling":
        table = _powered(table, powers)
        inputs, flow = lagged_inputs(table, lags).loc[days], table["flow"].loc[days]
        named = [(column, inputs[input_name(column, lag)]) for column, lag in lags]
        for column, values in [*named, ("flow", flow)]:
            if values.nunique() < 2:
                raise HydrokeError(f"The {column} column does not vary over the training days.")
        means, spreads = tuple(inputs.mean()), tuple(inputs.std())
        return cls(lags, powers, means, spreads, flow.mean(), flow.std(), has_memory)

    @classmethod
    def unscaled(cls, lags: tuple) -> "Scaling":
        """For a network with memory that works in the river's own units."""
        return cls(lags, {}, (0.0,) * len(lags), (1.0,) * len(lags), 0.0, 1.0, has_memory=True)

    def record_of(self, basin: Basin, rule: ForcingRule) -> pd.DataFrame:
        """The table that `inputs` takes."""
        return network_record(basin, rule, self.lags, self.has_memory)

    def unscaled_inputs(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.has_memory and "flow" in table:
            table = table.assign(flow=table["flow"].ffill(limit=LONGEST_FILL_DAYS))
        return lagged_inputs(table, self.lags)

    def inputs(self, table: pd.DataFrame) -> pd.DataFrame:
        inputs = self.unscaled_inputs(_powered(table, self.powers))
        return (inputs - np.array(self.means)) / np.array(self.spreads)

    def targets(self, table: pd.DataFrame) -> pd.Series:
        return (_powered(table, self.powers)["flow"] - self.flow_mean) / self.flow_spread

    def forecast(self, network: nn.Module, inputs: Tensor) -> Tensor:
        """Flow in mm/day, never below zero, from scaled inputs."""
        if not self.takes_batches:
            return self.to_flow(network(inputs).squeeze(-1).double())
        output = network(inputs[None] if inputs.ndim == 2 else inputs)
        return self.to_flow(first_tensor(output, "The network").double())

    def to_flow(self, outputs: Tensor) -> Tensor:
        powered = outputs.mul(self.flow_spread).add_(self.flow_mean).clamp_(min=0)
        return powered.pow(1 / self.powers.get("flow", 1))

    def scale_inputs(self, network: nn.Module, arguments: tuple[Tensor]) -> Tensor:
        """A hook before the network's call, which scales its inputs."""
        (inputs,) = arguments
        powers = inputs.new_tensor([self.powers.get(column, 1) for column, _ in self.lags])
        return (inputs**powers - inputs.new_tensor(self.means)) / inputs.new_tensor(self.spreads)

    def unscale_output(self, network: nn.Module, arguments: tuple, output: Tensor) -> Tensor:
        """A hook after the network's call, which turns its output into mm/day."""
        return self.to_flow(first_tensor(output, "The network"))

    @torch.no_grad()
    def predict(self, network: nn.Module, inputs: pd.DataFrame) -> pd.Series:
        """The flow on each day of the scaled `inputs`. It is missing on a day that has no whole window."""
        given = NetworkInputs(as_tensor(inputs, network), inputs.index, self.forecast)
        if self.window:
            given = given.in_windows(network, self.window)
        flow = pd.Series(given.flow(network).cpu().numpy(), given.dates)
        return flow.reindex(inputs.index) if self.window else flow


def _powered(table: pd.DataFrame, powers: dict[str, float]) -> pd.DataFrame:
    return table.assign(**{name: table[name] ** power for name, power in powers.items() if name in table})


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A study's trained networks, one for each seed, with their scaling. `central` is the index of the central seed.

    `layers` are those to record, if the user named any.
    """

    scaling: Scaling
    networks: tuple[nn.Module, ...]
    central: int
    layers: tuple[str, ...] | None = None

    @property
    def network(self) -> nn.Module:
        return self.networks[self.central]

    def in_river_units(self) -> nn.Module:
        """A copy of the central network that does its own scaling. Hooks keep its layers' names as they are."""
        network = copy_of(self.network).eval()
        network.register_forward_pre_hook(self.scaling.scale_inputs)
        network.register_forward_hook(self.scaling.unscale_output)
        return network
