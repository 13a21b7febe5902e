"""Networks that were trained elsewhere, a user's own or neuralhydrology's, judged in each of many basins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from hydroke_torch.api.examine import as_networks
from hydroke_torch.basin.periods import PeriodLike
from hydroke_torch.basin.record import Basin
from hydroke_torch.batch.plans import Basins, UserNetworkPlan
from hydroke_torch.batch.run_batch import Batch, carry_out, checked_settings
from hydroke_torch.disk.claiming import default_folder, digest, folder_name
from hydroke_torch.errors import HydrokeError, require_choice, require_extra
from hydroke_torch.experiments.declared_inputs import Declaration
from hydroke_torch.hooks.layer_choice import Layers, layer_names
from hydroke_torch.hooks.user_network import UserNetwork
from hydroke_torch.networks.calling import Forward
from hydroke_torch.networks.inputs import extra_columns_for
from hydroke_torch.progress import ProgressOption
from hydroke_torch.readers.basin_tables import READING_OPTIONS, read_list
from hydroke_torch.results.settings import CalibrationSettings, Settings


@dataclass(frozen=True, eq=False)
class _InMemory:
    basins: Sequence[Basin]
    show_unit: str | None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.basins or not all(isinstance(one, Basin) for one in self.basins):
            raise HydrokeError(
                "basins is the path of a list of basins, or a list of what read_basin returns."
            )
        if self.names.map(folder_name).str.casefold().duplicated().any():
            raise HydrokeError("Each basin needs a name of its own: give read_basin a `name`.")

    @property
    def names(self) -> pd.Series:
        return pd.Series([one.name for one in self.basins])

    def read(self, line: int) -> Basin:
        return self.basins[line].shown_in(self.show_unit)


def _judging_settings(options: Mapping[str, Any]) -> Settings:
    """A network that is trained already has no options of training. Untrained controls are drawn only when asked for."""
    for name in options:
        require_choice("option", name, [*vars(CalibrationSettings()), "controls", "laws"])
    return checked_settings({**options, "controls": options.get("controls") or 0})


def examine_basins(
    network: nn.Module | Sequence[nn.Module],
    basins: str | Path | Sequence[Basin],
    inputs: Callable[[Basin], pd.DataFrame | tuple[pd.DataFrame, Forward]],
    out: str | Path,
    *,
    train: PeriodLike,
    test: PeriodLike,
    layer: Layers = None,
    window: int | None = None,
    declare: Mapping[str, Declaration] | None = None,
    forward: Forward | None = None,
    extra_columns: Sequence[str] = (),
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    reports: bool = True,
    progress: ProgressOption = None,
    **options: Any,
) -> Batch:
    """Judge a network that was trained on many basins, in each of them and over all. Run again, it goes on where it stopped.

    In a script, call this under `if __name__ == "__main__":`, since local workers import the script again.

    Args:
        network: Any torch module, or a list of seeds of one architecture.
        basins: A list of basins as for `run_batch`, or the basins themselves.
        inputs: From a `Basin` to its dated table of inputs, scaled as the network takes them, with attributes as
            constant columns. It may return the table and that basin's own `forward`.
        out: The batch's folder.
        train: The days that the network was trained on, such as "1960:1972".
        test: Days that it was not fitted to, in any basin.
        layer, window, declare: As for `examine`.
        forward: `forward(network, inputs)` replaces the plain call. Either must give flow in mm/day.
        extra_columns: Further columns to read from the basins' files.
        scheduler, workers, overwrite, reports, progress: As for `run_batch`.
        **options: `controls` (0 unless given), `laws`, those of `calibrate`, and the units and columns of `read_basin`.

    Returns:
        A `Batch`, with the pooled answer. Each basin's folder holds an `Examination`.

    Example:
        >>> hk.examine_basins(lstm, "basins.csv", inputs_of, "runs/mine", layer="lstm:cell", window=365,
        ...                   train="1960:1972", test="1977:1989").pooled
    """
    networks = as_networks(network)
    layers = layer_names(networks[0], layer)
    if not (train and test):
        raise HydrokeError("Give the network's own train and test periods.")
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    settings = _judging_settings(options | {"train": train, "test": test})
    source: Basins
    if isinstance(basins, str | Path):
        source = read_list(basins, reading | {"extra_columns": extra_columns_for(tuple(extra_columns))})
    else:
        source = _InMemory(list(basins), reading.get("show_unit"))
    common = UserNetwork(networks, pd.DataFrame(), layers, window, dict(declare or {}), forward)

    def network_in(basin: Basin) -> UserNetwork:
        made = inputs(basin)
        table, own_forward = made if isinstance(made, tuple) else (made, forward)
        if not isinstance(table, pd.DataFrame):
            raise HydrokeError(f"`inputs` must return a dated table, not {type(table).__name__}.")
        return replace(common, inputs=table, forward=own_forward)

    plan = UserNetworkPlan(source, settings, network_in, f"your own {type(networks[0]).__name__}")
    device = "cuda" if any(weight.is_cuda for weight in networks[0].parameters()) else settings.device
    return carry_out(
        lambda _: plan,
        Path(out).expanduser(),
        Path(out).name,
        device,
        scheduler=scheduler,
        workers=workers,
        overwrite=overwrite,
        reports=reports,
        progress=progress,
    )


def examine_neuralhydrology(
    run_dir: str | Path,
    out: str | Path | None = None,
    *,
    epoch: int | None = None,
    data_dir: str | Path | None = None,
    basin_file: str | Path | None = None,
    test: PeriodLike | None = None,
    declare: Mapping[str, str] | None = None,
    flow_unit: str | None = None,
    rain_unit: str | None = None,
    pet_unit: str | None = None,
    temperature_unit: str | None = None,
    area_km2: float | str | None = None,
    latitude: float | str | None = None,
    accept: Sequence[str] = (),
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    reports: bool = True,
    progress: ProgressOption = None,
    **options: Any,
) -> Batch:
    """Judge a daily LSTM, EA-LSTM, GRU or MC-LSTM of neuralhydrology, with the run's own scaler, weights, periods and basins.

    In a script, call this under `if __name__ == "__main__":`, since local workers import the script again.

    Args:
        run_dir: The folder with config.yml. Nothing in it is changed, and no code in it is run.
        out: The batch's folder. By default, one under runs/ for this run and these options.
        epoch: Whose weights. By default, the last.
        data_dir: The data set, if it is not where the configuration says.
        basin_file: The basins to judge, in place of the run's test basins.
        test: The days to test on, in place of the run's own. The weights must not have been trained on them.
        declare: What columns of unusual names are, as {"P": "rain", "Y": "flow"}. The kinds are those of `examine`.
        flow_unit: The target's unit, where its name does not give it. A volume needs an area.
        rain_unit, pet_unit, temperature_unit: Those of the data set, if not mm/day and °C.
        area_km2, latitude: The name of the attribute that holds it, if that is unusual, or a number.
        accept: The checks of a record to waive, as for `read_basin`.
        scheduler, workers, overwrite, reports, progress: As for `run_batch`.
        **options: `controls` (0 unless given), `laws`, `device`, and those of `calibrate` but `train`.

    Returns:
        A `Batch`, with the pooled answer. Each basin's folder holds an `Examination`.

    Example:
        >>> hk.examine_neuralhydrology("runs/lstm_0101_120000", "runs/judged").pooled
    """
    if "train" in options:
        raise HydrokeError("The training period is that of the run's configuration. Leave train out.")
    require_extra("neuralhydrology", "neuralhydrology")
    from hydroke_torch.neuralhydrology.data_set import Stated
    from hydroke_torch.neuralhydrology.trained_run import TrainedRun

    folder = Path(run_dir).expanduser().resolve()
    units = {"flow": flow_unit, "rain": rain_unit, "pet": pet_unit, "temperature": temperature_unit}
    stated = Stated.of(declare or {}, units, area_km2, latitude, accept)
    run = TrainedRun(folder, epoch, data_dir, basin_file, test, stated)
    settings = _judging_settings(options | {"train": str(run.periods.train), "test": str(run.periods.test)})
    command = repr((folder, epoch, data_dir, basin_file, stated, settings))
    out = Path(out).expanduser() if out else default_folder(folder.name, f"-{digest(command)}")
    plan = UserNetworkPlan(run, settings, run.network_in, run.title)
    return carry_out(
        lambda _: plan,
        out,
        folder.name,
        settings.device,
        scheduler=scheduler,
        workers=workers,
        overwrite=overwrite,
        reports=reports,
        progress=progress,
    )
