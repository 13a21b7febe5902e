"""A trained run, opened and checked once, from which each basin gets its record and its network."""

from pathlib import Path

import numpy as np
import pandas as pd

from hydroke_torch.basin.forcing import WARMUP_DAYS
from hydroke_torch.basin.periods import PeriodLike
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.user_network import UserNetwork
from hydroke_torch.neuralhydrology import files
from hydroke_torch.neuralhydrology.columns import Columns, days_back
from hydroke_torch.neuralhydrology.config import checked_config, read_keys
from hydroke_torch.neuralhydrology.data_set import BasinData, DataSet, Stated
from hydroke_torch.neuralhydrology.mclstm import MCLSTMInBasin, departure
from hydroke_torch.neuralhydrology.network import NetworkInBasin, RecurrentInBasin, UmalInBasin
from hydroke_torch.neuralhydrology.periods import RunPeriods

BASINS_TRIED = 8
"""If this many basins from all over the list cannot be read, the fault is taken to be the run's."""


class TrainedRun:
    """A run of neuralhydrology, whose basins are read one by one. A fault that all would share is raised on opening it."""

    def __init__(
        self,
        folder: Path,
        epoch: int | None = None,
        data_dir: str | Path | None = None,
        basin_file: str | Path | None = None,
        test: PeriodLike | None = None,
        stated: Stated | None = None,
    ) -> None:
        stated, keys = stated or Stated(), read_keys(folder)
        self.config = config = checked_config(folder, keys)
        self.periods = RunPeriods.of(folder, keys, test)
        inputs = list(dict.fromkeys([*config.mass_inputs, *config.dynamic_inputs_flattened]))
        self.columns = Columns.of(
            inputs, config.target_variables, config.dataset.lower(), stated.kinds, stated.units.get("flow")
        )
        scaler = files.read_scaler(folder, config, [*inputs, *config.target_variables])
        numbers = files.read_basin_numbers(folder) if config.use_basin_id_encoding else {}
        weights = files.weights_file(folder, epoch)
        self.model = files.read_model(config, weights)
        source = weights.relative_to(folder).as_posix()
        self.title = f"neuralhydrology's {config.model}, hidden size {config.hidden_size}, from {source}"
        if config.model == "mclstm":
            self.title += ", with the sum that normalises its cells held constant"
        elif config.head.lower() != "regression":
            self.title += f", by the mean of its {config.head.upper()} head"

        self.names = pd.Series(files.basin_names(folder, keys, basin_file), dtype=object)
        if isinstance(stated.area_km2, float) and len(self.names) > 1:
            raise HydrokeError(
                "One --area cannot be that of several basins. Name the attribute that holds it."
            )
        config.update_config({"data_dir": files.data_folder(folder, keys, data_dir), **self._days_to_read()})
        self.data_set = DataSet(config, self.columns, scaler, numbers, stated)
        self._last = self._first_readable()
        self.notes = (
            *self.periods.notes,
            *self._notes_on_inputs(self._last),
            *self._notes_on_flow(self._last),
        )

    def read(self, line: int) -> Basin:
        return self._data(self.names[line]).basin

    def network_in(self, basin: Basin) -> UserNetwork:
        data = self._data(basin.name)
        network = self._network(data)
        window = self.config.seq_length
        return UserNetwork(
            [network], data.inputs, network.hidden_layers, window, data.declarations, design=self.title
        )

    def _data(self, name: str) -> BasinData:
        if self._last.basin.name != name:
            self._last = self.data_set.read(name)
        return self._last

    def _network(self, data: BasinData) -> NetworkInBasin:
        if self.config.model == "mclstm":
            return MCLSTMInBasin(self.model, data, self.periods.train).eval()
        in_basin = UmalInBasin if self.config.head.lower() == "umal" else RecurrentInBasin
        return in_basin(self.model, data).eval()

    def _days_to_read(self) -> dict[str, str]:
        """A test period for the loader that spans both of ours, and the warm-up before them."""
        train, test = self.periods.train, self.periods.test
        first = min(train.first, test.first) - pd.Timedelta(days=WARMUP_DAYS)
        return {
            "test_start_date": f"{first:%d/%m/%Y}",
            "test_end_date": f"{max(train.last, test.last):%d/%m/%Y}",
        }

    def _first_readable(self) -> BasinData:
        tried = self.names[np.unique(np.linspace(0, len(self.names) - 1, BASINS_TRIED).round().astype(int))]
        errors = []
        for name in tried:
            try:
                return self.data_set.read(name)
            except HydrokeError as error:
                errors.append(error)
        if len(tried) == 1:
            raise errors[0]
        raise HydrokeError(
            f"None of the {len(tried)} basins that were tried can be judged. In {tried.iloc[0]}: {errors[0]}"
        )

    def _notes_on_inputs(self, data: BasinData) -> list[str]:
        notes = []
        varying = [name for name, column in data.inputs.items() if column.nunique() > 1]
        if unknown := [name for name in varying if name not in data.declarations]:
            notes.append(
                f"These inputs are not known, so the stores and the laws are not tested: {', '.join(unknown)}. "
                f"Declare each, as in --declare '{unknown[0]}=weather'."
            )
        rains = [name for name in self.columns.named("rain", data.inputs) if days_back(name) == 0]
        if in_doubt := [name for name in rains[1:] if data.declarations[name] != ("rain_mm", 0)]:
            notes.append(
                f"In {data.basin.name}, these are not the day's rain in the unit of {rains[0]}, so no storm is added: "
                f"{', '.join(in_doubt)}."
            )
        elif len(rains) > 1:
            notes.append(
                f"A storm is added to each of {', '.join(rains)}. The water-balance model gets the first."
            )
        return notes

    def _notes_on_flow(self, data: BasinData) -> list[str]:
        """Where the flow that is judged is not simply the one in neuralhydrology's own results."""
        network, notes = self._network(data), []
        if isinstance(network, MCLSTMInBasin):
            notes.append(
                "neuralhydrology's MC-LSTM divides its cells by their sum over a whole batch, so its flow depends on the "
                "other windows there. That sum is held at its usual size in each basin. On the first test batch of "
                f"{data.basin.name}, the flow differs from neuralhydrology's by "
                f"{departure(network, self.model, data, self.periods.test):.2g} mm/day (root mean square)."
            )
        elif self.config.head.lower() != "regression":
            notes.append(f"The {self.config.head.upper()} head is judged by its mean flow.")
        if self.config.mc_dropout:
            notes.append("The network is run without dropout, where neuralhydrology would average over it.")
        if network.negative_flow.clipped:
            notes.append("Negative flow counts as zero, as in the run's own scores.")
        return notes
