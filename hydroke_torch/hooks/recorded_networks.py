"""The networks that are judged, with their units and forecasts on every day of the record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.recording import Recorder, Units, unit_names, unit_table
from hydroke_torch.metrics import nse
from hydroke_torch.networks.store_network import StoreNetwork


@dataclass(frozen=True, eq=False)
class Recording:
    """One network's units, (days, units) for each layer, with their names and its forecast if known.

    `outputs` are what the units pass on. They differ from the units only for an LSTM's cells.
    """

    layers: Units
    names: dict[str, list[str]]
    forecast: np.ndarray | None
    outputs: Units


@dataclass(frozen=True, eq=False)
class RecordedNetworks:
    """The seeds of one network, with a `Recording` of each on the `dates`.

    Attributes:
        observed: The flow that they forecast.
        networks: Empty where only activations were given, and then there is no `recorder`.
        inputs: The table that they take, if they take one.
        window: The days of that table that make one sample.
        shown: The seed that tables of single units describe.
    """

    recordings: Sequence[Recording]
    dates: pd.Index
    observed: pd.Series | None = None
    networks: Sequence[nn.Module] = ()
    recorder: Recorder | None = None
    inputs: pd.DataFrame | None = None
    window: int | None = None
    shown: int = 0

    @classmethod
    def of_networks(
        cls,
        networks: Sequence[nn.Module],
        recorder: Recorder,
        observed: pd.Series | None,
        inputs: pd.DataFrame | None = None,
        window: int | None = None,
        shown: int = 0,
    ) -> "RecordedNetworks":
        recordings: list[Recording] = []
        for network in networks:
            flow, layers, outputs = recorder.run_with_outputs(network)
            names = {layer: unit_names(layer, units.shape[1]) for layer, units in layers.items()}
            if recordings and names != recordings[0].names:
                raise HydrokeError("The networks must be seeds of one architecture.")
            recordings.append(Recording(layers, names, flow.cpu().numpy(), outputs))
        return cls(recordings, recorder.dates, observed, networks, recorder, inputs, window, shown)

    @classmethod
    def of_activations(
        cls, activations: pd.DataFrame, forecast: pd.Series | None, observed: pd.Series | None
    ) -> "RecordedNetworks":
        flow = None if forecast is None else forecast.reindex(activations.index).to_numpy(dtype=float)
        layers = {"activations": torch.tensor(activations.to_numpy(dtype=float).copy())}
        recording = Recording(layers, {"activations": list(map(str, activations))}, flow, layers)
        return cls([recording], activations.index, observed)

    @property
    def store_network(self) -> StoreNetwork | None:
        """The store network that the first network is or holds, whose stores are then built in."""
        layers = self.networks[0].modules() if self.networks else ()
        return next((layer for layer in layers if isinstance(layer, StoreNetwork)), None)

    @property
    def has_units(self) -> bool:
        return bool(self.recordings[0].layers)

    def usable_days(self) -> pd.Index:
        """The days with every unit, every forecast and the observed flow."""
        sums = [units.sum(1).cpu().numpy() for one in self.recordings for units in one.layers.values()]
        sums += [one.forecast for one in self.recordings if one.forecast is not None]
        days = self.dates[np.isfinite(sums).all(0)]
        return days if self.observed is None else days.intersection(self.observed.dropna().index)

    def median_nse(self, days: pd.Index) -> float | None:
        if self.observed is None or self.recordings[0].forecast is None:
            return None
        observed, rows = self.observed.loc[days].to_numpy(), self.dates.get_indexer(days)
        flows = (one.forecast[rows] for one in self.recordings if one.forecast is not None)
        return float(np.median([nse(observed=observed, simulated=flow) for flow in flows]))

    def forecast(self) -> pd.Series:
        """The forecast of the network `shown`."""
        return pd.Series(self.recordings[self.shown].forecast, self.dates)

    def activations(self) -> pd.DataFrame:
        """The units of the network `shown`, by date."""
        shown = self.recordings[self.shown]
        names = [name for layer_names in shown.names.values() for name in layer_names]
        return unit_table(shown.layers, self.dates, names)
