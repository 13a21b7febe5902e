"""The two sides of an examination: what is judged, and what it is judged against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import nn

from hydroke_torch.analysis.evidence import Fit
from hydroke_torch.errors import HydrokeError
from hydroke_torch.instrument.hooks import Recorder, Units, unit_names
from hydroke_torch.metrics import nse


@dataclass(frozen=True, eq=False)
class Trained:
    """One network's units, (days, units) for each layer, with their names and its forecast if known."""

    layers: Units
    names: dict[str, list[str]]
    forecast: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Subject:
    """`networks` with their `recorder`, or only what was recorded from one.

    `observed` is what they forecast. `inputs` is the table that they take, if they take one, and `window` the
    days of it that make one sample. Tables of single units describe the network `shown`.
    """

    trained: Sequence[Trained]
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
    ) -> "Subject":
        trained: list[Trained] = []
        for network in networks:
            flow, layers = recorder.run(network)
            names = {layer: unit_names(layer, units.shape[1]) for layer, units in layers.items()}
            if trained and names != trained[0].names:
                raise HydrokeError("The networks must be seeds of one architecture.")
            trained.append(Trained(layers, names, flow.cpu().numpy()))
        return cls(trained, recorder.dates, observed, networks, recorder, inputs, window, shown)

    @classmethod
    def of_activations(
        cls, activations: pd.DataFrame, forecast: pd.Series | None, observed: pd.Series | None
    ) -> "Subject":
        flow = None if forecast is None else forecast.reindex(activations.index).to_numpy(dtype=float)
        layers = {"activations": torch.tensor(activations.to_numpy(dtype=float).copy())}
        trained = Trained(layers, {"activations": list(map(str, activations))}, flow)
        return cls([trained], activations.index, observed)

    def usable_days(self) -> pd.Index:
        """Those with every unit, every forecast and the observed flow."""
        sums = [units.sum(1).cpu().numpy() for one in self.trained for units in one.layers.values()]
        sums += [one.forecast for one in self.trained if one.forecast is not None]
        days = self.dates[np.isfinite(sums).all(0)]
        return days if self.observed is None else days.intersection(self.observed.dropna().index)

    def median_nse(self, days: pd.Index) -> float | None:
        if self.observed is None or self.trained[0].forecast is None:
            return None
        observed, rows = self.observed.loc[days].to_numpy(), self.dates.get_indexer(days)
        flows = (one.forecast[rows] for one in self.trained if one.forecast is not None)
        return float(np.median([nse(observed=observed, simulated=flow) for flow in flows]))

    def forecast(self) -> pd.Series:
        """That of the network `shown`."""
        return pd.Series(self.trained[self.shown].forecast, self.dates)

    def activations(self) -> pd.DataFrame:
        shown = self.trained[self.shown]
        names = [name for layer_names in shown.names.values() for name in layer_names]
        values = torch.cat([units.double() for units in shown.layers.values()], 1)
        return pd.DataFrame(values.cpu().numpy(), self.dates, names)


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Dated `components`, and the name of their `model` if that takes part in the experiments.

    It is sound only if its `fits` are good enough and there is no `obstacle`. `absent` says why single components
    mean nothing.
    """

    components: pd.DataFrame
    model: str | None = None
    fits: tuple[Fit, ...] = ()
    obstacle: str | None = None
    absent: Mapping[str, str] = field(default_factory=dict)
