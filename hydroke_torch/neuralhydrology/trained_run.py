"""A trained run's configuration, scaler, weights, basins and columns. Whatever neuralhydrology would unpickle is refused."""

import pickle
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from neuralhydrology.datasetzoo import get_dataset
from neuralhydrology.datautils.utils import load_basin_file, load_scaler
from neuralhydrology.evaluation.utils import load_basin_id_encoding
from neuralhydrology.modelzoo import get_model
from neuralhydrology.utils.config import Config
from ruamel.yaml import YAMLError

from hydroke_torch.basin.forcing import WARMUP_DAYS
from hydroke_torch.basin.periods import parse_period
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.experiments.declared_inputs import KINDS
from hydroke_torch.hooks.user_network import UserNetwork
from hydroke_torch.neuralhydrology.network import ARCHITECTURES, NetworkInBasin

_CONTINUED = "continue_training_from_epoch*/**/"
_PICKLED = ("additional_feature_files", *(f"per_basin_{period}_periods_file" for period in ("train", "test")))
_NOT_COVERED = (
    *("autoregressive_inputs", "evolving_attributes", "mass_inputs", "forecast_inputs", "hindcast_inputs"),
    *("nan_handling_method", "random_holdout_from_dynamic_features", "timestep_counter"),
)

_KINDS = {
    "state": r"swe|snow|soil|qobs|streamflow|discharge",
    "pet": r"^pet|potential_evap",
    "rain": r"prcp|precip|^rain",
    "temperature": r"^t_?(max|min|mean|avg)|temperature(?<!dewpoint_temperature)",
    "weather": r"rad|^vp|dayl|wind|pressure|humidity|dewpoint|wave",
}
_FAR_TOO_HIGH = r"potential_evaporation_sum(_ERA5_LAND)?"
"""Caravan's PET from ERA5-Land, which is no use to a water-balance model."""
_FLOW_IN_MM = r"(?i).*mm.*|discharge_spec"


@dataclass(frozen=True, eq=False)
class _Loaded:
    basin: Basin
    inputs: pd.DataFrame
    statics: dict[str, torch.Tensor]


class TrainedRun:
    """A run of neuralhydrology, whose basins are read one by one, each with the network as it runs there."""

    notes: tuple[str, ...] = ()

    def __init__(
        self,
        folder: Path,
        epoch: int | None,
        data_dir: str | Path | None,
        basin_file: str | Path | None,
        declared: Mapping[str, str],
    ) -> None:
        self.config = config = _configuration(folder)
        self.periods = {name: _period(config, name) for name in ("train", "test")}
        _check_test_is_unseen(folder, config, self.periods["test"])
        self.inputs, self.declared = config.dynamic_inputs_flattened, declared
        for name, kind in declared.items():
            require_choice("input to declare", name, self.inputs)
            require_choice("kind of input", kind, KINDS)
        self.target = flow_target(config.target_variables, config.dataset.lower())
        if past_flow := [name for name in self.inputs if name.startswith(self.target)]:
            raise HydrokeError(
                f"Past flow as an input, {past_flow[0]}, is not covered. Use hk.examine_basins."
            )
        self.scaler = load_scaler(_with_plain_file(folder, "train_data_scaler"))
        self.numbers = (
            load_basin_id_encoding(_with_plain_file(folder, "id_to_int"))
            if config.use_basin_id_encoding
            else {}
        )
        weights = _weights_file(folder, epoch)
        self.model = _model(config, weights)
        source = weights.relative_to(folder).as_posix()
        self.title = f"neuralhydrology's {config.model}, hidden size {config.hidden_size}, from {source}"
        listed = _existing(basin_file or config.as_dict().get("test_basin_file"), "--basin-file")
        self.names = pd.Series(list(dict.fromkeys(load_basin_file(listed))), dtype=object)
        if self.names.empty:
            raise HydrokeError(f"{listed} lists no basin.")
        days = [pd.Timestamp(day) for period in self.periods.values() for day in period.split(":")]
        # One sample for each day of both periods, and of the warm-up before them.
        span = {"test_start_date": min(days) - pd.Timedelta(days=WARMUP_DAYS), "test_end_date": max(days)}
        changes = {key: f"{day:%d/%m/%Y}" for key, day in span.items()} | {"predict_last_n": 1}
        config.update_config(changes | {"data_dir": _existing(data_dir or config.data_dir, "--data-dir")})
        self._last: _Loaded | None = None

    def read(self, line: int) -> Basin:
        return self._load(self.names[line]).basin

    def network_in(self, basin: Basin) -> UserNetwork:
        loaded = self._load(basin.name)
        centre, scale = (
            np.asarray(self.scaler[f"xarray_feature_{part}"][self.target]).item()
            for part in ("center", "scale")
        )
        target = self.config.target_variables.index(self.target), centre, scale
        network = NetworkInBasin(self.model, self.inputs, loaded.statics, target).eval()
        kinds = kinds_of(self.inputs, self.declared)
        return UserNetwork([network], loaded.inputs, network.hidden_layers, self.config.seq_length, kinds)

    def _load(self, name: str) -> _Loaded:
        if self._last is None or self._last.basin.name != name:
            dataset = get_dataset(
                self.config, False, "test", name, scaler=self.scaler, id_to_int=self.numbers
            )
            step = dataset.frequencies[0]
            if pd.Timedelta(pd.tseries.frequencies.to_offset(step).nanos) != pd.Timedelta(days=1):
                raise HydrokeError(f"Its data have a step of {step}, and only daily runs can be judged.")
            inputs = _inputs(dataset, self.inputs, self.config.seq_length)
            data = dataset._load_basin_data(name).loc[inputs.index[0] : inputs.index[-1]]
            record = river_record(data, self.inputs, self.target, self.declared)
            basin = Basin(record, name, latitude=_latitude(dataset, name))
            self._last = _Loaded(
                basin, inputs, {key: dataset[0][key] for key in ("x_s", "x_one_hot") if key in dataset[0]}
            )
        return self._last


def _configuration(folder: Path) -> Any:
    if not (folder / "config.yml").is_file():
        raise HydrokeError(f"{folder} is not a neuralhydrology run: it has no config.yml.")
    try:
        config = Config(folder / "config.yml")
        kinds = {"model": (config.model, ARCHITECTURES), "head": (config.head, ("regression",))}
    except (ValueError, YAMLError) as error:
        raise HydrokeError(f"neuralhydrology cannot read {folder / 'config.yml'}: {error}") from None
    for what, (name, covered) in kinds.items():
        if name.lower() not in covered:
            raise HydrokeError(
                f"The {what} {name} is not covered, only {', '.join(covered)}. Use hk.examine_basins."
            )
    given = config.as_dict()
    if config.use_frequencies not in ([], ["1D"]) or not isinstance(config.seq_length, int):
        raise HydrokeError(
            f"The run has the frequencies {config.use_frequencies}, and only daily runs can be judged."
        )
    for key in filter(given.get, (*_PICKLED, *_NOT_COVERED)):
        reason = "names a pickle, which could run any code" if key in _PICKLED else "is not covered"
        raise HydrokeError(f"The run's {key} {reason}. Use hk.examine_basins.")
    return config


def _period(config: Any, name: str) -> str:
    ends = [np.ravel(config.as_dict().get(f"{name}_{end}_date")) for end in ("start", "end")]
    if any(len(end) != 1 or end[0] is None for end in ends):
        raise HydrokeError(f"The run needs one {name}_start_date and one {name}_end_date to be judged.")
    return ":".join(f"{pd.Timestamp(end[0]):%Y-%m-%d}" for end in ends)


def _check_test_is_unseen(folder: Path, config: Any, test: str) -> None:
    """The weights also come from continued training, and from the runs that this one was finetuned from."""
    others = [Config(path) for path in folder.glob(f"{_CONTINUED}config.yml")]
    bases: list[Path] = []
    while config.as_dict().get("is_finetuning") and config.base_run_dir not in bases:
        bases.append(config.base_run_dir)
        if not (config.base_run_dir / "config.yml").is_file():
            raise HydrokeError(
                f"The run was finetuned from {config.base_run_dir}, which is not there to show what it was trained on."
            )
        others.append(config := Config(config.base_run_dir / "config.yml"))
    tested = parse_period(test)
    for trained in (parse_period(_period(other, "train")) for other in others):
        if trained.overlaps(tested):
            raise HydrokeError(
                f"The weights were also trained on {trained}, which overlaps the test period {tested}."
            )


def _with_plain_file(folder: Path, stem: str) -> Path:
    """`folder`, if it has that YAML file. Without it, the loaders fall back on a pickle."""
    if not (folder / "train_data" / f"{stem}.yml").is_file():
        raise HydrokeError(
            f"{folder} has no train_data/{stem}.yml. A pickle in its place is not read, since it could run any code."
        )
    return folder


def _existing(path: str | Path | None, option: str) -> Path:
    if path is None or not Path(path).expanduser().exists():
        raise HydrokeError(
            f"The run needs {path or 'a list of test basins'}, which is not there. Give its place with {option}."
        )
    return Path(path).expanduser()


def _weights_file(folder: Path, epoch: int | None) -> Path:
    files = [*sorted(folder.glob(f"{_CONTINUED}model_epoch*.pt")), *folder.glob("model_epoch*.pt")]
    saved = {
        int(number): path for path in files if (number := path.stem.removeprefix("model_epoch")).isdigit()
    }
    if not saved or (epoch is not None and epoch not in saved):
        wanted = f"weights of epoch {epoch}" if saved else "weights"
        raise HydrokeError(f"{folder} has no {wanted}. It has the epochs {sorted(saved)}.")
    return saved[max(saved) if epoch is None else epoch]


def _model(config: Any, weights: Path) -> Any:
    model = get_model(config)
    try:
        model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError):
        raise HydrokeError(
            f"{weights} does not hold plain weights of the model that config.yml describes."
        ) from None
    return model.eval()


def _inputs(dataset: Any, names: list[str], window: int) -> pd.DataFrame:
    """The scaled days, pieced together from windows as the data set hands them to the model."""
    samples = (dataset[number] for number in (*range(0, len(dataset), window), len(dataset) - 1))
    table = pd.concat(
        pd.DataFrame({name: sample["x_d"][name].flatten().numpy() for name in names}, sample["date"])
        for sample in samples
    )
    return table[~table.index.duplicated()].astype(float)


def _latitude(dataset: Any, name: str) -> float | None:
    """The basin's latitude, for PET. A CAMELS-US forcing file starts with it, and other data sets have it as an attribute."""
    config = dataset.cfg
    if config.dataset.lower() == "camels_us":
        folder = config.data_dir / "basin_mean_forcing" / config.forcings[0]
        forcing = next(folder.glob(f"**/{name}_*_forcing_leap.txt"))
        return float(forcing.read_text(encoding="utf-8").split()[0])
    # A run without attributes needs none on disk.
    with suppress(OSError, RuntimeError, ValueError, LookupError):
        latitudes = dataset._load_attributes().filter(regex=r"(?i)^(gauge_)?lat(itude|_outlet)?$")
        return float(latitudes.loc[name].iloc[0])
    return None


def kinds_of(names: Iterable[str], declared: Mapping[str, str]) -> dict[str, str]:
    """What each column is. One that is neither declared nor known is left out, as is a copy of unknown lag."""
    found = {}
    for name in names:
        known = [kind for kind, pattern in _KINDS.items() if re.search(pattern, name.casefold())]
        if name in declared:
            found[name] = declared[name]
        elif known and not re.search(r"_shift\d+$", name):
            found[name] = known[0]
    return found


def flow_target(targets: list[str], dataset: str) -> str:
    """The target that is flow in mm/day. Caravan's plain `streamflow` is a depth too."""
    for name in targets:
        is_flow = re.search(r"(?i)^q|flow|discharge|runoff", name)
        if is_flow and (re.fullmatch(_FLOW_IN_MM, name) or (dataset, name) == ("caravan", "streamflow")):
            return name
    raise HydrokeError(
        f"No target of the run is known to be flow in mm/day: {', '.join(targets)}. Judge it with hk.examine_basins."
    )


def river_record(
    data: pd.DataFrame, inputs: list[str], target: str, declared: Mapping[str, str]
) -> pd.DataFrame:
    """Rain, temperature, PET and flow for the water-balance model: the network's own inputs, where it has them."""
    kinds = kinds_of(dict.fromkeys([*(name for name in inputs if name in data), *data]), declared)
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in _KINDS}
    if not named["rain"]:
        raise HydrokeError(
            f"None of its columns is known to be rain: {', '.join(data)}. Use --declare NAME=rain."
        )
    record = {"flow": data[target], "rain": data[named["rain"][0]]}
    if usable := [name for name in named["pet"] if not re.fullmatch(_FAR_TOO_HIGH, name)]:
        record["pet"] = data[usable[0]]
    highs, lows = (
        [name for name in named["temperature"] if end in name.casefold()] for end in ("max", "min")
    )
    if means := [name for name in named["temperature"] if name not in highs + lows]:
        record["temperature"] = data[means[0]]
    elif highs and lows:
        record["temperature"] = (data[highs[0]] + data[lows[0]]) / 2
    return pd.DataFrame(record).astype(float)
