"""A user's own networks, with the inputs and the layers of one basin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from torch import nn

from hydroke_torch.basin.record import numeric_table
from hydroke_torch.networks.calling import Forward
from hydroke_torch.networks.network_inputs import NetworkInputs
from hydroke_torch.runtime import exact_inference

_TRIAL_DAYS = 45


@dataclass(frozen=True, eq=False)
class UserNetwork:
    """A user's networks in one basin, as the arguments of `examine` that describe them.

    `design` says what they are, where their class would not.
    """

    networks: Sequence[nn.Module]
    inputs: pd.DataFrame
    layers: tuple[str, ...] | None
    window: int | None
    declare: Mapping[str, Any]
    forward: Forward | None = None
    design: str | None = None

    @exact_inference()
    def forecast(self, inputs: pd.DataFrame) -> pd.Series:
        """The forecast of the first network, which is the one that an examination shows."""
        table = numeric_table(inputs, "inputs")
        given = NetworkInputs.of(self.networks[0], table, forward=self.forward, window=self.window)
        return pd.Series(given.flow(self.networks[0]).cpu().numpy(), given.dates)

    def fingerprint(self) -> bytes:
        """Bytes that change with the weights, the inputs or the options. A `forward` is known by what it gives on a few days."""
        complete = self.inputs.dropna().iloc[: (self.window or 0) + _TRIAL_DAYS]
        tried = self.forecast(complete.set_axis(pd.date_range("2001-01-01", periods=len(complete))))
        states = (one.state_dict() for one in self.networks)
        weights = [value.cpu().double().numpy() for state in states for value in state.values()]
        arrays = [*weights, pd.util.hash_pandas_object(self.inputs).to_numpy(), tried.to_numpy()]
        words = repr((self.layers, self.window, sorted(self.declare.items()), list(self.inputs)))
        return words.encode() + b"".join(array.tobytes() for array in arrays)
